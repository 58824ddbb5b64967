"""A user's subclass of a public op is computed, differentiated and batched by its own methods."""

import pickle

import numpy as np
import pytest
import tenfold.scalar as ps
from numpy.testing import assert_allclose, assert_array_equal
from tenfold.raise_op import Assert, CheckAndRaise

import tenfold
import tenfold.tensor as pt
from tenfold.extend import Blockwise, Composite, ElementwiseOp, Elemwise
from tenfold.gradient import NullTypeGradError, grad_undefined
from tenfold.graph import vectorize_graph
from tenfold.graph.op import Primitive

X = np.array([1.5, 2.5, 4.25])


class Scaling:
    """Gives `factor` times what its parent does."""

    factor = 10

    def perform(self, node, inputs, output_storage):
        super().perform(node, inputs, output_storage)
        output_storage[0][0] = self.factor * output_storage[0][0]


class Straight:
    def pullback(self, inputs, outputs, cotangents):
        return [7 * cotangents[0], *[None] * (len(inputs) - 1)]


class Older:
    def L_op(self, inputs, outputs, cotangents):
        return Straight.pullback(self, inputs, outputs, cotangents)


class Oldest:
    def grad(self, inputs, cotangents):
        return Straight.pullback(self, inputs, None, cotangents)


class Square(ElementwiseOp):
    def expression(self, x):
        return x * x


def applied(parent, mixin, **attributes):
    """A function that squares a vector by an instance of a subclass of `parent`."""
    kind = type("Own", (mixin, parent), attributes)
    if parent is tenfold.OpFromGraph:
        a = pt.dvector()
        return kind([a], [a * a])
    if parent is Composite:
        a = ps.float64()
        return kind([a], [a * a])
    if parent is Blockwise:
        return kind(Square(), "()->()")
    if parent is Square:
        return kind()
    op = kind("no") if parent is Assert else kind(ValueError, "no")
    return lambda x: op(x * x, True)


PARENTS = [tenfold.OpFromGraph, Composite, Blockwise, Square, CheckAndRaise, Assert]


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "FAST_RUN"])
@pytest.mark.parametrize("parent", PARENTS)
def test_own_perform_counts_also_in_batches_and_beside_another_subclass(parent, mode):
    x, m = pt.dvector(), pt.dmatrix()
    y = applied(parent, Scaling)(x)
    other = applied(parent, Scaling, factor=3)(x)
    outputs = [y, other, vectorize_graph(y, {x: m}), applied(parent, Scaling)(pt.constant(X))]
    results = tenfold.function([x, m], outputs, mode=mode)(X, np.stack([X, -2 * X]))
    for result, expected in zip(results, [10, 3, [[10], [40]], 10]):
        assert_allclose(result, np.multiply(expected, X * X))


@pytest.mark.parametrize("mixin", [Straight, Older, Oldest])
@pytest.mark.parametrize("parent", PARENTS)
def test_own_derivative_counts_also_in_batches(parent, mixin):
    x, m = pt.dvector(), pt.dmatrix()
    y = applied(parent, mixin)(x)
    batched = vectorize_graph(y, {x: m})
    outputs = [y, tenfold.grad(y.sum(), x), tenfold.grad(batched.sum(), m)]
    value, slope, slopes = tenfold.function([x, m], outputs, mode="FAST_COMPILE")(X, X[None])
    expected = 14 * X if issubclass(parent, CheckAndRaise) else np.full(3, 7)
    assert_allclose([value, slope, slopes[0]], [X * X, expected, expected])


def test_own_pullback_may_build_on_the_graphs_and_stays_native():
    class Halved(tenfold.OpFromGraph):
        def pullback(self, inputs, outputs, cotangents):
            return [g / 2 for g in super().pullback(inputs, outputs, cotangents)]

    a, x, weight = pt.dvector(), pt.dvector(), tenfold.shared(3.0)
    y = Halved([a], [weight * a * a])(x)
    f = tenfold.function([x], [y, tenfold.grad(y.sum(), x)])
    assert_allclose(f(X), [3 * X * X, 3 * X])
    assert "0 Python calls" in str(tenfold.explain(f))


def test_own_pullback_may_apply_the_op_itself():
    class Growth(tenfold.OpFromGraph):
        def pullback(self, inputs, outputs, cotangents):
            return [2 * self(*inputs) * cotangents[0]]

    a, x = pt.dscalar(), pt.dscalar()
    slope = tenfold.grad(Growth([a], [pt.exp(a)])(x), x)
    results = tenfold.function([x], [slope, tenfold.grad(slope, x)])(1.0)
    assert_allclose(results, [2 * np.e, 4 * np.e])


def test_own_pullback_may_be_undefined():
    class Rough(tenfold.OpFromGraph):
        def pullback(self, inputs, outputs, cotangents):
            return [grad_undefined(self, 0, inputs[0])]

    a, x = pt.dscalar(), pt.dscalar()
    with pytest.raises(NullTypeGradError):
        tenfold.grad(Rough([a], [a * a])(x), x)


class Tagged(CheckAndRaise):
    def perform(self, node, inputs, output_storage):
        output_storage[0][0] = inputs[0] + self.tag


def test_instances_that_differ_in_their_own_attributes_stay_apart_and_pickle():
    x, ops = pt.dvector(), [Tagged(ValueError, "no") for _ in range(2)]
    ops[0].tag, ops[1].tag = 1, 2
    x, ys = pickle.loads(pickle.dumps((x, [op(x, True) for op in ops])))
    assert_array_equal(tenfold.function([x], ys, mode="FAST_COMPILE")(X), [X + 1, X + 2])


def test_subclass_may_take_the_name_of_a_built_in_op():
    class Exp(ElementwiseOp):
        def expression(self, x):
            return 2 * x

    x = pt.dvector()
    assert not Exp().built_in and pt.exp.built_in and Primitive.by_name["exp"] is type(pt.exp)
    assert_allclose(pt.log(Exp()(x)).eval({x: X}), np.log(2 * X))


def test_elemwise_refuses_subclasses():
    with pytest.raises(TypeError, match="subclass ElementwiseOp"):
        type("Own", (Elemwise,), {})
