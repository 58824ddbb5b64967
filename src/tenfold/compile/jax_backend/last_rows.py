"""One row of a slice whose length only a call can tell, such as the last of a loop with `until`.

JAX cannot hold the slice, but it can gather the row from what was sliced.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenfold.graph.builder import Builder
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.gather import gather
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import WHOLE, Slice


def _picks_a_row(node: Apply) -> bool:
    if type(node.op) is not Slice or not node.op.spec or not isinstance(node.op.spec[0], int):
        return False
    part = node.inputs[0]
    if type(part.op) is not Slice or len(part.args) == 1:
        return False
    first, *others = part.op.spec
    return not isinstance(first, int) and all(entry == WHOLE for entry in others)


def _gathered(node: Apply) -> Sequence[Variable] | None:
    if not _picks_a_row(node):
        return None
    part, *bounds = node.inputs
    rows, own = part.op.runs(part.owner)[0], node.op.runs(node)[0]
    row = gather(part.args[0], [length_variable(rows.start + rows.step * own.start)])
    return [Slice(node.op.spec[1:])(row, *bounds)]


def with_rows_gathered(graph: Graph) -> Graph:
    return Builder(_gathered).graph(graph) if any(map(_picks_a_row, graph.nodes)) else graph
