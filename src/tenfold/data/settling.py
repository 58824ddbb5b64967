"""The rewrite that every compile to native code has: what the data decide becomes a constant."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenfold.data.questions import ask, is_view, precomputed
from tenfold.graph.nodes import Apply, Constant, Variable, constant
from tenfold.graph.op import Primitive
from tenfold.graph.types import TensorType
from tenfold.ops.views import filled


def how_often(condition: np.ndarray) -> str:
    count = np.count_nonzero(condition)
    return "mixed" if 0 < count < condition.size else "always" if count else "never"


def settle(node: Apply) -> Sequence[Variable] | None:
    if not node.outputs[0].fixed:
        return None
    return _uniform_condition(node) if isinstance(node.op, Primitive) else _foreign_results(node)


def _uniform_condition(node: Apply) -> Sequence[Variable] | None:
    """A condition that is the same for every element, such as "no count is negative"."""
    output = node.outputs[0]
    if output.dtype != "bool" or len(node.outputs) > 1 or is_view(output):
        return None
    answer = None if 0 in output.type.shape else ask(how_often, output)
    if answer not in ("always", "never"):
        return None
    return [filled(output.lengths, answer == "always", "bool")]


def _foreign_results(node: Apply) -> Sequence[Variable] | None:
    """An op that is not ours may give objects, and lengths that only running it can tell."""
    values = precomputed(node)
    return values and [
        constant(value) if type(x.type) is TensorType else Constant(x.type, value)
        for x, value in zip(node.outputs, values)
    ]
