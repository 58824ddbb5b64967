"""`Composite`, `Elemwise` and `ElementwiseOp`, which all become built-in nodes."""

import pickle

import numpy as np
import pytest
import tenfold.scalar as ps
from numpy.testing import assert_allclose
from tenfold.tensor.elemwise import Elemwise

import tenfold
import tenfold.tensor as pt
from tenfold.extend import ElementwiseOp
from tenfold.gradient import jacobian, verify_grad
from tenfold.graph import rewrite_graph

a, b = ps.float64("a"), ps.ScalarType("float64")("b")
z = pt.dvector("z")


class SmoothAbs(ElementwiseOp):
    __props__ = ("width",)

    def __init__(self, width):
        self.width = width

    def expression(self, x):
        return pt.sqrt(x * x + self.width)


class StraightThrough(ElementwiseOp):
    def expression(self, x, step):
        return pt.round(x / step) * step

    def partials(self, x, step, out):
        return 1, None


def test_two_outputs_over_overlapping_views():
    op, values = Elemwise(ps.Composite([a, b], [a + b, b - a])), np.arange(20.0) ** 2
    w = 2 * z
    plus, minus = tenfold.function([z], op(w[1:], w[:-1]))(values)
    assert_allclose([plus, minus], [2 * (values[1:] + values[:-1]), -2 * np.diff(values)])
    verify_grad(lambda z: pt.mul(*op(z[1:], z[:-1])), [values[:4]])


def test_every_output_has_the_shape_of_all_the_operands():
    op = Elemwise(ps.Composite([a, b], [ps.exp(a), b, ps.constant(2.0)]))
    node = op.make_node(z[:, None], z)
    results = tenfold.function([z], [*op(z[:, None], z), *node.outputs])([0.0, 0.0])
    assert [r.tolist() for r in results] == [np.full((2, 2), k).tolist() for k in (1, 0, 2)] * 2


def test_elemwise_of_a_scalar_op_is_the_tensor_op():
    assert Elemwise(ps.add)(z, z, 1).eval({z: [1, 2]}).tolist() == [3, 5]
    op = pt.exp(z).owner.op
    assert isinstance(op, Elemwise) and op.scalar_op == ps.exp
    assert not isinstance(z.sum().owner.op, Elemwise)


def test_a_composite_refuses_what_is_not_a_function_of_its_scalars():
    with pytest.raises(ValueError, match="reads b"):
        ps.Composite([a], [a + b])
    with pytest.raises(TypeError, match="distinct scalar variables"):
        ps.Composite([z], [z])
    with pytest.raises(TypeError, match="only elementwise"):
        ps.Composite([a], [a[None]])
    with pytest.raises(TypeError, match="takes 1 operands"):
        ps.Composite([a], [a])(z, z)


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
def test_instances_with_other_properties_are_not_merged(mode):
    results = tenfold.function([z], [SmoothAbs(9.0)(z), SmoothAbs(0.0)(z)], mode=mode)([4.0, -4.0])
    assert [result.tolist() for result in results] == [[5, 5], [4, 4]]


def test_dtype_follows_the_expression_and_constants_fold():
    assert SmoothAbs(1.0)(pt.fvector()).dtype == "float32"
    assert SmoothAbs(1.0)(pt.lvector()).dtype == "float64"
    assert rewrite_graph(SmoothAbs(9.0)(4.0)).data == 5


def test_stated_partials_are_used_and_otherwise_the_expression_is_differentiated():
    y = StraightThrough()(z, 0.5)
    value, slope = tenfold.function([z], [y, jacobian(y, z)])([0.6, 0.9])
    assert (value.tolist(), slope.tolist()) == ([0.5, 1], [[1, 0], [0, 1]])
    verify_grad(SmoothAbs(2.0), [np.array([0.3, -2.0])])


def test_an_op_that_has_been_used_still_pickles():
    op = SmoothAbs(2.0)
    op(z)
    assert pickle.loads(pickle.dumps(op)) == op != SmoothAbs(3.0)


def test_users_ops_fuse_with_their_neighbours():
    plus, minus = Elemwise(ps.Composite([a, b], [a + b, b - a]))(z[1:], z[:-1])
    f = tenfold.function([z], [SmoothAbs(1.0)(plus), pt.exp(minus)])
    f(np.ones(1000))
    assert len(tenfold.explain(f).kernels) == 1


def test_two_classes_of_one_name_do_not_share_compiled_code():
    def times(factor):
        return type("Exp", (ElementwiseOp,), {"expression": lambda self, x: factor * x})()

    assert [times(factor)(z).eval({z: [1.0]}).item() for factor in (2, 3)] == [2, 3]
