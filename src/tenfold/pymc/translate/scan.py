"""PyTensor's Scan as a loop.

Scan reads and writes rows of whole buffers. Here the rows that a step can see are carried states,
the rows that it is about to see are a sequence, and those that it has finished with are emitted.
Rows that wait long between taps stay in an array, so that a far tap costs no more than a near one.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from tenfold.control.closure import close, is_plain
from tenfold.control.delays import MOST_IDLE_STATES, Delays
from tenfold.control.loop import Loop
from tenfold.graph.lengths import Length, larger
from tenfold.graph.nodes import Variable, literal
from tenfold.graph.types import tensor_type
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import gather, scatter
from tenfold.ops.join import join, stack
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import WHOLE, SetSlice, take_slice
from tenfold.ops.views import Reshape, Transpose, filled, specify_shape, transpose
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.translation import Site


class ScanHistory(NamedTuple):
    """A buffer of `depth` initial rows and a row for each step, and parts that need no copy."""

    depth: int
    steps: Length
    after: Variable  # the state after each step
    before: Variable  # the oldest row that each step saw
    last: Variable

    def part(self, entry: Any) -> Variable | None:
        """The part that one entry of a slice's spec selects, if it is one of these."""
        rows = self.depth + self.steps
        if isinstance(entry, int):
            return self.last if entry in (-1, rows - 1) else None
        start, stop, step = entry
        if step == 1 and start == self.depth and stop in (None, rows):
            return self.after
        if step == 1 and not start and stop is not None and stop in (-self.depth, self.steps):
            return self.before
        return None


class _LoopParts:
    """A loop under construction. Each method gives the parameter, or the position, that it adds."""

    def __init__(self) -> None:
        self.initial: list[Variable] = []
        self.states: list[Variable] = []
        self.sequences: list[Variable] = []
        self.items: list[Variable] = []
        self.updates: dict[Variable, Variable] = {}
        self.emitted: list[Variable] = []

    def carry(self, initial: Variable) -> Variable:
        self.initial.append(initial)
        self.states.append(initial.type())
        return self.states[-1]

    def read(self, sequence: Variable) -> Variable:
        self.sequences.append(sequence)
        self.items.append(tensor_type(sequence.dtype, sequence.type.shape[1:])())
        return self.items[-1]

    def emit(self, value: Variable) -> int:
        self.emitted.append(value)
        return len(self.emitted) - 1

    def update(self, states: Sequence[Variable], values: Sequence[Variable]) -> None:
        for state, value in zip(states, values, strict=True):
            self.updates[state] = cast(value, state.dtype) if is_plain(state) else value

    def run(
        self, n_steps: Variable, until: Sequence[Variable]
    ) -> tuple[dict[Variable, Variable], list[Variable], Length]:
        """The final value of each state, the emitted values, and the number of steps run."""
        results = [*(self.updates[state] for state in self.states), *self.emitted]
        body, captured = close(self.states + self.items, [*results, *until])
        loop = Loop(body, len(self.states), len(self.items), False, bool(until))
        outputs = loop(n_steps, *self.initial, *self.sequences, *captured, return_list=True)
        finals, traces = loop.split_results(outputs)
        steps = (outputs[-1] if until else n_steps).as_length
        traces = [_first_rows(trace, steps) for trace in traces]
        return dict(zip(self.states, finals)), traces, steps


class _Window:
    """A buffer that each step reads and writes at its taps, as states that slide along it."""

    def __init__(self, body: _LoopParts, buffer: Variable, depth: int) -> None:
        self.body, self.buffer = body, buffer
        self.rows = [body.carry(_row(buffer, k)) for k in range(depth)]
        self.rows.append(body.read(take_slice(buffer, [slice(depth, None)])))

    def read(self, tap: int) -> Variable:
        return self.rows[tap]

    def write(self, values: dict[int, Variable]) -> None:
        new = [cast(values.get(k, row), row.dtype) for k, row in enumerate(self.rows)]
        self.body.update(self.rows[:-1], new[1:])
        self.place = self.body.emit(new[0])

    def result(self, finals: Any, traces: Sequence[Variable], steps: Length) -> Variable:
        parts = [traces[self.place], *(stack([finals[state]]) for state in self.rows[:-1])]
        reached = steps + len(self.rows) - 1
        if reached != self.buffer.lengths[0]:
            parts.append(take_slice(self.buffer, [slice(reached, None)]))
        return specify_shape(join(parts), self.buffer.lengths)


class _WideWindow:
    """The same for taps far apart: the whole buffer is one state, which is written in place."""

    def __init__(self, body: _LoopParts, buffer: Variable, depth: int) -> None:
        self.body, self.whole, self.step = body, body.carry(buffer), body.carry(literal(0, "int64"))

    def read(self, tap: int) -> Variable:
        return gather(self.whole, [self.step + tap])

    def write(self, values: dict[int, Variable]) -> None:
        new = self.whole
        for tap, value in values.items():
            new = scatter(new, [self.step + tap], value)
        self.body.update([self.whole, self.step], [new, self.step + 1])

    def result(self, finals: Any, traces: Sequence[Variable], steps: Length) -> Any:
        return finals[self.whole]


def _carried_past(body: _LoopParts, buffer: Variable, taps: Sequence[int]) -> Delays:
    delays = Delays.of(buffer, taps)
    rows = [_row(buffer, tap - min(taps)) for tap in delays.held]
    initial = delays.initial[: -len(rows)] + rows
    return Delays(initial, [body.carry(x) for x in initial], delays.held)


@translates(
    "Scan",
    opaque=True,
    # How the inner graph is compiled and checked, and what `info` or that graph repeats.
    ignores="mode profile allow_gc strict typeConstructor as_while inputs outputs fgraph",
)
def scan(site: Site, *inputs: Variable, info: Any, truncate_gradient: int) -> list[Variable] | None:
    if any(min(taps) < 0 for taps in info.mit_mot_in_slices):
        return None
    outputs = _loop(site, info, *inputs)
    return outputs if truncate_gradient == -1 else site.translation.rederived(site.node, outputs)


def _loop(site: Site, info: Any, n_steps: Variable, *operands: Variable) -> list[Variable]:
    op, translation = site.op, site.translation
    n_steps, given, body = cast(n_steps, "int64"), iter(operands), _LoopParts()
    past_taps = info.mit_sot_in_slices + info.sit_sot_in_slices

    arguments = [body.read(sequence) for sequence in islice(given, info.n_seqs)]
    slid = list(islice(given, info.n_mit_mot))
    windows: list[_Window | _WideWindow] = []
    for buffer, reads, writes in zip(slid, info.mit_mot_in_slices, info.mit_mot_out_slices):
        depth = max((*reads, *writes))
        kind = _WideWindow if depth - len(reads) > MOST_IDLE_STATES else _Window
        windows.append(kind(body, buffer, depth))
        arguments += map(windows[-1].read, reads)
    traced = list(islice(given, len(past_taps)))
    pasts = [_carried_past(body, buffer, taps) for buffer, taps in zip(traced, past_taps)]
    arguments += [past.values[tap] for past, taps in zip(pasts, past_taps) for tap in taps]
    untraced = [body.carry(initial) for initial in islice(given, info.n_untraced_sit_sot)]
    sizes = [cast(size, "int64").as_length for size in islice(given, info.n_nit_sot)]

    arguments += [*untraced, *given]
    results = iter(translation.inner(op.inner_inputs, arguments, op.inner_outputs))
    for window, writes in zip(windows, info.mit_mot_out_slices):
        window.write({tap: next(results) for tap in writes})
    places = []
    for past in pasts:
        body.update(past.states, past.advanced(next(results)))
        oldest = past.values[past.held[0]]
        places.append((body.emit(body.updates[past.states[-1]]), body.emit(oldest)))
    mapped = [body.emit(result) for result in islice(results, info.n_nit_sot)]
    body.update(untraced, list(islice(results, len(untraced))))
    finals, traces, steps = body.run(n_steps, [cast(result, "bool") for result in results])

    skipped = n_steps.as_length - steps
    outputs = [window.result(finals, traces, steps) for window in windows]
    for buffer, past, (after, before) in zip(traced, pasts, places):
        whole = join([past.initial[0] if past.ringed else stack(past.initial), traces[after]])
        outputs.append(_resized(whole, buffer.lengths[0] - skipped))
        if outputs[-1] is whole:
            last = finals[past.states[-1]]
            history = ScanHistory(-past.held[0], steps, traces[after], traces[before], last)
            translation.findings.histories[whole] = history
    outputs += [_resized(traces[place], size - skipped) for place, size in zip(mapped, sizes)]
    return outputs + [finals[state] for state in untraced]


def _row(buffer: Variable, k: int) -> Variable:
    """An initial row, taken from what was written into the empty buffer where that can be seen."""
    if isinstance(buffer, SetSlice) and not buffer.op.add and len(buffer.args) == 2:
        (first, *others), rows = buffer.op.spec, buffer.args[1]
        whole = rows.lengths[1:] == buffer.lengths[1:] and all(e == WHOLE for e in others)
        if whole and rows.ndim == buffer.ndim and first == (None, rows.lengths[0], 1):
            buffer = rows if k < first[1] else buffer
    if k == 0 and isinstance(buffer, Transpose) and buffer.op.order[0] is None:
        return transpose(buffer.args[0], buffer.op.order[1:])
    return take_slice(buffer, [k])


def _first_rows(x: Variable, count: Length) -> Variable:
    if x.lengths[0] == count:
        return x
    lengths = map(length_variable, (count, *x.lengths[1:]))
    result: Variable = Reshape()(take_slice(x, [slice(None, count)]), *lengths)
    return result


def _resized(x: Variable, size: Length) -> Variable:
    """`x` as Scan leaves it in a buffer of `size` rows: its last ones, or followed by zeros."""
    spare = size - x.lengths[0]
    if spare == 0:
        return x
    zeros = filled([larger(spare, 0), *x.lengths[1:]], 0, x.dtype)
    return join([take_slice(x, [slice(larger(-spare, 0), None)]), zeros])
