"""Factorizations and triangular solves, through the LAPACK and BLAS that SciPy exports.

Fortran sees a matrix in C order as its transpose, so a lower triangle goes in as an upper one, and
a solve from the left as a solve from the right.
"""

from __future__ import annotations

from collections.abc import Callable
from math import nan
from typing import Any

from tenfold import tuning
from tenfold.graph.nodes import Apply
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Value
from tenfold.lower.effort import item_work
from tenfold.lower.routines import lapack_panels as panels
from tenfold.lower.routines.call import Item, RoutineCall
from tenfold.lower.scope import zero_bytes


def is_threaded(node: Apply) -> bool:
    side = node.inputs[0].lengths[-1]
    large = not isinstance(side, int) or side > tuning.LARGEST_PANEL_MATRIX
    return large or not isinstance(item_work(node), int)


def _fill_with_nan(b: CodeBuilder, item: Item) -> None:
    with b.loop(0, item.size) as each:
        b.store(item.pointer, each.index, b.constant(nan, item.dtype))


def _by_size(
    b: CodeBuilder, n: Value, in_cache: Callable[[], Any], large: Callable[[], Any]
) -> None:
    """Emit the route for matrices of size `n`, or both routes if only a call can tell."""
    if n.op == "constant":
        (in_cache if n.setting <= tuning.LARGEST_PANEL_MATRIX else large)()
        return
    with b.when(n <= tuning.LARGEST_PANEL_MATRIX) as branch:
        in_cache()
        branch.otherwise()
        large()


def _panel(call: RoutineCall) -> Value:
    dtype, n = call.outputs[0].dtype, call.outputs[0].shape[0]
    width = panels.panel_width(dtype)
    return call.scratch(dtype, (call.b.lesser(n, tuning.LARGEST_PANEL_MATRIX) + width) * width)


def cholesky(call: RoutineCall) -> None:
    b, (a,), (factor,), n = call.b, call.inputs, call.outputs, call.outputs[0].shape[0]
    panel = _panel(call)

    def in_cache() -> None:
        b.call(panels.cholesky(a.dtype), [a.pointer, factor.pointer, panel, n])

    def large() -> None:
        call.copy(a, factor)
        with b.when(call.lapack("potrf", "U", n, factor.pointer, n)):
            b.store(factor.pointer, n * n - 1, b.constant(nan, a.dtype))
        with b.loop(1, n) as row:
            start = b.offset(factor.pointer, (row.index - 1) * n + row.index, a.dtype)
            zero_bytes(start, (n - row.index) * (BITS[a.dtype] // 8))

    _by_size(b, n, in_cache, large)
    with b.when(n > 0):
        last = b.load(factor.pointer, n * n - 1, a.dtype)  # any NaN reaches this one
        with b.when(last.ne(last)):
            _fill_with_nan(b, factor)


def cholesky_inverse(call: RoutineCall) -> None:
    b, (factor,), (inverse,), n = call.b, call.inputs, call.outputs, call.outputs[0].shape[0]
    size = panels.padded(b.lesser(n, tuning.LARGEST_PANEL_MATRIX))
    room = _panel(call), call.scratch(factor.dtype, size * size)

    def in_cache() -> None:
        b.call(panels.cholesky_inverse(factor.dtype), [factor.pointer, inverse.pointer, *room, n])

    def large() -> None:
        call.copy(factor, inverse)
        with b.when(call.lapack("potri", "U", n, inverse.pointer, n)):
            _fill_with_nan(b, inverse)
        with b.loop(0, n) as i, b.loop(i.index + 1, n) as j:
            element = b.load(inverse.pointer, j.index * n + i.index, inverse.dtype)
            b.store(inverse.pointer, i.index * n + j.index, element)

    _by_size(b, n, in_cache, large)


def solve_triangular(call: RoutineCall) -> None:
    b, op, a, (x,) = call.b, call.op, call.inputs[0].pointer, call.outputs
    (n, k), half, unit = x.shape, "U" if op.lower else "L", "U" if op.unit else "N"
    call.copy(call.inputs[1], x)
    if call.node.outputs[0].type.shape[-1] == 1:
        letters = half, "TN"[op.transposed], unit
        _by_size(
            b,
            n,
            lambda: b.call(panels.solve_vector(op, x.dtype), [a, x.pointer, n]),
            lambda: call.fortran("blas", "trsv", *letters, n, a, n, x.pointer, 1),
        )
        return
    with b.when(x.size > 0):
        letters = half, "NT"[op.transposed], unit
        call.fortran("blas", "trsm", "R", *letters, k, n, 1.0, a, n, x.pointer, k)


def lu(call: RoutineCall) -> None:
    b, (packed, pivots), n = call.b, call.outputs, call.outputs[0].shape[0]
    call.copy(call.inputs[0], packed)
    with b.when(n > 0):
        call.lapack("getrf", n, n, packed.pointer, n, pivots.pointer)  # a zero pivot is no error
        with b.loop(0, n) as k:
            b.store(pivots.pointer, k.index, b.load(pivots.pointer, k.index, "int32") - 1)


def exchange(call: RoutineCall) -> None:
    b, (x,), (n, width) = call.b, call.outputs, call.outputs[0].shape
    call.copy(call.inputs[1], x)
    with b.loop(0, n) as step:
        row = n - 1 - step.index if call.op.backward else step.index
        other = b.cast(b.load(call.inputs[0].pointer, row, "int32"), "int64")
        with b.when((other > row) & (other < n)), b.loop(0, width) as column:
            places = row * width + column.index, other * width + column.index
            elements = [b.load(x.pointer, place, x.dtype) for place in places]
            for place, element in zip(places, reversed(elements)):
                b.store(x.pointer, place, element)
