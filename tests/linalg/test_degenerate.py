"""Derivatives where a matrix is singular, its values repeat, or its factor is ill-conditioned."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt

RANDOM = np.random.default_rng(0)
TURN, OTHER_TURN = (np.linalg.qr(RANDOM.normal(size=(3, 3)))[0] for _ in range(2))
DIRECTION = RANDOM.normal(size=(3, 3))


def cofactors(a):
    minor = lambda i, j: np.linalg.det(np.delete(np.delete(a, i, 0), j, 1))
    return np.array([[(-1) ** (i + j) * minor(i, j) for j in range(3)] for i in range(3)])


def along(cost, a, direction):
    return tenfold.grad((tenfold.grad(cost, a) * direction).sum(), a)


SINGULAR = np.array(
    [
        [[1, 2, 3], [2, 4, 6], [1, 0, 1]],
        [[0, 1, 0], [0, 0, 1], [0, 0, 0]],
        np.ones((3, 3)),
        np.zeros((3, 3)),
        np.arange(1, 10).reshape(3, 3) / 10,  # singular but for rounding
        np.eye(3),
        DIRECTION.T,
    ]
)


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
def test_a_determinant_has_two_derivatives_at_singular_matrices(mode):
    a = pt.dtensor3()
    cost = pt.linalg.det(a).sum()
    f = tenfold.function([a], [tenfold.grad(cost, a), along(cost, a, DIRECTION)], mode=mode)
    first, second = f(SINGULAR)
    assert_allclose(first, [cofactors(x) for x in SINGULAR], atol=1e-13)
    # Cofactors are quadratic, so a central difference is exact.
    rises = [cofactors(x + DIRECTION) - cofactors(x - DIRECTION) for x in SINGULAR]
    assert_allclose(second, np.array(rises) / 2, atol=1e-12)


def test_a_determinant_has_a_gradient_where_it_underflows_and_a_third_derivative():
    a = pt.dmatrix()
    cost = pt.linalg.det(a)
    third = tenfold.grad((along(cost, a, DIRECTION) * TURN).sum(), a)
    f = tenfold.function([a], [tenfold.grad(cost, a), third], mode="FAST_COMPILE")
    assert_allclose(f(1e-120 * TURN)[0], 1e-240 * cofactors(TURN))
    expected = cofactors(DIRECTION + TURN) - cofactors(DIRECTION) - cofactors(TURN)
    assert_allclose(f(OTHER_TURN + np.eye(3) / 2)[1], expected)


@pytest.mark.parametrize("power", [200, -200])
def test_a_determinant_is_right_where_a_partial_product_leaves_the_range(power):
    a, pivots = pt.dmatrix(), 10.0 ** (power * np.array([1, 1, -1, -1])) * [-3, 1, 1, 1]
    f = tenfold.function([a], [pt.linalg.det(a), pt.linalg.det(pt.tril(a))])
    assert_allclose(f(np.diag(pivots)), -3)


def test_the_gradient_of_a_regular_determinant_needs_no_singular_values(monkeypatch):
    a = pt.dmatrix()
    f = tenfold.function([a], tenfold.grad(pt.linalg.det(a), a))
    monkeypatch.delattr(np.linalg, "svd")
    assert_allclose(f(DIRECTION), cofactors(DIRECTION))


@pytest.mark.parametrize("shape", [(3, 3), (3, 2), (2, 3)])
def test_singular_values_have_a_second_derivative_where_they_repeat_or_vanish(shape):
    a, (m, n) = pt.dmatrix(), shape
    s, x = pt.linalg.svd(a, compute_uv=False), DIRECTION[:m, :n]
    gram = a.T @ a
    pairs = [((s**2).sum() ** 2, (a**2).sum() ** 2), ((s**4).sum(), (gram**2).sum())]
    f = tenfold.function([a], [along(y, a, x) for pair in pairs for y in pair], mode="FAST_COMPILE")
    for values in ([1, 1, 1], [2, 2, 0.5], [3, 0, 0], [0, 0, 0], [3, 2, 1], [1, 1 + 1e-12, 2]):
        u, v = np.linalg.qr(TURN[:m, :m])[0], np.linalg.qr(OTHER_TURN[:n, :n])[0]
        results = f(u @ np.diag(values)[:m, :n] @ v)
        assert_allclose(results[::2], results[1::2], atol=1e-9)


def test_eigenvalues_have_a_second_derivative_where_they_repeat():
    a = pt.dmatrix()
    b = a + a.T
    w, also = pt.linalg.eigvalsh(b), pt.linalg.eigh(b)[0]
    costs = [(w**3).sum(), pt.trace(b @ b @ b), pt.log(also).sum(), pt.linalg.slogdet(b)[1]]
    f = tenfold.function([a], [along(y, a, DIRECTION) for y in [*costs, w.sum()]])
    for values in ([1, 1, 1], [2, 2, 0.5], [3, 2, 1]):
        *results, flat = f(TURN @ np.diag(values) @ TURN.T)
        assert_allclose(results[::2], results[1::2], atol=1e-9)
        assert_allclose(flat, 0, atol=1e-12)


def test_the_largest_of_equal_eigenvalues_has_no_second_derivative():
    a = pt.dmatrix()
    curvature = along(pt.linalg.eigvalsh(a)[-1], a, DIRECTION)
    assert not np.isfinite(curvature.eval({a: np.eye(3)})).all()


def test_a_factor_that_was_multiplied_out_keeps_its_accuracy_in_the_gradient():
    x = pt.dmatrix()
    factor = pt.tril(x)
    cost = pt.log(pt.diagonal(pt.linalg.cholesky(factor @ factor.T))).sum()
    value, gradient = tenfold.function([x], [cost, tenfold.grad(cost, x)])([[-2, 5], [1, 1e-12]])
    assert_allclose(value, np.log(2e-12))
    assert_allclose(gradient, [[-0.5, 0], [0, 1e12]])
