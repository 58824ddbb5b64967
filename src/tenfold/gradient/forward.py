"""Forward mode, which needs no rules of its own.

A pullback is linear in its cotangents, so differentiating it in those gives its transpose, the
Jacobian-vector product. The cotangents themselves drop out of the result.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tenfold.gradient.reverse import (
    absent,
    anchored,
    connected,
    like,
    paired,
    prepared,
    report_disconnected,
    variables,
)
from tenfold.graph.nodes import Apply, Variable, literal
from tenfold.graph.traversal import toposort
from tenfold.ops.shape import length_variable
from tenfold.ops.undefined import DisconnectedType, disconnected_type
from tenfold.ops.views import Broadcast
from tenfold.tensor.conversion import one_of
from tenfold.transform.backprop import backpropagate, gradient_dtype


def pushforward(
    f: Any,
    wrt: Any,
    tangents: Any,
    disconnected_outputs: str = "raise",
    return_disconnected: str = "zero",
    use_op_pushforward: bool = False,
) -> Any:
    """The Jacobian-vector product: how `f` changes as `wrt` moves along `tangents`.

    Args:
        disconnected_outputs: "raise", "warn" or "ignore", if `f` does not depend on a `wrt`.
        return_disconnected: What stands for the tangent of an output that depends on no `wrt`:
            "zero", "none" or "disconnected".
        use_op_pushforward: Use the `pushforward` method of those users' ops that have one.
    """
    one_of("disconnected_outputs", disconnected_outputs, ("raise", "warn", "ignore"))
    one_of("return_disconnected", return_disconnected.lower(), ("zero", "none", "disconnected"))
    outputs, inputs = variables(f, "f"), variables(wrt, "wrt")
    given = paired(tangents, inputs, isinstance(wrt, list | tuple), "tangent")
    reached = connected(outputs)
    for x in inputs:
        if x not in reached:
            report_disconnected(x, disconnected_outputs)
    route = _node_by_node if use_op_pushforward else _transposed
    stable = prepared(outputs, set(inputs))
    results = anchored(route(stable, inputs, given), [*stable, *given])
    for k, output in enumerate(outputs):
        if results[k] is None:
            apart = connected([output]).isdisjoint(inputs)
            results[k] = absent(output, return_disconnected if apart else "zero")
    return like(f, results)


def placeholder(output: Variable) -> Variable:
    """A cotangent for `output` that is distinct from every other variable, and has its lengths."""
    zero = literal(0, gradient_dtype(output))
    result: Variable = Broadcast()(zero, *map(length_variable, output.lengths))
    return result


def _transposed(
    outputs: Sequence[Variable],
    inputs: Sequence[Variable],
    tangents: Sequence[Variable],
    blockers: Iterable[Variable] = (),
) -> list[Variable | None]:
    seeds = [placeholder(output) for output in outputs]
    pulled = backpropagate(outputs, seeds, inputs, blockers, integer_inputs=True)
    pairs = [(g, tangent) for g, tangent in zip(pulled, tangents) if g is not None]
    return backpropagate([g for g, _ in pairs], [tangent for _, tangent in pairs], seeds)


def _node_by_node(
    outputs: Sequence[Variable], inputs: Sequence[Variable], tangents: Sequence[Variable]
) -> list[Variable | None]:
    """Tangents through the ops that state their own, and by transposition between those."""
    known = dict(zip(inputs, tangents))
    for node in toposort(outputs):
        if hasattr(node.op, "pushforward") or hasattr(node.op, "R_op"):
            moving = _from_known(node.inputs, known)
            if any(tangent is not None for tangent in moving):
                for output, tangent in zip(node.outputs, _stated(node, moving), strict=True):
                    if tangent is None or isinstance(tangent.type, DisconnectedType):
                        tangent = placeholder(output)
                    known.setdefault(output, tangent)
    return _from_known(outputs, known)


def _from_known(
    outputs: Sequence[Variable], known: dict[Variable, Variable]
) -> list[Variable | None]:
    return _transposed(outputs, list(known), list(known.values()), known)


def _stated(node: Apply, tangents: Sequence[Variable | None]) -> Sequence[Variable | None]:
    if hasattr(node.op, "pushforward"):
        marked = [disconnected_type() if tangent is None else tangent for tangent in tangents]
        return list(node.op.pushforward(list(node.inputs), list(node.outputs), marked))
    return list(node.op.R_op(list(node.inputs), list(tangents)))


def Rop(
    f: Any,
    wrt: Any,
    eval_points: Any,
    disconnected_outputs: str = "raise",
    return_disconnected: str = "zero",
    use_op_rop_implementation: bool = False,
) -> Any:
    """`pushforward`, under its older names."""
    options = disconnected_outputs, return_disconnected, use_op_rop_implementation
    return pushforward(f, wrt, eval_points, *options)
