"""Products of a vector with a constant sparse matrix that the set-up program has laid out.

Where rows go in *slices* of `tuning.SLICE_ROWS`, one to a lane, padding has the value 0, reads a
zero that ends the vector, and writes to one more place that ends the result. Only rules make these
ops, after differentiation, and from indices that are in range: native code checks none.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Primitive, Result
from tenfold.ops.sparse import decompressed


@dataclass(frozen=True, eq=False, repr=False)
class LaidOutProduct(Primitive):
    """The first input is the vector, and the result has `length` elements."""

    length: int

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((inputs[0].dtype, (self.length,)),)

    def _summed(self, places: Any, terms: Any) -> Any:
        places, terms = np.broadcast_arrays(places, terms)
        return np.bincount(places.ravel(), terms.ravel(), self.length)


@dataclass(frozen=True, eq=False, repr=False)
class SlicedProduct(LaidOutProduct):
    """Rows of like length side by side: `x, bounds, rows, columns`, and `values` unless all are 1.

    The slice `s` adds to `rows[s]` its terms from `bounds[s]` to `bounds[s + 1]`. With `paired`,
    each of `columns` holds the indices of two lanes, the first in its lower 16 bits.
    """

    paired: bool

    def reference(self, x: Any, bounds: Any, rows: Any, columns: Any, *values: Any) -> Any:
        if self.paired:
            columns = np.stack([columns & 0xFFFF, columns >> 16], -1).reshape(len(columns), -1)
        terms = x[columns] * values[0] if values else x[columns]
        return self._summed(rows[decompressed(bounds, len(terms))], terms[: bounds[-1]])


@dataclass(frozen=True, eq=False, repr=False)
class GroupedProduct(LaidOutProduct):
    """Rows that have the same columns side by side: `x, bounds, rows, columns, values`.

    The slices from `bounds[g]` to `bounds[g + 1]` all have `columns[g]`. The axes of `values` are
    the slice, the column and the lane. With `transposed`, the product is with the transpose.
    """

    transposed: bool

    def reference(self, x: Any, bounds: Any, rows: Any, columns: Any, values: Any) -> Any:
        places = rows[: bounds[-1], None], columns[decompressed(bounds, len(rows)), :, None]
        written, read = places[::-1] if self.transposed else places
        return self._summed(written, values[: bounds[-1]] * x[read])


@dataclass(frozen=True, eq=False, repr=False)
class RunProduct(LaidOutProduct):
    """Runs of rows that have the same columns: `x, bounds, columns`, and `values` unless all are 1.

    The rows from `bounds[g]` to `bounds[g + 1]` all have `columns[g]`, and `values` has a row for
    each of those. No vector is padded: a column that is out of range counts for nothing.
    """

    transposed: bool

    def reference(self, x: Any, bounds: Any, columns: Any, *values: Any) -> Any:
        places = columns[decompressed(bounds, bounds[-1])].T
        weights = values[0] if values else 1
        if self.transposed:
            return self._summed(places, weights * x)[: self.length]
        return (weights * np.append(x, 0)[places]).sum(0)
