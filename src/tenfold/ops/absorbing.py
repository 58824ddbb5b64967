"""A product in which zero absorbs infinity, for the chain rule where those two can meet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.graph.op import Cotangents
from tenfold.ops.elementwise import Floating, Partials
from tenfold.ops.logic import eq, switch


class AbsorbingMul(Floating):
    """x * y, but zero wherever either is.

    It is an op because the same `switch` would have no slope at zero.
    """

    arity = 2

    def reference(self, x: Any, y: Any) -> Any:
        return np.where((x == 0) | (y == 0), 0, x * y)

    def partials(self, x: Variable, y: Variable, out: Variable) -> Partials:
        return y, x

    def pullback(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], cotangents: Sequence[Any]
    ) -> Cotangents:
        (x, y), (g,) = inputs, cotangents
        return self(g, y), self(g, x)

    def expand(self, x: Variable, y: Variable) -> Any:
        return switch(eq(x, 0) | eq(y, 0), 0, x * y)


absorbing_mul = AbsorbingMul()
