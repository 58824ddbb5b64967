"""JAX's lowerings of loops, branches and checks. The status is carried through each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tenfold.compile.jax_backend.derivatives import with_our_derivative
from tenfold.compile.jax_backend.tracing import Trace, Traced, as_jax, is_known, lowers
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph, Nested


@lowers("check_and_raise")
def _check(step: Traced, value: Any, *conditions: Any) -> Any:
    for condition in conditions:
        step.require(condition, step.op.exc_type, step.op.msg)
    return value


@lowers("fail")
def _fail(step: Traced) -> Any:
    step.require(np.False_, IndexError if step.op.is_index_error else ValueError, step.op.message)
    return np.True_


def _inner(step: Traced, graph: Graph, arguments: Sequence[Any], status: Any) -> tuple[Any, Any]:
    trace = Trace(step.trace.failures, status, step.trace.exported)
    results = trace.run(graph, arguments)
    return [as_jax(r, y.dtype) for y, r in zip(graph.outputs, results)], jnp.int32(trace.status)


@lowers("branch")
def _branch(step: Traced, condition: Any, *operands: Any) -> Any:
    def side(graph: Graph) -> Any:
        return lambda: _inner(step, graph, operands, step.trace.status)

    then, otherwise = map(side, step.op.graphs)
    if is_known(condition):
        results, step.trace.status = then() if condition else otherwise()
    else:
        results, step.trace.status = jax.lax.cond(condition, then, otherwise)
    return results


@lowers("blockwise")
def _blockwise(step: Traced, *operands: Any) -> Any:
    """Items run side by side, each with a status of its own."""
    items, core = step.op.core(step.node.inputs)
    graph = Graph(items, core.outputs)

    def item(*values: Any) -> Any:
        results, status = _inner(step, graph, values, np.int32(0))
        return *results, status

    *results, statuses = jnp.vectorize(item, signature=f"{step.op.signature},()")(*operands)
    earlier = step.trace.status
    step.trace.status = jnp.where(earlier != 0, earlier, statuses.max(initial=0))
    return results


@lowers("loop")
def _loop(step: Traced, n_steps: Any, *operands: Any) -> Any:
    op, n = step.op, step.integer(n_steps)
    initial, sequences, invariants = op.split_operands(operands)

    def advance(carry: Any, rows: Any) -> Any:
        states, status, count, _ = carry
        results, status = _inner(step, op.body, [*states, *rows, *invariants], status)
        states, emitted = op.split_results(results)
        return (states, status, count + 1, results[-1] if op.until else np.False_), emitted

    def blanks(carry: Any, rows: Any, *lead: int) -> list[Any]:
        emits = op.split_results(op.body.outputs)[1]
        emitted = jax.eval_shape(advance, carry, rows)[1] if emits else ()
        return [jnp.zeros((*lead, *row.shape), row.dtype) for row in emitted]

    def advance_unless_done(carry: Any, rows: Any) -> Any:
        # A scan with idle steps, unlike a while loop, is something that JAX can differentiate.
        idle = carry, blanks(carry, rows)
        return jax.lax.cond(carry[-1], lambda *_: idle, advance, carry, rows)

    def rows_at(t: Any) -> list[Any]:
        return [jnp.asarray(sequence)[t] for sequence in sequences]

    def advance_in_place(both: Any) -> Any:
        carry, traces = both
        t = carry[2]
        carry, emitted = advance(carry, rows_at(t))
        return carry, [trace.at[t].set(row) for trace, row in zip(traces, emitted)]

    states = [as_jax(value, x.dtype) for value, x in zip(initial, op.body.inputs)]
    carry = states, jnp.int32(step.trace.status), jnp.zeros((), int), np.False_
    if op.until and n and not step.trace.exported:
        last = min(n, jnp.iinfo(carry[2].dtype).max)
        carry, traces = jax.lax.while_loop(
            lambda both: (both[0][2] < last) & ~both[0][3] & (both[0][1] == 0),
            advance_in_place,
            (carry, blanks(carry, rows_at(0), n)),
        )
    else:
        carry, traces = jax.lax.scan(
            advance_unless_done if op.until else advance,
            carry,
            [sequence[:n] for sequence in sequences],
            length=n,
            reverse=op.reverse,
        )
    states, step.trace.status, count, _ = carry
    return [*states, *traces, *[count] * op.until]


def _stops_early(op: Any) -> bool:
    if type(op) is Loop and op.until:
        return True
    return isinstance(op, Nested) and any(_stops_early(n.op) for g in op.graphs for n in g.nodes)


@lowers("integrate")
@with_our_derivative
def _solved(step: Traced, *operands: Any) -> Any:
    return step.expanded()


@lowers("inlined")
def _inlined(step: Traced, *operands: Any) -> Any:
    """A root or a minimum is differentiated at the solution, not through the iterations."""
    is_solver = step.op.backward is not None and _stops_early(step.op)
    return _solved(step, *operands) if is_solver else step.expanded()
