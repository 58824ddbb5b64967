"""Asking for shapes, stating them, and changing them without moving data."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.graph import lengths
from tenfold.graph.nodes import Variable, constant
from tenfold.ops import join, views
from tenfold.ops.shape import AxisLength, length_variable
from tenfold.ops.slicing import take_slice
from tenfold.tensor.conversion import (
    Axes,
    as_length,
    as_tensor_variable,
    entries,
    known,
    one_axis,
    own_lengths,
    some_axes,
)

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "atleast_Nd", "broadcast_arrays", "broadcast_shape",
    "broadcast_to", "expand_dims", "flatten", "flip", "identity", "join_dims", "matrix_transpose",
    "moveaxis", "reshape", "shape", "shape_padaxis", "shape_padleft", "shape_padright",
    "specify_broadcastable", "specify_shape", "split_dims", "squeeze", "swapaxes", "transpose",
]  # fmt: skip


def identity(x: Any) -> Variable:
    """A new variable with the value of `x`."""
    x = as_tensor_variable(x)
    result: Variable = views.Transpose(tuple(range(x.ndim)))(x)
    return result


def axis_lengths(x: Variable) -> list[Variable]:
    """Each length as a scalar that depends on `x` itself, and so follows it when it is replaced.

    `length_variable(x.lengths[axis])` would make a constant of a static length, which cannot.
    """
    return [AxisLength(axis)(x) for axis in range(x.ndim)]


def shape(x: Any) -> Variable:
    """The lengths of `x`, as an int64 vector. Asking computes none of its data."""
    x = as_tensor_variable(x)
    result = join.stack(axis_lengths(x)) if x.ndim else constant(np.zeros(0, "int64"))
    vars(result)["_shape_of"] = x  # lets `x.shape[0]` pass the stack by
    return result


def size(x: Variable) -> Variable:
    first, *rest = axis_lengths(x) or [length_variable(1)]
    for length in rest:
        first = first * length
    return first


def specify_shape(x: Any, shape: Any) -> Variable:
    """`x`, required to have this shape and known to from then on. None leaves a length open."""
    x, stated = as_tensor_variable(x), entries(shape)
    if len(stated) != x.ndim:
        raise ValueError(f"{x!r} has {x.ndim} axes, but the shape given has {len(stated)}")
    if all(n is None for n in stated):
        return x
    return views.specify_shape(
        x, [own if n is None else n for n, own in zip(stated, own_lengths(x))]
    )


def specify_broadcastable(x: Any, *axes: int) -> Variable:
    """`x`, required to have length 1 along `axes`, where it can then broadcast."""
    x = as_tensor_variable(x)
    chosen = some_axes(axes, x.ndim)
    return specify_shape(x, [1 if k in chosen else None for k in range(x.ndim)])


def _completed(shape: Any, total: lengths.Length) -> list[Any]:
    """The shape with its -1, if it has one, made whatever gives `total` elements."""
    stated = entries(shape)
    unknown = [k for k, n in enumerate(stated) if isinstance(known(n), int) and known(n) == -1]
    if len(unknown) > 1:
        raise ValueError(f"only one length can be -1, but the shape is {shape}")
    sizes = [1 if k in unknown else as_length(n) for k, n in enumerate(stated)]
    if unknown:
        stated[unknown[0]] = lengths.quotient(total, lengths.product(sizes))
        return stated
    for k, n in enumerate(sizes):
        if isinstance(n, lengths.Dim) and not lengths.at_most(0, length_variable(n).as_length):
            # It may turn out to be -1.
            others = lengths.product(sizes[:k] + sizes[k + 1 :])
            is_open = lengths.larger(1 - lengths.larger(n + 1, -1 - n), 0)
            stated[k] = n + is_open * (lengths.quotient(total, others) + 1)
    return stated


def reshape(x: Any, newshape: Any, *, ndim: int | None = None) -> Variable:
    """The elements of `x` in C order, under `newshape`, of which one length may be -1.

    `ndim` is needed only for a shape that is a vector of unknown length.
    """
    x = as_tensor_variable(x)
    if ndim is not None and isinstance(newshape, Variable) and newshape.ndim:
        newshape = specify_shape(newshape, ndim)
    return views.reshape(x, _completed(newshape, lengths.product(own_lengths(x))))


def flatten(x: Any, ndim: int = 1) -> Variable:
    """`x` with its trailing axes merged, so that `ndim` axes remain."""
    x = as_tensor_variable(x)
    if not 1 <= ndim <= max(x.ndim, 1):
        raise ValueError(f"cannot flatten the {x.ndim} axes of {x!r} to {ndim}")
    return join_dims(x, ndim - 1)


def join_dims(x: Any, start_axis: int = 0, n_axes: int | None = None) -> Variable:
    """`x` with `n_axes` axes from `start_axis` on (by default all the rest) merged into one."""
    x = as_tensor_variable(x)
    start = x.ndim if start_axis == x.ndim else one_axis(start_axis, x.ndim)
    stop = x.ndim if n_axes is None else start + n_axes
    if not start <= stop <= x.ndim:
        raise ValueError(f"{x!r} does not have {n_axes} axes from axis {start} on")
    if start == stop:
        return views.expand_dims(x, [start])
    if stop == start + 1:
        return x
    old = own_lengths(x)
    return views.reshape(x, [*old[:start], lengths.product(old[start:stop]), *old[stop:]])


def split_dims(x: Any, shape: Any, axis: int = 0) -> Variable:
    """`x` with one axis split into axes of the given lengths."""
    x = as_tensor_variable(x)
    axis, old = one_axis(axis, x.ndim), own_lengths(x)
    return views.reshape(x, [*old[:axis], *_completed(shape, old[axis]), *old[axis + 1 :]])


def dimshuffle(x: Variable, *pattern: Any) -> Variable:
    """`x` with its axes in this order. "x" is a new axis, and one left out must have length 1."""
    if len(pattern) == 1 and not isinstance(pattern[0], str):
        pattern = tuple(entries(pattern[0]))
    kept = iter(some_axes([axis for axis in pattern if axis != "x"], x.ndim))
    return views.transpose(x, [None if axis == "x" else next(kept) for axis in pattern])


def transpose(x: Any, axes: Axes = None) -> Variable:
    """`x` with its axes in the order `axes`, by default reversed."""
    x = as_tensor_variable(x)
    order = some_axes(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"the order {axes} does not name all {x.ndim} axes of {x!r}")
    return views.transpose(x, order[::-1] if axes is None else order)


def matrix_transpose(x: Any) -> Variable:
    """`x` with its last two axes exchanged."""
    x = as_tensor_variable(x)
    if x.ndim < 2:
        raise ValueError(f"a matrix transpose needs 2 axes or more, but {x!r} has {x.ndim}")
    return views.swap_last(x)


def swapaxes(y: Any, axis1: int, axis2: int) -> Variable:
    """`y` with two axes exchanged."""
    y = as_tensor_variable(y)
    a, b = one_axis(axis1, y.ndim), one_axis(axis2, y.ndim)
    return views.transpose(y, [{a: b, b: a}.get(k, k) for k in range(y.ndim)])


def moveaxis(a: Any, source: Axes, destination: Axes) -> Variable:
    """`a` with the axes `source` moved to `destination`. The others keep their order."""
    a = as_tensor_variable(a)
    old, new = some_axes(source, a.ndim), some_axes(destination, a.ndim)
    if len(old) != len(new):
        raise ValueError(f"cannot move {len(old)} axes to {len(new)} places")
    rest = (k for k in range(a.ndim) if k not in old)
    order = [old[new.index(k)] if k in new else next(rest) for k in range(a.ndim)]
    return views.transpose(a, order)


def expand_dims(a: Any, axis: Axes) -> Variable:
    """`a` with new axes of length 1, at these positions of the result."""
    a, new = as_tensor_variable(a), entries(axis)
    return views.expand_dims(a, some_axes(new, a.ndim + len(new)))


def squeeze(x: Any, axis: Axes = None) -> Variable:
    """`x` without the given axes of length 1, by default all whose static length is 1."""
    x = as_tensor_variable(x)
    units = [k for k, n in enumerate(x.type.shape) if n == 1]
    dropped = some_axes(units if axis is None else axis, x.ndim)
    return views.transpose(x, [k for k in range(x.ndim) if k not in dropped])


def shape_padleft(t: Any, n_ones: int = 1) -> Variable:
    """`t` with `n_ones` leading axes of length 1."""
    return expand_dims(t, range(n_ones))


def shape_padright(t: Any, n_ones: int = 1) -> Variable:
    """`t` with `n_ones` trailing axes of length 1."""
    return expand_dims(t, range(-n_ones, 0))


def shape_padaxis(t: Any, axis: int) -> Variable:
    """`t` with one new axis of length 1."""
    return expand_dims(t, axis)


def atleast_Nd(arry: Any, *, n: int = 1, left: bool = True) -> Variable:
    """`arry` with axes of length 1 added, on the left or the right, until it has `n`."""
    x = as_tensor_variable(arry)
    return (shape_padleft if left else shape_padright)(x, max(n - x.ndim, 0))


def atleast_1d(arry: Any, *, left: bool = True) -> Variable:
    """`arry` with one axis or more."""
    return atleast_Nd(arry, n=1, left=left)


def atleast_2d(arry: Any, *, left: bool = True) -> Variable:
    """`arry` with two axes or more."""
    return atleast_Nd(arry, n=2, left=left)


def atleast_3d(arry: Any, *, left: bool = True) -> Variable:
    """`arry` with three axes or more. Unlike NumPy's, it adds them all on one side."""
    return atleast_Nd(arry, n=3, left=left)


def flip(arr: Any, axis: Axes = None) -> Variable:
    """`arr` reversed along `axis`, by default along all."""
    x = as_tensor_variable(arr)
    axes = some_axes(axis, x.ndim)
    return take_slice(x, [slice(None, None, -1 if k in axes else 1) for k in range(x.ndim)])


def broadcast_to(x: Any, shape: Any) -> Variable:
    """`x` stretched to `shape`, along new leading axes and axes whose static length is 1."""
    return views.broadcast_to(as_tensor_variable(x), entries(shape))


def broadcast_arrays(*args: Any) -> tuple[Variable, ...]:
    """The arrays, each stretched to the shape that they broadcast to."""
    arrays = [as_tensor_variable(x) for x in args]
    common = lengths.broadcast([x.lengths for x in arrays], [])  # each stretch checks its own
    return tuple(views.broadcast_to(x, common) for x in arrays)


def broadcast_shape(*arrays: Any, arrays_are_shapes: bool = False) -> tuple[Variable, ...]:
    """The lengths that the arrays, or with `arrays_are_shapes` these shapes, broadcast to."""
    shapes = [entries(x) if arrays_are_shapes else as_tensor_variable(x).lengths for x in arrays]
    union: Variable = constant(False)
    for one in shapes:
        union = union | views.filled(one, False, "bool")
    return tuple(axis_lengths(union))
