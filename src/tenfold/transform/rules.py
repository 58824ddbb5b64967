"""Asking one node for its derivative, whichever way its op states it.

An op whose unwanted cotangents are costly to build may define
`selective_pullback(inputs, outputs, cotangents, wanted)`, which is called instead of `pullback`.
Of all the ways, that of the most derived class counts: a subclass never gets its parent's in
place of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenfold.configuration import config
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.types import TensorType
from tenfold.ops.elementwise import as_variable, is_inexact
from tenfold.ops.undefined import disconnected_type, grad_not_implemented
from tenfold.ops.views import filled

# The rules of ops whose derivatives are built from whole graphs, by modules that import those ops.
PULLBACKS: dict[type, Callable[[Apply, Any, Sequence[bool]], Sequence[Any]]] = {}
_METHODS = ("selective_pullback", "pullback", "L_op", "grad")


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
    owner, name = statement(op)
    if owner in PULLBACKS:
        return PULLBACKS[owner](node, cotangents, wanted)
    if name == "selective_pullback":
        return op.selective_pullback(node.inputs, node.outputs, cotangents, wanted)  # type: ignore[no-any-return]
    if getattr(owner, "built_in", False):
        return op.pullback(node.inputs, node.outputs, cotangents)  # type: ignore[no-any-return]
    return users_pullback(op, node.inputs, node.outputs, cotangents)


def statement(op: Any) -> tuple[type | None, str | None]:
    """The most derived class that states a derivative, and its method unless it is in the table."""
    for base in type(op).__mro__:
        if base in PULLBACKS:
            return base, None
        for name in _METHODS:
            if name in base.__dict__:
                return base, name
    return None, None


def users_pullback(
    op: Any,
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    cotangents: Sequence[Variable | None],
) -> list[Variable | None]:
    """The checked result of a user's rule, which is called with PyTensor's conventions."""
    given = [_marker(y) if g is None else g for y, g in zip(outputs, cotangents)]
    name = statement(op)[1] or next((name for name in _METHODS if hasattr(op, name)), None)
    if name is None:
        hint = "Give the op a pullback method."
        return [grad_not_implemented(op, k, x, hint) for k, x in enumerate(inputs)]
    arguments = (inputs, given) if name == "grad" else (inputs, outputs, given)
    results = getattr(op, name)(*map(list, arguments))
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
