"""Rows of a product that data pick are picked from the matrix, once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt

rng = np.random.default_rng(0)
X, LOST, GROUP = rng.normal(size=(300, 3)), rng.random(300) < 0.3, rng.integers(20, size=300)
POINT = rng.normal(size=24) / 3
COSTS = {
    "two masks": lambda xp, eta: xp.sin(eta[LOST]).sum() + xp.exp(eta[~LOST]).sum(),
    "repeated and negative rows": lambda xp, eta: xp.sin(eta[np.r_[4:90, 4, 4, -1]]).sum(),
    "the whole as well": lambda xp, eta: xp.sin(eta[LOST]).sum() + xp.cos(eta).sum(),
    "more rows than there are": lambda xp, eta: xp.sin(eta[np.tile(np.arange(300), 2)]).sum(),
}
PREDICTORS = {
    "plain": lambda b: X @ b[:3],
    "intercept": lambda b: b[3] + X @ b[:3] + X[:, 0] ** 2,
    "groups": lambda b: b[4:][GROUP] + X @ b[:3],
}


@pytest.mark.parametrize(
    ("name", "predictor"),
    [*((name, "intercept") for name in COSTS), ("two masks", "plain"), ("two masks", "groups")],
)
def test_value_gradient_and_indexing(name, predictor):
    b = pt.tensor(shape=(24,))
    cost = COSTS[name](pt, PREDICTORS[predictor](b))
    f = tenfold.function([b], [cost, tenfold.grad(cost, b)])

    def exact(at):
        return COSTS[name](np, PREDICTORS[predictor](at))

    value, gradient = f(POINT)
    assert_allclose(value, exact(POINT), 1e-12)
    slopes = [(exact(POINT + h) - exact(POINT - h)) / 2e-6 for h in 1e-6 * np.eye(24)]
    assert_allclose(gradient, slopes, 1e-6, 1e-6)
    if predictor != "groups":
        names = {node.op.name for node in f.inspect()[0].nodes if not node.outputs[0].fixed}
        is_subset = name in ("two masks", "repeated and negative rows")
        assert names.isdisjoint({"gather", "scatter"}) == is_subset
