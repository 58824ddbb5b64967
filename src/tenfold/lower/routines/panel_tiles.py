"""The parts from which `lapack_panels` builds its routines: steps on tiles, copies, and turns.

A *panel* is a few columns of a matrix, laid out by rows, so that it stays in a near cache. A *tile*
is a few rows of a panel, which stay in registers. Threads take whole panels in order, and each
waits only for those taken before its own. Any number of threads gives the same bits.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Procedure, Value
from tenfold.lower.scope import zero_bytes
from tenfold.native import system

_VECTORS = 3  # in a row of a tile
COUNTER_WORDS = 16  # between two counters, so that each has a cache line, even one of Apple's


class Shape(NamedTuple):
    """A tile and its operands fill the registers: 16, or 16 pairs, or 32 of 512 bits."""

    dtype: str
    bits: int

    @property
    def rows(self) -> int:
        return self.bits // 64

    @property
    def lanes(self) -> int:
        return self.bits // BITS[self.dtype]

    @property
    def width(self) -> int:
        return _VECTORS * self.lanes

    def padded(self, n: Value) -> Value:
        return (n + (self.rows - 1)) & -self.rows


class PanelCode(CodeBuilder):
    """A function on arrays of one dtype."""

    def __init__(self, name: str, shape: Shape, pointers: int, integers: int) -> None:
        super().__init__(f"{name}_{shape.dtype}", ["ptr"] * pointers + ["int64"] * integers)
        self.contract, self.shape, self.dtype, self.lanes = True, shape, shape.dtype, shape.lanes

    def at(self, pointer: Value, index: Any) -> Value:
        return self.offset(pointer, index, self.dtype)

    def get(self, pointer: Value, index: Any, lanes: int = 1) -> Value:
        return self.load(pointer, index, self.dtype, lanes)

    def put(self, pointer: Value, index: Any, x: Any) -> None:
        self.store(pointer, index, self.value(x, self.dtype))

    def clear(self, pointer: Value, count: Any) -> None:
        zero_bytes(pointer, self.value(count) * (BITS[self.dtype] // 8))

    def row(self, pointer: Value, start: Any) -> list[Value]:
        return [self.get(pointer, start + v * self.lanes, self.lanes) for v in range(_VECTORS)]

    def put_row(self, pointer: Value, start: Any, vectors: Any) -> None:
        for v, vector in enumerate(vectors):
            self.put(pointer, start + v * self.lanes, vector)

    def subtract(self, tile: Value, solved: Value, t: Value, steps: Any, count: Any) -> None:
        """Take `count` rows from `solved` on, the k-th times `t[r * steps[0] + k * steps[1]]`, off
        each row `r` of the tile.
        """
        self.call(_subtract(self.shape), [tile, solved, t, *steps, count])

    def solve(self, tile: Value, t: Value, down: int, steps: Any) -> None:
        """Substitute within a tile, by the triangle at `t`. Negative strides go backward."""
        self.call(_solve(self.shape), [tile, t, down, *steps])

    def copy(self, source: Value, down: Any, target: Value, target_down: Any, size: Any) -> None:
        """A block of `size` rows and columns, no wider than a panel."""
        self.call(_copy(self.shape), [source, target, down, target_down, *size])

    def turn(self, source: Value, down: Any, target: Value, target_down: Any, size: Any) -> None:
        """Write the transpose of a block of `size` rows and columns."""
        self.call(_turn(self.shape), [source, target, down, target_down, *size])

    def panels(self, n: Value) -> Value:
        return self.binary("quotient", n + (self.shape.width - 1), self.shape.width)

    @contextmanager
    def tickets(self, counters: Value, count: Value) -> Iterator[Value]:
        """A turn for each number below `count` that this thread draws."""
        with self.loop(0) as loop:
            ticket = self.atomic("add", counters, 1)
            with self.when(ticket < count):
                yield ticket
            loop.next(until=ticket >= count)

    def publish(self, counters: Value, panel: Value, progress: Any) -> None:
        self.atomic("xchg", self.offset(counters, (panel + 1) * COUNTER_WORDS, "int64"), progress)

    def wait(self, counters: Value, panel: Value, progress: Any) -> None:
        counter = self.offset(counters, (panel + 1) * COUNTER_WORDS, "int64")
        with self.loop(0) as spin:
            with self.when(spin.index > tuning.SPINS_BEFORE_YIELD):
                system.yield_thread(self)
            spin.next(until=self.atomic("add", counter, 0) >= progress)


@cache
def _subtract(shape: Shape) -> Procedure:
    b, width = PanelCode("tile_subtract", shape, 3, 3), shape.width
    x, solved, t, t_down, t_across, count = b.parameters
    tile = [vector for r in range(shape.rows) for vector in b.row(x, width * r)]
    with b.loop(0, count, [solved, t, *tile]) as each:
        earlier, column, *sums = each.carried
        vectors = b.row(earlier, 0)
        for r in range(shape.rows):
            weight = b.get(column, t_down * r)
            for v, vector in enumerate(vectors):
                sums[r * _VECTORS + v] -= vector * weight
        each.next(b.at(earlier, width), b.at(column, t_across), *sums)
    for r in range(shape.rows):
        b.put_row(x, width * r, each.results[2 + r * _VECTORS :][:_VECTORS])
    b.finish()
    return b.function


@cache
def _solve(shape: Shape) -> Procedure:
    b = PanelCode("tile_solve", shape, 2, 3)
    x, t, down, t_down, t_across = b.parameters
    solved: list[list[Value]] = []
    for r in range(shape.rows):
        rest = b.row(x, down * r)
        for c, earlier in enumerate(solved):
            weight = b.get(t, t_down * r + t_across * c)
            rest = [own - vector * weight for own, vector in zip(rest, earlier)]
        reciprocal = 1 / b.get(t, (t_down + t_across) * r)
        solved.append([own * reciprocal for own in rest])
        b.put_row(x, down * r, solved[-1])
    b.finish()
    return b.function


@cache
def _copy(shape: Shape) -> Procedure:
    b = PanelCode("panel_copy", shape, 2, 4)
    source, target, down, target_down, rows, columns = b.parameters
    with b.loop(0, rows) as i:
        old, new = b.at(source, i.index * down), b.at(target, i.index * target_down)
        with b.when(columns.eq(shape.width)) as branch:
            b.put_row(new, 0, b.row(old, 0))
            branch.otherwise()
            with b.loop(0, columns) as j:
                b.put(new, j.index, b.get(old, j.index))
    b.finish()
    return b.function


@cache
def _turn(shape: Shape) -> Procedure:
    b, side = PanelCode("panel_turn", shape, 2, 4), shape.rows
    source, target, down, target_down, rows, columns = b.parameters
    halves = [[at + k // 2 + k % 2 * side for k in range(side)] for at in (0, side // 2)]
    with b.loop(0, rows & -side, step=side) as i, b.loop(0, columns & -side, step=side) as j:
        old = b.at(source, i.index * down + j.index)
        lines = [b.get(old, down * r, side) for r in range(side)]
        for _ in range(side.bit_length() - 1):  # so many perfect shuffles transpose a square
            pairs = zip(lines, lines[side // 2 :])
            lines = [b.shuffle(x, y, half) for x, y in pairs for half in halves]
        for r, line in enumerate(lines):
            b.put(b.at(target, j.index * target_down + i.index), target_down * r, line)
    with b.loop(0, rows) as i:
        turned = b.select(i.index < rows & -side, columns & -side, 0)
        with b.loop(turned, columns) as j:
            b.put(target, j.index * target_down + i.index, b.get(source, i.index * down + j.index))
    b.finish()
    return b.function
