"""Models with no shortcut: their cost is arithmetic and memory."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

SEED = 2026


def crossed_effects():
    """A million ratings by 30,000 readers of 5,000 books, in no order."""
    rng = np.random.default_rng(SEED)
    reader, book = rng.integers(30_000, size=10**6), rng.integers(5000, size=10**6)
    with pm.Model() as model:
        taste = pm.Normal("taste", shape=30_000) * pm.HalfNormal("taste_sd")
        merit = pm.Normal("merit", shape=5000) * pm.HalfNormal("merit_sd")
        eta = taste[reader] + merit[book] + pm.Normal("b") * rng.normal(size=10**6)
        pm.Bernoulli("liked", logit_p=eta, observed=rng.integers(2, size=10**6))
    return model


def exact_gp():
    """A marginal Gaussian process on 600 points, with a sum of three kernels."""
    t = np.sort(np.random.default_rng(SEED).uniform(0, 20, 600))[:, None]
    with pm.Model() as model:
        lengths, heights = pm.LogNormal("lengths", shape=3), pm.HalfNormal("heights", shape=3)
        kernel = (
            heights[0] ** 2 * pm.gp.cov.ExpQuad(1, lengths[0])
            + heights[1] ** 2 * pm.gp.cov.Matern32(1, lengths[1])
            + heights[2] ** 2 * pm.gp.cov.Periodic(1, 1.0, lengths[2])
        )
        pm.gp.Marginal(cov_func=kernel).marginal_likelihood(
            "y", t, np.sin(t[:, 0]), pm.HalfNormal("sigma")
        )
    return model


def latent_gp():
    """A latent Gaussian process on 250 points, under a count likelihood."""
    rng = np.random.default_rng(SEED)
    places = rng.random((250, 2))
    with pm.Model() as model:
        kernel = pm.HalfNormal("height") ** 2 * pm.gp.cov.Matern52(2, pm.Gamma("length", 2, 10))
        field = pm.gp.Latent(cov_func=kernel).prior("field", places)
        pm.Poisson("counts", pt.exp(field), observed=rng.poisson(2, 250))
    return model


def surface_hsgp():
    """A basis-function Gaussian process in two dimensions: 4,000 points by 625 functions."""
    rng = np.random.default_rng(SEED)
    places = rng.uniform(-1, 1, (4000, 2))
    with pm.Model() as model:
        kernel = pm.HalfNormal("height") ** 2 * pm.gp.cov.Matern52(
            2, pm.LogNormal("length", -1, 0.3)
        )
        field = pm.gp.HSGP(m=[25, 25], c=1.5, cov_func=kernel).prior("field", places)
        pm.Bernoulli("present", logit_p=field, observed=rng.integers(2, size=4000))
    return model
