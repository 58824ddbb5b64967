"""The rules on rows serve both routes, and never freeze what may change."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tenfold.pymc import sample

N = 2000
numbers = np.random.default_rng(0)
GROUP, X, EXPOSURE = numbers.integers(3, size=N), numbers.normal(size=N), numbers.uniform(1, 2, N)
COUNTS, POINT = numbers.poisson(2, N), np.array([0.1, -0.3, 0.6])
LIKELIHOODS = {
    "normal": (
        lambda a: pm.Normal("y", a[GROUP] + a[0] * X, EXPOSURE, observed=COUNTS * 1.0),
        lambda a: stats.norm.logpdf(COUNTS, a[GROUP] + a[0] * X, EXPOSURE),
    ),
    "poisson": (
        lambda a: pm.Poisson("y", EXPOSURE * pm.math.exp(a[GROUP]), observed=COUNTS),
        lambda a: stats.poisson.logpmf(COUNTS, EXPOSURE * np.exp(a[GROUP])),
    ),
}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_the_mode_sums_by_groups(name):
    observe, density = LIKELIHOODS[name]
    with pm.Model() as model:
        observe(pm.Flat("a", shape=3))
    inputs, cost = model.value_vars, model.logp()
    f = pytensor.function(inputs, [cost, *pytensor.grad(cost, inputs)], mode="TENFOLD")
    value, gradient = f(POINT)
    slopes = [(density(POINT + h) - density(POINT - h)).sum() / 2e-6 for h in 1e-6 * np.eye(3)]
    assert_allclose(value, density(POINT).sum())
    assert_allclose(gradient, slopes, 1e-6)
    nodes = f.vm.tenfold_function.inspect()[1].graph.nodes
    assert all(N not in x.type.shape for node in nodes for x in node.outputs)


def test_new_data_gets_a_new_fit_and_the_mode_follows_it():
    with pm.Model() as model:
        seen = pm.Data("seen", X)
        pm.Normal("y", pm.Flat("a", shape=3)[pm.Data("group", GROUP)], 1, observed=seen)
        density = model.compile_logp(mode="TENFOLD")
        for y, group in ((X, GROUP), (X + 5 * GROUP, 2 - GROUP)):
            pm.set_data({"seen": y, "group": group})
            trace = sample(100, tune=100, chains=1, random_seed=1, quiet=True)
            means = np.bincount(group, y) / np.bincount(group)
            assert_allclose(trace.posterior["a"].mean(("chain", "draw")), means, atol=0.03)
            assert_allclose(density({"a": POINT}), stats.norm.logpdf(y, POINT[group]).sum())
