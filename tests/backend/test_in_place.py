"""Buffers are reused wherever that is safe, and only there."""

import numpy as np
import pytest
import tenfold.scalar as ps
from numpy.testing import assert_allclose, assert_array_equal
from plan_counts import counts, op_names
from tenfold.tensor.elemwise import Elemwise

import tenfold
import tenfold.tensor as pt
from tenfold import In, function, shared
from tenfold.graph import Apply, Op

N = 1003
LARGE = 8 * 1000  # bytes
x, y, i = pt.dvector("x"), pt.dvector("y"), pt.lvector("i")
PICKS = np.random.default_rng(0).integers(-N, N, 77)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def called(inputs, outputs, values, expected, **options):
    """The function, once it has twice given what is expected and spared its arguments."""
    f, given = function(inputs, outputs, **options), [value.copy() for value in values]
    for _ in range(2):
        for result, wanted in zip(f(*given), expected, strict=True):
            assert_allclose(result, wanted, rtol=1e-10, atol=1e-11)
        for argument, value in zip(given, values):
            assert_array_equal(argument, value)
    return f


def added(array, where, amount):
    array = array.copy()
    np.add.at(array, where, amount)
    return array


def test_each_output_of_a_kernel_reuses_a_buffer_of_its_own():
    def model(x, y):
        a, b = x.cumsum(), y.cumsum()
        return [a + b, a - b, a * b]

    values = normal(2, N)
    f = called([x, y], model(x, y), values, model(*values))
    assert counts(f) == (1, 0, 3)
    off = tenfold.get_mode("FAST_RUN").excluding("inplace")
    assert counts(called([x, y], model(x, y), values, model(*values), mode=off)) == (1, 0, 5)


def test_one_output_reuses_a_buffer_while_another_may_not():
    def model(x, y):
        a, b = x.cumsum(), y.cumsum()
        return [a + b, a * b, b]

    values = normal(2, N)
    assert counts(called([x, y], model(x, y), values, model(*values))) == (1, 0, 3)


def test_a_composite_over_shifted_views_overwrites_neither():
    a, b, z, value = ps.float64("a"), ps.float64("b"), x.cumsum(), normal(N)
    outputs = Elemwise(ps.Composite([a, b], [a + b, b - a]))(z[1:], z[:-1])
    w = value.cumsum()
    assert counts(called([x], outputs, [value], [w[1:] + w[:-1], -np.diff(w)])) == (1, 0, 3)


def test_a_scatter_writes_into_a_dead_array():
    value, amounts = normal(N), normal(77)
    output = pt.inc_subtensor(pt.exp(x)[i], y)
    f = called([x, y, i], [output], [value, amounts, PICKS], [added(np.exp(value), PICKS, amounts)])
    assert counts(f, LARGE)[1:] == (0, 1)


def test_a_scatter_copies_an_input_or_a_live_array_once():
    value, amounts = normal(N), normal(77)
    values, grown = [value, amounts, PICKS], pt.exp(x)
    twice = pt.inc_subtensor(pt.inc_subtensor(x[i], y)[i // 2], y)
    expected = added(added(value, PICKS, amounts), PICKS // 2, amounts)
    assert counts(called([x, y, i], [twice], values, [expected]), LARGE)[1:] == (1, 1)
    expected = [added(np.exp(value), PICKS, amounts), np.exp(value)]
    f = called([x, y, i], [pt.inc_subtensor(grown[i], y), grown], values, expected)
    assert counts(f, LARGE)[1:] == (1, 2)


def test_other_readers_run_before_the_write_in_place():
    grown, value = pt.exp(x), normal(N)
    outputs = [pt.set_subtensor(grown[:30], 0), (grown[::-1] / x.max()).sum()]
    expected = [np.exp(value) * (np.arange(N) >= 30), np.exp(value).sum() / value.max()]
    assert counts(called([x], outputs, [value], expected)).copies == 0


def test_an_input_is_protected_through_a_chain_of_views():
    value, view = normal(1000), x.reshape((10, 100)).T.T[::-1][::-1].ravel()
    f = called([x], [pt.inc_subtensor(view[:50], 1)], [value], [added(value, np.s_[:50], 1)])
    assert counts(f)[1:] == (1, 1)


def test_a_mutable_input_takes_the_scatter_itself():
    f, value = function([In(x, mutable=True), i], pt.inc_subtensor(x[i], 1)), normal(N)
    assert_allclose(f(value.copy(), PICKS), added(value, PICKS, 1))
    assert counts(f, LARGE)[1:] == (0, 0)


@pytest.mark.parametrize("shift", [1, -1])
def test_a_write_of_an_array_onto_itself_shifted_reads_the_old_values(shift):
    z, value = x.cumsum(), normal(N)
    target, source = (np.s_[1:], np.s_[:-1])[::shift]
    expected = added(value.cumsum(), target, value.cumsum()[source])
    called([x], [pt.inc_subtensor(z[target], z[source])], [value], [expected])


@pytest.mark.parametrize("axis", [0, 1])
def test_the_parts_of_a_join_are_computed_into_the_result(axis):
    def model(xp, a, b):
        return [xp.concatenate([xp.exp(a), xp.tanh(b) + 1], axis)]

    a, b, values = pt.dmatrix(), pt.dmatrix(), normal(2, 40, 50)
    assert counts(called([a, b], model(pt, a, b), values, model(np, *values))) == (1, 0, 1)


PRODUCTS = {
    "gemv": ((300, 200), (200,), lambda xp, a, b: a @ b),
    "ger": ((300,), (200,), lambda xp, a, b: xp.outer(a, b)),
    "gemm": ((60, 70), (70, 80), lambda xp, a, b: a @ b),
}


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize("dead", [True, False])
def test_a_product_accumulates_into_a_dead_operand(name, dead):
    *shapes, product = PRODUCTS[name]

    def model(xp, a, b, c):
        return [(c.cumsum(0) if dead else c) - 0.5 * product(xp, a, b)]

    values = [normal(*shape) for shape in shapes]
    values.append(normal(*product(np, *values).shape))
    inputs = [pt.tensor(shape=(None,) * value.ndim) for value in values]
    f = called(inputs, model(pt, *inputs), values, model(np, *values))
    assert counts(f, values[2].nbytes).buffers == 1


def address(variable):
    return variable.get_value(borrow=True).ctypes.data


UPDATES = {
    "elementwise": (lambda w, g: 0.9 * w + g, lambda w, g: 0.9 * w + g),
    "product": (lambda w, g: w - 0.1 * (g @ g), lambda w, g: w - 0.1 * (g @ g)),
    "slice": (lambda w, g: w[3:40].inc(g[3:40]), lambda w, g: added(w, np.s_[3:40], g[3:40])),
    "chain": (
        lambda w, g: (2 * w)[:9].inc(1)[-9:].inc(g[0]) + g,
        lambda w, g: added(added(2 * w, np.s_[:9], 1), np.s_[-9:], g[0]) + g,
    ),
}


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_stays_in_its_own_buffer(name):
    symbolic, reference = UPDATES[name]
    expected, value = normal(2, 70, 70)
    w, g = shared(expected), pt.dmatrix("g")
    f = function([g], [], updates={w: symbolic(w, g)})
    places = set()
    for _ in range(4):
        f(value)
        places.add(address(w))
        expected = reference(expected, value)
    assert_allclose(w.get_value(), expected)
    assert len(places) == 1
    assert counts(f, value.nbytes // 2)[1:] == (0, 0)


def test_a_sparse_update_checks_its_indices_and_then_writes_in_place():
    w = shared(np.zeros(N))
    f = function([i], [], updates={w: pt.inc_subtensor(w[i], 1)})
    for _ in range(3):
        f(PICKS)
    assert_array_equal(w.get_value(), added(np.zeros(N), PICKS, 3))
    assert counts(f, LARGE)[1:] == (0, 0)


class AddInPlace(Op):
    __props__ = ("amount",)
    destroy_map = {0: [0]}

    def __init__(self, amount):
        self.amount = amount

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, output_storage):
        inputs[0] += self.amount
        output_storage[0][0] = inputs[0]


class Backwards(Op):
    __props__ = ()
    view_map = {0: [0]}

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, output_storage):
        output_storage[0][0] = inputs[0][::-1]


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
def test_two_user_ops_that_destroy_one_value_both_get_the_right_data(mode):
    z, value = pt.exp(x), normal(N)
    outputs = [
        AddInPlace(1)(z),
        AddInPlace(2)(z),
        z,
        AddInPlace(3)(Backwards()(x)),
        AddInPlace(4)(x),
    ]
    expected = [np.exp(value) + 1, np.exp(value) + 2, np.exp(value), value[::-1] + 3, value + 4]
    called([x], outputs, [value], expected, mode=mode)


def test_a_shape_computes_nothing_of_its_array_unless_it_depends_on_data():
    m = pt.dmatrix("m")
    costly = pt.concatenate([pt.exp(m) @ pt.tanh(m).T, pt.sin(m)], 1).cumsum(0)[::2].T
    f = function([m], costly.shape)
    for rows in (5, 8):
        assert f(np.ones((rows, 3))).tolist() == [rows + 3, (rows + 1) // 2]
        assert not {"exp", "tanh", "sin", "matmul"} & set(op_names(f))
        assert counts(f, 17).buffers == 0
    f = function([x], pt.exp(x)[pt.sin(x) > 0].shape)
    assert f([1.0, 2.0, 4.0]).tolist() == [2]
    assert "sin" in op_names(f) and "exp" not in op_names(f)


def test_a_broadcast_constant_is_never_made():
    f = function([x], (pt.ones((3000, 1003)) * 2 + x).sum())
    assert f(np.ones(N)) == 9000 * N
    graph, plan = f.inspect()
    assert counts(f, 10 * LARGE).buffers == 0
    assert all(buffer.size < 10 * LARGE for buffer in plan.homes.values())
    assert len(graph.inputs) == 1


@pytest.mark.parametrize("dtype", ["float64", "float32", "int8"])
@pytest.mark.parametrize("static", [7, 13, 101, 1003, None])
def test_kernels_in_place_at_lengths_that_are_no_multiple_of_the_vector_width(dtype, static):
    """The last vector overlaps the one before, so an element could be changed twice."""
    a, b, c = (shared(np.zeros(static or 0, dtype), shape=(static,)) for _ in range(3))
    f = function([], (a * b).sum(), updates={a: a + b, b: a - b, c: c[1:].inc(1)})
    for n in [static] if static else [*range(70), 255, 257, 1003]:
        p, q, r = (np.random.default_rng(n).integers(-2, 3, (3, n))).astype(dtype)
        for variable, value in ((a, p), (b, q), (c, r)):
            variable.set_value(value)
        for _ in range(2):
            assert f() == (p * q).sum()
            p, q, r = p + q, p - q, added(r, np.s_[1:], 1)
        assert_array_equal([v.get_value() for v in (a, b, c)], [p, q, r])
    if static and static > 100:
        assert counts(f, 100).buffers == 0
