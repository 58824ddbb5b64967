"""The factorizations with orthogonal bases: `eigh`, `svd`, `qr`, and least squares.

LAPACK gets each matrix as NumPy or SciPy would give it, so the bases have the same signs. On a tiny
matrix its drivers spend most of their time choosing methods and calling BLAS, so there the
reduction is unrolled and only the iteration is LAPACK's.
"""

from __future__ import annotations

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.graph.nodes import Apply
from tenfold.ir.core import Value
from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.routines.workspace import BLOCK, BLOCK_FACTOR, Strided, Workspace
from tenfold.ops.linalg.householder import bidiagonal_form, lifts, tridiagonal_form
from tenfold.ops.linalg.orthogonal import NO_LEAST_SQUARES
from tenfold.plan.spaces import Space, Spaces


def _is_tiny(call: RoutineCall) -> bool:
    shape = call.node.inputs[0].lengths[-2:]
    sides = [n for n in shape if isinstance(n, int) and 1 < n <= tuning.SHORT_AXIS]
    return len(sides) == 2 and sides[0] * sides[1] <= tuning.LARGEST_UNROLLED_REDUCTION


def _in_registers(work: Workspace, symmetric: bool) -> tuple[Any, Value]:
    """The operand's elements, scaled into the middle of the range; and what undoes that."""
    b, (a,) = work.b, work.inputs
    elements = np.empty((a.rows.setting, a.columns.setting), object)
    for i, j in np.ndindex(elements.shape):
        mirrors = symmetric and j < i
        element = a.get(j, i) if symmetric else a.get(i, j)
        elements[i, j] = elements[j, i] if mirrors else b.cast(element, work.dtype)
    distinct = dict.fromkeys(elements.flat)
    lift, back = lifts(b, reduce(add, map(abs, distinct)))
    work.finite(reduce(add, (abs(x * lift) for x in distinct)))
    return np.frompyfunc(lambda x: x * lift, 1, 1)(elements), back


def _stored(work: Workspace, elements: Any) -> Strided:
    target = work.matrix(*elements.shape) if elements.ndim > 1 else work.vector(len(elements))
    for (i, j), x in np.ndenumerate(elements.reshape(len(elements), -1)):
        target.put(i, j, x)
    return target


def eigh(call: RoutineCall) -> None:
    work, vectors = Workspace(call), call.op.vectors
    b, (a,), n = work.b, work.inputs, work.inputs[0].rows
    if _is_tiny(call):
        elements, back = _in_registers(work, True)
        basis, *diagonals = tridiagonal_form(b, elements)
        values, beside = (_stored(work, x) for x in diagonals)
        if vectors:
            matrix = _stored(work, basis)
            work.lapack("steqr", "V", n, values, beside, matrix, work.vector(2 * n))
        else:
            work.lapack("sterf", n, values, beside)
        values.fill(lambda i, _: values.get(i) * back)
    else:
        matrix, values = work.matrix(n, n), work.vector(n)
        room = *work.room(1 + BLOCK * n + 2 * vectors * n * n), *work.room(3 + 5 * n, work.integer)
        with b.loop(0, n) as i, b.loop(0, i.index + 1) as j:
            matrix.put(i.index, j.index, work.finite(a.get(i.index, j.index)))
        work.lapack("syevd", "NV"[vectors], "L", n, matrix, values, *room)
    work.deliver(values, *([matrix] if vectors else []))


def _tiny_svd(work: Workspace) -> tuple[Strided, Strided, Strided]:
    op, (elements, back) = work.call.op, _in_registers(work, False)
    form, size = bidiagonal_form(work.b, elements, op.full), min(elements.shape)
    values, beside = _stored(work, form.middle), _stored(work, form.beside)
    unused = work.matrix(1, 1)
    u, vt = (_stored(work, x) if op.vectors else unused for x in (form.left, form.right))
    counts = (n * op.vectors for n in elements.shape[::-1])
    room = unused, work.vector(4 * size)
    work.lapack("bdsqr", "LU"[form.above], size, *counts, 0, values, beside, vt, u, *room)
    values.fill(lambda i, _: abs(values.get(i)) * back)
    return u, values, vt


def _large_svd(work: Workspace) -> tuple[Strided, Strided, Strided]:
    b, op, a = work.b, work.call.op, work.copy(work.inputs[0])
    m, n = a.rows, a.columns
    k, longer = b.lesser(m, n), b.greater(m, n)
    values = work.vector(k)
    u = vt = work.matrix(1, 1)
    if op.vectors:
        u, vt = (work.matrix(x.rows, x.columns) for x in work.outputs[::2])
    count = (4 * op.vectors * k + 4 * BLOCK) * k + (1 + op.full * BLOCK) * longer + BLOCK_FACTOR
    room = *work.room(count), work.vector(8 * k, work.integer)
    if op.full:
        with b.when(k.eq(0)):  # LAPACK writes nothing, and any basis serves
            for basis in (u, vt):
                basis.fill(lambda i, j: i.eq(j))
    work.lapack("gesdd", "NSA"[op.vectors + op.full], m, n, a, values, u, vt, *room)
    return u, values, vt


def svd(call: RoutineCall) -> None:
    work = Workspace(call, "float64")  # as in NumPy, whatever the dtype
    parts = _tiny_svd(work) if _is_tiny(call) else _large_svd(work)
    work.deliver(*(parts if call.op.vectors else parts[1:2]))


def small_qr(spaces: Spaces, node: Apply) -> Space | None:
    return None if node.op.pivoting else spaces.small_items(node)


def qr(call: RoutineCall) -> None:
    work, op = Workspace(call), call.op
    b, (a,), outputs = work.b, work.inputs, work.outputs
    m, n, k = a.rows, a.columns, b.lesser(a.rows, a.columns)
    widest = b.greater(m, n) if op.mode == "full" else n
    packed, weights = work.matrix(m, widest), work.vector(k)
    room = work.room((widest + 1) * (BLOCK + 3))
    packed.block(0, 0, m, n).fill(a.get)
    if op.pivoting:
        order = work.vector(n, work.integer)
        order.fill(lambda i, _: 0)  # so that every column is free to move
        work.lapack("geqp3", m, n, packed, order, weights, *room)
        outputs.pop().fill(lambda i, _: b.select(k > 0, b.cast(order.get(i), "int64") - 1, i))
    else:
        work.lapack("geqrf", m, n, packed, weights, *room)
    outputs[-1].fill(lambda i, j: b.select(i <= j, packed.get(i, j), 0))
    if op.mode == "raw":
        outputs[1].fill(weights.get)
    elif op.mode != "r":
        work.lapack("orgqr", m, outputs[0].columns, k, packed, weights, *room)
    if op.mode != "r":
        outputs[0].fill(packed.get)


def least_squares(call: RoutineCall) -> None:
    work = Workspace(call, "float64")  # as in NumPy
    b, (given, sides, cutoff), (x, squares, rank, spectrum) = work.b, work.inputs, work.outputs
    m, n, count = given.rows, given.columns, b.greater(sides.columns, 1)  # LAPACK needs a column
    k, longer = b.lesser(m, n), b.greater(m, n)
    a, both, values = work.copy(given), work.matrix(longer, count), work.vector(k)
    # The tree of subproblems is at most 32 deep, and takes 8 floats and 3 integers a row at each.
    room = work.room(k * (k + count + 8 * BLOCK) + longer + BLOCK * count + BLOCK_FACTOR)
    integers = work.vector(128 * k + 1, work.integer)
    found = work.vector(1, work.integer)
    both.fill(lambda i, j: 0)
    both.block(0, 0, m, sides.columns).fill(sides.get)
    work.lapack("gelsd", m, n, count, a, both, values, cutoff, found, *room, integers)
    call.fail(~work.is_sound(), np.linalg.LinAlgError, NO_LEAST_SQUARES)

    def left_over(column: Value, _: Value) -> Value:
        last = b.select(b.cast(rank.get(0), "int64").eq(n), m, n)
        with b.loop(n, last, [b.constant(0, work.dtype)]) as row:
            element = both.get(row.index, column)
            row.next(row.carried[0] + element * element)
        return row.results[0]

    rank.fill(found.get)
    x.fill(both.get)
    squares.fill(left_over)
    spectrum.fill(values.get)
