"""Sparse matrices, which only PyTensor's own ops can read."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from tenfold.pymc import sample

RING = np.roll(np.eye(5), 1, 0) + np.roll(np.eye(5), -1, 0)
POINT = np.array([0.3, -1.0, 0.5, 2.0, 0.1])
HOLDERS = {
    "constant": lambda: ps.as_sparse_variable(sparse.csr_matrix(RING)),
    "shared": lambda: pytensor.shared(sparse.csr_matrix(RING)),
    "computed": lambda: ps.csr_from_dense(pt.as_tensor(RING)),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_car_prior_is_the_normal_with_its_precision(holder):
    x, precision = pt.dvector(), 1.5 * (2 * np.eye(5) - 0.6 * RING)
    logp = pm.logp(pm.CAR.dist(np.zeros(5), HOLDERS[holder](), alpha=0.6, tau=1.5), x).sum()
    compiled = pytensor.function([x], [logp, pt.grad(logp, x)], mode="TENFOLD")
    (value, gradient), (at_zero, _) = compiled(POINT), compiled(np.zeros(5))
    normal = stats.multivariate_normal(cov=np.linalg.inv(precision))
    # PyMC leaves out a constant.
    assert_allclose(value - at_zero, normal.logpdf(POINT) - normal.logpdf(np.zeros(5)))
    assert_allclose(gradient, -precision @ POINT)


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("product", [ps.dot, ps.structured_dot])
def test_products_and_their_gradients(holder, product):
    x = pt.dmatrix()
    y = product(HOLDERS[holder](), x)
    compiled = pytensor.function([x], [y, pt.grad((y**2).sum(), x)], mode="TENFOLD")
    given = np.stack([POINT, POINT**2], 1)
    value, gradient = compiled(given)
    assert_allclose(value, RING @ given)
    assert_allclose(gradient, 2 * RING.T @ RING @ given)


def test_a_model_with_a_sparse_design_is_sampled():
    with pm.Model():
        weights = pm.Normal("weights", shape=5)
        column = weights[:, None]  # PyTensor 2 has no gradient for a sparse product with a vector
        pm.Normal("y", ps.dot(HOLDERS["constant"](), column)[:, 0], 1, observed=POINT)
        trace = sample(400, tune=200, chains=2, random_seed=1, quiet=True)
    expected = np.linalg.solve(RING.T @ RING + np.eye(5), RING.T @ POINT)
    assert_allclose(trace.posterior["weights"].mean(("chain", "draw")), expected, atol=0.15)
