"""Logarithms of tail probabilities, which stabilization makes of the plain formulas.

Each is a composite with a derivative of its own, which is finite wherever the true one is.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import maximum, minimum, square
from tenfold.ops.elementwise import Identity, Partials
from tenfold.ops.exponential import RealFunction, exp, expm1, log, log1mexp, log1p, sigmoid
from tenfold.ops.logic import isinf, switch
from tenfold.ops.special_base import Special, widened
from tenfold.ops.special_error import erfcx

NEGLIGIBLE_EXPONENT = -40  # below it, exp(x) is lost beside 1


def _size(x: Variable) -> Variable:
    """abs(x), with a slope of 1 at 0, so that what is smooth there keeps its derivatives."""
    result: Variable = switch(x < 0, -x, x)
    return result


class AsWritten(Identity):
    """The identity. No rule sees through it, so a result may hold the form that it replaces."""

    def expand(self, x: Variable) -> Variable:
        return x


class LogHalfErfc(Special):
    """log(erfc(x) / 2): the logarithm of a normal tail, accurate near 0 too."""

    def reference(self, *operands: Any) -> Any:
        from scipy.special import log_ndtr

        return log_ndtr(-math.sqrt(2) * widened(*operands)[0])

    def partials(self, x: Variable, out: Variable) -> Partials:
        scaled, bell = 0.5 * erfcx(_size(x)), exp(-square(x))
        ratio = switch(x < 0, bell, 1) / switch(x < 0, 1 - as_written(scaled * bell), scaled)
        return (ratio * (-1 / math.sqrt(math.pi)),)

    def expand(self, x: Variable) -> Any:
        scaled = 0.5 * erfcx(_size(x))
        return switch(x < 0, log1p(-(scaled * exp(-square(x)))), log(scaled) - square(x))


class LogCloglog(RealFunction):
    """log(1 - exp(-exp(x))): the logarithm of a chance of failure, from that of its hazard."""

    def reference(self, x: Any) -> Any:
        return np.where(x < NEGLIGIBLE_EXPONENT, x, log1mexp.reference(-np.exp(x)))

    def partials(self, x: Variable, out: Variable) -> Partials:
        held = minimum(maximum(x, NEGLIGIBLE_EXPONENT), 7)  # beyond, the slope is 1 or 0
        hazard = exp(held)
        return (exp(held - hazard) / -expm1(-hazard),)

    def expand(self, x: Variable) -> Any:
        return switch(x < NEGLIGIBLE_EXPONENT, x, log1mexp(-exp(x)))


class LogLogisticMass(RealFunction):
    """log(sigmoid(upper) - sigmoid(lower)), as a product in which nothing cancels."""

    arity = 2

    def reference(self, upper: Any, lower: Any) -> Any:
        gap = np.where(upper == lower, 0, lower - upper)
        return log1mexp.reference(gap) - np.logaddexp(0, -upper) - np.logaddexp(0, lower)

    def partials(self, upper: Variable, lower: Variable, out: Variable) -> Partials:
        odds = 1 / self._apart(upper, lower) - 1
        return sigmoid(-upper) + odds, -(sigmoid(lower) + odds)

    def expand(self, upper: Variable, lower: Variable) -> Any:
        spread = (1 + exp(-abs(upper))) * (1 + exp(-abs(lower)))
        return log(self._apart(upper, lower) / spread) + (minimum(upper, 0) - maximum(lower, 0))

    def _apart(self, upper: Variable, lower: Variable) -> Any:
        together = isinf(upper) & isinf(lower) & ((upper < 0) | (lower > 0))
        return -expm1(switch(together, 0, lower - upper))


class RootSum(RealFunction):
    """x + root, where `root` is sqrt(x * x + c). As written, it cancels where x is negative."""

    arity = 3

    def reference(self, x: Any, root: Any, c: Any) -> Any:
        return np.where(x < 0, c / (root - x), root + x)

    def partials(self, x: Variable, root: Variable, c: Variable, out: Variable) -> Partials:
        return out / root, None, 0.5 / root

    def expand(self, x: Variable, root: Variable, c: Variable) -> Any:
        return switch(x < 0, c / (root + abs(x)), root + abs(x))


as_written, log_half_erfc, log_cloglog = AsWritten(), LogHalfErfc(), LogCloglog()
log_logistic_mass, root_sum = LogLogisticMass(), RootSum()
