"""Rules for what goes into a loop: no step repeats work, or takes an operand, that it need not."""

from __future__ import annotations

from collections.abc import Collection

from tenfold.control import closure
from tenfold.control.branch import Fail
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.traversal import ancestors
from tenfold.ops.markers import Stated
from tenfold.ops.shape import ReadsNoData
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import Broadcast, Transpose, View, broadcast_to, transpose, zeros_like
from tenfold.rewrite.registry import Results, canonicalize, node_of, rewrite


@rewrite(Loop, stage=canonicalize)
def loop_of_no_steps(subject: Variable | Apply) -> Results:
    """The states stay as they were, and every trace is empty."""
    node = node_of(subject)
    if node.inputs[0].as_length != 0:
        return None
    rest = node.outputs[node.op.n_states :]
    if any(None in x.type.shape for x in rest):
        return None
    return [*node.inputs[1 : 1 + node.op.n_states], *map(zeros_like, rest)]


@rewrite(Loop, stage=canonicalize)
def tidy_loop_operands(subject: Variable | Apply) -> Results:
    """Constants and views move inside, invariant work outside, and needless operands go.

    A state that never changes is an invariant, and so is a sequence whose rows are all the same.
    """
    node = node_of(subject)
    op: Loop = node.op
    body, outer = op.body, dict(zip(op.body.inputs, node.inputs[1:]))
    states, items, invariants = op.split_operands(body.inputs)
    moving = [state for state, new in zip(states, body.outputs) if new is not state]
    changes: dict[Variable, Variable] = {}
    rows: dict[Variable, Variable] = {}  # from each distinct operand to its parameter
    constants: dict[Variable, Variable] = {}

    def invariant(value: Variable, parameter: Variable | None = None) -> Variable:
        if isinstance(value.op, Broadcast) and None not in value.type.shape:
            return broadcast_to(invariant(value.args[0]), value.lengths)
        if isinstance(value.op, Transpose) and None not in value.args[0].type.shape:
            return transpose(invariant(value.args[0]), value.op.order)
        if type(value.op) is Stated:  # for the rules on the body to read
            stated: Variable = value.op(invariant(value.args[0]))
            return stated
        if (known := closure.as_literal(value)) is not None:
            return known
        return constants.setdefault(value, value.type() if parameter is None else parameter)

    for parameter in (*items, *invariants, *(x for x in states if x not in moving)):
        if parameter in body.clients:
            value = outer[parameter]
            if parameter not in items:
                changes[parameter] = invariant(value, parameter)
            elif (row := _repeated_row(value)) is not None:
                changes[parameter] = broadcast_to(invariant(row), parameter.lengths)
            else:
                changes[parameter] = rows.setdefault(value, parameter)
    outputs = [new for state, new in zip(states, body.outputs) if new is not state]
    outputs += body.outputs[op.n_states :]
    if not outputs:
        return node.inputs[1 : 1 + op.n_states]
    try:
        roots = closure.rebuilt([*body.checks, *outputs], changes)
    except (ValueError, IndexError):  # not lost: the loop raises this if it takes a step
        return None
    checks, outputs = roots[: len(body.checks)], roots[len(body.checks) :]
    parameters = [*moving, *rows.values(), *constants.values()]
    same = len(moving) == op.n_states and len(rows) == op.n_sequences
    same = same and parameters == list(body.inputs)
    graph = body if same else Graph(parameters, outputs, checks)
    work = _invariant_work(graph, constants.values())
    if same and not work:
        return None
    operands = {parameter: value for value, parameter in constants.items()}
    if work:
        operands |= dict(zip(work, substitute(work, operands)))
        read = set(ancestors(roots, work))
        operands = {parameter: value for parameter, value in operands.items() if parameter in read}
        graph, _ = closure.enclose([*moving, *rows.values(), *operands], (), outputs, checks)
    loop = Loop(graph, len(moving), len(rows), op.reverse, op.until)
    starts = [outer[state] for state in moving]
    results = iter(loop(node.inputs[0], *starts, *rows, *operands.values(), return_list=True))
    return [*(next(results) if x in moving else outer[x] for x in states), *results]


def _repeated_row(sequence: Variable) -> Variable | None:
    """What every row of a broadcast sequence is broadcast from."""
    if not isinstance(sequence.op, Broadcast) or None in sequence.type.shape[1:]:
        return None
    source = sequence.args[0]
    if source.ndim < sequence.ndim:
        return source
    return take_slice(source, [0]) if source.lengths[0] == 1 else None


def _invariant_work(body: Graph, invariants: Collection[Variable]) -> list[Variable]:
    """The computed values that are the same at every step, and that the rest of a step reads.

    Views of them cost nothing, and say more about their layout inside than an operand would.
    """
    same = set(invariants)
    free: set[Variable] = set()
    edge: list[Variable] = []
    for node in body.nodes:
        steady = all(x in same or isinstance(x, Constant) for x in node.inputs)
        steady = steady and not isinstance(node.op, Fail) and node.outputs[0] not in body.checks
        if steady:
            same.update(node.outputs)
            if isinstance(node.op, View | ReadsNoData):
                free.update(node.outputs)
        else:
            edge += node.inputs
    behind = ancestors([x for x in (*edge, *body.outputs) if x in same], same - free)
    return [x for x in behind if x.owner and x not in free]
