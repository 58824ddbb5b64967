import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tenfold
import tenfold.tensor as pt
from tenfold.ops.random import SAMPLERS

COUNT = 4000
# Each name with its parameters, SciPy's distribution, and parameters outside its domain.
TABLE = {
    "uniform": ((-1.0, 2.0), stats.uniform(-1, 3), (2.0, 1.0)),
    "triangular": ((0.0, 1.0, 4.0), stats.triang(0.25, 0, 4), (0.0, 5.0, 4.0)),
    "beta": ((0.5, 3.0), stats.beta(0.5, 3), (0.0, 0.0)),
    "normal": ((1.0, 2.0), stats.norm(1, 2), (0.0, -1.0)),
    "standard_normal": ((), stats.norm(), None),
    "halfnormal": ((1.0, 2.0), stats.halfnorm(1, 2), (0.0, -1.0)),
    "lognormal": ((1.0, 0.5), stats.lognorm(0.5, scale=np.e), (0.0, -1.0)),
    "gamma": ((2.5, 4.0), stats.gamma(2.5, scale=0.25), (-1.0, 1.0)),
    "chisquare": ((3.0,), stats.chi2(3), (0.0,)),
    "rayleigh": ((2.0,), stats.rayleigh(scale=2), (-1.0,)),
    "pareto": ((3.0, 2.0), stats.pareto(3, scale=2), (0.0, 1.0)),
    "gumbel": ((1.0, 2.0), stats.gumbel_r(1, 2), (0.0, -1.0)),
    "exponential": ((2.0,), stats.expon(scale=2), (-1.0,)),
    "weibull": ((1.5,), stats.weibull_min(1.5), (-1.0,)),
    "logistic": ((1.0, 2.0), stats.logistic(1, 2), (0.0, -1.0)),
    "laplace": ((1.0, 2.0), stats.laplace(1, 2), (0.0, -1.0)),
    "vonmises": ((0.0, 2.0), stats.vonmises(2), (0.0, -1.0)),
    "cauchy": ((1.0, 2.0), stats.cauchy(1, 2), (0.0, -1.0)),
    "halfcauchy": ((1.0, 2.0), stats.halfcauchy(1, 2), (0.0, -1.0)),
    "invgamma": ((3.0, 2.0), stats.invgamma(3, scale=2), (0.0, 1.0)),
    "wald": ((2.0, 4.0), stats.invgauss(0.5, scale=4), (0.0, 1.0)),
    "truncexpon": ((1.5, 1.0, 2.0), stats.truncexpon(1.5, 1, 2), (0.0, 0.0, 1.0)),
    "t": ((3.0, 1.0, 2.0), stats.t(3, 1, 2), (0.0, 0.0, 1.0)),
    "gengamma": ((3.0, 2.0, 1.5), stats.gengamma(1.5, 2, scale=1.5), (1.0, 0.0, 1.0)),
    "poisson": ((14.0,), stats.poisson(14), (np.inf,)),
    "geometric": ((0.2,), stats.geom(0.2), (0.0,)),
    "hypergeometric": ((20, 30, 15), stats.hypergeom(50, 20, 15), (2, 3, 6)),
    "bernoulli": ((0.3,), stats.bernoulli(0.3), (1.5,)),
    "binomial": ((200, 0.3), stats.binom(200, 0.3), (200, np.nan)),
    "negative_binomial": ((2.5, 0.3), stats.nbinom(2.5, 0.3), (2.0, 1e-300)),
    "nbinom": ((4, 0.6), stats.nbinom(4, 0.6), (0, 0.5)),
    "betabinom": ((10, 2.0, 3.0), stats.betabinom(10, 2, 3), (-1, 1.0, 1.0)),
    "integers": ((-3, 4), stats.randint(-3, 4), (3, 3)),
    "categorical": (
        ([0.1, 0, 0.6, 0.3],),
        stats.rv_discrete(values=([0, 2, 3], [0.1, 0.6, 0.3])),
        ([0.5, -1, 1, 0.5],),
    ),
}
COVARIANCE = np.array([[2.0, 0.6], [0.6, 1.0]])
OTHERS = {
    "multinomial": ((10, [0.2, 0.5, 0.3]), None, (10, [0.8, 0.5, 0.3])),
    "dirichlet": (([0.5, 2.0, 1.5],), None, ([0.0, 0.0, 0.0],)),
    "multivariate_normal": (([1.0, -1.0], COVARIANCE), None, ([0.0, 0.0], -COVARIANCE)),
    "permutation": ((np.arange(3) * 10,), None, None),
    "choice": ((np.arange(3) * 10,), None, None),
}
ALL = TABLE | OTHERS


def draw_all(mode):
    rng, draws = pt.random.shared_rng(seed=0), []
    for name, (parameters, _, _) in ALL.items():
        rng, x = getattr(rng, name)(*parameters, size=COUNT)
        draws.append(x)
    *results, last = tenfold.function([], [*draws, rng], mode=mode)()
    return dict(zip(ALL, results)), last


@pytest.fixture(scope="module")
def native_run():
    return draw_all(None)


@pytest.fixture
def draws(native_run):
    return native_run[0]


def evaluated(outputs):
    return tenfold.function([], outputs, mode="FAST_COMPILE")()


@pytest.mark.parametrize("name", TABLE)
def test_draws_follow_scipy(draws, name):
    x, law = draws[name], TABLE[name][1]
    assert x.shape == (COUNT,)
    assert x.dtype == ("float64" if hasattr(law, "pdf") and hasattr(law.dist, "pdf") else "int64")
    if x.dtype == "int64":  # a uniform point within each step makes the distribution continuous
        shares = law.cdf(x) - np.random.default_rng(0).random(COUNT) * law.pmf(x)
    else:
        shares = law.cdf(x)
    assert stats.kstest(shares, "uniform").pvalue > 1e-3


def test_draws_of_vectors(draws):
    assert (draws["multinomial"].sum(1) == 10).all()
    assert_allclose(draws["multinomial"].mean(0), [2, 5, 3], atol=0.1)
    assert_allclose(draws["dirichlet"].sum(1), 1)
    assert stats.kstest(draws["dirichlet"][:, 0], stats.beta(0.5, 3.5).cdf).pvalue > 1e-3
    assert_allclose(draws["multivariate_normal"].mean(0), [1, -1], atol=0.1)
    assert_allclose(np.cov(draws["multivariate_normal"].T), COVARIANCE, atol=0.15)
    assert (np.sort(draws["permutation"]) == [0, 10, 20]).all()
    for name, kinds in (("permutation", 6), ("choice", 3)):
        counts = np.unique(draws[name], axis=0, return_counts=True)[1]
        assert len(counts) == kinds
        assert stats.chisquare(counts).pvalue > 1e-3


def test_native_draws_and_state_are_the_interpreter_s(native_run):
    (native, after_native), (plain, after_plain) = native_run, draw_all("FAST_COMPILE")
    for name in ALL:
        assert_allclose(native[name], plain[name], rtol=1e-11, atol=1e-13, err_msg=name)
    assert after_native.bit_generator.state == after_plain.bit_generator.state


def test_broadcast_parameters_give_numpy_s_stream():
    rng, generator, outputs, expected = (
        pt.random.shared_rng(seed=3),
        np.random.default_rng(3),
        [],
        [],
    )
    for name in [
        name
        for name in SAMPLERS
        if name in TABLE and name not in ("categorical", "pareto", "gamma")
    ]:
        first, *rest = TABLE[name][0]
        first = np.array([[first], [first - first // 2]]) if name != "triangular" else [[0], [0.5]]
        rest = [np.full(3, x) for x in rest]
        size = None if len(rest) == 1 else (2, 2, 3)
        rng, x = getattr(rng, name)(first, *rest, size=size)
        outputs.append(x)
        expected.append(getattr(generator, name)(first, *rest, size=size))
    rng, x = rng.multinomial([[5], [50]], [[0.2, 0.8], [0.5, 0.5], [1, 0]])
    expected.append(generator.multinomial([[5], [50]], [[0.2, 0.8], [0.5, 0.5], [1, 0]]))
    for result, wanted in zip(tenfold.function([], [*outputs, x])(), expected, strict=True):
        assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize("name", [name for name, row in ALL.items() if row[2]])
def test_invalid_parameters_raise(name):
    with pytest.raises(ValueError, match=r"needs|positive definite"):
        evaluated(getattr(pt.random, name)(*ALL[name][2], size=2))


def test_invalid_parameters_raise_in_native_code_and_leave_the_state():
    rng, p, shares = pt.random.shared_rng(seed=0), pt.dscalar(), pt.dvector()
    after, x = rng.binomial(500, p, size=3)
    after, y = after.multinomial(500, shares)
    f = tenfold.function([p, shares], [x, y], updates={rng: after})
    for arguments in [(np.nan, [0.5, 0.5, 0]), (0.5, [np.nan, 0.5, 0]), (0.5, [0.7, 0.7, 0])]:
        with pytest.raises(ValueError, match="nomial needs"):
            f(*arguments)
    assert_array_equal(f(0.5, [1, 0, 0])[0], np.random.default_rng(0).binomial(500, 0.5, 3))


def test_choice_without_replacement():
    rng, p = pt.random.shared_rng(seed=0), [0.7, 0, 0.2, 0.1]
    after, weighted = rng.choice(4, size=3, replace=False, p=p)
    after, plain = after.choice(np.arange(6.0), size=(2, 3), replace=False)
    f = tenfold.function([], [weighted, plain], updates={rng: after})
    weighted, plain = map(np.array, zip(*(f() for _ in range(500))))
    assert (np.sort(weighted) == [0, 2, 3]).all()
    assert_allclose(np.bincount(weighted[:, 0]) / 500, p, atol=0.06)
    assert (np.sort(plain.reshape(500, 6)) == np.arange(6)).all()
    with pytest.raises(ValueError, match="as many"):
        evaluated(pt.random.choice(4, size=4, replace=False, p=p))


def test_hard_parameters():
    rng = pt.random.shared_rng(seed=0)
    rng, tiny = rng.dirichlet([1e-4, 1e-4, 0], size=50)
    rng, counts = rng.multinomial(7, np.array([0.1] * 10 + [0], "float32"))
    rng, rows = rng.categorical(np.eye(3), size=(2, 3))
    singular = [
        pt.random.multivariate_normal([0, 0], np.ones((2, 2)), 5, method, rng=rng)
        for method in ("svd", "eigh")
    ]
    tiny, counts, rows, *singular = evaluated([tiny, counts, rows, *singular])
    assert_allclose(tiny[:, :2].sum(1), 1)
    assert counts.sum() == 7
    assert rows.tolist() == [[0, 1, 2]] * 2
    for x in singular:
        assert_allclose(x[:, 0], x[:, 1], atol=1e-6)
        assert x.std() > 0.1
    with pytest.raises(ValueError, match="whole numbers"):
        evaluated(pt.random.binomial(2.5, 0.5))


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
def test_a_continuous_parameter_of_nan_gives_nan_in_its_own_draws_as_in_numpy(mode):
    rng, draws = pt.random.shared_rng(seed=0), []
    for name, (parameters, law, _) in TABLE.items():
        if (
            hasattr(getattr(law, "dist", law), "pdf") and name != "uniform"
        ):  # NumPy refuses a range of NaN
            for k, parameter in enumerate(parameters):
                given = [*parameters[:k], [np.nan, parameter], *parameters[k + 1 :]]
                rng, x = getattr(rng, name)(*given)
                draws.append(x)
    draws.append(rng.dirichlet([[np.nan, 1], [1, 1]])[1][:, 0])
    assert np.isnan(tenfold.function([], draws, mode=mode)()).tolist() == [[True, False]] * len(
        draws
    )
