"""Many like expressions become one expression over a new leading axis.

Code written with Python loops gives thousands of scalar nodes that differ only in an index or a
constant. A column is one such position across all of them. The work is linear in their size.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from tenfold.graph.nodes import Constant, Variable
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.gather import gather
from tenfold.ops.join import Join, join, stack
from tenfold.ops.reduce import Reduce
from tenfold.ops.slicing import WHOLE, Slice, python_key, take_slice
from tenfold.ops.views import Transpose, broadcast_to, expand_dims, transpose
from tenfold.rewrite.folding import as_constant, known_value
from tenfold.rewrite.indexing import progression
from tenfold.rewrite.patterns import size
from tenfold.rewrite.registry import canonicalize, rewrite

FEWEST_ALIKE = 4
_DEEPEST = 40

Column: TypeAlias = tuple[Variable, ...]


def likeness(x: Variable) -> Any:
    """Equal for variables that may be worth stacking."""
    if type(x.op) is Slice:
        return x.type, x._0
    if isinstance(x.op, Elementwise | Reduce):
        return x.op, *(likeness(a) if type(a.op) is Slice else (a.type, type(a.op)) for a in x.args)
    return x.type, isinstance(x, Constant)


class _Refusal(Exception):
    """The column at `depth` cannot be one expression, as when its items feed one another."""

    def __init__(self, depth: int) -> None:
        self.depth = depth


class _Stacker:
    """Builds the stack of each column. One that all items share has a leading length of 1."""

    def __init__(self) -> None:
        self.saved = 0  # columns that became one node, less those that need a join
        self.unlike: Column = ()  # the first column whose items did not match
        self._done: dict[Column, Variable] = {}
        self._above: dict[Variable, int] = {}

    def column(self, items: Column, depth: int) -> Variable:
        if items not in self._done:
            self._done[items] = self._stacked(items, depth)
        return self._done[items]

    def _stacked(self, items: Column, depth: int) -> Variable:
        first = items[0]
        if all(item is first for item in items):
            return expand_dims(first, [0])
        if depth > _DEEPEST or any(item.type != first.type for item in items):
            self.unlike = self.unlike or items
            raise _Refusal(0)
        for item in items:
            if item in self._above:
                raise _Refusal(self._above[item])
        if all(known_value(item) is not None for item in items):
            return as_constant(np.stack([known_value(item) for item in items]))
        result = _picked(items)
        if result is None and isinstance(first.op, Elementwise | Reduce | Transpose):
            result = self._batched(items, depth)
        if result is not None:
            self.saved += 1
            return result
        self.unlike = self.unlike or items
        if size(first) > 1 and not all(item.fixed for item in items):
            raise _Refusal(0)  # copying arrays together costs more than their loops do
        self.saved -= 1
        return stack(items)

    def _batched(self, items: Column, depth: int) -> Variable | None:
        op, rank = items[0].op, items[0].ndim
        if any(item.op != op for item in items):
            return None
        saved = self.saved
        self._above.update(dict.fromkeys(items, depth))
        try:
            columns = [self.column(c, depth + 1) for c in zip(*(item.args for item in items))]
        except _Refusal as refusal:
            if refusal.depth < depth or not depth:
                raise
            self.saved = saved
            return None
        finally:
            for item in items:
                self._above.pop(item, None)
        if type(op) is Transpose:
            return transpose(columns[0], [0, *(None if k is None else k + 1 for k in op.order)])
        result: Variable
        if isinstance(op, Reduce):
            result = type(op)(tuple(axis + 1 for axis in op.axes))(columns[0])
        else:
            result = op(*(expand_dims(x, range(1, rank + 2 - x.ndim)) for x in columns))
        return result


def _picked(items: Column) -> Variable | None:
    """The stack of slices of one array that differ only in their integer indices."""
    first = items[0]
    if any(type(x.op) is not Slice or x.args != first.args[:1] for x in items):
        return None
    source, entries = first._0, list(zip(*(item.op.spec for item in items)))
    axes = [axis for axis, column in enumerate(entries) if len(set(column)) > 1]
    if not axes or any(not isinstance(entry, int) for axis in axes for entry in entries[axis]):
        return None
    rest = [axis for axis in range(source.ndim) if axis not in axes]
    moved = transpose(source, axes + rest)
    moved = take_slice(
        moved, python_key((*[WHOLE] * len(axes), *(entries[k][0] for k in rest)), ())
    )
    positions = [np.array(entries[axis], "int64") for axis in axes]
    static = isinstance(moved.lengths[0], int) and len(axes) == 1 and positions[0].min() >= 0
    if static and (key := progression(positions[0])):
        return take_slice(moved, [key])
    return gather(moved, [as_constant(column) for column in positions])


def stacked(items: Sequence[Variable], splits: int = 3) -> list[tuple[int, Variable | None]]:
    """Runs of like `items`: how many, and their stack as one expression if that takes fewer nodes.

    A few items often differ from the rest deep down, where a factor was 0 or 1. They are set apart.
    """
    if len(items) < FEWEST_ALIKE:
        return [(len(items), None)]
    stacker = _Stacker()
    with suppress(_Refusal):
        result = stacker.column(tuple(items), 0)
        if type(result.op) is not Join and stacker.saved >= 0:
            return [(len(items), broadcast_to(result, (len(items), *items[0].lengths)))]
    if not stacker.unlike or not splits:
        return [(len(items), None)]
    groups = groupby(zip(items, stacker.unlike), lambda pair: likeness(pair[1]))
    return [run for _, group in groups for run in stacked([x for x, _ in group], splits - 1)]


def _item(part: Variable, axis: int) -> Variable | None:
    """What a part of a join holds, if it is one layer along `axis`."""
    if part.type.shape[axis] != 1:
        return None
    if (data := known_value(part)) is not None:
        return as_constant(data.squeeze(axis))
    if type(part.op) is Transpose and part.op.order[axis] is None:
        return transpose(part._0, part.op.order[:axis] + part.op.order[axis + 1 :])
    return None


@rewrite(Join, stage=canonicalize)
def stack_like_parts(value: Variable) -> Variable | None:
    """stack([f(x[0]), f(x[1]), ...]) is f(x)."""
    if len(value.args) < FEWEST_ALIKE:
        return None
    axis = value.op.axis
    parts: list[Variable] = []
    layers = [(part, _item(part, axis)) for part in value.args]
    for kind, group in groupby(layers, lambda pair: None if pair[1] is None else likeness(pair[1])):
        old, items = zip(*group)
        start = 0
        for count, whole in stacked(items) if kind else [(len(old), None)]:
            if whole is None:
                parts += old[start : start + count]
            else:
                order = [*range(1, axis + 1), 0, *range(axis + 1, whole.ndim)]
                parts.append(transpose(whole, order))
            start += count
    return join(parts, axis) if len(parts) < len(value.args) else None
