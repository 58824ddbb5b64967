"""The arguments of `grad` and its kin, and what they say about bad ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from primitive_cases import interpreted

import tenfold
import tenfold.tensor as pt
from tenfold import grad, gradient
from tenfold.graph.traversal import toposort

x, y = pt.dscalars("x", "y")
v = pt.dvector("v")


def at(outputs):
    return [float(result) for result in interpreted([x, y], outputs)(2.0, 3.0)]


def test_results_come_in_the_container_of_wrt_and_are_named():
    cost = x * y
    cost.name = "cost"
    assert type(grad(cost, (x, y))) is tuple
    assert [g.name for g in grad(cost, [x, y])] == ["(dcost/dx)", "(dcost/dy)"]
    assert grad(cost, x, add_names=False).name is None
    assert (x.name, y.name) == ("x", "y")


def test_two_equal_expressions_stay_distinct():
    first, second = pt.exp(x), pt.exp(x)
    cost = pt.log1p(first) + 5 * second
    e = np.exp(2)
    assert_allclose(at(grad(cost, [first, second, x])), [1 / (1 + e), 5, e / (1 + e) + 5 * e])


def test_a_constant_gradient_is_still_a_function_of_the_inputs_of_its_cost():
    assert tenfold.function([x, y], grad(2 * x + y, x))(1.0, 1.0) == 2
    assert tenfold.function([x], grad(pt.floor(x), x))(1.5) == 0


def test_gradient_has_the_dtype_and_static_shape_of_its_variable():
    row = pt.tensor("row", dtype="float32", shape=(1, 3))
    g = grad((row * v[:, None]).sum(), row)
    assert g.type == row.type
    assert g.eval({row: [[1, 2, 3]], v: [1, 2]}).tolist() == [[3, 3, 3]]


def test_an_integer_input_counts_as_real_but_an_integer_result_is_flat():
    n = pt.lscalar("n")
    outputs = [grad(n * x, n), grad(n * n, n), grad(x.astype("int64") * 1.5, x)]
    assert interpreted([n, x], outputs)(4, 2.5) == [2.5, 0, 0]


def test_consider_constant_blocks_what_lies_behind():
    square = x * x
    assert at(grad(square * x, [x, square], consider_constant=[square])) == [4, 2]


def test_known_gradients_replace_what_the_cost_would_give():
    square = x * x
    assert at([grad(None, x, known_grads={square: y})]) == [12]
    assert at([grad(100 * square + x, x, known_grads={square: y})]) == [13]


def test_pullback_adds_the_shares_of_outputs_that_depend_on_each_other():
    square = x * x
    assert at([tenfold.pullback([square, 10 * square], x, [1.0, 1.0])]) == [44]


def test_subgraph_grad_in_stages_equals_grad():
    hidden = pt.tanh(x)
    cost = hidden * y
    (in_y,), (in_hidden,) = gradient.subgraph_grad([y], [hidden], cost=cost)
    (in_x,), _ = gradient.subgraph_grad([x], [], start={hidden: in_hidden}, cost=x * x)
    assert_allclose(at([in_x, in_y]), [3 / np.cosh(2) ** 2 + 4, np.tanh(2)])


@pytest.mark.parametrize("cost", [x * x, x * v.shape[0], x * gradient.disconnected_grad(v).sum()])
def test_disconnected_inputs(cost):
    with pytest.raises(gradient.DisconnectedInputError, match="value of v"):
        grad(cost, v)
    with pytest.warns(UserWarning, match="value of v"):
        zeros = grad(cost, v, disconnected_inputs="warn")
    assert zeros.eval({v: [1, 2]}).tolist() == [0, 0]
    assert grad(cost, v, disconnected_inputs="ignore", return_disconnected="none") is None
    marker = grad(cost, v, disconnected_inputs="ignore", return_disconnected="disconnected")
    assert isinstance(marker.type, gradient.DisconnectedType)


def test_pushforward_of_an_output_that_does_not_move():
    assert at(tenfold.pushforward([x * y, y], x, 2.0)) == [6, 0]
    assert tenfold.pushforward([x, y], x, 2.0, return_disconnected="none")[1] is None
    with pytest.raises(gradient.DisconnectedInputError):
        tenfold.pushforward(y, x, 1.0)


def test_hessian_vector_product_holds_its_direction_constant():
    assert at([gradient.hessian_vector_product(x**3, x, x)]) == [24]


def test_markers_change_the_gradient_and_not_the_value():
    marked = [
        gradient.zero_grad(x),
        gradient.disconnected_grad(x),
        gradient.grad_scale(x, -0.5),
        gradient.grad_clip(x, -1, 1),
    ]
    costs = [10 * m + x for m in marked]
    results = tenfold.function([x], costs + [grad(cost, x) for cost in costs])(2.0)
    assert results == [22, 22, 22, 22, 1, 1, -4, 2]


def test_an_undefined_gradient_matters_only_where_it_is_asked_for():
    cost = gradient.undefined_grad(pt.exp(x)) * y
    assert_allclose(at([grad(cost, y)]), np.exp(2))
    with pytest.raises(gradient.NullTypeGradError, match=r"in x: .*undefined"):
        grad(cost, x)
    assert isinstance(grad(cost, x, null_gradients="return").type, gradient.NullType)
    with pytest.raises(gradient.NullTypeGradError, match="not implemented"):
        grad(pt.jv(x, y), x)


def test_new_nodes_cite_the_line_that_they_differentiate():
    inner = pt.sin(x)
    g = grad(inner * y, x)
    (cosine,) = [node for node in toposort([g]) if node.op == pt.cos]
    assert cosine.origin is inner.owner.origin


def test_every_new_node_cites_a_line_of_the_users():
    gradients = grad(pt.sin(x) * x + pt.exp(x), [x, y], disconnected_inputs="ignore")
    assert {node.origin.file for node in toposort(gradients)} == {__file__}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: grad(v, v), TypeError, "must be a scalar, but v"),
        (lambda: grad(1.0, x), TypeError, "must be a tensor variable"),
        (lambda: grad(None, x), ValueError, "needs a cost"),
        (lambda: grad(x, np.ones(2)), TypeError, "wrt must hold variables"),
        (lambda: grad(x, x, disconnected_inputs="no"), ValueError, "disconnected_inputs must"),
        (lambda: tenfold.pullback(v, v, x), ValueError, "its cotangent x has 0"),
        (lambda: tenfold.pushforward(x * y, [x, y], [x]), ValueError, "as many tangents"),
        (lambda: gradient.grad_clip(x, 1, 0), ValueError, "in order"),
        (lambda: gradient.verify_grad(pt.exp, [np.arange(2)]), TypeError, "input 0 is int64"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_verify_grad_accepts_a_right_gradient_and_refuses_a_wrong_one(dtype):
    values = [np.array([[0.5, 1.5]], dtype), np.array(0.3, dtype)]
    gradient.verify_grad(lambda a, b: pt.exp(a * b), values)
    with pytest.raises(gradient.GradientError, match="in input 1"):
        gradient.verify_grad(
            lambda a, b: a * gradient.grad_scale(b, 1.1), values, mode="FAST_COMPILE"
        )
