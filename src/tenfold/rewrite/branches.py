"""Rules for branches and inlined graphs: fewer boundaries, and less that crosses them."""

from __future__ import annotations

from collections.abc import Sequence

from tenfold.control import closure
from tenfold.control.branch import Branch, Fail
from tenfold.control.inlined import Inlined
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.views import filled
from tenfold.rewrite.registry import Clients, Results, canonicalize, node_of, rewrite, specialize


def unread(output: Variable) -> Variable:
    """A stand-in, of the right type, for an output that nobody reads."""
    if not closure.is_plain(output):
        return output.type()
    return filled([0 if n is None else n for n in output.type.shape], 0, output.dtype)


@rewrite(Inlined, stage=canonicalize)
def inline_graph(subject: Variable | Apply) -> Results:
    """Other rules can then see across its boundary."""
    node = node_of(subject)
    return _inlined(node.op.body, node.inputs)


def _inlined(graph: Graph, operands: Sequence[Variable]) -> Results:
    if any(isinstance(check.op, Fail) for check in graph.checks):
        return None
    try:
        return closure.guarded(*graph.inline(operands))
    except (ValueError, IndexError):  # not lost: the node stays, and raises this if it runs
        return None


@rewrite(Branch, stage=canonicalize)
def constant_condition(subject: Variable | Apply) -> Results:
    """The branch that is always taken needs no branch."""
    node = node_of(subject)
    if not isinstance(node.inputs[0], Constant):
        return None
    return _inlined(node.op.then if node.inputs[0].data else node.op.otherwise, node.inputs[1:])


@rewrite(Branch, stage=canonicalize)
def tidy_branch_operands(subject: Variable | Apply) -> Results:
    """Small constants move inside, and operands that are repeated or unread go."""
    node = node_of(subject)
    condition, *operands = node.inputs
    sides = node.op.graphs
    read = [x for k, x in enumerate(operands) if any(g.inputs[k] in g.clients for g in sides)]
    kept = [x for x in dict.fromkeys(read) if closure.as_literal(x) is None]
    if len(kept) == len(operands):
        return None

    def tidied(graph: Graph) -> Graph:
        inner = {x: closure.parameter_for(x) for x in operands}
        return Graph([inner[x] for x in kept], *graph.inline([inner[x] for x in operands]))

    outputs: Results = node.op.transformed(tidied)(condition, *kept, return_list=True)
    return outputs


@rewrite(Branch, stage=(canonicalize, specialize), readers=True)
def unread_branch_outputs(subject: Variable | Apply, clients: Clients) -> Results:
    """What nobody reads is computed on neither side."""
    node = node_of(subject)
    kept = [x for x in node.outputs if x in clients or not closure.is_plain(x)]
    if len(kept) == len(node.outputs) or not any(x in clients for x in kept):
        return None
    graphs = [Graph(g.inputs, [g.outputs[x.index] for x in kept], g.checks) for g in node.op.graphs]
    found = dict(zip(kept, Branch(*graphs)(*node.inputs, return_list=True)))
    return [found[x] if x in found else unread(x) for x in node.outputs]
