"""Repeating and rotating the elements of an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.graph.nodes import Constant, Variable
from tenfold.ops import views
from tenfold.ops.gather import scatter
from tenfold.ops.join import join
from tenfold.ops.slicing import along, take_slice
from tenfold.tensor.checks import required
from tenfold.tensor.conversion import as_length, as_tensor_variable, entries, one_axis, with_rank
from tenfold.tensor.reductions import axis_or_flat, cumsum
from tenfold.tensor.selecting import as_positions
from tenfold.tensor.shapes import flatten, join_dims

__all__ = ["repeat", "roll", "tile"]


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Variable:
    """Each element along `axis` `repeats` times over: one count for all, or one for each."""
    (x, axis), counts = axis_or_flat(a, axis), as_positions(repeats)
    if counts.ndim > 1:
        raise ValueError(f"repeats is a scalar or a vector, but {counts!r} is {counts.type}")
    if counts.type.shape in ((), (1,)):
        stretched = [*x.lengths[: axis + 1], *entries(counts), *x.lengths[axis + 1 :]]
        return join_dims(views.broadcast_to(views.expand_dims(x, [axis + 1]), stretched), axis, 2)
    if isinstance(counts, Constant):  # keeps the result's length static
        x = views.specify_shape(x, [*x.lengths[:axis], *counts.lengths, *x.lengths[axis + 1 :]])
        return x[along(axis, np.repeat(np.arange(counts.data.size), counts.data))]
    counts = views.specify_shape(counts, [x.lengths[axis]])
    counts = required(counts, counts >= 0, "repeats cannot be negative")
    total = counts.sum().as_length
    ends = scatter(views.filled([total + 1], 0, "int64"), [cumsum(counts)], 1, add=True)
    return x[along(axis, cumsum(views.specify_shape(ends[:-1], [total])))]


def tile(A: Any, reps: Any) -> Variable:
    """Copies of `A` side by side, `reps` of them along each of the last axes."""
    x, counts = as_tensor_variable(A), [as_length(count) for count in entries(reps)]
    x = with_rank(x, max(x.ndim, len(counts)))
    pairs = list(zip([1] * (x.ndim - len(counts)) + counts, x.lengths))
    spread = views.expand_dims(x, range(0, 2 * x.ndim, 2))
    copies = views.broadcast_to(spread, [n for pair in pairs for n in pair])
    return views.reshape(copies, [count * n for count, n in pairs])


def roll(x: Any, shift: Any, axis: Any = None) -> Variable:
    """`x` moved `shift` places along `axis`, with what leaves one end entering at the other."""
    result = as_tensor_variable(x)
    if axis is None:
        return views.reshape(roll(flatten(result), shift, 0), result.lengths)
    for places, one in np.broadcast(*map(_objects, (shift, axis))):
        k, before, places = one_axis(one, result.ndim), result.lengths, as_length(places)
        cut = before[k] - (places - places // before[k] * before[k] if before[k] != 0 else 0)
        parts = [take_slice(result, along(k, part)) for part in (slice(cut, None), slice(cut))]
        result = views.specify_shape(join(parts, k), before)
    return result


def _objects(values: Any) -> np.ndarray:
    return np.fromiter(entries(values), object)
