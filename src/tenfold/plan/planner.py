"""From a legal graph to a checked plan."""

from __future__ import annotations

from typing import NamedTuple

from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import product
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.gather import Scatter
from tenfold.ops.slicing import SetSlice
from tenfold.ops.views import Reshape, specify_shape
from tenfold.plan.buffers import place_buffers
from tenfold.plan.checker import check_plan
from tenfold.plan.copies import Copier
from tenfold.plan.data import (
    BRIEF_TURNS,
    Abilities,
    BranchStep,
    Contract,
    JoinStep,
    KernelStep,
    LearnStep,
    LoopStep,
    Plan,
    PythonStep,
    RequireStep,
    RoutineStep,
    Step,
)
from tenfold.plan.layout import Layout, Layouts, dense_strides
from tenfold.plan.legalize import legalize
from tenfold.plan.schedule import schedule
from tenfold.plan.tasks import Task, Tasks, operands

# Scalar operations in one kernel. LLVM's time grows faster than a function does; but a loop's
# body keeps its state in registers only while it is one kernel.
_KERNEL_BUDGET, _BODY_BUDGET = 600, 8000
_SMALL_IN_LOOPS = 64


class Options(NamedTuple):
    abilities: Abilities
    fusion: bool = True
    inplace: bool = True


def make_plan(
    graph: Graph, contract: Contract, options: Options, movable: frozenset[Variable] = frozenset()
) -> Plan:
    """Plan a legal graph. The inputs in `movable` may be laid out as suits their readers."""
    copier = Copier(contract, options.abilities)
    graph = copier.run(graph)
    tasks = Tasks(graph, copier)
    budget = _BODY_BUDGET if contract.small == _SMALL_IN_LOOPS else _KERNEL_BUDGET
    groups = [g for g in schedule(tasks, options.fusion, budget) if g[0].kind != "done"]
    steps = [_step(group, copier, contract, options) for group in groups]
    stored = {copier.layouts[x].root for step in steps for x in step.reads}
    stored.update(copier.layouts[x].root for x in graph.outputs)
    for step in steps:
        if step.kind != "require":
            step.writes = [
                x
                for node in step.nodes
                for x in node.outputs
                if x in stored or step.kind != "kernel" or copier.spaces[node].results is None
            ]
    layouts = Layouts(_placed(graph, steps, copier, movable))
    plan = Plan(graph, contract, steps, copier.spaces, layouts, copier.parts, copier.reasons)
    place_buffers(plan, tasks.canonical, options.inplace)
    check_plan(plan)
    return plan


def _step(group: list[Task], copier: Copier, contract: Contract, options: Options) -> Step:
    first = group[0]
    nodes = [task.node for task in group if task.node]
    kinds = (KernelStep, RoutineStep, PythonStep, LoopStep, BranchStep, JoinStep, LearnStep)
    step: Step = (
        RequireStep(nodes, first.requirement)
        if first.requirement
        else next(c for c in kinds if c.kind == first.kind)(nodes, domain=first.domain)
    )
    if first.learned is not None:
        step.reads = [first.learned]
    elif first.kind != "require":
        inside = set(nodes)
        step.reads = [
            x
            for node in nodes
            for x in operands(node, step.kind)
            if copier.layouts[x].root.owner not in inside
        ]
    step.fallible = any(task.fallible for task in group) or _may_run_long(step, copier)
    if step.kind == "loop":
        step.inner = [_body_plan(nodes[0], options)]
    elif step.kind == "branch":
        given = frozenset(x.index for x in nodes[0].outputs if None not in x.type.shape)
        sides = Contract(given=given, transactional=False, small=contract.small)
        step.inner = [
            make_plan(legalize(g, sides.small), sides, options) for g in nodes[0].op.graphs
        ]
    return step


def _may_run_long(step: Step, copier: Copier) -> bool:
    """Whether a kernel must be open to interrupts, because no array in memory bounds its work."""
    turns = product(step.domain)
    if not copier.contract.updates or (isinstance(turns, int) and turns < BRIEF_TURNS):
        return False
    arrays = [copier.layouts[x].root for x in step.reads]
    arrays += [node.outputs[0] for node in step.nodes if copier.spaces[node].results is None]
    longest = max((sum(n != 1 for n in x.lengths) for x in arrays), default=0)
    return longest < len(step.domain)


def _body_plan(node: Apply, options: Options) -> Plan:
    body, n_states = node.op.body, node.op.n_states
    outputs = list(body.outputs)
    outputs[:n_states] = [
        specify_shape(new, old.lengths) for new, old in zip(outputs[:n_states], body.inputs)
    ]
    contract = Contract(
        updates={k: k for k in range(n_states)},
        given=frozenset(range(n_states, len(outputs) - node.op.until)),
        transactional=False,
        small=_SMALL_IN_LOOPS,
    )
    return make_plan(
        legalize(Graph(body.inputs, outputs, body.checks), contract.small), contract, options
    )


def _placed(
    graph: Graph, steps: list[Step], copier: Copier, movable: frozenset[Variable]
) -> dict[Variable, Layout]:
    """The roots that are not in C order: parts of joins, and arrays that only kernels touch.

    The latter put the axis of the vector loop last, so that its loads are contiguous.
    """
    layouts, spaces = copier.layouts, copier.spaces
    bound = {layouts[x].root for x in graph.outputs}
    bound.update(layouts[n.inputs[0]].root for n in graph.nodes if type(n.op) is Reshape)
    fastest: dict[Variable, int] = {}
    for step in steps:
        if step.kind != "kernel":
            bound.update(layouts[x].root for x in (*step.reads, *step.writes))
            continue
        inner = len(step.domain) - 1
        for node in step.nodes:
            space = spaces[node]
            if space.results is None:
                bound.add(node.outputs[0])
                if type(node.op) in (Scatter, SetSlice):
                    bound.add(layouts[node.inputs[0]].root)
            pairs = [*zip(node.inputs, space.operands), *zip(node.outputs, space.results or ())]
            for x, roles in pairs if step.domain else ():
                root, _, strides = layouts[x]
                if root.ndim > 1 and roles and inner in roles and (root.owner or root in movable):
                    stride, own = strides[roles.index(inner)], layouts[root].strides
                    axes = [k for k, s in enumerate(own) if s == stride and root.lengths[k] != 1]
                    if axes:
                        fastest.setdefault(root, axes[0])
    placed = {}
    for root, axis in fastest.items():
        if root not in bound:
            order = [*(k for k in range(root.ndim) if k != axis), axis]
            placed[root] = Layout(root, 0, dense_strides(root.lengths, order))
    for whole in dict.fromkeys(copier.parts.values()):
        strides = dense_strides(whole.lengths)
        for part, start in zip(whole.args, whole.op.starts(whole.args)):
            placed[part] = Layout(part, start * strides[whole.op.axis], strides)
    return placed
