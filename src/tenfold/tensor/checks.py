"""Ops that raise an exception when a condition fails. Users know this as `tenfold.raise_op`."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.reduce import All, reduce

__all__ = ["Assert", "CheckAndRaise", "assert_op"]


class Assert(CheckAndRaise):
    """Called with a value and scalar conditions: the value, or `AssertionError(msg)`."""

    def __new__(cls, msg: str = "an assertion failed") -> CheckAndRaise:  # type: ignore[misc]
        return CheckAndRaise(AssertionError, msg)  # passes and stored graphs know only that op


assert_op = Assert()


def required(value: Any, condition: Any, message: str) -> Variable:
    """`value`, or at run time a `ValueError` unless `condition` holds everywhere."""
    result: Variable = CheckAndRaise(ValueError, message)(value, reduce(All, condition))
    return result
