"""Compiled code bound to its constants and to its storage cells, ready to be called."""

from __future__ import annotations

import copy
import ctypes
import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tenfold.ir import frame
from tenfold.native import structures as c
from tenfold.native.jit import Code, Library
from tenfold.native.runtime import Runtime

_Callback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.POINTER(ctypes.c_int64))
# It keeps the GIL, and raises the exception that an interrupt has set.
_Repeat = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


class Port(NamedTuple):
    """An input or output, as the boundary sees it.

    Attributes:
        shape: With None for any length. An input in Fortran order has it reversed.
        cell: The list of one item that an input is read from, or that an update is stored in.
        exclusive: The code may write this input.
        guard: The value that this integer scalar must have.
        numbers: Python's and NumPy's scalars may stand for this input, which has no axes.
        kind, source: Whose memory an output is, and the slot of the input that it is an alias of.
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
    numbers: bool = False


class FrameLayout(NamedTuple):
    """The frame that the code expects.

    Attributes:
        preset: The arrays whose addresses go in slots.
        lengths: What goes in the slots of their lengths.
    """

    slots: int
    arena: int
    heap: Sequence[int]
    brief: bool
    preset: dict[int, np.ndarray[Any, Any]]
    lengths: Mapping[int, int] = {}


class Executable:
    """The arguments come first among `inputs`, and the results first among `outputs`.

    Args:
        python: Runs the op of that number through Python, given the words that describe its arrays.
        explain: Makes the exception for a failure's number and its two details.
        from_python: Whether calls poll for interrupts and may use the process's team.
        silent: Whether a call returns None.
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
        silent: bool = False,
    ) -> None:
        self.runtime = runtime
        self._library = Library(code, runtime.library)
        self._explain = explain
        self._n_arguments = sum(port.cell is None for port in inputs)
        self._raised: dict[int, BaseException] = {}
        callback = _callback(python, self._raised)
        self._kept: list[Any] = [callback, layout, inputs, outputs]  # all that the table points to
        self._template = template = np.zeros(layout.slots, "int64")
        template[frame.CALLBACK] = ctypes.cast(callback, ctypes.c_void_p).value
        if from_python:
            template[[frame.POLLS, frame.TEAM]] = 1, runtime.state.ctypes.data
        for slot, array in layout.preset.items():
            template[slot] = array.ctypes.data
        template[list(layout.lengths)] = list(layout.lengths.values())
        self.table = c.filled(
            c.TABLE,
            entry=self._library[frame.ENTRY],
            inputs=self._address([self._input(port) for port in inputs], c.INPUT),
            outputs=self._address([self._output(port) for port in outputs], c.OUTPUT),
            n_inputs=len(inputs),
            n_results=sum(port.cell is None for port in outputs),
            n_outputs=len(outputs),
            single=single,
            silent=silent,
            brief=layout.brief,
            arena=layout.arena,
            template=self._address(template),
            n_slots=layout.slots,
            heap=self._address(layout.heap),
            n_heap=len(layout.heap),
        )
        weakref.finalize(self, _free_frames, runtime, self.table).atexit = False

    def with_team(self, team: np.ndarray[Any, Any]) -> Executable:
        """The same code and constants, with frames of its own, whose calls use that team."""
        twin, template = copy.copy(self), self._template.copy()
        template[frame.TEAM] = team.ctypes.data
        twin._kept, twin.table = [self, team], self.table.copy()
        twin.table["template"] = twin._address(template)
        twin.table["idle"] = twin.table["guarded"] = twin.table["last_failure"] = 0
        weakref.finalize(twin, _free_frames, self.runtime, twin.table).atexit = False
        return twin

    def _address(self, items: Any, dtype: Any = "int64") -> int:
        """Where a copy of `items` lies for as long as this object lives."""
        self._kept.append(np.array(items, dtype))
        return self._kept[-1].ctypes.data

    def _port(self, structure: c.Structure, port: Port, **fields: Any) -> Any:
        shape = self._address([-1 if n is None else min(n, 2**63 - 1) for n in port.shape])
        cell, rank = 0 if port.cell is None else id(port.cell), len(port.shape)
        return c.filled(structure, slot=port.slot, cell=cell, rank=rank, shape=shape, **fields)

    def _input(self, port: Port) -> Any:
        dtype, order = np.dtype(port.dtype), c.F_CONTIGUOUS if port.fortran else c.C_CONTIGUOUS
        return self._port(
            c.INPUT,
            port,
            code=int.from_bytes((dtype.kind + dtype.char).encode(), sys.byteorder),
            flags=c.ALIGNED | order | c.WRITEABLE * port.exclusive,
            exclusive=port.exclusive,
            guard_bytes=0 if port.guard is None else dtype.itemsize,
            guard=port.guard or 0,
            **(_numbers(dtype) if port.numbers else {}),
        )

    def _output(self, port: Port) -> Any:
        dtype = id(np.dtype(port.dtype))  # NumPy never frees its own dtypes
        return self._port(c.OUTPUT, port, dtype=dtype, kind=port.kind, source=port.source)

    @property
    def took_last_call(self) -> bool:
        """Whether the arguments that the builtin was last given suited this code."""
        return bool(self.table["took_last_call"])

    def builtin(
        self,
        fallback: Callable[..., Any],
        count: int | None = None,
        direct: bool = False,
        callers: list[Any] | None = None,
    ) -> Callable[..., Any]:
        """A callable over the arguments, or over the first `count` inputs.

        With `direct`, the code may write what it is given. Each call is left to `fallback` while
        there are `callers`.
        """
        waiting = [] if callers is None else callers
        count = self._n_arguments if count is None else count
        bound = self.table, fallback, self._raise, direct or None, waiting, count
        return self.runtime.builtin(bound)

    def repeat(self, count: int, stacks: Sequence[np.ndarray[Any, Any]]) -> None:
        """Run on each of the first `count` items of a stack for every input and output.

        Nothing is checked: all lengths are static, and each item is aligned and in C order.
        """
        arrays = np.array([(x.ctypes.data, x.strides[0]) for x in stacks], "int64")
        failure, run = np.zeros(3, "int64"), _Repeat(self.runtime.library["repeat"])
        run(self.table.ctypes.data, count, arrays.ctypes.data, failure.ctypes.data)
        if failure[0]:
            raise self._error(*failure.tolist())

    def _raise(self, failure: bytes) -> NoReturn:
        raise self._error(*np.frombuffer(failure, "int64").tolist())

    def last_error(self) -> BaseException | None:
        """Why the latest failing call from C failed."""
        status, first, second = self.table["last_failure"].tolist()
        return self._error(status, first, second) if status else None

    def _error(self, status: int, first: int, second: int) -> BaseException:
        if status == frame.PYTHON_FAILED:
            own = self._raised.pop(threading.get_ident(), None)
            return own if own is not None else next(iter(self._raised.values()))
        if status == frame.OUT_OF_MEMORY:
            return MemoryError("an array of this function is too large to allocate")
        return self._explain(status - frame.FIRST_SITE, first, second)


def _numbers(dtype: np.dtype[Any]) -> dict[str, int]:
    """The fields of an input that say which scalars have an exact value in its dtype."""
    fields = {"scalar_type": id(dtype.type), "least": 1, "most": 0}
    if dtype.kind == "f":
        fields |= {"least": -(2**53), "most": 2**53, "float_bytes": dtype.itemsize}
    elif dtype.kind in "iu" and sys.byteorder == "little":
        fields |= {"least": np.iinfo(dtype).min, "most": min(np.iinfo(dtype).max, 2**63 - 1)}
    return fields


def _callback(python: Callable[[int, Any], None], raised: dict[int, BaseException]) -> Any:
    """`python` for native code, which no exception can cross: one waits in `raised`, by thread."""

    def callback(number: int, words: Any) -> int:
        try:
            python(number, words)
        except BaseException as error:
            raised[threading.get_ident()] = error
            return frame.PYTHON_FAILED
        return 0

    return _Callback(callback)


def _free_frames(runtime: Runtime, table: np.ndarray[Any, Any]) -> None:
    for address in filter(None, [int(table["guarded"]), *table["idle"].tolist()]):
        runtime.discard_frame(address, int(table["arena"]))
