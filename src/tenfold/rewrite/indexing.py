"""Slices, gathers and joins that come to something simpler.

The rules on slices and lengths stop, because each lowers one of these and raises none before it:

1. The lengths that are asked of derived values, and not of the axes that they are made of.
2. The bounds that are operands, and not settings. Folding lowers these two.
3. The ops between a slice and the inputs: a slice only ever moves towards those.
4. The axes of length 1 that a slice keeps, and then its entries that have another spelling.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Apply, Constant, Variable, constant, literal
from tenfold.graph.op import Primitive
from tenfold.ops.arithmetic import Add
from tenfold.ops.gather import Gather, Scatter, gather
from tenfold.ops.join import Join, join
from tenfold.ops.reduce import All, Any_, Sum
from tenfold.ops.shape import Range
from tenfold.ops.slicing import WHOLE, Run, SetSlice, Slice, Spec, set_slice, take_slice
from tenfold.ops.views import Broadcast, Diagonal, Reshape, Transpose, expand_dims, transpose
from tenfold.rewrite.broadcasting import padded
from tenfold.rewrite.patterns import number
from tenfold.rewrite.registry import canonicalize, rewrite
from tenfold.rewrite.updates import beneath

_MOST_SPLIT_PARTS = 64
_STARTS: WeakKeyDictionary[Apply, list[Any]] = WeakKeyDictionary()  # one join has many readers


def static_runs(value: Variable) -> list[Any] | None:
    """What a slice reads or writes on each axis, if all of it is static."""
    if None in value._0.type.shape or len(value.args) > (1 if type(value.op) is Slice else 2):
        return None
    runs: list[Run] = value.op.runs(value.node)
    return runs


def _entry(run: Any, length: Length) -> Any:
    """The one spelling of a static run."""
    start, step, size = run
    if size is None:
        return start
    if size == length and (step == 1 or size < 2):
        return WHOLE
    if size < 2:
        return (start, start + 1, 1) if size else (0, 0, 1)
    stop = start + step * (size - 1) + (1 if step > 0 else -1)
    return start, None if stop < 0 else stop, step


def _sliced(x: Variable, runs: Sequence[Any]) -> Variable:
    spec: Spec = tuple(map(_entry, runs, x.lengths))
    result: Variable = x if all(entry == WHOLE for entry in spec) else Slice(spec)(x)
    return result


@rewrite(Slice, stage=canonicalize)
def simplify_slice(value: Variable) -> Variable | None:
    """Equal slices get one spelling, and x[k:k + 1] is x[k][None]."""
    x, runs = value._0, static_runs(value)
    if runs is None:
        return x if all(entry == WHOLE for entry in value.op.spec) else None
    if 1 in value.type.shape:
        single = _sliced(x, [run._replace(size=None) if run.size == 1 else run for run in runs])
        return expand_dims(single, [k for k, n in enumerate(value.type.shape) if n == 1])
    if tuple(map(_entry, runs, x.lengths)) != value.op.spec or (
        x.type == value.type and (all(run.step == 1 for run in runs))
    ):
        return _sliced(x, runs)
    if 0 in value.type.shape:
        return None
    see_through = _SEE_THROUGH.get(type(x.op))
    return see_through(x, runs) if see_through else None


@rewrite(Slice, stage=canonicalize)
def row_before_reshape(value: Variable) -> Variable | None:
    """A reshape that keeps each row only restates their number, as for a loop that stops early."""
    x, *bounds = value.args
    if type(x.op) is not Reshape or not isinstance(value.op.spec[0], int):
        return None
    keeps_rows = x._0.ndim == x.ndim and x._0.lengths[1:] == x.lengths[1:]
    return value.op(x._0, *bounds) if keeps_rows and 0 not in x.type.shape else None


def _slice_of_slice(x: Variable, runs: list[Any]) -> Variable | None:
    inner, outer = static_runs(x), iter(runs)
    if inner is None:
        return None
    for axis, (start, step, size) in enumerate(inner):
        if size is not None:
            run = next(outer)
            inner[axis] = Run(start + step * run.start, step * run.step, run.size)
    return _sliced(x._0, inner)


def _slice_of_broadcast(x: Variable, runs: list[Any]) -> Variable:
    if not x._0.ndim:
        return x._0
    inner = padded(x._0, x.ndim)
    unit = [Run(0, 1, run.size and 1) if n == 1 else run for run, n in zip(runs, inner.lengths)]
    return _sliced(inner, unit)


def _slice_of_transpose(x: Variable, runs: list[Any]) -> Variable | None:
    if None in x._0.type.shape:
        return None
    by_axis = dict(zip(x.op.order, runs))
    inner = [by_axis.get(axis, Run(0, 1, None)) for axis in range(x._0.ndim)]
    kept = [axis for axis, run in enumerate(inner) if run.size is not None]
    order = [kept.index(axis) for axis in x.op.order if axis in kept]
    return transpose(_sliced(x._0, inner), order)


def _slice_of_join(x: Variable, runs: list[Any]) -> Variable | None:
    if x.node not in _STARTS:
        _STARTS[x.node] = x.op.starts(x.args)
    starts, axis = _STARTS[x.node], x.op.axis
    start, step, size = runs[axis]
    index = bisect_right(starts, start) - 1
    last = start + step * ((size or 1) - 1)
    if not starts[index] <= last < starts[index + 1] or None in x.args[index].type.shape:
        return None
    runs[axis] = Run(start - starts[index], step, size)
    return _sliced(x.args[index], runs)


def _slice_of_update(x: Variable, runs: list[Any]) -> Variable | None:
    if not x.op.add and static_runs(x) == runs:
        return x._1
    base = beneath(x, tuple(map(_entry, runs, x.lengths)))
    return None if base is x else _sliced(base, runs)


_SEE_THROUGH: dict[type, Callable[[Variable, list[Any]], Variable | None]] = {
    Slice: _slice_of_slice,
    Broadcast: _slice_of_broadcast,
    Transpose: _slice_of_transpose,
    Join: _slice_of_join,
    SetSlice: _slice_of_update,
}


@rewrite(SetSlice, stage=canonicalize)
def simplify_update(value: Variable) -> Any:
    """Writing everything is no update, and x[i] = x[i] + y adds in place."""
    x, y, *bounds = value.args
    op = value.op
    runs = static_runs(value)
    empty = runs is not None and any(run.size == 0 for run in runs)
    if (empty or (op.add and number(y) == 0)) and not value.node.requirements:
        return x
    if empty:
        return None
    spec = op.spec if runs is None else tuple(map(_entry, runs, x.lengths))
    if all(entry == WHOLE for entry in spec):
        return x + y if op.add else y
    if spec != op.spec:
        return SetSlice(spec, op.add)(x, y)
    if runs is not None and all(n == 1 or entry == WHOLE for entry, n in zip(spec, x.lengths)):
        kept = iter(range(x.ndim))
        y = transpose(
            padded(y, sum(entry == WHOLE for entry in spec)),
            [next(kept) if entry == WHOLE else None for entry in spec],
        )
        return x + y if op.add else y
    if not op.add and type(y.op) is Add:
        for old, more in (y.args, y.args[::-1]):
            if old.op == Slice(spec) and old.args == (x, *bounds):
                return SetSlice(spec, True)(x, more, *bounds)
    return None


def as_key(index: Variable, length: Length) -> int | slice | None:
    """An integer or slice that selects what `index` does, where it is certain to be in range."""
    if type(index.op) is Range and index.lengths[0] == length:
        return slice(None)
    if not isinstance(length, int):
        return None
    if type(index.op) is Range and isinstance(index.lengths[0], int):
        return slice(index.lengths[0]) if index.lengths[0] <= length else None
    if not isinstance(index, Constant) or index.ndim > 1 or not index.data.size:
        return None
    if index.data.min() < -length or index.data.max() >= length:
        return None
    return progression(index.data % length) if index.ndim else int(index.data)


def progression(positions: np.ndarray) -> slice | None:
    """The slice that selects these non-negative positions, if there is one."""
    step = int(positions[1] - positions[0]) if len(positions) > 1 else 1
    if not step or (np.diff(positions) != step).any():
        return None
    stop = int(positions[-1]) + (1 if step > 0 else -1)
    return slice(int(positions[0]), None if stop < 0 else stop, step)


@rewrite(Gather, Scatter, stage=canonicalize)
def index_by_range(value: Variable) -> Variable | None:
    """Constant indices in steps are a slice."""
    x, reads = value._0, type(value.op) is Gather
    indices = value.args[1 if reads else 2 :]
    if not all(index.fixed for index in indices):
        return None
    key = [as_key(index, length) for index, length in zip(indices, x.lengths)]
    if reads and x.ndim == len(key) == 2 and x.lengths[0] == x.lengths[1]:
        whole = slice(None), slice(0, x.lengths[0], 1)
        if key[0] in whole and key[1] in whole:
            return Diagonal()(x)  # type: ignore[no-any-return]
    if None in key or sum(index.ndim for index in indices) > 1:
        return None
    return take_slice(x, key) if reads else set_slice(x, key, value._1, value.op.add)


def _sliced_apart(value: Variable) -> Variable | None:
    """The array whose consecutive slices are the parts of this join."""
    axis, whole, end = value.op.axis, None, 0
    layer = (*range(axis), None, *range(axis, value.ndim - 1))
    for part in value.args:
        dropped = type(part.op) is Transpose and part.op.order == layer
        x = part._0 if dropped else part
        runs = static_runs(x) if type(x.op) is Slice and x._0.type == value.type else None
        if runs is None or (whole is not None and x._0 is not whole):
            return None
        wanted = [Run(0, 1, n) for n in value.lengths]
        wanted[axis] = Run(end, 1, None if dropped else part.lengths[axis])
        if runs != wanted:
            return None
        whole, end = x._0, end + part.type.shape[axis]  # type: ignore[operator]
    return whole


@rewrite(Join, stage=canonicalize)
def simplify_join(value: Variable) -> Variable | None:
    """Empty parts drop out. Equal numbers, and all the slices of one array, need no join."""
    axis, first = value.op.axis, number(value._0)
    if (whole := _sliced_apart(value)) is not None:
        return whole
    parts = [part for part in value.args if part.type.shape[axis] != 0]
    if parts and (len(parts) < len(value.args) or len(parts) == 1):
        return join(parts, axis)
    if first is not None and all(repr(number(part)) == repr(first) for part in parts):
        return literal(first, value.dtype)
    return _gathered_repeats(value)


def _gathered_repeats(value: Variable) -> Variable | None:
    """Many layers that repeat a few are gathered from those, so the code grows with the few."""
    axis, parts = value.op.axis, value.args
    if len(parts) <= _MOST_SPLIT_PARTS or any(part.type.shape[axis] != 1 for part in parts):
        return None
    places = {part: k for k, part in enumerate(dict.fromkeys(parts))}
    if 2 * len(places) > len(parts):
        return None
    others = [k for k in range(value.ndim) if k != axis]
    distinct = transpose(join(list(places), axis), [axis, *others])
    layers = gather(distinct, [constant([places[part] for part in parts])])
    return transpose(layers, [*range(1, axis + 1), 0, *range(axis + 1, value.ndim)])


@rewrite(Sum, All, Any_, stage=canonicalize)
def reduce_join(value: Variable) -> Variable | None:
    """A reduction along a join combines those of its parts."""
    x = value._0
    if type(x.op) is not Join or x.op.axis not in value.op.axes or len(x.args) > _MOST_SPLIT_PARTS:
        return None
    combine = Primitive.by_name[value.op.combine]()
    total: Variable = value.op(x._0)
    for part in x.args[1:]:
        total = combine(total, value.op(part))
    return total
