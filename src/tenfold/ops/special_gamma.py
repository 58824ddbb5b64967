"""The gamma function and the derivatives of its logarithm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import Partials, cast, common_dtype
from tenfold.ops.special_base import Special, widened


class Gamma(Special):
    def partials(self, x: Variable, out: Variable) -> Partials:
        return (out * digamma(x),)


class Gammaln(Special):
    """The logarithm of the absolute value of the gamma function."""

    max_ulp = 8  # for positive arguments

    def reference(self, x: Any) -> Any:
        return np.where(np.isinf(x), np.inf, super().reference(x))

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (digamma(x),)


class Digamma(Special):
    max_ulp = 8  # for positive arguments, and of 1 where the result is smaller

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (tri_gamma(x),)


class TriGamma(Special):
    max_ulp = 8

    def reference(self, x: Any) -> Any:
        return polygamma.reference(1, x)

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (polygamma(2, x),)


class Polygamma(Special):
    """The derivative of order n of digamma. The node holds n as a float: NaN unless it is whole."""

    arity = 2

    def converted(self, operands: Sequence[Any]) -> list[Variable]:
        order, x = operands
        if isinstance(order, float | complex):
            raise TypeError(f"polygamma takes an integer order, not {order}")
        return [cast(operand, self.working_dtype(common_dtype(x))) for operand in operands]

    def reference(self, order: Any, x: Any) -> Any:
        from scipy import special

        order, x = widened(order, x)
        power = np.where(order == np.floor(order), order + 1, np.nan)
        # SciPy's zeta takes one step for each unit below zero, so those terms are reflected.
        negative, fraction = x < 0, x - np.floor(x)
        total = special.zeta(power, np.where(negative, fraction, x))
        if negative.any():
            below = special.zeta(power, 1 - fraction) - special.zeta(power, 1 + np.abs(x))
            total = total + np.where(negative, (-1.0) ** power * below, 0)
        total = np.where((x == np.inf) & (order > 0), 0, total)
        return np.where(order == 0, special.psi(x), (-1.0) ** power * special.gamma(power) * total)

    def partials(self, order: Variable, x: Variable, out: Variable) -> Partials:
        return None, self(order + 1, x)


gamma, gammaln, digamma, tri_gamma = Gamma(), Gammaln(), Digamma(), TriGamma()
polygamma = Polygamma()
psi = digamma
