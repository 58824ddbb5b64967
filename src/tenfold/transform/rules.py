"""Asking one node for its derivative, whichever way its op states it.

An op whose unwanted cotangents are costly to build may define
`selective_pullback(inputs, outputs, cotangents, wanted)`, which is called instead of `pullback`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenfold.configuration import config
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Primitive
from tenfold.graph.types import TensorType
from tenfold.ops.elementwise import as_variable, is_inexact
from tenfold.ops.undefined import disconnected_type, grad_not_implemented
from tenfold.ops.views import filled

# The rules of ops whose derivatives are built from whole graphs, by modules that import those ops.
PULLBACKS: dict[type, Callable[[Apply, Any, Sequence[bool]], Sequence[Any]]] = {}


def sources(node: Apply, output: Variable) -> Sequence[Variable]:
    """The inputs whose values `output` depends on, as far as a derivative is concerned."""
    if hasattr(node.op, "connection_pattern"):
        pattern = node.op.connection_pattern(node)
        return [x for x, row in zip(node.inputs, pattern, strict=True) if row[output.index]]
    operands: Sequence[Variable] = node.op.operands(node)
    return operands


def pullback_of(
    node: Apply, cotangents: Sequence[Variable | None], wanted: Sequence[bool]
) -> Sequence[Any]:
    op = node.op
    if type(op) in PULLBACKS:
        return PULLBACKS[type(op)](node, cotangents, wanted)
    if hasattr(op, "selective_pullback"):
        return op.selective_pullback(node.inputs, node.outputs, cotangents, wanted)  # type: ignore[no-any-return]
    if isinstance(op, Primitive):
        return op.pullback(node.inputs, node.outputs, cotangents)
    return _users_pullback(op, node.inputs, node.outputs, cotangents)


def _users_pullback(
    op: Any,
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    cotangents: Sequence[Variable | None],
) -> list[Variable | None]:
    """The checked result of a user's rule, which is called with PyTensor's conventions."""
    given = [_marker(y) if g is None else g for y, g in zip(outputs, cotangents)]
    rule = getattr(op, "pullback", None) or getattr(op, "L_op", None)
    if rule is not None:
        results = rule(list(inputs), list(outputs), given)
    elif hasattr(op, "grad"):
        results = op.grad(list(inputs), given)
    else:
        hint = "Give the op a pullback method."
        return [grad_not_implemented(op, k, x, hint) for k, x in enumerate(inputs)]
    if not isinstance(results, list | tuple) or len(results) != len(inputs):
        raise ValueError(
            f"the pullback of {op} must return a list of {len(inputs)}, one for each input, "
            f"but returned {results!r}"
        )
    checked = [None if result is None else as_variable(result) for result in results]
    for position, (x, result) in enumerate(zip(inputs, checked)):
        if result is not None and isinstance(result.type, TensorType) and result.ndim != x.ndim:
            raise ValueError(
                f"the pullback of {op} returned {result.ndim} axes for its input {position} "
                f"({x!r}), which has {x.ndim}"
            )
    return checked


def _marker(output: Variable) -> Variable:
    if isinstance(output.type, TensorType) and not is_inexact(output.dtype):
        return filled(output.lengths, 0, config.floatX)
    return disconnected_type()
