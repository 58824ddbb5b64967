"""Which of an inner graph's inputs each value depends on, as bit masks over their positions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import is_inexact
from tenfold.transform.rules import sources


def mask_of(flags: Iterable[object]) -> int:
    """The mask with a bit for each true item."""
    return sum(1 << position for position, flag in enumerate(flags) if flag)


def union(masks: Iterable[int]) -> int:
    total = 0
    for mask in masks:
        total |= mask
    return total


def influences(graph: Graph, roots: Sequence[Variable], smooth: bool = False) -> list[int]:
    """For each root, the inputs that it reads, or with `smooth` that it has a derivative in."""
    masks = {x: 1 << k for k, x in enumerate(graph.inputs) if not smooth or is_inexact(x.dtype)}
    for node in graph.nodes:
        for output in node.outputs:
            if not smooth or is_inexact(output.dtype):
                read = sources(node, output) if smooth else node.inputs
                masks[output] = union(masks.get(x, 0) for x in read)
    return [masks.get(root, 0) for root in roots]


def upstream(mask: int, updates: Sequence[int]) -> int:
    """`mask`, and the inputs that reach its states over any number of steps.

    `updates` holds the influences of each new state.
    """
    states = (1 << len(updates)) - 1
    waiting = mask & states
    while waiting:
        last = waiting.bit_length() - 1
        new = updates[last] & ~mask
        mask |= new
        waiting = waiting ^ (1 << last) | new & states
    return mask


def downstream(mask: int, updates: Sequence[int]) -> int:
    """`mask`, and the states that its inputs reach over any number of steps."""
    while (grown := mask | mask_of(update & mask for update in updates)) != mask:
        mask = grown
    return mask
