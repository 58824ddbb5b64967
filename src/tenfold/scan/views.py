"""Maps and folds: the common special cases of `scan`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenfold.control.closure import is_plain
from tenfold.ops.slicing import take_slice
from tenfold.scan.basic import scan


def map(
    fn: Callable[..., Any],
    sequences: Any,
    non_sequences: Any = None,
    truncate_gradient: int = -1,
    go_backwards: bool = False,
    mode: Any = None,
    name: str | None = None,
    return_updates: bool = True,
) -> Any:
    """`fn` of each row of the sequences, stacked. The arguments are those of `scan`."""
    return scan(
        fn,
        sequences,
        non_sequences=non_sequences,
        truncate_gradient=truncate_gradient,
        go_backwards=go_backwards,
        name=name,
        return_updates=return_updates,
    )


def reduce(
    fn: Callable[..., Any],
    sequences: Any,
    outputs_info: Any,
    non_sequences: Any = None,
    go_backwards: bool = False,
    mode: Any = None,
    name: str | None = None,
    return_updates: bool = True,
) -> Any:
    """As `scan`, but only the last step's outputs. The earlier ones are never stored."""
    found = scan(
        fn,
        sequences,
        outputs_info,
        non_sequences,
        go_backwards=go_backwards,
        name=name,
        return_list=True,
        return_updates=return_updates,
    )
    traces, updates = found if return_updates else (found, None)
    last = [take_slice(trace, [-1]) if is_plain(trace) else trace for trace in traces or ()]
    result = last[0] if len(last) == 1 else last
    return (result, updates) if return_updates else result


def foldl(
    fn: Callable[..., Any],
    sequences: Any,
    outputs_info: Any,
    non_sequences: Any = None,
    mode: Any = None,
    name: str | None = None,
    return_updates: bool = True,
) -> Any:
    """`reduce`, from the first row to the last."""
    return reduce(fn, sequences, outputs_info, non_sequences, False, mode, name, return_updates)


def foldr(
    fn: Callable[..., Any],
    sequences: Any,
    outputs_info: Any,
    non_sequences: Any = None,
    mode: Any = None,
    name: str | None = None,
    return_updates: bool = True,
) -> Any:
    """`reduce`, from the last row to the first."""
    return reduce(fn, sequences, outputs_info, non_sequences, True, mode, name, return_updates)
