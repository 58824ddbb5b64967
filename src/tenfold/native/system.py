"""All that differs between Linux, macOS and Windows. No other module asks which system this is.

The first half serves Python. The second writes calls to the system into the loop IR.
"""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import platform
import struct
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value

WINDOWS, MACOS = sys.platform == "win32", sys.platform == "darwin"
LOCK_WORDS = 16  # of 64 bits: room for any system's mutex, or for its condition variable
# Reserved for a worker, and not touched. Left to themselves, macOS gives 512 kB and musl 128.
_WORKER_STACK = 8 << 20
_PAUSES_FOR_A_FILE = 0.001, 0.004, 0.015  # seconds


def description() -> str:
    return platform.platform()


# --- C symbols


@cache
def _libraries() -> list[ctypes.CDLL]:
    if WINDOWS:  # which has no namespace of the whole process
        return [ctypes.pythonapi, *map(ctypes.CDLL, ("ucrtbase", "kernel32", "ntdll"))]
    return [ctypes.CDLL(None)]


def c_address(name: str, path: str | None = None) -> int:
    """Where a symbol lies: one of Python, the C library or the system, or else of that file."""
    for library in [ctypes.CDLL(path)] if path else _libraries():
        if hasattr(library, name):
            return int(ctypes.cast(library[name], ctypes.c_void_p).value or 0)
    raise ImportError(f"{path or 'this system'} has no C symbol {name!r}, which Tenfold calls")


def _call(name: str, *words: Any) -> int:
    """Call a C function that takes pointers or words, and gives an `int`."""
    signature = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * len(words))
    return int(signature(c_address(name))(*words))


# --- Machine code


class Conventions(NamedTuple):
    """What LLVM's text must say for one system.

    Attributes:
        internal: The calling convention among our own functions.
        attributes: Of every function.
        probe: The system's function that LLVM calls to step through a frame larger than a page.
    """

    internal: str = "fastcc"
    attributes: str = ""
    probe: str | None = None


def conventions(triple: str) -> Conventions:
    if "windows" not in triple:
        return Conventions()
    # Windows's own convention passes vectors through memory, and so does `fastcc` there. System V's
    # keeps them in registers, but would use the 128 bytes below the stack, which Windows may write.
    return Conventions("x86_64_sysvcc", "noredzone", "__chkstk")


def loadable(triple: str) -> str:
    """The triple to compile for, given the process's own."""
    if "windows" not in triple:
        return triple
    if not triple.startswith("x86_64"):
        raise NotImplementedError(f"on Windows, Tenfold needs a Python for x86-64, not {triple}")
    return f"{triple}-elf"  # LLVM's loader is reliable only for ELF objects there


# --- The machine


def installed_cores() -> int:
    return os.cpu_count() or 1


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    if WINDOWS:
        own, whole, this_process = ctypes.c_uint64(), ctypes.c_uint64(), -1
        _call("GetProcessAffinityMask", this_process, ctypes.byref(own), ctypes.byref(whole))
        if own.value != whole.value:  # equal masks may be one group of 64 among several
            return own.value.bit_count()
    return installed_cores()


def cache_sizes() -> dict[int, int]:
    """The bytes of one data cache at each level, as far as the system tells."""
    sizes = {}
    if WINDOWS:
        records, length = ctypes.create_string_buffer(1 << 16), ctypes.c_uint32(1 << 16)
        if _call("GetLogicalProcessorInformation", records, ctypes.byref(length)):
            fields = struct.iter_unpack("8xi4xB3xIi4x", records.raw[: length.value])
            is_cache, of_instructions = 2, 1
            for relation, level, size, kind in fields:
                if relation == is_cache and kind != of_instructions:
                    sizes[level] = size
    elif MACOS:
        for level, name in enumerate(("l1d", "l2", "l3"), 1):
            answer = ctypes.c_int64()
            for cores in ("hw", "hw.perflevel0"):  # Apple silicon's fast cores have the last word
                key = f"{cores}.{name}cachesize".encode()
                room = ctypes.c_size_t(8)
                _call("sysctlbyname", key, ctypes.byref(answer), ctypes.byref(room), None, None)
            sizes[level] = answer.value
    else:
        for path in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
            if path.with_name("type").read_text("ascii").strip() != "Instruction":
                level = int(path.with_name("level").read_text("ascii"))
                sizes[level] = int(path.read_text("ascii").strip().removesuffix("K")) << 10
    return {level: size for level, size in sorted(sizes.items()) if size}


def at_fork(**hooks: Callable[[], Any]) -> None:
    """`os.register_at_fork`, where a process can fork."""
    if not WINDOWS:
        os.register_at_fork(**hooks)


# --- Files


def cache_folder() -> Path:
    return Path(platformdirs.user_cache_dir("tenfold", appauthor=False))


def is_private(status: os.stat_result) -> bool:
    """Whether only this user can have written a file. Windows leaves that to the folder's ACL."""
    return WINDOWS or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def replace_file(source: Path, target: Path) -> None:
    """Windows refuses while either is open, as in a reader or a virus scanner: so, try again."""
    for pause in _PAUSES_FOR_A_FILE if WINDOWS else ():
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(source, target)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder outlast a power cut. Windows cannot open a folder to ask that."""
    if not WINDOWS:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # as some network drives answer
                raise
        finally:
            os.close(descriptor)


def remove_file(path: Path) -> bool:
    """Whether the file is gone. On Windows, one that is open stays."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError as error:
        sharing_violation = 32
        if getattr(error, "winerror", None) != sharing_violation:
            raise
        return False
    return True


# --- Time and memory, in the loop IR


def nanoseconds(b: CodeBuilder) -> Value:
    """A clock that never goes back."""
    words = b.stack("int64", 2)
    if WINDOWS:
        b.call("QueryPerformanceCounter", [words], "int32")
        b.call("QueryPerformanceFrequency", [b.offset(words, 8)], "int32")
        ticks, rate = (b.cast(b.load(words, k, "int64"), "float64") for k in range(2))
        return b.cast(ticks * (1e9 / rate), "int64")
    clock = getattr(time, "CLOCK_UPTIME_RAW" if MACOS else "CLOCK_MONOTONIC")
    b.call("clock_gettime", [b.constant(clock, "int32"), words], "int32")
    return b.load(words, 0, "int64") * 10**9 + b.load(words, 1, "int64")


def allocate_aligned(b: CodeBuilder, size: Value, alignment: int) -> Value:
    """A block for `free_aligned`, or null."""
    size = (size + alignment - 1) & -alignment  # as C11 requires
    if WINDOWS:
        return b.call("_aligned_malloc", [size, alignment], "ptr")
    return b.call("aligned_alloc", [alignment, size], "ptr")


def free_aligned(b: CodeBuilder, block: Value) -> None:
    b.call("_aligned_free" if WINDOWS else "free", [block])


def ask_for_huge_pages(b: CodeBuilder, block: Value, size: Value, least: int) -> None:
    """For a block of at least so many bytes, where the system takes such advice."""
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with b.when((size >= least) & block.ne(0)):
            skipped = -b.bitcast(block, "int64") & (mmap.PAGESIZE - 1)
            advice = b.constant(mmap.MADV_HUGEPAGE, "int32")
            b.call("madvise", [b.offset(block, skipped), size - skipped, advice], "int32")


# --- Threads, in the loop IR


def thread_identity(b: CodeBuilder) -> Value:
    if WINDOWS:
        return b.cast(b.call("GetCurrentThreadId", [], "uint32"), "uint64")
    return b.call("pthread_self", [], "uint64")


def start_thread(b: CodeBuilder, handle: Value, body: Procedure, argument: Value) -> Value:
    """Whether the system granted a thread. If so, the word at `handle` names it."""
    null = b.constant(0, "ptr")
    if WINDOWS:
        size, only_reserved = b.constant(_WORKER_STACK, "uint32"), b.constant(0x10000, "uint32")
        arguments = [null, size, b.address(body), argument, only_reserved, null]
        thread = b.call("_beginthreadex", arguments, "int64")
        b.store(handle, 0, thread)
        return thread.ne(0)
    attributes = b.stack("int64", LOCK_WORDS)
    b.call("pthread_attr_init", [attributes], "int32")
    b.call("pthread_attr_setstacksize", [attributes, _WORKER_STACK], "int32")
    refusal = b.call("pthread_create", [handle, attributes, b.address(body), argument], "int32")
    b.call("pthread_attr_destroy", [attributes], "int32")
    return refusal.eq(0)


def join_thread(b: CodeBuilder, thread: Value) -> None:
    if WINDOWS:
        b.call("WaitForSingleObject", [thread, _for_ever(b)], "uint32")
        b.call("CloseHandle", [thread], "int32")
    else:
        b.call("pthread_join", [thread, b.constant(0, "ptr")], "int32")


def yield_thread(b: CodeBuilder) -> None:
    b.call("SwitchToThread" if WINDOWS else "sched_yield", [], "int32")


def prepare_waiting(mutex: int, condition: int) -> None:
    """Set up a mutex and a condition variable at these addresses, which hold zeros."""
    if not WINDOWS:  # where zeros are all that they need
        _call("pthread_mutex_init", mutex, None)
        _call("pthread_cond_init", condition, None)


def lock(b: CodeBuilder, mutex: Value) -> None:
    b.call("AcquireSRWLockExclusive" if WINDOWS else "pthread_mutex_lock", [mutex])


def unlock(b: CodeBuilder, mutex: Value) -> None:
    b.call("ReleaseSRWLockExclusive" if WINDOWS else "pthread_mutex_unlock", [mutex])


def wait(b: CodeBuilder, condition: Value, mutex: Value) -> None:
    """Sleep with the mutex let go, until `wake_all` or for no reason."""
    if WINDOWS:
        exclusive = b.constant(0, "uint32")
        b.call("SleepConditionVariableSRW", [condition, mutex, _for_ever(b), exclusive], "int32")
    else:
        b.call("pthread_cond_wait", [condition, mutex], "int32")


def wake_all(b: CodeBuilder, condition: Value) -> None:
    b.call("WakeAllConditionVariable" if WINDOWS else "pthread_cond_broadcast", [condition])


def _for_ever(b: CodeBuilder) -> Value:
    return b.constant(0xFFFFFFFF, "uint32")
