"""From a legal graph to a checked plan: copies, tasks, their order, layouts and buffers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tenfold import tuning
from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Lengths, product
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.views import Reshape, specify_shape
from tenfold.plan.buffers import place_buffers
from tenfold.plan.checker import check_plan
from tenfold.plan.copies import Copier
from tenfold.plan.data import BranchStep, Contract, KernelStep, Load, LoopStep, Plan, Stage, Step
from tenfold.plan.entries import Registry
from tenfold.plan.layout import Layout, Layouts, dense_strides, own_axes
from tenfold.plan.legalize import legalize
from tenfold.plan.roles import Role
from tenfold.plan.schedule import schedule
from tenfold.plan.tasks import Task, Tasks
from tenfold.plan.triangles import mark_triangles

_NO_DATA: Mapping[Variable, Variable] = {}


class Options(NamedTuple):
    registry: Registry
    fusion: bool = True
    inplace: bool = True


def make_plan(
    graph: Graph, contract: Contract, options: Options, data: Mapping[Variable, Variable] = _NO_DATA
) -> Plan:
    """Plan a legal graph. `data` has the inputs that are fixed, each with how set-up makes it.

    Those may be laid out as suits their readers.
    """
    copier = Copier(graph, contract, options.registry)
    graph, tasks = copier.graph, Tasks(copier)
    budget = tuning.BODY_BUDGET if contract.in_loop else tuning.KERNEL_BUDGET
    groups = schedule(tasks, budget if options.fusion else 0)
    steps = [_step(group, copier, options) for group in groups]
    stored = set(map(copier.layouts.root, [*graph.outputs, *(x for s in steps for x in s.reads)]))
    spaces = {}
    for step in steps:
        if isinstance(step, KernelStep):
            spaces.update({stage.node: stage.space for stage in step.stages})
            outputs = ((x, stage.space) for stage in step.stages for x in stage.node.outputs)
            step.writes = [x for x, space in outputs if x in stored or space.results is None]
    layouts = Layouts(_turned(steps, copier, frozenset(data)) | _joined(copier))
    plan = Plan(graph, contract, steps, spaces, layouts, copier.parts, copier.reasons)
    place_buffers(plan, tasks.canonical, options.inplace)
    if options.fusion:
        mark_triangles(plan, data)
    check_plan(plan)
    return plan


def _step(group: list[Task], copier: Copier, options: Options) -> Step:
    work = group[0].work
    match work:
        case Stage():
            stages = [task.work for task in group if isinstance(task.work, Stage)]
            return _kernel(stages, group[0].domain or (), copier)
        case LoopStep():
            work.body = _body_plan(work.node, options)
        case BranchStep():
            given = frozenset(x.index for x in work.writes if None not in x.type.shape)
            contract = Contract(given=given, transactional=False, in_loop=copier.contract.in_loop)
            work.sides = [_inner_plan(side, contract, options) for side in work.node.op.graphs]
    return work


def _kernel(stages: list[Stage], domain: Lengths, copier: Copier) -> KernelStep:
    nodes, root = [stage.node for stage in stages], copier.layouts.root
    inside = set(nodes)
    loads = [
        Load(x, stage.space.operands[position], stage, position)
        for stage in stages
        for position, x in enumerate(stage.reads)
        if root(x).owner not in inside and (x.ndim or not isinstance(x, Constant))
    ]
    step = KernelStep(nodes, domain, stages, loads, reads=[load.value for load in loads])
    step.fallible = any(stage.fallible for stage in stages) or _may_run_long(step, copier)
    return step


def _may_run_long(step: KernelStep, copier: Copier) -> bool:
    """Whether a kernel must be open to interrupts, because no array in memory bounds its work."""
    turns = product(step.domain)
    if not copier.contract.updates or (isinstance(turns, int) and turns < tuning.BRIEF_TURNS):
        return False
    arrays = [copier.layouts.root(x) for x in step.reads]
    arrays += [stage.node.out for stage in step.stages if stage.space.results is None]
    return max((sum(n != 1 for n in x.lengths) for x in arrays), default=0) < len(step.domain)


def _body_plan(node: Apply, options: Options) -> Plan:
    body, n_states = node.op.body, node.op.n_states
    outputs = list(body.outputs)
    outputs[:n_states] = [
        specify_shape(new, old.lengths) for new, old in zip(outputs[:n_states], body.inputs)
    ]
    _, traces = node.op.split_results(node.outputs)
    contract = Contract(
        updates={k: k for k in range(n_states)},
        given=frozenset(x.index for x in traces if not own_axes(x)),
        transactional=False,
        in_loop=True,
    )
    return _inner_plan(Graph(body.inputs, outputs, body.checks), contract, options)


def _inner_plan(graph: Graph, contract: Contract, options: Options) -> Plan:
    return make_plan(legalize(graph, options.registry, contract.in_loop), contract, options)


def _turned(
    steps: Sequence[Step], copier: Copier, movable: frozenset[Variable]
) -> dict[Variable, Layout]:
    """Arrays that only kernels touch put the vector loop's axis last, for contiguous loads."""
    graph, layouts = copier.graph, copier.layouts
    in_c_order = [*graph.outputs, *(n.inputs[0] for n in graph.nodes if type(n.op) is Reshape)]
    fastest: dict[Variable, int] = {}
    for step in steps:
        if not isinstance(step, KernelStep):
            in_c_order += [*step.reads, *step.writes]
            continue
        inner = Role(len(step.domain) - 1)
        for node, space, _, reads, _ in step.stages:
            if space.by_blocks:
                in_c_order += reads
            if space.results is None:
                in_c_order += [node.out, reads[0]] if space.changes_base else [node.out]
            for x, roles in zip((*reads, *node.outputs), (*space.operands, *(space.results or ()))):
                root = layouts.root(x)
                if root.ndim > 1 and roles and inner in roles and (root.owner or root in movable):
                    stride, own = layouts[x].strides[roles.index(inner)], layouts[root].strides
                    axes = [k for k, s in enumerate(own) if s == stride and root.lengths[k] != 1]
                    if axes:
                        fastest.setdefault(root, axes[0])
    for x in in_c_order:
        fastest.pop(layouts.root(x), None)
    orders = {x: [*(k for k in range(x.ndim) if k != axis), axis] for x, axis in fastest.items()}
    return {x: Layout(x, 0, dense_strides(x.lengths, order)) for x, order in orders.items()}


def _joined(copier: Copier) -> dict[Variable, Layout]:
    """The parts of joins, each at its place in the whole."""
    layouts = {}
    for whole in dict.fromkeys(copier.parts.values()):
        strides = dense_strides(whole.lengths)
        for part, start in zip(whole.args, whole.op.starts(whole.args)):
            layouts[part] = Layout(part, start * strides[whole.op.axis], strides)
    return layouts
