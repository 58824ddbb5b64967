"""Sorting, by NumPy's own C function.

NumPy's quick sort of numbers is vector code, and many times faster than its stable sort of
positions. So `argsort` sorts integers that hold an element's key above and its position below.
Where the position has displaced bits of the key, those are sorted next, within each run of ties.

Integers that span fewer values than there are of them, as labels do, are sorted by counting.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Procedure, Value
from tenfold.ir.scalars import combined, identity
from tenfold.ir.vectorize import vectorize
from tenfold.lower.routines.buckets import sort_by_buckets
from tenfold.lower.routines.call import Item, RoutineCall
from tenfold.lower.scope import copy_bytes, zero_bytes
from tenfold.plan.memory import width

_LARGEST = 2**63 - 1
_LONGEST_PACKED = 2**31  # two positions must fit one integer


def sort(call: RoutineCall) -> None:
    b, (x,), (output,) = call.b, call.inputs, call.outputs
    with _unless_counted(call, x, output.pointer, positions=False):
        procedure = _sorted_copy(x.dtype, _may_be_long(x), call.scope.lowering.vector_bits)
        b.call(procedure, [x.pointer, output.pointer, x.size])


def _may_be_long(x: Item) -> bool:
    return x.size.op != "constant" or x.size.setting >= tuning.FEWEST_DEALT


@cache
def _sorted_copy(dtype: str, long: bool, vector_bits: int) -> Procedure:
    b = CodeBuilder("sort", ["ptr", "ptr", "int64"])
    x, result, n = b.parameters
    if long:
        source, target = (Item(pointer, dtype, (n,)) for pointer in (x, result))
        sort_by_buckets(source, target, lambda at: b.load(x, at, dtype), vector_bits // 64)
    copy_bytes(result, x, n * width(dtype))
    with b.when(n > 1):
        b.call(f"sort.{dtype}", [result, n, 0], "int32")
    b.finish()
    return b.function


def argsort(call: RoutineCall) -> None:
    (x,), (output,) = call.inputs, call.outputs
    _find_order(call, x, output.pointer)


def order_rows(call: RoutineCall) -> None:
    """One stable sort for each column, from the last to the first."""
    b, (x,), (output,) = call.b, call.inputs, call.outputs
    n, columns = x.shape
    column, moves = Item(call.scratch(x.dtype, n), x.dtype, (n,)), call.scratch("int64", n)
    _count_up(b, output.pointer, n)
    with b.loop(0, columns) as back:
        with b.loop(0, n) as row:
            at = (b.load(output.pointer, row.index, "int64") + 1) * columns - 1 - back.index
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
            procedure = _packed_order(x.dtype, _may_be_long(x), call.scope.lowering.vector_bits)
            b.call(procedure, [x.pointer, order, n])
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
def _sort_packed(dtype: str, long: bool, lanes: int) -> Procedure:
    """The packed keys of two elements or more, sorted but for ties in their upper bits."""
    b = CodeBuilder("sort_packed", ["ptr", "ptr", *["int64"] * 4])
    x, order, n, base, lift, low = b.parameters

    def packed(position: Value) -> Value:
        key = (_key(b.load(x, position, dtype)) - base) << lift
        return (key & ~low) | position  # type: ignore[no-any-return]

    if long:
        with b.loop(1, n, [b.constant(False, "bool")]) as loop:
            falls = b.load(x, loop.index - 1, dtype) > b.load(x, loop.index, dtype)
            loop.next(loop.carried[0] | falls)
        (is_unsorted,) = vectorize(b, lanes, ["or"])
        with b.when(is_unsorted):
            sort_by_buckets(Item(x, dtype, (n,)), Item(order, "int64", (n,)), packed, lanes)
    with b.loop(0, n) as loop:
        b.store(order, loop.index, packed(loop.index))
    vectorize(b, lanes)
    b.call(_sort_integers(), [order, n])
    b.finish()
    return b.function


@cache
def _packed_order(dtype: str, long: bool, vector_bits: int) -> Procedure:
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
    b.call(_sort_packed(dtype, long, lanes), [x, order, n, base, lift, low])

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
