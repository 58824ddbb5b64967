"""The values that scan gives, and what it refuses."""

import pickle

import numpy as np
import pytest
from control_checks import MODES, normal, scan
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.scan import foldl, foldr, until

pytestmark = pytest.mark.parametrize("mode", MODES)


def test_sequences_states_and_non_sequences(mode):
    x, y, first, rate = pt.dmatrix(), pt.dvector(), pt.dvector(), pt.dscalar()
    outputs = scan(
        lambda x, y, level, count, rate: (x.sum() * count, level * rate + x * y, count + 1),
        [x, y],
        [None, first, 0],
        rate,
    )
    f = tenfold.function([x, y, first, rate], outputs, mode=mode)
    for rows, width in ((5, 3), (9, 2), (0, 4)):
        xs, ys, level = normal(rows + 2, width), normal(rows), normal(width, seed=1)
        sums, levels, counts = f(xs, ys, level, 0.5)
        assert levels.shape == (rows, width)
        assert_array_equal(counts, np.arange(1, rows + 1))
        assert_allclose(sums, xs[:rows].sum(axis=1) * np.arange(rows))
        for t in range(rows):
            level = level * 0.5 + xs[t] * ys[t]
            assert_allclose(levels[t], level)


def test_taps_and_direction(mode):
    x, first = pt.dvector(), pt.dvector()
    outputs = [
        scan(
            lambda ahead, behind, old, recent: ahead - 2 * behind + 0.5 * old - recent,
            {"input": x, "taps": [1, -2]},
            {"initial": first, "taps": [-3, -1]},
            go_backwards=backwards,
        )
        for backwards in (False, True)
    ]
    xs = normal(10)
    results = tenfold.function([x, first], outputs, mode=mode)(xs, [1.0, 2.0, 3.0])
    for result, times in zip(results, (range(2, 9), range(8, 1, -1))):
        values = [1.0, 2.0, 3.0]
        for t in times:
            values.append(xs[t + 1] - 2 * xs[t - 2] + 0.5 * values[-3] - values[-1])
        assert_allclose(result, values[3:])


def test_number_of_steps(mode):
    n, x = pt.iscalar(), pt.dvector()
    f = tenfold.function([n, x], scan(lambda x, s: s + x, x, 0.0, n_steps=n), mode=mode)
    for steps in (3, 0, 1, 4):
        assert_array_equal(f(steps, [1, 2, 3, 4]), [1, 3, 6, 10][:steps])
    with pytest.raises(ValueError, match="5 steps need more rows than the 4"):
        f(5, [1, 2, 3, 4])
    with pytest.raises(ValueError, match="negative"):
        f(-1, [1, 2, 3, 4])


def test_last_row_of_no_steps_is_an_error(mode):
    n = pt.lscalar()
    f = tenfold.function([n], scan(lambda s: s * 2, None, 1.0, n_steps=n)[-1], mode=mode)
    assert f(3) == 8
    with pytest.raises(IndexError):
        f(0)


def test_until_includes_the_step_that_stops(mode):
    limit = pt.dscalar()
    powers = scan(lambda s: (s * 2, until(s * 2 > limit)), None, 1.0, n_steps=6)
    f = tenfold.function([limit], [powers, powers.shape[0]], mode=mode)
    last = tenfold.function([limit], powers[-1], mode=mode)
    for bound, expected in ((5, [2, 4, 8]), (0, [2]), (1e9, [2, 4, 8, 16, 32, 64])):
        assert_array_equal(f(bound)[0], expected)
        assert (f(bound)[1], last(bound)) == (len(expected), expected[-1])


def test_shared_updates(mode):
    total, x = tenfold.shared(1.0), pt.dvector()
    seen, updates = tenfold.scan(
        lambda x, before: (total + before, {total: total + x}), x, non_sequences=total * 100
    )
    f = tenfold.function([x], seen, updates=updates, mode=mode)
    assert_array_equal(f([1, 2, 3]), [101, 102, 104])
    assert_array_equal(f([5]), [707])
    assert f(np.zeros(0)).size == 0
    assert total.get_value() == 12
    nothing, updates = tenfold.scan(lambda: [(total, total * 2)], n_steps=3)
    tenfold.function([], [], updates=updates, mode=mode)()
    assert (nothing, total.get_value()) == (None, 96)


def test_generator_as_a_state(mode):
    def step(level, generator):
        generator, noise = generator.normal()
        return level + noise, generator

    generator = tenfold.shared(np.random.default_rng(3))
    walk, final = scan(step, None, [0.0, generator], n_steps=4)
    f = tenfold.function([], walk, updates={generator: final}, mode=mode)
    expected = np.random.default_rng(3).normal(size=(2, 4)).cumsum(axis=1)
    assert_allclose([f(), f()], expected)


def test_only_generators_made_in_the_step_advance_at_each_step(mode):
    def draw(seed):
        generator = tenfold.shared(np.random.default_rng(seed))
        generator.default_update, value = generator.normal()
        return value

    before = draw(1)
    (inner, outer), updates = tenfold.scan(lambda: (draw(2), before), n_steps=3)
    assert len(updates) == 1
    f = tenfold.function([], [inner, outer], mode=mode)
    results = np.array([f(), f()])
    assert_allclose(results[:, 0], np.random.default_rng(2).normal(size=(2, 3)))
    assert_allclose(results[:, 1], np.random.default_rng(1).normal(size=(2, 1)) * np.ones(3))


def test_nested_loops_maps_and_folds(mode):
    x = pt.dmatrix()
    running = tenfold.map(lambda row: scan(lambda v, s: s * 0.5 + v, row, 0.0), x)[0]
    digits = [fold(lambda d, n: 10 * n + d, x[0], 0.0)[0] for fold in (foldl, foldr)]
    triangular = scan(lambda n: scan(lambda k, s: s + k, pt.arange(n), 0)[-1], pt.arange(1, 5))
    f = tenfold.function([x], [running, *digits, triangular], mode=mode)
    running, left, right, triangular = f([[1, 2, 3], [4, 0, 8]])
    assert_array_equal(running, [[1, 2.5, 4.25], [4, 2, 9]])
    assert (left, right, list(triangular)) == (123, 321, [0, 1, 3, 6])


def test_lengths_that_depend_on_the_data(mode):
    x = pt.dmatrix()
    f = tenfold.function([x], scan(lambda row: row[row > 0], x), mode=mode)
    assert_array_equal(f([[1, -1, 2], [-3, 4, 5]]), [[1, 2], [4, 5]])
    with pytest.raises(ValueError, match="shape"):
        f([[1, -1, 2], [-3, 4, -5]])


def test_a_state_keeps_its_shape(mode):
    first = pt.dvector()
    grown = scan(lambda s: pt.concatenate([s, s]), None, first, n_steps=2)
    with pytest.raises(ValueError, match="must keep its shape"):
        tenfold.function([first], grown, mode=mode)([1.0, 2.0])


def test_a_failed_step_changes_no_shared_variable(mode):
    total, index = tenfold.shared(np.zeros(3)), pt.lvector()
    _, updates = tenfold.scan(lambda k: {total: total[k].inc(1.0)}, index)
    f = tenfold.function([index], [], updates=updates, mode=mode)
    with pytest.raises(IndexError):
        f([0, 1, 7])
    f([2, 2, 0])
    assert_array_equal(total.get_value(), [1, 0, 2])


def test_batching(mode):
    x, first, limit = pt.dvector(), pt.dscalar(), pt.dscalar()
    levels, counts = scan(lambda x, s, k: (s * limit + x, k + 1), x, [first, 0])
    power = tenfold.shared(1.0)
    stopped = tenfold.scan(lambda: ({power: power * 2}, until(power * 2 > limit)), n_steps=9)[1][
        power
    ]
    xs, limits = pt.dtensor3(), pt.dvector()
    outputs = tenfold.graph.vectorize_graph([levels, counts, stopped], {x: xs, limit: limits})
    values, rates = normal(2, 3, 4), np.array([0.5, 3, 5])
    results = tenfold.function([xs, first, limits], outputs, mode=mode)(values, 1.0, rates)
    level = 1.0
    for t in range(4):
        level = level * rates + values[..., t]
        assert_allclose(results[0][..., t], level)
    assert_array_equal(results[1], [1, 2, 3, 4])
    assert_array_equal(results[2], [2, 4, 8])


@pytest.mark.parametrize("width", [3, 70])
def test_states_that_trade_places_or_alias(mode, width):
    def step(a, b, c, fixed):
        return b, a[::-1] + c[0], fixed, a.T

    x, y = pt.dvector(), pt.dvector()
    traces = scan(step, None, [x, x, y, None], y, n_steps=5)
    first, fixed = normal(width), normal(width, seed=1)
    rows = [(first, first, fixed)]
    for _ in range(5):
        rows.append(step(*rows[-1][:3], fixed))
    expected, arguments = np.array(rows[1:]), [first.copy(), fixed.copy()]
    outputs = [traces[0][-1], traces[1][-1], traces[3]]
    results = tenfold.function([x, y], outputs, mode=mode)(*arguments)
    for result, wanted in zip(results, (expected[-1, 0], expected[-1, 1], expected[:, 3])):
        assert_allclose(result, wanted)
    assert_array_equal(arguments, [first, fixed])


def test_loops_branches_and_graphs_survive_pickling(mode):
    x, z = pt.dvector(), pt.dscalar()
    double = tenfold.OpFromGraph([z], [2 * z], pullback=lambda xs, ys, gs: [3 * gs[0]])
    last = scan(lambda v, s: tenfold.ifelse(v > 0, double(s) + v, s), x, 0.0)[-1]
    f = pickle.loads(pickle.dumps(tenfold.function([x], [last, tenfold.grad(last, x)], mode=mode)))
    assert [result.tolist() for result in f([1, -1, 2, 5])] == [13, [9, 0, 3, 1]]
