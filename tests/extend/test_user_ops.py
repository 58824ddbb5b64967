"""Ops written in Python, as PyTensor's users write them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tenfold.tensor.blockwise import Blockwise

import tenfold
import tenfold.tensor as pt
from tenfold import gradient
from tenfold.graph import Apply, Op, vectorize_graph


class Outer(Op):
    """The outer product of two vectors, and the sum of the first."""

    def __init__(self):
        self.runs = self.shape_questions = 0

    def make_node(self, a, b):
        a, b = pt.as_tensor_variable(a), pt.as_tensor_variable(b)
        return Apply(self, [a, b], [pt.dmatrix(), pt.dscalar()])

    def perform(self, node, inputs, output_storage):
        self.runs += 1
        output_storage[0][0], output_storage[1][0] = np.outer(*inputs), inputs[0].sum()

    def infer_shape(self, node, input_shapes):
        self.shape_questions += 1
        return [(input_shapes[0][0], input_shapes[1][0]), ()]

    def pullback(self, inputs, outputs, cotangents):
        (a, b), (g, h) = (
            inputs,
            [
                pt.zeros_like(y) if isinstance(c.type, gradient.DisconnectedType) else c
                for y, c in zip(outputs, cotangents)
            ],
        )
        return [g @ b + h, a @ g]


class Triple(Op):
    __props__ = ()
    itypes = otypes = [pt.dvector]

    def perform(self, node, inputs, output_storage):
        output_storage[0][0] = 3 * inputs[0]


def triple_with(**methods):
    return type("Triple", (Triple,), methods)()


@tenfold.wrap_py([pt.dvector, pt.dscalar], pt.dvector, lambda node, shapes: [shapes[0]])
def shifted_sort(x, shift):
    return np.sort(x) + shift


a, b = pt.dvectors("a", "b")
VALUES = [np.array([1.0, 2.0, 4.0]), np.array([3.0, -1.0])]


@pytest.mark.parametrize("output", [0, 1])
def test_gradient_when_the_other_output_is_disconnected(output):
    gradient.verify_grad(lambda a, b: Outer()(a, b)[output] ** 2, VALUES)


@pytest.mark.parametrize(
    "method",
    [{"grad": lambda self, xs, gs: [3 * gs[0]]}, {"L_op": lambda self, xs, ys, gs: [3 * gs[0]]}],
)
def test_older_names_of_the_derivative(method):
    jacobian = gradient.jacobian(triple_with(**method)(a), a)
    assert jacobian.eval({a: [1, 2]}).tolist() == [[3, 0], [0, 3]]


def test_missing_undefined_and_malformed_derivatives():
    with pytest.raises(gradient.NullTypeGradError, match="Give the op a pullback"):
        tenfold.grad(Triple()(a).sum(), a)
    assert tenfold.grad(Triple()(a) @ b, b).eval({a: [1], b: [1]}) == [3]
    for marker, words in (
        (gradient.grad_undefined, "undef"),
        (gradient.grad_not_implemented, "impl"),
    ):
        op = triple_with(pullback=lambda self, xs, ys, gs, m=marker: [m(self, 0, xs[0], "Sorry.")])
        with pytest.raises(gradient.NullTypeGradError, match=words + ".*Sorry"):
            tenfold.grad(op(pt.exp(a)).sum(), a)
    for wrong, message in (lambda *_: [], "list of 1"), (lambda *_: [a.sum()], "returned 0 axes"):
        with pytest.raises(ValueError, match=message):
            tenfold.grad(triple_with(pullback=wrong)(a).sum(), a)


@pytest.mark.parametrize(
    "method",
    [
        {"connection_pattern": lambda self, node: [[False]]},
        {"pullback": lambda *_: [gradient.DisconnectedType()()]},
    ],
)
def test_an_op_may_disconnect_an_input(method):
    op = triple_with(**method)
    assert tenfold.grad((op(a) + a).sum(), a).eval({a: [5]}) == [1]


def test_an_ops_own_pushforward_is_used_on_request():
    op = triple_with(pushforward=lambda self, xs, ys, tangents: [3 * tangents[0]])
    tangent = tenfold.pushforward(op(a * a) * a, a, b, use_op_pushforward=True)
    assert tangent.eval({a: [2], b: [0.5]}) == [18]


def test_shape_is_asked_for_lazily_and_computes_nothing():
    op = Outer()
    product = op(a, b)[0]
    assert op.shape_questions == 0
    assert tenfold.function([a, b], pt.exp(product).T.shape)(*VALUES).tolist() == [2, 3]
    assert op.runs == 0


def test_infer_shape_in_the_older_form_and_without_an_answer():
    def refuse(self, node, shapes):
        raise NotImplementedError

    older = triple_with(infer_shape=lambda self, fgraph, node, shapes: shapes, perform=None)
    circular = triple_with(infer_shape=lambda self, node, shapes: [node.outputs[0].shape])
    shapes = [op(a).shape[0] for op in (older, circular, triple_with(infer_shape=refuse), Triple())]
    assert tenfold.function([a], shapes)([1, 2]) == [2, 2, 2, 2]


def test_blockwise_value_gradient_and_shape():
    core = Outer()
    op = Blockwise(core, "(m),(n)->(m,n),()")
    rng = np.random.default_rng(0)
    values = [rng.normal(size=(2, 1, 3)), rng.normal(size=(4, 2))]
    x, y = pt.tensor(dtype="float64", shape=(None, 1, None)), pt.dmatrix()
    assert tenfold.function([x, y], op(x, y)[0].shape)(*values).tolist() == [2, 4, 3, 2]
    assert core.runs == 0
    f = tenfold.function([x, y], op(x, y))
    products, sums = f(*values)
    assert_allclose(products, values[0][..., None] * values[1][:, None])
    assert_allclose(sums, np.broadcast_to(values[0].sum(-1), (2, 4)))
    assert f(values[0][:0], values[1])[0].shape == (0, 4, 3, 2)
    gradient.verify_grad(lambda x, y: op(x, y)[0].sum((2, 3)) * op(x, y)[1], values)


def test_vectorize_graph_repeats_an_op_that_has_no_rule():
    core, rows = Outer(), pt.dmatrix("rows")
    batched = vectorize_graph(core(a, b)[0], {a: rows})
    values = np.arange(6.0).reshape(2, 3), VALUES[1]
    assert tenfold.function([rows, b], batched.shape)(*values).tolist() == [2, 3, 2]
    assert core.runs == 0
    assert_allclose(tenfold.function([rows, b], batched)(*values), values[0][..., None] * values[1])


def test_blockwise_refuses_a_missing_or_wrong_signature():
    with pytest.raises(ValueError, match="needs a signature"):
        Blockwise(Triple())
    with pytest.raises(ValueError, match=r"is not \(n\)->\(\)"):
        Blockwise(Triple(), "(n)->()")(a)


def test_wrap_py():
    assert shifted_sort(a, 1.0).eval({a: [3, 1]}).tolist() == [2, 4]
    assert pickle.loads(pickle.dumps(shifted_sort)) is shifted_sort
    with pytest.raises(TypeError, match="takes variables of"):
        shifted_sort(a, b)
    with pytest.raises(TypeError, match="itypes must hold types"):
        tenfold.wrap_py([a], [pt.dvector])
    with pytest.raises(ValueError, match="must give 1 outputs, not 2"):
        tenfold.wrap_py(pt.dvector, pt.dvector)(lambda x: (x, x))(a).eval({a: [1]})


def test_two_ops_that_destroy_one_value_both_get_the_right_data():
    def in_place(self, node, inputs, output_storage):
        output_storage[0][0] = np.multiply(inputs[0], 3, out=inputs[0])

    first, second = (triple_with(perform=in_place, destroy_map={0: [0]}) for _ in range(2))
    shifted, value = a + 1, np.array([1.0, 2.0])
    results = tenfold.function([a], [first(shifted), second(shifted), first(a)])(value)
    assert [x.tolist() for x in (*results, value)] == [[6, 9], [6, 9], [3, 6], [1, 2]]
