"""Models whose data has structure that their text does not state."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import scipy.interpolate

SEED = 2026


def large_linear():
    """Ordinary regression on 200,000 rows, with time stamps among the predictors."""
    rng = np.random.default_rng(SEED)
    x = np.column_stack(
        [np.ones(200_000), rng.uniform(2000, 2025, 200_000), rng.normal(size=(200_000, 10))]
    )
    y = 1000 + x[:, 2:] @ rng.normal(size=10) + rng.normal(size=200_000)
    with pm.Model() as model:
        mean = pm.Data("x", x) @ pm.Normal("b", 0, 1000, shape=12)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 5), observed=y)
    return model


def survey_cells():
    """100,000 yes-or-no answers from people who fall into 1,200 kinds."""
    rng, counts = np.random.default_rng(SEED), {"state": 50, "age": 6, "income": 4}
    with pm.Model() as model:
        eta = pm.Normal("level")
        for name, count in counts.items():
            effect = pm.Normal(name, shape=count) * pm.HalfNormal(f"{name}_sd")
            eta += effect[pm.Data(f"{name}_of", rng.integers(count, size=100_000))]
        pm.Bernoulli("answer", logit_p=eta, observed=rng.integers(2, size=100_000))
    return model


def dummy_coded():
    """Random intercepts and slopes as dense dummy matrices, as formula libraries build them."""
    rng = np.random.default_rng(SEED)
    x, z = rng.normal(size=8000), np.eye(150)[rng.integers(150, size=8000)]
    with pm.Model() as model:
        u = pm.Normal("u", shape=(2, 150)) * pm.HalfNormal("sd", shape=(2, 1))
        eta = pm.Normal("a") + pm.Normal("b") * x + z @ u[0] + (z * x[:, None]) @ u[1]
        pm.Poisson("visits", pt.exp(eta), observed=rng.poisson(2, 8000))
    return model


def banded_spline():
    """A dense basis matrix with four non-zeros in each row."""
    rng = np.random.default_rng(SEED)
    x = rng.random(10_000)
    knots = np.r_[[0.0] * 3, np.linspace(0, 1, 98), [1.0] * 3]
    basis = scipy.interpolate.BSpline.design_matrix(x, knots, 3).toarray()
    with pm.Model() as model:
        w = pt.cumsum(pm.Normal("steps", shape=100)) * pm.HalfNormal("smooth")
        pm.StudentT(
            "y", 5, mu=basis @ w, sigma=pm.HalfNormal("sigma"), observed=rng.normal(np.sin(9 * x))
        )
    return model


def small_counts():
    """Overdispersed counts that take few values, beside a continuous predictor."""
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=50_000)
    with pm.Model() as model:
        mean = pt.exp(pm.Normal("a") + pm.Normal("b") * x)
        pm.NegativeBinomial(
            "y",
            mu=mean,
            alpha=pm.Gamma("alpha", 2, 1),
            observed=rng.negative_binomial(2, 0.5, 50_000),
        )
    return model


def rating_scale():
    """Ordered answers from a factorial experiment: 20,000 rows of a few hundred kinds."""
    rng = np.random.default_rng(SEED)
    x = rng.integers(2, size=(20_000, 5)).astype(float)
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        cuts = pm.Normal("cuts", np.arange(6) - 2.5, transform=ordered, initval=np.arange(6) - 2.5)
        pm.OrderedLogistic(
            "y",
            x @ pm.Normal("b", shape=5),
            cuts,
            compute_p=False,
            observed=rng.integers(7, size=20_000),
        )
    return model


def rated_factors():
    """Matrix factorization, written densely, with one rating in twenty observed."""
    rng = np.random.default_rng(SEED)
    seen = rng.random((800, 600)) < 0.05
    with pm.Model() as model:
        fit = pm.Normal("u", shape=(800, 8)) @ pm.Normal("v", shape=(600, 8)).T
        pm.Normal("rating", fit[seen], pm.HalfNormal("sigma"), observed=rng.normal(size=seen.sum()))
    return model
