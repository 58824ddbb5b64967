"""Cholesky factors, their inverses and pullbacks, and triangular solves, as our own code.

Up to thousands of rows, LAPACK spends much of its time packing operands and in matrix-vector steps,
and importing SciPy takes longer than compiling. Each routine here is a substitution on one panel
after another: see `panel_tiles`. Each thread calls it with a `panel` of its own, of `n + width`
rows, and with `counters` that they share, which start at zero.

A *strip* is as many columns of a triangle as a tile has rows, packed so that a tile reads them in
order.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from tenfold.ir.core import Procedure, Value
from tenfold.lower.routines.panel_tiles import PanelCode, Shape
from tenfold.ops.linalg.triangular import Cholesky, SolveTriangular


@cache
def cholesky(shape: Shape) -> Procedure:
    """`(a, factor, panel, counters, n)`. After a failure, the factor's last element is NaN.

    A panel holds some rows of the factor, transposed. The last is padded with the identity.
    """
    b, rows, width = PanelCode("panel_cholesky", shape, 4, 1), shape.rows, shape.width
    (a, factor, panel, counters, n), block = b.parameters, b.stack(shape.dtype, rows * rows)
    with b.tickets(counters, b.panels(n)) as number:
        first = number * width
        real = b.lesser(n - first, width)
        with b.when(real < width):
            b.clear(panel, (first + width) * width)
            with b.loop(real, width) as c:
                b.put(panel, (first + c.index) * width + c.index, 1)
        b.turn(b.at(a, first * n), n, panel, width, (real, first + real))

        with b.loop(0, number) as earlier:
            b.wait(counters, earlier.index, 1)
            with b.loop(earlier.index * width, (earlier.index + 1) * width, step=rows) as i:
                tile, row = b.at(panel, i.index * width), b.at(factor, i.index * n)
                b.subtract(tile, panel, row, (n, 1), i.index)
                b.solve(tile, b.at(row, i.index), width, (n, 1))
        with b.loop(0, real, step=rows) as c:  # here the triangle is the panel's own
            tile = b.at(panel, (first + c.index) * width)
            corner = b.at(tile, c.index)
            b.subtract(tile, panel, b.at(panel, c.index), (1, width), first + c.index)
            lower = [(r, k) for r in range(rows) for k in range(r + 1)]
            given = np.empty((rows, rows), object)
            for r, k in lower:
                given[r, k] = b.get(corner, k * width + r)
            factored = Cholesky().unrolled(b, given)
            for r, k in lower:
                b.put(block, r * rows + k, factored[r, k])
            b.solve(tile, block, width, (rows, 1))
            with b.loop(0, rows) as i, b.loop(0, i.index + 1) as j:
                b.put(corner, j.index * width + i.index, b.get(block, i.index * rows + j.index))

        b.turn(panel, width, b.at(factor, first * n), n, (first + real, real))
        with b.loop(first, first + real) as i:
            b.clear(b.at(factor, i.index * (n + 1) + 1), n - 1 - i.index)
        b.publish(counters, number, 1)
    b.finish()
    return b.function


def _in_strips(b: PanelCode, n: Value, row: Value, column: Value) -> Value:
    rows = b.shape.rows
    return (column & -rows) * n + (column & (rows - 1)) + row * rows


@cache
def strips_of_factor(shape: Shape) -> Procedure:
    """`(factor, strips, n)`, where `strips` has room for `padded(n) * n` elements."""
    b, rows = PanelCode("factor_strips", shape, 2, 1), shape.rows
    factor, strips, n = b.parameters
    with b.loop(0, n) as i:
        row, whole = b.at(factor, i.index * n), b.lesser(i.index + rows, n) & -rows
        with b.loop(0, whole, step=rows) as j:
            b.put(strips, j.index * n + i.index * rows, b.get(row, j.index, rows))
        with b.loop(whole, i.index + 1) as j:
            b.put(strips, _in_strips(b, n, i.index, j.index), b.get(row, j.index))
    b.finish()
    return b.function


@cache
def symmetric_solution(shape: Shape, inverts: bool) -> Procedure:
    """`(given, strips, w, panel, counters, n)`: `SolveHalf`, or if `inverts`, `CholeskyInverse`.

    Each panel of `w` is a backward substitution from its diagonal up, and symmetry gives the rest
    from the panels to its right: a third of `n ** 3` multiplications. For the inverse, the upper
    triangle of `L.T @ w` is the reciprocal of the diagonal of `L`.
    """
    b, rows, width = PanelCode(f"panel_symmetric{inverts:d}", shape, 5, 1), shape.rows, shape.width
    given, strips, w, panel, counters, n = b.parameters
    count = b.panels(n)
    with b.tickets(counters, count) as ticket:
        number = count - 1 - ticket
        first = number * width
        real = b.lesser(n - first, width)
        end, square, columns = first + real, b.at(panel, first * width), b.at(w, first)

        def subtract(top: Value, below: Value) -> None:
            tile, strip = b.at(panel, top * width), b.at(strips, top * n + below * rows)
            b.subtract(tile, b.at(panel, below * width), strip, (1, rows), n - below)

        with b.when((real < width) | inverts):
            b.clear(panel, end * width)
        if inverts:
            with b.loop(first, end) as i:
                pivot = b.get(strips, _in_strips(b, n, i.index, i.index))
                b.put(square, (i.index - first) * (width + 1), 1 / pivot)
        else:
            b.copy(b.at(given, first), n, panel, width, (end, real))
        with b.loop(number + 1, count) as later:
            b.wait(counters, later.index, later.index - number)
        with b.when(end < n):
            b.turn(b.at(w, first * n + end), n, b.at(panel, end * width), width, (width, n - end))
            with b.loop(first, end, step=rows) as top:
                subtract(top.index, end)
        _symmetric_square(b, square, strips, n, first, real)

        with b.loop(1, number + 1) as done:
            start = first - done.index * width
            with b.loop(0, width, step=rows) as step:
                last = start + (width - 1) - step.index
                subtract(last - (rows - 1), last + 1)
                corner = b.at(strips, _in_strips(b, n, last, last))
                b.solve(b.at(panel, last * width), corner, -width, (-1, -rows))
            b.copy(b.at(panel, start * width), width, b.at(columns, start * n), n, (width, real))
            b.publish(counters, number, done.index)
        b.copy(square, width, b.at(columns, first * n), n, (n - first, real))
    b.finish()
    return b.function


def _symmetric_square(
    b: PanelCode, square: Value, strips: Value, n: Value, first: Value, size: Value
) -> None:
    """The block on the diagonal, from its last row up. Each row, once solved, is a column too."""
    width = b.shape.width
    with b.loop(0, size) as step:
        j = size - 1 - step.index
        row, column = b.at(square, j * width), b.at(strips, _in_strips(b, n, first, first + j))
        reciprocal, corner = 1 / b.get(column, j * b.shape.rows), b.get(row, j)
        with b.loop(j + 1, size, b.row(row, 0)) as k:
            weight, solved = b.get(column, k.index * b.shape.rows), b.row(square, k.index * width)
            k.next(*(own - vector * weight for own, vector in zip(k.carried, solved)))
        b.put_row(row, 0, [own * reciprocal for own in k.results])
        with b.loop(j + 1, size, [corner]) as k:
            element = b.get(row, k.index)
            b.put(square, k.index * width + j, element)
            k.next(k.carried[0] - element * b.get(column, k.index * b.shape.rows))
        b.put(row, j, k.results[0] * reciprocal)


@cache
def strips_of_system(shape: Shape, unit: bool) -> Procedure:
    """`(a, strips, n, down, across)`, for the lower triangle `a[i * down + k * across]`.

    `strips` has room for `padded(n) ** 2` elements, and is padded with the identity.
    """
    b = PanelCode(f"system_strips{unit:d}", shape, 2, 3)
    a, strips, n, down, across = b.parameters
    size = shape.padded(n)
    with b.loop(0, size) as i:
        line, is_real = b.at(strips, _in_strips(b, size, b.value(0), i.index)), i.index < n
        count = b.select(is_real, i.index + int(not unit), 0)
        with b.loop(0, count) as k:
            b.put(line, k.index * shape.rows, b.get(a, i.index * down + k.index * across))
        with b.loop(count, i.index + 1) as k:
            b.put(line, k.index * shape.rows, b.cast(k.index.eq(i.index), shape.dtype))
    b.finish()
    return b.function


@cache
def solve_columns(shape: Shape) -> Procedure:
    """`(strips, given, x, panel, counters, n, columns, down)`, with rows that are `down` apart."""
    b, rows, width = PanelCode("panel_solve", shape, 5, 3), shape.rows, shape.width
    strips, given, x, panel, counters, n, columns, down = b.parameters
    size = shape.padded(n)
    with b.tickets(counters, b.panels(columns)) as number:
        first = number * width
        real = b.lesser(columns - first, width)
        filled = b.select(real < width, 0, n)
        b.clear(b.at(panel, filled * width), (size - filled) * width)
        b.copy(b.at(given, first), down, panel, width, (n, real))
        with b.loop(0, size, step=rows) as i:
            tile, strip = b.at(panel, i.index * width), b.at(strips, i.index * size)
            b.subtract(tile, panel, strip, (1, rows), i.index)
            b.solve(tile, b.at(strip, i.index * rows), width, (1, rows))
        b.copy(panel, width, b.at(x, first), down, (n, real))
    b.finish()
    return b.function


@cache
def solve_vector(op: SolveTriangular, dtype: str) -> Procedure:
    """`(a, x, n)`, in place. It reads `a` by rows: as dot products, or transposed, as updates."""
    b = PanelCode(f"solve_vector_{op.lower:d}{op.unit:d}{op.transposed:d}", Shape(dtype, 256), 2, 1)
    (a, x, n), lanes = b.parameters, 2 * b.lanes
    with b.loop(0, n) as step:
        i = step.index if op.lower != op.transposed else n - 1 - step.index
        row, (start, stop) = b.at(a, i * n), (b.value(0), i) if op.lower else (i + 1, n)
        middle = stop - ((stop - start) & (lanes - 1))
        rest = b.get(x, i)
        if not op.transposed:
            with b.loop(start, middle, [b.constant(0, dtype, lanes)], lanes) as k:
                k.next(k.carried[0] + b.get(row, k.index, lanes) * b.get(x, k.index, lanes))
            (total,) = k.results
            while half := total.lanes // 2:
                low, high = (b.shuffle(total, total, range(s, s + half)) for s in (0, half))
                total = low + high
            with b.loop(middle, stop, [rest - total]) as k:
                k.next(k.carried[0] - b.get(row, k.index) * b.get(x, k.index))
            (rest,) = k.results
        solved = rest if op.unit else rest / b.get(row, i)
        b.put(x, i, solved)
        for low, high, count in ((start, middle, lanes), (middle, stop, 1)) * op.transposed:
            with b.loop(low, high, step=count) as k:
                b.put(x, k.index, b.get(x, k.index, count) - b.get(row, k.index, count) * solved)
    b.finish()
    return b.function
