"""Reductions, running totals and differences along axes."""

from __future__ import annotations

from typing import Any

from tenfold.graph import lengths
from tenfold.graph.nodes import Variable
from tenfold.graph.types import dtype_name
from tenfold.ops import views
from tenfold.ops.accumulate import Cumprod, Cumsum, Prod
from tenfold.ops.arithmetic import maximum, minimum, sqrt, square
from tenfold.ops.elementwise import cast, floating, is_inexact
from tenfold.ops.reduce import All, Any_, ArgExtreme, Max, Min, OverAxes, Sum, reduce
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import along, set_slice, take_slice
from tenfold.ops.softmax import Logsumexp
from tenfold.tensor.conversion import Axes, as_tensor_variable, one_axis, own_lengths, some_axes
from tenfold.tensor.shapes import flatten, join_dims, moveaxis

__all__ = [
    "all", "any", "argmax", "argmin", "cumprod", "cumsum", "diff", "logsumexp", "max",
    "max_and_argmax", "mean", "min", "prod", "ptp", "std", "sum", "var",
]  # fmt: skip


def _reduced(kind: type[OverAxes], x: Variable, axis: Axes, keepdims: bool) -> Variable:
    axes = some_axes(axis, x.ndim)
    result = reduce(kind, x, axes)
    return views.expand_dims(result, axes) if keepdims else result


def _widened(dtype: str) -> str:
    """The dtype of NumPy's sums and products."""
    return dtype if is_inexact(dtype) else "uint64" if dtype[0] == "u" else "int64"


def _total(
    kind: type[OverAxes], x: Any, axis: Axes, dtype: Any, keepdims: bool, acc_dtype: Any
) -> Variable:
    x = as_tensor_variable(x)
    dtype = _widened(x.dtype) if dtype is None else dtype_name(dtype)
    return cast(_reduced(kind, cast(x, acc_dtype or dtype), axis, keepdims), dtype)


def sum(
    input: Any, axis: Axes = None, dtype: Any = None, keepdims: bool = False, acc_dtype: Any = None
) -> Variable:
    """The sum over `axis`, by default all. Booleans and integers add up in 64 bits."""
    return _total(Sum, input, axis, dtype, keepdims, acc_dtype)


def prod(
    input: Any, axis: Axes = None, dtype: Any = None, keepdims: bool = False, acc_dtype: Any = None
) -> Variable:
    """The product over `axis`, by default all. Its derivative is right at zeros."""
    return _total(Prod, input, axis, dtype, keepdims, acc_dtype)


def _count(x: Variable, axis: Axes) -> lengths.Length:
    return lengths.product(own_lengths(x)[k] for k in some_axes(axis, x.ndim))


def mean(
    input: Any, axis: Axes = None, dtype: Any = None, keepdims: bool = False, acc_dtype: Any = None
) -> Variable:
    """The mean over `axis`, by default all. That of integers is float64."""
    x = as_tensor_variable(input)
    dtype = dtype or (x.dtype if is_inexact(x.dtype) else "float64")
    total = sum(x, axis, acc_dtype or dtype, keepdims)
    count = length_variable(_count(x, axis))
    return cast(total / (cast(count, total.dtype) if is_inexact(total.dtype) else count), dtype)


def var(
    input: Any, axis: Axes = None, ddof: int = 0, keepdims: bool = False, corrected: bool = False
) -> Variable:
    """The variance: the squared deviations from the mean, over their number less `ddof`.

    `corrected` also takes away what the rounding of the mean has added.
    """
    x = as_tensor_variable(input)
    deviations = x - mean(x, axis, keepdims=True)
    if corrected:
        deviations = deviations - mean(deviations, axis, keepdims=True)
    total = sum(square(abs(deviations) if x.dtype[0] == "c" else deviations), axis, None, keepdims)
    count = cast(length_variable(_count(x, axis)), total.dtype)
    result: Variable = total / (maximum(count - ddof, 0) if ddof else count)
    return result


def std(
    input: Any, axis: Axes = None, ddof: int = 0, keepdims: bool = False, corrected: bool = False
) -> Variable:
    """The standard deviation: the square root of `var`."""
    result: Variable = sqrt(var(input, axis, ddof, keepdims, corrected))
    return result


def all(x: Any, axis: Axes = None, keepdims: bool = False) -> Variable:
    """Whether no element along `axis` is zero."""
    return _reduced(All, cast(as_tensor_variable(x), "bool"), axis, keepdims)


def any(x: Any, axis: Axes = None, keepdims: bool = False) -> Variable:
    """Whether some element along `axis` is not zero."""
    return _reduced(Any_, cast(as_tensor_variable(x), "bool"), axis, keepdims)


def _extreme(largest: bool, x: Any, axis: Axes, keepdims: bool, initial: Any) -> Variable:
    x, kind = as_tensor_variable(x), Max if largest else Min
    if initial is None:
        return _reduced(kind, x, axis, keepdims)
    axes, initial = some_axes(axis, x.ndim), cast(initial, x.dtype)
    # An axis that may be empty is given `initial` as its one element.
    roomy = [lengths.larger(n, 1) if k in axes else n for k, n in enumerate(x.lengths)]
    if tuple(roomy) != x.lengths:
        x = set_slice(views.broadcast_to(initial, roomy), [slice(n) for n in x.lengths], x)
    result: Variable = (maximum if largest else minimum)(_reduced(kind, x, axis, keepdims), initial)
    return result


def max(x: Any, axis: Axes = None, keepdims: bool = False, initial: Any = None) -> Variable:
    """The largest of the elements along `axis`, and of `initial`. Ties share the derivative."""
    return _extreme(True, x, axis, keepdims, initial)


def min(x: Any, axis: Axes = None, keepdims: bool = False, initial: Any = None) -> Variable:
    """The smallest of the elements along `axis`, and of `initial`. Ties share the derivative."""
    return _extreme(False, x, axis, keepdims, initial)


def ptp(a: Any, axis: Axes = None) -> Variable:
    """The largest element along `axis` less the smallest."""
    return max(a, axis) - min(a, axis)


def merged_last(x: Variable, axes: tuple[int, ...]) -> Variable:
    """`x` with `axes` merged, in C order, into one last axis."""
    start = x.ndim - len(axes)
    return join_dims(moveaxis(x, sorted(axes), range(start, x.ndim)), start)


def _position(largest: bool, x: Any, axis: Axes, keepdims: bool) -> Variable:
    x = as_tensor_variable(x)
    axes = some_axes(axis, x.ndim)
    rows = x if len(axes) == 1 else merged_last(x, axes)
    result: Variable = ArgExtreme(axes[0] if len(axes) == 1 else rows.ndim - 1, largest)(rows)
    return views.expand_dims(result, axes) if keepdims else result


def argmax(x: Any, axis: Axes = None, keepdims: bool = False) -> Variable:
    """The position of the first largest element. Several axes count as one, in C order."""
    return _position(True, x, axis, keepdims)


def argmin(x: Any, axis: Axes = None, keepdims: bool = False) -> Variable:
    """The position of the first smallest element. Several axes count as one, in C order."""
    return _position(False, x, axis, keepdims)


def max_and_argmax(a: Any, axis: Axes = None, keepdims: bool = False) -> list[Variable]:
    """`max` and `argmax` together."""
    return [max(a, axis, keepdims), argmax(a, axis, keepdims)]


def logsumexp(x: Any, axis: Axes = None, keepdims: bool = False) -> Variable:
    """`log(sum(exp(x)))` over `axis`, without overflow."""
    x = as_tensor_variable(x)
    return _reduced(Logsumexp, cast(x, floating(x.dtype)), axis, keepdims)


def axis_or_flat(x: Any, axis: int | None) -> tuple[Variable, int]:
    """An array and one of its axes. None stands for the one axis of the flattened array."""
    x = as_tensor_variable(x)
    return (flatten(x), 0) if axis is None else (x, one_axis(axis, x.ndim))


def cumsum(x: Any, axis: int | None = None) -> Variable:
    """The running sum along `axis`, by default of the flattened array."""
    x, axis = axis_or_flat(x, axis)
    result: Variable = Cumsum(axis)(cast(x, _widened(x.dtype)))
    return result


def cumprod(x: Any, axis: int | None = None) -> Variable:
    """The running product along `axis`, by default of the flattened array."""
    x, axis = axis_or_flat(x, axis)
    result: Variable = Cumprod(axis)(cast(x, _widened(x.dtype)))
    return result


def diff(x: Any, n: int = 1, axis: int = -1) -> Variable:
    """Each element less the one before it along `axis`, taken `n` times over."""
    if n < 0:
        raise ValueError(f"the order of a difference cannot be negative, got {n}")
    result, axis = axis_or_flat(x, axis)
    for _ in range(n):
        later, earlier = (take_slice(result, along(axis, s)) for s in (slice(1, None), slice(-1)))
        result = later ^ earlier if result.dtype == "bool" else later - earlier
    return result
