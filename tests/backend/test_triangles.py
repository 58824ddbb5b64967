"""Kernels around a Cholesky factor leave out the upper triangle, unless something reads it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.tensor import linalg as tl

THETA = np.array([0.7, 0.3])


def covariance(lib, theta, points):
    scaled = points / theta[0]
    norms = (scaled**2).sum(1)
    distance = norms[:, None] + norms - 2 * scaled @ scaled.T
    return lib.exp(-distance) + theta[1] * lib.eye(points.shape[0])


def marginal(lib, k, y):
    factor = lib.linalg.cholesky(k)
    white = tl.solve_triangular(factor, y, lower=True) if lib is pt else np.linalg.solve(factor, y)
    return -0.5 * (white**2).sum() - lib.log(lib.diagonal(factor)).sum()


def latent(lib, k, y):
    return lib.sin(lib.linalg.cholesky(k) @ y).sum()


def drawn(n, dimensions=2):
    rng = np.random.default_rng(n)
    return rng.normal(size=(n, dimensions)), rng.normal(size=n)


def differences(cost):
    return [(cost(THETA + step) - cost(THETA - step)) / 2e-6 for step in 1e-6 * np.eye(2)]


def squares(f):
    return [step for step in f.inspect()[1].steps if len(getattr(step, "domain", ())) == 2]


@pytest.mark.parametrize(("cost", "n", "dimensions"), [(marginal, 97, 2), (latent, 143, 6)])
def test_a_process_and_its_gradient_take_two_half_passes(cost, n, dimensions):
    (points, y), theta = drawn(n, dimensions), pt.vector(shape=(2,))
    value = cost(pt, covariance(pt, theta, pt.constant(points)), y)
    f = tenfold.function([theta], [value, tenfold.grad(value, theta)])
    plain = lambda theta: cost(np, covariance(np, theta, points), y)
    f(THETA * np.nan)  # what a call leaves above the diagonal may not reach the next
    result, gradient = f(THETA)
    assert_allclose(result, plain(THETA), 1e-10)
    assert_allclose(gradient, differences(plain), 1e-6)
    halved = [step for step in squares(f) if step.above]
    assert len(halved) == 2 and not any(step.above.writes for step in halved)
    assert "matmul" not in [s.node.op.name for s in f.inspect()[1].steps if s.kind == "routine"]


def test_any_number_of_points():
    theta, x, y = pt.vector(shape=(2,)), pt.matrix(shape=(None, 2)), pt.vector()
    value = marginal(pt, covariance(pt, theta, x), y)
    f = tenfold.function([theta, x, y], [value, tenfold.grad(value, theta)])
    for n in (20, 21, 22, 1, 2, 15, 16, 17, 31, 32, 33, 48, 130):
        points, seen = drawn(n)
        plain = lambda theta: marginal(np, covariance(np, theta, points), seen)  # noqa: B023
        result, gradient = f(THETA, points, seen)
        assert_allclose(result, plain(THETA), 1e-10)
        assert_allclose(gradient, differences(plain), 1e-6, 1e-8)
    assert any(step.above for step in squares(f))


@pytest.mark.parametrize(
    "reader",
    [
        lambda lib, k: k,
        lambda lib, k: k.sum(0),
        lambda lib, k: lib.linalg.cholesky(k.T),
        lambda lib, k: k[3] * lib.linalg.cholesky(k),
        lambda lib, k: lib.tril(k.T * lib.linalg.cholesky(k)).sum(1),
        lambda lib, k: lib.tril(k - 2).max(0),
        lambda lib, k: lib.triu(k, -1).sum(1),
    ],
)
def test_other_readers_find_the_upper_triangle(reader):
    n, v = 100, pt.vector()
    skewed = lambda lib, v: lib.exp(v[:, None] - 2 * v) / n + 3 * np.eye(n)
    k, point = skewed(pt, v), np.linspace(0, 0.3, n)
    results = tenfold.function([v], [tl.cholesky(k), reader(pt, k)])(point)
    assert_allclose(results[0], np.linalg.cholesky(skewed(np, point)), 1e-11)
    assert_allclose(results[1], reader(np, skewed(np, point)), 1e-11)
