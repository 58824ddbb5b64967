"""Sorting and searching, and what rests on them: distinct values, medians and interpolation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops import views
from tenfold.ops.arithmetic import maximum, minimum
from tenfold.ops.elementwise import cast, is_inexact
from tenfold.ops.logic import eq, isinf, isnan, switch
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.sorting import Argsort, Searchsorted, distinct
from tenfold.tensor.conversion import Axes, as_tensor_variable, one_of, promoted, some_axes
from tenfold.tensor.joining import concatenate
from tenfold.tensor.pointwise import clip
from tenfold.tensor.reductions import axis_or_flat, merged_last
from tenfold.tensor.selecting import take_along_axis
from tenfold.tensor.shapes import moveaxis

__all__ = ["argsort", "interp", "interpolate1d", "median", "searchsorted", "sort", "unique"]

_METHODS = ("linear", "nearest", "first", "last", "mean")


def argsort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Variable:
    """The positions that sort `a` along `axis`. Always stable, whatever `kind` and `stable` say."""
    x, axis = axis_or_flat(a, axis)
    return moveaxis(Argsort()(moveaxis(x, axis, -1)), -1, axis)


def sort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Variable:
    """`a` in ascending order along `axis`, with NaN last."""
    x, axis = axis_or_flat(a, axis)
    rows = moveaxis(x, axis, -1)
    return moveaxis(take_along_axis(rows, Argsort()(rows), -1), -1, axis)


def searchsorted(x: Any, v: Any, side: str = "left", sorter: Any = None) -> Variable:
    """Where each of `v` would go in the vector `x`, which is sorted, or would be by `sorter`."""
    one_of("side", side, ("left", "right"))
    table, values = promoted(x, v)
    if table.ndim != 1:
        raise ValueError(f"searchsorted searches a vector, but {table!r} is {table.type}")
    result: Variable = Searchsorted(side)(table if sorter is None else table[sorter], values)
    return result


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    """The distinct elements in ascending order, or the distinct slices along `axis`.

    On request a list, which goes on with where each first occurs, which of them each element of
    `ar` is, and how often each occurs.
    """
    x, along = axis_or_flat(ar, axis)
    items, first, inverse, counts = distinct(moveaxis(x, along, 0))
    if axis is None:
        inverse = views.reshape(inverse, as_tensor_variable(ar).lengths)
    extras = zip((return_index, return_inverse, return_counts), (first, inverse, counts))
    results = [moveaxis(items, 0, along), *(extra for wanted, extra in extras if wanted)]
    return results if len(results) > 1 else results[0]


def _midpoint(a: Variable, b: Variable) -> Variable:
    """Halving first would lose the smallest floats, and adding first the largest."""
    result: Variable = switch(isinf(a + b), a / 2 + b / 2, (a + b) / 2)
    return result


def median(x: Any, axis: Axes = None) -> Variable:
    """The middle value over `axis`, or the mean of the middle two. NaN if any element is."""
    x = as_tensor_variable(x)
    rows = merged_last(x if is_inexact(x.dtype) else cast(x, "float64"), some_axes(axis, x.ndim))
    rows, n = sort(rows), rows.lengths[-1]
    middle = _midpoint(rows[..., (n - 1) // 2], rows[..., n // 2])
    result: Variable = switch(isnan(rows[..., -1]), rows[..., -1], middle)
    return result


def _points(x: Any, y: Any) -> tuple[Variable, Variable]:
    x, y = (promoted(values, 1.0)[0] for values in (x, y))
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"interpolation takes two vectors, not {x.type} and {y.type}")
    return x, views.specify_shape(y, x.lengths)


def _interpolated(at: Variable, x: Variable, y: Variable, method: str) -> Variable:
    """The value at `at` by the nearest interval of the sorted `x`."""
    if method == "linear":
        return _on_lines(at, x, y)
    last, place = length_variable(x.lengths[0] - 1), searchsorted(x, at)
    if method in ("first", "last"):
        return y[clip(place - (method == "first"), 0, last)]
    right = minimum(maximum(place, 1), last)
    left = maximum(right - 1, 0)
    if method == "mean":
        return _midpoint(y[left], y[right])
    return y[switch(at - x[left] <= x[right] - at, left, right)]


def _on_lines(at: Variable, x: Variable, y: Variable) -> Variable:
    """Each point has the slope of the line that leaves it, so that every one is met exactly."""
    right = minimum(iota(x.lengths[0]) + 1, length_variable(x.lengths[0] - 1))
    left = maximum(right - 1, 0)
    width = x[right] - x[left]
    is_level = eq(width, 0) | (isinf(y) & ~isnan(y[left] + y[right]))
    slopes = switch(is_level, 0, (y[right] - y[left]) / width)
    start = searchsorted(x[1:], at, "right")
    step = (at - x[start]) * slopes[start]
    at_a_point = eq(at, x[start]) & isnan(step)  # beside an infinite value
    result: Variable = y[start] + switch(at_a_point, 0, step)
    return result


def _padded(values: Variable, at: Variable, x: Variable, y: Variable, left: Any, right: Any) -> Any:
    values = switch(at > x[-1], y[-1] if right is None else right, values)
    return switch(at < x[0], y[0] if left is None else left, values)


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Variable:
    """The broken line through the points (`xp`, `fp`), at `x`.

    Beyond the points it is `left` and `right`, by default the end values, or repeats with `period`.
    """
    if period is None:
        return interpolate1d(xp, fp, "linear", left, right, extrapolate=False)(x)
    (xp, fp), period = _points(xp, fp), abs(period)
    order = argsort(xp % period)
    xp, fp = (xp % period)[order], fp[order]
    xp, fp = (
        concatenate([xp[-1:] - period, xp, xp[:1] + period]),
        concatenate([fp[-1:], fp, fp[:1]]),
    )
    return _interpolated(as_tensor_variable(x) % period, xp, fp, "linear")


def interpolate1d(
    x: Any,
    y: Any,
    method: str = "linear",
    left_pad: Any = None,
    right_pad: Any = None,
    extrapolate: bool = True,
) -> Callable[[Any], Variable]:
    """A function that interpolates between the points (`x`, `y`), which may come in any order.

    `method` is "linear", or takes the "nearest" point, the one to the left ("first"), the one to
    the right ("last"), or their "mean". Without `extrapolate`, the values beyond the points are
    `left_pad` and `right_pad`, by default the end values.
    """
    one_of("method", method, _METHODS)
    x, y = _points(x, y)
    order = argsort(x)
    x, y = x[order], y[order]

    def interpolate(x_hat: Any) -> Variable:
        at = as_tensor_variable(x_hat)
        values = _interpolated(at, x, y, method)
        return values if extrapolate else _padded(values, at, x, y, left_pad, right_pad)

    return interpolate
