"""Complex numbers from their parts, such as eigenvalues on their way out of a function."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Apply, Variable
from tenfold.lower.routines.call import RoutineCall
from tenfold.ops.views import broadcast_to


def with_whole_parts(legalizer: Any, node: Apply, parts: list[Variable]) -> Variable | None:
    """A routine does not broadcast."""
    lengths = node.op.remake(node, parts).out.lengths
    whole = [broadcast_to(part, lengths) for part in parts]
    return None if whole == parts else node.op.remake(node, whole).out


def interleave(call: RoutineCall) -> None:
    b, (output,) = call.b, call.outputs
    with b.loop(0, output.size) as each:
        for k, part in enumerate(call.inputs):
            element = b.load(part.pointer, each.index, part.dtype)
            b.store(output.pointer, 2 * each.index + k, element)
