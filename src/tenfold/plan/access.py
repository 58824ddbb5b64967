"""Which elements of memory a step touches: for a kernel, in one turn of its loops."""

from __future__ import annotations

from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Apply, Variable
from tenfold.plan.data import KernelStep, Plan, Step
from tenfold.plan.layout import Layout
from tenfold.plan.roles import UNIT, Role, Roles

# An offset, and the stride of each role. None stands for anywhere.
Place = tuple[Length, tuple[tuple[Role, Length], ...]] | None


class Accesses:
    """What a step reads, by root, so that placing each of its outputs takes constant time.

    Attributes:
        changers: The nodes that have the root as their base.
        places: Where a kernel with loops loads it, but for that.
    """

    def __init__(self, plan: Plan, step: Step) -> None:
        self.step = step
        self.reads: dict[Variable, list[Variable]] = {}
        self.changers: dict[Variable, list[Apply]] = {}
        self.places: dict[Variable, set[Place]] = {}
        for x in step.reads:
            self.reads.setdefault(plan.layouts.root(x), []).append(x)
        if not isinstance(step, KernelStep):
            return
        for load in step.loads:
            x, roles, (node, space, *_), position = load
            layout = plan.layouts[x]
            places = self.places.setdefault(layout.root, set()) if step.domain else set()
            # An index counts as read anywhere: a vector loop does its last lanes twice, and must
            # not take what it has just written for an index.
            is_index = space.first_index is not None and position >= space.first_index
            if load.is_base:
                self.changers.setdefault(layout.root, []).append(node)
            else:
                places.add(None if roles is None or is_index else place_of(layout, roles))


def place_written(plan: Plan, value: Variable) -> Place:
    """Of a result in registers, or of a write to a slice."""
    space, layout = plan.spaces[value.node], plan.layouts[value]
    if space.results is not None:
        return place_of(layout, space.results[value.index])
    return place_of(layout.sliced(value.op.runs(value.node)), space.roles)


def place_of(layout: Layout, roles: Roles) -> Place:
    return layout.offset, tuple([pair for pair in zip(roles, layout.strides) if pair[0] != UNIT])
