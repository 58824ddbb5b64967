"""Why a kernel is not fused with each step that feeds it.

The scheduler keeps no notes, so that compiling pays nothing for them. The reasons follow from the
finished plan, by the rule in `plan.roles`: a value passes in registers when two nodes have equal
domains and give its axes the same roles.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tenfold.graph.nodes import Apply, Variable
from tenfold.plan.data import KernelStep, Plan, Step
from tenfold.plan.layout import is_view
from tenfold.plan.roles import Roles, through
from tenfold.printing.labels import op_name

_RUNS = {
    "routine": "is a library call",
    "python": "runs in Python",
    "loop": "runs step by step",
    "branch": "runs only one of its sides",
    "join": "is put together in memory",
}
_NO_OBSTACLE = "fusion is off, that kernel was full, or this one waits for a check or an overwrite"


def refusals(plan: Plan, steps: Sequence[Step]) -> Iterator[dict[int, str]]:
    """For each step, its reasons by the positions of the steps it reads. Only kernels have any."""
    places = {node: k for k, step in enumerate(steps) for node in step.nodes}
    for k, step in enumerate(steps):
        reasons: dict[int, str | None] = {}
        for node in step.nodes if isinstance(step, KernelStep) else ():
            for position, operand in enumerate(node.op.operands(node)):
                earlier = places.get(plan.layouts[operand].root.owner, k)  # type: ignore[arg-type]
                if earlier != k and not reasons.get(earlier):
                    reasons[earlier] = _obstacle(plan, steps[earlier], step, node, position)
        last = max(reasons, default=0)
        yield {
            earlier: reason
            or (f"it also needs step {last + 1}" if earlier < last else _NO_OBSTACLE)
            for earlier, reason in sorted(reasons.items())
        }


def _obstacle(plan: Plan, earlier: Step, step: Step, reader: Apply, position: int) -> str | None:
    operand = reader.inputs[position]
    source = plan.layouts[operand].root.node
    if not isinstance(earlier, KernelStep):
        return f"{op_name(source.op)} {_RUNS[earlier.kind]}"
    if plan.spaces[source].results is None:
        return f"{op_name(source.op)} is complete only when its loop ends"
    wanted = plan.spaces[reader].operands[position]
    if wanted is None:
        return f"{op_name(reader.op)} needs the whole array in memory"
    if not isinstance(step, KernelStep) or earlier.domain != step.domain:
        return "its scalars are computed once" if not earlier.domain else "their loops differ"
    if _roles(plan, operand) != wanted:
        return f"{op_name(reader.op)} reads other elements than {op_name(source.op)} has just made"
    return None


def _roles(plan: Plan, value: Variable) -> Roles | None:
    """The roles at which a kernel has a value, or a view of one, in registers."""
    views = []
    while is_view(value):
        views.append(value.node)
        value = value.args[0]
    results = plan.spaces[value.node].results
    roles = results[value.index] if results else None
    for view in reversed(views):
        roles = None if roles is None else through(view, roles)
    return roles
