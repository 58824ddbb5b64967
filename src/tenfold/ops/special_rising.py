"""How much gammaln and digamma rise from z to z + step, where their plain difference cancels."""

from __future__ import annotations

import math

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import floor
from tenfold.ops.elementwise import Partials, cast
from tenfold.ops.logic import eq, switch
from tenfold.ops.special_base import Special
from tenfold.ops.special_formula import Arithmetic, Number, VectorFormula, is_whole
from tenfold.ops.special_gamma import digamma, gamma, gammaln, tri_gamma

_STIRLING_FROM = 12
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)


def _stirling_rest(x: Number) -> Number:
    """gammaln(x) - (x - 1/2) log(x) + x - log(2 pi) / 2, from `_STIRLING_FROM` on."""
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

    return m.branch(a < _STIRLING_FROM, lambda: a * log_x - (a + gap) - m.call("gammaln", a), large)


def rise_of_digamma(m: Arithmetic, z: Number, step: Number) -> Number:
    """For a positive z, the relative error is small however small the step is."""
    # A small z first moves up by the recurrence, whose terms are summed as one fraction.
    small, top, bottom = z < _STIRLING_FROM, 0.0, 1.0
    for k in range(1, _STIRLING_FROM):
        product = (z + k) * (z + k + step)
        top, bottom = top * product + bottom, bottom * product
    moved = m.select(small, step / z / (z + step) + step * (top / bottom), 0)
    start = m.select(small, z + _STIRLING_FROM, z)
    # The asymptotic series is a polynomial in 1 / z**2: this is its divided difference.
    u, v = 1 / start, 1 / (start + step)
    value = divided = (2 * len(_STIRLING) - 1) * _STIRLING[-1]
    for k, coefficient in reversed(list(enumerate(_STIRLING[:-1]))):
        value = value * (u * u) + (2 * k + 1) * coefficient
        divided = divided * (v * v) + value
    close = moved + m.call("log1p", step * u) + step * u * v * (0.5 + (u + v) * divided)
    return m.select(abs(step) < 0.25 * z, close, m.call("digamma", z + step) - m.call("digamma", z))


def _mirrored(m: Arithmetic, z: Number, step: Number) -> tuple[Number, Number]:
    """A whole step rises as much from 1 - step - z. Whether that is larger, and the larger start.

    Poles at both ends then cancel.
    """
    mirror = (z < (1 - step) - z) & is_whole(m, step)
    return mirror, m.select(mirror, (1 - step) - z, z)


class LogPoch(VectorFormula):
    """gammaln(z + step) - gammaln(z)."""

    arity = 2

    def formula(self, m: Arithmetic, z: Number, step: Number) -> Number:
        _, z = _mirrored(m, z, step)
        end = z + step
        far = (z > _STIRLING_FROM) & (end > _STIRLING_FROM) & (abs(step) < z)
        growth = m.select(z < math.inf, (z - 0.5) * m.call("log1p", step / z), step)
        rest = (growth - step) + (_stirling_rest(end) - _stirling_rest(z))
        plain = m.call("gammaln", end) - m.call("gammaln", z)
        return m.select(far, step * m.call("log", end) + rest, plain)

    def partials(self, z: Variable, step: Variable, out: Variable) -> Partials:
        return digamma_rise(z, step), digamma(z + step)


class DigammaRise(VectorFormula):
    """digamma(z + step) - digamma(z)."""

    arity = 2

    def formula(self, m: Arithmetic, z: Number, step: Number) -> Number:
        mirror, z = _mirrored(m, z, step)
        rise = rise_of_digamma(m, z, step)
        return m.select(mirror, -rise, rise)

    def partials(self, z: Variable, step: Variable, out: Variable) -> Partials:
        return tri_gamma(z + step) - tri_gamma(z), tri_gamma(z + step)


class Poch(Special):
    """gamma(z + step) / gamma(z), and its limit where both are infinite."""

    arity = 2

    def partials(self, z: Variable, step: Variable, out: Variable) -> Partials:
        end = z + step
        root = (z <= 0) & eq(floor(z), z) & eq(out, 0)  # of 1 / gamma(z)
        crossing = gamma_sign(z) * gamma(1 - z) * gamma(end)
        return switch(root, crossing, out * digamma_rise(z, step)), out * digamma(end)


log_poch, digamma_rise, poch = LogPoch(), DigammaRise(), Poch()


def gamma_sign(x: Variable) -> Variable:
    """The sign of gamma(x); at a pole, that on its right."""
    result: Variable = switch((x < 0) & (x % 2 >= 1), cast(-1, x.dtype), 1)
    return result


def betaln(a: Variable, b: Variable) -> Variable:
    """The gammaln of the operand further from 0 would swallow the rest, so its rise is taken."""
    first = eq(a + b > 0, a > b)
    larger, smaller = switch(first, a, b), switch(first, b, a)
    result: Variable = gammaln(smaller) - log_poch(larger, smaller)
    return result
