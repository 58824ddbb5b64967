"""Likelihoods as modellers write them, where a link saturates or zero meets infinity.

Each has two parameters, and is compared with mpmath on both routes.
"""

import mpmath as mp
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from tail_sweep import RELEASE, ROUTES

X, Y = np.array([-1.0, -0.5, 0.5, 1.0, 0.9, -0.9]), np.array([0, 0, 1, 1, 0, 1])
GROUP = np.array([0, 1, 2, 3, 4, 5, 3, 0])
DOSE, BOUND = np.array([0.0, 0.5, 2.0]), np.array([2.0, np.inf, np.inf])
TOLERANCE = 1e-6 if RELEASE == "5" else 1e-9  # PyMC 5 holds sqrt(2) in float32
RESPONSE = np.array([0.1, 0.6, 2.7])


def binary(link, tails, trials=None):
    def likelihood(a, b):
        p = link(a + b * X)[GROUP]
        if trials:
            pm.Binomial("y", trials, p, observed=trials * Y[GROUP])
        else:
            pm.Bernoulli("y", p, observed=Y[GROUP])

    return likelihood, lambda a, b: sum(
        (trials or 1) * mp.log(tails(a + b * X[k])[Y[k]]) for k in GROUP
    )


def probit(x):
    return mp.ncdf(-x), mp.ncdf(x)


def cloglog(x):
    return mp.exp(-mp.exp(x)), -mp.expm1(-mp.exp(x))


def hill(dose, half, n):
    return (dose / half) ** n / (1 + (dose / half) ** n)


def delayed_entry(a, b):
    entry = pm.Data("entry", DOSE)
    pm.Truncated("y", pm.Weibull.dist(pt.exp(a), pt.exp(b)), lower=entry, observed=RESPONSE)


def exact_delayed_entry(a, b):
    hazard = lambda t: (t / mp.exp(b)) ** mp.exp(a)
    return sum(a + mp.log(hazard(t) / t) - hazard(t) + hazard(s) for s, t in zip(DOSE, RESPONSE))


def open_ended(a, b):
    upper = pm.Data("bound", BOUND)
    pm.TruncatedNormal("y", a, pt.exp(b), lower=0, upper=upper, observed=RESPONSE)


def exact_open_ended(a, b):
    below = lambda x: mp.ncdf(x, a, mp.exp(b)) if x < np.inf else 1
    density = lambda y: mp.npdf(y, a, mp.exp(b))
    return sum(mp.log(density(y) / (below(top) - below(0))) for y, top in zip(RESPONSE, BOUND))


def kernel(a, b):
    sites = np.array([[0.0, 0.0], [1.0, 0.5]])
    steps = (sites[:, None] - sites) / pt.exp(pt.stack([a, b]))
    pm.MvNormal("y", np.zeros(2), pt.exp(-pt.sqrt((steps**2).sum(-1))), observed=[0.3, -0.4])


def exact_kernel(a, b):
    r = mp.exp(-mp.hypot(1 / mp.exp(a), 0.5 / mp.exp(b)))
    return mp.log(mp.npdf(0.3) * mp.npdf(-0.4, r * 0.3, mp.sqrt(1 - r**2)))


CASES = {
    "probit": (*binary(pm.math.invprobit, probit), 45),
    "probit by erf": (*binary(lambda x: 0.5 + pt.erf(x / np.sqrt(2)) / 2, probit, 3), 20),
    "cloglog": (*binary(lambda x: 1 - pt.exp(-pt.exp(x)), cloglog), 7.5),
    "cloglog by expm1": (*binary(lambda x: -pt.expm1(-pt.exp(x)), cloglog, 3), 7.5),
    "hill": (
        lambda a, b: pm.Normal("y", hill(DOSE, pt.exp(a), pt.exp(b)), observed=RESPONSE),
        lambda a, b: sum(
            mp.log(mp.npdf(y, hill(x, mp.exp(a), mp.exp(b)))) for x, y in zip(DOSE, RESPONSE)
        ),
        -0.2,
    ),
    "delayed entry": (delayed_entry, exact_delayed_entry, 0.2),
    "open-ended truncation": (open_ended, exact_open_ended, 0.2),
    "distances": (kernel, exact_kernel, -0.2),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", CASES)
def test_density_and_slopes_are_finite_and_right(name, route):
    likelihood, exact, second = CASES[name]
    point = [-0.3, second]
    with pm.Model() as model:
        raw = pm.Flat("raw", shape=2)
        likelihood(raw[0], raw[1])
    ((value, slopes),) = ROUTES[route](model, [np.array(point)])
    with mp.workdps(60):
        a, b, h = *map(mp.mpf, point), mp.mpf("1e-20")
        there = exact(a, b)
        expected = [there, (exact(a + h, b) - there) / h, (exact(a, b + h) - there) / h]
    assert_allclose([value, *slopes], np.array(expected, float), rtol=TOLERANCE)
