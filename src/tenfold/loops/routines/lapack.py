"""Factorizations and triangular solves, through the LAPACK and BLAS that SciPy exports.

Fortran sees a matrix in C order as its transpose, so a lower triangle goes in as an upper one, and
a solve from the left as a solve from the right. Only `eigh` copies to transpose.
"""

from __future__ import annotations

from math import inf, nan
from typing import Any

from tenfold.graph.types import FLOAT_DTYPES
from tenfold.loops.builder import Builder
from tenfold.loops.ir import BITS, Value
from tenfold.loops.routines.registry import Call, Item, routine
from tenfold.ops.linalg.general import Exchange, Lu
from tenfold.ops.linalg.spectral import Eigh
from tenfold.ops.linalg.triangular import Cholesky, CholeskyInverse, SolveTriangular


def _fortran(call: Call, library: str, name: str, *arguments: Any) -> None:
    """Call a routine with every argument by address: letters, lengths, floats and pointers."""
    b, dtype = call.b, call.inputs[0].dtype

    def address(x: Any) -> Value:
        if isinstance(x, str):
            return b.cell(b.constant(ord(x), "uint8"))
        if isinstance(x, float):
            return b.cell(b.constant(x, dtype))
        return x if b.value(x).dtype == "ptr" else b.cell(b.cast(b.value(x), "int32"))

    b.call(f"{library}.{'s' if dtype == 'float32' else 'd'}{name}", [*map(address, arguments)])


def _lapack(call: Call, name: str, *arguments: Any) -> Value:
    """Call a LAPACK routine, and give whether it failed."""
    status = call.b.stack("int32")
    _fortran(call, "lapack", name, *arguments, status)
    return call.b.load(status, 0, "int32").ne(0)


def _fill_with_nan(b: Builder, item: Item) -> None:
    with b.loop(0, item.size) as each:
        b.store(item.pointer, each.index, b.constant(nan, item.dtype))


@routine(Cholesky, dtypes=FLOAT_DTYPES)
def cholesky(call: Call) -> None:
    b, (factor,), n = call.b, call.outputs, call.outputs[0].shape[0]
    call.copy(call.inputs[0], factor)
    with b.when(n > 0):
        failed = _lapack(call, "potrf", "U", n, factor.pointer, n)
        last = b.load(factor.pointer, n * n - 1, factor.dtype)  # not every LAPACK reports a NaN
        with b.when(failed | last.ne(last)) as branch:
            _fill_with_nan(b, factor)
            branch.otherwise()
            with b.loop(1, n) as row:
                start = b.offset(factor.pointer, (row.index - 1) * n + row.index, factor.dtype)
                size = (n - row.index) * (BITS[factor.dtype] // 8)
                b.call("memset", [start, b.constant(0, "int32"), size], "ptr")


@routine(CholeskyInverse, dtypes=FLOAT_DTYPES)
def cholesky_inverse(call: Call) -> None:
    b, (inverse,), n = call.b, call.outputs, call.outputs[0].shape[0]
    call.copy(call.inputs[0], inverse)
    with b.when(n > 0), b.when(_lapack(call, "potri", "U", n, inverse.pointer, n)) as branch:
        _fill_with_nan(b, inverse)
        branch.otherwise()
        with b.loop(0, n) as i, b.loop(i.index + 1, n) as j:
            element = b.load(inverse.pointer, j.index * n + i.index, inverse.dtype)
            b.store(inverse.pointer, i.index * n + j.index, element)


@routine(SolveTriangular, dtypes=FLOAT_DTYPES)
def solve_triangular(call: Call) -> None:
    b, op, a, (x,) = call.b, call.op, call.inputs[0].pointer, call.outputs
    (n, k), half, unit = x.shape, "U" if op.lower else "L", "U" if op.unit else "N"
    call.copy(call.inputs[1], x)
    with b.when(x.size > 0):
        if call.node.outputs[0].type.shape[-1] == 1:
            _fortran(call, "blas", "trsv", half, "TN"[op.transposed], unit, n, a, n, x.pointer, 1)
        else:
            letters = "R", half, "NT"[op.transposed], unit
            _fortran(call, "blas", "trsm", *letters, k, n, 1.0, a, n, x.pointer, k)


@routine(Lu, dtypes=FLOAT_DTYPES)
def lu(call: Call) -> None:
    b, (packed, pivots), n = call.b, call.outputs, call.outputs[0].shape[0]
    call.copy(call.inputs[0], packed)
    with b.when(n > 0):
        _lapack(call, "getrf", n, n, packed.pointer, n, pivots.pointer)  # a zero pivot is no error
        with b.loop(0, n) as k:
            b.store(pivots.pointer, k.index, b.load(pivots.pointer, k.index, "int32") - 1)


@routine(Exchange)
def exchange(call: Call) -> None:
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


@routine(Eigh, dtypes=FLOAT_DTYPES)
def eigh(call: Call) -> None:
    # LAPACK gets the lower triangle, as from NumPy, so that the vectors have NumPy's signs.
    b, (a,), n, vectors = call.b, call.inputs, call.inputs[0].shape[0], call.op.vectors
    floats, integers = 1 + 64 * n + 2 * vectors * n * n, 3 + 5 * n
    matrix = call.scratch(a.dtype, n * n)
    room = call.scratch(a.dtype, floats), floats, call.scratch("int32", integers), integers
    with b.loop(0, n, [b.constant(True, "bool")]) as i:
        with b.loop(0, i.index + 1, i.carried) as j:
            element = b.load(a.pointer, i.index * n + j.index, a.dtype)
            b.store(matrix, j.index * n + i.index, element)
            j.next(j.carried[0] & (abs(element) < inf))
        i.next(*j.results)
    with b.when(i.results[0] & (n > 0), [b.constant(True, "bool")]) as attempt:
        values = call.outputs[0].pointer
        attempt.give(_lapack(call, "syevd", "NV"[vectors], "L", n, matrix, n, values, *room))
    with b.when(attempt.results[0]) as branch:
        for output in call.outputs:
            _fill_with_nan(b, output)
        branch.otherwise()
        if vectors:
            with b.loop(0, n) as i, b.loop(0, n) as j:
                element = b.load(matrix, j.index * n + i.index, a.dtype)
                b.store(call.outputs[1].pointer, i.index * n + j.index, element)
