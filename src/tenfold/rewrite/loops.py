"""Rules for what comes out of a loop, which need to know its readers.

Once the operands are tidy, one sweep merges the runs of a recurrence and drops what nobody reads.
The next takes out of each loop all that can be done for every step at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tenfold.control import closure
from tenfold.control.influence import influences, union, upstream
from tenfold.control.loop import Loop
from tenfold.graph.builder import Builder
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.slicing import GIVEN, WHOLE, Slice
from tenfold.ops.views import broadcast_to, filled
from tenfold.rewrite.branches import unread
from tenfold.rewrite.loop_vectors import vectorized
from tenfold.rewrite.registry import Clients, Results, canonicalize, node_of, rewrite, specialize


@rewrite(Loop, stage=canonicalize, readers=True)
def merge_and_trim_loops(subject: Variable | Apply, clients: Clients) -> Results:
    """Loops that differ only in what they emit run once, and keep only what is read."""
    node = node_of(subject)
    merged, places = _merged(node, clients)
    uses: dict[Variable, list[Variable]] = {}
    for old, new in places.items():
        if old in clients:
            uses.setdefault(new, []).append(old)
    results = _trimmed(merged, uses, clients)
    if results is None:
        return None if merged is node else [places[x] for x in node.outputs]
    return [results[places[x].index] for x in node.outputs]


@rewrite(Loop, stage=specialize, readers=True)
def vectorize_outside_loop(subject: Variable | Apply, clients: Clients) -> Results:
    """Only the recurrence stays in a loop. What precedes or follows it is done on whole arrays."""
    node = node_of(subject)
    return _trimmed(node, {x: [x] for x in node.outputs if x in clients}, clients, vectorize=True)


def _merged(node: Apply, clients: Clients) -> tuple[Apply, dict[Variable, Variable]]:
    """One loop for this one and its twins, and the new place of each of their outputs.

    Twins have the same operands, so that none can depend on another.
    """
    alone = node, {x: x for x in node.outputs}
    key = _signature(node)
    group = [
        other
        for other in dict.fromkeys(clients[node.inputs[0]])
        if other is node or (other and type(other.op) is Loop and _signature(other) == key)
    ]
    if len(group) == 1:
        return alone
    first: Apply = group[0]  # type: ignore[assignment]
    op: Loop = first.op
    inputs = op.body.inputs
    _, items, invariants = op.split_operands(inputs)
    _, sequences, operands = op.split_operands(first.inputs[1:])
    rows, constants = dict(zip(sequences, items)), dict(zip(operands, invariants))
    changes = {}
    for other in filter(None, group):
        _, sequences, operands = other.op.split_operands(other.inputs[1:])
        shared = [*inputs[: op.n_states], *map(rows.get, sequences), *map(constants.get, operands)]
        changes[other] = other.op.body.inline(shared)
    builder = Builder()
    bodies = {other: builder.copy(outputs) for other, (outputs, _) in changes.items()}

    def recurrence(outputs: Sequence[Variable]) -> list[Variable]:
        return [*outputs[: op.n_states], *outputs[len(outputs) - op.until :]]

    core = recurrence(bodies[node])
    twins = [other for other, outputs in bodies.items() if recurrence(outputs) == core]
    if len(twins) == 1:
        return alone
    emitted = dict.fromkeys(x for twin in twins for x in op.split_results(bodies[twin])[1])
    checks = dict.fromkeys(x for twin in twins for x in builder.copy(changes[twin][1]))
    body = Graph(inputs, [*core[: op.n_states], *emitted, *core[op.n_states :]], checks)
    merged = replace(op, body=body).apply(first.inputs, first.origin)
    finals, traces = op.split_results(merged.outputs)
    trace_of = dict(zip(emitted, traces))
    places: dict[Variable, Variable] = {}
    for twin in twins:
        own = [trace_of[x] for x in op.split_results(bodies[twin])[1]]
        places.update(zip(twin.outputs, [*finals, *own, merged.outputs[-1]]))
    return merged, places


def _signature(node: Apply) -> tuple[object, ...]:
    initial, sequences, invariants = node.op.split_operands(node.inputs[1:])
    return node.inputs[0], node.op.reverse, node.op.until, initial, {*sequences}, {*invariants}


def _trimmed(
    node: Apply, uses: dict[Variable, list[Variable]], clients: Clients, vectorize: bool = False
) -> Results:
    """The loop's outputs, from a loop that computes only those in `uses`. None if that is all.

    `uses` gives, for each output that is read, the variables under which `clients` knows it. A
    trace of which only the last row is read becomes a state, broadcast to the trace's lengths.
    """
    op: Loop = node.op
    body, facts = op.body, op.facts(node.inputs, [])
    new_states, emitted = op.split_results(body.outputs)
    finals, traces = op.split_results(node.outputs)
    wanted = {trace: row for trace, row in zip(traces, emitted) if trace in uses}
    latest = {
        trace: row
        for trace, row in wanted.items()
        if all(_reads_last_row(x, clients) for x in uses[trace])
        and None not in closure.outer_lengths(row, facts)
    }
    rows = list(dict.fromkeys(row for trace, row in wanted.items() if trace not in latest))
    stop = body.outputs[len(body.outputs) - op.until :]
    masks = influences(body, [*new_states, *wanted.values(), *stop, *body.checks])
    read = union(1 << final.index for final in finals if final in uses)
    read |= union(1 << k for k, new in enumerate(new_states) if new in latest.values())
    needed = upstream(read | union(masks[op.n_states :]), masks[: op.n_states])
    kept = [k for k in range(len(body.inputs)) if needed >> k & 1]
    if len(kept) == len(body.inputs) and len(rows) == len(emitted):
        return vectorized(node) if vectorize else None

    carried = [k for k in kept if k < op.n_states]
    others = kept[len(carried) :]
    updates = [new_states[k] for k in carried]
    extra = {row: trace for trace, row in latest.items() if row not in updates}
    starts = [filled(trace.lengths[1:], 0, trace.dtype) for trace in extra.values()]
    inputs = [*(body.inputs[k] for k in carried), *(start.type() for start in starts)]
    graph = Graph(
        [*inputs, *(body.inputs[k] for k in others)], [*updates, *extra, *rows, *stop], body.checks
    )
    if not graph.outputs:
        return None
    n_sequences = sum(k < op.n_states + op.n_sequences for k in others)
    operands = [*(node.inputs[1 + k] for k in carried), *starts]
    operands += [node.inputs[1 + k] for k in others]
    loop = Loop(graph, len(inputs), n_sequences, op.reverse, op.until)
    new = loop.apply([node.inputs[0], *operands], node.origin)
    outputs = (vectorized(new) if vectorize else None) or new.outputs
    new_finals, new_traces = loop.split_results(outputs)
    found = {finals[k]: final for k, final in zip(carried, new_finals)}
    last, stacked = dict(zip([*updates, *extra], new_finals)), dict(zip(rows, new_traces))
    for trace, row in wanted.items():
        lengths = (trace.lengths[0], *last[row].lengths) if trace in latest else ()
        found[trace] = broadcast_to(last[row], lengths) if trace in latest else stacked[row]
    if op.until:
        found[node.outputs[-1]] = outputs[-1]
    return [found[x] if x in found else unread(x) for x in node.outputs]


def _reads_last_row(trace: Variable, clients: Clients) -> bool:
    """Whether all that is read of a trace is the row that the last step wrote."""
    loop, readers = trace.node, clients[trace]
    if loop.op.until:  # the front end cuts off the rows not reached
        cut = (Slice(((None, GIVEN, 1), *[WHOLE] * (trace.ndim - 1))), (trace, loop.outputs[-1]))
        if not all(reader and (reader.op, reader.inputs) == cut for reader in readers):
            return False
        readers = [after for reader in readers if reader for after in clients[reader.out]]
    rows = (0,) if loop.op.reverse else (-1,) if loop.op.until else (-1, trace.lengths[0] - 1)
    return all(r and isinstance(r.op, Slice) and r.op.spec[0] in rows for r in readers)
