"""The check that a closed graph is well formed, in time linear in its size.

1. Inputs are distinct, and have no owners. Every other leaf is a constant.
2. Each node owns its outputs, in order.
3. A primitive's outputs have the types that its rule infers from its inputs.
4. Each length mentions only variables that are computed before it is needed.
5. Inner graphs are well formed too.
"""

from __future__ import annotations

from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.lengths import symbols
from tenfold.graph.nodes import Apply, Constant, Variable


class MalformedGraph(ValueError):
    """A graph breaks an invariant that every pass relies on."""


def verify(graph: Graph) -> None:
    """Raise `MalformedGraph`, naming the first fault, unless `graph` is well formed."""
    known: set[Variable] = set()
    for variable in graph.inputs:
        if variable.owner or isinstance(variable, Constant) or variable in known:
            raise MalformedGraph(f"the input {variable!r} is computed, constant or listed twice")
        known.add(variable)
    for node in graph.nodes:
        _require_known(node.inputs, known, f"{node.op} (at {node.origin})")
        known.update(node.outputs)
        if fault := _fault(node, known):
            raise MalformedGraph(f"{node.op} (at {node.origin}) {fault}")
        for inner in node.op.graphs if isinstance(node.op, Nested) else ():
            verify(inner)
    _require_known(graph.checks + graph.outputs, known, "the caller")


def _require_known(variables: tuple[Variable, ...], known: set[Variable], reader: str) -> None:
    for variable in variables:
        if variable not in known and not isinstance(variable, Constant):
            raise MalformedGraph(f"{reader} reads {variable!r}, which is not an input")


def _fault(node: Apply, known: set[Variable]) -> str | None:
    for index, output in enumerate(node.outputs):
        if output.owner is not node or output.index != index:
            return f"does not own its output {index}"
        for length in output.lengths:
            if any(symbol.variable not in known for symbol in symbols(length)):
                return f"has the length {length}, of a variable that is not in the graph"
    if not node.op.opaque:
        stated = [output.type for output in node.outputs]
        inferred = [output.type for output in node.op.remake(node, node.inputs).outputs]
        if stated != inferred:
            return f"has outputs of {stated}, but its inputs give {inferred}"
    return None
