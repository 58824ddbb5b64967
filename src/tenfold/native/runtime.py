"""The native code that all functions share, loaded once in a process."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tenfold.ir.expand import standard_functions
from tenfold.native import pool, system
from tenfold.native.boundary import boundary_functions
from tenfold.native.jit import Code, Library, assemble
from tenfold.native.locks import new_lock
from tenfold.native.memory import memory_functions
from tenfold.native.structures import METHOD, filled
from tenfold.native.target import host

_NAME = np.frombuffer(b"tenfold_call\0", "uint8")
_FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_DiscardFrame = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
_Dismiss = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_lock = new_lock()
_loaded: dict[int, Runtime] = {}  # by vector width


def thread_count(forked: bool = False) -> int:
    """`TENFOLD_NUM_THREADS`; or else every core, unless this is one of several worker processes."""
    stated = os.environ.get("TENFOLD_NUM_THREADS")
    if stated is not None:
        if not stated.isdecimal() or not 1 <= int(stated) <= pool.MOST_THREADS:
            raise ValueError(f"TENFOLD_NUM_THREADS is a number from 1 to 1024, not {stated!r}")
        return int(stated)
    multiprocessing = sys.modules.get("multiprocessing")
    if forked or (multiprocessing and multiprocessing.parent_process()):
        return 1
    return system.usable_cores()


def _prepare(state: np.ndarray, threads: int) -> None:
    """Make the state of a team that has started no worker."""
    state[:] = 0
    state[pool.WANTED] = min(threads, pool.MOST_THREADS)
    system.prepare_waiting(state[pool.MUTEX :].ctypes.data, state[pool.CONDITION :].ctypes.data)


class Runtime:
    """The loaded code, and the state of the team that calls from Python share."""

    def __init__(self, code: Code) -> None:
        self.state = np.zeros(pool.HANDLES + pool.MOST_THREADS, "int64")
        self.reset(forked=False)
        self.library = Library(code, {})
        self.discard_frame = _DiscardFrame(self.library["discard_frame"])
        self._definition = filled(
            METHOD, name=_NAME.ctypes.data, code=self.library["call"], flags=_FASTCALL_WITH_KEYWORDS
        )
        system.at_fork(after_in_child=lambda: self.reset(forked=True))
        # Workers run its code until the very end, so it is never freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def reset(self, forked: bool) -> None:
        """Start with no workers, as a forked child must."""
        _prepare(self.state, thread_count(forked))

    @contextmanager
    def team(self, threads: int) -> Iterator[np.ndarray]:
        """The state of a further team, its caller included. Its workers end with the block."""
        state = np.empty_like(self.state)
        _prepare(state, threads)
        try:
            yield state
        finally:
            _Dismiss(self.library["dismiss"])(state.ctypes.data)

    def builtin(self, bound: tuple[Any, ...]) -> Callable[..., Any]:
        """The boundary as a Python function, whose `self` is laid out as `structures.BOUND`."""
        return _new_builtin(self._definition.ctypes.data, bound, None)


def runtime(cached: Callable[[Callable[[], Code]], Code] = lambda make: make()) -> Runtime:
    """The one instance. `cached` may find its code somewhere, rather than make it."""
    bits = host().vector_bits

    def make() -> Code:
        services = [*pool.pool_functions(), *memory_functions(), *boundary_functions()]
        return assemble([*services, *standard_functions(bits)])

    with _lock:
        if bits not in _loaded:
            _loaded[bits] = Runtime(cached(make))
        return _loaded[bits]
