"""Cholesky factors, their inverses and vector solves, for matrices that fit in cache.

At these sizes LAPACK spends its time packing operands and in matrix-vector steps, and importing
SciPy takes longer than compiling. The factor and the inverse are both forward substitutions on a
panel of columns, which stays in the first-level cache, by tiles that stay in registers. A panel is
padded with the identity, so no tile has a ragged edge.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Procedure, Value
from tenfold.lower.scope import zero_bytes
from tenfold.ops.linalg.triangular import Cholesky, SolveTriangular

_ROWS, _VECTORS, _VECTOR_BITS = 4, 3, 256  # twelve sums and their operands fill sixteen registers


def panel_width(dtype: str) -> int:
    return _VECTORS * _VECTOR_BITS // BITS[dtype]


def padded(n: Value) -> Value:
    return (n + (_ROWS - 1)) & -_ROWS


class _Code(CodeBuilder):
    """A function on arrays of one dtype."""

    def __init__(self, name: str, dtype: str, pointers: int, integers: int) -> None:
        super().__init__(f"{name}_{dtype}", ["ptr"] * pointers + ["int64"] * integers)
        self.contract, self.dtype = True, dtype
        self.lanes, self.width = _VECTOR_BITS // BITS[dtype], panel_width(dtype)

    def at(self, pointer: Value, index: Any) -> Value:
        return self.offset(pointer, index, self.dtype)

    def get(self, pointer: Value, index: Any, lanes: int = 1) -> Value:
        return self.load(pointer, index, self.dtype, lanes)

    def put(self, pointer: Value, index: Any, x: Any) -> None:
        self.store(pointer, index, self.value(x, self.dtype))

    def bytes(self, count: Any) -> Value:
        return self.value(count) * (BITS[self.dtype] // 8)

    def clear(self, pointer: Value, count: Any) -> None:
        zero_bytes(pointer, self.bytes(count))

    def row(self, pointer: Value, start: Any) -> list[Value]:
        return [self.get(pointer, start + v * self.lanes, self.lanes) for v in range(_VECTORS)]

    def put_row(self, pointer: Value, start: Any, vectors: Any) -> None:
        for v, vector in enumerate(vectors):
            self.put(pointer, start + v * self.lanes, vector)


# In both steps on a tile, row `r` of it starts at `x[r * down]`, and the triangular matrix has
# `t[r * t_down + c * t_across]` at row `r` and column `c`, counted from the tile's diagonal block.
# Negative strides make a backward substitution.


@cache
def _subtract_earlier_rows(dtype: str) -> Procedure:
    b = _Code("tile_subtract", dtype, 2, 4)
    x, t, down, t_down, t_across, count = b.parameters
    tile = [vector for r in range(_ROWS) for vector in b.row(x, down * r)]
    with b.loop(0, count, [b.at(x, -count * down), b.at(t, -count * t_across), *tile]) as each:
        earlier, column, *sums = each.carried
        vectors = b.row(earlier, 0)
        for r in range(_ROWS):
            weight = b.get(column, t_down * r)
            for v, vector in enumerate(vectors):
                sums[r * _VECTORS + v] -= vector * weight
        each.next(b.at(earlier, down), b.at(column, t_across), *sums)
    for r in range(_ROWS):
        b.put_row(x, down * r, each.results[2 + r * _VECTORS :][:_VECTORS])
    b.finish()
    return b.function


@cache
def _solve_block(dtype: str) -> Procedure:
    b = _Code("tile_solve", dtype, 2, 3)
    x, t, down, t_down, t_across = b.parameters
    solved: list[list[Value]] = []
    for r in range(_ROWS):
        rest = b.row(x, down * r)
        for c, earlier in enumerate(solved):
            weight = b.get(t, t_down * r + t_across * c)
            rest = [own - vector * weight for own, vector in zip(rest, earlier)]
        reciprocal = 1 / b.get(t, (t_down + t_across) * r)
        solved.append([own * reciprocal for own in rest])
        b.put_row(x, down * r, solved[-1])
    b.finish()
    return b.function


def _substitute(b: _Code, x: Value, t: Value, strides: tuple[Any, Any, Any], count: Value) -> None:
    b.call(_subtract_earlier_rows(b.dtype), [x, t, *strides, count])
    b.call(_solve_block(b.dtype), [x, t, *strides])


@cache
def cholesky(dtype: str) -> Procedure:
    """`(a, factor, panel, n)`. After a failure, the last element of the factor is NaN.

    `panel` has room for `n + width` rows. It holds `width` rows of the factor, transposed.
    """
    b = _Code("panel_cholesky", dtype, 3, 1)
    (a, factor, panel, n), width, block = b.parameters, b.width, b.stack(dtype, _ROWS * _ROWS)
    with b.loop(0, n, step=width) as panels:
        first = panels.index
        real = b.lesser(n - first, width)
        b.clear(b.at(panel, first * width), width * width)
        with b.loop(real, width) as c:
            with b.loop(0, first) as i:
                b.put(panel, i.index * width + c.index, 0)
            b.put(panel, (first + c.index) * width + c.index, 1)
        with b.loop(0, real) as c, b.loop(0, first + c.index + 1) as i:
            b.put(panel, i.index * width + c.index, b.get(a, (first + c.index) * n + i.index))

        with b.loop(0, first, step=_ROWS) as i:
            corner = b.at(factor, i.index * (n + 1))
            _substitute(b, b.at(panel, i.index * width), corner, (width, n, 1), i.index)
        with b.loop(0, real, step=_ROWS) as c:  # here the triangle is the panel's own
            tile = b.at(panel, (first + c.index) * width)
            corner = b.at(tile, c.index)
            b.call(_subtract_earlier_rows(dtype), [tile, corner, width, 1, width, first + c.index])
            lower = [(r, k) for r in range(_ROWS) for k in range(r + 1)]
            given = np.empty((_ROWS, _ROWS), object)
            for r, k in lower:
                given[r, k] = b.get(corner, k * width + r)
            factored = Cholesky().unrolled(b, given)
            for r, k in lower:
                b.put(block, r * _ROWS + k, factored[r, k])
            b.call(_solve_block(dtype), [tile, block, width, _ROWS, 1])
            for r, k in lower:
                b.put(corner, k * width + r, factored[r, k])

        with b.loop(0, real) as c:
            row, filled = b.at(factor, (first + c.index) * n), first + c.index + 1
            with b.loop(0, filled) as i:
                b.put(row, i.index, b.get(panel, i.index * width + c.index))
            b.clear(b.at(row, filled), n - filled)
    b.finish()
    return b.function


@cache
def cholesky_inverse(dtype: str) -> Procedure:
    """`(factor, inverse, panel, square, n)`, where `square` has `padded(n)` rows and columns.

    A panel of the identity is solved forward and backward, only from its diagonal down.
    """
    b = _Code("panel_cholesky_inverse", dtype, 4, 1)
    (factor, inverse, panel, square, n), width = b.parameters, b.width
    size = padded(n)
    with b.loop(0, n) as i:
        rows = b.at(square, i.index * size), b.at(factor, i.index * n)
        b.call("memcpy", [*rows, b.bytes(i.index + 1)], "ptr")
    with b.loop(n, size) as i:
        b.clear(b.at(square, i.index * size), size)
        b.put(square, i.index * (size + 1), 1)

    with b.loop(0, n, step=width) as panels:
        first = panels.index
        height, real = size - first, b.lesser(n - first, width)
        b.clear(panel, height * width)
        with b.loop(0, real) as c:
            b.put(panel, c.index * (width + 1), 1)
        with b.loop(0, height, step=_ROWS) as i:
            corner = b.at(square, (first + i.index) * (size + 1))
            _substitute(b, b.at(panel, i.index * width), corner, (width, size, 1), i.index)
        with b.loop(0, height, step=_ROWS) as i:
            last = height - 1 - i.index
            corner = b.at(square, (first + last) * (size + 1))
            _substitute(b, b.at(panel, last * width), corner, (-width, -1, -size), i.index)
        with b.loop(0, real) as c, b.loop(first + c.index, n) as i:
            element = b.get(panel, (i.index - first) * width + c.index)
            b.put(inverse, (first + c.index) * n + i.index, element)
            b.put(inverse, i.index * n + first + c.index, element)
    b.finish()
    return b.function


@cache
def solve_vector(op: SolveTriangular, dtype: str) -> Procedure:
    """`(a, x, n)`, in place. It reads `a` by rows: as dot products, or transposed, as updates."""
    b = _Code(f"solve_vector_{op.lower:d}{op.unit:d}{op.transposed:d}", dtype, 2, 1)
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
