"""Locks that a forked child does not inherit in the grip of a thread that it lacks."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from tenfold.native import system

_all: weakref.WeakSet[Any] = weakref.WeakSet()


def new_lock() -> threading.RLock:
    """A re-entrant lock that is free again in a forked child."""
    lock = threading.RLock()
    _all.add(lock)
    return lock


def _free_all() -> None:
    for lock in _all:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # as the standard library's `logging` does


# LLVM must not be caught halfway, so a fork waits for it.
llvm_lock = threading.RLock()
system.at_fork(
    before=llvm_lock.acquire, after_in_parent=llvm_lock.release, after_in_child=llvm_lock.release
)
system.at_fork(after_in_child=_free_all)
