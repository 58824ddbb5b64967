"""ifelse and OpFromGraph: values, laziness and derivatives."""

import numpy as np
import pytest
from control_checks import MODES, check_derivatives, normal, op_names, rewritten
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold import OpFromGraph, ifelse

each_mode = pytest.mark.parametrize("mode", MODES)


class Counted(tenfold.graph.Op):
    itypes = otypes = [pt.dscalar]
    calls = 0

    def perform(self, node, inputs, storage):
        self.calls += 1
        storage[0][0] = inputs[0] + 1


@each_mode
def test_only_the_side_taken_runs(mode):
    c, x, ops = pt.lscalar(), pt.dscalar(), [Counted() for _ in range(4)]
    both = ops[3](x)
    y = ifelse(c > 0, ops[0](both), ifelse(c < 0, ops[1](x) * 2, ops[2](both) * 3))
    f = tenfold.function([c, x], y + both, mode=mode)
    assert [f(1, 1.0), f(1, 1.0), f(-1, 1.0)] == [5, 5, 6]
    assert [op.calls for op in ops] == [2, 1, 0, 3]


@each_mode
def test_errors_belong_to_the_side_taken(mode):
    c, x, y = pt.lscalar(), pt.dvector(), pt.dvector()
    f = tenfold.function([c, x, y], [ifelse(c, x + y, x), ifelse(c > 1, x[5], 0)], mode=mode)
    for _ in range(2):
        assert_array_equal(f(0, [1, 2], [1, 2, 3])[0], [1, 2])
        with pytest.raises(ValueError, match="do not fit"):
            f(1, [1, 2], [1, 2, 3])
    assert_array_equal(f(1, [1, 2], [3, 4])[0], [4, 6])
    with pytest.raises(IndexError):
        f(2, [1, 2], [3, 4])


@each_mode
def test_sides_of_different_lengths(mode):
    c, x, y = pt.lscalar(), pt.dvector(), pt.dvector()
    a, b = ifelse(c, [x * 2, y], [y, x])
    f = tenfold.function([c, x, y], [a, b.shape, *tenfold.grad((a**2).sum(), [x, y])], mode=mode)
    assert [r.tolist() for r in f(1, [1, 2], [3, 4, 5])] == [[2, 4], [3], [8, 16], [0, 0, 0]]
    assert [r.tolist() for r in f(0, [1, 2], [3, 4, 5])] == [[3, 4, 5], [2], [0, 0], [6, 8, 10]]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_other_side_gives_nothing_to_a_derivative(sign):
    check_derivatives(
        lambda x, w: ifelse(w > 0, pt.sqrt(w) * x**3, pt.log(-w) * pt.sin(x)).sum(),
        lambda x, w: (np.sqrt(w) * x**3 if w > 0 else np.log(-w) * np.sin(x)).sum(),
        [normal(3), sign * 0.8],
    )


def test_values_inside_a_side_keep_their_identity():
    x, z = pt.dscalar(), pt.dscalar()
    hidden = pt.exp(x)
    y = ifelse(x > 0, hidden * 3, x)
    assert tenfold.function([x], tenfold.grad(y, hidden))(1.0) == 3
    assert tenfold.function([x, z], y, givens={hidden: z})(1.0, 5.0) == 15


def test_branches_nest_up_to_the_stated_limit():
    x = y = pt.dscalar()
    for k in range(32):
        y = ifelse(x > k, x * k, y)
    assert tenfold.function([x], [y, tenfold.grad(y, x)])(2.5) == [5, 2]
    with pytest.raises(RuntimeError, match="more than 32"):
        tenfold.function([x], ifelse(x > 32, x, y))(2.5)


def test_a_constant_condition_leaves_no_branch():
    x = pt.tensor(shape=(3,))
    assert op_names(rewritten([x], [ifelse(x.shape[0] > 2, pt.sin(x), pt.cos(x))])) == ["sin"]


def _always(then, otherwise):
    """A branch whose condition is found to be true only as the function is compiled."""
    return ifelse(pt.exp(pt.constant([1.0, 2.0])).sum() > 0, then, otherwise)


def test_a_settled_branch_keeps_the_requirements_of_open_lengths():
    a, b = pt.dvector("a"), pt.dvector("b")
    f = tenfold.function([a, b], _always(a + b + a[2], -a))
    for n in range(3, 20):
        assert_allclose(f(np.arange(n) * 1.0, np.ones(n)), np.arange(n) + 3)
    with pytest.raises(ValueError, match="4 and 5"):
        f(np.ones(4), np.ones(5))
    with pytest.raises(IndexError):
        f(np.ones(2), np.ones(2))


@pytest.mark.parametrize("place", ["top", "branch", "loop"])
def test_a_settled_branch_keeps_the_requirements_of_lengths_that_data_decides(place):
    def last_above(level):
        return _always(a[a > level][-1], -level)

    a, level = pt.dvector("a"), pt.dscalar("level")
    if place == "loop":
        result = tenfold.map(last_above, pt.stack([level - 1, level]), return_updates=False)[1]
    elif place == "branch":
        result = ifelse(level > 0, last_above(level), level)
    else:
        result = last_above(level)
    f = tenfold.function([a, level], result)
    assert f([5.0, 3.0, 1.0], 2.0) == 3
    with pytest.raises(IndexError):
        f([5.0, 3.0, 1.0], 5.5)


def test_a_settled_branch_may_hold_a_loop_that_stops_early():
    def step(item, total):
        return total + item, tenfold.scan.until(total + item > 4)

    a = pt.dvector("a")
    totals = tenfold.scan(step, a, pt.zeros(()), return_updates=False)
    result = _always(totals[-1], a[0])
    value, gradient = tenfold.function([a], [result, tenfold.grad(result, a)])([2.0, 3.0, 4.0])
    assert (value, gradient.tolist()) == (5, [1, 1, 0])


@each_mode
def test_batched_branches(mode):
    c, x, cs, xs = pt.dscalar(), pt.dvector(), pt.dvector(), pt.dmatrix()
    y = ifelse(c > 0, x * c, pt.ones(2))
    outputs = [tenfold.graph.vectorize_graph(y, new) for new in ({x: xs}, {x: xs, c: cs})]
    f = tenfold.function([c, cs, xs], outputs, mode=mode)
    assert_array_equal(f(-1, [2, -1], [[1, 2], [3, 4]]), [np.ones((2, 2)), [[2, 4], [1, 1]]])


def test_ifelse_refuses_what_does_not_fit():
    x = pt.dvector("x")
    with pytest.raises(TypeError, match="scalar condition"):
        ifelse(x > 0, x, x)
    with pytest.raises(TypeError, match="one dtype and rank"):
        ifelse(x[0], x, x[0])
    with pytest.raises(ValueError, match="2 values"):
        ifelse(x[0], [x, x], [x])


@each_mode
def test_graph_as_an_op_with_a_shared_variable(mode):
    a, b, scale = pt.dvector(), pt.dscalar(), tenfold.shared(2.0)
    op, x = OpFromGraph([a, b], [a * b * scale, a.sum()]), pt.dvector()
    scaled, total = op(op(x, 3)[0], x[0])
    f = tenfold.function([x], [scaled, total, tenfold.grad(total, scale)], mode=mode)
    scale.set_value(10.0)
    assert [r.tolist() for r in f([1, 2])] == [[300, 600], 90, 9]
    assert "inlined" not in op_names(rewritten([x, scale], [scaled]))


def test_derivatives_through_a_graph():
    a, b = pt.dvector(), pt.dvector()
    op = OpFromGraph([a, b], [pt.sin(a * b), a**2])
    check_derivatives(
        lambda x, y: (op(x, x)[0] * op(y, x)[1]).sum(),
        lambda x, y: (np.sin(x * x) * y**2).sum(),
        [normal(3), normal(3, seed=1)],
    )


@each_mode
def test_stated_derivative_survives_batching(mode):
    a, b, factor = pt.dscalar(), pt.dscalar(), tenfold.shared(7.0)
    op = OpFromGraph(
        [a, b], [pt.floor(a) + b], pullback=lambda xs, ys, gs: [gs[0] * ys[0] * factor, None]
    )
    xs = pt.dvector()
    batched = tenfold.graph.vectorize_graph(op(a, b), {a: xs})
    gradients = [tenfold.grad(op(a, b), a), tenfold.grad(batched.sum(), xs)]
    single, several = tenfold.function([a, b, xs], gradients, mode=mode)(2.5, 1, [0.5, 3.5])
    assert_allclose([single, *several], [21, 7, 28])


def test_graph_refuses_what_does_not_fit():
    a, b = pt.dvector("a"), pt.dvector("b")
    with pytest.raises(ValueError, match="reads b"):
        OpFromGraph([a], [a + b])
    with pytest.raises(TypeError, match="takes 1 inputs"):
        OpFromGraph([a], [-a])(a, b)
    with pytest.raises(TypeError, match="expects float64 with 1 axes"):
        OpFromGraph([a], [-a])(pt.dmatrix())


def test_a_list_of_pullbacks_overrides_some_inputs_and_keeps_the_others():
    x, y, z = pt.scalars("xyz")
    doubled = lambda inputs, outputs, cotangents: 2 * inputs[2] * cotangents[0]
    cost = tenfold.OpFromGraph([x, y, z], [x + y * z], pullback=[None, doubled, None])(x, y, z)
    assert tenfold.function([x, y, z], tenfold.grad(cost, [x, y, z]))(2, 3, 5) == [1, 10, 3]
