"""The logarithm of a sum of two exponentials, which stabilization makes of the plain formula."""

from __future__ import annotations

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import maximum
from tenfold.ops.elementwise import Partials
from tenfold.ops.exponential import RealFunction, exp, log1p_unit, sigmoid
from tenfold.ops.logic import eq, isinf, switch


class Logaddexp(RealFunction):
    """log(exp(a) + exp(b)), without overflow."""

    arity = 2
    reference = np.logaddexp

    def partials(self, a: Variable, b: Variable, out: Variable) -> Partials:
        gap = _gap(a, b)
        return sigmoid(gap), sigmoid(-gap)

    def expand(self, a: Variable, b: Variable) -> Variable:
        result: Variable = maximum(a, b) + log1p_unit(exp(-abs(_gap(a, b))))
        return result


def _gap(a: Variable, b: Variable) -> Variable:
    """a - b, or 0 between equal infinities. Finite ties keep their derivative."""
    result: Variable = switch(isinf(a) & isinf(b) & eq(a > 0, b > 0), 0, a - b)
    return result


logaddexp = Logaddexp()
