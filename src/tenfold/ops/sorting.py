"""Ops that find positions by comparing elements. Values follow from them by a gather.

NaN counts as larger than every number, as in NumPy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Primitive, Result
from tenfold.ops.core import CoreOp


class Argsort(CoreOp):
    """The positions that sort the last axis. Equal elements keep their order."""

    signature = "(n)->(n)"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return ("int64",)

    def reference(self, x: Any) -> Any:
        return np.argsort(x, kind="stable")


@dataclass(frozen=True, eq=False, repr=False)
class Searchsorted(CoreOp):
    """Where a value would go in a sorted vector: to the "left" or "right" of its equals."""

    side: Any

    signature = "(n),()->()"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return ("int64",)

    def reference(self, table: Any, values: Any) -> Any:
        if table.ndim == 1:
            return np.searchsorted(table, values, self.side)
        search = np.vectorize(np.searchsorted, ["int64"], excluded={2}, signature=self.signature)
        return search(table, values, self.side)


class Unique(Primitive):
    """Of the distinct items along the first axis, in sorted order: where each first occurs, which
    of them each item is, and how often each occurs."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ("int64", (None,)), ("int64", inputs[0].lengths[:1]), ("int64", (None,))

    def reference(self, x: Any) -> Any:
        _, first, inverse, counts = np.unique(x, True, True, True, axis=0 if x.ndim > 1 else None)
        return first, inverse.reshape(-1), counts
