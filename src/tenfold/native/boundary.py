"""The call boundary, written in the loop IR: one builtin that serves every compiled function.

It is driven by a *table* of 64-bit words, which `native.executable` lays out: a header, then a
record for each input, then one for each output. It checks the arguments, allocates the results
through NumPy's C API, runs the entry point and stores the updates. Arguments that do not match go,
untouched, to a fallback. The two C entry points, for samplers, need no Python at all.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tenfold.ir import frame as slots
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.native.memory import discard_frame

(ENTRY, N_ARGUMENTS, N_INPUTS, N_OUTPUTS, N_RESULTS, SINGLE, BRIEF, INPUTS, OUTPUTS) = range(9)
(ARENA, N_SLOTS, TEMPLATE, N_HEAP, HEAP, LAST_STATUS, LAST_DETAILS) = range(9, 16)
# Idle frames wait in the table, each thread's in a cache line that its identity picks.
IDLE_FRAMES, IDLE_STRIDE, N_IDLE = 24, 8, 16
TABLE_HEADER = IDLE_FRAMES + IDLE_STRIDE * N_IDLE
# A record. For an input, KIND is its dtype's two characters and EXTRA the flags that it must have;
# an output has its kind, and its descriptor. The lengths follow, with -1 for any.
CELL, SLOT, RANK, KIND, EXTRA, SOURCE, GUARDED, GUARD, RECORD = range(9)
EXCLUSIVE = SOURCE
# The builtin's `self` is a tuple. With DIRECT not None, all inputs come as arguments.
SELF_TABLE, SELF_FALLBACK, SELF_RAISER, SELF_DIRECT = range(4)

C_CONTIGUOUS, F_CONTIGUOUS, OWNS_DATA, ALIGNED, WRITEABLE = 0x1, 0x2, 0x4, 0x100, 0x400
_HEAD = object.__basicsize__ // 8  # the words of PyObject_HEAD
_DATA, _ND, _DIMENSIONS, _DESCRIPTOR, _FLAGS = (_HEAD + k for k in (0, 1, 2, 5, 6))
_ARRAY_TYPE, _NEW_FROM_DESCRIPTOR, _SET_BASE = "numpy.2", "numpy.94", "numpy.282"
_SWAPPED = ord(">" if sys.byteorder == "little" else "<")
NOT_FINITE = 1 << 30


def dtype_code(dtype: np.dtype[np.generic]) -> int:
    """The `kind` and `type` fields of a descriptor, read as one number."""
    return int.from_bytes((dtype.kind + dtype.char).encode(), sys.byteorder)


def _word(pointer: Value, index: int | Value, dtype: str = "int64") -> Value:
    return pointer.builder.load(pointer, index, dtype)


def _idle_place(b: CodeBuilder, table: Value) -> Value:
    mixed = b.call("pthread_self", [], "uint64") * 0x9E3779B97F4A7C15
    line = b.cast(mixed >> 60, "int64")
    return b.offset(table, line * IDLE_STRIDE + IDLE_FRAMES, "int64")


def _take_frame() -> Procedure:
    """A frame for one call, or null. Concurrent calls never share one."""
    b = CodeBuilder("take_frame", ["ptr"])
    (table,) = b.parameters
    arena, memory = (
        _word(table, ARENA),
        b.bitcast(b.atomic("xchg", _idle_place(b, table), 0), "ptr"),
    )
    with b.when(memory.eq(0), [memory]) as branch:
        size = _word(table, N_SLOTS) * 8
        fresh = b.call("aligned_alloc", [64, (arena + size + 63) & -64], "ptr")
        with b.when(fresh.eq(0)):
            b.finish(fresh)
        b.call("memcpy", [b.offset(fresh, arena), _word(table, TEMPLATE, "ptr"), size], "ptr")
        branch.give(fresh)
    b.finish(b.offset(branch.results[0], arena))
    return b.function


def _leave_frame(discard: Procedure) -> Procedure:
    """Free what a call has left on the heap, and keep its frame for the next."""
    b = CodeBuilder("leave_frame", ["ptr", "ptr"])
    table, frame = b.parameters
    with b.loop(0, _word(table, N_HEAP)) as loop:
        slot = _word(_word(table, HEAP, "ptr"), loop.index)
        b.call("free", [_word(frame, slot, "ptr")])
        b.store(frame, slot, b.value(0))
    memory = b.bitcast(b.offset(frame, -_word(table, ARENA)), "int64")
    other = b.atomic("xchg", _idle_place(b, table), memory)
    with b.when(other.ne(0)):
        b.call(discard, [b.bitcast(other, "ptr"), _word(table, ARENA)])
    b.finish()
    return b.function


@contextmanager
def _records(
    table: Value, first: int, count: int, frame: Value
) -> Iterator[tuple[Value, Value, Value]]:
    """Each record with its number and its slots."""
    b = table.builder
    with b.loop(0, _word(table, count), [b.offset(table, _word(table, first), "int64")]) as loop:
        (record,) = loop.carried
        yield loop.index, record, b.offset(frame, _word(record, SLOT), "int64")
        loop.next(b.offset(record, _word(record, RANK) + RECORD, "int64"))


def _accept() -> Procedure:
    """Whether an object suits its record. If it does, its data and lengths go to its slots."""
    b = CodeBuilder("accept", ["ptr", "ptr", "ptr", "bool"])
    given, record, place, direct = b.parameters

    def insist(condition: Value) -> None:
        with b.when(~condition):
            b.finish(b.constant(False, "bool"))

    insist(_word(given, _HEAD - 1, "ptr").eq(b.address(_ARRAY_TYPE)))
    descriptor, rank = _word(given, _DESCRIPTOR, "ptr"), _word(record, RANK)
    flags, wanted = b.cast(_word(given, 2 * _FLAGS, "int32"), "int64"), _word(record, EXTRA)
    insist(
        b.cast(_word(descriptor, 4 * _HEAD + 4, "uint16"), "int64").eq(_word(record, KIND))
        & _word(descriptor, 8 * _HEAD + 10, "uint8").ne(_SWAPPED)
        & b.cast(_word(given, 2 * _ND, "int32"), "int64").eq(rank)
        & (flags & wanted).eq(wanted)
    )
    # Memory that is written in place must be known to nobody else.
    alone = _word(given, 0, "int32").eq(1) & (flags & OWNS_DATA).ne(0) & _word(record, CELL).ne(0)
    insist(direct | alone | _word(record, EXCLUSIVE).eq(0))
    turned = (wanted & F_CONTIGUOUS).ne(0)  # the code takes the transpose of such an array
    with b.loop(0, rank) as axis:
        length = _word(
            _word(given, _DIMENSIONS, "ptr"), b.select(turned, rank - 1 - axis.index, axis.index)
        )
        static = _word(record, axis.index + RECORD)
        insist((static < 0) | static.eq(length))
        b.store(place, axis.index + slots.LENGTHS, length)
    data = _word(given, _DATA, "ptr")
    with b.when(_word(record, GUARDED).ne(0)):
        with b.when(
            _word(record, GUARDED).eq(8), [b.cast(_word(data, 0, "int32"), "int64")]
        ) as wide:
            wide.give(_word(data, 0))
        insist(wide.results[0].eq(_word(record, GUARD)))
    b.store(place, slots.DATA, data)
    b.store(place, slots.HELD, given)
    b.finish(b.constant(True, "bool"))
    return b.function


def _new_array(b: CodeBuilder, record: Value, lengths: Value, data: Value, flags: Value) -> Value:
    descriptor, null = _word(record, EXTRA, "ptr"), b.constant(0, "ptr")
    b.call("Py_IncRef", [descriptor])
    rank = b.cast(_word(record, RANK), "int32")
    arguments = [b.address(_ARRAY_TYPE), descriptor, rank, lengths, null, data, flags, null]
    return b.call(_NEW_FROM_DESCRIPTOR, arguments, "ptr")


def _free_capsule() -> Procedure:
    b = CodeBuilder("free_capsule", ["ptr"], exported=True)
    b.call("free", [b.call("PyCapsule_GetPointer", [*b.parameters, b.constant(0, "ptr")], "ptr")])
    b.finish()
    return b.function


def _wrap(free_capsule: Procedure) -> Procedure:
    """The array for an output whose memory the code chose, or null."""
    b = CodeBuilder("wrap", ["ptr", "ptr", "ptr"])
    record, place, frame = b.parameters
    with b.when(_word(record, KIND).eq(slots.ALIAS)) as branch:
        source = b.offset(frame, _word(record, SOURCE), "int64")
        owner = _word(source, slots.HELD, "ptr")
        b.call("Py_IncRef", [owner])
        with b.when(_word(record, CELL).ne(0)):
            b.finish(owner)
        branch.give(
            _word(source, slots.DATA, "ptr"), owner, _word(owner, 2 * _FLAGS, "int32") & WRITEABLE
        )
        branch.otherwise()
        data = _word(place, slots.DATA, "ptr")
        owner = b.call(
            "PyCapsule_New", [data, b.constant(0, "ptr"), b.address(free_capsule)], "ptr"
        )
        with b.when(owner.eq(0)):
            b.finish(owner)
        b.store(place, slots.DATA, b.value(0))
        branch.give(data, owner, b.constant(WRITEABLE, "int32"))
    data, owner, flags = branch.results
    array = _new_array(b, record, b.offset(place, slots.LENGTHS, "int64"), data, flags)
    with b.when(array.eq(0)) as branch:
        b.call("Py_DecRef", [owner])
        branch.otherwise()
        b.call(_SET_BASE, [array, owner], "int32")
    b.finish(array)
    return b.function


def _call(take_frame: Procedure, leave_frame: Procedure) -> Procedure:
    b = CodeBuilder("call", ["ptr", "ptr", "int64", "ptr"], exported=True)
    self, arguments, count, keywords = b.parameters
    null, accept, wrap = b.constant(0, "ptr"), _accept(), _wrap(_free_capsule())
    items = b.offset(self, tuple.__basicsize__)
    table = _word(_word(items, SELF_TABLE, "ptr"), _DATA, "ptr")
    direct = _word(items, SELF_DIRECT, "ptr").ne(b.address("_Py_NoneStruct"))
    n_arguments = b.select(direct, _word(table, N_INPUTS), _word(table, N_ARGUMENTS))

    def fall_back() -> None:
        fallback = _word(items, SELF_FALLBACK, "ptr")
        b.finish(b.call("PyObject_Vectorcall", [fallback, arguments, count, keywords], "ptr"))

    with b.when(keywords.ne(0) | count.ne(n_arguments)):
        fall_back()
    frame = b.call(take_frame, [table])
    with b.when(frame.eq(0)):
        b.finish(b.call("PyErr_NoMemory", [], "ptr"))
    with _records(table, INPUTS, N_INPUTS, frame) as (k, record, place):
        with b.when(k < n_arguments) as source:
            source.give(_word(arguments, k, "ptr"))
            source.otherwise()
            source.give(_word(_word(_word(record, CELL, "ptr"), _HEAD + 1, "ptr"), 0, "ptr"))
        with b.when(~b.call(accept, [source.results[0], record, place, direct])):
            b.call(leave_frame, [table, frame])
            fall_back()

    def each_shared(function: str) -> None:
        with b.when(n_arguments < _word(table, N_INPUTS)):  # noqa: SIM117
            with (
                _records(table, INPUTS, N_INPUTS, frame) as (k, _, place),
                b.when(k >= n_arguments),
            ):
                b.call(function, [_word(place, slots.HELD, "ptr")])

    each_shared("Py_IncRef")  # another thread may replace them meanwhile
    status = b.cell(b.constant(0, "int32"))

    def hold(place: Value, array: Value) -> None:
        b.store(place, slots.HELD, array)
        with b.when(array.eq(0)):  # Python's exception is set, as it is by an interrupt
            b.store(status, 0, b.constant(slots.INTERRUPTED, "int32"))

    def fine() -> Value:
        return _word(status, 0, "int32").eq(0)

    with _records(table, OUTPUTS, N_OUTPUTS, frame) as (_, record, place):
        b.store(place, slots.HELD, null)
        with b.when(_word(record, KIND).eq(slots.GIVEN) & fine()):
            array = _new_array(
                b, record, b.offset(record, RECORD, "int64"), null, b.constant(0, "int32")
            )
            hold(place, array)
            with b.when(array.ne(0)):
                b.store(place, slots.DATA, _word(array, _DATA, "ptr"))
    with b.when(fine()):
        b.store(frame, slots.LAST_POLL, b.value(0))
        b.store(frame, slots.STOPPING, b.value(0))
        with b.when(_word(table, BRIEF).eq(0), [null]) as released:
            released.give(b.call("PyEval_SaveThread", [], "ptr"))
        b.store(status, 0, b.call(_word(table, ENTRY, "ptr"), [frame], "int32"))
        with b.when(released.results[0].ne(0)):
            b.call("PyEval_RestoreThread", released.results)
    with _records(table, OUTPUTS, N_OUTPUTS, frame) as (_, record, place):  # noqa: SIM117
        with b.when(_word(record, KIND).ne(slots.GIVEN) & fine()):
            hold(place, b.call(wrap, [record, place, frame]))
    single, n_results = _word(table, SINGLE).ne(0), _word(table, N_RESULTS)
    result = b.cell(null)
    with b.when(fine() & ~single):
        b.store(result, 0, b.call("PyList_New", [n_results], "ptr"))
        with b.when(_word(result, 0, "ptr").eq(0)):
            b.store(status, 0, b.constant(slots.INTERRUPTED, "int32"))
    with _records(table, OUTPUTS, N_OUTPUTS, frame) as (k, record, place):
        array = _word(place, slots.HELD, "ptr")
        with b.when(fine()) as outcome:
            with b.when(single & (k < n_results)) as sort:
                b.store(result, 0, array)
                sort.otherwise()
                holder = b.select(
                    k < n_results, _word(result, 0, "ptr"), _word(record, CELL, "ptr")
                )
                b.call("PyList_SetItem", [holder, b.select(k < n_results, k, 0), array], "int32")
            outcome.otherwise()
            b.call("Py_DecRef", [array])
    each_shared("Py_DecRef")
    failure = [b.cast(_word(status, 0, "int32"), "int64"), _word(frame, 0), _word(frame, 1)]
    b.call(leave_frame, [table, frame])
    with b.when(failure[0].ne(0) & failure[0].ne(slots.INTERRUPTED)):
        report = b.call(
            "PyBytes_FromStringAndSize", [b.cell(b.pack(failure + failure[:1])), 24], "ptr"
        )
        with b.when(report.ne(0)):
            raiser = _word(items, SELF_RAISER, "ptr")
            b.call(
                "Py_DecRef",
                [b.call("PyObject_Vectorcall", [raiser, b.cell(report), 1, null], "ptr")],
            )
            b.call("Py_DecRef", [report])
    b.finish(_word(result, 0, "ptr"))
    return b.function


def _from_c(name: str, take_frame: Procedure, leave_frame: Procedure) -> Procedure:
    """`evaluate(n, x, first, second, table)` or `expand(n, m, x, out, table)`. Gives a status."""
    checked = name == "evaluate"
    b = CodeBuilder(
        name, ["int64", "ptr" if checked else "int64", "ptr", "ptr", "ptr"], exported=True
    )
    table, (x, *outputs) = b.parameters[-1], b.parameters[1 if checked else 2 : -1]
    frame = b.call(take_frame, [table])
    with b.when(frame.eq(0)):
        b.finish(b.value(-slots.OUT_OF_MEMORY))
    b.store(frame, _word(table, _word(table, INPUTS) + SLOT), x)
    record = b.offset(table, _word(table, OUTPUTS), "int64")
    for output in outputs:
        b.store(frame, _word(record, SLOT), output)
        record = b.offset(record, _word(record, RANK) + RECORD, "int64")
    status = b.call(_word(table, ENTRY, "ptr"), [frame], "int32")
    with b.when(status.ne(0)):
        for k, word in enumerate([b.cast(status, "int64"), _word(frame, 0), _word(frame, 1)]):
            b.store(table, LAST_STATUS + k, word)
    b.call(leave_frame, [table, frame])
    if checked:
        with b.loop(0, b.parameters[0], [abs(_word(outputs[1], 0, "float64")) < np.inf]) as loop:
            loop.next(loop.carried[0] & (abs(_word(outputs[0], loop.index, "float64")) < np.inf))
        status = b.select(status.eq(0) & ~loop.results[0], NOT_FINITE, status)
    fatal = status.eq(slots.PYTHON_FAILED) | status.eq(slots.OUT_OF_MEMORY)
    b.finish(b.cast(b.select(fatal, -status, status), "int64"))
    return b.function


def boundary_functions() -> list[Procedure]:
    discard = discard_frame()
    frames = _take_frame(), _leave_frame(discard)
    return [discard, _call(*frames), _from_c("evaluate", *frames), _from_c("expand", *frames)]
