"""Splitting a loop in three: the recurrence, and whole-array work before and after it.

A node goes before the loop if it depends on no state, and after it if no state depends on it. A
state that only adds up terms is no recurrence: its terms are stacked, and summed afterwards. A
node stays where stacking its results would take too much memory, or would gain nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from tenfold.control import closure
from tenfold.control.lockstep import suits_lockstep
from tenfold.control.loop import Loop
from tenfold.graph.lengths import product
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.traversal import ancestors, toposort
from tenfold.ops.accumulate import Accumulate
from tenfold.ops.arithmetic import Add, Mul, Sub, add, sub
from tenfold.ops.core import CoreOp, Matmul, matmul
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.join import Join
from tenfold.ops.parts import is_little
from tenfold.ops.reduce import ArgExtreme, OverAxes, Sum
from tenfold.ops.slicing import SetSlice, Slice, take_slice
from tenfold.ops.views import (
    View,
    broadcast_to,
    expand_dims,
    reshape,
    specify_shape,
    swap_last,
    transpose,
)
from tenfold.rewrite.registry import rewrite, specialize
from tenfold.transform.batching import batch_graph

_SHORT_ROW = 256  # elements; work on longer rows fills its vectors within one step
_TRACE_BUDGET = 1 << 22  # elements that a new stack may hold, if no old one is as large
_LARGEST_SMALL_MATRIX = 64  # elements; products of larger ones are gathered into one

# The ops whose batch rule gives whole-array work.
_BATCHED = (
    Elementwise,
    View,
    OverAxes,
    ArgExtreme,
    Accumulate,
    CoreOp,
    Join,
    SetSlice,
    Gather,
    Scatter,
)


class _Increment(NamedTuple):
    """What a step adds to a sum, or takes from it: one value, or the product of two matrices."""

    negative: bool
    value: Variable
    factors: tuple[Variable, ...]


def vectorized(node: Apply) -> list[Variable] | None:
    """The outputs of a loop, with as little as possible left inside it. None if nothing can go."""
    return None if node.op.until else _Split(node).outputs()


@rewrite(Matmul, stage=specialize)
def stack_times_one_matrix(value: Variable) -> Variable | None:
    """A stack of products with one large matrix is a single product, which reads it once."""
    a, b = value.args
    if a.ndim == 2 < b.ndim and b.lengths[-1] == 1 and _is_large(a):
        return swap_last(matmul(swap_last(b), swap_last(a)))
    if b.ndim == 2 < a.ndim and _is_large(b):
        rows = reshape(a, (product(a.lengths[:-1]), a.lengths[-1]))
        return reshape(matmul(rows, b), value.lengths)
    return None


def _is_large(matrix: Variable) -> bool:
    size = _size(matrix)
    return size is None or size > _LARGEST_SMALL_MATRIX


def _size(x: Variable) -> int | None:
    return None if None in x.type.shape else prod(x.type.shape)  # type: ignore[arg-type]


def _source(x: Variable) -> Variable:
    while isinstance(x.op, View):
        x = x.args[0]
    return x


class _Split:
    def __init__(self, node: Apply) -> None:
        self.node, self.op, self.body = node, node.op, node.op.body
        self.n = node.inputs[0].as_length
        self.outer = dict(zip(self.body.inputs, node.inputs[1:]))
        self.states, self.items, self.invariants = self.op.split_operands(self.body.inputs)
        self.updates, self.emitted = self.op.split_results(self.body.outputs)
        self.facts = self.op.facts(node.inputs, [])
        self.varying = closure.dependents(self.body.outputs + self.body.checks,
                                          [*self.states, *self.items])  # fmt: skip
        self.carried = closure.dependents(self.body.outputs, self.states)
        rows = [*self.items, *self.emitted]
        self.widest = max([_size(x) or 0 for x in rows], default=0)
        self.rank = max([x.ndim for x in rows], default=-1)
        self.chains = {
            s: c for s, new in zip(self.states, self.updates) if (c := self._sum(s, new))
        }
        self.is_map = len(self.chains) == len(self.states)

    def _sum(self, state: Variable, new: Variable) -> list[tuple[bool, Variable]] | None:
        """The signed terms that a step adds to a state, if nothing else reads its running value."""
        clients, total = self.body.clients, state
        terms: list[tuple[bool, Variable]] = []
        while len(clients.get(total, ())) == 1 and state.dtype != "bool":
            if total is new:
                return terms
            (reader,) = clients[total]
            if reader is None or not isinstance(reader.op, Add | Sub):
                return None
            a, b = reader.inputs
            if b is total and isinstance(reader.op, Sub):
                return None
            terms.append((isinstance(reader.op, Sub), b if a is total else a))
            total = reader.out
        return None

    def _fits(self, x: Variable) -> bool:
        """Whether a stack of `x` for every step is of the order of the memory already in use."""
        size = _size(x)
        if not closure.is_plain(x) or None in closure.outer_lengths(x, self.facts):
            return False
        if size is None:
            return self.is_map and x.ndim <= self.rank
        if isinstance(self.n, int):
            return size <= self.widest or self.n * size <= _TRACE_BUDGET
        return self.rank >= 0 and size <= max(self.widest, _SHORT_ROW)

    def _is_worthwhile(self, x: Variable) -> bool:
        return self._fits(x) and (self.is_map or (_size(x) or 0) <= _SHORT_ROW)

    def _can_leave(self, node: Apply) -> bool:
        op = node.op
        if suits_lockstep(node):
            return all(map(self._fits, node.outputs))
        if op.opaque or not isinstance(op, _BATCHED) or not all(map(closure.is_plain, node.inputs)):
            return False
        if not self.varying.isdisjoint(node.inputs[len(op.operands(node)) :]):
            return False
        if any(None in closure.outer_lengths(x, self.facts) for x in node.inputs + node.outputs):
            return False
        picks = isinstance(op, Slice | Gather) and node.inputs[0] in self.carried
        if picks and is_little(node.out.lengths, node.inputs[0].lengths):
            return False  # or the whole would be stacked for the sake of a part
        if isinstance(op, View):
            return True
        if isinstance(op, CoreOp) and not self.varying.issuperset(node.inputs):
            return all(map(self._fits, node.outputs))  # one matrix serves all the steps
        return all(map(self._is_worthwhile, node.outputs))

    def _term(self, negative: bool, value: Variable) -> _Increment | None:
        """The term as it is summed after the loop, or None if it is better added inside."""
        size = _size(value)
        factors = _factors(value) if size and size > _LARGEST_SMALL_MATRIX else ()
        if factors and all(self._fits(_source(x)) for x in factors):
            return _Increment(negative, value, factors)
        return _Increment(negative, value, (value,)) if self._is_worthwhile(value) else None

    def outputs(self) -> list[Variable] | None:
        sums: dict[Variable, list[_Increment]] = {}
        updates = dict(zip(self.states, self.updates))
        for state, chain in self.chains.items():
            terms = [self._term(*signed) for signed in chain]
            if any(terms):
                sums[state], updates[state] = list(filter(None, terms)), state
                for term, (negative, value) in zip(terms, chain):
                    if term is None:
                        updates[state] = (sub if negative else add)(updates[state], value)
                        self.varying.add(updates[state])
                if updates[state] is state:
                    del updates[state]
        wanted = [*self.emitted, *(x for terms in sums.values() for t in terms for x in t.factors)]
        recurrence = [*updates.values(), *self.body.checks]
        early, inside = self._regions(recurrence, wanted)

        # What crosses the loop's boundary. A view crosses as what it is a view of.
        made = {x for node in inside for x in node.outputs} | set(updates)
        rows = [x for x in ancestors(wanted, made | early) if x in made]
        read = list(ancestors([*recurrence, *rows], early))
        fed = [x for x in read if x in early]
        if not sums and rows == list(self.emitted) and not any(x.owner for x in fed):
            return None
        known = {x: self.outer[x] for x in self.invariants}
        known |= {item: self._rows(self.outer[item]) for item in self.items}
        finals = {state: self.outer[state] for state in self.states}
        if updates or rows:
            constants = [x for x in read if x in known and x not in early]
            parameters = [*updates, *fed, *constants]
            graph, _ = closure.enclose(parameters, (), [*updates.values(), *rows], self.body.checks)
            results = Loop(graph, len(updates), len(fed), self.op.reverse, False)(
                self.node.inputs[0],
                *(self.outer[state] for state in updates),
                *self._stacks(fed, known),
                *(self.outer[x] for x in constants),
                return_list=True,
            )
            finals.update(zip(updates, results))
            known.update(zip(rows, results[len(updates) :]))
        elif self.body.checks:
            return None
        stacks = dict(zip(wanted, self._stacks(wanted, known)))
        for state, summed in sums.items():
            for term in summed:
                combine = sub if term.negative else add
                finals[state] = combine(finals[state], _total(term, stacks))
        return [*finals.values(), *(stacks[row] for row in self.emitted)]

    def _regions(
        self, recurrence: Sequence[Variable], wanted: Sequence[Variable]
    ) -> tuple[set[Variable], set[Apply]]:
        """The values, views aside, that are known before the loop, and the nodes left in it."""
        roots = [*recurrence, *wanted]
        nodes = [node for node in toposort(roots) if node.outputs[0] in self.varying]
        stuck = {node for node in nodes if not self._can_leave(node)}
        ahead = set(self.items)
        for node in nodes:
            if node not in stuck and all(x in ahead or x not in self.varying for x in node.inputs):
                ahead.update(node.outputs)
        early = {x for x in ahead if not isinstance(x.op, View)}
        inside = set(toposort([*recurrence, *(x for node in stuck for x in node.outputs)], ahead))
        for node in reversed(nodes):  # a node cannot follow the loop if its operand is too large
            if (
                node not in inside
                and node.outputs[0] not in ahead
                and not isinstance(node.op, View)
            ):
                sources = [_source(x) for x in node.inputs if x in self.varying]
                if not all(x in ahead or x in self.emitted or self._fits(x) for x in sources):
                    inside.update(toposort(node.outputs, ahead))
        return early, {
            node
            for node in inside
            if node.outputs[0] in self.varying and (node in stuck or not isinstance(node.op, View))
        }

    def _rows(self, sequence: Variable) -> Variable:
        """The rows of a sequence that the steps read."""
        if sequence.lengths[0] == self.n:
            return sequence
        head = take_slice(sequence, [slice(None, self.n)])
        return specify_shape(head, (self.n, *sequence.lengths[1:]))

    def _stacks(
        self, values: Sequence[Variable], known: dict[Variable, Variable]
    ) -> list[Variable]:
        """Each value of the body, for all the steps, given some of them."""
        stacks = batch_graph(values, known, 1)
        return [
            broadcast_to(x if x.ndim > value.ndim else expand_dims(x, [0]),
                         (self.n, *x.lengths[x.ndim - value.ndim :]))
            for value, x in zip(values, stacks)
        ]  # fmt: skip


def _factors(value: Variable) -> tuple[Variable, ...]:
    """The two matrices whose product this is, be it written as an outer product, or nothing."""
    if value.ndim == 2 and isinstance(value.op, Matmul):
        return value.args
    if value.ndim == 2 and isinstance(value.op, Mul):
        for column, row in (value.args, value.args[::-1]):
            if column.type.shape[1:] == (1,) and row.ndim and row.type.shape[:-1] in ((), (1,)):
                return column, row
    return ()


def _total(term: _Increment, stacks: dict[Variable, Variable]) -> Variable:
    """The sum of a term over all the steps."""
    if len(term.factors) == 1:
        total: Variable = Sum((0,))(stacks[term.value])
        return total
    left, right = (stacks[factor] for factor in term.factors)
    inner = left.lengths[0] * left.lengths[2]
    columns = reshape(transpose(left, [0, 2, 1]), (inner, left.lengths[1]))
    return matmul(transpose(columns, [1, 0]), reshape(right, (inner, right.lengths[-1])))
