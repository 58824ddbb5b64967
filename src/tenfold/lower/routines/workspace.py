"""Matrices in Fortran's order, and a series of LAPACK calls on them that stops at a failure.

A routine copies its operands in, calls LAPACK, and delivers its results, or NaN if anything
failed. The copies cost the square of the side, and LAPACK its cube. They also keep NaN and
infinity from the iterations, some of which would never end.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf, nan
from typing import Any, NamedTuple

from tenfold.ir.core import Value
from tenfold.lower.routines.call import Item, RoutineCall

_LONGEST = 2**31 - 1
# Elements of room for LAPACK's blocked methods: for each column, and for their triangular factor.
BLOCK, BLOCK_FACTOR = 64, 65 * 64


class Strided(NamedTuple):
    """A matrix in memory. A vector is one column, with no stride `across`."""

    pointer: Value
    dtype: str
    rows: Value
    columns: Value
    down: Any
    across: Any

    @classmethod
    def of(cls, item: Item) -> Strided:
        one = item.pointer.builder.value(1)
        rows, columns = (*item.shape, one, one)[:2]
        across = 1 if len(item.shape) == 2 else None
        return cls(item.pointer, item.dtype, rows, columns, columns, across)

    @property
    def T(self) -> Strided:
        return Strided(self.pointer, self.dtype, self.columns, self.rows, self.across, self.down)

    def address(self, i: Any, j: Any = 0) -> Value:
        b = self.pointer.builder
        place = b.value(i) * self.down + b.value(j) * (0 if self.across is None else self.across)
        address: Value = b.offset(self.pointer, place, self.dtype)
        return address

    def block(self, i: Any, j: Any, rows: Any, columns: Any) -> Strided:
        b = self.pointer.builder
        corner = self._replace(pointer=self.address(i, j))
        return corner._replace(rows=b.value(rows), columns=b.value(columns))

    def get(self, i: Any, j: Any = 0) -> Value:
        element: Value = self.pointer.builder.load(self.address(i, j), 0, self.dtype)
        return element

    def put(self, i: Any, j: Any, x: Any) -> None:
        b = self.pointer.builder
        b.store(self.address(i, j), 0, b.cast(b.value(x, self.dtype), self.dtype))

    def fill(self, element: Callable[[Value, Value], Any]) -> None:
        """Give each element a value, from its row and its column."""
        b = self.pointer.builder
        if isinstance(self.down, int) or self.across is None:
            with b.loop(0, self.columns) as j, b.loop(0, self.rows) as i:
                self.put(i.index, j.index, element(i.index, j.index))
        else:
            with b.loop(0, self.rows) as i, b.loop(0, self.columns) as j:
                self.put(i.index, j.index, element(i.index, j.index))


class Workspace:
    """For one item of a routine, in `dtype`, or else that of its first operand.

    Take matrices and vectors outside any loop or branch.
    """

    def __init__(self, call: RoutineCall, dtype: str | None = None) -> None:
        self.call, self.b, self.dtype = call, call.b, dtype or call.inputs[0].dtype
        self.inputs = [*map(Strided.of, call.inputs)]
        self.outputs = [*map(Strided.of, call.outputs)]
        self._sound = self.b.cell(self.b.constant(True, "bool"))

    @property
    def integer(self) -> str:
        return self.call.integer

    def matrix(self, rows: Any, columns: Any) -> Strided:
        b = self.b
        rows, columns = b.value(rows), b.value(columns)
        pointer = self.call.scratch(self.dtype, rows * columns)
        return Strided(pointer, self.dtype, rows, columns, 1, b.greater(rows, 1))

    def vector(self, count: Any, dtype: str | None = None) -> Strided:
        b, dtype = self.b, dtype or self.dtype
        return Strided(self.call.scratch(dtype, count), dtype, b.value(count), b.value(1), 1, None)

    def room(self, count: Any, dtype: str | None = None) -> tuple[Strided, Value]:
        """The two arguments that give LAPACK memory to work in."""
        count = self.b.value(count)
        if count.op != "constant" or count.setting > _LONGEST:
            self.call.fail(count > _LONGEST, ValueError, "the matrix is too large for LAPACK")
        return self.vector(count, dtype), count

    def copy(self, source: Strided, checked: bool = True) -> Strided:
        """A copy for LAPACK. If it is `checked`, what is not finite is a failure."""
        is_vector = source.across is None
        target = self.vector(source.rows) if is_vector else self.matrix(source.rows, source.columns)
        target.fill(lambda i, j: self.finite(source.get(i, j)) if checked else source.get(i, j))
        return target

    def finite(self, x: Value) -> Value:
        self.require(abs(x) < inf)
        return x

    def require(self, condition: Value) -> None:
        with self.b.when(~condition):
            self.b.store(self._sound, 0, self.b.constant(False, "bool"))

    def is_sound(self) -> Value:
        return self.b.load(self._sound, 0, "bool")

    def fortran(self, library: str, name: str, *arguments: Any) -> None:
        """Call a routine. A matrix stands for its address and its leading dimension."""
        flat: list[Any] = []
        for x in arguments:
            if isinstance(x, Strided):
                flat += [x.pointer] if x.across is None else [x.pointer, x.across]
            else:
                flat.append(self.b.cell(self.b.constant(x, self.dtype)) if type(x) is float else x)
        precision = "s" if self.dtype == "float32" else "d"
        self.b.call(f"{library}.{precision}{name}", [*map(self.call.by_address, flat)])

    def lapack(self, name: str, *arguments: Any, tolerant: bool = False) -> Value:
        """Call a routine unless something has failed, and give its status.

        One that is `tolerant` has not failed when that is positive.
        """
        b = self.b
        cell = b.cell(b.constant(0, self.integer))
        with b.when(self.is_sound()):
            self.fortran("lapack", name, *arguments, cell)
        status = b.load(cell, 0, self.integer)
        self.require(status >= 0 if tolerant else status.eq(0))
        return status

    @contextmanager
    def results(self) -> Iterator[list[Strided]]:
        """The outputs, for the body to write if nothing has failed. Otherwise they are NaN."""
        with self.b.when(self.is_sound()) as branch:
            yield self.outputs
            branch.otherwise()
            for output in self.outputs:
                output.fill(lambda i, j, x=nan if output.dtype[0] == "f" else 0: x)  # type: ignore[misc]

    def deliver(self, *sources: Strided) -> None:
        with self.results() as outputs:
            for output, source in zip(outputs, sources, strict=True):
                output.fill(source.get)
