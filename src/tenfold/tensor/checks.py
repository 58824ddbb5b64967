"""Ops that raise an exception when a condition fails. Users know this as `tenfold.raise_op`."""

from __future__ import annotations

from tenfold.ops.check import CheckAndRaise

__all__ = ["Assert", "CheckAndRaise", "assert_op"]


class Assert(CheckAndRaise):
    """Called with a value and scalar conditions: the value, or `AssertionError(msg)`."""

    def __new__(cls, msg: str = "an assertion failed") -> CheckAndRaise:  # type: ignore[misc]
        return CheckAndRaise(AssertionError, msg)  # passes and stored graphs know only that op


assert_op = Assert()
