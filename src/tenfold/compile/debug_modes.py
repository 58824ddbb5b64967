"""The modes for finding faults."""

from __future__ import annotations

from typing import Any

from tenfold.compile.mode import Mode

__all__ = ["DebugMode", "MonitorMode", "NanGuardMode"]


class DebugMode(Mode):
    """Checks each rewrite and each kernel against NumPy on every call.

    The first that differs raises `AssertionError`, which names it and the user's line.
    """

    def __init__(self, optimizer: Any = "fast_run") -> None:
        super().__init__("debug", optimizer)


class MonitorMode(Mode):
    """Runs node by node, and calls your functions before and after each.

    Args:
        pre_func, post_func: Functions of `(fgraph, position, node, cells)`. The node's values are
            `cells.inputs[k][0]` and `cells.outputs[k][0]`.
    """

    def __init__(
        self, pre_func: Any = None, post_func: Any = None, optimizer: Any = "fast_run"
    ) -> None:
        super().__init__("monitor", optimizer)
        self.pre_func, self.post_func = pre_func, post_func


class NanGuardMode(Mode):
    """Runs node by node, and raises `AssertionError` with the line of the first bad value.

    Args:
        nan_is_error, inf_is_error, big_is_error: What is bad: NaN, infinity, or above 1e10.
    """

    def __init__(
        self,
        nan_is_error: bool = True,
        inf_is_error: bool = True,
        big_is_error: bool = True,
        optimizer: Any = "fast_compile",
    ) -> None:
        super().__init__("nanguard", optimizer)
        self.nan_is_error = nan_is_error
        self.inf_is_error = inf_is_error
        self.big_is_error = big_is_error
