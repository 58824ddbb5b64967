"""Freeing derivatives of the inputs that they mention without reading.

A derivative is anchored to what it was taken of, and checks a given cotangent against that one's
lengths. Neither should oblige a caller to supply `W` for the pullback of `x @ W` in `W`.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tenfold.graph.nodes import Variable
from tenfold.graph.passes import within_pass
from tenfold.graph.traversal import graph_inputs, toposort
from tenfold.ops.markers import Anchored
from tenfold.ops.shape import AxisLength, length_variable
from tenfold.ops.views import SpecifyShape


@within_pass()
def without_mentions(roots: Sequence[Variable], absent: Collection[Variable]) -> list[Variable]:
    """`roots`, whose derivatives depend on `absent` only where their values do."""
    nodes = toposort(roots)
    anchored = [node for node in nodes if type(node.op) is Anchored]
    primal = set(toposort(x for node in anchored for x in node.inputs[1:]))
    derived = set(toposort(node.inputs[0] for node in anchored)) - primal
    new: dict[Variable, Variable] = {}
    needy = set(absent)  # of the new variables, those that depend on an absent one
    for node in nodes:
        inputs, kind = [new.get(x, x) for x in node.inputs], type(node.op)
        if kind is Anchored and not needy.isdisjoint(inputs[1:]):
            inputs[1:] = [x for x in graph_inputs(inputs[1:]) if x not in needy]
        if node in derived and kind is SpecifyShape and not needy.isdisjoint(inputs[1:]):
            new[node.out] = inputs[0]
        elif node in derived and kind is AxisLength and inputs[0] in needy:
            length = new[node.out] = length_variable(inputs[0].lengths[node.op.axis])
            if not needy.isdisjoint(graph_inputs([length])):
                needy.add(length)
        else:
            copy = node if tuple(inputs) == node.inputs else node.op.remake(node, inputs)
            new.update(zip(node.outputs, copy.outputs))
            if not needy.isdisjoint(inputs):
                needy.update(copy.outputs)
    return [new.get(root, root) for root in roots]
