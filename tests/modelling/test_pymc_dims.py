"""Models written with `pymc.dims` run natively on both routes."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import tenfold
import tenfold.pymc

pmd = pytest.importorskip("pymc.dims")

GROUP = np.array([0, 2, 1, 0, 2, 1])
X = np.random.default_rng(0).normal(size=(2, 6))
Y = np.random.default_rng(1).normal(size=6)
POINT = {
    "scale_log__": np.array(0.3),
    "level": np.array([0.1, -0.2, 0.4]),
    "slope": np.array([[0.5, -1.0], [0.2, 0.3], [-0.4, 0.1]]),
}


def regression():
    with pm.Model(coords={"group": range(3), "k": range(2), "row": range(6)}) as model:
        x, group = pmd.Data("x", X, dims=("k", "row")), pmd.Data("index", GROUP, dims="row")
        scale, level = pmd.HalfNormal("scale"), pmd.Normal("level", dims="group")
        slope = pmd.Normal("slope", level, dims=("group", "k"))
        mean = pmd.Deterministic("mean", slope.isel(group=group).dot(x, "k"))
        pmd.Normal("y", mean, scale, observed=pmd.as_xtensor(Y, dims=("row",)))
    return model


def density(flat):
    scale, level, slope = np.exp(flat[0]), flat[1:4], flat[4:].reshape(3, 2)
    prior = stats.norm.logpdf(level).sum() + stats.norm.logpdf(slope, level[:, None]).sum()
    likelihood = stats.norm.logpdf(Y, (slope[GROUP] * X.T).sum(1), scale).sum()
    return stats.halfnorm.logpdf(scale) + flat[0] + prior + likelihood


def test_the_mode_gives_the_density_and_its_gradient():
    model, flat = regression(), np.concatenate([x.ravel() for x in POINT.values()])
    slopes = [(density(flat + h) - density(flat - h)) / 2e-6 for h in 1e-6 * np.eye(len(flat))]
    logp, dlogp = model.compile_logp(mode="TENFOLD"), model.compile_dlogp(mode="TENFOLD")
    assert_allclose(logp(POINT), density(flat))
    assert_allclose(dlogp(POINT), slopes, atol=1e-6)
    for compiled in (logp, dlogp):
        assert " 0 Python calls" in str(tenfold.explain(compiled.f))


def test_sampling_is_native():
    model = regression()
    assert tenfold.pymc.explain(model).python_ops == []
    trace = tenfold.pymc.sample(10, tune=20, chains=1, model=model, quiet=True, random_seed=1)
    scale, level, slope, mean = (trace.posterior[n][0] for n in ("scale", "level", "slope", "mean"))
    assert slope.dims == ("draw", "group", "k")
    assert_allclose(mean, (slope.values[:, GROUP] * X.T).sum(-1))
    points = np.c_[np.log(scale), level, slope.values.reshape(10, -1)]
    assert_allclose(trace.sample_stats["lp"][0], [density(point) for point in points])


def test_vector_distributions_and_their_draws():
    with pm.Model(coords={"k": range(3), "row": range(6)}) as model:
        effect = pmd.ZeroSumNormal("effect", core_dims="k", dims="k")
        share = pmd.Dirichlet("share", pmd.as_xtensor(np.ones(3), dims=("k",)), core_dims="k")
        p = pmd.math.softmax(effect + pmd.math.log(share), "k")
        observed = pmd.as_xtensor(GROUP, dims=("row",))
        pick = pmd.Categorical("pick", p=p, core_dims="k", observed=observed, dims="row")
    assert tenfold.pymc.explain(model).python_ops == []
    logp = model.compile_logp([pick], mode="TENFOLD")
    point = {x.name: np.zeros(2) for x in model.value_vars}
    assert_allclose(logp(point), special.log_softmax(np.zeros(3))[GROUP].sum())
    effects, shares, picks = pm.draw([effect, share, pick], 5, random_seed=1, mode="TENFOLD")
    assert_allclose([effects.sum(1), shares.sum(1)], [[0] * 5, [1] * 5], atol=1e-12)
    assert picks.shape == (5, 6) and set(picks.ravel()) == {0, 1, 2}
