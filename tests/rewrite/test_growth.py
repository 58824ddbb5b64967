"""Graphs, lengths and loops grow with what was written, and not with its numbers or as a power."""

import gc
import weakref

import numpy as np
import pytest
from control_checks import MODES, differences, normal, scan
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.compile.mode import get_mode
from tenfold.control.loop import Loop
from tenfold.graph import lengths
from tenfold.graph.frozen import Graph
from tenfold.graph.traversal import toposort
from tenfold.rewrite import optimize


def rewritten(inputs, outputs):
    return optimize(Graph(inputs, outputs), get_mode("FAST_RUN").selection)


def repeated(step, count, x, *rest):
    for _ in range(count):
        x = step(x, *rest)
    return x


@pytest.mark.parametrize(
    "part",
    [
        lambda x, k: x[-40:-1][-25:-1][-40:-2:2][2:30],
        lambda x, k: x[2:40:2][:-45:-2][-30:-1:2],
        lambda x, k: repeated(lambda y: y[k:], 20, x),
        lambda x, k: repeated(lambda y: y[k:-1][::-1], 12, x),
    ],
)
def test_chained_slices_are_right_at_each_length(part):
    x, k = pt.dvector(), pt.lscalar()
    y = part(x, k)
    outputs = [y.shape[0], tenfold.grad((y**2).sum(), x)]
    f = tenfold.function([x, k], outputs, on_unused_input="ignore")
    for n, bound in [(60, 2), (50, 1), (7, 3), (45, -30)]:
        values, slope = np.arange(float(n)), np.zeros(n)
        part(slope, bound)[:] = 2 * part(values, bound)
        length, result = f(values, bound)
        assert length == len(part(values, bound))
        assert_array_equal(result, slope)


def test_nodes_for_the_lengths_of_a_chain_are_linear_in_it():
    def nodes(count):
        x, k = pt.dvector(), pt.lscalar()
        y = repeated(lambda y: y[k:], count, x)
        return len(rewritten([x, k], [tenfold.grad(y.sum(), x)]).nodes)

    assert nodes(120) < 2.2 * nodes(60)


def test_length_of_a_very_long_chain_is_evaluated_and_shown():
    x, k = pt.dvector("x"), pt.lscalar("k")
    (length,) = repeated(lambda y: y[k:], 1500, x).lengths
    assert lengths.evaluate(length, lambda symbol: 2 if symbol.variable is k else 3007) == 7
    assert len(repr(length)) < 200


def test_slices_with_fixed_bounds_leave_one_clamp():
    x = pt.dvector()
    assert repeated(lambda y: y[1:], 100, x).lengths == x[100:].lengths


def test_lengths_do_not_keep_their_graph():
    x = pt.dvector()
    rewritten([x], [x[2:][::2].shape[0]])
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_integer_arithmetic_on_constants_wraps_as_numpy_does():
    result = repeated(lambda k: k * k, 50, pt.constant(np.int64(3))).eval()
    assert int(result) % 2**64 == pow(3, 2**50, 2**64)


def test_gradient_of_a_join_of_unknown_lengths_is_linear_in_its_parts():
    def nodes(count):
        parts = [pt.dvector() for _ in range(count)]
        return len(toposort(tenfold.grad((pt.concatenate(parts) ** 2).sum(), parts)))

    assert nodes(200) < 2.5 * nodes(100)
    parts, values = [pt.dvector() for _ in range(70)], [normal(k % 4, seed=k) for k in range(70)]
    slopes = tenfold.grad((pt.concatenate(parts) ** 2).sum(), parts)
    for slope, value in zip(tenfold.function(parts, slopes, mode="FAST_COMPILE")(*values), values):
        assert_allclose(slope, 2 * value)


@pytest.mark.parametrize("axis", [0, 1])
def test_join_of_a_few_parts_many_times_is_a_gather(axis):
    parts, values = [pt.tensor(shape=(2,)) for _ in range(3)], list(normal(3, 2))
    which = np.random.default_rng(0).integers(3, size=500)
    y = pt.stack([parts[k] for k in which], axis)
    assert sum(len(node.inputs) for node in rewritten(parts, [y]).nodes) < 20
    assert_array_equal(tenfold.function(parts, y)(*values), np.stack(np.array(values)[which], axis))


def delayed(first, a, taps, steps):
    values = list(first[: -min(taps)])
    for _ in range(steps):
        values.append(np.sin(a * sum(k * values[tap] for k, tap in enumerate(taps, 1))))
    return np.array(values[-min(taps) :])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("taps", "row"), [([-40], ()), ([-2, -41, -1, -40, -17], (2,))])
def test_far_taps_give_the_values_and_gradients_of_a_list(taps, row, mode):
    first, a = pt.tensor(shape=(None,) * (1 + len(row))), pt.dscalar()
    ys = scan(
        lambda *old: pt.sin(a * sum(k * y for k, y in enumerate(old, 1))),
        outputs_info=[{"initial": first, "taps": taps}],
        n_steps=90,
    )
    f = tenfold.function([first, a], [ys, *tenfold.grad(ys.sum(), [first, a])], mode=mode)
    for rows in (41, 42):
        start = normal(rows, *row)
        values, *slopes = f(start, 0.1)
        assert_allclose(values, delayed(start, 0.1, taps, 90))
        expected = differences(lambda *point: delayed(*point, taps, 90).sum(), [start, 0.1])
        for slope, wanted in zip(slopes, expected):
            assert_allclose(slope, wanted, rtol=1e-5, atol=1e-7)
    with pytest.raises((IndexError, ValueError)):
        f(normal(39, *row), 0.1)


def test_far_tap_costs_few_states_and_no_record_of_its_ring():
    first, a = pt.dmatrix(), pt.dscalar()
    start = {"initial": first, "taps": [-5000]}
    ys = scan(lambda y: pt.sin(a * y), outputs_info=[start], n_steps=9000)
    nodes = rewritten([first, a], [tenfold.grad(ys.sum(), a)]).nodes
    loops = [node for node in nodes if isinstance(node.op, Loop)]
    assert len(loops) == 2
    assert all(node.op.n_states < 8 and all(x.ndim < 3 for x in node.outputs) for node in loops)
