"""A function of static shapes, run on every item of stacked arguments by one native loop.

The code is that of a single call, so it fuses and looks at data as any function does. It reads each
item where it lies and writes straight into the results, so it needs no memory beyond one call's.
"""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.compile.binding import BoundCode, Storage
from tenfold.compile.build import Build, Job
from tenfold.compile.fingerprint import Fingerprint
from tenfold.compile.mode import FAST_RUN
from tenfold.compile.specialize import general_forms
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.plan.data import Contract


def over_stacks(
    graph: Graph,
    count: int,
    stacks: Sequence[np.ndarray],
    states: Sequence[np.ndarray] = (),
    progress: Callable[[int], None] | None = None,
) -> list[np.ndarray]:
    """The stacked outputs of `count` calls.

    Args:
        stacks: For each of the first inputs, `count` items, or one that serves every call.
        states: The first values of the last inputs. The last outputs are their next ones.
        progress: Told now and then how many calls are done.
    """
    for x in (*graph.inputs, *graph.outputs):
        if None in x.type.shape:
            raise TypeError(f"a stack needs items of static shape, not {x.type}")
    given = [*stacks, *(state[None] for state in states)]
    given = [_laid_out(array, x, count) for array, x in zip(given, graph.inputs, strict=True)]
    stacks, states = given[: len(stacks)], [stack[0] for stack in given[len(stacks) :]]
    contract = Contract(given=frozenset(range(len(graph.outputs))))
    selection = FAST_RUN.selection.configured()
    job = Job(graph, Fingerprint(graph), general_forms(graph), contract, selection)
    code = BoundCode(Build(job), Storage())
    results = [_empty(count, y) for y in graph.outputs[: len(graph.outputs) - len(states)]]

    done, size = 0, 1
    while done < count:
        size, began = min(size, count - done, tuning.LONGEST_STRETCH), time.perf_counter()
        # Each call reads a state from one row of its history, and writes the next row.
        histories = [np.repeat(state[None], size + 1, axis=0) for state in states]
        inputs = [*(stack[done:] for stack in stacks), *histories]
        outputs = [*(stack[done:] for stack in results), *(rows[1:] for rows in histories)]
        code.executable.repeat(size, inputs + outputs)
        done, states = done + size, [rows[size] for rows in histories]
        if code.build.compiled.interface.calls and not gc.isenabled():
            gc.collect(1)  # a caller may have paused it, and Python's steps may make cycles
        if progress:
            progress(done)
        fitting = size * tuning.STRETCH_SECONDS / max(time.perf_counter() - began, 1e-9)
        size = max(int(fitting), 1)
    return results


def _empty(count: int, x: Variable) -> np.ndarray:
    shape: Any = x.type.shape
    return np.empty((count, *shape), x.dtype)


def _laid_out(stack: np.ndarray, x: Variable, count: int) -> np.ndarray:
    """`count` items as the code reads them, with no step between them if they are one."""
    if stack.shape[1:] != x.type.shape:
        raise ValueError(f"{x!r} is {x.type}, but is given items of the shape {stack.shape[1:]}")
    array = np.require(stack, x.dtype, ["C", "A", "E"])
    return np.broadcast_to(array, (count, *array.shape[1:]))
