"""`ops.random.SAMPLERS` on JAX: functions of a key, and of parameters that have the draws' shape.

Counts come from one method of our own, since JAX draws Poisson counts in single precision.
"""

from __future__ import annotations

from collections.abc import Callable
from math import e, pi, sqrt
from typing import Any

import jax
import jax.numpy as jnp
from jax import random

from tenfold.compile.jax_backend.special import on_arrays
from tenfold.ops.special_rising import log_poch

_rise = on_arrays(log_poch.formula)


def _like(standard: Callable[..., Any], key: Any, x: Any) -> Any:
    return standard(key, x.shape, x.dtype)


def _scaled(standard: Callable[..., Any]) -> Callable[..., Any]:
    return lambda key, loc, scale: loc + scale * _like(standard, key, loc)


def _rejecting(key: Any, like: Any, attempt: Callable[..., Any]) -> Any:
    """For each element, the first candidate that `attempt(u, v)` does not reject.

    The two shares are uniform, and `u` is not 0. A test that meets NaN must not reject.
    """

    def again(carry: Any) -> Any:
        turn, waiting, draws = carry
        u, v = random.uniform(random.fold_in(key, turn), (2, *like.shape), like.dtype)
        candidates, rejected = attempt(1 - u, v)
        return turn + 1, waiting & rejected, jnp.where(waiting, candidates, draws)

    start = 0, jnp.full(like.shape, True), jnp.zeros_like(like)
    return jax.lax.while_loop(lambda carry: carry[1].any(), again, start)[2]


def _counts(key: Any, mean: Any, variance: Any, mode: Any, odds: Any, up: Any, down: Any) -> Any:
    """Counts by Stadlober's ratio of uniforms, which accepts at least two attempts in five.

    The probability of `mode + d` goes as `odds ** d`, over the factorials of `x + d` for each `x`
    in `up`, and of `x - d` for each in `down`. Those are not negative, which bounds the counts.
    """
    width = 2 * jnp.sqrt(2 / e * (variance + 0.5)) + 3 - 2 * sqrt(3 / e)
    centre, starts = (mean - mode) + 0.5, jnp.stack([*up, *down])

    def attempt(u: Any, v: Any) -> Any:
        d = jnp.floor(centre + width * (v - 0.5) / u)
        steps = jnp.stack([d] * len(up) + [-d] * len(down))
        level = jax.scipy.special.xlogy(d, odds) - _rise(starts + 1, steps).sum(0)
        return d, (starts + steps < 0).any(0) | (2 * jnp.log(u) > level)

    return mode.astype(int) + _rejecting(key, mean, attempt).astype(int)


def _poisson(key: Any, lam: Any) -> Any:
    mode = jnp.floor(lam)
    return _counts(key, lam, lam, mode, lam, [mode], [])


def _binomial(key: Any, n: Any, p: Any) -> Any:
    trials, rare = n.astype(p.dtype), jnp.minimum(p, 1 - p)
    mean, mode = trials * rare, jnp.floor((trials + 1) * rare)
    mode = jnp.minimum(mode, trials)
    count = _counts(key, mean, mean * (1 - rare), mode, rare / (1 - rare), [mode], [trials - mode])
    return jnp.where(p > 0.5, n - count, count)


def _negative_binomial(key: Any, n: Any, p: Any) -> Any:
    first, second = random.split(key)
    return _poisson(second, _gamma(first, n, (1 - p) / p))


def _hypergeometric(key: Any, *urn: Any) -> Any:
    good, bad, n = (x.astype(float) for x in urn)
    total = jnp.maximum(good + bad, 1)
    mean = n * good / total
    variance = mean * (bad / total) * (total - n) / jnp.maximum(total - 1, 1)
    mode = jnp.floor((n + 1) * (good + 1) / (good + bad + 2))
    mode = jnp.clip(mode, jnp.maximum(n - bad, 0), jnp.minimum(n, good))
    return _counts(key, mean, variance, mode, 1.0, [mode, bad - n + mode], [good - mode, n - mode])


def _multinomial(key: Any, n: Any, p: Any) -> Any:
    """Each category takes its share of what is left, and the last takes the rest."""

    def take(left: Any, row: Any) -> Any:
        count = _binomial(row[0], left, row[1])
        return left - count, count

    shares = jnp.moveaxis(p, -1, 0)[:-1]
    rest = 1 - (jnp.cumsum(shares, 0) - shares)
    shares = jnp.where(rest > shares, shares / rest, shares > 0)
    last, counts = jax.lax.scan(take, n, (random.split(key, len(shares)), shares))
    return jnp.moveaxis(jnp.concatenate([counts, last[None]]), 0, -1)


def _geometric(key: Any, p: Any) -> Any:
    return jnp.maximum(jnp.ceil(_like(random.exponential, key, p) / -jnp.log1p(-p)), 1)


def _gamma(key: Any, shape: Any, scale: Any) -> Any:
    return scale * jnp.where(shape == 0, 0, random.gamma(key, shape, dtype=shape.dtype))


def _triangular(key: Any, left: Any, mode: Any, right: Any) -> Any:
    share, width = _like(random.uniform, key, left), right - left
    rising = left + jnp.sqrt(share * width * (mode - left))
    falling = right - jnp.sqrt((1 - share) * width * (right - mode))
    return jnp.where(share * width < mode - left, rising, falling)


def _wald(key: Any, mean: Any, scale: Any) -> Any:
    """By the two roots of Michael, Schucany and Haas. The larger is the one that cannot cancel."""
    first, second = random.split(key)
    y = 0.5 * _like(random.normal, first, mean) ** 2 * (mean / scale)
    root = 1 + y + jnp.sqrt(y) * jnp.sqrt(y + 2)
    return mean * jnp.where(_like(random.uniform, second, mean) * (1 + root) < 1, root, 1 / root)


def _vonmises(key: Any, mu: Any, kappa: Any) -> Any:
    """Rejection from a wrapped Cauchy distribution, in half angles, which suit any kappa."""
    spread = 1 / jnp.sqrt(2 * kappa + jnp.hypot(1, 2 * kappa))

    def attempt(u: Any, v: Any) -> Any:
        half = jnp.arctan(spread * jnp.tan(pi * (v - 0.5)))
        c = 2 * kappa * (jnp.sin(half) ** 2 + spread**2 / (1 - spread**2))
        return 2 * half, (kappa > 1e-6) & (jnp.log(u) > jnp.log(c) + 1 - c)

    angle = mu + _rejecting(key, kappa, attempt)
    return jnp.where(abs(angle) <= pi, angle, (angle + pi) % (2 * pi) - pi)


DRAWS: dict[str, Callable[..., Any]] = {
    "normal": _scaled(random.normal),
    "lognormal": lambda *arguments: jnp.exp(_scaled(random.normal)(*arguments)),
    "laplace": _scaled(random.laplace),
    "logistic": _scaled(random.logistic),
    "gumbel": _scaled(random.gumbel),
    "standard_t": lambda key, df: random.t(key, df, df.shape, df.dtype),
    "uniform": lambda key, low, high: low + (high - low) * _like(random.uniform, key, low),
    "exponential": lambda key, scale: scale * _like(random.exponential, key, scale),
    "weibull": lambda key, a: jnp.where(a == 0, 0, _like(random.exponential, key, a) ** (1 / a)),
    "pareto": lambda key, b: jnp.expm1(_like(random.exponential, key, b) / b),
    "gamma": _gamma,
    "beta": lambda key, a, b: random.beta(key, a, b, dtype=a.dtype),
    "wald": _wald,
    "vonmises": _vonmises,
    "triangular": _triangular,
    "integers": lambda key, low, high: random.randint(key, low.shape, low, high, low.dtype),
    "poisson": _poisson,
    "geometric": _geometric,
    "binomial": _binomial,
    "negative_binomial": _negative_binomial,
    "hypergeometric": _hypergeometric,
    "multinomial": _multinomial,
}
