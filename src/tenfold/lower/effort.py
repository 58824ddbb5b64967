"""Estimates of a step's cost, which choose its lanes and whether it is cut into chunks.

The unit of work, and each weight, is in `tuning`.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from tenfold import tuning
from tenfold.graph.lengths import Length, product
from tenfold.graph.nodes import Apply
from tenfold.ir.core import BITS
from tenfold.ops.core import CoreOp
from tenfold.plan.data import KernelStep, Plan
from tenfold.plan.memory import width
from tenfold.plan.roles import Role, tile_shape
from tenfold.plan.spaces import row_product


class Effort(NamedTuple):
    """Of one turn of a kernel's loops, but for `turns`, which counts those."""

    work: int
    size: int  # instructions, whatever the lanes
    lane_by_lane: int  # memory accesses that take instructions for each lane
    widest: int  # bits
    turns: int
    streams: int  # of arrays that every loop walks, each column that lies in a row of memory
    stream_bytes: int

    @property
    def outruns_memory(self) -> bool:
        """Whether it has to ask ahead for what it will read and write."""
        is_far = self.stream_bytes * self.turns > tuning.FETCHED_KERNEL
        return is_far and self.streams > tuning.FOLLOWED_STREAMS


def effort_of(plan: Plan, step: KernelStep) -> Effort:
    work = size = lane_by_lane = 0
    inner = Role(len(step.domain) - 1)
    for node, space, form, _, _ in step.stages:
        count = space.size
        if space.by_blocks:
            work += tuning.MEMORY_WORK * row_product(node).width
        work, size = work + count * form.work, size + count
        indices = space.operands[space.first_index :] if space.first_index else ()
        if any(roles and inner in roles for roles in indices):
            lane_by_lane += count * (2 if space.changes_base else 1)  # a scatter loads and stores
    accesses = [(load.value, load.roles) for load in step.loads]
    accesses += [(x, r[x.index]) for x in step.writes if (r := plan.spaces[x.node].results)]
    moving = {x: roles for x, roles in reversed(accesses) if roles and inner in roles}
    streams = {}
    for x, roles in moving.items():
        elements, stride = prod(tile_shape(roles)), plan.layouts[x].strides[roles.index(inner)]
        work, size = work + tuning.MEMORY_WORK * elements, size + elements
        lane_by_lane += elements * (stride not in (0, 1, -1))
        if stride == 1 and sum(role.is_looped for role in roles) == len(step.domain):
            streams[plan.layouts.root(x)] = elements
    arrays = [*step.reads, *(x for s in step.stages if s.space.results for x in s.node.outputs)]
    widest = max([32, *(BITS[x.type.dtype] for x in arrays if x.type.ndim)])
    turns = prod(n if type(n) is int else tuning.UNKNOWN_LENGTH_IN_COST for n in step.domain)
    work += tuning.LANE_WORK * lane_by_lane
    moved = sum(count * width(x.dtype) for x, count in streams.items())
    return Effort(work, size, lane_by_lane, widest, turns, sum(streams.values()), moved)


def lanes_for(effort: Effort, length: int | None, vector_bits: int) -> int:
    """Several vectors in flight hide latency, but each is more code for LLVM to compile."""
    lanes = vector_bits // effort.widest
    code_per_lane = effort.size * effort.widest // vector_bits + 3 * effort.lane_by_lane
    limit = max(code for turns, code in tuning.WIDENED_CODE.items() if effort.turns >= turns)
    for enough_turns in tuning.TURNS_TO_WIDEN:
        wider = 2 * lanes
        little_is_repeated = length is None or length >= 4 * wider or length % wider == 0
        if effort.turns >= enough_turns and wider * code_per_lane <= limit and little_is_repeated:
            lanes = wider
    while length is not None and lanes > max(length, 1):
        lanes //= 2
    return min(lanes, tuning.MOST_LANES)


def item_work(node: Apply) -> Length:
    """A guess for one item of a routine: for a matrix, a row's work for each element."""
    result = node.outputs[0].lengths
    each: Length = tuning.ROUTINE_ELEMENT_WORK
    if isinstance(node.op, CoreOp):
        result, each = result[node.op.batch_rank(node) :], product(node.inputs[0].lengths[-1:])
    return tuning.ROUTINE_CALL_WORK + product(result) * each
