"""Bessel functions where the ops' formulas ask SciPy, which is short of their expansions' reach.

Each is one loop over all elements: a series, a quadrature or a recurrence.
"""

from __future__ import annotations

from math import inf, log, nan, pi
from typing import Any

import jax.numpy as jnp
from jax.scipy import special

from tenfold.compile.jax_backend.formulas import Lanes
from tenfold.ops.special_bessel import oscillating
from tenfold.ops.special_formula import Number, cases, is_whole

_NEGLIGIBLE = 1e-18  # of a sum
_HANKEL_FROM = 30  # the expansion's least term is negligible from here on


def _power_series(m: Lanes, v: Number, x: Number) -> Number:
    """ive for an order that is not negative, whose terms are all positive (DLMF 10.25.2)."""

    def step(k: Number, term: Number, total: Number) -> Any:
        term *= 0.25 * x * x / (k * (k + v))
        return [term, total + term], ~(term > _NEGLIGIBLE * total)

    leading = special.xlogy(v, 0.5 * x) - special.gammaln(v + 1) - x
    return jnp.exp(leading) * m.iterate(step, [1.0, 1.0])[1]


def _quadrature(m: Lanes, v: Number, x: Number, scale: Number = 0.0) -> Number:
    """kve times exp(scale), by the trapezoidal rule on exp(-x (cosh(t) - 1)) cosh(v t)."""
    order = abs(v)
    width = jnp.minimum(0.1, 0.55 / jnp.sqrt(jnp.hypot(v, x)))

    def step(k: Number, total: Number) -> Any:
        t = width * k
        decay = 2 * (jnp.sqrt(x) * jnp.sinh(0.5 * t)) ** 2
        height = jnp.exp(order * t - decay + scale) * (1 + jnp.exp(-2 * order * t))
        falls = x * jnp.sinh(t) > order
        return [total + height], falls & ~(height > _NEGLIGIBLE * total)

    return cases(
        m,
        (~(x + order < inf), nan),
        (x > 0, lambda: 0.5 * width * m.iterate(step, [jnp.exp(scale)])[0]),
        otherwise=jnp.where(x == 0, inf, nan),
    )


def _sin_pi(v: Number) -> Number:
    nearest = jnp.rint(v)
    return jnp.sin(pi * (v - nearest)) * (1 - 2 * (nearest % 2))


def ive(m: Lanes, v: Number, x: Number) -> Number:
    """A negative order adds a multiple of kv (DLMF 10.27.2)."""
    reflected = m.branch(
        (v < 0) & ~is_whole(m, v),
        lambda: (2 / pi) * _sin_pi(-v) * _quadrature(m, v, x, -2 * x),
        lambda: 0.0,
    )
    return _power_series(m, abs(v), x) + reflected


def kve(m: Lanes, v: Number, x: Number) -> Number:
    return _quadrature(m, v, x)


def _downward(m: Lanes, v: Number, x: Number) -> Number:
    """jv for a positive x, by Miller's recurrence, scaled to fit the sum in DLMF 10.23.15."""
    wanted = jnp.floor(v)
    part = v - wanted
    top = jnp.floor(jnp.maximum(wanted, x) + 12 * jnp.cbrt(x) + 20)

    def step(k: Number, above: Number, here: Number, total: Number, kept: Number) -> Any:
        n = top - k
        below = 2 * (part + (n + 1)) / x * here - above
        term = jnp.where(n > 0, part + n, 1) * below
        term += jnp.where(n > 0, (2 * part + n) / (n + 2), 1) * total
        total = jnp.where((n >= 0) & (n % 2 == 0), term, total)
        state = [here, below, total, jnp.where(n == wanted, below, kept)]
        shrink = 1 / jnp.maximum(abs(here), abs(below))
        return [shrink * value for value in state], n <= jnp.minimum(wanted, 0)

    *_, total, kept = m.iterate(step, [0.0, 1.0, 0.0, 0.0])
    return kept / total * jnp.exp(part * jnp.log(0.5 * x) - special.gammaln(part + 1))


def jv(m: Lanes, v: Number, x: Number) -> Number:
    def near() -> Number:
        whole, size = is_whole(m, v), abs(x)
        order = jnp.where(whole, abs(v), v)
        at_zero = jnp.where(order < 0, special.gammasgn(order + 1) * inf, order == 0)
        underflows = (order > size) & (order * (jnp.log(order / size) + log(2) - 1) > 750)
        value = cases(
            m,
            (~(abs(v) + size < inf) | ((x < 0) & ~whole), nan),
            ((x == 0) | underflows, at_zero),
            otherwise=lambda: _downward(m, order, size),
        )
        return jnp.where(whole & (v % 2 == 1) & ((v < 0) != (x < 0)), -value, value)

    return oscillating(m, v, x, near, _HANKEL_FROM)
