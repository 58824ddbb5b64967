"""Batching loops, branches and inlined graphs: by batching what they hold, where that is possible.

Where the items of a batch may take different paths or have different lengths, the node
is run for each by one native loop, unless it is a loop that suits `lockstep`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tenfold.control import closure
from tenfold.control.branch import Branch
from tenfold.control.influence import influences
from tenfold.control.inlined import Inlined
from tenfold.control.lockstep import in_lockstep, suits_lockstep
from tenfold.control.loop import Loop
from tenfold.control.ragged import is_ragged_inside, varying_parameters
from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Lengths, broadcast, product
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.types import tensor_type
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import SetSlice
from tenfold.ops.views import batch_lengths, broadcast_to, reshape, transpose
from tenfold.transform.batching import BATCH_RULES, batch_graph


def batched_loop(node: Apply, inputs: Sequence[Variable], depth: int) -> list[Variable] | None:
    """One loop over batched states. The axis of steps stays first inside it."""
    op: Loop = node.op
    body, batch = op.body, batch_lengths(node, inputs, depth)
    gained = _gained(node, inputs)
    varying = varying_parameters(node, gained)
    stops_apart = op.until and influences(body, body.outputs[-1:])[0] & varying
    carried = [state for k, state in enumerate(body.inputs[: op.n_states]) if varying >> k & 1]
    uneven = gained[0] or stops_apart or is_ragged_inside(node, gained)
    if stops_apart and not gained[0] and suits_lockstep(node):
        return in_lockstep(op, inputs, batch)
    if uneven or not all(map(closure.is_plain, carried)):
        return item_by_item(node, inputs, depth)
    operands, types = list(inputs[1:]), [parameter.type for parameter in body.inputs]
    for k, (parameter, x) in enumerate(zip(body.inputs, operands)):
        if varying >> k & 1:
            if k < op.n_states:
                operands[k] = _stretched(x, batch, parameter.ndim)
            types[k] = tensor_type(x.dtype, _static(batch if k < op.n_states else x.lengths[:depth])
                                   + parameter.type.shape)  # fmt: skip
            if op.n_states <= k < op.n_states + op.n_sequences:
                operands[k] = transpose(x, [depth, *range(depth), *range(depth + 1, x.ndim)])
    inner = _batched(body, [kind() for kind in types], depth)
    outputs = list(inner.outputs)
    for k, (old, state) in enumerate(zip(body.inputs[: op.n_states], inner.inputs)):
        if state.ndim > old.ndim:
            outputs[k] = _stretched(outputs[k], state.lengths[:depth], old.ndim)
    loop = replace(op, body=Graph(inner.inputs, outputs, inner.checks))
    results: list[Variable] = loop(inputs[0], *operands, return_list=True)
    for k, (old, x) in enumerate(zip(node.outputs, results)):
        if k >= op.n_states and x.ndim > old.ndim:
            results[k] = transpose(x, [*range(1, depth + 1), 0, *range(depth + 1, x.ndim)])
    return results


def batched_branch(node: Apply, inputs: Sequence[Variable], depth: int) -> list[Variable] | None:
    """One branch between batched sides, if the whole batch has one condition."""
    if inputs[0].ndim or is_ragged_inside(node, _gained(node, inputs)):
        return item_by_item(node, inputs, depth)
    sides = [_batched(graph, [x.type() for x in inputs[1:]], depth) for graph in node.op.graphs]
    ranks = [max(a.ndim, b.ndim) for a, b in zip(sides[0].outputs, sides[1].outputs)]
    graphs = []
    for side in sides:
        pairs = zip(node.inputs[1:], side.inputs)
        batch = broadcast([new.lengths[:depth] for old, new in pairs if new.ndim > old.ndim], [])
        outputs = [
            _stretched(x, batch, old.ndim) if rank > old.ndim else x
            for x, old, rank in zip(side.outputs, node.outputs, ranks)
        ]
        graphs.append(Graph(side.inputs, outputs, side.checks))
    results: list[Variable] = Branch(*graphs)(*inputs, return_list=True)
    return results


def batched_inlined(node: Apply, inputs: Sequence[Variable], depth: int) -> list[Variable] | None:
    """The batched body. A stated derivative holds for one item, so it is kept in a loop."""
    if node.op.backward is not None or is_ragged_inside(node, _gained(node, inputs)):
        return item_by_item(node, inputs, depth)
    body = _batched(node.op.body, [x.type() for x in inputs], depth)
    results: list[Variable] = Inlined(body)(*inputs, return_list=True)
    return results


def batched_update(node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
    """A write to a slice, whose bounds may differ between the items."""
    result = node.op.batch(node, inputs, depth)
    return item_by_item(node, inputs, depth) if result is None else result


def _gained(node: Apply, inputs: Sequence[Variable]) -> list[bool]:
    return [new.ndim > old.ndim for old, new in zip(node.inputs, inputs)]


def _batched(graph: Graph, parameters: Sequence[Variable], depth: int) -> Graph:
    roots = batch_graph(graph.checks + graph.outputs, dict(zip(graph.inputs, parameters)), depth)
    return Graph(parameters, roots[len(graph.checks) :], roots[: len(graph.checks)])


def _static(lengths: Lengths) -> tuple[int | None, ...]:
    return tuple(length if isinstance(length, int) else None for length in lengths)


def _stretched(x: Variable, batch: Lengths, rank: int) -> Variable:
    """`x`, whose last `rank` axes are its own, over the whole batch."""
    return broadcast_to(x, batch + x.lengths[x.ndim - rank :])


def item_by_item(node: Apply, inputs: Sequence[Variable], depth: int) -> list[Variable] | None:
    if not all(map(closure.is_plain, node.outputs)):
        return None
    batch = batch_lengths(node, inputs, depth)
    count, arguments, rows = product(batch), list(inputs), {}
    for k, (old, x) in enumerate(zip(node.inputs, inputs)):
        if x.ndim > old.ndim:
            arguments[k] = tensor_type(x.dtype, x.type.shape[depth:])()
            whole = _stretched(x, batch, old.ndim)
            rows[arguments[k]] = reshape(whole, (count, *x.lengths[depth:]))
    body, captured = closure.close(list(rows), node.op.remake(node, arguments).outputs)
    loop = Loop(body, 0, len(rows), False, False)
    traces = loop(length_variable(count), *rows.values(), *captured, return_list=True)
    return [reshape(trace, batch + trace.lengths[1:]) for trace in traces]


BATCH_RULES.update(
    {Loop: batched_loop, Branch: batched_branch, Inlined: batched_inlined, SetSlice: batched_update}
)
