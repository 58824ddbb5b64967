"""Putting arrays together, and taking them apart."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from tenfold.graph import lengths
from tenfold.graph.nodes import Variable
from tenfold.ops import join as joins
from tenfold.ops import views
from tenfold.ops.slicing import along, take_slice
from tenfold.tensor.conversion import (
    Axes,
    as_length,
    as_tensor_variable,
    entries,
    one_axis,
    promoted,
)
from tenfold.tensor.shapes import join_dims, shape, specify_shape, split_dims

__all__ = [
    "concat_with_broadcast", "concatenate", "horizontal_stack", "join", "pack", "split", "stack",
    "stacklists", "unpack", "vertical_stack",
]  # fmt: skip


def _parts(arrays: Any) -> list[Variable]:
    parts = list(arrays)
    if not parts:
        raise ValueError("there must be at least one array to join")
    return promoted(*parts)


def concatenate(tensor_list: Sequence[Any], axis: int | None = 0) -> Variable:
    """The arrays end to end along `axis`, or flattened and end to end for None."""
    parts = _parts(tensor_list)
    if axis is None:
        return joins.join([join_dims(part) for part in parts])
    if not parts[0].ndim:
        raise TypeError(f"cannot concatenate the scalar {parts[0]!r}; stack takes scalars")
    return joins.join(parts, one_axis(axis, parts[0].ndim))


def join(axis: int, *tensors_list: Any) -> Variable:
    """`concatenate`, with the axis first."""
    return concatenate(tensors_list, axis)


def concat_with_broadcast(tensor_list: Sequence[Any], axis: int = 0) -> Variable:
    """`concatenate`, with the other axes broadcast against each other."""
    parts = _parts(tensor_list)
    if len({part.ndim for part in parts}) > 1:
        raise TypeError(f"cannot join arrays of {[part.ndim for part in parts]} axes")
    k = one_axis(axis, parts[0].ndim)
    rest = lengths.broadcast([part.lengths[:k] + part.lengths[k + 1 :] for part in parts], [])
    return joins.join(
        [views.broadcast_to(x, (*rest[:k], x.lengths[k], *rest[k:])) for x in parts], k
    )


def stack(tensors: Sequence[Any], axis: int = 0) -> Variable:
    """Arrays of one shape, side by side along a new axis."""
    parts = _parts(tensors)
    if len({part.ndim for part in parts}) > 1:
        raise TypeError(f"cannot stack arrays of {[part.ndim for part in parts]} axes")
    return joins.stack(parts, one_axis(axis, parts[0].ndim + 1))


def stacklists(arg: Any) -> Variable:
    """Nested lists of arrays of one shape, as one array."""
    return as_tensor_variable(arg)


def _matrices(args: Sequence[Any]) -> list[Variable]:
    parts = _parts(args)
    for part in parts:
        if part.ndim != 2:
            raise ValueError(f"expected matrices, but {part!r} is {part.type}")
    return parts


def horizontal_stack(*args: Any) -> Variable:
    """Matrices side by side."""
    return joins.join(_matrices(args), 1)


def vertical_stack(*args: Any) -> Variable:
    """Matrices one above the other."""
    return joins.join(_matrices(args), 0)


def split(
    x: Any, splits_size: Any, *, n_splits: int | None = None, axis: int = 0
) -> list[Variable]:
    """`x` cut along `axis` into parts of the lengths `splits_size`, which must add up to its own.

    `n_splits` is needed only where those are a vector of unknown length.
    """
    x = as_tensor_variable(x)
    axis = one_axis(axis, x.ndim)
    if n_splits is not None and isinstance(splits_size, Variable):
        splits_size = specify_shape(splits_size, n_splits)
    sizes = [as_length(size) for size in entries(splits_size)]
    if n_splits not in (None, len(sizes)):
        raise ValueError(f"n_splits is {n_splits}, but {len(sizes)} sizes are given")

    def of_length(array: Variable, length: lengths.Length) -> Variable:
        return specify_shape(array, [length if k == axis else None for k in range(x.ndim)])

    ends = list(accumulate(sizes, initial=0))
    x = of_length(x, ends[-1])
    return [
        of_length(take_slice(x, along(axis, slice(start, stop))), size)
        for start, stop, size in zip(ends, ends[1:], sizes)
    ]


def _kept_ends(keep_axes: Axes) -> tuple[int, int]:
    """How many leading axes, and how many trailing ones, `keep_axes` names."""
    axes = [] if keep_axes is None else entries(keep_axes)
    before = sum(axis >= 0 for axis in axes)
    if axes != [*range(before), *range(before - len(axes), 0)]:
        raise ValueError(f"keep_axes must be like (0, 1, -2, -1), with no gaps, not {keep_axes}")
    return before, len(axes) - before


def pack(*tensors: Any, keep_axes: Axes = None) -> tuple[Variable, list[Variable]]:
    """The arrays flattened and joined, and the shapes that `unpack` needs to undo that.

    `keep_axes` names leading and trailing axes that they share, and that are not flattened.
    """
    (before, after), parts = _kept_ends(keep_axes), _parts(tensors)
    for part in parts:
        if part.ndim < before + after:
            raise ValueError(f"cannot keep {before + after} axes of {part!r}, of {part.type}")
    flat = [join_dims(part, before, part.ndim - before - after) for part in parts]
    return joins.join(flat, before), [shape(x)[before : x.ndim - after] for x in parts]


def unpack(
    packed_input: Any, packed_shapes: Sequence[Any], keep_axes: Axes = None
) -> list[Variable]:
    """The arrays that `pack` joined."""
    x, (before, after) = as_tensor_variable(packed_input), _kept_ends(keep_axes)
    if x.ndim != before + after + 1:
        raise ValueError(f"keep_axes must name all the axes of {x!r} but one; it has {x.ndim}")
    shapes = [entries(one) for one in packed_shapes]
    parts = split(x, [lengths.product(map(as_length, one)) for one in shapes], axis=before)
    return [split_dims(part, one, before) for part, one in zip(parts, shapes)]
