"""Where in the user's code a node was made."""

from __future__ import annotations

import contextlib
import os
import sys

from tenfold.graph.passes import in_pass

# This package, and the module whose decorators wrap some of its functions.
_OWN_CODE = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)


class Origin:
    """A line of the user's. Each of the user's nodes has its own, which rewrites pass on."""

    __slots__ = ("file", "line")

    def __init__(self, file: str, line: int) -> None:
        self.file = file
        self.line = line

    def __repr__(self) -> str:
        return f"{self.file}, line {self.line}"


NOWHERE = Origin("<the compiler>", 0)


def here() -> Origin:
    """The innermost running line outside this package."""
    if in_pass.get():
        return NOWHERE
    frame = sys._getframe(2)
    while frame.f_code.co_filename.startswith(_OWN_CODE) and frame.f_back is not None:
        frame = frame.f_back
    return Origin(frame.f_code.co_filename, frame.f_lineno)
