"""The error functions, their inverses, and other functions of the normal distribution."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import Partials
from tenfold.ops.exponential import exp
from tenfold.ops.logic import switch
from tenfold.ops.special_base import Special
from tenfold.ops.special_formula import Arithmetic, Formula, Number

_SLOPE = 2 / math.sqrt(math.pi)  # of erf at 0
_ROOT_HALF = math.sqrt(0.5)


class Erf(Special):
    max_ulp = 4

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (_SLOPE * exp(-(x * x)),)


class Erfc(Special):
    max_ulp = 8

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (-_SLOPE * exp(-(x * x)),)


class Erfcx(Special):
    """exp(x * x) * erfc(x), without overflow."""

    max_ulp = 8

    def partials(self, x: Variable, out: Variable) -> Partials:
        # The closed form cancels for large x, where the asymptotic series is exact enough.
        t = 0.5 / (x * x)
        tail = _SLOPE * t * (t * (3 + t * (105 * t - 15)) - 1)
        return (switch(x > (100 if x.dtype == "float64" else 8), tail, 2 * x * out - _SLOPE),)


class Erfinv(Special):
    max_ulp = 8

    def reference(self, x: Any) -> Any:
        return np.copysign(super().reference(x), x)  # SciPy drops the sign of a zero

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (exp(out * out) / _SLOPE,)


class Erfcinv(Special):
    max_ulp = 8

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (exp(out * out) / -_SLOPE,)


class NdtriExp(Special):
    """The normal quantile of exp(x)."""

    max_ulp = 8

    def partials(self, x: Variable, out: Variable) -> Partials:
        # The normal's distribution function over its density, neither of which need be finite.
        return (math.sqrt(math.pi / 2) * erfcx(-_ROOT_HALF * out),)


class OwensT(Formula):
    arity, iterates = 2, True

    def formula(self, m: Arithmetic, h: Number, a: Number) -> Number:
        def narrow() -> Number:
            """SciPy's error is that of a larger a."""
            bend = (a * h) * (a * h) / 6 + a * a / 3
            return m.call("exp", -0.5 * h * h) * (a / (2 * math.pi)) * (1 - bend)

        return m.branch(abs(a) * (1 + abs(h)) < 1e-4, narrow, lambda: m.scipy("owens_t", h, a))

    def partials(self, h: Variable, a: Variable, out: Variable) -> Partials:
        spread = 1 + a * a
        in_h = exp(-0.5 * h * h) * erf(_ROOT_HALF * a * h) / -math.sqrt(8 * math.pi)
        return in_h, exp(-0.5 * h * h * spread) / (2 * math.pi * spread)


erf, erfc, erfcx, erfinv, erfcinv = Erf(), Erfc(), Erfcx(), Erfinv(), Erfcinv()
ndtri_exp, owens_t = NdtriExp(), OwensT()
