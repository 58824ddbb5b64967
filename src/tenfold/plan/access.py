"""Which elements of memory a kernel touches in one turn of its loops."""

from __future__ import annotations

from typing import Any

from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.slicing import SetSlice
from tenfold.plan.data import Plan, Step
from tenfold.plan.layout import Layout
from tenfold.plan.spaces import UNIT, Roles

_LONG_RUN = 128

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


def written_block(plan: Plan, node: Apply) -> tuple[int, int, int, int] | None:
    """The region of a slice write, if it is long static runs and the write is not in place.

    Only what lies around such a region is copied. Gives its first element, the number of runs,
    their stride and their length.
    """
    if type(node.op) is not SetSlice:
        return None
    (output,), base = node.outputs, plan.layouts[node.inputs[0]].root
    if plan.homes[base] is plan.homes[output] or None in output.type.shape:
        return None
    runs: list[Any] = node.op.runs(node)
    _, first, strides = plan.layouts[output].sliced(runs)
    axes: list[Any] = [(1, 1), *zip((run.size for run in runs if run.size is not None), strides)]
    (rows, stride), (run, step) = axes[-2:] if len(axes) > 1 else (axes[0], axes[0])
    static = all(type(n) is int for n in (first, rows, run))
    if not static or len(axes) > 3 or step != 1 or rows < 1 or run < _LONG_RUN or stride < 0:
        return None
    return first, rows, max(stride, run), run  # type: ignore[return-value]
