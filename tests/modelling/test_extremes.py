"""Models whose gradients are NaN unless the compiler takes care, and very large ones."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import tenfold
import tenfold.pymc
from tenfold.pymc.density import Density, Start

SEEN = np.array([0.2, 0.9, 2.0])
# A likelihood in PyMC and its log density in SciPy, of a location and a scale.
CASES = {
    "guarded_logarithm": (
        lambda a, s: pm.Normal("y", pt.switch(a > 3, pt.log(a - 3), a), s, observed=SEEN),
        lambda a, s: stats.norm.logpdf(SEEN, a, s),
    ),
    "truncated_far_out": (
        lambda a, s: pm.TruncatedNormal("y", a - 45, s, lower=0, observed=SEEN),
        lambda a, s: stats.norm.logpdf(SEEN, a - 45, s) - stats.norm.logsf(0, a - 45, s),
    ),
    "truncated_at_the_edge_of_the_support": (
        lambda a, s: pm.Truncated("y", pm.Gamma.dist(2 + a, s), 0, 3, observed=SEEN),
        lambda a, s: (
            stats.gamma.logpdf(SEEN, 2 + a, 0, 1 / s) - stats.gamma.logcdf(3, 2 + a, 0, 1 / s)
        ),
    ),
    "mixture_with_an_impossible_component": (
        lambda a, s: pm.Mixture(
            "y", [0.3, 0.7], [pm.Normal.dist(a, s), pm.Gamma.dist(1 + s, 1)], observed=SEEN - 1
        ),
        lambda a, s: np.log(
            0.3 * stats.norm.pdf(SEEN - 1, a, s) + 0.7 * stats.gamma.pdf(SEEN - 1, 1 + s)
        ),
    ),
    "mixture_with_an_invalid_component": (
        lambda a, s: pm.Mixture(
            "y", [0.3, 0.7], [pm.Normal.dist(a, s), pm.Normal.dist(a, -s)], observed=SEEN
        ),
        lambda a, s: np.log(0.3) + stats.norm.logpdf(SEEN, a, s),
    ),
    "zero_rate": (
        lambda a, s: pm.Poisson("y", s * np.array([2.0, 0.0]), observed=[3, 0]),
        lambda a, s: stats.poisson.logpmf(3, 2 * s),
    ),
    "saturated_probabilities": (
        lambda a, s: pm.Bernoulli(
            "y", pm.math.sigmoid(a + np.array([900.0, -60])), observed=[0, 1]
        ),
        lambda a, s: special.log_expit([-a - 900, a - 60]),
    ),
}


def through_the_mode(model):
    start = model.initial_point()
    function = model.logp_dlogp_function(ravel_inputs=True, initial_point=start, mode="TENFOLD")
    function.set_extra_values({})
    return function


def through_sample(model):
    density = Density(model, Start(model))
    return tenfold.function([density.position], [density.value, density.gradient])


@pytest.mark.parametrize("route", [through_the_mode, through_sample])
@pytest.mark.parametrize("name", CASES)
def test_density_and_gradient(name, route):
    likelihood, density = CASES[name]
    with pm.Model() as model:
        likelihood(pm.Flat("a"), pt.exp(pm.Flat("log_scale")))
    point = np.array([0.4, 0.1])
    exact = lambda at: np.sum(density(at[0], np.exp(at[1])))
    slopes = [(exact(point + h) - exact(point - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    value, gradient = route(model)(point)
    assert_allclose(value, exact(point), rtol=1e-7)
    assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("route", [through_the_mode, through_sample])
def test_a_parameter_outside_its_support_gives_minus_infinity(route):
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Normal("scale", initval=1.0), observed=SEEN)
    assert route(model)(np.array([-1.0]))[0] == -np.inf


def test_a_check_under_a_switch_counts_only_where_it_is_selected():
    with pm.Model() as model:
        a, scale = pm.Flat("a"), pm.Flat("scale")
        density = pm.logp(pm.Normal.dist(0, scale), SEEN)
        pm.Potential("partly", pt.switch(a > SEEN, density, -a))
    function = through_sample(model)
    assert function([1.0, -1.0])[0] == -np.inf
    value, gradient = function([0.1, -1.0])
    assert_allclose([value, *gradient], [-0.3, -3, 0])


def hinges(unrolled, count=60):
    x, knots = np.linspace(0, 1, 80), np.linspace(0, 1, count)
    with pm.Model() as model:
        scale, shares = pm.HalfNormal("scale"), pt.special.softmax(pm.Normal("logits", shape=count))
        if unrolled:
            weights = pt.stack([scale * shares[k] for k in range(count)])
            basis = pt.stack([pt.maximum(0, x - knot) for knot in knots], axis=1)
        else:
            weights, basis = scale * shares, pt.maximum(0, x[:, None] - knots)
        pm.Normal("y", pt.dot(basis, weights), 0.1, observed=x**2)
    return model


def test_a_model_written_knot_by_knot_has_the_optimum_of_its_vectorized_form():
    models = [hinges(True), hinges(False)]
    with tenfold.pymc.install():
        optima = [pm.find_MAP(model=model, progressbar=False) for model in models]
    for name in ("scale", "logits"):
        assert_allclose(optima[0][name], optima[1][name], atol=1e-3)
    point = np.random.default_rng(0).normal(size=61)
    for one, other in zip(*(through_sample(model)(point) for model in models)):
        assert_allclose(one, other, rtol=1e-9)
