"""The logarithms of the incomplete gamma and beta functions and of their complements.

Rules make these of the plain functions. The NumPy reference of each is SciPy's function while that
holds its digits, and the complement's near 1. Far out it is a closed form over a continued
fraction, which there needs few terms. Every first derivative is an op, since a quotient of two
tails would cancel. Where the logarithm is minus infinity, at an end of the domain, the derivatives
are 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import Partials, cast
from tenfold.ops.exponential import exp, log, log1p
from tenfold.ops.logic import eq, switch
from tenfold.ops.special_formula import Arithmetic, Dual, Formula, Number, cases, fraction
from tenfold.ops.special_gamma import digamma, gammaln
from tenfold.ops.special_incomplete import beta_fraction, beta_rate, beta_tail
from tenfold.ops.special_rising import log_kernel

_FAR_GAMMA = 1e-5  # beyond, SciPy cuts its series short if the shape is large
_FAR_BETA = 1e-200
_NEAR_ONE = 0.9


def _log_near(m: Arithmetic, plain: Number, complement: Callable[[], Number]) -> Number:
    return m.branch(
        plain > _NEAR_ONE, lambda: m.call("log1p", -complement()), lambda: m.call("log", plain)
    )


def _times(density: Variable, score: Variable) -> Variable:
    product: Variable = switch(eq(density, 0), 0, density * score)
    return product


class GammaTail(Formula):
    """The logarithm of the lower or `upper` tail, or its derivative in the operand `along`."""

    arity, iterates = 2, True
    upper: ClassVar[bool] = False
    along: ClassVar[str | None] = None

    def formula(self, m: Arithmetic, a: Number, x: Number) -> Number:
        own, other = ("gammaincc", "gammainc") if self.upper else ("gammainc", "gammaincc")
        plain, log_x, sign = m.scipy(own, a, x), m.call("log", x), -1 if self.upper else 1

        def near() -> Number:
            if self.along == "a":
                return sign * m.call("gammainc_da", a, x) / plain
            if self.along == "x":
                density = m.call("exp", log_kernel(m, a, log_x, x - a) - log_x)
                at_zero = m.select(a < 1, math.inf, m.select(a > 1, 0, 1))
                return sign * m.select(x > 0, m.select(x < math.inf, density, 0), at_zero) / plain
            return _log_near(m, plain, lambda: m.scipy(other, a, x))

        def far() -> Number:
            """The tail is the kernel over `total`."""
            slope = float(self.along == "a")
            shape, gap = Dual(a, slope), Dual(a - x, slope)
            if self.upper:
                total = fraction(m, -gap + 1, lambda n: ((shape + -n) * n, -gap + (2 * n + 1)))
            else:
                total = fraction(m, gap, lambda n: (Dual(n * x, 0.0), gap + n))
            if self.along == "a":
                return log_x - m.call("digamma", a) - total.rate
            if self.along == "x":
                return sign * total.value / x
            return log_kernel(m, a, log_x, x - a) - m.call("log", total.value)

        empty = m.equal(x, math.inf if self.upper else 0) & (a > 0)
        converges = ((x > a + 1) if self.upper else (x < a)) & (a > 0) & (a < math.inf)
        return cases(
            m,
            (empty, 0.0 if self.along else -math.inf),
            ((plain < _FAR_GAMMA) & converges, far),
            (plain >= 0, near),
            otherwise=math.nan,
        )

    def partials(self, a: Variable, x: Variable, out: Variable) -> Partials:
        da, dx = (op(a, x) for op in _GAMMA_SLOPES[self.upper])
        if self.along is None:
            return da, dx
        mixed = _times(dx, log(x) - digamma(a) - da)
        if self.along == "a":
            return NotImplemented, mixed
        return mixed, _times(dx, (a - 1) / x - 1 - dx)


class LogGammainc(GammaTail):
    pass


class LogGammaincDa(GammaTail):
    along = "a"


class LogGammaincDx(GammaTail):
    along = "x"


class LogGammaincc(GammaTail):
    upper = True


class LogGammainccDa(GammaTail):
    upper, along = True, "a"


class LogGammainccDx(GammaTail):
    upper, along = True, "x"


class BetaTail(Formula):
    """The logarithm of the lower or `upper` tail, or its derivative in the operand `along`."""

    arity, iterates = 3, True
    upper: ClassVar[bool] = False
    along: ClassVar[str | None] = None

    def formula(self, m: Arithmetic, a: Number, b: Number, x: Number) -> Number:
        plain, sign = beta_tail(m, self.upper, a, b, x), -1 if self.upper else 1
        y, log_x, log_y = 1 - x, m.call("log", x), m.call("log1p", -x)
        gap = b * x - a * y

        def kernel() -> Number:
            log_total = m.call("log", a + b)
            left = log_kernel(m, a, log_total + log_x, gap)
            right = log_kernel(m, b, log_total + log_y, -gap)
            return left + right - log_kernel(m, a + b, log_total, 0.0)

        def near() -> Number:
            if self.along == "x":
                density = m.call("exp", kernel() - log_x - log_y)
                power, factor = (b, a) if not self.upper else (a, b)  # at the end where it is 1
                at_end = m.select(power < 1, math.inf, m.select(power > 1, 0, factor))
                return sign * m.select((x > 0) & (x < 1), density, at_end) / plain
            if self.along:
                return sign * m.call(f"betainc_d{self.along}", a, b, x) / plain
            return _log_near(m, plain, lambda: beta_tail(m, not self.upper, a, b, x))

        def far() -> Number:
            p, q, u, v = (b, a, y, x) if self.upper else (a, b, x, y)
            if self.along in ("a", "b"):
                logarithm = log_x if self.along == "a" else log_y
                return logarithm + beta_rate(m, p, q, u, v, (self.along == "a") != self.upper)
            total = beta_fraction(m, Dual(p, 0.0), Dual(q, 0.0), u, v).value
            if self.along:
                return sign * p * total / (x * y)
            return kernel() - m.call("log", p) - m.call("log", total)

        valid = (a > 0) & (b > 0) & (a + b < math.inf)
        return cases(
            m,
            (m.equal(x, float(self.upper)) & valid, 0.0 if self.along else -math.inf),
            ((plain < _FAR_BETA) & (sign * gap < 0) & valid, far),
            (plain >= 0, near),
            otherwise=math.nan,
        )

    def partials(self, a: Variable, b: Variable, x: Variable, out: Variable) -> Partials:
        da, db, dx = (op(a, b, x) for op in _BETA_SLOPES[self.upper])
        if self.along is None:
            return da, db, dx
        with_a = _times(dx, log(x) + digamma(a + b) - digamma(a) - da)
        with_b = _times(dx, log1p(-x) + digamma(a + b) - digamma(b) - db)
        if self.along == "x":
            return with_a, with_b, _times(dx, (a - 1) / x - (b - 1) / (1 - x) - dx)
        return NotImplemented, NotImplemented, with_a if self.along == "a" else with_b


class LogBetainc(BetaTail):
    pass


class LogBetaincDa(BetaTail):
    along = "a"


class LogBetaincDb(BetaTail):
    along = "b"


class LogBetaincDx(BetaTail):
    along = "x"


class LogBetaincc(BetaTail):
    """log(1 - betainc(a, b, x)). Exchanging a and b would round 1 - x."""

    upper = True


class LogBetainccDa(BetaTail):
    upper, along = True, "a"


class LogBetainccDb(BetaTail):
    upper, along = True, "b"


class LogBetainccDx(BetaTail):
    upper, along = True, "x"


log_gammainc, log_gammainc_da, log_gammainc_dx = LogGammainc(), LogGammaincDa(), LogGammaincDx()
log_gammaincc = LogGammaincc()
log_gammaincc_da, log_gammaincc_dx = LogGammainccDa(), LogGammainccDx()
log_betainc, log_betainc_dx = LogBetainc(), LogBetaincDx()
log_betainc_da, log_betainc_db = LogBetaincDa(), LogBetaincDb()
log_betaincc, log_betaincc_dx = LogBetaincc(), LogBetainccDx()
log_betaincc_da, log_betaincc_db = LogBetainccDa(), LogBetainccDb()

_GAMMA_SLOPES = {
    False: (log_gammainc_da, log_gammainc_dx),
    True: (log_gammaincc_da, log_gammaincc_dx),
}
_BETA_SLOPES = {
    False: (log_betainc_da, log_betainc_db, log_betainc_dx),
    True: (log_betaincc_da, log_betaincc_db, log_betaincc_dx),
}


def _widened(k: Any, x: Any) -> tuple[Variable, Variable, str]:
    """The operands in float64, since exp magnifies their logarithm's error; and their dtype."""
    tail = log_gammainc(k, x)
    return cast(tail._0, "float64"), cast(tail._1, "float64"), tail.dtype


def gammal(k: Any, x: Any) -> Variable:
    """The lower incomplete gamma function, not regularized."""
    k, x, dtype = _widened(k, x)
    # The logarithm has no slope at 0, where the leading term has the function's.
    return cast(switch(eq(x, 0), x**k / k, exp(log_gammainc(k, x) + gammaln(k))), dtype)


def gammau(k: Any, x: Any) -> Variable:
    """The upper incomplete gamma function, not regularized."""
    k, x, dtype = _widened(k, x)
    return cast(exp(log_gammaincc(k, x) + gammaln(k)), dtype)
