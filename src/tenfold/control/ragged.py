"""Values whose lengths differ between the items of a batch, as `x[:k]` does for a batched `k`.

No array holds such a value for the whole batch. So all the work from there to the next value of one
shape is packed into one node, which batching then runs item by item.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from tenfold.control import closure
from tenfold.control.branch import Branch
from tenfold.control.influence import downstream, influences, mask_of
from tenfold.control.inlined import Inlined
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Nested, substitute
from tenfold.graph.lengths import Length, Symbol, symbols
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Primitive
from tenfold.graph.passes import within_pass
from tenfold.graph.traversal import toposort
from tenfold.ops.shape import AxisLength, length_variable
from tenfold.transform.blockwise import Blockwise


def varying_parameters(node: Apply, batched: Sequence[bool]) -> int:
    """The mask of the inner inputs that differ between items, given which of the node's do."""
    op = node.op
    mask = mask_of(batched[len(batched) - len(op.graphs[0].inputs) :])
    if type(op) is Loop:
        return downstream(mask, influences(op.body, op.body.outputs[: op.n_states]))
    return mask


def is_ragged_inside(node: Apply, batched: Sequence[bool]) -> bool:
    """Whether some value of the node's inner graphs has other lengths for other items."""
    mask = varying_parameters(node, batched)
    return any(
        _Survey(graph.nodes, [x for k, x in enumerate(graph.inputs) if mask >> k & 1]).ragged
        for graph in node.op.graphs
    )


class _Survey:
    """Which outputs of `nodes` differ between items in their values, and which in their lengths."""

    def __init__(self, nodes: Sequence[Apply], batched: Iterable[Variable]) -> None:
        self.varying = set(batched)
        self.ragged: set[Variable] = set()
        self._symbols = {Symbol(x, None) for x in self.varying}
        for node in nodes:
            if self.varying.isdisjoint(node.inputs):
                continue
            if type(node.op) is AxisLength and not self._varies(node.out.as_length):
                continue
            self.varying.update(node.outputs)
            own = [Symbol(x, k) for x in node.outputs for k in range(x.ndim)]
            stated = {s for x in node.outputs for n in x.lengths for s in symbols(n)}
            if not stated.isdisjoint(own) and self._lengths_follow_data(node):
                self._symbols.update(own)
            self._symbols.update(Symbol(x, None) for x in node.outputs)
            self.ragged.update(x for x in node.outputs if any(map(self._varies, x.lengths)))

    def _varies(self, length: Length) -> bool:
        return not self._symbols.isdisjoint(symbols(length))

    def _lengths_follow_data(self, node: Apply) -> bool:
        """Users' ops state no lengths, and are taken to give one shape; `Blockwise` checks it."""
        batched = [x in self.varying for x in node.inputs]
        if not self.ragged.isdisjoint(node.inputs) or (type(node.op) is Branch and batched[0]):
            return True
        if isinstance(node.op, Nested):
            return is_ragged_inside(node, batched)
        return isinstance(node.op, Primitive) and not isinstance(node.op, Blockwise)


def packed(
    outputs: Sequence[Variable], batched: Collection[Variable], keep: Collection[Variable]
) -> list[Variable]:
    """`outputs`, with every ragged value inside an inlined graph. Nothing behind `keep` changes."""
    nodes = toposort(outputs, keep)
    survey = _Survey(nodes, batched)
    if not survey.ragged:
        return list(outputs)
    asked = (n.out for n in nodes if type(n.op) is AxisLength and n.inputs[0] in survey.ragged)
    with within_pass():  # an axis that is the same for all items needs no item to tell it
        even = {x: length_variable(x.as_length) for x in asked if x not in survey.varying}
    outputs = substitute(outputs, even | {x: x for x in keep})
    nodes = toposort(outputs, keep)
    ragged = _Survey(nodes, batched).ragged
    new: dict[Variable, Variable] = {}
    for node in nodes:
        inputs = [new.get(x, x) for x in node.inputs]
        exits = [x for x in node.outputs if x not in ragged or x in outputs]
        if len(exits) < len(node.outputs) or not ragged.isdisjoint(node.inputs):
            new.update(zip(exits, _region(node, exits, ragged, new)))
        elif any(a is not b for a, b in zip(inputs, node.inputs)):
            new.update(zip(node.outputs, node.op.remake(node, inputs).outputs))
        for x in filter(keep.__contains__, node.outputs):
            new.pop(x, None)
    return [new.get(x, x) for x in outputs]


def _region(
    node: Apply, exits: Sequence[Variable], ragged: set[Variable], new: dict[Variable, Variable]
) -> Sequence[Variable]:
    """`exits`, from one node that computes all the ragged values that they need."""
    if not exits:
        return ()
    edge: dict[Variable, None] = {}
    stack, seen = list(node.inputs), set()
    while stack:
        x = stack.pop()
        if x not in ragged:
            edge[x] = None
        elif x not in seen:
            seen.add(x)
            stack += x.args
    body, captured = closure.enclose((), list(edge), exits)
    return Inlined(body).apply([new.get(x, x) for x in captured], node.origin).outputs
