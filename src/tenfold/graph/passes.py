"""What holds while a pass runs, as against while the user builds a graph."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

in_pass = ContextVar("in_pass", default=False)


@contextmanager
def within_pass() -> Iterator[None]:
    """Build lengths from their symbols alone, so that no value that a pass replaces returns.

    Nodes made meanwhile do not look for the user's line: they get that of what they replace.
    """
    before = in_pass.set(True)
    try:
        yield
    finally:
        in_pass.reset(before)


@contextmanager
def collection_paused() -> Iterator[None]:
    """A pass makes many objects and frees few, so Python's collector would only slow it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
