"""The frames and the heap memory of compiled code, written in the loop IR.

Concurrent calls never share a frame. Between calls frames wait in their function's table, each in a
place that its thread's identity picks.

An array whose size is known only in the call cannot lie in the arena. Were it freed at once, the C
library might hand its pages back to the system, and every call would fault them in again. So a
frame keeps the last few blocks that it was done with, the *spares*, for arrays of the same size.
"""

from __future__ import annotations

from functools import cache

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.ir.frame import N_SPARES, SPARE_BLOCKS, SPARE_SIZES
from tenfold.native import system
from tenfold.native.structures import FREE_THREADED, LINE, N_IDLE, TABLE, Fields


def _worth_keeping(size: Value) -> Value:
    return (size >= tuning.SMALLEST_SPARE) & (size <= tuning.LARGEST_SPARE)


def _allocate() -> Procedure:
    """A spare, or else `malloc`, which asks for huge pages where NumPy would."""
    b = CodeBuilder("allocate", ["ptr", "int64"], exported=True)
    frame, size = b.parameters
    with b.when(_worth_keeping(size)), b.loop(0, N_SPARES) as spare:
        fits = b.load(frame, spare.index + SPARE_SIZES, "int64").eq(size)
        with b.when(fits):
            block = b.load(frame, spare.index + SPARE_BLOCKS, "ptr")
            for words in (SPARE_BLOCKS, SPARE_SIZES):
                b.store(frame, spare.index + words, b.value(0))
            b.finish(block)
    pointer = b.call("malloc", [size + 1], "ptr")
    system.ask_for_huge_pages(b, pointer, size, tuning.HUGE_PAGES_FROM)
    b.finish(pointer)
    return b.function


def _release() -> Procedure:
    """Make a block the first spare. The others move up to a gap, or else the last is freed."""
    b = CodeBuilder("release", ["ptr", "ptr", "int64"], exported=True)
    frame, block, size = b.parameters
    with b.when(~_worth_keeping(size)):
        b.call("free", [block])
        b.finish()
    with b.loop(0, N_SPARES, [block, size]) as spare:
        places = spare.index + SPARE_BLOCKS, spare.index + SPARE_SIZES
        moved = b.load(frame, places[0], "ptr"), b.load(frame, places[1], "int64")
        for place, value in zip(places, spare.carried):
            b.store(frame, place, value)
        spare.next(*moved, until=moved[1].eq(0))
    b.call("free", [spare.results[0]])
    b.finish()
    return b.function


@cache
def _discard_frame() -> Procedure:
    """Free a frame and its spares, given the start of its memory and the size of its arena."""
    b = CodeBuilder("discard_frame", ["ptr", "int64"], exported=True)
    memory, arena = b.parameters
    with b.loop(0, N_SPARES) as spare:
        b.call("free", [b.load(b.offset(memory, arena), spare.index + SPARE_BLOCKS, "ptr")])
    system.free_aligned(b, memory)
    b.finish()
    return b.function


def _swap_idle(b: CodeBuilder, table: Fields, memory: Value) -> Value:
    """Leave a frame's memory, or null, in this thread's place, and give what was there."""
    mixed = system.thread_identity(b) * 0x9E3779B97F4A7C15  # Fibonacci hashing
    line = b.cast(mixed >> (64 - (N_IDLE - 1).bit_length()), "int64")
    place = b.offset(table.address("idle"), line * LINE)
    return b.bitcast(b.atomic("xchg", place, b.bitcast(memory, "int64")), "ptr")


@cache
def take_frame() -> Procedure:
    """A frame for one call of the function with this table, or null."""
    b = CodeBuilder("take_frame", ["ptr"])
    table = Fields(TABLE, *b.parameters)
    arena, memory = table.arena, _swap_idle(b, table, b.value(0))
    with b.when(memory.eq(0), [memory]) as branch:
        size = table.n_slots * 8
        fresh = system.allocate_aligned(b, arena + size, LINE)
        with b.when(fresh.eq(0)):
            b.finish(fresh)
        system.ask_for_huge_pages(b, fresh, arena, tuning.HUGE_PAGES_FROM)
        b.call("memcpy", [b.offset(fresh, arena), table.template, size], "ptr")
        branch.give(fresh)
    b.finish(b.offset(branch.results[0], arena))
    return b.function


@cache
def leave_frame() -> Procedure:
    """Free what a call has left on the heap, and keep its frame for the next."""
    b = CodeBuilder("leave_frame", ["ptr", "ptr"])
    table, frame = Fields(TABLE, b.parameters[0]), b.parameters[1]
    _free_heap(b, table, frame)
    other = _swap_idle(b, table, b.offset(frame, -table.arena))
    with b.when(other.ne(0)):
        b.call(_discard_frame(), [other, table.arena])
    b.finish()
    return b.function


def _free_heap(b: CodeBuilder, table: Fields, frame: Value) -> None:
    with b.loop(0, table.n_heap) as loop:
        slot = b.load(table.heap, loop.index, "int64")
        b.call("free", [b.load(frame, slot, "ptr")])
        b.store(frame, slot, b.value(0))


def take_own_frame(b: CodeBuilder, table: Fields) -> Value:
    """`take_frame` under the GIL, which guards one frame with no atomic instruction."""
    if FREE_THREADED:
        return b.call(take_frame(), [table.pointer])
    memory, table.guarded = table.guarded, 0
    with b.when(memory.eq(0), [b.offset(memory, table.arena)]) as branch:
        branch.give(b.call(take_frame(), [table.pointer]))
    return branch.results[0]


@cache
def leave_own_frame() -> Procedure:
    """`leave_frame` under the GIL."""
    if FREE_THREADED:
        return leave_frame()
    b = CodeBuilder("leave_own_frame", ["ptr", "ptr"])
    table, frame = Fields(TABLE, b.parameters[0]), b.parameters[1]
    with b.when(table.guarded.ne(0)):
        b.call(leave_frame(), b.parameters)
        b.finish()
    _free_heap(b, table, frame)
    table.guarded = b.offset(frame, -table.arena)
    b.finish()
    return b.function


def memory_functions() -> list[Procedure]:
    return [_allocate(), _release(), _discard_frame()]
