"""PyMC's distributions for the sweep of tails: how each is made, its exact form, and where to look.

An exact form takes a value and the parameters, in mpmath, and gives the density with the
probabilities at or below the value and above it, or else the density alone. The data stay where
they are, and the parameters move, as they do in sampling. At "left" and "right" one minus the tail
rounds to 1. At "far left" and "far right" the tail underflows, if any parameters take it so far.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from mpmath import mp

TAILS = ("bulk", "left", "far left", "right", "far right")


@dataclass(frozen=True)
class Case:
    make: Any
    exact: Any
    links: str  # for each parameter: x as it is, e through exp, s through sigmoid
    points: tuple  # the parameters before their links, for each of TAILS
    data: tuple = (1.0, 1.5, 2.0)  # the first and the last also serve as bounds
    ends: tuple = ()  # further data, for the plain density
    scalar: bool = False  # whether PyMC's log CDF takes a single value only
    skipped: tuple = ()  # forms that take PyMC seconds to build


def dist(name, *keywords, **fixed):
    return lambda *values: getattr(pm, name).dist(**dict(zip(keywords, values)), **fixed)


# Exact forms


def shifted(standard):
    def exact(x, location, scale, *shapes):
        density, *tails = standard((x - location) / scale, *shapes)
        return density / scale, *tails

    return exact


def folded(standard, lower=None):
    def exact(x, scale, *shapes):
        density, _, above = standard(x / scale, *shapes)
        return 2 * density / scale, *([lower(x / scale), 2 * above] if lower else [])

    return exact


def mapped(exact, inverse, slope):
    def moved(x, *parameters):
        density, *tails = exact(inverse(x), *parameters)
        return density * slope(x), *tails

    return moved


def mixed(weight, first, second):
    return [weight * p + (1 - weight) * q for p, q in zip(first, second)]


def inflated(exact):
    return lambda x, psi, *rest: mixed(psi, exact(x, *rest), (x == 0, 1, 0))


def hurdle(exact, discrete):
    def positive(x, *parameters):
        if x == 0:
            return 0, 0, 1
        density, below, above = exact(x, *parameters)
        _, zero, rest = exact(0 * x, *parameters) if discrete else (0, 0, 1)
        return density / rest, (below - zero if below < 0.5 else rest - above) / rest, above / rest

    return inflated(positive)


def hazard(total, rate):
    return rate * mp.exp(-total), -mp.expm1(-total), mp.exp(-total)


def table(masses, k):
    k = int(k)
    return masses[k] if k >= 0 else 0, mp.fsum(masses[: k + 1]), mp.fsum(masses[k + 1 :])


def gamma_tails(a, x):
    if x > a + 1:
        above = mp.gammainc(a, x, regularized=True)
        return 1 - above, above
    below = x**a * mp.exp(-x) / mp.gamma(a + 1) * mp.hyp1f1(1, a + 1, x)
    return below, 1 - below


def beta_tails(a, b, x):
    if x * (a + b + 2) > a + 1:
        return beta_tails(b, a, 1 - x)[::-1]
    below = x**a * (1 - x) ** b / (a * mp.beta(a, b)) * mp.hyp2f1(a + b, 1, a + 1, x)
    return below, 1 - below


def unit_normal(z):
    return mp.npdf(z), mp.ncdf(z), mp.ncdf(-z)


def unit_logistic(z):
    return mp.sigmoid(z) * mp.sigmoid(-z), mp.sigmoid(z), mp.sigmoid(-z)


def unit_laplace(z):
    half = mp.exp(-abs(z)) / 2
    return (half, half, 1 - half) if z < 0 else (half, 1 - half, half)


def unit_cauchy(z):
    return 1 / (mp.pi * (1 + z * z)), mp.atan2(1, -z) / mp.pi, mp.atan2(1, z) / mp.pi


def unit_gumbel(z):
    density, above, below = hazard(mp.exp(-z), mp.exp(-z))
    return density, below, above


def unit_moyal(z):
    root = mp.exp(-z / 2)
    return root * mp.npdf(root), mp.erfc(root / mp.sqrt(2)), mp.erf(root / mp.sqrt(2))


def unit_skew_t(z, a, b):
    y = (1 + z / mp.sqrt(a + b + z * z)) / 2
    density = 4 * y ** (a + 0.5) * (1 - y) ** (b + 0.5) / (mp.beta(a, b) * mp.sqrt(a + b))
    return density, *beta_tails(a, b, y)


def unit_t(z, nu):
    return unit_skew_t(z, nu / 2, nu / 2)


def unit_asymmetric_laplace(z, kappa):
    return (mp.exp(-z * kappa if z > 0 else z / kappa) / (kappa + 1 / kappa),)


normal, logistic = shifted(unit_normal), shifted(unit_logistic)
log_normal = mapped(normal, mp.log, lambda x: 1 / x)
logit_normal = mapped(normal, lambda x: mp.log(x / (1 - x)), lambda x: 1 / (x - x * x))


def gamma(x, a, rate):
    return (rate * x) ** a * mp.exp(-rate * x) / (x * mp.gamma(a)), *gamma_tails(a, rate * x)


def inverse_gamma(x, a, scale):
    density, above, below = gamma(1 / x, a, scale)
    return density / (x * x), below, above


def beta(x, a, b):
    return x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b), *beta_tails(a, b, x)


def wald(x, mu, lam):
    root = mp.sqrt(lam / x)
    z, mirrored = root * (x / mu - 1), mp.exp(2 * lam / mu) * mp.ncdf(-root * (x / mu + 1))
    return root / x * mp.npdf(z), mp.ncdf(z) + mirrored, mp.ncdf(-z) - mirrored


def ex_gaussian(x, mu, sigma, nu):
    z = (x - mu) / sigma
    delayed = mp.exp((mu - x) / nu + (sigma / nu) ** 2 / 2) * mp.ncdf(z - sigma / nu)
    return delayed / nu, mp.ncdf(z) - delayed, mp.ncdf(-z) + delayed


def truncated_normal(x, mu, sigma):
    """Between 0.5 and 2.5."""
    side = 1 if mu > 1.5 else 2  # the smaller tail
    low, at, high = (normal(value, mu, sigma) for value in (0.5, x, 2.5))
    mass = high[side] - low[side]
    return at[0] / abs(mass), (at[side] - low[side]) / mass, (high[side] - at[side]) / mass


def uniform(x, before, after):
    width = before + 1 + after
    return 1 / width, (x - 1 + before) / width, (2 - x + after) / width


def triangular(x, before, after):
    """With its peak at 1.25."""
    reach, side = (x - 1 + before, before + 0.25) if x < 1.25 else (2 - x + after, after + 0.75)
    with mp.extradps(100):
        tail = reach * reach / ((before + 1 + after) * side)
        return 2 * tail / reach, *((tail, 1 - tail) if x < 1.25 else (1 - tail, tail))


def rice(x, nu, sigma):
    variance = sigma * sigma
    bessel = mp.besseli(0, x * nu / variance)
    return (x / variance * mp.exp(-(x * x + nu * nu) / (2 * variance)) * bessel,)


def poisson(k, mu):
    return mu**k * mp.exp(-mu) / mp.factorial(k), *gamma_tails(k + 1, mu)[::-1]


def binomial(k, logit, n=90):
    p, q = mp.sigmoid(logit), mp.sigmoid(-logit)
    return mp.binomial(n, k) * p**k * q ** (n - k), *beta_tails(n - k, k + 1, q)


def negative_binomial(k, mu, n):
    p = n / (mu + n)
    return mp.binomial(k + n - 1, k) * p**n * (1 - p) ** k, *beta_tails(n, k + 1, p)


def beta_binomial(k, a, b, n=12):
    masses = [mp.binomial(n, j) * mp.rf(a, j) * mp.rf(b, n - j) for j in range(n + 1)]
    return [mass / mp.rf(a + b, n) for mass in table(masses, k)]


def discrete_weibull(k, q, shape):
    above = q ** ((k + 1) ** shape)
    return q ** (k**shape) - above, 1 - above, above


STEPS, CUTS = np.arange(5.0), np.array([-1.5, -0.5, 0.5, 1.5])


def softmax(slope):
    powers = [mp.exp(slope * step) for step in STEPS]
    return [power / mp.fsum(powers) for power in powers]


def grades(standard, eta, spacing):
    rows = [(0, 0, 1), *(standard(spacing * cut - eta) for cut in CUTS), (0, 1, 0)]
    return [b[1] - a[1] if a[1] < 0.5 else a[2] - b[2] for a, b in pairwise(rows)]


def multinomial(counts, chances):
    terms = (p**k / mp.factorial(k) for p, k in zip(chances, counts))
    return (mp.factorial(sum(counts)) * mp.fprod(terms),)


def dirichlet(x, *shapes):
    terms = (share ** (a - 1) / mp.gamma(a) for share, a in zip(x, shapes))
    return (mp.gamma(sum(shapes)) * mp.fprod(terms),)


def dirichlet_multinomial(counts, *shapes):
    terms = (mp.rf(a, k) / mp.factorial(k) for a, k in zip(shapes, counts))
    return (mp.factorial(sum(counts)) / mp.rf(sum(shapes), sum(counts)) * mp.fprod(terms),)


BASE = np.array([[2.0, 0.5, 0.25], [0.5, 1.0, 0.125], [0.25, 0.125, 1.5]])
RING = 1 - np.eye(3, dtype=int)


def elliptical(x, mean, scale, nu=None, shape=BASE):
    """The normal or Student's density with the matrix `scale * shape`."""
    gap, n = mp.matrix([value - mean for value in x]), len(x)
    matrix = mp.matrix(shape.tolist())
    distance = (gap.T * mp.lu_solve(matrix, gap))[0] / scale
    root = mp.sqrt(mp.det(matrix) * (mp.pi * scale) ** n)
    if nu is None:
        return (mp.exp(-distance / 2) / (root * mp.sqrt(2) ** n),)
    return (mp.rf(nu / 2, n / 2) * (1 + distance / nu) ** (-(nu + n) / 2) / (root * nu ** (n / 2)),)


def walk(step):
    """A series that starts from a standard normal. `step(before, x, ...)` is a density."""

    def exact(x, *parameters):
        return (mp.npdf(x[0]) * mp.fprod(step(a, b, *parameters) for a, b in pairwise(x)),)

    return exact


def garch(x, omega, weight):
    variance, density = mp.one, mp.one
    for value in x:
        density *= mp.npdf(value, 0, mp.sqrt(variance))
        variance = omega + weight * value * value + variance / 4
    return (density,)


# Where to look


def located(left, right=None, shapes=((),) * 3):
    """Points of a location and a scale, given the logarithms of the scale in each tail."""
    sides = [(3, left), (0, right or left)]
    tails = [(mean, b, *rest) for mean, scales in sides for b, rest in zip(scales, shapes[1:])]
    return ((1.3, 0.2, *shapes[0]), *tails)


def single(*values):
    return tuple((value,) for value in values)


def weighted(points):
    return tuple((0.8, *point) for point in points)


GAUSSIAN, EXPONENTIAL, POWER, DOUBLE = (-2.3, -4), (-4, -7), (-40, -100), (-1.4, -2.3)
STUDENT = located((-10, -25), shapes=[(1.1,), (1.5,), (3.5,)])
LOG_NORMAL = ((0.3, 0.2), (1.7, -2.3), (1.7, -4), (-1, -2.3), (-1, -4))
GAMMA = ((0.9, 0.3), (0.9, -25), (2.5, -80), (0.9, 4), (0.9, 7))
BETA = ((0.7, 0.9), (5, 0.5), (7.5, 0.5), (0.5, 5), (0.5, 7.8))
WIDTHS = ((0.2, 0.4), (0.2, 45), (0.2, 150), (45, 0.2), (150, 0.2))
POISSON, BINOMIAL = single(3.7, 5, 7, 1.5, -18), single(-0.1, 3, 40, -3, -40)
OVERDISPERSED = ((3.7, 1.2), (15, 1.5), (12, 5), (-0.5, 1.5), (-20, 1.5))
SHARES, COUNTS, GRADES = (0.3, 0.4, 0.6), (40, 42, 45), {"data": (1, 2, 3), "ends": (0, 4)}
WITH_ZERO = {"data": COUNTS, "ends": (0,)}
VECTOR, SIMPLEX, TALLY = ((1.0, 1.5, 2.0),), ((0.25, 0.125, 0.625),), ((1, 2, 0, 3, 1),)
START = {"init_dist": pm.Normal.dist(), "steps": 2}

CASES = {
    "Normal": Case(pm.Normal.dist, normal, "xe", located(GAUSSIAN)),
    "Logistic": Case(pm.Logistic.dist, logistic, "xe", located(EXPONENTIAL)),
    "Laplace": Case(pm.Laplace.dist, shifted(unit_laplace), "xe", located(EXPONENTIAL)),
    "Cauchy": Case(pm.Cauchy.dist, shifted(unit_cauchy), "xe", located(POWER)),
    "Gumbel": Case(pm.Gumbel.dist, shifted(unit_gumbel), "xe", located(DOUBLE, EXPONENTIAL)),
    "Moyal": Case(pm.Moyal.dist, shifted(unit_moyal), "xe", located((-1.6, -2.3), (-4.6, -7.5))),
    "StudentT": Case(dist("StudentT", "mu", "sigma", "nu"), shifted(unit_t), "xee", STUDENT),
    "SkewStudentT": Case(
        dist("SkewStudentT", "mu", "sigma", "a", "b"), shifted(unit_skew_t), "xeee",
        located((-10, -25), shapes=[(0.4, 0.7), (0.9, 1.1), (2.9, 3.1)]),
    ),
    "ExGaussian": Case(
        dist("ExGaussian", "mu", "sigma", "nu"), ex_gaussian, "xee",
        ((1.3, 0.2, -0.3), (3, -2.3, 0), (3, -4, 0), (0, -4.2, -4), (0, -7.2, -7)),
    ),
    "TruncatedNormal": Case(
        dist("TruncatedNormal", "mu", "sigma", lower=0.5, upper=2.5), truncated_normal, "xe",
        located((-2.5, -4)),
    ),
    "SkewNormal": Case(
        dist("SkewNormal", "mu", "sigma", "alpha"),
        shifted(lambda z, alpha: (2 * mp.npdf(z) * mp.ncdf(alpha * z),)), "xex",
        located(GAUSSIAN, shapes=[(1.5,)] * 3),
    ),
    "AsymmetricLaplace": Case(
        lambda mu, scale, kappa: pm.AsymmetricLaplace.dist(kappa=kappa, mu=mu, b=1 / scale),
        shifted(unit_asymmetric_laplace), "xee", located(EXPONENTIAL, shapes=[(0.3,)] * 3),
    ),
    "VonMises": Case(
        pm.VonMises.dist,
        lambda x, mu, k: (mp.exp(k * mp.cos(x - mu)) / (2 * mp.pi * mp.besseli(0, k)),), "xe",
        ((1.3, 0.2), (3, 7), (3, 25), (0, 7), (0, 25)),
    ),
    "Rice": Case(
        pm.Rice.dist, rice, "ee", ((0.3, 0.2), (1.1, -2.3), (1.1, -12), (-3, -2.3), (-3, -4))
    ),
    "HalfNormal": Case(
        pm.HalfNormal.dist, folded(unit_normal, lambda z: mp.erf(z / mp.sqrt(2))), "e",
        single(0.2, 45, 300, *GAUSSIAN),
    ),
    "HalfCauchy": Case(
        pm.HalfCauchy.dist, folded(unit_cauchy, lambda z: 2 * mp.atan(z) / mp.pi), "e",
        single(0.2, 45, 300, *POWER),
    ),
    "HalfStudentT": Case(
        dist("HalfStudentT", "sigma", "nu"), folded(unit_t), "ee",
        ((0.2, 1.1), (45, 1.5), (300, 1.5), (-10, 1.5), (-25, 3.5)),
    ),
    "Exponential": Case(
        pm.Exponential.dist, lambda x, rate: hazard(rate * x, rate), "e",
        single(-0.2, -45, -300, 4, 7),
    ),
    "Gamma": Case(pm.Gamma.dist, gamma, "ee", GAMMA),
    "InverseGamma": Case(
        pm.InverseGamma.dist, inverse_gamma, "ee", (GAMMA[0], (0.9, 4.7), (0.9, 7.7), *GAMMA[1:3])
    ),
    "ChiSquared": Case(
        pm.ChiSquared.dist, lambda x, nu: gamma(x, nu / 2, 0.5), "e",
        single(7.4, 7.8, 9, 6.9, 0.5), (1600.0, 1650.0, 1700.0),
    ),
    "Weibull": Case(
        pm.Weibull.dist, lambda x, a, b: hazard((x / b) ** a, a / x * (x / b) ** a), "ee",
        ((0.3, 0.2), (1, 18), (2, 110), (1, -1.5), (1, -3)),
    ),
    "LogNormal": Case(pm.LogNormal.dist, log_normal, "xe", LOG_NORMAL),
    "Wald": Case(pm.Wald.dist, wald, "ee", ((0.3, 0.2), (2, 5.8), (2, 8.8), (-1, 3.5), (-1, 6.5))),
    "Pareto": Case(
        pm.Pareto.dist, lambda x, a, m: hazard(a * mp.log(x / m), a / x), "ee",
        ((0.3, -0.2), (-45, -1), (-300, -1), (4, -1), (7, -1)),
    ),
    "Beta": Case(pm.Beta.dist, beta, "ee", BETA, SHARES),
    "Kumaraswamy": Case(
        pm.Kumaraswamy.dist,
        lambda x, a, b: hazard(-b * mp.log1p(-(x**a)), a * b * x ** (a - 1) / (1 - x**a)), "ee",
        (*BETA[:3], (0.5, 6), (0.5, 9)), SHARES,
    ),
    "LogitNormal": Case(
        pm.LogitNormal.dist, logit_normal, "xe",
        ((0.1, 0.2), (1.5, -2.3), (1.5, -4), (-2, -2.3), (-2, -4)), SHARES,
        skipped=("from", "up to"),
    ),
    "Uniform": Case(lambda a, b: pm.Uniform.dist(1 - a, 2 + b), uniform, "ee", WIDTHS),
    "Triangular": Case(
        lambda a, b: pm.Triangular.dist(1 - a, 2 + b, 1.25), triangular, "ee", WIDTHS
    ),
    "Bernoulli": Case(
        dist("Bernoulli", "logit_p"), lambda k, a: table([mp.sigmoid(-a), mp.sigmoid(a)], k), "x",
        single(0.3, 45, 800, -45, -800), (0, 0, 1),
    ),
    "Binomial": Case(dist("Binomial", "logit_p", n=90), binomial, "x", BINOMIAL, COUNTS, (0,)),
    "BetaBinomial": Case(
        dist("BetaBinomial", "alpha", "beta", n=12), beta_binomial, "ee",
        ((0.7, 0.9), (12, 0.5), (30, 0.5), (0.5, 14), (0.5, 30)), (4, 5, 7), scalar=True,
    ),
    "Poisson": Case(pm.Poisson.dist, poisson, "e", POISSON, **WITH_ZERO),
    "NegativeBinomial": Case(
        pm.NegativeBinomial.dist, negative_binomial, "ee", OVERDISPERSED, **WITH_ZERO
    ),
    "Geometric": Case(
        pm.Geometric.dist, lambda k, p: hazard(-k * mp.log1p(-p), p / (1 - p)), "s",
        single(-3.5, -50, -300, 1, 40), COUNTS, (1,),
    ),
    "DiscreteWeibull": Case(
        pm.DiscreteWeibull.dist, discrete_weibull, "se",
        ((1.2, 0.1), (25, 0.1), (45, 0.1), (0.1, 1.8), (0.1, 2.4)), (2, 3, 5), (0,),
    ),
    "Categorical": Case(
        lambda a: pm.Categorical.dist(logit_p=a * STEPS), lambda k, a: table(softmax(a), k), "x",
        single(0.3, 45, 800, -45, -800), **GRADES,
    ),
    "OrderedLogistic": Case(
        lambda eta, spacing: pm.OrderedLogistic.dist(eta, spacing * CUTS),
        lambda k, *rest: table(grades(unit_logistic, *rest), k), "xe",
        tuple((eta, 0.2) for eta in (0.3, 45, 800, -45, -800)), **GRADES,
    ),
    "OrderedProbit": Case(
        lambda eta, spacing: pm.OrderedProbit.dist(eta, spacing * CUTS),
        lambda k, *rest: table(grades(unit_normal, *rest), k), "xe",
        tuple((eta, 0.2) for eta in (0.3, 12, 45, -12, -45)), **GRADES,
    ),
    "ZeroInflatedPoisson": Case(
        pm.ZeroInflatedPoisson.dist, inflated(poisson), "se", weighted(POISSON), **WITH_ZERO
    ),
    "ZeroInflatedBinomial": Case(
        lambda psi, a: pm.ZeroInflatedBinomial.dist(psi, 90, pt.sigmoid(a)), inflated(binomial),
        "sx", weighted(BINOMIAL), **WITH_ZERO,
    ),
    "ZeroInflatedNegativeBinomial": Case(
        pm.ZeroInflatedNegativeBinomial.dist, inflated(negative_binomial), "see",
        weighted(OVERDISPERSED), **WITH_ZERO,
    ),
    "HurdlePoisson": Case(
        pm.HurdlePoisson.dist, hurdle(poisson, True), "se", weighted(POISSON), **WITH_ZERO
    ),
    "HurdleNegativeBinomial": Case(
        pm.HurdleNegativeBinomial.dist, hurdle(negative_binomial, True), "see",
        weighted(OVERDISPERSED), **WITH_ZERO,
    ),
    "HurdleGamma": Case(
        pm.HurdleGamma.dist, hurdle(gamma, False), "see", weighted(GAMMA), ends=(0.0,)
    ),
    "HurdleLogNormal": Case(
        pm.HurdleLogNormal.dist, hurdle(log_normal, False), "sxe", weighted(LOG_NORMAL), ends=(0.0,)
    ),
    "NormalMixture": Case(
        lambda w, mu, s: pm.NormalMixture.dist([w, 1 - w], pt.stack([mu, mu + 0.125]), s),
        lambda x, w, mu, s: mixed(w, normal(x, mu, s), normal(x, mu + 0.125, s)), "sxe",
        weighted(located(GAUSSIAN)),
    ),
    "Mixture": Case(
        lambda w, *p: pm.Mixture.dist([w, 1 - w], [pm.Normal.dist(*p), pm.Logistic.dist(*p)]),
        lambda x, w, *rest: mixed(w, normal(x, *rest), logistic(x, *rest)), "sxe",
        weighted(located(EXPONENTIAL)),
    ),
    "CustomDist": Case(
        lambda *given: pm.CustomDist.dist(
            *given, dist=lambda mu, s, size: pm.Normal.dist(mu, s, size=size).exp()
        ),
        log_normal, "xe", LOG_NORMAL,
    ),
    "Dirichlet": Case(
        lambda a, b: pm.Dirichlet.dist(pt.stack([a, b, 2.0])),
        lambda x, a, b: dirichlet(x, a, b, 2), "ee", BETA, SIMPLEX,
    ),
    "StickBreakingWeights": Case(
        dist("StickBreakingWeights", "alpha", K=2),
        lambda x, a: (a * a * x[2] ** (a - 1) / (1 - x[0]),), "e",
        single(0.3, 5, 8, -45, -400), SIMPLEX,
    ),
    "Multinomial": Case(
        lambda a: pm.Multinomial.dist(7, pt.special.softmax(a * STEPS, axis=-1)),
        lambda x, a: multinomial(x, softmax(a)), "x", single(0.3, 45, 800, -45, -800), TALLY,
    ),
    "OrderedMultinomial": Case(
        lambda eta, spacing: pm.OrderedMultinomial.dist(eta, spacing * CUTS, 7),
        lambda x, *rest: multinomial(x, grades(unit_logistic, *rest)), "xe",
        tuple((eta, 0.2) for eta in (0.3, 45, 800, -45, -800)), TALLY,
    ),
    "DirichletMultinomial": Case(
        lambda a, b: pm.DirichletMultinomial.dist(7, pt.stack([a, b, 2.0])),
        lambda x, a, b: dirichlet_multinomial(x, a, b, 2), "ee",
        ((0.7, 0.9), (12, 0.5), (30, 0.5), (-45, 0.5), (-400, 0.5)), ((1, 2, 4),),
    ),
    "MvNormal": Case(
        lambda mu, s: pm.MvNormal.dist(mu, s * BASE), elliptical, "xe", located(EXPONENTIAL), VECTOR
    ),
    "MvStudentT": Case(
        lambda mu, s, nu: pm.MvStudentT.dist(nu, mu=mu * np.ones(3), scale=s * BASE), elliptical,
        "xee", located((-20, -50), shapes=[(1.1,), (1.5,), (3.5,)]), VECTOR,
    ),
    "KroneckerNormal": Case(
        lambda mu, s: pm.KroneckerNormal.dist(mu * np.ones(3), covs=[s * BASE, np.eye(1)]),
        elliptical, "xe", located(EXPONENTIAL), VECTOR,
    ),
    "MatrixNormal": Case(
        lambda mu, s: pm.MatrixNormal.dist(mu * np.ones((1, 3)), rowcov=s * np.eye(1), colcov=BASE),
        lambda x, *rest: elliptical(x[0], *rest), "xe", located(EXPONENTIAL), (VECTOR,),
    ),
    "ZeroSumNormal": Case(
        dist("ZeroSumNormal", "sigma", shape=3),
        lambda x, s: (mp.fprod(mp.npdf(value, 0, s) for value in x) / mp.npdf(0, 0, s),), "e",
        single(0.2, 45, 300, *GAUSSIAN), ((-1.5, 0.5, 1.0),),
    ),
    "GaussianRandomWalk": Case(
        dist("GaussianRandomWalk", "mu", "sigma", **START),
        walk(lambda a, b, mu, s: mp.npdf(b - a, mu, s)), "xe", located(GAUSSIAN), VECTOR,
    ),
    "RandomWalk": Case(
        lambda *given: pm.RandomWalk.dist(innovation_dist=pm.Logistic.dist(*given), **START),
        walk(lambda a, b, *rest: logistic(b - a, *rest)[0]), "xe", located((-4, -8)), VECTOR,
    ),
    "AR": Case(
        lambda rho, s: pm.AR.dist([rho], s, **START),
        walk(lambda a, b, rho, s: mp.npdf(b, rho * a, s)), "xe", located(GAUSSIAN), VECTOR,
    ),
    "EulerMaruyama": Case(
        lambda *given: pm.EulerMaruyama.dist(0.25, lambda x, r, s: (r * x, s), given, **START),
        walk(lambda a, b, r, s: mp.npdf(b, a + r * a / 4, s / 2)), "xe", located(GAUSSIAN), VECTOR,
    ),
    "GARCH11": Case(
        lambda omega, weight: pm.GARCH11.dist(omega, weight, 0.25, 1.0, steps=2), garch, "es",
        ((0.2, -1), (45, -1), (300, -1), (-5, -5), (-300, -300)), ((1.0, 15.0, 200.0),),
    ),
}  # fmt: skip

EXCUSED = {
    name: reason
    for names, reason in [
        ("Continuous Discrete Distribution", "a base class"),
        ("DensityDist Lognormal", "a second spelling"),
        ("Censored Truncated", "a form of every case that has a log CDF"),
        ("Flat HalfFlat DiracDelta", "its log density is a constant"),
        ("DiscreteUniform HyperGeometric Interpolated", "no parameter can move, or have a slope"),
        ("Simulator WishartBartlett", "it has no density of its own"),
        ("PolyaGamma", "another package computes it, without slopes"),
        ("CAR ICAR", "a quadratic form as in MvNormal, and not normalized"),
        ("MvGaussianRandomWalk MvStudentTRandomWalk", "a RandomWalk of MvNormal or MvStudentT"),
        ("Wishart LKJCorr LKJCholeskyCov", "a sum of logarithms, whose value varies by release"),
    ]
    for name in names.split()
}
