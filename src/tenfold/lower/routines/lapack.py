"""Factorizations and triangular solves, by our own panels or by SciPy's LAPACK and BLAS.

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
from tenfold.ir.core import BITS, Procedure, Value
from tenfold.lower.chunks import parts
from tenfold.lower.effort import item_work
from tenfold.lower.routines import lapack_panels as panels
from tenfold.lower.routines.call import Item, RoutineCall
from tenfold.lower.routines.panel_tiles import COUNTER_WORDS, Shape
from tenfold.lower.scope import zero_bytes


def is_threaded(node: Apply) -> bool:
    side = node.inputs[0].lengths[-1]
    large = not isinstance(side, int) or side > tuning.LAPACK_THREADED_SIDE
    return large or not isinstance(item_work(node), int)


def is_too_large(node: Apply) -> bool:
    """Whether a matrix may be left to LAPACK, because its panels would not stay in cache."""
    side = node.inputs[0].lengths[-1]
    return not isinstance(side, int) or side > tuning.LARGEST_PANEL_MATRIX


def calls_trsm(node: Apply) -> bool:
    """On enough work to wake the threads of BLAS."""
    return node.out.lengths[-1] != 1 and not _solves_by_panels(node) and is_threaded(node)


def _solves_by_panels(node: Apply) -> bool:
    least, (n, k) = tuning.SMALLEST_PANEL_SOLVE, node.out.type.shape[-2:]
    return not is_too_large(node) and (n or 0) >= least and (k or 0) >= least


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


class _Panels:
    """The memory and the threads for a routine on `columns` columns of `n` rows each."""

    def __init__(self, call: RoutineCall, n: Value, columns: Value) -> None:
        b, dtype, static = call.b, call.outputs[0].dtype, n.op == columns.op == "constant"
        is_large = not static or min(n.setting, columns.setting) >= tuning.SMALLEST_WIDE_PANELS
        wide = is_large and call.scope.lowering.vector_bits == 512
        self.call, self.shape = call, Shape(dtype, 512 if wide else 256)
        width = self.shape.width
        count = b.binary("quotient", columns + (width - 1), width)
        work = b.lesser(n, 1 << 20) * n * columns  # counted as by `item_work`
        most = b.select(work < tuning.SHARED_PANEL_WORK, 1, b.lesser(count, tuning.PANEL_THREADS))
        alone = most.op == "constant" and most.setting == 1
        self.threads = most if alone else b.lesser(most, call.scope.team_size())
        self.room = (n + width) * width
        self.memory = call.scratch(dtype, self.room * (most if static else self.threads))
        self.words = (count + 1) * COUNTER_WORDS
        self.counters = call.scratch("int64", self.words)

    def run(self, routine: Procedure, arrays: list[Value], *integers: Value) -> None:
        scope = self.call.scope
        zero_bytes(self.counters, self.words * 8)
        if self.threads.op == "constant":
            scope.b.call(routine, [*arrays, self.memory, self.counters, *integers])
            return
        with parts(scope, self.threads, self.threads) as part:
            b, taken = part.scope.b, part.scope.taken
            panel = b.offset(taken(self.memory), part.number * taken(self.room), self.shape.dtype)
            b.call(routine, [*map(taken, arrays), panel, *map(taken, (self.counters, *integers))])


def _side_in_panels(b: CodeBuilder, n: Value) -> Value:
    """`n`, or 0 where LAPACK takes over, so that no memory is set aside for panels."""
    return b.select(n <= tuning.LARGEST_PANEL_MATRIX, n, 0)


def cholesky(call: RoutineCall) -> None:
    b, (a,), (factor,), n = call.b, call.inputs, call.outputs, call.outputs[0].shape[0]
    side = _side_in_panels(b, n)
    room = _Panels(call, side, side)

    def large() -> None:
        call.copy(a, factor)
        with b.when(call.lapack("potrf", "U", n, factor.pointer, n)):
            b.store(factor.pointer, n * n - 1, b.constant(nan, a.dtype))
        with b.loop(1, n) as row:
            start = b.offset(factor.pointer, (row.index - 1) * n + row.index, a.dtype)
            zero_bytes(start, (n - row.index) * (BITS[a.dtype] // 8))

    arrays = [a.pointer, factor.pointer]
    _by_size(b, n, lambda: room.run(panels.cholesky(room.shape), arrays, n), large)
    with b.when(n > 0):
        last = b.load(factor.pointer, n * n - 1, a.dtype)  # any NaN reaches this one
        with b.when(last.ne(last)):
            _fill_with_nan(b, factor)


def _symmetric_solution(call: RoutineCall, side: Value) -> Callable[[], None]:
    """Take memory, and give what emits the rest."""
    factor, given, (result,), room = (
        call.inputs[0],
        call.inputs[-1],
        call.outputs,
        _Panels(call, side, side),
    )
    strips = call.scratch(factor.dtype, room.shape.padded(side) * side)

    def emit() -> None:
        call.b.call(panels.strips_of_factor(room.shape), [factor.pointer, strips, side])
        routine = panels.symmetric_solution(room.shape, inverts=given is factor)
        room.run(routine, [given.pointer, strips, result.pointer], side)

    return emit


def solve_half(call: RoutineCall) -> None:
    """At any size, since LAPACK's route takes six times the arithmetic."""
    _symmetric_solution(call, call.outputs[0].shape[0])()


def cholesky_inverse(call: RoutineCall) -> None:
    b, (factor,), (inverse,), n = call.b, call.inputs, call.outputs, call.outputs[0].shape[0]

    def large() -> None:
        call.copy(factor, inverse)
        with b.when(call.lapack("potri", "U", n, inverse.pointer, n)):
            _fill_with_nan(b, inverse)
        with b.loop(0, n) as i, b.loop(i.index + 1, n) as j:
            element = b.load(inverse.pointer, j.index * n + i.index, inverse.dtype)
            b.store(inverse.pointer, i.index * n + j.index, element)

    _by_size(b, n, _symmetric_solution(call, _side_in_panels(b, n)), large)


def solve_triangular(call: RoutineCall) -> None:
    b, op, a, (x,) = call.b, call.op, call.inputs[0].pointer, call.outputs
    if _solves_by_panels(call.node):
        _solve_columns(call)
        return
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


def _solve_columns(call: RoutineCall) -> None:
    """A backward substitution is a forward one on the rows and columns in reverse."""
    b, op, (a, given), (x,) = call.b, call.op, call.inputs, call.outputs
    (n, k), sign = x.shape, 1 if op.lower != op.transposed else -1
    room, first = _Panels(call, n, k), (n - 1) * int(sign < 0)
    strips = call.scratch(a.dtype, room.shape.padded(n) * room.shape.padded(n))
    steps = (sign, n * sign) if op.transposed else (n * sign, sign)
    corner = b.offset(a.pointer, first * (n + 1), a.dtype)
    b.call(panels.strips_of_system(room.shape, op.unit), [corner, strips, n, *steps])
    rows = [b.offset(item.pointer, first * k, a.dtype) for item in (given, x)]
    room.run(panels.solve_columns(room.shape), [strips, *rows], n, k, k * sign)


def lu(call: RoutineCall) -> None:
    b, (packed, pivots), n = call.b, call.outputs, call.outputs[0].shape[0]
    found = pivots.pointer if call.integer == pivots.dtype else call.scratch(call.integer, n)
    call.copy(call.inputs[0], packed)
    with b.when(n > 0):
        call.lapack("getrf", n, n, packed.pointer, n, found)  # a zero pivot is no error
        with b.loop(0, n) as k:
            row = b.load(found, k.index, call.integer) - 1
            b.store(pivots.pointer, k.index, b.cast(row, pivots.dtype))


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
