"""The ops that only plans hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.core import CoreOp
from tenfold.ops.elementwise import Elementwise


class Copy(Elementwise):
    """The same values in memory of their own."""

    def converted(self, operands: Sequence[Any]) -> list[Variable]:
        return list(operands)

    def reference(self, x: Any) -> Any:
        return np.array(x, order="C")


class MatmulAdd(CoreOp):
    """`c + alpha * a @ b`, which BLAS accumulates into `c` where nothing else needs it."""

    signature = "(m,k),(k,n),(m,n),()->(m,n)"
    title = "dot"
    may_overwrite = {0: [2]}

    def reference(self, a: Any, b: Any, c: Any, alpha: Any) -> Any:
        return c + alpha * (a @ b)
