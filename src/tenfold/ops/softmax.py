"""Log-sum-exp and softmax: composites that keep their own derivatives.

Their expansions are built from the same nodes, so a value and its gradient share each `exp`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Cotangents, Result
from tenfold.ops.exponential import exp, log
from tenfold.ops.logic import eq, isinf, switch
from tenfold.ops.reduce import Max, OverAxes, Sum


class Peak(Max):
    """A maximum that is minus infinity over no elements."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return OverAxes.infer(self, inputs, needs)

    def reference(self, x: Any) -> Any:
        return x.max(self.axes, initial=-np.inf)


class Normalizing(OverAxes):
    """An op over the exponentials of a floating operand, shifted so that none overflows."""

    def shift(self, x: Variable) -> Variable:
        peak = Peak(self.axes)(x)
        result: Variable = switch(abs(peak) < np.inf, peak, 0)
        return result

    def weights(self, x: Variable) -> Variable:
        result: Variable = exp(x - self.kept(self.shift(x)))
        return result

    def total(self, x: Variable) -> Variable:
        result: Variable = Sum(self.axes)(x)
        return result

    def shifted(self, x: Any) -> tuple[Any, Any, Any]:
        """By NumPy: the shift, the shifted operand, and the sum of its exponentials."""
        peak = x.max(self.axes, keepdims=True, initial=-np.inf)
        shift = np.where(np.isfinite(peak), peak, 0)
        return shift, x - shift, np.exp(x - shift).sum(self.axes, keepdims=True)


class Logsumexp(Normalizing):
    def reference(self, x: Any) -> Any:
        shift, _, total = self.shifted(x)
        return np.squeeze(np.log(total) + shift, self.axes)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        # Softmax is NaN where the peak is infinite, as over a model's impossible states.
        (x,), peak = inputs, self.kept(Peak(self.axes)(inputs[0]))
        shares = switch(isinf(peak), eq(x, peak), Softmax(self.axes)(x))
        return (self.kept(cotangents[0]) * shares,)

    def expand(self, x: Variable) -> Any:
        return log(self.total(self.weights(x))) + self.shift(x)


class Softmax(Normalizing):
    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((inputs[0].type.dtype, inputs[0].lengths),)

    def reference(self, x: Any) -> Any:
        _, shifted, total = self.shifted(x)
        return np.exp(shifted) / total

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        weighted = cotangents[0] * outputs[0]
        return (weighted - outputs[0] * self.kept(self.total(weighted)),)

    def expand(self, x: Variable) -> Any:
        return self.weights(x) * self.kept(1 / self.total(self.weights(x)))


class LogSoftmax(Normalizing):
    infer = Softmax.infer  # type: ignore[assignment]

    def reference(self, x: Any) -> Any:
        _, shifted, total = self.shifted(x)
        return shifted - np.log(total)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (g,) = cotangents
        return (g - Softmax(self.axes)(inputs[0]) * self.kept(self.total(g)),)

    def expand(self, x: Variable) -> Any:
        return x - self.kept(self.shift(x)) - self.kept(log(self.total(self.weights(x))))
