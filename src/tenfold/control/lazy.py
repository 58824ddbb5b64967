"""Moving into each branch the work that only it needs.

`ifelse` leaves its values outside, so that they keep their identity while a graph is built. This
pass makes it lazy. It runs before differentiating and before compiling, when all readers are known.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tenfold.control.branch import Branch
from tenfold.control.closure import as_literal, parameter_for
from tenfold.graph.frozen import DEEPEST_NESTING, Graph, Nested, substitute
from tenfold.graph.lengths import symbol
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.passes import within_pass
from tenfold.graph.traversal import toposort
from tenfold.ops.shape import AxisLength, length_variable
from tenfold.ops.sparse_parts import Part, without_parts

# The sides of branches that alone need a value, or None where it is needed in any case.
Readers = frozenset[tuple[Apply, int]] | None


class NestingError(RuntimeError):
    """Branches lie too deep within one another."""


def deferred(
    outputs: Sequence[Variable], keep: Collection[Variable] = (), depth: int = 0
) -> list[Variable]:
    """`outputs`, with every branch made lazy. The variables in `keep` are left as they are."""
    nodes = toposort(outputs, keep)
    if not any(_holds_a_branch(node.op) for node in nodes):
        return list(outputs)
    if depth >= DEEPEST_NESTING:
        raise NestingError(
            f"more than {DEEPEST_NESTING} of ifelse are nested, each needed by only one side of "
            "the next; use switch, or index a stack of the values"
        )
    if any(type(node.op) is Part for node in nodes):  # a branch must take tensors, for gradients
        outputs = without_parts(outputs, keep)
        nodes = toposort(outputs, keep)
    with within_pass():  # asking for a value's length must not make it needed
        asked = (node.out for node in nodes if type(node.op) is AxisLength)
        derived = (x for x in asked if x.as_length != symbol(x._0, x.op.axis) and x not in keep)
        direct = {x: length_variable(x.as_length) for x in derived}
    if direct:
        outputs = substitute(outputs, {**direct, **{x: x for x in keep}})
        nodes = toposort(outputs, keep)
    moved = _moved(nodes, outputs, keep)
    new: dict[Variable, Variable] = {}
    for node in nodes:
        if node in moved:
            continue
        if isinstance(node.op, Branch) and any(x.owner in moved for x in node.inputs):
            results: Sequence[Variable] = _absorbing(node, moved, new, depth)
        else:
            op, inputs = _lazy_inside(node.op), [new.get(x, x) for x in node.inputs]
            if op is node.op and all(a is b for a, b in zip(inputs, node.inputs)):
                continue
            results = op.remake(node, inputs).outputs
        for old, result in zip(node.outputs, results):
            if old not in keep:
                new[old], result.name = result, old.name
    return [new.get(output, output) for output in outputs]


def deferred_graph(graph: Graph) -> Graph:
    """`deferred`, for a closed graph."""
    roots = [*graph.checks, *graph.outputs]
    new = deferred(roots)
    if all(a is b for a, b in zip(new, roots)):
        return graph
    return Graph(graph.inputs, new[len(graph.checks) :], new[: len(graph.checks)])


def _holds_a_branch(op: object) -> bool:
    if not isinstance(op, Nested):
        return False
    inner = (node.op for graph in op.graphs for node in graph.nodes)
    return isinstance(op, Branch) or any(map(_holds_a_branch, inner))


def _lazy_inside(op: Nested) -> Nested:
    if not isinstance(op, Nested):
        return op
    graphs = [deferred_graph(graph) for graph in op.graphs]
    return op if all(a is b for a, b in zip(graphs, op.graphs)) else op.with_graphs(graphs)


def _moved(
    nodes: Sequence[Apply], outputs: Sequence[Variable], keep: Collection[Variable]
) -> set[Apply]:
    """The nodes that are needed only when one condition has one value."""
    readers: dict[Apply | None, Readers] = {x.owner: None for x in (*outputs, *keep)}

    def need(variable: Variable, by: Readers) -> None:
        known = readers.get(variable.owner, frozenset())
        readers[variable.owner] = None if by is None or known is None else known | by

    moved = set()
    for node in reversed(nodes):
        by = readers[node]
        if by is not None:
            cases = {(branch.inputs[0], side) for branch, side in by}
            # Copying inner graphs into several branches could grow a graph without bound.
            if len(cases) > 1 or (len(by) > 1 and isinstance(node.op, Nested)):
                by = None
        if by is not None:
            moved.add(node)
        if by is None and isinstance(node.op, Branch):
            need(node.inputs[0], None)
            for k, operand in enumerate(node.inputs[1:]):
                sides = [s for s, g in enumerate(node.op.graphs) if g.inputs[k] in g.clients]
                need(operand, frozenset((node, side) for side in sides))
        else:
            for variable in node.inputs:
                need(variable, by)
    return moved


def _absorbing(
    node: Apply, moved: set[Apply], new: dict[Variable, Variable], depth: int
) -> list[Variable]:
    """The outputs of a branch that computes its `moved` operands itself."""
    edge: dict[Variable, None] = {}
    stack, seen = list(node.inputs[:0:-1]), set()
    while stack:
        variable = stack.pop()
        if variable.owner not in moved:
            edge[variable] = None
        elif variable.owner not in seen:
            seen.add(variable.owner)
            stack += variable.args[::-1]

    def side(graph: Graph) -> Graph:
        changes = {x: parameter_for(x) for x in edge}
        pairs = [(p, x) for p, x in zip(graph.inputs, node.inputs[1:]) if p in graph.clients]
        arguments = substitute([operand for _, operand in pairs], changes)
        inner = {parameter: argument for (parameter, _), argument in zip(pairs, arguments)}
        roots = deferred(substitute(graph.checks + graph.outputs, inner), (), depth + 1)
        split = len(graph.checks)
        return Graph([changes[x] for x in operands], roots[split:], roots[:split])

    operands = [variable for variable in edge if as_literal(variable) is None]
    inputs = [new.get(variable, variable) for variable in (node.inputs[0], *operands)]
    return list(node.op.transformed(side).apply(inputs, node.origin).outputs)
