"""Tridiagonal systems through LAPACK. None iterates, so NaN may go in and come out."""

from __future__ import annotations

from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.routines.workspace import Workspace


def factor(call: RoutineCall) -> None:
    work = Workspace(call)
    for given, output in zip(call.inputs, call.outputs):
        call.copy(given, output)
    (*factors, pivots), n = work.outputs, work.inputs[1].rows
    found = work.vector(n, work.integer)
    work.lapack("gttrf", n, *factors, found, tolerant=True)
    pivots.fill(found.get)


def solve_factored(call: RoutineCall) -> None:
    work = Workspace(call)
    b, (*factors, given, sides) = work.b, work.inputs
    x, n, pivots = work.copy(sides, False), sides.rows, work.vector(sides.rows, work.integer)
    # A row stays or is exchanged with the next. LAPACK would follow a wild pivot anywhere.
    stays = lambda i: (i + 1).eq(b.cast(given.get(i), "int64")) | (i + 1).eq(n)
    pivots.fill(lambda i, _: b.select(stays(i), i + 1, i + 2))
    work.lapack("gttrs", "NT"[call.op.transposed], n, x.columns, *factors, pivots, x)
    work.deliver(x)


def solve(call: RoutineCall) -> None:
    work = Workspace(call)
    *diagonals, x = (work.copy(operand, False) for operand in work.inputs)
    with work.b.when(x.columns > 0):  # with none, LAPACK would still write the first
        work.lapack("gtsv", x.rows, x.columns, *diagonals, x)
    work.deliver(x)
