"""Each primitive's derivatives, in every mode and to second order, against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from primitive_cases import CASES, differences, inputs, interpreted, point

import tenfold
import tenfold.tensor as pt
from tenfold.gradient import hessian, hessian_vector_product, jacobian
from tenfold.graph.traversal import toposort

CLOSE = {"rtol": 1e-6, "atol": 1e-7}


@pytest.mark.parametrize("name", CASES)
def test_jacobian_pushforward_and_pullback(name):
    variables, values, tangents = inputs(), point(), point(1)
    y = CASES[name](*variables)
    f = interpreted(variables, y)
    expected = [differences(f, values, k) for k in (0, 1)]
    weights = np.random.default_rng(2).normal(size=f(*values).shape)
    outputs = [
        *jacobian(y, variables),
        tenfold.pushforward(y, variables, tangents),
        *tenfold.pullback(y, variables, weights),
    ]
    expected += [
        sum(np.tensordot(j, t, t.ndim) for j, t in zip(expected, tangents)),
        *(np.tensordot(weights, j, weights.ndim) for j in expected),
    ]
    for result, want in zip(interpreted(variables, outputs)(*values), expected, strict=True):
        assert_allclose(result, want, **CLOSE, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_second_derivatives(name):
    variables, values, directions = inputs(static=True), point(), point(1)
    cost = pt.sin(CASES[name](*variables)).sum()
    gradients = interpreted(variables, tenfold.grad(cost, variables))
    outputs = [hessian(cost, variables[1]), *hessian_vector_product(cost, variables, directions)]
    block, *products = interpreted(variables, outputs)(*values)
    assert_allclose(block, differences(lambda *x: gradients(*x)[1], values, 1), 1e-5, 1e-6)
    above, below = (
        gradients(*(x + h * d for x, d in zip(values, directions))) for h in (1e-6, -1e-6)
    )
    for product, high, low in zip(products, above, below, strict=True):
        assert_allclose(product, (high - low) / 2e-6, 1e-5, 1e-6)


def test_compiled_gradient_through_every_case():
    variables, values = inputs(), point()
    cost = sum(pt.sin(case(*variables)).sum() for case in CASES.values())
    gradients = tenfold.function(variables, tenfold.grad(cost, variables))(*values)
    for k, gradient in enumerate(gradients):
        assert_allclose(gradient, differences(interpreted(variables, cost), values, k), 1e-6, 1e-6)


def test_products_have_the_right_hessian_at_zeros():
    x = pt.dvector("x")
    result = hessian(x.prod(), x).eval({x: [0.0, 2.0, 0.0]})
    assert result.tolist() == [[0, 0, 2], [0, 0, 0], [2, 0, 0]]


def test_third_derivative():
    x = pt.dscalar("x")
    third = tenfold.grad(tenfold.grad(tenfold.grad(x**2 * pt.exp(x), x), x), x)
    assert_allclose(third.eval({x: 0.5}), (0.25 + 3 + 6) * np.exp(0.5))


def test_jacobian_of_a_scalar_and_of_nothing():
    x = pt.dvector("x")
    f = tenfold.function([x], [jacobian((x * x).sum(), x), jacobian(x[:0], x), jacobian(x, x)])
    row, empty, identity = f([1.0, 2.0])
    assert (row.tolist(), empty.shape, identity.tolist()) == ([2, 4], (0, 2), [[1, 0], [0, 1]])


def test_modulus_of_a_complex_number():
    x, y = pt.dscalars("x", "y")
    gradient = tenfold.grad(abs(pt.complex(x, y)), [x, y])
    assert_allclose(interpreted([x, y], gradient)(3.0, 4.0), [0.6, 0.8])


def test_a_long_chain_needs_no_recursion():
    x = y = pt.dscalar("x")
    for _ in range(1500):
        y = pt.switch(x > 0, y + x, 0)
    assert interpreted([x], tenfold.grad(y, x))(1.0) == 1501


def test_reading_many_elements_costs_one_update_each():
    x = pt.tensor("x", dtype="float64", shape=(40,))
    gradient = tenfold.grad(sum(x[k % 30] for k in range(50)), x)
    assert len(toposort([gradient.owner.inputs[0]])) <= 51
    assert gradient.eval({x: np.zeros(40)}).tolist() == [2] * 20 + [1] * 10 + [0] * 10
