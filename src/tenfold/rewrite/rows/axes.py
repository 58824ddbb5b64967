"""Which values are computed row by row, and the same computation over other rows.

A value is *row-wise* along an axis if each row follows from that row of some operands, and from the
whole of the others, by one formula. Walks are iterative, and meet each value once.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from tenfold.data import ask
from tenfold.graph.nodes import Variable, literal
from tenfold.ops.accumulate import Accumulate
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.core import CoreOp, Matmul
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.gather import Gather, Scatter, gather, selected
from tenfold.ops.join import Join
from tenfold.ops.linalg.triangular import SolveTriangular
from tenfold.ops.reduce import ArgExtreme, OverAxes
from tenfold.ops.shape import Range, iota
from tenfold.ops.slicing import WHOLE, SetSlice, Slice
from tenfold.ops.views import Broadcast, Reshape, Transpose, expand_dims, reshape, transpose


class Along(NamedTuple):
    """A variable of static shape, and the axis along which its rows lie."""

    variable: Variable
    axis: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variable.type.shape  # type: ignore[return-value]

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.shape[self.axis]

    @property
    def width(self) -> int:
        """The number of elements in one row."""
        return prod(self.shape) // self.count

    def resized(self, count: int) -> tuple[int, ...]:
        return (*self.shape[: self.axis], count, *self.shape[self.axis + 1 :])

    def rows_first(self) -> Variable:
        others = (k for k in range(self.variable.ndim) if k != self.axis)
        return transpose(self.variable, [self.axis, *others])

    def rows_back(self, x: Variable, depth: int = 0) -> Variable:
        """Undoes `rows_first` on `x`, behind `depth` leading axes."""
        order = [k for k in range(x.ndim) if k != depth]
        order.insert(depth + self.axis, depth)
        return transpose(x, order)

    def aligned(self, vector: Variable) -> Variable:
        """One number for each row, with the axes to broadcast against this value."""
        return expand_dims(vector, range(1, self.variable.ndim - self.axis))

    def at(self, rows: Variable) -> Variable:
        return self.rows_back(gather(self.rows_first(), [rows]))


Operands = Sequence[Along | None]  # for each input of a node. None is one that has no rows


def is_plain(x: Variable) -> bool:
    """Whether `x` is a tensor that has a static shape, and some elements."""
    return all(getattr(x.type, "shape", (None,)))


def broadcast_along(x: Variable, axis: int, rank: int) -> Along | None:
    """The rows of `x`, if it has any along `axis` once it is broadcast to `rank` axes."""
    own = axis - rank + x.ndim
    return Along(x, own) if own >= 0 and x.type.shape[own] != 1 else None


class Rows:
    """The row-wise structure of one graph, worked out as it is asked for."""

    def __init__(self) -> None:
        self._operands: dict[Along, Operands | None] = {}

    def operands(self, item: Along) -> Operands | None:
        """Where the rows of `item` come from, or None if it is not computed row by row."""
        if item not in self._operands:
            node = item.variable.owner
            suits = node and not node.op.opaque and node.op.foldable and len(node.outputs) == 1
            suits = suits and all(map(is_plain, item.variable.args))
            self._operands[item] = _operands(*item) if suits else None
        return self._operands[item]

    def sources(self, item: Along) -> list[Along]:
        return [x for x in self.operands(item) or () if x]

    def walk(
        self, item: Along, done: Container[Along], stops: Callable[[Along], Any] | None = None
    ) -> list[Along]:
        """`item` and the rows behind it, sources first, without those that are `done`."""
        order, seen, stack = [], set(), [(item, False)]
        while stack:
            x, is_ready = stack.pop()
            if is_ready:
                order.append(x)
            elif x not in done and x not in seen:
                seen.add(x)
                stack.append((x, True))
                if not (stops and stops(x)):
                    stack += ((source, False) for source in reversed(self.sources(x)))
        return order

    def rebuilt(self, item: Along, count: int, value: Callable[[Along], Variable]) -> Variable:
        """The op of `item` over `count` rows, which `value` gives for each of its sources."""
        node, operands = item.variable.node, self.operands(item) or ()
        inputs = [value(x) if x else given for x, given in zip(operands, node.inputs)]
        kind = type(node.op)
        if kind is Broadcast or kind is Reshape:
            inputs[1 + item.axis] = literal(count, "int64")
        elif (kind is Gather or kind is Scatter) and operands[0] and operands[0].axis == 0:
            position = 1 + (kind is Scatter)
            shape = [1 if n == 1 else count for n in inputs[position].type.shape]
            inputs[position] = reshape(iota(count), shape)
        return node.op.remake(node, inputs).out  # type: ignore[no-any-return]


class Picked:
    """Values at some of their rows, computed from those rows of the data alone.

    Attributes:
        values: Those made so far. One that is put here beforehand stands for the real one.
    """

    def __init__(self, rows: Rows, positions: Variable) -> None:
        self.rows, self.positions = rows, positions
        self.count: int = positions.type.shape[0]  # type: ignore[assignment]
        self.values: dict[Along, Variable] = {}

    def __call__(self, item: Along) -> Variable:
        for x in self.rows.walk(item, self.values):
            if self.rows.operands(x) is None:
                self.values[x] = x.at(self.positions)
            else:
                self.values[x] = self.rows.rebuilt(x, self.count, self.values.__getitem__)
        return self.values[item]


def _operands(x: Variable, axis: int) -> Operands | None:
    op, kind, rest = x.op, type(x.op), [None] * (len(x.args) - 1)
    if isinstance(op, Elementwise) or kind is Broadcast or kind is CheckAndRaise:
        return [broadcast_along(operand, axis, x.ndim) for operand in x.args]
    if kind is Transpose:
        return [Along(x._0, op.order[axis])]
    if kind is Reshape:
        own = _same_axis(Along(x, axis), x._0)
        return own and [own, *rest]
    if isinstance(op, OverAxes | ArgExtreme):
        axes = (op.axis,) if kind is ArgExtreme else op.axes  # type: ignore[union-attr]
        if x.ndim == x._0.ndim:
            return None if axis in axes else [Along(x._0, axis)]
        return [Along(x._0, [k for k in range(x._0.ndim) if k not in axes][axis])]
    if isinstance(op, Accumulate | Join):
        return None if axis == op.axis else [Along(part, axis) for part in x.args]
    if kind is Slice or kind is SetSlice:
        return _sliced(x, axis)
    if kind is Gather:
        return _gathered(x, axis)
    if kind is Scatter:
        return _scattered(x, axis)
    return _core_operands(x, axis) if isinstance(op, CoreOp) else None


def _same_axis(item: Along, x: Variable) -> Along | None:
    before = prod(item.shape[: item.axis])
    axes = (Along(x, k) for k in range(x.ndim))
    return next(
        (y for y in axes if y.count == item.count and prod(y.shape[: y.axis]) == before), None
    )


def _sliced(x: Variable, axis: int) -> Operands | None:
    kept = [k for k, entry in enumerate(x.op.spec) if not isinstance(entry, int)]
    own = kept[axis] if type(x.op) is Slice else axis
    if x.op.spec[own] != WHOLE or len(x.args) > len(x.op.operands(x.node)):
        return None
    written = (broadcast_along(y, kept.index(own), len(kept)) for y in x.args[1:])
    return [Along(x._0, own), *written]


def _gathered(x: Variable, axis: int) -> Operands | None:
    array, *indices = x.args
    rank = max(index.ndim for index in indices)
    if axis >= rank:
        return [Along(array, axis - rank + len(indices)), *[None] * len(indices)]
    along = [broadcast_along(index, axis, rank) for index in indices]
    if len(indices) > 1 and _counts_rows(along[0], array):
        return [Along(array, 0), None, *along[1:]]
    return [None, *along]


def _scattered(x: Variable, axis: int) -> Operands | None:
    array, y, *indices = x.args
    rank, whole = max(index.ndim for index in indices), len(selected(array, indices, []))
    if axis >= len(indices):
        written = broadcast_along(y, axis - len(indices) + rank, whole)
        return [Along(array, axis), written, *[None] * len(indices)]
    own = next((k for k, n in enumerate(indices[0].type.shape) if n != 1), None)
    if axis or own is None or len(indices) == 1 or not _counts_rows(Along(indices[0], own), array):
        return None
    own += rank - indices[0].ndim
    others = (broadcast_along(index, own, rank) for index in indices[1:])
    return [Along(array, 0), broadcast_along(y, own, whole), None, *others]


def is_counting(index: np.ndarray) -> bool:
    flat = index.ravel()
    return bool(flat[-1] == len(flat) - 1 and (flat == np.arange(len(flat))).all())


def _counts_rows(index: Along | None, array: Variable) -> bool:
    """Whether each row of the index names that very row of the array, as in `p[arange(n), y]`."""
    if index is None or index.width != 1 or index.count != array.type.shape[0]:
        return False
    x = index.variable
    while type(x.op) is Transpose:
        x = x._0
    return type(x.op) is Range or bool(ask(is_counting, x))


def _core_operands(x: Variable, axis: int) -> Operands | None:
    op, kind = x.op, type(x.op)
    rank = op.batch_rank(x.node)
    if axis < rank:
        pairs = zip(x.args, op.core_axes[0])
        return [broadcast_along(operand, axis, rank + len(core)) for operand, core in pairs]
    if kind is Matmul and axis == rank:
        return [Along(x._0, x._0.ndim - 2), None]
    if (kind is Matmul or kind is SolveTriangular) and axis == rank + 1:
        return [None, Along(x._1, x._1.ndim - 1)]
    return None
