"""Ops that raise an exception when a condition fails. Users know this as `tenfold.raise_op`."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.reduce import All, reduce

__all__ = ["Assert", "CheckAndRaise", "assert_op"]


class Assert(CheckAndRaise):
    """Called with a value and scalar conditions: the value, or `AssertionError(msg)`."""

    def __new__(cls, msg: Any = "an assertion failed", *_: Any, **__: Any) -> CheckAndRaise:  # type: ignore[misc]
        # Passes and stored graphs know only that op. A subclass may mean something else.
        return CheckAndRaise(AssertionError, msg) if cls is Assert else super().__new__(cls)

    def __init__(self, msg: str = "an assertion failed") -> None:
        super().__init__(AssertionError, msg)


assert_op = Assert()


def required(value: Any, condition: Any, message: str) -> Variable:
    """`value`, or at run time a `ValueError` unless `condition` holds everywhere."""
    result: Variable = CheckAndRaise(ValueError, message)(value, reduce(All, condition))
    return result
