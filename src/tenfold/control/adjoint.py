"""Derivatives through loops, branches and inlined graphs.

Each is built from the same primitives again, so derivatives of any order follow. The derivative of
a loop is a second run of it that records what is needed, and a loop in the other direction. The
rewrite of loops merges that second run with the first.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tenfold.control import closure
from tenfold.control.branch import Branch
from tenfold.control.buffers import Buffers
from tenfold.control.influence import downstream, influences, mask_of, union, upstream
from tenfold.control.last_row import last_row
from tenfold.control.lazy import deferred_graph
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.traversal import ancestors, toposort
from tenfold.ops.arithmetic import Add, Sub
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.elementwise import Elementwise, is_inexact
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.join import Join
from tenfold.ops.parts import Part, Write
from tenfold.ops.shape import AxisLength, ReadsNoData
from tenfold.ops.slicing import SetSlice, set_slice
from tenfold.ops.undefined import is_null
from tenfold.ops.views import View, broadcast_to, specify_shape, zeros_like
from tenfold.transform.backprop import backpropagate
from tenfold.transform.rules import PULLBACKS

Maybe = Variable | None

_FREE = (View, ReadsNoData, CheckAndRaise)
# Done again for all steps at once, these cost about as much as loading their results would.
_CHEAP = (*_FREE, Elementwise, Join, Gather, Scatter, SetSlice)


def _cotangents(
    outputs: Sequence[Variable],
    seeds: Sequence[Maybe],
    inputs: Sequence[Variable],
    wanted: int,
    accesses: Mapping[Variable, Part | Write] | None = None,
) -> list[Maybe]:
    """The cotangent of each input whose bit is set in `wanted`."""
    wrt = [x for k, x in enumerate(inputs) if wanted >> k & 1]
    found = dict(zip(wrt, backpropagate(outputs, seeds, wrt, return_null=True, accesses=accesses)))
    return [found.get(x) for x in inputs]


def _wanted(inputs: Sequence[Variable], wanted: Sequence[bool]) -> int:
    return mask_of(want and is_inexact(x.dtype) for x, want in zip(inputs, wanted))


def _given(values: Iterable[Maybe]) -> list[Variable]:
    return [value for value in values if value is not None]


def _parameters(cotangents: Iterable[Maybe]) -> list[Maybe]:
    return [None if g is None else g.type() for g in cotangents]


def _or_zeros(cotangent: Maybe, x: Variable) -> Variable:
    return zeros_like(x) if cotangent is None else cotangent


def graph_pullback(
    graph: Graph, inputs: Sequence[Variable], cotangents: Sequence[Maybe], wanted: Sequence[bool]
) -> list[Maybe]:
    """The cotangents of the operands of an inlined graph."""
    graph = deferred_graph(graph)
    seeds = _parameters(cotangents)
    inner = _cotangents(graph.outputs, seeds, graph.inputs, _wanted(inputs, wanted))
    values = [g for g in inner if g is not None and not is_null(g)]
    backward = Graph([*graph.inputs, *_given(seeds)], values)
    outer = dict(zip(values, backward.inline([*inputs, *_given(cotangents)])[0]))
    return [None if g is None else outer.get(g, g) for g in inner]


def branch_pullback(
    node: Apply, cotangents: Sequence[Maybe], wanted: Sequence[bool]
) -> list[Maybe]:
    """A branch on the same condition, between the derivatives of the two sides."""
    inputs, graphs = node.inputs, [deferred_graph(graph) for graph in node.op.graphs]
    seeds = [_parameters(cotangents) for _ in graphs]
    mask = _wanted(inputs[1:], wanted[1:])
    sides = [_cotangents(g.outputs, seed, g.inputs, mask) for g, seed in zip(graphs, seeds)]
    results: list[Maybe] = [next(filter(is_null, pair), None) for pair in zip(*sides)]
    live = [k for k, pair in enumerate(zip(*sides)) if _given(pair) and results[k] is None]
    if live:
        then, otherwise = (
            Graph(
                [*graph.inputs, *_given(seed)],
                [_or_zeros(side[k], graph.inputs[k]) for k in live],
                graph.checks,
            )
            for graph, seed, side in zip(graphs, seeds, sides)
        )
        outputs = Branch(then, otherwise)(*inputs, *_given(cotangents), return_list=True)
        for k, output in zip(live, outputs):
            results[k] = specify_shape(output, inputs[1 + k].lengths)
    return [None, *results]


def loop_pullback(node: Apply, cotangents: Sequence[Maybe], wanted: Sequence[bool]) -> list[Maybe]:
    """A loop in the other direction, whose states are cotangents and the sums for invariants."""
    op: Loop = node.op.with_graphs([deferred_graph(node.op.body)])
    body, inputs, operands = op.body, node.inputs, node.inputs[1:]
    finals, stacked = _seeds(node, cotangents)
    updates, rows = op.split_results(influences(body, body.outputs, smooth=True))
    seeded = union(row for row, g in zip(rows, stacked) if g is not None)
    useful = upstream(seeded | mask_of(g is not None for g in finals), updates)
    live = useful & downstream(_wanted(operands, wanted[1:]), updates)

    states, items, invariants = op.split_operands(body.inputs)
    emitted = op.split_results(body.outputs)[1]
    carried = [state.type() if live >> k & 1 else None for k, state in enumerate(states)]
    fed = [None if g is None else row.type() for row, g in zip(emitted, stacked)]
    seeds = [*carried, *fed]
    buffers = Buffers(op, inputs)
    sums = {table: table.type() for table in buffers.tables}  # seeds, to which parts are added
    roots = [*body.outputs[: len(seeds)], *sums]
    inner = _cotangents(roots, [*seeds, *sums.values()], body.inputs, live, buffers.accesses)
    if nulls := list(filter(is_null, inner)):
        return [None, *(nulls[0] if live >> k & 1 else None for k in range(len(operands)))]
    if not _given([*inner, *carried]):
        return []

    # For each state of the backward loop: its operand's position, parameter, update and start.
    moving = [
        (k, seed, _or_zeros(inner[k], seed), _or_zeros(finals[k], operands[k]))
        for k, seed in enumerate(carried)
        if seed is not None
    ]
    first = len(states) + len(items)
    for k, term in enumerate(inner[first:], first):
        if term is not None:
            x = body.inputs[k]
            total = sums[x] if x in sums else x.type()
            moving.append((k, total, term if x in sums else total + term, zeros_like(operands[k])))
    written = {k: g for k, g in enumerate(inner[:first]) if g is not None and k >= len(states)}
    results = [update for _, _, update, _ in moving] + list(written.values())

    storable = buffers.recorded(_storable(op, inputs))
    results, undone = _undoing(buffers, results, storable)
    storable.update(states)
    read = list(ancestors(results, storable))
    measured = _only_measured(states, results, storable)
    stored = [x for x in read if x in storable and x not in measured]
    steps, lasts, traces = _recorded(op, inputs, stored)
    sequences = dict(zip(stored, traces))
    sequences |= {seed: g for seed, g in zip(fed, stacked) if seed is not None and g is not None}
    outer, needed = dict(zip(body.inputs, operands)), set(read)
    sequences |= {item: outer[item] for item in items if item in needed}
    constant = [x for x in (*measured, *invariants) if x in needed]
    starts = {buffers.undoings[x].after: lasts[states.index(x)] for x in undone}
    starts |= {state: start for _, state, _, start in moving}
    graph, _ = closure.enclose([*starts, *sequences, *constant], (), results)
    outputs = Loop(graph, len(starts), len(sequences), not op.reverse, False)(
        steps,
        *starts.values(),
        *sequences.values(),
        *(outer[x] for x in constant),
        return_list=True,
    )[len(undone) :]
    found = dict(zip([k for k, *_ in moving], outputs))
    for k, trace in zip(written, outputs[len(moving) :]):
        found[k] = _padded(trace, operands[k])
    return [None, *(found.get(k) for k in range(len(operands)))]


def _seeds(node: Apply, cotangents: Sequence[Maybe]) -> tuple[list[Maybe], list[Maybe]]:
    """The cotangents of the final states and of the traces. A state's last row is its final."""
    finals, stacked = map(list, node.op.split_results(cotangents))
    new_states, emitted = node.op.split_results(node.op.body.outputs)
    for position, (row, g) in enumerate(zip(emitted, stacked)):
        if g is not None and row in new_states and (last := last_row(g, node)) is not None:
            k = new_states.index(row)
            last = broadcast_to(last, node.outputs[k].lengths) if last.ndim < row.ndim else last
            finals[k], stacked[position] = last if finals[k] is None else finals[k] + last, None
    return finals, stacked


def _undoing(
    buffers: Buffers, results: list[Variable], storable: set[Variable]
) -> tuple[list[Variable], list[Variable]]:
    """The results over restored buffers, led by those as they were before a step; and which."""
    read = set(ancestors(results, storable)) if buffers.undoings else set()
    measured = _only_measured(list(buffers.undoings), results, storable) if read else ()
    undone = [x for x in buffers.undoings if x in read and x not in measured]
    if not undone:
        return results, undone
    changes = {x: x for x in storable}
    for state in undone:
        changes |= buffers.undoings[state].restored
    return [*(changes[x] for x in undone), *substitute(results, changes)], undone


def _storable(op: Loop, inputs: Sequence[Variable]) -> set[Variable]:
    """The values of a step that are better recorded than computed again."""
    body, facts = op.body, op.facts(inputs, [])
    states, items, _ = op.split_operands(body.inputs)
    outputs = set(body.outputs)
    varying = closure.dependents(body.outputs, [*states, *items])
    costly: set[Variable] = set()
    for node in body.nodes:
        for x in varying.intersection(node.outputs):
            # A sum of costly values is one record, where its parts would be several.
            parts = [part.lengths for part in node.inputs if part in costly]
            derived = x.lengths in parts if isinstance(x.op, Add | Sub) else False
            derived = derived or (isinstance(x.op, View) and bool(parts))
            if derived or x in outputs or not isinstance(x, _CHEAP):
                costly.add(x)
    return set(states) | {
        x
        for x in costly
        if not isinstance(x, _FREE) and x.dtype != "object"
        if None not in closure.outer_lengths(x, facts)
    }


def _only_measured(
    states: Sequence[Variable], results: Sequence[Variable], storable: set[Variable]
) -> list[Variable]:
    """The states of which `results` read at most the lengths, which the initial values have too."""
    nodes = (node for node in toposort(results, storable) if type(node.op) is not AxisLength)
    read = {*results, *(x for node in nodes for x in node.inputs)}
    return [x for x in states if x not in read]


def _recorded(
    op: Loop, inputs: Sequence[Variable], stored: Sequence[Variable]
) -> tuple[Variable, Sequence[Variable], Sequence[Variable]]:
    """The number of steps that the loop runs, its final states, and the traces of `stored`."""
    if not stored and not op.until:
        return inputs[0], (), ()
    body, end = op.body, len(op.body.outputs) - op.until
    recording = Graph(body.inputs, [*body.outputs[:end], *stored, *body.outputs[end:]], body.checks)
    outputs = replace(op, body=recording)(*inputs, return_list=True)
    steps = outputs[-1] if op.until else inputs[0]
    return steps, outputs[: op.n_states], outputs[end : end + len(stored)]


def _padded(trace: Variable, sequence: Variable) -> Variable:
    """The cotangent of a sequence, which is zero in the rows that no step read."""
    if trace.lengths[0] == sequence.lengths[0]:
        return specify_shape(trace, sequence.lengths)
    return set_slice(zeros_like(sequence), [slice(None, trace.lengths[0])], trace)


PULLBACKS.update({Branch: branch_pullback, Loop: loop_pullback})
