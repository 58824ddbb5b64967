"""Bessel functions of real order and argument. None has a derivative in its order.

The modified functions are SciPy's near the origin, and Debye's expansion from `_RADIUS` on.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import absolute, sign
from tenfold.ops.elementwise import Partials, cast
from tenfold.ops.exponential import exp
from tenfold.ops.logic import eq, switch
from tenfold.ops.special_base import Special
from tenfold.ops.special_formula import Arithmetic, Dual, Formula, Number, cases, is_whole

_RADIUS, _TERMS = 30, 14  # the first term left out is below 3e-16 there
_TINY = 1e-8  # an argument whose square is lost beside 1


class J0(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (-j1(x),)


class J1(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (0.5 * (j0(x) - jv(2, x)),)


class Jv(Special):
    arity = 2

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, 0.5 * (jv(v - 1, x) - jv(v + 1, x))


class I0(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (i1(x),)


class I1(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (0.5 * (i0(x) + iv(2, x)),)


@cache
def _debye_polynomials() -> list[list[float]]:
    """Row k holds the coefficients of U_k(p) / p**k in p * p (DLMF 10.41.9)."""
    rows = [[1.0]]
    for k in range(_TERMS - 1):
        row = [0.0] * (k + 2)
        for j, coefficient in enumerate(rows[-1]):
            power = k + 2 * j
            row[j] += coefficient * (power / 2 + 1 / (8 * (power + 1)))
            row[j + 1] -= coefficient * (power / 2 + 5 / (8 * (power + 3)))
        rows.append(row)
    return rows


class _Debye:
    """The uniform expansion in 1 / hypot(v, x), of ive if `sign` is 1 and of kve if it is -1.

    The function is `exp(exponent) * factor()`. Neither v nor x is negative.
    """

    def __init__(self, m: Arithmetic, v: Number, x: Number, sign: int) -> None:
        self.m, self.v, self.x, self.sign = m, v, x, sign
        larger = m.select(x > v, x, v)
        ratio = m.select(x > v, v, x) / larger
        root = m.call("sqrt", 1 + ratio * ratio)
        self.radius, self.cosine = larger * root, m.select(x > v, 1, ratio) / root
        self.excess = v * (v / self.radius) / (1 + self.cosine)  # the radius less x

    def exponent(self) -> Number:
        m, v, x = self.m, self.v, self.x
        angle = m.branch(
            x > v * 1e-100,
            lambda: m.call("log1p", (v + self.excess) / x),
            lambda: m.call("log", v + self.radius) - m.call("log", x),
        )
        return self.sign * (self.excess - v * angle)

    def _series(self) -> Dual:
        """With its derivative in the logarithm of the radius."""
        step, sine = self.sign / self.radius, self.v / self.radius
        square, total = Dual(sine * sine, -2 * sine * sine), Dual(0.0, 0.0)
        for row in reversed(_debye_polynomials()):
            term = Dual(row[-1], 0.0)
            for coefficient in reversed(row[:-1]):
                term = term * square + coefficient
            total = total * Dual(step, -step) + term
        return total

    def factor(self) -> Number:
        scale = math.sqrt(math.pi**-self.sign / 2)
        return scale * self._series().value / self.m.call("sqrt", self.radius)

    def value(self) -> Number:
        return self.m.call("exp", self.exponent()) * self.factor()

    def logarithm(self) -> Number:
        return self.exponent() + self.m.call("log", self.factor())

    def rate(self) -> Number:
        """The derivative of the logarithm in x."""
        rest = (self._series().rate - 0.5) * self.cosine / self.radius
        return self.sign * self.excess / self.x + rest


class FirstKind(Formula):
    """What ive and its log forms share. Each gives its result in three regions of v and x."""

    arity = 2

    def regions(self, m: Arithmetic, v: Number, x: Number, far: Any, near: Any) -> Number:
        """`far(expansion)` where that holds, and else `near(v)`, both as if x were positive."""
        whole = is_whole(m, v)
        debye = _Debye(m, abs(v), abs(x), 1)
        # A negative order adds a multiple of kv, which must be negligible.
        alone = (v >= 0) | whole | (abs(x) > _RADIUS - v)
        return cases(
            m,
            ((x < 0) & ~whole, math.nan),
            ((debye.radius >= _RADIUS) & alone, lambda: far(debye)),
            otherwise=lambda: near(m.select(whole, abs(v), v)),
        )


def _scipy_ive(m: Arithmetic, v: Number, x: Number) -> Number:
    """The orders 0 and 1 have much faster code."""
    return cases(
        m,
        (m.equal(v, 0), lambda: m.scipy("i0e", x)),
        (m.equal(v, 1), lambda: m.scipy("i1e", x)),
        otherwise=lambda: m.scipy("ive", v, x),
    )


def _is_negated(m: Arithmetic, v: Number, x: Number) -> Number:
    return (x < 0) & ~is_whole(m, 0.5 * v)


class Ive(FirstKind):
    """iv(v, x) * exp(-abs(x))."""

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        size = self.regions(m, v, x, _Debye.value, lambda v: _scipy_ive(m, v, abs(x)))
        return m.select(_is_negated(m, v, x), -size, size)

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        near = 0.5 * (ive(v - 1, x) + ive(v + 1, x)) - sign(x) * out  # cancels for large x
        return NotImplemented, switch(absolute(x) > _RADIUS, out * log_ive_dx(v, x), near)


class LogIve(FirstKind):
    """log(ive(v, x)), also where ive underflows."""

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        size = abs(x)

        def near(v: Number) -> Number:
            def leading() -> Number:
                power = v * (m.call("log", size) - math.log(2))
                return m.select(v > 0, power, 0) - m.call("gammaln", v + 1) - size

            return m.branch(
                (size < _TINY) & (v >= 0), leading, lambda: m.call("log", _scipy_ive(m, v, size))
            )

        result = self.regions(m, v, x, _Debye.logarithm, near)
        return m.select(_is_negated(m, v, x), math.nan, result)

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, log_ive_dx(v, x)


class LogIveDx(FirstKind):
    """The derivative of log(abs(ive(v, x))) in x."""

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        size = abs(x)

        def near(v: Number) -> Number:
            ratio = m.branch(
                (size < _TINY) & (v >= 0),
                lambda: 0.5 * size / (v + 1),
                lambda: _scipy_ive(m, v + 1, size) / _scipy_ive(m, v, size),
            )
            # The slope of abs(x) is 0 at 0.
            return ratio + m.select(m.equal(v, 0), 0, v / size) - m.select(size > 0, 1, 0)

        result = self.regions(m, v, x, _Debye.rate, near)
        return m.select(x < 0, -result, result)

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        curvature = _curvature(v, x, out, sign(x))
        return NotImplemented, switch(eq(x, 0) & eq(v, 0), 0.5, curvature)


def _curvature(v: Variable, x: Variable, rate: Variable, scaling: Any) -> Variable:
    """The derivative of `rate`, by Bessel's equation. Unscaled, the rate is `rate + scaling`."""
    result: Variable = (v / x) * (v / x) - rate * (rate + 2 * scaling) - (rate + scaling) / x
    return result


class SecondKind(Formula):
    """What kve and its log forms share."""

    arity = 2

    def regions(
        self, m: Arithmetic, v: Number, x: Number, far: Any, tiny: Any, near: Any
    ) -> Number:
        """`far(expansion)` where that holds, `tiny()` where the leading term does, or `near()`."""
        debye = _Debye(m, abs(v), abs(x), -1)
        return cases(
            m,
            (x < 0, math.nan),
            (debye.radius >= _RADIUS, lambda: far(debye)),
            ((x < _TINY) & (abs(v) >= 1), tiny),
            otherwise=near,
        )


class Kve(SecondKind):
    """kv(v, x) * exp(x)."""

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        def tiny() -> Number:
            return m.scipy("gamma", abs(v)) * m.call("pow", 2 / abs(x), abs(v)) * (0.5 + 0.5 * x)

        return self.regions(m, v, x, _Debye.value, tiny, lambda: m.scipy("kve", v, x))

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, out * log_kve_dx(v, x)


class LogKve(SecondKind):
    """log(kve(v, x)), also where kve overflows."""

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        def tiny() -> Number:
            power = abs(v) * (math.log(2) - m.call("log", x))
            return power + m.call("gammaln", abs(v)) - math.log(2) + x

        return self.regions(
            m, v, x, _Debye.logarithm, tiny, lambda: m.call("log", m.scipy("kve", v, x))
        )

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, log_kve_dx(v, x)


class LogKveDx(SecondKind):
    """The derivative of log(kve(v, x)) in x."""

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        def near() -> Number:
            ratio = m.scipy("kve", abs(v) - 1, x) / m.scipy("kve", v, x)
            return m.select(m.equal(x, 0), -math.inf, 1 - ratio - abs(v) / x)

        return self.regions(m, v, x, _Debye.rate, lambda: 1 - abs(v / x), near)

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, _curvature(v, x, out, -1)


j0, j1, jv, i0, i1, ive, kve = J0(), J1(), Jv(), I0(), I1(), Ive(), Kve()
log_ive, log_ive_dx, log_kve, log_kve_dx = LogIve(), LogIveDx(), LogKve(), LogKveDx()


# These are products, so that a rule can take their logarithm without overflow.
def iv(v: Any, x: Any) -> Variable:
    """The modified Bessel function of the first kind, of real order `v`."""
    scaled: Variable = ive(v, x)
    return scaled * exp(absolute(cast(x, scaled.dtype)))


def kv(v: Any, x: Any) -> Variable:
    """The modified Bessel function of the second kind, of real order `v`."""
    scaled: Variable = kve(v, x)
    return scaled * exp(-cast(x, scaled.dtype))


def kn(n: Any, x: Any) -> Variable:
    """The modified Bessel function of the second kind, of integer order `n`."""
    return kv(n, x)
