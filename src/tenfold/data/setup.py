"""The set-up program: what follows from the data alone, which NumPy computes once, at binding.

It is an ordinary graph, and holds no data. Finding it takes one walk, and a copy of what reads it.
"""

from __future__ import annotations

from tenfold.data.questions import Inquiry, is_view
from tenfold.data.rulers import Ruled, Ruler, is_open
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.core import CoreOp


def split(graph: Graph, inquiry: Inquiry) -> tuple[Graph, Graph]:
    """The rest of a graph whose last inputs are the data, and its set-up program.

    In place of the data, the rest takes the outputs of the program.
    """
    data = inquiry.variables
    early = set(data)
    for node in graph.nodes:
        if isinstance(node.op, CoreOp) and (not node.outputs[0].fixed or _shrinks(node)):
            for x in node.inputs:
                while x.fixed and is_view(x):
                    x = x.args[0]
                if x.fixed:  # such as basis functions, which each call would make in full
                    inquiry.make_room_for(x)
    for node in graph.nodes:
        is_ready = node.outputs[0].fixed and all(
            x in early or isinstance(x, Constant) for x in node.inputs
        )
        if is_ready and inquiry.suits(node):
            early.update(node.outputs)
    if not early:
        return graph, Graph((), ())
    read = [x for node in graph.nodes if node.outputs[0] not in early for x in node.inputs]
    passed: dict[Variable, Variable] = {x: x for x in data if type(x) is Ruler}
    pending = [*read, *graph.outputs][::-1]
    while pending:
        x = pending.pop()
        if x not in early or x in passed:
            continue
        # A view costs nothing, a broadcast stays lazy, and a length stays an expression.
        if is_view(x) or is_open(x._as_length):
            pending += x.args[::-1]
        else:
            passed[x] = _input_for(x) if x.owner else x
            passed[x].fixed = True
    checks = [x for x in graph.checks if x not in early]
    roots = [*checks, *graph.outputs]
    if changes := {old: new for old, new in passed.items() if old.owner}:
        roots = substitute(roots, changes)
    arguments = graph.inputs[: len(graph.inputs) - len(data)]
    rest = Graph([*arguments, *passed.values()], roots[len(checks) :], roots[: len(checks)])
    return rest, Graph(data, passed, [x for x in graph.checks if x in early])


def _input_for(x: Variable) -> Variable:
    return Ruled(x.dtype, x.lengths) if None in x.type.shape else x.clone()


def _shrinks(node: Apply) -> bool:
    """Whether it gives fewer axes than it takes, as the eigenvalues of a matrix do."""
    return min(x.ndim for x in node.outputs) < node.inputs[0].ndim
