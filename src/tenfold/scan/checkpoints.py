"""A loop as a loop of loops, so that its gradient keeps only the states between the inner ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from tenfold.control.closure import is_plain
from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import minimum
from tenfold.ops.convolve import zero_extended
from tenfold.ops.shape import iota
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import reshape, specify_shape
from tenfold.scan.basic import scan, step_count
from tenfold.scan.step import parse_step
from tenfold.scan.taps import as_list, history, tapped_sequences


def scan_checkpoints(
    fn: Callable[..., Any],
    sequences: Any = None,
    outputs_info: Any = None,
    non_sequences: Any = None,
    name: str | None = None,
    n_steps: Any = None,
    save_every_N: int = 10,
    padding: bool = True,
    return_updates: bool = True,
) -> Any:
    """As `scan`, but only the outputs of every `save_every_N`-th step, and of the last.

    A gradient stores those states alone, and computes the steps between them again. Outputs take
    no taps, and `fn` no `until`. `padding` is accepted: any number of steps works without it.
    """
    if not isinstance(save_every_N, Integral) or save_every_N < 1:
        raise ValueError(f"save_every_N is a positive integer, not {save_every_N!r}")
    entries, width = as_list(outputs_info), int(save_every_N)
    if any(isinstance(x, Mapping) and as_list(x.get("taps")) not in ([], [-1]) for x in entries):
        raise RuntimeError("the outputs of scan_checkpoints take no taps")
    is_fed_back = [history(entry) is not None for entry in entries]
    rows = [view for entry in as_list(sequences) for view in tapped_sequences(entry, False)]
    steps = step_count(n_steps, rows)
    count = (steps.as_length + width - 1) // width

    def step(*arguments: Any) -> Any:
        returned = fn(*arguments)
        if parse_step(returned).stop is not None:
            raise ValueError("the step of scan_checkpoints cannot end it with until")
        return returned

    def block(size: Variable, *arguments: Variable) -> Any:
        parts = [take_slice(x, [slice(size)]) for x in arguments[: len(rows)]]
        rest = iter(arguments[len(rows) :])
        initial = [next(rest) if fed else None for fed in is_fed_back]
        found = scan(
            step, parts, initial, list(rest), size, return_list=True, return_updates=return_updates
        )
        traces, *updates = found if return_updates else [found]
        return [take_slice(x, [-1]) if is_plain(x) else x for x in traces or ()], *updates

    sizes = minimum(steps - width * iota(count), width)
    blocks = [_in_blocks(x, steps.as_length, count, width) for x in rows]
    return scan(
        block, [sizes, *blocks], entries, non_sequences, name=name, return_updates=return_updates
    )


def _in_blocks(x: Variable, steps: Length, count: Length, width: int) -> Variable:
    """The first `steps` rows, as `count` blocks. Zeros fill the last."""
    x = specify_shape(take_slice(x, [slice(steps)]), [steps, *x.lengths[1:]])
    return reshape(zero_extended(x, 0, 0, count * width), [count, width, *x.lengths[1:]])
