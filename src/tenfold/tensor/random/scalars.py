"""Distributions of scalars. Draws are made in float64 or int64, and then cast."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import sqrt
from tenfold.ops.exponential import expm1, log1p
from tenfold.ops.views import broadcast_to
from tenfold.tensor.random.source import Source, distribution, publish, require


def _shifted(loc: Variable, draws: Variable) -> Variable:
    return broadcast_to(loc, draws.lengths) + draws


def _scaled(scale: Variable, draws: Variable) -> Variable:
    return broadcast_to(require(scale, ~(scale < 0), "scale >= 0"), draws.lengths) * draws


@distribution
def uniform(source: Source, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Variable:
    """Uniform on `[low, high)`."""
    return source.sample(size, "uniform", low, high)


@distribution
def triangular(source: Source, left: Any, mode: Any, right: Any, size: Any = None) -> Variable:
    """A density that rises from `left` to `mode` and falls to `right`."""
    return source.sample(size, "triangular", left, mode, right)


@distribution
def beta(source: Source, alpha: Any, beta: Any, size: Any = None) -> Variable:
    """The beta distribution."""
    return source.sample(size, "beta", alpha, beta)


@distribution
def normal(source: Source, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Variable:
    """Normal, with mean `loc` and standard deviation `scale`."""
    return source.sample(size, "normal", loc, scale)


@distribution
def lognormal(source: Source, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Variable:
    """The exponential of a normal draw."""
    return source.sample(size, "lognormal", mean, sigma)


@distribution
def gumbel(source: Source, loc: Any, scale: Any = 1.0, size: Any = None) -> Variable:
    """The right-skewed Gumbel distribution."""
    return source.sample(size, "gumbel", loc, scale)


@distribution
def exponential(source: Source, scale: Any = 1.0, size: Any = None) -> Variable:
    """Exponential, with mean `scale`."""
    return source.sample(size, "exponential", scale)


@distribution
def weibull(source: Source, shape: Any, size: Any = None) -> Variable:
    """Weibull, with scale 1."""
    return source.sample(size, "weibull", shape)


@distribution
def logistic(source: Source, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Variable:
    """The logistic distribution."""
    return source.sample(size, "logistic", loc, scale)


@distribution
def laplace(source: Source, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Variable:
    """The double exponential distribution."""
    return source.sample(size, "laplace", loc, scale)


@distribution
def vonmises(source: Source, mu: Any, kappa: Any, size: Any = None) -> Variable:
    """Angles in `[-pi, pi]` about `mu`, with concentration `kappa`."""
    return source.sample(size, "vonmises", mu, kappa)


@distribution
def wald(source: Source, mean: Any = 1.0, scale: Any = 1.0, size: Any = None) -> Variable:
    """The inverse Gaussian distribution."""
    return source.sample(size, "wald", mean, scale)


@distribution
def poisson(source: Source, lam: Any = 1.0, size: Any = None) -> Variable:
    """Counts with mean `lam`."""
    return source.sample(size, "poisson", lam)


@distribution
def geometric(source: Source, p: Any, size: Any = None) -> Variable:
    """The number of trials up to and including the first success."""
    return source.sample(size, "geometric", p)


@distribution
def hypergeometric(
    source: Source, ngood: Any, nbad: Any, nsample: Any, size: Any = None
) -> Variable:
    """The number of good items among `nsample` taken without replacement."""
    return source.sample(size, "hypergeometric", ngood, nbad, nsample)


@distribution
def binomial(source: Source, n: Any, p: Any, size: Any = None) -> Variable:
    """The number of successes in `n` trials."""
    return source.sample(size, "binomial", n, p)


@distribution
def negative_binomial(source: Source, n: Any, p: Any, size: Any = None) -> Variable:
    """The number of failures before the `n`th success."""
    return source.sample(size, "negative_binomial", n, p)


nbinom = publish("nbinom", negative_binomial)


@distribution
def integers(source: Source, low: Any, high: Any = None, size: Any = None) -> Variable:
    """Integers from `low` to below `high`, or from 0 to below `low`."""
    return source.sample(size, "integers", *((0, low) if high is None else (low, high)))


@distribution
def standard_normal(source: Source, *, size: Any = None) -> Variable:
    """Normal, with mean 0 and standard deviation 1."""
    return source.sample(size, "normal", 0.0, 1.0)


@distribution
def gamma(
    source: Source, shape: Any, rate: Any = None, scale: Any = None, size: Any = None
) -> Variable:
    """The gamma distribution, given either its `rate` or its `scale`."""
    if (rate is None) == (scale is None):
        raise ValueError("gamma takes either a rate or a scale")
    shape, spread = source.over(size, shape, scale if rate is None else rate)
    return source.draw("gamma", shape, spread if rate is None else 1 / spread)


@distribution
def chisquare(source: Source, df: Any, size: Any = None) -> Variable:
    """Chi-squared, with `df` degrees of freedom."""
    (df,) = source.over(size, df)
    return source.draw("gamma", require(df, ~(df <= 0), "df > 0") / 2, 2.0)


@distribution
def rayleigh(source: Source, scale: Any = 1.0, *, size: Any = None) -> Variable:
    """The length of a vector of two normal draws."""
    (scale,) = source.over(size, scale)
    return _scaled(scale, sqrt(source.draw("gamma", 1.0, 2.0)))


@distribution
def invgamma(source: Source, shape: Any, scale: Any, size: Any = None) -> Variable:
    """The reciprocal of a gamma draw with rate `scale`."""
    shape, scale = source.over(size, shape, scale)
    return 1 / source.draw("gamma", require(shape, ~(shape <= 0), "shape > 0"), 1 / scale)


@distribution
def gengamma(
    source: Source, alpha: Any = 1.0, p: Any = 1.0, lambd: Any = 1.0, size: Any = None
) -> Variable:
    """A density proportional to `x ** (alpha - 1) * exp(-(x / lambd) ** p)`."""
    alpha, p, lambd = source.over(size, alpha, p, lambd)
    shape = require(alpha / p, ~((alpha / p <= 0) | (abs(p) <= 0)), "alpha / p > 0")
    return _scaled(lambd, source.draw("gamma", shape, 1.0) ** (1 / p))


@distribution
def halfnormal(source: Source, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Variable:
    """`loc` plus the magnitude of a normal draw."""
    loc, scale = source.over(size, loc, scale)
    return _shifted(loc, abs(source.draw("normal", 0.0, scale)))


@distribution
def cauchy(source: Source, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Variable:
    """The Cauchy distribution."""
    loc, scale = source.over(size, loc, scale)
    return _shifted(loc, _scaled(scale, source.draw("standard_cauchy")))


@distribution
def halfcauchy(source: Source, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Variable:
    """`loc` plus the magnitude of a Cauchy draw."""
    loc, scale = source.over(size, loc, scale)
    return _shifted(loc, _scaled(scale, abs(source.draw("standard_cauchy"))))


@distribution
def t(source: Source, df: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Variable:
    """Student's t, with `df` degrees of freedom."""
    df, loc, scale = source.over(size, df, loc, scale)
    return _shifted(loc, _scaled(scale, source.draw("standard_t", df)))


@distribution
def pareto(source: Source, b: Any, scale: Any = 1.0, size: Any = None) -> Variable:
    """A power law of exponent `b`, from `scale` upward."""
    b, scale = source.over(size, b, scale)
    return _scaled(scale, 1 + source.draw("pareto", b))


@distribution
def truncexpon(
    source: Source, b: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None
) -> Variable:
    """An exponential distribution on `[loc, loc + b * scale]`."""
    b, loc, scale = source.over(size, b, loc, scale)
    mass = _scaled(-expm1(-require(b, ~(b <= 0), "b > 0")), source.draw("uniform", 0.0, 1.0))
    return _shifted(loc, _scaled(scale, -log1p(-mass)))


@distribution
def bernoulli(source: Source, p: Any, size: Any = None) -> Variable:
    """1 with probability `p`, else 0."""
    return source.sample(size, "binomial", 1, p)


@distribution
def betabinom(source: Source, n: Any, a: Any, b: Any, size: Any = None) -> Variable:
    """The successes in `n` trials whose shared probability is a beta draw."""
    n, a, b = source.over(size, n, a, b)
    return source.draw("binomial", n, source.draw("beta", a, b))
