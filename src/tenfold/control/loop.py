"""The one loop form: states carried from step to step, rows read, and rows written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from tenfold.control import closure
from tenfold.control.influence import influences, upstream
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.interpreter import interpret
from tenfold.graph.lengths import Requirement, Symbol, evaluate, symbols
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Result
from tenfold.graph.origin import Origin

T = TypeVar("T")

_NEGATIVE = "the number of steps cannot be negative, got {1}"
_TOO_SHORT = "{} steps need more rows than the {} of a sequence"
_RESHAPED = "a state must keep its shape, but a length of {} becomes {}"


@dataclass(frozen=True, eq=False, repr=False)
class Loop(Nested):
    """`body`, run `n_steps` times. Step `t` reads row `t` of each sequence and writes row `t`.

    The node's inputs are `n_steps`, the initial states, the sequences and the invariants; the
    body's are the states, a row of each sequence and the invariants. The body gives the new states
    and the emitted values; the node gives the final states and the emitted values, stacked.

    Attributes:
        reverse: Run `t` from `n_steps - 1` down to 0.
        until: The body's last output is a boolean that ends the loop after its step, and the
            node's last is the number of steps run. Rows not reached are zero.
    """

    body: Graph
    n_states: int
    n_sequences: int
    reverse: bool
    until: bool

    foldable = False
    title = "scan"

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return (self.body,)

    def with_graphs(self, graphs: Sequence[Graph]) -> Loop:
        return replace(self, body=graphs[0])

    def split_operands(self, items: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
        """The states, sequences and invariants among the body's inputs, or their operands."""
        end = self.n_states + self.n_sequences
        return items[: self.n_states], items[self.n_states : end], items[end:]

    def split_results(self, items: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
        """The states and the emitted values among the outputs of the body, or of the node."""
        return items[: self.n_states], items[self.n_states : len(items) - self.until]

    def apply(self, inputs: Sequence[Variable], origin: Origin) -> Apply:
        """The node, of an op whose body knows the static lengths of these inputs."""
        rows = range(self.n_states, self.n_states + self.n_sequences)
        given = [(operand, int(k in rows)) for k, operand in enumerate(inputs[1:])]
        closure.check_operands(self.title, self.body, given)
        types = [
            closure.fitted_type(parameter, operand.type.shape[extra:])
            for parameter, (operand, extra) in zip(self.body.inputs, given)
        ]
        body = self.body.retyped(types)
        op = self if body is self.body else self.with_graphs([body])
        return Nested.apply(op, inputs, origin)

    def facts(self, inputs: Sequence[Variable], needs: list[Requirement]) -> closure.Facts:
        """The outer value of each of the body's symbols that is the same at every step."""
        states, items, invariants = self.split_operands(self.body.inputs)
        initial, sequences, operands = self.split_operands(inputs[1:])
        facts = closure.bind(invariants, operands, needs)
        for state, value in zip(states, initial):
            closure.learn(facts, state, value.lengths, needs)
        for item, sequence in zip(items, sequences):
            closure.learn(facts, item, sequence.lengths[1:], needs)
        return facts

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        if inputs[0].dtype != "int64" or inputs[0].ndim:
            raise TypeError(f"the number of steps is an int64 scalar, not {inputs[0].type}")
        if self.until and self.reverse:
            raise ValueError("a loop that stops early cannot run in reverse")
        n, facts = inputs[0].as_length, self.facts(inputs, needs)
        initial, sequences, _ = self.split_operands(inputs[1:])
        new_states, emitted = self.split_results(self.body.outputs)
        needs.append(Requirement(0, "<=", n, _NEGATIVE))
        needs += [Requirement(n, "<=", sequence.lengths[0], _TOO_SHORT) for sequence in sequences]
        for first, new in zip(initial, new_states):
            if (first.dtype, first.ndim) != (new.dtype, new.ndim):
                raise TypeError(
                    f"scan: a state must keep its dtype and rank, but {first!r} "
                    f"starts as {first.type} and becomes {new.type}"
                )
            for before, after in zip(first.lengths, closure.outer_lengths(new, facts)):
                if after is not None:
                    needs.append(Requirement(before, "==", after, _RESHAPED))
        results: list[Result] = [(closure.kind(first), first.lengths) for first in initial]
        rows = max(n, 0) if isinstance(n, int) else n  # the requirement reports a negative one
        results += [(row.dtype, [rows, *closure.outer_lengths(row, facts)]) for row in emitted]
        return results + [("int64", ())] * self.until

    def reference(self, n_steps: Any, *operands: Any) -> Any:
        n, steps = int(n_steps), 0
        states, sequences, invariants = self.split_operands(operands)
        traces = None
        for t in range(n - 1, -1, -1) if self.reverse else range(n):
            rows = [sequence[t, ...] for sequence in sequences]
            results = interpret(self.body, [*states, *rows, *invariants])
            new_states, emitted = self.split_results(results)
            for old, new in zip(states, new_states):
                if isinstance(old, np.ndarray) and old.shape != new.shape:
                    raise ValueError("scan: " + _RESHAPED.format(old.shape, new.shape))
            if traces is None:
                traces = [np.zeros((n, *row.shape), row.dtype) for row in emitted]
            for trace, row in zip(traces, emitted):
                if row.shape != trace.shape[1:]:
                    raise ValueError(
                        "scan: an output must have one shape at every step, "
                        f"but {trace.shape[1:]} becomes {row.shape}"
                    )
                trace[t] = row
            states, steps = new_states, steps + 1
            if self.until and results[-1]:
                break
        if traces is None:
            traces = self._empty_traces(operands)
        return [*states, *traces, *[np.asarray(steps, "int64")] * self.until]

    def _empty_traces(self, operands: Sequence[Any]) -> list[Any]:
        """The traces of no steps. A length that only a step could tell is 0."""
        facts = {}
        for k, (parameter, value) in enumerate(zip(self.body.inputs, operands)):
            for axis in range(parameter.ndim):
                facts[Symbol(parameter, axis)] = value.shape[axis - parameter.ndim]
            invariant = k >= self.n_states + self.n_sequences
            if invariant and not parameter.ndim and "int" in parameter.dtype:
                facts[Symbol(parameter, None)] = int(value)

        def known(length: Any) -> int:
            fixed = all(symbol in facts for symbol in symbols(length))
            return int(evaluate(length, facts.__getitem__)) if fixed else 0

        emitted = self.split_results(self.body.outputs)[1]
        return [np.zeros((0, *map(known, row.lengths)), row.dtype) for row in emitted]

    @cached_property
    def _connections(self) -> list[list[bool]]:
        updates, rows = self.split_results(influences(self.body, self.body.outputs, smooth=True))
        starts = [1 << k for k in range(self.n_states)] + list(rows) + [0] * self.until
        masks = [upstream(start, updates) << 1 for start in starts]
        return [[bool(mask >> k & 1) for mask in masks] for k in range(1 + len(self.body.inputs))]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        """For each input, the outputs that have a derivative in it."""
        return self._connections
