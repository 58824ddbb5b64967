"""Ops that find positions by comparing elements. Values follow from them by a gather.

NaN counts as larger than every number, as in NumPy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.graph.lengths import Length, Requirement, product, smaller
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Primitive, Result
from tenfold.ops.accumulate import Cumsum
from tenfold.ops.core import CoreOp
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import Flatnonzero, gather, scatter
from tenfold.ops.join import join
from tenfold.ops.logic import isnan, neq
from tenfold.ops.reduce import Any_, Sum
from tenfold.ops.shape import length_variable
from tenfold.ops.views import expand_dims, filled, reshape, specify_shape


def _exchange(scalars: Any, keys: Any, *others: Any) -> None:
    """Sort a few scalars in place by exchanging neighbours, which is stable. `others` follow."""
    for turn in range(len(keys)):
        for k in range(turn % 2, len(keys) - 1, 2):
            x, y = keys[k : k + 2]
            swaps = ~(x <= y) & (y <= y) if x.dtype[0] == "f" else x > y
            for row in (keys, *others):
                x, y = row[k : k + 2]
                row[k], row[k + 1] = scalars.select(swaps, y, x), scalars.select(swaps, x, y)


class Sort(CoreOp):
    """The last axis in order. It is made after differentiation, and so has no derivative."""

    signature = "(n)->(n)"

    def reference(self, x: Any) -> Any:
        return np.sort(x)

    def unrolled(self, scalars: Any, x: Any) -> Any:
        _exchange(scalars, x)
        return x


class Argsort(CoreOp):
    """The positions that sort the last axis. Equal elements keep their order."""

    signature = "(n)->(n)"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return ("int64",)

    def reference(self, x: Any) -> Any:
        return np.argsort(x, kind="stable")

    def unrolled(self, scalars: Any, x: Any) -> Any:
        positions = [scalars.constant(k, "int64") for k in range(len(x))]
        _exchange(scalars, x, positions)
        return positions

    def index_limit(self, node: Apply) -> Length:
        return node.inputs[0].lengths[-1]


class OrderRows(CoreOp):
    """The positions that sort rows as a dictionary would. Equal rows keep their order."""

    signature = "(n,k)->(n)"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return ("int64",)

    def reference(self, x: Any) -> Any:
        if not x.size:
            return np.broadcast_to(np.arange(x.shape[-2]), x.shape[:-1])
        return np.lexsort(np.moveaxis(x, -1, 0)[::-1])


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

    def expand(self, table: Variable, values: Variable) -> Any:
        if table.dtype[0] == "c":
            return None
        n, column = table.lengths[-1], expand_dims(values, [values.ndim])
        if isinstance(n, int) and n <= tuning.SHORT_AXIS:  # comparing with each joins a kernel
            if self.side == "left":
                precedes = ~(table >= column) & ~isnan(table)
            else:
                precedes = (table <= column) | isnan(column)
            return Sum((precedes.ndim - 1,))(cast(precedes, "int64"))
        if table.ndim > 1:
            return SearchEach(self.side)(table, column)[..., 0]
        places = SearchEach(self.side)(table, reshape(values, [product(values.lengths)]))
        return reshape(places, values.lengths)


@dataclass(frozen=True, eq=False, repr=False)
class SearchEach(CoreOp):
    """`Searchsorted` with a vector of values for each table, so that their searches can overlap."""

    side: Any

    signature = "(n),(k)->(k)"
    title = "searchsorted"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return ("int64",)

    def reference(self, table: Any, values: Any) -> Any:
        rows = table if table.ndim == 1 else table[..., None, :]
        return Searchsorted(self.side).reference(rows, values)

    def index_limit(self, node: Apply) -> Length:
        return node.inputs[0].lengths[-1] + 1


class Unique(Primitive):
    """Of the distinct items along the first axis, in sorted order: where each first occurs, which
    of them each item is, and how often each occurs."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ("int64", (None,)), ("int64", inputs[0].lengths[:1]), ("int64", (None,))

    def reference(self, x: Any) -> Any:
        _, first, inverse, counts = np.unique(x, True, True, True, axis=0 if x.ndim > 1 else None)
        return first, inverse.reshape(-1), counts

    def expand(self, x: Variable) -> Any:
        return None if x.dtype[0] == "c" else distinct(x)[1:]


def distinct(x: Variable) -> list[Variable]:
    """The distinct items along the first axis of `x`, followed by what `Unique` gives.

    In a vector all NaN are one item. Rows that hold NaN all differ, as in NumPy.
    """
    if x.dtype[0] == "c":
        found = Unique()(x)
        return [gather(x, found[:1]), *found]
    n = x.lengths[0]
    order = Argsort()(x) if x.ndim == 1 else OrderRows()(reshape(x, [n, product(x.lengths[1:])]))
    items = gather(x, [order])
    earlier, later = items[:-1], items[1:]
    differs = neq(earlier, later)
    differs = differs & ~isnan(earlier) if x.ndim == 1 else Any_(tuple(range(1, x.ndim)))(differs)
    is_first = specify_shape(join([filled([smaller(n, 1)], True, "bool"), differs]), [n])
    starts = Flatnonzero()(is_first)
    numbers = Cumsum(0)(cast(is_first, "int64")) - 1
    inverse = scatter(filled([n], 0, "int64"), [order], numbers)
    bounds = join([starts, expand_dims(length_variable(n), [0])])
    counts = specify_shape(bounds[1:], starts.lengths) - starts
    return [gather(items, [starts]), gather(order, [starts]), inverse, counts]
