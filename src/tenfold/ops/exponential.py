"""Exponentials, logarithms, powers, and the functions of logistic models."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.op import Cotangents
from tenfold.ops.arithmetic import Numeric, maximum
from tenfold.ops.elementwise import Floating, Partials, scaled
from tenfold.ops.logic import eq, switch


class RealFunction(Floating):
    """An op that has no meaning here for complex operands."""

    def working_dtype(self, dtype: str) -> str:
        if dtype[0] == "c":
            raise TypeError(f"{self.name} takes real operands, not {dtype}")
        return super().working_dtype(dtype)


class Exp(Floating):
    max_ulp = 4
    reference = np.exp

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (out,)


class Exp2(Floating):
    max_ulp = 4
    reference = np.exp2

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (out * math.log(2),)


class Expm1(Floating):
    max_ulp = 4
    reference = np.expm1

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (exp(x),)


class Log(Floating):
    max_ulp = 4
    reference = np.log

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 / x,)


class Log2(Floating):
    max_ulp = 4
    reference = np.log2

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (math.log2(math.e) / x,)


class Log10(Floating):
    max_ulp = 4
    reference = np.log10

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (math.log10(math.e) / x,)


class Log1p(Floating):
    max_ulp = 4
    reference = np.log1p

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 / (1 + x),)


class Log1pUnit(RealFunction):
    """log(1 + x) for x from 0 to 1, or NaN: a third of the work of `Log1p`. Only for expansions."""

    max_ulp = 4
    reference = np.log1p

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 / (1 + x),)


class Pow(Numeric):
    arity = 2
    max_ulp = 4
    reference = np.power

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return self._in_base(x, y), switch(eq(x, 0), 0, out * log(x))

    def selective_pullback(
        self, inputs: Sequence[Variable], outputs: Any, cotangents: Any, wanted: Sequence[bool]
    ) -> Cotangents:
        if wanted[1]:
            return super().selective_pullback(inputs, outputs, cotangents, wanted)
        return [scaled(cotangents[0], self._in_base(*inputs)), None]

    def _in_base(self, x: Variable, y: Variable) -> Any:
        if isinstance(y, Constant) and not y.ndim and y.data == 2:  # by far the commonest
            return y * x
        return y * x ** switch(eq(y, 0), 1, y - 1)


class Tanh(Floating):
    max_ulp = 4
    reference = np.tanh

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (1 - out * out,)


class Sigmoid(RealFunction):
    """1 / (1 + exp(-x)), without overflow."""

    max_ulp = 4

    def reference(self, x: Any) -> Any:
        small = np.exp(-np.abs(x))
        return np.where(x < 0, small, 1) / (1 + small)

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (out * sigmoid(-x),)

    def expand(self, x: Variable) -> Variable:
        small = exp(-abs(x))  # softplus shares this; the sigmoid of -x, the reciprocal too
        result: Variable = switch(x < 0, small, 1) * (1 / (1 + small))
        return result


class Softplus(RealFunction):
    """log(1 + exp(x)), without overflow."""

    max_ulp = 4

    def reference(self, x: Any) -> Any:
        return np.logaddexp(0, x)

    def partials(self, x: Variable, out: Variable) -> Partials:
        # The expansion has kinks at 0; the function has none.
        return (sigmoid(x),)

    def expand(self, x: Variable) -> Variable:
        result: Variable = maximum(x, 0) + log1p_unit(exp(-abs(x)))
        return result


class Log1mexp(RealFunction):
    """log(1 - exp(x)), for x at most 0."""

    max_ulp = 4

    def reference(self, x: Any) -> Any:
        return np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))

    def partials(self, x: Variable, out: Variable) -> Partials:
        return (-1 / expm1(abs(x)),)  # not -x: both zeros must give minus infinity

    def expand(self, x: Variable) -> Variable:
        result: Variable = switch(x < -float(np.log(2)), log1p(-exp(x)), log(-expm1(x)))
        return result


exp, expm1, log, log1p, power, tanh = Exp(), Expm1(), Log(), Log1p(), Pow(), Tanh()
sigmoid, softplus, log1mexp = Sigmoid(), Softplus(), Log1mexp()
exp2, log2, log10, log1p_unit = Exp2(), Log2(), Log10(), Log1pUnit()
