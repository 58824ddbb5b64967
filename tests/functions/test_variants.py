"""When a function compiles again, and when the cache spares it that."""

import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold import function, shared
from tenfold.graph.passes import collection_paused


def input_shapes(plan):
    return [x.type.shape for x in plan.graph.inputs]


def test_a_length_that_changes_becomes_symbolic(compiles):
    x = pt.dmatrix("x")
    f = function([x], (x * x).sum(axis=0))
    assert not compiles
    for rows in (5, 5, 7, 9, 0, 1, 300, 5):
        assert_array_equal(f(np.full((rows, 3), 2.0)), [4 * rows] * 3)
    assert [*map(input_shapes, compiles)] == [[(5, 3)], [(None, 3)]]


def test_the_fifth_variant_takes_anything(compiles):
    xs = [pt.dvector() for _ in range(7)]
    f, lengths = function(xs, sum(x.sum() for x in xs)), [2] * 7
    for k in (0, *range(7)):
        assert f(*map(np.ones, lengths)) == sum(lengths)
        lengths[k] += 1
    assert len(compiles) == 5
    assert (2,) in input_shapes(compiles[3])
    assert input_shapes(compiles[4]) == [(None,)] * 7


def test_changing_layouts_cause_no_stream_of_compiles(compiles):
    xs, value = [pt.dmatrix() for _ in range(4)], np.arange(30.0).reshape(3, 10)
    f = function(xs, xs[0] + 2 * xs[1] + 3 * xs[2] + 4 * xs[3])
    for choice in np.ndindex(2, 2, 2, 2):
        assert_array_equal(f(*(value.copy("CF"[k]) for k in choice)), 10 * value)
    assert len(compiles) <= 5


def test_the_value_of_an_argument_is_never_compiled_in(compiles):
    n = pt.lscalar("n")
    f = function([n], pt.arange(n) * 2)
    assert [f(k).tolist() for k in (3, 0, 2)] == [[0, 2, 4], [], [0, 2]]
    assert len(compiles) == 1


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_shared_length_is_static_until_it_changes(compiles, dtype):
    n = shared(np.array(20, dtype))
    f = function([], pt.ones(n).cumsum())
    for length in (20, 20, 3, 50, 20):
        n.set_value(length)
        assert_array_equal(f(), np.arange(1, length + 1))
    assert [plan.graph.outputs[0].type.shape for plan in compiles] == [(20,), (None,)]


def test_a_shared_length_may_be_updated_by_its_own_function(compiles):
    n = shared(1)
    f = function([], pt.arange(n), updates={n: n + 1})
    assert [len(f()) for _ in range(8)] == [*range(1, 9)]
    assert len(compiles) <= 2


@pytest.mark.parametrize("earlier", [(), (4,), (2, 3)])
def test_an_axis_that_is_one_only_at_run_time_does_not_broadcast(mode, earlier):
    x, y = pt.dvectors("x", "y")
    f = function([x, y], x + y, mode)
    for n in earlier:
        f(np.ones(n), np.ones(n))
    for lengths in ((4, 1), (1, 4)):
        with pytest.raises(ValueError, match="add"):
            f(*map(np.ones, lengths))
    assert f([1], [2]).tolist() == [3]
    declared = pt.tensor("declared", shape=(1,))
    assert function([x, declared], x + declared, mode)([1, 2], [3]).tolist() == [4, 5]


def regression(features, counts):
    b = pt.dvector("b")
    rate = features @ b
    terms = pt.switch(pt.as_tensor(counts) >= 0, counts * rate - pt.exp(rate), -100.0)
    return function([b], terms.sum())


def expected(features, counts, b):
    rate = features @ b
    return np.where(counts >= 0, counts * rate - np.exp(rate), -100).sum()


def data(seed):
    numbers = np.random.default_rng(seed)
    return numbers.normal(size=(50, 3)), numbers.poisson(3, 50)


POINT = np.array([0.1, -0.2, 0.3])


def test_the_same_graph_on_new_data_is_a_cache_hit(compiles):
    for seed in range(3):
        assert_allclose(regression(*data(seed))(POINT), expected(*data(seed), POINT))
    assert len(compiles) == 1


def test_data_that_break_an_assumed_fact_get_code_of_their_own(compiles):
    features, counts = data(0)
    first = regression(features, counts)
    first(POINT)
    broken = np.where(np.arange(50) == 17, -1, counts)
    assert_allclose(regression(features, broken)(POINT), expected(features, broken, POINT))
    assert len(compiles) == 2
    for f in (first, regression(features, counts)):
        assert_allclose(f(POINT), expected(features, counts, POINT))


def test_constant_indices_are_checked_again_on_a_cache_hit(compiles):
    x, picks = pt.dvector("x"), np.random.default_rng(0).integers(-9, 9, 40)
    assert_array_equal(function([x], x[picks])(np.arange(9.0)), np.arange(9.0)[picks])
    picks = np.where(np.arange(40) == 3, 9, picks)
    with pytest.raises(IndexError):
        function([x], x[picks])(np.arange(9.0))


def test_changing_an_array_after_using_it_as_a_constant_changes_nothing(mode):
    x, weights = pt.dvector("x"), np.linspace(0, 1, 20)
    f = function([x], x * weights, mode)
    weights[:] = 0
    assert_array_equal(f(np.ones(20)), np.linspace(0, 1, 20))


def test_what_shapes_code_is_in_the_key(compiles, monkeypatch):
    x, value = pt.dvector("x"), np.arange(40.0)
    plain = tenfold.get_mode("FAST_RUN")
    for count, (factor, mode) in enumerate(
        [(2, plain), (3, plain), (2, plain.excluding("fusion"))]
    ):
        for _ in range(2):
            assert_array_equal(function([x], factor * x + 1, mode)(value), factor * value + 1)
            assert len(compiles) == count + 1
    for bits in ("128", "512"):
        monkeypatch.setenv("TENFOLD_VECTOR_BITS", bits)
        assert_array_equal(function([x], 5 * x)(value), 5 * value)
    assert len(compiles) == 5


def test_later_variants_change_no_bit_of_an_earlier_result():
    m, v = pt.dmatrix("m"), pt.dvector("v")
    f, numbers = function([m, v], pt.exp(m @ v).sum()), np.random.default_rng(0)
    shapes = [(300, 3), (7, 3), (50, 12), (2, 2)] * 3
    calls = [
        (numbers.normal(size=s).copy(o), numbers.normal(size=s[1])) for s in shapes for o in "CF"
    ]
    first = [f(*arguments) for arguments in calls]
    assert [f(*arguments) for arguments in calls] == first
    assert [f(a, b.tolist()) for a, b in calls] == first


def test_a_dropped_function_frees_its_code_without_the_collector():
    x, calls = pt.dvector("x"), shared(0)
    with collection_paused():
        for updates in ({}, {calls: calls + 1}):
            f = function([x], x * 2, updates=updates)
            f([1.0])
            code, call = weakref.ref(f._variants._made[0].direct.executable), f.__call__
            del f
            assert call([1.0, 2.0]).tolist() == [2, 4]
            del call
            assert code() is None


def test_a_variant_that_declines_a_call_keeps_no_shared_value():
    first, second = tenfold.shared(np.ones(3)), tenfold.shared(np.ones(4))
    f = tenfold.function([], first.sum() + second.sum())
    assert f() == 7
    second.set_value(np.ones(5))
    watched = [x.get_value(borrow=True) for x in (first, second)]
    assert f() == 8
    before = [*map(sys.getrefcount, watched)]
    assert [f() for _ in range(9)] == [8] * 9
    assert [*map(sys.getrefcount, watched)] == before
