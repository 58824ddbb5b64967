"""Compiled code bound to its constants and to its storage cells, ready to be called."""

from __future__ import annotations

import ctypes
import struct
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tenfold.ir import frame
from tenfold.native import boundary
from tenfold.native.jit import Code, Library
from tenfold.native.runtime import Runtime

_Callback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.POINTER(ctypes.c_int64))


class Port(NamedTuple):
    """An input or output, as the boundary sees it.

    Attributes:
        shape: With None for any length. An input in Fortran order has it reversed.
        cell: The list of one item that an input is read from, or that an update is stored in.
        exclusive: The code may write this input.
        guard: The value that this integer scalar must have.
    """

    dtype: str
    shape: tuple[int | None, ...]
    slot: int
    cell: list[Any] | None = None
    fortran: bool = False
    exclusive: bool = False
    guard: int | None = None
    kind: int = frame.GIVEN
    source: int = 0


class FrameLayout(NamedTuple):
    """The frame that the code expects. `preset` holds the arrays whose addresses go in slots."""

    slots: int
    arena: int
    heap: Sequence[int]
    brief: bool
    preset: dict[int, np.ndarray[Any, Any]]


class Executable:
    """The arguments come first among `inputs`, and the results first among `outputs`.

    Args:
        python: Runs the op of that number through Python, given the words that describe its arrays.
        explain: Makes the exception for a failure's number and its two details.
        from_python: Whether calls poll for interrupts and may use the thread pool.
    """

    def __init__(
        self,
        runtime: Runtime,
        code: Code,
        layout: FrameLayout,
        inputs: Sequence[Port],
        outputs: Sequence[Port],
        single: bool,
        python: Callable[[int, Any], None],
        explain: Callable[[int, int, int], BaseException],
        from_python: bool = True,
    ) -> None:
        self.runtime = runtime
        self._library = Library(code, runtime.symbols)
        self._explain = explain
        raised: dict[int, BaseException] = {}  # by thread, on their way out through native code
        self._raised = raised

        def callback(number: int, words: Any) -> int:
            try:
                python(number, words)
            except BaseException as error:
                raised[threading.get_ident()] = error
                return frame.PYTHON_FAILED
            return 0

        self._callback = _Callback(callback)
        template, heap = np.zeros(layout.slots, "int64"), np.array(layout.heap, "int64")
        template[frame.CALLBACK] = ctypes.cast(self._callback, ctypes.c_void_p).value
        template[[frame.POLLS, frame.THREADS]] = from_python
        for slot, array in layout.preset.items():
            template[slot] = array.ctypes.data
        self._kept = template, heap, layout, inputs, outputs

        words = [0] * boundary.TABLE_HEADER
        words[boundary.INPUTS] = len(words)
        for port in inputs:
            words += _input_record(port)
        words[boundary.OUTPUTS] = len(words)
        for port in outputs:
            words += _record(port, port.kind, id(np.dtype(port.dtype)), port.source)
        words[: boundary.INPUTS] = [
            self._library[frame.ENTRY],
            sum(port.cell is None for port in inputs),
            len(inputs),
            len(outputs),
            sum(port.cell is None for port in outputs),
            single,
            layout.brief,
        ]
        words[boundary.ARENA : boundary.LAST_STATUS] = [
            layout.arena, layout.slots, template.ctypes.data, len(heap), heap.ctypes.data
        ]  # fmt: skip
        self.table = np.array(words, "int64")
        idle = self.table[boundary.IDLE_FRAMES : boundary.TABLE_HEADER]
        weakref.finalize(self, _free_frames, runtime, idle, layout.arena).atexit = False

    def builtin(self, fallback: Callable[..., Any], direct: bool = False) -> Callable[..., Any]:
        """A callable over the arguments, or with `direct` over all the inputs."""
        return self.runtime.builtin((self.table, fallback, self._raise, direct or None))

    def _raise(self, report: bytes) -> NoReturn:
        raise self._error(*struct.unpack("3q", report))

    def last_error(self) -> BaseException | None:
        """Why the latest failing call from C failed."""
        status, *details = self.table[boundary.LAST_STATUS :][:3].tolist()
        return self._error(status, *details) if status else None

    def _error(self, status: int, first: int = 0, second: int = 0) -> BaseException:
        if status == frame.PYTHON_FAILED:
            own = self._raised.pop(threading.get_ident(), None)
            return own if own is not None else next(iter(self._raised.values()))
        if status == frame.OUT_OF_MEMORY:
            return MemoryError("an array of this function is too large to allocate")
        return self._explain(status - frame.FIRST_SITE, first, second)


def _record(
    port: Port, kind: int, extra: int, source: int, guard: Sequence[int] = (0, 0)
) -> list[int]:
    lengths = [-1 if length is None else min(length, 2**63 - 1) for length in port.shape]
    cell = 0 if port.cell is None else id(port.cell)
    return [cell, port.slot, len(lengths), kind, extra, source, *guard, *lengths]


def _input_record(port: Port) -> list[int]:
    dtype = np.dtype(port.dtype)
    flags = boundary.ALIGNED | (boundary.F_CONTIGUOUS if port.fortran else boundary.C_CONTIGUOUS)
    flags |= boundary.WRITEABLE * port.exclusive
    guard = (0, 0) if port.guard is None else (dtype.itemsize, port.guard)
    return _record(port, boundary.dtype_code(dtype), flags, port.exclusive, guard)


def _free_frames(runtime: Runtime, idle: np.ndarray[Any, Any], arena: int) -> None:
    for address in idle[idle != 0].tolist():
        runtime.discard_frame(address, arena)


Layout = FrameLayout  # until binding uses the new name
