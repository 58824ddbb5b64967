"""What must be read before a write of a little part, so that the write needs no copy of its array.

Views are read where they lie, so one that is wanted during or after the write is copied first. The
cost is one pass.
"""

from __future__ import annotations

from tenfold import tuning
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.parts import is_little, writes_little
from tenfold.plan.data import Contract
from tenfold.plan.layout import Layouts, is_view


def endangered_views(graph: Graph, contract: Contract, layouts: Layouts) -> dict[Apply, list[int]]:
    """For the nodes that have any, the positions of operands that a write would spoil."""
    writable = {graph.inputs[k] for k in (*contract.updates.values(), *contract.mutable)}
    late: dict[Variable, list[tuple[Apply, int]]] = {}  # by the array that has been written
    for node in graph.nodes:
        if writes_little(node):
            base = layouts.root(node.inputs[0])
            if base.owner or base in writable:
                late.setdefault(base, [])
        if late and not is_view(node.outputs[0]):
            for position, x in enumerate(node.op.operands(node)):
                root = layouts.root(x)
                if root in late and root is not x and is_little(x.lengths, root.lengths):
                    late[root].append((node, position))
    found: dict[Apply, list[int]] = {}
    for reads in late.values():
        for node, position in reads if len(reads) <= tuning.MOST_SAVED_VIEWS else ():
            found.setdefault(node, []).append(position)
    return found
