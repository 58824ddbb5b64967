"""Arrays made from a shape or a rule: constants, ranges and grids."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.configuration import config
from tenfold.graph import lengths
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.types import dtype_name
from tenfold.ops import views
from tenfold.ops.arithmetic import ceil, floor, maximum, sign
from tenfold.ops.elementwise import cast, common_dtype, is_inexact
from tenfold.ops.logic import eq, neq, switch
from tenfold.ops.shape import iota, length_variable
from tenfold.tensor.checks import required
from tenfold.tensor.conversion import as_length, as_tensor_variable, known, operand
from tenfold.tensor.shapes import (
    axis_lengths,
    broadcast_arrays,
    broadcast_to,
    moveaxis,
    shape_padright,
)

__all__ = [
    "alloc", "arange", "bartlett", "empty", "empty_like", "fill", "full", "full_like", "geomspace",
    "linspace", "logspace", "mgrid", "ogrid", "ones", "ones_like", "zeros", "zeros_like",
]  # fmt: skip


def or_floatX(dtype: Any) -> str:
    return config.floatX if dtype is None else dtype_name(dtype)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Variable:
    """An array of `shape` with `fill_value` broadcast over it."""
    return broadcast_to(fill_value if dtype is None else cast(operand(fill_value), dtype), shape)


def alloc(value: Any, *shape: Any) -> Variable:
    """`value` broadcast to the lengths that follow it."""
    return full(shape, value)


def zeros(shape: Any, dtype: Any = None) -> Variable:
    """Zeros of `dtype`, by default `config.floatX`."""
    return full(shape, 0, or_floatX(dtype))


def ones(shape: Any, dtype: Any = None) -> Variable:
    """Ones of `dtype`, by default `config.floatX`."""
    return full(shape, 1, or_floatX(dtype))


def empty(shape: Any, dtype: Any = None) -> Variable:
    """An array to be written over. It holds zeros, which cost no memory until then."""
    return zeros(shape, dtype)


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Variable:
    """`fill_value` in the shape of `a`, and by default in its dtype."""
    a = as_tensor_variable(a)
    return full(axis_lengths(a), fill_value, a.dtype if dtype is None else dtype)


def zeros_like(model: Any, dtype: Any = None) -> Variable:
    """Zeros in the shape of `model`, and by default in its dtype."""
    return full_like(model, 0, dtype)


def ones_like(model: Any, dtype: Any = None) -> Variable:
    """Ones in the shape of `model`, and by default in its dtype."""
    return full_like(model, 1, dtype)


def empty_like(prototype: Any, dtype: Any = None) -> Variable:
    """An array like `prototype`, to be written over. It holds zeros."""
    return full_like(prototype, 0, dtype)


def fill(a: Any, b: Any) -> Variable:
    """`b`, broadcast against `a`."""
    return broadcast_arrays(a, b)[1]


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Variable:
    """The values from `start` up to but not including `stop`, `step` apart.

    With one argument it counts from 0. Integers give int64, whatever their own width.
    """
    bounds = [
        known(operand(x)) for x in ((0, start, step) if stop is None else (start, stop, step))
    ]
    for bound in bounds:
        if getattr(bound, "ndim", 0):
            raise TypeError(f"arange takes scalars, but {bound!r} is {bound.type}")
    start, stop, step = bounds
    if isinstance(step, Variable) and not isinstance(step, Constant):
        step = required(step, neq(step, 0), "arange's step cannot be zero")
    elif getattr(step, "data", step) == 0:
        raise ValueError("arange's step cannot be zero")
    natural = common_dtype(*bounds)
    if not is_inexact(natural):
        natural = "int64"
        start, stop, step = (x if type(x) is int else cast(x, natural) for x in (start, stop, step))
        span, stride = as_length(stop) - as_length(start), as_length(step)
        count = span if stride == 1 else -lengths.quotient(-span, stride)
    else:
        start, stop, step = (cast(x, "float64") for x in (start, stop, step))
        if all(isinstance(x, Constant) for x in (start, stop, step)):
            count = int(np.ceil((stop.data - start.data) / step.data))
        else:
            count = cast(ceil((stop - start) / step), "int64").as_length
    values = iota(lengths.larger(count, 0))
    values = values if type(step) is int and step == 1 else values * step
    values = values if type(start) is int and start == 0 else values + start
    return cast(values, natural if dtype is None else dtype)


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, and with `retstep` their spacing."""
    if isinstance(num, Variable) and is_inexact(num.dtype):
        num = cast(num, "int64")
    working = common_dtype(operand(start), operand(stop), 1.0)
    start, stop = broadcast_arrays(cast(operand(start), working), cast(operand(stop), working))
    count = shape_padright(iota(num), start.ndim)
    gaps = length_variable(lengths.larger(as_length(num) - bool(endpoint), 1))
    step = (stop - start) / cast(gaps, working)
    values = start + cast(count, working) * step
    if endpoint:
        values = switch(eq(count, gaps), stop, values)  # exactly, whatever the rounding
    if dtype is not None:
        values = cast(values if is_inexact(dtype_name(dtype)) else floor(values), dtype)
    values = moveaxis(values, 0, axis)
    return (values, step) if retstep else values


def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    base: Any = 10.0,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Variable:
    """`base` to the power of `num` evenly spaced values from `start` to `stop`."""
    if getattr(operand(base), "ndim", 0):
        start, stop, base = broadcast_arrays(start, stop, base)
    values = moveaxis(operand(base) ** linspace(start, stop, num, endpoint), 0, axis)
    return values if dtype is None else cast(values, dtype)


def geomspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    base: Any = 10.0,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Variable:
    """`num` values from `start` to `stop` with a constant ratio. `base` makes no difference."""
    working = common_dtype(operand(start), operand(stop), 1.0)
    start, stop = cast(operand(start), working), cast(operand(stop), working)
    fractions = cast(linspace(np.float64(0), 1, num, endpoint), working)
    fractions = shape_padright(fractions, max(start.ndim, stop.ndim))
    values = sign(start) * abs(start) ** (1 - fractions) * (stop * sign(start)) ** fractions
    values = moveaxis(values, 0, axis)
    return values if dtype is None else cast(values, dtype)


def bartlett(M: Any) -> Variable:
    """The triangular window of `M` points."""
    last = length_variable(M) - 1
    distance = abs(2 * arange(M) - last) / maximum(last, 1)
    return cast(1 - distance, config.floatX)


class _Grid:
    """Indexed with slices, the coordinates along each: `mgrid[0:3, 0:1:5j]`.

    `mgrid` gives them all the grid's shape, and `ogrid` leaves them to broadcast. An imaginary
    step is a number of points, the end included.
    """

    def __init__(self, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            start, step = (0 if key.start is None else key.start), key.step
            if isinstance(step, complex):
                return linspace(start, key.stop, int(abs(step)))
            return arange(start, key.stop, 1 if step is None else step)
        axes = [self[item] for item in key]
        dtype = common_dtype(*axes)
        spread = [
            views.transpose(cast(values, dtype), [0 if j == k else None for j in range(len(axes))])
            for k, values in enumerate(axes)
        ]
        return spread if self.sparse else list(broadcast_arrays(*spread))


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
