"""What a compiled function costs, counted in kernels, copies and buffers."""

from typing import NamedTuple

from tenfold.plan.memory import ConstantBuffer, InputBuffer
from tenfold.plan.ops import Copy


class Counts(NamedTuple):
    """`copies` are moves of data already in memory; `buffers` leaves out inputs and constants."""

    kernels: int
    copies: int
    buffers: int


def counts(function, smallest=0):
    """Of the latest variant. Only buffers of at least `smallest` bytes count."""
    _, plan = function.inspect()
    copies = 0
    for step in plan.steps:
        for value in step.writes:
            if value in plan.copies:
                stored = (
                    type(value.op) is Copy and plan.layouts[value.args[0]].root.owner in step.nodes
                )
                copies += not stored
    buffers = [
        x for x in set(plan.homes.values()) if not isinstance(x, InputBuffer | ConstantBuffer)
    ]
    return Counts(
        sum(step.kind == "kernel" for step in plan.steps),
        copies,
        sum(not isinstance(x.size, int) or x.size >= smallest for x in buffers),
    )


def op_names(function):
    _, plan = function.inspect()
    return [node.op.name for step in plan.steps if step.kind != "require" for node in step.nodes]
