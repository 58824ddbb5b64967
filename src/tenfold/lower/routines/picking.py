"""Distinct positions from independent draws: a shuffle with a hash table, a selection with a heap.

Neither reads or writes outside its arrays, whatever they hold.
"""

from __future__ import annotations

from functools import cache
from math import inf

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.scope import zero_bytes

_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, which spreads near keys far apart


def shuffled(call: RoutineCall) -> None:
    """Places within the result lie there. Those beyond it that a pivot names lie in the table."""
    b, (pivots,), (output,), count = call.b, call.inputs, call.outputs, call.outputs[0].size
    with b.loop(0, count, [b.value(0)]) as each:
        b.store(output.pointer, each.index, each.index)
        beyond = b.load(pivots.pointer, each.index, "int64") >= count
        each.next(each.carried[0] + b.cast(beyond, "int64"))
    slots = 2 * each.results[0] + 1  # so that a search always meets a free one
    table = call.scratch("int64", 2 * slots)
    zero_bytes(table, 16 * slots)
    with b.loop(0, count) as each:
        pivot = b.greater(b.load(pivots.pointer, each.index, "int64"), each.index)
        with b.when(pivot >= count, [b.offset(output.pointer, pivot, "int64")]) as far:
            far.give(_cell(b, table, slots, pivot))
        (cell,) = far.results
        own, other = b.load(output.pointer, each.index, "int64"), b.load(cell, 0, "int64")
        b.store(cell, 0, own)
        b.store(output.pointer, each.index, other)


def _cell(b: CodeBuilder, table: Value, slots: Value, place: Value) -> Value:
    """The address of what a place holds, at first its own number. A slot with key 0 is free."""
    first = b.mulhi(b.cast(place, "uint64") * _GOLDEN, b.cast(slots, "uint64"))
    with b.loop(0, carried=[b.cast(first, "int64")]) as search:
        (slot,) = search.carried
        key = b.load(table, 2 * slot, "int64")
        found = key.eq(place) | key.eq(0)
        search.next(b.select(found, slot, b.select(slot + 1 < slots, slot + 1, 0)), until=found)
    entry = b.offset(table, 2 * search.results[0], "int64")
    with b.when(b.load(entry, 0, "int64").eq(0)):
        b.store(entry, 0, place)
        b.store(entry, 1, place)
    return b.offset(entry, 1, "int64")


def earliest(call: RoutineCall) -> None:
    """The result is a heap with its latest item on top, which any earlier one replaces."""
    b, (times, _), heap, count = call.b, call.inputs, call.outputs[0].pointer, call.outputs[0].size

    def sink(item: Value, start: Value, size: Value) -> None:
        b.call(_sink(), [times.pointer, heap, item, start, size])

    def latest() -> Value:
        return _time(b, times.pointer, b.load(heap, 0, "int64"))

    with b.when(count > 0):
        with b.loop(0, count) as each:
            sink(count - 1 - each.index, count - 1 - each.index, count)
        with b.loop(count, times.size, [latest()]) as each:
            is_earlier = b.load(times.pointer, each.index, "float64") < each.carried[0]
            with b.when(is_earlier, each.carried) as entered:
                sink(each.index, b.value(0), count)
                entered.give(latest())
            each.next(*entered.results)
        with b.loop(1, count) as each:
            size = count - each.index
            last = b.load(heap, size, "int64")
            b.store(heap, size, b.load(heap, 0, "int64"))
            sink(last, b.value(0), size)


def _time(b: CodeBuilder, times: Value, item: Value) -> Value:
    return b.lesser(b.load(times, item, "float64"), inf)


@cache
def _sink() -> Procedure:
    """Put an item at a place of the heap, or as far beneath it as later items must rise."""
    b = CodeBuilder("sink_in_heap", ["ptr", "ptr", "int64", "int64", "int64"])
    times, heap, item, start, size = b.parameters

    def is_later(one: Value, other: Value) -> Value:
        x, y = _time(b, times, one), _time(b, times, other)
        return (x > y) | (x.eq(y) & (one > other))

    with b.loop(0, carried=[start]) as descent:
        (place,) = descent.carried
        b.store(heap, place, item)
        left = 2 * place + 1
        with b.when(left >= size):
            b.finish()
        right = b.lesser(left + 1, size - 1)
        first, second = b.load(heap, left, "int64"), b.load(heap, right, "int64")
        goes_right = is_later(second, first)
        child = b.select(goes_right, second, first)
        with b.when(~is_later(child, item)):
            b.finish()
        b.store(heap, place, child)
        descent.next(b.select(goes_right, right, left))
    b.finish()
    return b.function
