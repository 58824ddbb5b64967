"""What a compiled function costs, counted in kernels, copies and buffers."""

from math import prod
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


def heavy_work(plan, size, unknown=1):
    """The values of `size` elements or more that a plan makes in full.

    A length that is not static counts as `unknown`.
    """
    return [
        value
        for step in plan.steps
        for value in step.writes
        if prod(n or unknown for n in value.type.shape) >= size
        if not (value.op.name in ("scatter", "set_slice") and is_in_place(plan, value))
    ]


def is_in_place(plan, write):
    return plan.homes[write] is plan.home(write.args[0])


def op_names(function):
    _, plan = function.inspect()
    return [node.op.name for step in plan.steps if step.kind != "require" for node in step.nodes]
