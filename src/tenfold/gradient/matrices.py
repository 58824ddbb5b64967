"""Jacobians and Hessians: one pullback, batched over the rows of an identity."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tenfold.gradient.forward import placeholder
from tenfold.gradient.reverse import (
    anchored,
    completed,
    grad,
    like,
    paired,
    prepared,
    pullback,
    variables,
)
from tenfold.graph.lengths import product
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import eq
from tenfold.ops.shape import iota
from tenfold.ops.views import broadcast_to, expand_dims, reshape
from tenfold.transform.backprop import backpropagate
from tenfold.transform.batching import batch_graph


def jacobian(
    expression: Variable,
    wrt: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
    vectorize: bool = False,
) -> Any:
    """The derivative of each element of `expression` in each element of `wrt`.

    A result has the axes of `expression` and then those of its `wrt`. All rows are computed
    together, whatever `vectorize` says. The other options are those of `grad`.
    """
    if not isinstance(expression, Variable):
        raise TypeError(f"jacobian needs a variable, not a {type(expression).__name__}")
    inputs, blockers = variables(wrt, "wrt"), variables(consider_constant, "consider_constant")
    seed, lengths, rank = placeholder(expression), expression.lengths, expression.ndim
    stable = prepared([expression], {*inputs, *blockers})
    found = backpropagate(stable, [seed], inputs, blockers, integer_inputs=True)
    rows = completed(found, [expression], inputs, blockers, disconnected_inputs, "zero")
    position = reshape(iota(product(lengths)), lengths)
    identity = cast(eq(expand_dims(position, range(rank, 2 * rank)), position), seed.dtype)
    blocks = batch_graph(rows, {seed: identity}, rank)
    blocks = [broadcast_to(block, lengths + x.lengths) for block, x in zip(blocks, inputs)]
    return like(wrt, anchored(blocks, stable))


def hessian(
    cost: Variable,
    wrt: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
) -> Any:
    """The second derivatives of the scalar `cost` in `wrt`, whose axes each result has twice.

    For a list of variables it gives one block for each, and not those between two of them.
    """
    inputs, blockers = variables(wrt, "wrt"), variables(consider_constant, "consider_constant")
    gradients = grad(cost, inputs, blockers, disconnected_inputs)
    return like(wrt, [jacobian(g, x, blockers, "ignore") for g, x in zip(gradients, inputs)])


def hessian_vector_product(cost: Variable, wrt: Any, p: Any, **grad_kwargs: Any) -> Any:
    """The Hessian of `cost` in all of `wrt` together, times `p`, without forming the Hessian.

    `p` is shaped like `wrt`, and is held constant. Other arguments go to `grad`.
    """
    inputs = variables(wrt, "wrt")
    directions = paired(p, inputs, isinstance(wrt, list | tuple), "direction")
    stand_in = grad_kwargs.pop("return_disconnected", "zero")
    gradients = grad(cost, inputs, **grad_kwargs)
    blockers = grad_kwargs.get("consider_constant")
    return like(wrt, pullback(gradients, inputs, directions, blockers, "ignore", stand_in))
