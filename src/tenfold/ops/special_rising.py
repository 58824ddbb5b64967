"""How much gammaln and digamma rise from z to z + step, where their plain difference cancels."""

from __future__ import annotations

import math

from tenfold.ops.special_formula import Arithmetic, Number

STIRLING_FROM = 12
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)


def _stirling_rest(x: Number) -> Number:
    """gammaln(x) - (x - 1/2) log(x) + x - log(2 pi) / 2, from `STIRLING_FROM` on."""
    inverse, total = 1 / x, _STIRLING[-1]
    for coefficient in reversed(_STIRLING[:-1]):
        total = total * (inverse * inverse) + coefficient
    return total * inverse


def log_kernel(m: Arithmetic, a: Number, log_x: Number, gap: Number) -> Number:
    """log(x**a * exp(-x) / gamma(a)), where x is a + gap. For a large a its parts would cancel."""

    def large() -> Number:
        log_a = m.call("log", a)
        log_ratio = m.select(abs(gap) < 0.5 * a, m.call("log1p", gap / a), log_x - log_a)
        return (a * log_ratio - gap) + 0.5 * (log_a - math.log(2 * math.pi)) - _stirling_rest(a)

    return m.branch(a < STIRLING_FROM, lambda: a * log_x - (a + gap) - m.call("gammaln", a), large)


def rise_of_digamma(m: Arithmetic, z: Number, step: Number) -> Number:
    def close() -> Number:
        total, start = 0.0, z + STIRLING_FROM
        for k in range(STIRLING_FROM):
            total = total + step / (z + k) / (z + k + step)
        # The asymptotic series is a polynomial in 1 / z**2: this is its divided difference.
        u, v = 1 / start, 1 / (start + step)
        value = divided = 0.0
        for k, coefficient in reversed(list(enumerate(_STIRLING))):
            value = value * (u * u) + (2 * k + 1) * coefficient
            divided = divided * (v * v) + value
        return total + m.call("log1p", step * u) + step * u * v * (0.5 + (u + v) * divided)

    return m.branch(
        abs(step) < 0.25 * z, close, lambda: m.call("digamma", z + step) - m.call("digamma", z)
    )
