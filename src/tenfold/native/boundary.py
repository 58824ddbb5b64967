"""The call boundary, written in the loop IR: one builtin that serves every compiled function.

It is driven by the function's table, which `native.executable` fills. Arguments that do not match
go, untouched, to a fallback. Nothing that the user can see changes until nothing more can fail. The
two C entry points, for samplers, need no Python at all.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf

from tenfold.ir import frame as slots
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.native import structures as c
from tenfold.native.memory import leave_frame, leave_own_frame, take_frame, take_own_frame
from tenfold.native.structures import Fields

_ARRAY_TYPE, _NEW_FROM_DESCRIPTOR, _SET_BASE = "numpy.2", "numpy.94", "numpy.282"
_SWAPPED = ord(">" if sys.byteorder == "little" else "<")
NOT_FINITE = 1 << 30


def _place(frame: Value, slot: Value) -> Fields:
    return Fields(c.PLACE, frame.builder.offset(frame, slot, "int64"))


def _note_failure(at: Value, status: Value, frame: Value) -> None:
    """Write three words: the status, and the two details that its message may show."""
    b = frame.builder
    details = [b.load(frame, slot, "int64") for slot in (slots.FIRST_DETAIL, slots.SECOND_DETAIL)]
    for k, word in enumerate([b.cast(status, "int64"), *details]):
        b.store(at, k, word)


class _Call:
    """`call(self, arguments, count, keywords)`, one method for each stage.

    A stage that fails undoes those before it and returns. To that end, an output's place holds an
    array only from when that is made until it is handed over, and null at all other times.
    """

    def __init__(self) -> None:
        self.b = b = CodeBuilder("call", ["ptr", "ptr", "int64", "ptr"], exported=True)
        bound, self.arguments, self.count, self.keywords = b.parameters
        self.bound, self.null = Fields(c.BOUND, bound), b.constant(0, "ptr")
        self.table = table = Fields(c.TABLE, Fields(c.ARRAY, self.bound.table).data)
        self.direct = self.bound.direct.ne(b.address("_Py_NoneStruct"))
        expected = b.call("PyLong_AsLongLong", [self.bound.count], "int64")
        # Before any state is read, since making a list may collect garbage, and so switch threads.
        with b.when((table.single | table.silent).eq(0), [self.null]) as listed:
            results = b.call("PyList_New", [table.n_results], "ptr")
            with b.when(results.eq(0)):
                b.finish(results)
            listed.give(results)
        (self.results,) = listed.results
        busy = Fields(c.LIST, self.bound.callers).length.ne(0)
        with b.when(self.keywords.ne(0) | self.count.ne(expected) | busy):
            self.fall_back()
        self.frame = take_own_frame(b, table)
        with b.when(self.frame.eq(0)):
            b.call("Py_DecRef", [self.results])
            b.finish(b.call("PyErr_NoMemory", [], "ptr"))

    def build(self) -> Procedure:
        self.accept_inputs()
        self.allocate_outputs()
        self.run()
        self.wrap_outputs()
        result = self.hand_over()
        self.leave()
        self.b.finish(result)
        return self.b.function

    def accept_inputs(self) -> None:
        b = self.b
        with self.each(c.INPUT) as (k, port, place):
            with b.when(k < self.count) as source:
                source.give(b.load(self.arguments, k, "ptr"))
                source.otherwise()
                source.give(_held_value(b, port.cell))
            operands = [*source.results, port.pointer, place.pointer, self.direct]
            with b.when(~b.call(_accept(), operands)):
                with b.when(k >= self.count):
                    b.call("Py_DecRef", source.results)
                self.leave(accepted=k)
                self.fall_back()
        self.table.took_last_call = 1

    def allocate_outputs(self) -> None:
        """Those whose lengths are known already."""
        b = self.b
        with self.each(c.OUTPUT) as (_, port, place), b.when(port.kind.eq(slots.GIVEN)):
            array = _new_array(b, port, port.shape, self.null, b.constant(0, "int32"))
            place.held = self.made(array)
            place.data = Fields(c.ARRAY, array).data

    def run(self) -> None:
        b = self.b
        for slot in (slots.LAST_POLL, slots.STOPPING):
            b.store(self.frame, slot, b.value(0))
        with b.when(self.table.brief.eq(0), [self.null]) as released:
            self.for_results("PyObject_GC_UnTrack")  # nobody may come upon its empty places
            released.give(b.call("PyEval_SaveThread", [], "ptr"))
        status = b.call(self.table.entry, [self.frame], "int32")
        with b.when(released.results[0].ne(0)):
            b.call("PyEval_RestoreThread", released.results)
            self.for_results("PyObject_GC_Track")
        with b.when(status.ne(0)):
            failure = b.stack("int64", 3)
            _note_failure(failure, status, self.frame)
            self.abandon()
            with b.when(status.ne(slots.INTERRUPTED)):  # which has set its exception already
                self.report(failure)
            b.finish(self.null)

    def wrap_outputs(self) -> None:
        """Those whose memory the code chose."""
        b = self.b
        with self.each(c.OUTPUT) as (_, port, place), b.when(port.kind.ne(slots.GIVEN)):
            place.held = self.made(b.call(_wrap(), [port.pointer, self.frame]))

    def hand_over(self) -> Value:
        """Store the updates, and give the results."""
        b, table = self.b, self.table
        with b.when(table.single.ne(0)) as form:
            form.give(self.taken(_place(self.frame, Fields(c.OUTPUT, table.outputs).slot)))
            form.otherwise()
            with self.each(c.OUTPUT, stop=table.n_results) as (k, _, place):
                b.call("PyList_SetItem", [self.results, k, self.taken(place)], "int32")
            with b.when(table.silent.ne(0), [self.results]) as nothing:
                b.call("Py_IncRef", [b.address("_Py_NoneStruct")])
                nothing.give(b.address("_Py_NoneStruct"))
            form.give(*nothing.results)
        with self.each(c.OUTPUT, start=table.n_results) as (_, port, place):
            b.call("PyList_SetItem", [port.cell, 0, self.taken(place)], "int32")
        return form.results[0]

    def leave(self, accepted: Value | None = None) -> None:
        """Let go of the frame, and of the shared values among the inputs accepted so far."""
        with self.each(c.INPUT, self.count, accepted) as (_, _, place):
            self.b.call("Py_DecRef", [place.held])
        self.b.call(leave_own_frame(), [self.table.pointer, self.frame])

    def abandon(self) -> None:
        with self.each(c.OUTPUT) as (_, _, place):
            self.b.call("Py_DecRef", [self.taken(place)])
        self.b.call("Py_DecRef", [self.results])
        self.leave()

    def fall_back(self) -> None:
        self.table.took_last_call = 0
        self.b.call("Py_DecRef", [self.results])
        call = [self.bound.fallback, self.arguments, self.count, self.keywords]
        self.b.finish(self.b.call("PyObject_Vectorcall", call, "ptr"))

    def report(self, failure: Value) -> None:
        """Have Python raise the exception for a failure."""
        b = self.b
        data = b.call("PyBytes_FromStringAndSize", [failure, 3 * 8], "ptr")
        with b.when(data.ne(0)):
            b.call("PyObject_Vectorcall", [self.bound.raiser, b.cell(data), 1, self.null], "ptr")
            b.call("Py_DecRef", [data])

    def made(self, new: Value) -> Value:
        """A new object. If it is null, Python's exception is set, and the call ends."""
        with self.b.when(new.eq(0)):
            self.abandon()
            self.b.finish(self.null)
        return new

    def taken(self, place: Fields) -> Value:
        array, place.held = place.held, self.null
        return array

    def for_results(self, function: str) -> None:
        with self.b.when(self.results.ne(0)):
            self.b.call(function, [self.results])

    @contextmanager
    def each(
        self, kind: c.Structure, start: Value | int = 0, stop: Value | None = None
    ) -> Iterator[tuple[Value, Fields, Fields]]:
        """A loop over inputs or outputs, which gives each one's number, port and place."""
        side = "inputs" if kind is c.INPUT else "outputs"
        ports, count = getattr(self.table, side), getattr(self.table, f"n_{side}")
        with self.b.loop(start, count if stop is None else stop) as loop:
            port = Fields(kind, ports, loop.index)
            yield loop.index, port, _place(self.frame, port.slot)


def _held_value(b: CodeBuilder, cell: Value) -> Value:
    """A new reference to a shared value, which another thread may replace at any time."""
    if c.FREE_THREADED:
        return b.call("PyList_GetItemRef", [cell, 0], "ptr")
    value = b.load(Fields(c.LIST, cell).items, 0, "ptr")
    b.call("Py_IncRef", [value])
    return value


def _references(b: CodeBuilder, given: Value) -> Value:
    counts = Fields(c.COUNTS, given)
    local = b.cast(counts.local, "int64")
    return local + (counts.shared >> 2) if c.FREE_THREADED else local


def _accept() -> Procedure:
    """Whether an object suits its port. If it does, its data and lengths go to its place."""
    b = CodeBuilder("accept", ["ptr", "ptr", "ptr", "bool"])
    array, port, place = map(Fields, (c.ARRAY, c.INPUT, c.PLACE), b.parameters)
    given, direct = array.pointer, b.parameters[-1]

    def insist(condition: Value) -> None:
        with b.when(~condition):
            b.finish(b.constant(False, "bool"))

    with b.when(Fields(c.OBJECT, given).type.ne(b.address(_ARRAY_TYPE))):
        insist(port.scalar_type.ne(0))
        _accept_scalar(b, given, port, place)
    dtype, rank, flags, wanted = Fields(c.DTYPE, array.dtype), port.rank, array.flags, port.flags
    insist(dtype.code.eq(port.code) & dtype.byte_order.ne(_SWAPPED))
    insist(b.cast(array.rank, "int64").eq(rank) & (flags & wanted).eq(wanted))
    with b.when(port.exclusive.ne(0) & ~direct):  # what is written must be known to nobody else
        is_private = _references(b, given).eq(2)  # the cell's, and this call's
        insist(is_private & (flags & c.OWNS_DATA).ne(0) & port.cell.ne(0))
    turned = (wanted & c.F_CONTIGUOUS).ne(0)  # the code takes the transpose of such an array
    with b.loop(0, rank) as axis:
        length = b.load(array.shape, b.select(turned, rank - 1 - axis.index, axis.index), "int64")
        static = b.load(port.shape, axis.index, "int64")
        insist((static < 0) | static.eq(length))
        b.store(place.address("shape"), axis.index, length)
    data = array.data
    with b.when(port.guard_bytes.ne(0)):
        with b.when(port.guard_bytes.eq(8), [b.cast(b.load(data, 0, "int32"), "int64")]) as wide:
            wide.give(b.load(data, 0, "int64"))
        insist(wide.results[0].eq(port.guard))
    place.data, place.held = data, given
    b.finish(b.constant(True, "bool"))
    return b.function


def _accept_scalar(b: CodeBuilder, given: Value, port: Fields, place: Fields) -> None:
    """Return whether an object that is no array is a number of the port's dtype, or equals one."""
    kind, scalar, word = (
        Fields(c.OBJECT, given).type,
        Fields(c.SCALAR, given),
        place.address("held"),
    )

    def take(value: Value, is_exact: Value) -> None:
        b.store(word, 0, value)
        place.data = word
        b.finish(is_exact)

    def take_float(value: Value, is_exact: Value) -> None:
        with b.when(port.float_bytes.eq(8)):
            take(value, is_exact)
        narrow = b.cast(value, "float32")
        take(narrow, is_exact & b.cast(narrow, "float64").eq(value))

    yes = b.constant(True, "bool")
    with b.when(kind.eq(b.address("PyLong_Type"))):
        overflow = b.stack("int32")
        whole = b.call("PyLong_AsLongLongAndOverflow", [given, overflow], "int64")
        fits = b.load(overflow, 0, "int32").eq(0) & (whole >= port.least) & (whole <= port.most)
        with b.when(port.float_bytes.eq(0)):
            take(whole, fits)  # a narrower integer is the first bytes
        take_float(b.cast(whole, "float64"), fits)
    with b.when(kind.eq(b.address("PyFloat_Type")) & port.float_bytes.ne(0)):
        take_float(scalar.value, yes)
    place.data = scalar.address("value")
    b.finish(kind.eq(port.scalar_type))


def _new_array(b: CodeBuilder, port: Fields, shape: Value, data: Value, flags: Value) -> Value:
    dtype, rank, null = port.dtype, b.cast(port.rank, "int32"), b.constant(0, "ptr")
    b.call("Py_IncRef", [dtype])
    arguments = [b.address(_ARRAY_TYPE), dtype, rank, shape, null, data, flags, null]
    return b.call(_NEW_FROM_DESCRIPTOR, arguments, "ptr")


def _free_capsule() -> Procedure:
    b = CodeBuilder("free_capsule", ["ptr"], exported=True)
    b.call("free", [b.call("PyCapsule_GetPointer", [*b.parameters, b.constant(0, "ptr")], "ptr")])
    b.finish()
    return b.function


def _wrap() -> Procedure:
    """The array for an output that lies in an input or on the heap, or null."""
    b = CodeBuilder("wrap", ["ptr", "ptr"])
    port, frame, null = Fields(c.OUTPUT, b.parameters[0]), b.parameters[1], b.constant(0, "ptr")
    place = _place(frame, port.slot)
    with b.when(port.kind.eq(slots.ALIAS)) as branch:
        source = _place(frame, port.source)
        owner = source.held
        b.call("Py_IncRef", [owner])
        with b.when(port.cell.ne(0)):
            b.finish(owner)
        branch.give(source.data, owner, Fields(c.ARRAY, owner).flags & c.WRITEABLE)
        branch.otherwise()
        data = place.data
        owner = b.call("PyCapsule_New", [data, null, b.address(_free_capsule())], "ptr")
        with b.when(owner.eq(0)):
            b.finish(null)
        place.data = null  # or leaving the frame would free it
        branch.give(data, owner, b.constant(c.WRITEABLE, "int32"))
    data, owner, flags = branch.results
    array = _new_array(b, port, place.address("shape"), data, flags)
    with b.when(array.eq(0)) as branch:
        b.call("Py_DecRef", [owner])
        branch.otherwise()
        b.call(_SET_BASE, [array, owner], "int32")
    b.finish(array)
    return b.function


def _run_from_c(b: CodeBuilder, x: Value, outputs: Sequence[Value], address: Value) -> None:
    """Run the function of a table. If it fails, return its status: negated, if that is fatal."""
    table, frame = Fields(c.TABLE, address), b.call(take_frame(), [address])
    with b.when(frame.eq(0)):
        b.finish(b.value(-slots.OUT_OF_MEMORY))
    _place(frame, Fields(c.INPUT, table.inputs).slot).data = x
    for k, output in enumerate(outputs):
        _place(frame, Fields(c.OUTPUT, table.outputs, k).slot).data = output
    status = b.cast(b.call(table.entry, [frame], "int32"), "int64")
    with b.when(status.ne(0)):
        _note_failure(table.address("last_failure"), status, frame)
        b.call(leave_frame(), [address, frame])
        fatal = status.eq(slots.PYTHON_FAILED) | status.eq(slots.OUT_OF_MEMORY)
        b.finish(b.select(fatal, -status, status))
    b.call(leave_frame(), [address, frame])


def _evaluate() -> Procedure:
    b = CodeBuilder("evaluate", ["int64", "ptr", "ptr", "ptr", "ptr"], exported=True)
    n, x, gradient, value, table = b.parameters
    _run_from_c(b, x, [gradient, value], table)
    with b.loop(0, n, [abs(b.load(value, 0, "float64")) < inf]) as loop:
        loop.next(loop.carried[0] & (abs(b.load(gradient, loop.index, "float64")) < inf))
    b.finish(b.select(loop.results[0], 0, b.value(NOT_FINITE)))
    return b.function


def _expand() -> Procedure:
    b = CodeBuilder("expand", ["int64", "int64", "ptr", "ptr", "ptr"], exported=True)
    _, _, x, out, table = b.parameters
    _run_from_c(b, x, [out], table)
    b.finish(b.value(0))
    return b.function


def _repeat() -> Procedure:
    """`repeat(table, count, arrays, failure)`: a call for each item of some stacks.

    `arrays` has the address of the first item and the step in bytes, for each input and then each
    output. The caller holds the GIL, which is let go meanwhile.
    """
    b = CodeBuilder("repeat", ["ptr", "int64", "ptr", "ptr"], exported=True)
    address, count, arrays, failure = b.parameters
    table, frame = Fields(c.TABLE, address), b.call(take_frame(), [address])
    with b.when(frame.eq(0)):
        b.store(failure, 0, b.value(slots.OUT_OF_MEMORY))
        b.finish()
    for slot in (slots.LAST_POLL, slots.STOPPING):
        b.store(frame, slot, b.value(0))
    sides = [
        (c.INPUT, table.inputs, table.n_inputs, b.value(0)),
        (c.OUTPUT, table.outputs, table.n_outputs, table.n_inputs),
    ]
    thread = b.call("PyEval_SaveThread", [], "ptr")
    with b.loop(0, count, [b.constant(0, "int32")]) as item:
        for kind, ports, n_ports, before in sides:
            with b.loop(0, n_ports) as port:
                at = (before + port.index) * 2
                first, step = b.load(arrays, at, "ptr"), b.load(arrays, at + 1, "int64")
                place = _place(frame, Fields(kind, ports, port.index).slot)
                place.data = b.offset(first, item.index * step)
        status = b.call(table.entry, [frame], "int32")
        item.next(status, until=status.ne(0))
    b.call("PyEval_RestoreThread", [thread])
    _note_failure(failure, item.results[0], frame)
    b.call(leave_frame(), [address, frame])
    b.finish()
    return b.function


def boundary_functions() -> list[Procedure]:
    return [_Call().build(), _evaluate(), _expand(), _repeat()]
