"""The rewrite that every compile to native code has: what the data decide becomes a constant."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenfold.data.questions import ask, is_view
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.views import filled


def how_often(condition: np.ndarray) -> str:
    count = np.count_nonzero(condition)
    return "mixed" if 0 < count < condition.size else "always" if count else "never"


def settle(node: Apply) -> Sequence[Variable] | None:
    """A condition that is the same for every element, such as "no count is negative"."""
    output = node.outputs[0]
    if not output.fixed or output.dtype != "bool" or len(node.outputs) > 1 or is_view(output):
        return None
    answer = None if 0 in output.type.shape else ask(how_often, output)
    if answer not in ("always", "never"):
        return None
    return [filled(output.lengths, answer == "always", "bool")]
