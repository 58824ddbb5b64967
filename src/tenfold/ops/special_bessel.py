"""Bessel functions of real order and argument.

The NumPy references of the modified functions are SciPy's near the origin, and Debye's expansion
from `_RADIUS` on. Those have first derivatives in their order, which `jv` lacks.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import absolute, sign
from tenfold.ops.elementwise import Partials
from tenfold.ops.exponential import exp
from tenfold.ops.logic import eq, switch
from tenfold.ops.special_base import Special
from tenfold.ops.special_formula import Arithmetic, Dual, Formula, Number, cases, is_whole

_RADIUS, _TERMS = 30, 14  # the first term left out is below 3e-16 there
_HANKEL_FROM = 1e4
_TINY = 1e-8  # an argument whose square is lost beside 1


def oscillating(
    m: Arithmetic, v: Number, x: Number, near: Callable[[], Number], start: float = _HANKEL_FROM
) -> Number:
    """jv(v, x). Far out, SciPy rounds the phase; Hankel's expansion takes the sine of x itself."""
    size = abs(x)

    def step(k: Number, real: Number, imaginary: Number, p: Number, q: Number) -> Any:
        ratio = (v - (k - 0.5)) * ((v + (k - 0.5)) / size) / (2 * k)
        real, imaginary = -ratio * imaginary, ratio * real
        return [real, imaginary, p + real, q + imaginary], abs(real) + abs(imaginary) < 1e-17

    def far() -> Number:
        *_, p, q = m.iterate(step, [1.0, 0.0, 1.0, 0.0])
        lag = ((v - 4 * m.call("floor", 0.25 * v)) + 0.5) * (math.pi / 2)
        sine, cosine = m.call("sin", lag), m.call("cos", lag)
        wave = (p * cosine + q * sine) * m.call("cos", size)
        wave += (p * sine - q * cosine) * m.call("sin", size)
        scale = math.sqrt(2 / math.pi) / m.call("sqrt", size)
        return m.select(_is_negated(m, v, x), -scale, scale) * wave

    is_far = (size > start) & (size < math.inf) & (v * v < 8 * size)
    return m.branch(is_far & ((x > 0) | is_whole(m, v)), far, near)


class J0(Formula):
    def formula(self, m: Arithmetic, x: Number) -> Number:
        return oscillating(m, 0.0, x, lambda: m.scipy("j0", x))

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (-j1(x),)


class J1(Formula):
    def formula(self, m: Arithmetic, x: Number) -> Number:
        return oscillating(m, 1.0, x, lambda: m.scipy("j1", x))

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (0.5 * (j0(x) - jv(2, x)),)


class Jv(Formula):
    arity, iterates = 2, True

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        return oscillating(m, v, x, lambda: m.scipy("jv", v, x))

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, 0.5 * (jv(v - 1, x) - jv(v + 1, x))


class I0(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (i1(x),)


class I1(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return ((ive_dx(1, x) + sign(x) * ive(1, x)) * exp(absolute(x)),)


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

    def _angle(self) -> Number:
        m, v, x = self.m, self.v, self.x
        return m.branch(
            x > v * 1e-100,
            lambda: m.call("log1p", (v + self.excess) / x),
            lambda: m.call("log", v + self.radius) - m.call("log", x),
        )

    def exponent(self) -> Number:
        return self.sign * (self.excess - self.v * self._angle())

    def _series(self, in_order: bool = False) -> Dual:
        """With its derivative in the logarithm of the radius, which x moves, or else v."""
        step, sine = self.sign / self.radius, self.v / self.radius
        square, total = Dual(sine * sine, 2 * (in_order - sine * sine)), Dual(0.0, 0.0)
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

    def unscaled(self) -> Number:
        root = self.m.call("exp", 0.5 * (self.exponent() + self.sign * self.x))
        return root * self.factor() * root

    def logarithm(self) -> Number:
        return self.exponent() + self.m.call("log", self.factor())

    def rate(self) -> Number:
        """The derivative of the logarithm in x."""
        rest = (self._series().rate - 0.5) * self.cosine / self.radius
        return self.sign * self.excess / self.x + rest

    def order_rate(self) -> Number:
        """The derivative of the logarithm in v."""
        rest = (self._series(in_order=True).rate - 0.5) * (self.v / self.radius) / self.radius
        return rest - self.sign * self._angle()


class FirstKind(Formula):
    """What ive and its log forms share. Each gives its result in three regions of v and x."""

    arity, iterates = 2, True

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
        return switch(eq(out, 0), 0, out * log_ive_dv(v, x)), ive_dx(v, x)


class Iv(FirstKind):
    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        def near(v: Number) -> Number:
            return _scipy_ive(m, v, abs(x)) * m.call("exp", abs(x))

        size = self.regions(m, v, x, _Debye.unscaled, near)
        return m.select(_is_negated(m, v, x), -size, size)

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        in_x = 0.5 * self(v - 1, x) + 0.5 * self(v + 1, x)
        return switch(eq(out, 0), 0, out * log_ive_dv(v, x)), in_x


class IveDx(Formula):
    """The derivative of ive(v, x) in x. The neighbouring orders give it, but cancel far out."""

    arity, iterates = 2, True

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        def near() -> Number:
            mean = 0.5 * (m.call("ive", v - 1, x) + m.call("ive", v + 1, x))
            return mean - m.call("sign", x) * value

        value = m.call("ive", v, x)
        return m.branch(abs(x) > _RADIUS, lambda: value * m.call("log_ive_dx", v, x), near)

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        near, rate = 0.5 * (self(v - 1, x) + self(v + 1, x)) - sign(x) * out, log_ive_dx(v, x)
        far = out * rate + ive(v, x) * _curvature(v, x, rate, sign(x))
        return NotImplemented, switch(absolute(x) > _RADIUS, far, near)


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
        return log_ive_dv(v, x), log_ive_dx(v, x)


class LogIveDv(FirstKind):
    """The derivative of log(ive(v, x)) in v, for v above -1."""

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        def step(k: Number, *state: Number) -> tuple[list[Number], Number]:
            term = Dual(*state[:2]) * Dual(k * (k + v), k).inverse() * (0.25 * x * x)
            total = Dual(*state[2:]) + term
            return [term.value, term.slope, total.value, total.slope], term.leaves(total)

        def near(v: Number) -> Number:
            total = Dual(*m.iterate(step, [1.0, 0.0, 1.0, 0.0])[2:])
            return m.call("log", x) - math.log(2) - m.call("digamma", v + 1) + total.rate

        def far(debye: _Debye) -> Number:
            return m.select(v < 0, -1, 1) * debye.order_rate()

        return cases(
            m, ((v > -1) & (x >= 0), lambda: self.regions(m, v, x, far, near)), otherwise=math.nan
        )

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, NotImplemented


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

    arity, iterates = 2, True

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
        return out * log_kve_dv(v, x), out * log_kve_dx(v, x)


class Kv(SecondKind):
    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        def near() -> Number:
            return m.call("kve", v, x) * m.call("exp", -x)

        return self.regions(m, v, x, _Debye.unscaled, near, near)

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return out * log_kve_dv(v, x), out * (log_kve_dx(v, x) - 1)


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
        return log_kve_dv(v, x), log_kve_dx(v, x)


class LogKveDv(SecondKind):
    """The derivative of log(kve(v, x)) in v."""

    def formula(self, m: Arithmetic, v: Number, x: Number) -> Number:
        order = abs(v)

        def tiny() -> Number:
            return m.select(order > 0, math.log(2) - m.call("log", x) + m.call("digamma", order), 0)

        def step(k: Number, total: Number, slope: Number) -> tuple[list[Number], Number]:
            """The trapezoidal rule, on exp(-x (cosh(t) - 1)) cosh(v t)."""
            t = 0.1 * k
            height = m.call("exp", order * t - x * (m.call("cosh", t) - 1))
            mirror = m.call("expm1", -2 * order * t)
            sums = [total + height * (2 + mirror), slope - height * t * mirror]
            return sums, ~(height > 1e-18 * total)

        def near() -> Number:
            return m.branch(x < 1e-304, tiny, lambda: Dual(*m.iterate(step, [1.0, 0.0])).rate)

        return m.select(v < 0, -1, 1) * self.regions(m, v, x, _Debye.order_rate, tiny, near)

    def partials(self, v: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, NotImplemented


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
ive_dx, log_ive_dv, log_kve_dv = IveDx(), LogIveDv(), LogKveDv()


def iv(v: Any, x: Any) -> Variable:
    """The modified Bessel function of the first kind, of real order `v`."""
    result: Variable = Iv()(v, x)
    return result


def kv(v: Any, x: Any) -> Variable:
    """The modified Bessel function of the second kind, of real order `v`."""
    result: Variable = Kv()(v, x)
    return result


def kn(n: Any, x: Any) -> Variable:
    """The modified Bessel function of the second kind, of integer order `n`."""
    return kv(n, x)
