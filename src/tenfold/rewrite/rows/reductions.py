"""The nodes at which rows end: reductions, products over the rows, and scatters that add."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tenfold import tuning
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.arithmetic import add, maximum, minimum
from tenfold.ops.core import Matmul
from tenfold.ops.gather import Scatter, selected
from tenfold.ops.logic import and_, or_
from tenfold.ops.reduce import All, Any_, Max, Min, Sum
from tenfold.ops.views import Broadcast, broadcast_to
from tenfold.rewrite.rows.axes import Along, Operands, broadcast_along, is_plain

_IDEMPOTENT = {All: and_, Any_: or_, Max: maximum, Min: minimum}


class Reduction(NamedTuple):
    """A node that folds rows, or a part of such a node.

    Attributes:
        operands: For each of the node's inputs, the rows that stand for it.
        position: That of the *summand* among them, in which a node that `adds` is linear.
    """

    node: Apply
    operands: Operands
    position: int

    @property
    def summand(self) -> Along:
        return self.operands[self.position]  # type: ignore[return-value]

    @property
    def others(self) -> list[Along]:
        """The other factor of a product, or the indices of a scatter."""
        return [x for k, x in enumerate(self.operands) if x and k != self.position]

    @property
    def adds(self) -> bool:
        return type(self.node.op) not in _IDEMPOTENT

    @property
    def is_product(self) -> bool:
        return type(self.node.op) is Matmul

    def of(self, summand: Variable) -> Reduction:
        """The same fold of another summand of the same shape."""
        operands = list(self.operands)
        operands[self.position] = Along(summand, self.summand.axis)
        return self._replace(operands=operands)

    def over(
        self,
        value: Callable[[Along], Variable] = lambda x: x.variable,
        weights: Variable | None = None,
        onto: Variable | None = None,
    ) -> Variable:
        """The fold of the rows that `value` gives, each with its weight, joined `onto` a part."""
        inputs = [value(x) if x else given for x, given in zip(self.operands, self.node.inputs)]
        if weights is not None and self.adds:
            inputs[self.position] *= self.summand.aligned(weights)
        if type(self.node.op) is Scatter and onto is not None:
            inputs[0], onto = onto, None
        result: Variable = self.node.op.remake(self.node, inputs).out
        return result if onto is None else _IDEMPOTENT.get(type(self.node.op), add)(onto, result)


def reductions(graph: Graph) -> Iterator[Reduction]:
    """Those that a call would have to do over many rows, in the graph's order."""
    for node in graph.nodes:
        kind = type(node.op)
        folds = kind in (Sum, Matmul, *_IDEMPOTENT) or (kind is Scatter and node.op.add)
        if folds and not node.out.fixed and all(map(is_plain, node.inputs)):
            found = reduction_of(node)
            if found and found.summand.count >= tuning.FEWEST_ROWS:
                yield found


def reduction_of(node: Apply) -> Reduction | None:
    x = node.inputs[0]
    if type(node.op) is Matmul:
        y = node.inputs[1]
        return Reduction(node, [Along(x, x.ndim - 1), Along(y, y.ndim - 2)], int(not y.fixed))
    if type(node.op) is not Scatter:
        return Reduction(node, [longest(x, node.op.axes)], 0)
    indices = node.inputs[2:]
    rank = max(index.ndim for index in indices)
    if not rank or _is_scalar(node.inputs[1]):  # `scatter_by_counts` needs no rows for that
        return None
    added = longest(broadcast_to(node.inputs[1], selected(x, indices, [])), range(rank))
    along = (broadcast_along(index, added.axis, rank) for index in indices)
    return Reduction(node, [None, added, *along], 1)


def _is_scalar(x: Variable) -> bool:
    return not (x._0 if type(x.op) is Broadcast else x).ndim


def longest(x: Variable, axes: range | tuple[int, ...]) -> Along:
    return max((Along(x, axis) for axis in axes), key=lambda item: item.count)
