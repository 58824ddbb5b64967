"""Which elements of memory a kernel touches in one turn of its loops."""

from __future__ import annotations

from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.gather import Gather, Scatter
from tenfold.plan.data import Plan, Step
from tenfold.plan.layout import Layout
from tenfold.plan.spaces import UNIT, Roles

# An offset, and the stride of each role. None stands for anywhere.
Place = tuple[Length, tuple[tuple[int, Length], ...]] | None


def _place(layout: Layout, roles: Roles) -> Place:
    return layout.offset, tuple([pair for pair in zip(roles, layout.strides) if pair[0] != UNIT])


def places_read(plan: Plan, step: Step) -> dict[Variable, set[Place]]:
    """For each root that a kernel loads, the places at which it does.

    An index counts as read anywhere: a vector loop does its last lanes twice, and must not take
    what it has just written for an index.
    """
    places: dict[Variable, set[Place]] = {}
    inside = set(step.nodes)
    for node in step.nodes:
        space, kind = plan.spaces[node], type(node.op)
        first_index = 1 if kind is Gather else 2 if kind is Scatter else len(node.inputs)
        for position, (x, roles) in enumerate(zip(node.inputs, space.operands)):
            layout = plan.layouts[x]
            if layout.root.owner not in inside:
                found = places.setdefault(layout.root, set())
                if roles is not None or kind is Gather:  # the array that a write changes is apart
                    exact = roles is not None and position < first_index
                    found.add(_place(layout, roles or ()) if exact else None)
    return places


def place_written(plan: Plan, node: Apply, value: Variable) -> Place:
    space, layout = plan.spaces[node], plan.layouts[value]
    if space.results is not None:
        return _place(layout, space.results[value.index])
    return _place(layout.sliced(node.op.runs(node)), space.roles)
