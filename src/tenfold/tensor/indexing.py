"""NumPy's indexing, for reading and for writing.

A key is read once into a `Lookup`: a few steps, each one primitive that reads a part and one
that writes it back, and then an order for the axes. So reading and writing cannot disagree.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenfold.graph.lengths import larger
from tenfold.graph.nodes import Constant, Variable, constant
from tenfold.ops import views
from tenfold.ops.arithmetic import maximum, minimum, sign
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import Flatnonzero, Gather, gather, scatter
from tenfold.ops.logic import neq, switch
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.slicing import Slice, python_key, set_slice, take_slice
from tenfold.tensor.checks import required
from tenfold.tensor.conversion import as_tensor_variable, known, operand, with_rank
from tenfold.tensor.shapes import axis_lengths, identity

__all__ = ["inc_subtensor", "set_subtensor", "slice_at_axis"]

_WHOLE = slice(None)


class _Region(NamedTuple):
    """Integers, and slices with constant steps."""

    key: Sequence[Any]

    def read(self, x: Variable) -> Variable:
        return take_slice(x, self.key)

    def write(self, x: Variable, y: Variable, add: bool) -> Variable:
        return set_slice(x, self.key, y, add)


class _Picks(NamedTuple):
    """Integer arrays, by the axis that they index. Their own axes come first in the part."""

    indices: dict[int, Any]

    def order(self, x: Variable) -> list[int]:
        return [*self.indices, *(k for k in range(x.ndim) if k not in self.indices)]

    def read(self, x: Variable) -> Variable:
        return gather(views.transpose(x, self.order(x)), list(self.indices.values()))

    def write(self, x: Variable, y: Variable, add: bool) -> Variable:
        order = self.order(x)
        written = scatter(views.transpose(x, order), list(self.indices.values()), y, add)
        return views.transpose(written, map(order.index, range(x.ndim)))


class Lookup(NamedTuple):
    """What a key selects: `steps` applied to `source` in turn, and then the axes put in `order`."""

    source: Variable
    steps: list[_Region | _Picks]
    order: list[int | None]


def index(x: Any, key: Any) -> Variable:
    """`x[key]`, as NumPy means it. The key may hold variables wherever it may hold numbers."""
    x, items = as_tensor_variable(x), _items(key)
    part = _of_shape(x, key)
    if part is None:
        source, steps, order = _selection(x, items)
        for step in steps:
            source = step.read(source)
        part = views.transpose(source, order)
        part = identity(x) if part is x else part
    vars(part)["_indexed"] = x, tuple(items)  # for `set_subtensor`, which is given only the part
    return part


def _of_shape(x: Variable, key: Any) -> Variable | None:
    """One entry of a shape, taken from the array itself."""
    array = vars(x).get("_shape_of")
    if array is None or type(key) is not int or not -array.ndim <= key < array.ndim:
        return None
    return axis_lengths(array)[key]


def write(x: Any, key: Any, y: Any, add: bool = False) -> Variable:
    """A copy of `x` with `y` written to `x[key]`, or added to it once for each time it is named."""
    x, items = as_tensor_variable(x), _items(key)
    y = cast(operand(y), x.dtype)
    if len(items) == 1 and _is_mask(items[0]) and y.ndim <= x.ndim - items[0].ndim:
        return _write_under_mask(x, items[0], y, add)
    source, steps, order = _selection(x, items)
    if any(n not in (1, None) for n in y.type.shape[: max(y.ndim - len(order), 0)]):
        raise ValueError(f"cannot write {y!r}, of {y.type}, to a part with {len(order)} axes")
    if y.ndim > len(order) or (y.ndim and order != list(range(len(order)))):
        rank = len(order) - order.count(None)
        y = views.transpose(with_rank(y, len(order)), map(order.index, range(rank)))
    wholes = [source]
    for step in steps[:-1]:
        wholes.append(step.read(wholes[-1]))
    for step, whole in zip(steps[::-1], wholes[::-1]):
        y, add = step.write(whole, y, add), False
    return views.reshape(y, x.lengths) if source.ndim > x.ndim else y


def _write_under_mask(x: Variable, mask: Variable, y: Variable, add: bool) -> Variable:
    """The same value goes to every place, so the places need not be found or counted."""
    mask = views.expand_dims(_fitted(mask, x, 0), range(mask.ndim, x.ndim))
    y = views.broadcast_to(y, x.lengths[x.ndim - y.ndim :])
    result: Variable = switch(mask, x + y if add else y, x)
    return result


def _items(key: Any) -> list[Any]:
    return [_item(item) for item in (key if isinstance(key, tuple) else (key,))]


def _item(item: Any) -> Any:
    """None, Ellipsis, a slice, a Python integer, or a variable of integers or booleans."""
    if item is None or item is Ellipsis or type(item) is int:
        return item
    if isinstance(item, slice):
        return slice(known(item.start), known(item.stop), known(item.step))
    empty = isinstance(item, list | tuple | range) and not item
    variable = as_tensor_variable(np.zeros(0, "int64") if empty else item)
    if variable.dtype != "bool" and "int" not in variable.dtype:
        raise IndexError(f"an index holds integers or booleans, but {item!r} is {variable.type}")
    return known(variable)


def _is_mask(item: Any) -> bool:
    return isinstance(item, Variable) and item.dtype == "bool"


def _fitted(mask: Variable, x: Variable, axis: int) -> Variable:
    """`mask`, required to have the lengths of the axes of `x` that it covers."""
    covered = x.type.shape[axis : axis + mask.ndim]
    if any(None not in pair and pair[0] != pair[1] for pair in zip(mask.type.shape, covered)):
        raise IndexError(f"a mask of {mask.type} does not fit axis {axis} of {x!r}, of {x.type}")
    return views.specify_shape(mask, x.lengths[axis : axis + mask.ndim])


def true_positions(mask: Variable) -> list[Variable]:
    """The indices, along each axis, of the elements that are not zero."""
    if isinstance(mask, Constant):
        return [constant(positions) for positions in np.nonzero(mask.data)]
    rest, found = Flatnonzero()(cast(mask, "bool")), []
    for length in map(length_variable, mask.lengths[:0:-1]):
        found.append(rest % length)
        rest = rest // length
    return [rest, *found[::-1]]


def _selection(x: Variable, items: list[Any]) -> Lookup:
    # Where the arrays' axes go is settled by the key as written: even an empty `...` parts them.
    picking = [k for k, item in enumerate(items) if isinstance(item, int | Variable)]
    together = not picking or picking[-1] - picking[0] < len(picking)
    x, items = _spelled_out(x, items)
    any_arrays = any(isinstance(item, Variable) for item in items)

    region: list[Any] = []
    strided: dict[int, Variable] = {}
    picked: dict[int, Any] = {}
    result: list[int | None] = []  # the axes that remain, numbered as they are after the region
    axis, place = 0, None
    for item in items:
        if item is None:
            result.append(None)
        elif isinstance(item, int) and not any_arrays:
            region.append(item)
        else:
            if not isinstance(item, slice):
                picked[axis] = item
                place = len(result) if place is None else place
                item = _WHOLE
            else:
                result.append(axis)
                if not isinstance(item.step, int | None):
                    strided[axis] = _stride(item, x.lengths[len(region)])
                    item = _WHOLE
            region.append(item)
            axis += 1

    steps: list[_Region | _Picks] = []
    if any(map(_narrows, region)) or not (strided or picked):
        steps.append(_Region(region))
    current = list(range(axis))
    for moved, positions in strided.items():
        steps.append(_Picks({current.index(moved): positions}))
        current.sort(key=lambda k: k != moved)
    if picked:
        steps.append(_Picks({current.index(k): indices for k, indices in picked.items()}))
        rank = max(getattr(indices, "ndim", 0) for indices in picked.values())
        gained = list(range(axis, axis + rank))
        current = gained + [k for k in current if k not in picked]
        place = place if together else 0
        result[place:place] = gained
    return Lookup(x, steps, [None if k is None else current.index(k) for k in result])


def _narrows(item: Any) -> bool:
    return isinstance(item, int) or any(n is not None for n in (item.start, item.stop, item.step))


def _spelled_out(x: Variable, items: list[Any]) -> tuple[Variable, list[Any]]:
    """An equal key with no Ellipsis or mask, and with one item for each axis."""
    used = sum(
        item.ndim if _is_mask(item) else item is not None and item is not Ellipsis for item in items
    )
    ellipses = sum(item is Ellipsis for item in items)
    if used > x.ndim:
        raise IndexError(f"too many indices: {used} for the {x.ndim} axes of {x!r}")
    if ellipses > 1:
        raise IndexError("an index can hold only one ellipsis")
    spelled: list[Any] = []
    axis = 0
    for item in items if ellipses else [*items, Ellipsis]:
        if item is Ellipsis:
            new: list[Any] = [_WHOLE] * (x.ndim - used)
        elif not _is_mask(item):
            new = [item]
        elif not item.ndim:  # it selects all or none of a new axis
            x, used = views.expand_dims(x, [axis]), used + 1
            new = true_positions(views.expand_dims(item, [0]))
        else:
            fitted = _fitted(item, x, axis)
            new = true_positions(item if isinstance(item, Constant) else fitted)
            if isinstance(item, Constant):
                lengths = (*x.lengths[:axis], *item.lengths, *x.lengths[axis + item.ndim :])
                x = views.specify_shape(x, lengths)
        spelled += new
        axis += 0 if item is None else len(new)
    return x, spelled


def _stride(item: slice, length: Any) -> Variable:
    """The positions that a slice with a symbolic step selects."""
    n, step = length_variable(length), length_variable(item.step)
    step = required(step, neq(step, 0), "a slice's step cannot be zero")
    low = minimum(sign(step), 0)
    high = n + low

    def end(given: Any, forward: Variable, backward: Variable) -> Any:
        if given is None:
            return switch(step > 0, forward, backward)
        given = length_variable(given)
        return minimum(maximum(switch(given < 0, given + n, given), low), high)

    start, stop = end(item.start, low, high), end(item.stop, high, low)
    count = -((start - stop) // step)
    positions: Variable = start + step * iota(larger(count.as_length, 0))
    return positions


def _whole_and_key(part: Any) -> tuple[Variable, Any]:
    if isinstance(part, Variable) and "_indexed" in vars(part):
        whole, key = vars(part)["_indexed"]
        return whole, key
    op = getattr(part, "op", None)  # a copy of the graph has only its nodes
    if isinstance(op, Slice):
        return part.args[0], python_key(op.spec, part.args[1:])
    if isinstance(op, Gather):
        return part.args[0], part.args[1:]
    raise TypeError(f"expected the result of indexing, such as x[1:], but got {part!r}")


def set_subtensor(x: Variable, y: Any) -> Variable:
    """Given `x = whole[key]`, a copy of `whole` with `y` in that part."""
    return write(*_whole_and_key(x), y)


def inc_subtensor(
    x: Variable, y: Any, *, set_instead_of_inc: bool = False, ignore_duplicates: bool = False
) -> Variable:
    """Given `x = whole[key]`, a copy of `whole` with `y` added to that part.

    A position that is named twice gains twice, as in `np.add.at`, unless `ignore_duplicates`.
    """
    if ignore_duplicates and not set_instead_of_inc:
        return set_subtensor(x, x + y)
    return write(*_whole_and_key(x), y, add=not set_instead_of_inc)


def slice_at_axis(sl: slice, axis: int) -> tuple[Any, ...]:
    """The index that applies `sl` to one axis, and leaves the others whole."""
    return (*[_WHOLE] * axis, sl, ...) if axis >= 0 else (..., sl, *[_WHOLE] * (-1 - axis))
