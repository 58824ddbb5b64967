"""Censored likelihoods of many rows, whose log CDFs run only where the data are censored."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tail_sweep import ROUTES

import tenfold.pymc

RNG = np.random.default_rng(0)
DOSE = RNG.normal(size=100)
READING = np.clip(0.4 * DOSE + RNG.standard_t(4, 100), -1.2, 1.5)


def model():
    with pm.Model() as made:
        raw = pm.Flat("raw", shape=3)
        latent = pm.StudentT.dist(pt.exp(raw[0]), mu=raw[1] * DOSE, sigma=pt.exp(raw[2]))
        pm.Censored("reading", latent, -1.2, 1.5, observed=READING)
    return made


def exact(raw):
    t = stats.t(np.exp(raw[0]), raw[1] * DOSE, np.exp(raw[2]))
    ends = [READING == -1.2, READING == 1.5]
    return np.select(ends, [t.logcdf(-1.2), t.logsf(1.5)], t.logpdf(READING)).sum()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("route", ROUTES)
def test_value_and_gradient_match_scipy(route):
    point = np.array([1.3, 0.5, -0.2])
    ((value, slopes),) = ROUTES[route](model(), [point])
    assert_allclose(value, exact(point), rtol=1e-7)
    differences = [(exact(point + step) - exact(point - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(slopes, differences, rtol=1e-6)


def test_only_the_censored_rows_pay():
    count = np.isin(READING, [-1.2, 1.5]).sum()
    findings = tenfold.pymc.explain(model()).findings
    assert f"a special function is read at {count} of 100 elements" in findings
