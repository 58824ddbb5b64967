"""Binary search of a sorted table, for many values."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.lower.routines.call import Item, RoutineCall


def search(call: RoutineCall) -> None:
    """Values go in groups, whose searches overlap in the CPU. A group first looks close to where
    the last one ended, which settles most values that come in order."""
    b, (table, values), (output,) = call.b, call.inputs, call.outputs
    n, count, group = table.size, values.size, tuning.SEARCHED_AT_ONCE
    finder = _Finder(table, call.op.side)
    grouped = b.select(n >= tuning.SEARCHED_NEARBY, count & -group, 0)
    if count.op != "constant" or count.setting >= group:
        with b.loop(0, grouped, [b.value(0)], group) as loop:
            wanted = b.load(values.pointer, loop.index, values.dtype, group)
            places, missed = finder.nearby(wanted, *loop.carried)
            with b.when(b.any(missed), [places]) as far:
                each = [b.load(values.pointer, loop.index + k, values.dtype) for k in range(group)]
                far.give(b.pack(finder.bisected(each)))
            b.store(output.pointer, loop.index, finder.mended(wanted, *far.results))
            loop.next(b.lane(far.results[0], group - 1))
    with b.loop(grouped, count) as loop:
        wanted = b.load(values.pointer, loop.index, values.dtype)
        b.store(output.pointer, loop.index, finder.mended(wanted, *finder.bisected([wanted])))


class _Finder:
    """Searches of one table. They compare plainly, and only `mended` gives NaN its place."""

    def __init__(self, table: Item, side: str) -> None:
        self.b: CodeBuilder = table.pointer.builder
        self.table, self.n = table, table.size
        self.test = "lt" if side == "left" else "le"
        b, self.nan_place = self.b, self.n
        if table.dtype[0] == "f" and side == "left":
            with b.when(self.n > 0, [b.constant(False, "bool")]) as last:
                element = b.load(table.pointer, self.n - 1, table.dtype)
                last.give(element.ne(element))
            with b.when(*last.results, [self.n]) as has_nan:
                has_nan.give(*_Finder(table, "right").bisected([b.constant(inf, table.dtype)]))
            (self.nan_place,) = has_nan.results

    def _precedes(self, position: Value, wanted: Value) -> Value:
        element = self.b.load(self.table.pointer, position, self.table.dtype)
        return self.b.cast(self.b.binary(self.test, element, wanted), "int64")

    def nearby(self, wanted: Value, last: Value) -> tuple[Value, Value]:
        """Places by a few elements around `last`, and whether each may lie beyond those."""
        b, width = self.b, tuning.SEARCHED_NEARBY
        start = b.greater(b.lesser(last - width // 3, self.n - width), 0)
        count = sum((self._precedes(start + k, wanted) for k in range(width)), b.value(0))
        missed = (count.eq(0) & (start > 0)) | (count.eq(width) & (start + width < self.n))
        return start + count, missed

    def bisected(self, wanted: Sequence[Value]) -> Sequence[Value]:
        b, zeros = self.b, [self.b.value(0)] * len(wanted)
        with b.when(self.n > 0, zeros) as found:
            with b.loop(0, carried=[self.n, *zeros]) as loop:
                span, *starts = loop.carried
                half = span >> 1
                steps = (-self._precedes(at + half, x) & half for at, x in zip(starts, wanted))
                loop.next(span - half, *map(Value.__add__, starts, steps), until=span - half <= 1)
            found.give(*(at + self._precedes(at, x) for at, x in zip(loop.results[1:], wanted)))
        return found.results

    def mended(self, wanted: Value, places: Value) -> Value:
        if wanted.dtype[0] != "f":
            return places
        return self.b.select(wanted.ne(wanted), self.nan_place, places)
