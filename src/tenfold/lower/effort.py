"""Estimates of a kernel's cost, which choose its lanes and whether it is cut into chunks.

The unit of work is one simple operation on one element, about 0.04 ns in vector code.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from tenfold.ir.core import BITS
from tenfold.ir.scalars import is_math
from tenfold.ops.gather import Gather, Scatter
from tenfold.plan.data import Plan, Step
from tenfold.plan.spaces import tile_shape

CHUNK_WORK = 150_000
SHARED_WORK = 4 * CHUNK_WORK  # less is done before a second thread could help
_UNKNOWN_LENGTH = 4096


class Effort(NamedTuple):
    """Of one turn of a kernel's loops, but for `turns`, which counts those."""

    work: int
    size: int  # instructions, whatever the lanes
    lane_by_lane: int  # memory accesses that take instructions for each lane
    calls: int
    widest: int  # bits
    turns: int


def effort_of(plan: Plan, step: Step) -> Effort:
    work = size = lane_by_lane = calls = 0
    widest, inner, inside = 32, len(step.domain) - 1, set(step.nodes)
    stored, seen = set(step.writes), set()
    for node in step.nodes:
        space, name = plan.spaces[node], node.op.name
        count = prod(tile_shape(space.roles))
        if node.op.__class__ in (Gather, Scatter):
            scattered = any(
                inner in roles for roles in space.operands[1 + (name == "scatter") :] if roles
            )
            lane_by_lane += count * scattered * (2 if name == "scatter" else 1)
            work += 4 * count
        elif is_math(name):
            calls += count
        elif getattr(node.op, "unrolled", None):
            count *= 2 * prod(tile_shape(space.operands[0] or ()))
        work += count * (8 if name in ("true_div", "sqrt") else 1)
        size += count
        for x, roles in (
            *zip(node.inputs, space.operands),
            *zip(node.outputs, space.results or ()),
        ):
            widest = max(widest, BITS[x.dtype] if x.lengths else 0)
            layout = plan.layouts[x]
            in_memory = x in stored or layout.root.owner not in inside
            if roles and inner in roles and in_memory and x not in seen:
                seen.add(x)
                elements = prod(tile_shape(roles))
                work, size = work + 4 * elements, size + elements
                lane_by_lane += elements * (layout.strides[roles.index(inner)] not in (0, 1, -1))
    turns = prod(n if type(n) is int else _UNKNOWN_LENGTH for n in step.domain)
    return Effort(work + 25 * calls + 10 * lane_by_lane, size, lane_by_lane, calls, widest, turns)


def lanes_for(effort: Effort, length: int | None, vector_bits: int) -> int:
    """Several vectors in flight hide latency, but each is more code for LLVM to compile."""
    lanes = vector_bits // effort.widest
    for enough_turns in (96, 512):
        code = 2 * lanes * (effort.size * effort.widest // vector_bits + 3 * effort.lane_by_lane)
        repaid = effort.turns >= enough_turns and code <= (300 if effort.turns < 50_000 else 500)
        if repaid and (length is None or length >= 8 * lanes or length % (2 * lanes) == 0):
            lanes *= 2
    while length is not None and lanes > max(length, 1):
        lanes //= 2
    return min(lanes, 32)
