"""The rewrite that every compile to native code has: what the data decide becomes a constant."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenfold.data.questions import ask, is_view, precomputed
from tenfold.data.rulers import Ruler
from tenfold.graph.lengths import symbols
from tenfold.graph.nodes import Apply, Variable, constant, constant_of, literal
from tenfold.graph.op import Primitive
from tenfold.graph.types import TensorType
from tenfold.ops.gather import Flatnonzero, TruePositions
from tenfold.ops.views import filled


def how_often(condition: np.ndarray) -> str:
    count = np.count_nonzero(condition)
    return "mixed" if 0 < count < condition.size else "always" if count else "never"


def how_many(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def how_long(length: np.ndarray) -> int:
    return int(length)


def settle(node: Apply) -> Sequence[Variable] | None:
    if (node.requirements or None in node.outputs[0].type.shape) and (known := _sized(node)):
        return known
    if not node.outputs[0].fixed:
        return None
    return _uniform_condition(node) if isinstance(node.op, Primitive) else _foreign_results(node)


def _sized(node: Apply) -> Sequence[Variable] | None:
    """The node with the lengths that data decide made static, as those of the data are.

    Those that go with the number of rows stay open where that is.
    """
    op = node.op
    if type(op) is Flatnonzero:
        count = None if None in node.inputs[0].type.shape else ask(how_many, *node.inputs)
        return None if count is None else [TruePositions()(*node.inputs, literal(count, "int64"))]
    only_indexes = all(need.relation == "indexes" for need in node.requirements)
    if not op.built_in or (only_indexes and None not in node.outputs[0].type.shape):
        return None
    inputs = list(node.inputs)
    for k in range(len(op.operands(node)), len(inputs)):
        is_open = inputs[k].owner and inputs[k].dtype == "int64" and not inputs[k].ndim
        if (
            is_open
            and not _counts_rows(inputs[k])
            and (length := ask(how_long, inputs[k])) is not None
        ):
            inputs[k] = literal(length, "int64")
    return None if tuple(inputs) == node.inputs else op.remake(node, inputs).outputs


def _counts_rows(length: Variable) -> bool:
    return any(type(symbol.variable) is Ruler for symbol in symbols(length.as_length))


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
        constant(value) if type(x.type) is TensorType else constant_of(x.type, value)
        for x, value in zip(node.outputs, values)
    ]
