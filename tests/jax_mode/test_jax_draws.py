"""Draws on JAX have SciPy's distributions, and generators behave as in the default mode."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tenfold
import tenfold.tensor as pt
from tenfold.ops.quantiles import CountQuantile, TruncatedQuantile
from tenfold.ops.random import SAMPLERS, DrawWhere

DRAWS = pytest.importorskip("tenfold.compile.jax_backend.samplers").DRAWS
SIZE = 4000

# The samplers that are more than a line over JAX's: a row of values for each parameter.
CASES = {
    "poisson": ([[0.01, 0.9, 1, 7.5, 1e9]], stats.poisson),
    "binomial": ([[1, 3, 20, 10**9], [0.5, 0.02, 0.9, 0.3]], stats.binom),
    "hypergeometric": (
        [[1, 5, 300], [9, 3, 200], [2, 7, 100]],
        lambda good, bad, n: stats.hypergeom(good + bad, good, n),
    ),
    "geometric": ([[0.01, 0.7]], stats.geom),
    "vonmises": ([[0.0] * 4, [1e-9, 0.1, 3, 1e8]], lambda mu, kappa: stats.vonmises(kappa)),
    "wald": ([[1.0, 1e4], [3.0, 1e-3]], lambda mean, s: stats.invgauss(mean / s, scale=s)),
    "triangular": (
        [[0.0, 1], [0.0, 2], [1.0, 5]],
        lambda a, b, c: stats.triang((b - a) / (c - a), a, c - a),
    ),
}


def test_every_sampler_is_there():
    assert {*DRAWS, "standard_cauchy", "categorical"} == set(SAMPLERS)


@pytest.mark.parametrize("name", CASES)
def test_distributions(name):
    parameters, family = CASES[name]
    rng, parameters = pt.random.shared_rng(seed=0), [*map(np.array, parameters)]
    _, draws = getattr(rng, name)(*parameters, size=(SIZE, len(parameters[0])))
    for column, *own in zip(tenfold.function([], draws, mode="JAX")().T, *parameters):
        points = np.quantile(column, np.linspace(0, 1, 30), method="lower")
        gap = (column[:, None] <= points).mean(0) - family(*own).cdf(points)
        assert abs(gap).max() < 2 / np.sqrt(SIZE), own


def test_a_generator_advances_through_a_loop_and_between_calls_and_modes():
    rng = pt.random.shared_rng(seed=1)
    step = lambda rng: rng.uniform()
    after, shares = tenfold.scan(step, outputs_info=[rng, None], n_steps=200, return_updates=False)
    f, g = (tenfold.function([], shares, mode, {rng: after}) for mode in ("JAX", "FAST_COMPILE"))
    drawn = np.concatenate([f(), f(), g(), f()])
    assert len(set(drawn)) == 800 and stats.kstest(drawn, "uniform").pvalue > 0.001
    rng.set_value(seed=1)
    assert_array_equal(f(), drawn[:200])


def test_a_bad_parameter_raises_and_leaves_the_generator():
    rng, p = pt.random.shared_rng(seed=1), pt.dvector()
    after, counts = rng.multinomial(1000, p, size=50)
    f = tenfold.function([p], counts, "JAX", {rng: after})
    with pytest.raises(ValueError, match="multinomial needs"):
        f([0.5, np.nan, 0.5, 0])
    assert rng.get_value().random() == np.random.default_rng(1).random()
    counts = f([0.2, 0, 0.8, 0])
    assert (counts.sum(1) == 1000).all()
    assert_allclose(counts.mean(0), [200, 0, 800, 0], 0.04)


def test_an_export_takes_a_key_or_the_state_that_it_gave(jax):
    rng = pt.random.rng()
    f = jax.jit(tenfold.to_jax([rng], list(rng.uniform(size=3))))
    state, first = f(jax.random.key(0))
    assert len({*first.tolist(), *f(state)[1].tolist()}) == 6


def test_quantiles_and_draws_under_a_mask():
    u, shares = pt.tensor(shape=(3,)), np.array([0.01, 0.5, 0.99])
    rng, three = pt.random.shared_rng(seed=0), pt.constant(3, dtype="int64")
    outputs = [
        CountQuantile()(u, np.exp(-4), 4.0, 0.0),
        TruncatedQuantile()(-40.0, -30.0, u),
        DrawWhere("exponential")(rng, u - 0.5, u > 0.5, three)[1] > 0,
    ]
    counts, quantiles, drawn = tenfold.function([u], outputs, "JAX")(shares)
    assert_array_equal(counts, stats.poisson(4).ppf(shares))
    assert_allclose(quantiles, stats.truncnorm(-40, -30).ppf(shares))
    assert drawn.tolist() == [False, False, True]
