"""Our own derivatives, for JAX to use where an exported function runs a loop of unknown length.

The rule is the op's pullback, transposed. JAX can transpose that again, so it serves both modes,
and any order that the op has.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from tenfold.compile.jax_backend.tracing import JaxForm, Trace, Traced, as_jax, is_known
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Constant
from tenfold.ops.elementwise import is_inexact
from tenfold.transform.backprop import backpropagate


def with_our_derivative(lowering: JaxForm) -> JaxForm:
    """The lowering, which JAX then never has to differentiate."""

    def lowered(step: Traced, *values: Any) -> Any:
        if not step.trace.exported:
            return lowering(step, *values)
        inputs = [x if isinstance(x, Constant) else x.type() for x in step.node.inputs]
        node = step.op.remake(step.node, inputs)
        places = [k for k, value in enumerate(values) if not is_known(value)]

        def among_known(traced: Sequence[Any]) -> list[Any]:
            return [*(dict(enumerate(values)) | dict(zip(places, traced))).values()]

        @jax.custom_jvp
        def function(*traced: Any) -> list[Any]:
            trace, operands = Trace([]), among_known(traced)
            trace.values.update(zip(inputs, operands))
            results = lowering(Traced(trace, node), *operands)
            results = results if isinstance(results, list | tuple) else [results]
            return [as_jax(result, y.dtype) for y, result in zip(node.outputs, results)]

        def rule(traced: Any, tangents: Any) -> Any:
            results = function(*traced)
            moving = {
                k: tangent
                for k, tangent in zip(places, tangents)
                if is_inexact(inputs[k].dtype) and not isinstance(tangent, SymbolicZero)
            }
            return results, _pushed(node, among_known(traced), results, moving)

        function.defjvp(rule, symbolic_zeros=True)
        return function(*(values[k] for k in places))

    return lowered


def _pushed(node: Apply, values: Any, results: Any, tangents: dict[int, Any]) -> list[Any]:
    """The tangent of each output, given those of the inputs at some positions."""
    known = dict(zip([*node.inputs, *node.outputs], [*values, *results]))
    real = [y for y in node.outputs if is_inexact(y.dtype)]
    seeds = [y.type() for y in real]
    pulled = backpropagate(real, seeds, [node.inputs[k] for k in tangents])
    shares = {k: share for k, share in zip(tangents, pulled) if share is not None}
    free = [x for x in node.inputs if not isinstance(x, Constant)]
    graph = Graph([*free, *seeds], shares.values())

    def pullback(*cotangents: Any) -> list[Any]:
        trace = Trace([], exported=True)
        trace.values.update((y, known[y]) for y in node.outputs)
        found = trace.run(graph, [*map(known.get, free), *cotangents])
        return [as_jax(share, node.inputs[k].dtype) for k, share in zip(shares, found)]

    transposed = jax.vjp(pullback, *(jnp.ones_like(known[y]) for y in real))[1]
    changes = dict(zip(real, transposed([tangents[k] for k in shares])))
    return [changes.get(y, np.zeros(known[y].shape, jax.dtypes.float0)) for y in node.outputs]
