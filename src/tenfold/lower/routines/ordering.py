"""Sorting, by NumPy's own C function, and binary search.

NumPy's quick sort of numbers is vector code, and many times faster than its stable sort of
positions. So `argsort` sorts integers that hold an element's key above and its position below.
Where the position has displaced bits of the key, those are sorted next, within each run of ties.

Integers that span fewer values than there are of them, as labels do, are sorted by counting.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from math import inf

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Procedure, Value
from tenfold.ir.scalars import combined, identity
from tenfold.ir.vectorize import vectorize
from tenfold.lower.routines.call import Item, RoutineCall
from tenfold.lower.scope import zero_bytes

_LARGEST = 2**63 - 1
_LONGEST_PACKED = 2**31  # two positions must fit one integer


def sort(call: RoutineCall) -> None:
    b, (x,), (output,) = call.b, call.inputs, call.outputs
    with _unless_counted(call, x, output.pointer, positions=False):
        call.copy(x, output)
        with b.when(x.size > 1):
            b.call(f"sort.{x.dtype}", [output.pointer, x.size, 0], "int32")


def argsort(call: RoutineCall) -> None:
    (x,), (output,) = call.inputs, call.outputs
    _find_order(call, x, output.pointer)


def order_rows(call: RoutineCall) -> None:
    """One stable sort for each column, from the last to the first."""
    b, (x,), (output,) = call.b, call.inputs, call.outputs
    n, width = x.shape
    column, moves = Item(call.scratch(x.dtype, n), x.dtype, (n,)), call.scratch("int64", n)
    _count_up(b, output.pointer, n)
    with b.loop(0, width) as back:
        with b.loop(0, n) as row:
            at = (b.load(output.pointer, row.index, "int64") + 1) * width - 1 - back.index
            b.store(column.pointer, row.index, b.load(x.pointer, at, x.dtype))
        _find_order(call, column, moves)
        with b.loop(0, n) as row:
            b.store(moves, row.index, b.load(output.pointer, _at(moves, row.index), "int64"))
        call.copy(Item(moves, "int64", (n,)), output)


def _at(integers: Value, index: Value) -> Value:
    return integers.builder.load(integers, index, "int64")  # type: ignore[no-any-return]


def _count_up(b: CodeBuilder, integers: Value, n: Value) -> None:
    with b.loop(0, n) as loop:
        b.store(integers, loop.index, loop.index)


def _find_order(call: RoutineCall, x: Item, order: Value) -> None:
    with _unless_counted(call, x, order, positions=True):
        _compare(call, x, order)


@contextmanager
def _unless_counted(call: RoutineCall, x: Item, result: Value, positions: bool) -> Iterator[None]:
    """Sort by counting where that pays, and elsewhere run the block."""
    b, left = call.b, call.b.constant(True, "bool")
    if x.dtype[0] != "f":
        counting = _counting_sort(x.dtype, positions, call.scope.lowering.vector_bits)
        with b.when(x.size >= tuning.FEWEST_COUNTED, [left]) as tried:
            tried.give(b.call(counting, [x.pointer, result, x.size], "int64").eq(0))
        (left,) = tried.results
    with b.when(left):
        yield


def _extreme_keys(x: Value, dtype: str, n: Value, lanes: int) -> Sequence[Value]:
    b, folds = x.builder, ("minimum", "maximum")
    with b.loop(0, n, [b.value(identity(fold, "int64")) for fold in folds]) as loop:
        loop.next(*map(combined, folds, loop.carried, [_key(b.load(x, loop.index, dtype))] * 2))
    return vectorize(b, lanes, folds)


@cache
def _counting_sort(dtype: str, positions: bool, vector_bits: int) -> Procedure:
    """Gives 1, or 0 with nothing written if the values span too much or memory is short."""
    b = CodeBuilder("counting_sort", ["ptr", "ptr", "int64"])
    x, result, n = b.parameters
    least, most = _extreme_keys(x, dtype, n, vector_bits // 64)
    with b.when((most - least < 0) | (most - least >= n)):  # the first, if it overflows
        b.finish(b.value(0))
    span = most - least + 1
    counts = b.call("malloc", [span * 8], "ptr")
    with b.when(counts.eq(0)):
        b.finish(b.value(0))
    zero_bytes(counts, span * 8)

    def counted(position: Value) -> Value:
        """Add one to the count of that element's value, and give what it was."""
        at = _key(b.load(x, position, dtype)) - least
        b.store(counts, at, (before := _at(counts, at)) + 1)
        return before

    with b.loop(0, n) as loop:
        counted(loop.index)
    with b.loop(0, span, [b.value(0)]) as runs:
        (start,), count = runs.carried, _at(counts, runs.index)
        if positions:
            b.store(counts, runs.index, start)
        else:
            value = b.cast(_flipped(least + runs.index, dtype), dtype)
            with b.loop(start, start + count) as loop:
                b.store(result, loop.index, value)
            vectorize(b, vector_bits // 64)
        runs.next(start + count)
    if positions:
        with b.loop(0, n) as loop:
            b.store(result, counted(loop.index), loop.index)
    b.call("free", [counts])
    b.finish(b.value(1))
    return b.function


def _compare(call: RoutineCall, x: Item, order: Value) -> None:
    b, n = call.b, x.size
    # For the narrowest dtypes NumPy's stable sort is a radix sort, which nothing here would beat.
    longest = _LONGEST_PACKED if BITS[x.dtype] > 16 else 0
    with b.when((n > 1) & (n <= longest)) as packed:
        if longest:
            b.call(_packed_order(x.dtype, call.scope.lowering.vector_bits), [x.pointer, order, n])
        packed.otherwise()
        _count_up(b, order, n)
        with b.when(n > 1):
            status = b.call(f"argsort.{x.dtype}", [x.pointer, order, n, 0], "int32")
            call.fail(status < 0, MemoryError, "there is not enough memory to sort")


def _flipped(x: Value, dtype: str) -> Value:
    """Between an integer's bits and its key, either way."""
    return x ^ (-_LARGEST - 1 if dtype == "uint64" else 0)  # type: ignore[no-any-return]


def _key(x: Value) -> Value:
    """An int64 that compares as `x` sorts: the two zeros are equal, and so are all NaN."""
    b = x.builder
    if x.dtype[0] != "f":
        return _flipped(b.cast(x, "int64"), x.dtype)
    bits = b.bitcast(b.cast(x, "float64") + 0.0, "int64")
    return b.select(x.ne(x), _LARGEST, bits ^ ((bits >> 63) & _LARGEST))  # type: ignore[no-any-return]


@cache
def _sort_integers() -> Procedure:
    """Sort two or more, unless they are in order already. A random order shows at once."""
    b = CodeBuilder("sort_integers", ["ptr", "int64"])
    integers, n = b.parameters
    with b.loop(1, n) as loop, b.when(_at(integers, loop.index - 1) > _at(integers, loop.index)):
        b.call("sort.int64", [integers, n, 0], "int32")
        b.finish()
    b.finish()
    return b.function


@cache
def _packed_order(dtype: str, vector_bits: int) -> Procedure:
    b, lanes = CodeBuilder("argsort", ["ptr", "ptr", "int64"]), vector_bits // 64
    x, order, n = b.parameters
    shift = (b.bitcast(b.cast(n - 1, "float64"), "int64") >> 52) - 1022  # the bits of a position
    low = (b.value(1) << shift) - 1

    def key(position: Value) -> Value:
        return _key(b.load(x, position, dtype))

    base = lift = b.value(0)
    if dtype[0] != "f":  # integers seldom span enough to need every bit
        least, most = _extreme_keys(x, dtype, n, lanes)
        fits = ((most - least) >> (63 - shift)).eq(0)
        base, lift = b.select(fits, least, 0), b.select(fits, shift, 0)
    with b.loop(0, n) as loop:
        b.store(order, loop.index, (((key(loop.index) - base) << lift) & ~low) | loop.index)
    vectorize(b, lanes)
    b.call(_sort_integers(), [order, n])

    def is_tie(before: Value, after: Value) -> Value:
        return ((_at(order, before) ^ _at(order, after)) & ~low).eq(0)

    with b.loop(1, b.select(lift.eq(0), n, 0), [b.constant(False, "bool")]) as loop:
        loop.next(loop.carried[0] | is_tie(loop.index - 1, loop.index))
    (has_ties,) = vectorize(b, lanes, ["or"])
    with b.when(has_ties), b.loop(1, n + 1, [b.value(0)]) as runs:
        (start,), stop = runs.carried, runs.index
        ends = stop.eq(n) | ~is_tie(stop - 1, b.lesser(stop, n - 1))
        with b.when(ends & (stop - start > 1)):
            with b.loop(start, stop) as loop:
                position = _at(order, loop.index) & low
                b.store(order, loop.index, ((key(position) & low) << shift) | position)
            b.call(_sort_integers(), [b.offset(order, start, "int64"), stop - start])
        runs.next(b.select(ends, stop, start))
    with b.loop(0, n) as loop:
        b.store(order, loop.index, _at(order, loop.index) & low)
    vectorize(b, lanes)
    b.finish()
    return b.function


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
