"""The incomplete gamma and beta functions, their inverses, and Gauss's hypergeometric function.

A derivative in a shape parameter has no closed form, so it is an op of its own. Such an op has a
derivative in x, but none in the shape parameters.
"""

from __future__ import annotations

import math
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops import special_series as series
from tenfold.ops.elementwise import Partials
from tenfold.ops.exponential import exp, log, log1p
from tenfold.ops.logic import eq, isinf, switch
from tenfold.ops.special_base import Special
from tenfold.ops.special_formula import Arithmetic, Dual, Formula, Number, cases, fraction
from tenfold.ops.special_gamma import digamma, gammaln
from tenfold.ops.special_rising import betaln, rise_of_digamma


def _gamma_density(a: Variable, x: Variable) -> Variable:
    base = switch(eq(x, 0) & eq(a, 1), 1, x)  # 0 ** 0 is 1
    density: Variable = switch(isinf(x), 0, exp((a - 1) * log(base) - x - gammaln(a)))
    return density


def _beta_density(a: Variable, b: Variable, x: Variable) -> Variable:
    left = (a - 1) * log(switch(eq(x, 0) & eq(a, 1), 1, x))
    right = (b - 1) * log1p(switch(eq(x, 1) & eq(b, 1), 0, -x))
    density: Variable = exp(left + right - betaln(a, b))
    return density


def _weighted(density: Variable, score: Variable) -> Variable:
    """A density's derivative from its logarithm's, which may be infinite where it vanishes."""
    product: Variable = switch(eq(density, 0), 0, density * score)
    return product


def _shift(slope: Variable, density: Variable) -> Variable:
    """How a quantile moves with a parameter. The ends of the support stay where they are."""
    shift: Variable = switch(eq(slope, 0), 0, -slope / density)
    return shift


class Gammainc(Special):
    """The regularized lower incomplete gamma function."""

    arity, iterates = 2, True

    def partials(self, a: Variable, x: Variable, out: Variable) -> Partials:
        return gammainc_da(a, x), _gamma_density(a, x)


class Gammaincc(Special):
    """The regularized upper incomplete gamma function."""

    arity, iterates = 2, True

    def partials(self, a: Variable, x: Variable, out: Variable) -> Partials:
        return -gammainc_da(a, x), -_gamma_density(a, x)


class GammaincDa(Special):
    """The derivative of gammainc(a, x) in a, with small relative error in both tails."""

    arity, iterates = 2, True

    def reference(self, a: Any, x: Any) -> Any:
        return series.gammainc_slope(a, x)

    def partials(self, a: Variable, x: Variable, out: Variable) -> Partials:
        return NotImplemented, _weighted(_gamma_density(a, x), log(x) - digamma(a))


class Gammaincinv(Special):
    arity, iterates = 2, True

    def partials(self, a: Variable, p: Variable, out: Variable) -> Partials:
        density = _gamma_density(a, out)
        return _shift(gammainc_da(a, out), density), 1 / density


class Gammainccinv(Special):
    arity, iterates = 2, True

    def partials(self, a: Variable, p: Variable, out: Variable) -> Partials:
        density = _gamma_density(a, out)
        return _shift(gammainc_da(a, out), density), -1 / density


class Betainc(Special):
    """The regularized incomplete beta function."""

    arity, iterates = 3, True

    def partials(self, a: Variable, b: Variable, x: Variable, out: Variable) -> Partials:
        return betainc_da(a, b, x), betainc_db(a, b, x), _beta_density(a, b, x)


def beta_tail(m: Arithmetic, upper: bool, a: Number, b: Number, x: Number) -> Number:
    """SciPy's betaincc takes ten times as long as betainc, so it serves only where it must."""
    if not upper:
        return m.scipy("betainc", a, b, x)

    def near_zero() -> Number:
        lower = m.scipy("betainc", a, b, x)
        return m.branch(lower < 0.99, lambda: 1 - lower, lambda: m.scipy("betaincc", a, b, x))

    return m.branch(x > 0.01, lambda: m.scipy("betainc", b, a, 1 - x), near_zero)


def beta_fraction(m: Arithmetic, p: Dual, q: Dual, x: Number, y: Number) -> Dual:
    """x**p * y**q / (p * beta(p, q)) over betainc(p, q, x), for x below the mean and y = 1 - x.

    This is DiDonato and Morris's fraction, which loses nothing where x is near 1.
    """
    gap = p * y + -q * x + 1

    def link(n: Number) -> tuple[Dual, Dual]:
        first = m.equal(n, 1)  # the whole is divided by p
        factor = Dual(m.select(first, 1, p.value + (n - 1)), m.select(first, 0, p.slope))
        inverse, rest = (p + (2 * n - 1)).inverse(), (q + -n) * (n * x)
        top = factor * inverse * ((p + q + (n - 1)) * inverse * x) * rest
        share = (p + n) * (p + (2 * n + 1)).inverse()
        return top, rest * inverse + share * (gap + n * (1 + y)) + n

    return fraction(m, (p + 1).inverse() * gap, link)


def beta_rate(m: Arithmetic, p: Number, q: Number, x: Number, y: Number, in_p: bool) -> Number:
    """The derivative of log(betainc(p, q, x) / (x**p * y**q)) in p, or else in q."""
    total = beta_fraction(m, Dual(p, float(in_p)), Dual(q, float(not in_p)), x, y)
    if in_p:  # the step to p + q from p + 1 would round a tiny q
        rise = m.branch(
            p < 1,
            lambda: m.call("digamma", p + q) - m.call("digamma", p + 1),
            lambda: rise_of_digamma(m, p, q) - 1 / p,
        )
        return rise - total.rate
    return rise_of_digamma(m, q, p) - total.rate


def _betainc_slope(m: Arithmetic, a: Number, b: Number, x: Number, in_a: bool) -> Number:
    logarithm = m.call("log", x) if in_a else m.call("log1p", -x)

    def lower() -> Number:
        return m.scipy("betainc", a, b, x) * (logarithm + beta_rate(m, a, b, x, 1 - x, in_a))

    def upper() -> Number:
        rate = logarithm + beta_rate(m, b, a, 1 - x, x, not in_a)
        return -beta_tail(m, True, a, b, x) * rate

    return cases(
        m,
        (~((a > 0) & (b > 0) & (a + b < math.inf) & (x >= 0) & (x <= 1)), math.nan),
        ((x <= 0) | (x >= 1), 0.0),
        (x * (b + 1) > (1 - x) * (a + 1), upper),
        otherwise=lower,
    )


class BetaincDa(Formula):
    """The derivative of betainc(a, b, x) in a."""

    arity, iterates = 3, True

    def formula(self, m: Arithmetic, a: Number, b: Number, x: Number) -> Number:
        return _betainc_slope(m, a, b, x, in_a=True)

    def partials(self, a: Variable, b: Variable, x: Variable, out: Variable) -> Partials:
        score = log(x) + digamma(a + b) - digamma(a)
        return NotImplemented, NotImplemented, _weighted(_beta_density(a, b, x), score)


class BetaincDb(Formula):
    """The derivative of betainc(a, b, x) in b."""

    arity, iterates = 3, True

    def formula(self, m: Arithmetic, a: Number, b: Number, x: Number) -> Number:
        return _betainc_slope(m, a, b, x, in_a=False)

    def partials(self, a: Variable, b: Variable, x: Variable, out: Variable) -> Partials:
        score = log1p(-x) + digamma(a + b) - digamma(b)
        return NotImplemented, NotImplemented, _weighted(_beta_density(a, b, x), score)


class Betaincinv(Special):
    arity, iterates = 3, True

    def partials(self, a: Variable, b: Variable, p: Variable, out: Variable) -> Partials:
        density = _beta_density(a, b, out)
        in_a, in_b = betainc_da(a, b, out), betainc_db(a, b, out)
        return _shift(in_a, density), _shift(in_b, density), 1 / density


class Hyp2f1(Special):
    """Gauss's hypergeometric function, which is symmetric in a and b."""

    arity, iterates = 4, True

    def partials(
        self, a: Variable, b: Variable, c: Variable, z: Variable, out: Variable
    ) -> Partials:
        in_z = a * b / c * hyp2f1(a + 1, b + 1, c + 1, z)
        return hyp2f1_da(a, b, c, z), hyp2f1_da(b, a, c, z), hyp2f1_dc(a, b, c, z), in_z


class Hyp2f1Da(Special):
    """The derivative of hyp2f1(a, b, c, z) in a."""

    arity, iterates = 4, True

    def reference(self, a: Any, b: Any, c: Any, z: Any) -> Any:
        return series.hyp2f1_slope(a, b, c, z, (1, 0))

    def partials(
        self, a: Variable, b: Variable, c: Variable, z: Variable, out: Variable
    ) -> Partials:
        raised = a + 1, b + 1, c + 1, z
        in_z = b / c * (hyp2f1(*raised) + a * hyp2f1_da(*raised))
        return NotImplemented, NotImplemented, NotImplemented, in_z


class Hyp2f1Dc(Special):
    """The derivative of hyp2f1(a, b, c, z) in c."""

    arity, iterates = 4, True

    def reference(self, a: Any, b: Any, c: Any, z: Any) -> Any:
        return series.hyp2f1_slope(a, b, c, z, (0, 1))

    def partials(
        self, a: Variable, b: Variable, c: Variable, z: Variable, out: Variable
    ) -> Partials:
        raised = a + 1, b + 1, c + 1, z
        in_z = a * b / c * (hyp2f1_dc(*raised) - hyp2f1(*raised) / c)
        return NotImplemented, NotImplemented, NotImplemented, in_z


gammainc, gammaincc, gammainc_da = Gammainc(), Gammaincc(), GammaincDa()
gammaincinv, gammainccinv = Gammaincinv(), Gammainccinv()
betainc, betainc_da, betainc_db, betaincinv = Betainc(), BetaincDa(), BetaincDb(), Betaincinv()
hyp2f1, hyp2f1_da, hyp2f1_dc = Hyp2f1(), Hyp2f1Da(), Hyp2f1Dc()
