"""A kernel's loops: the nest over its domain, its folds, and its chunks.

A long kernel is cut along its outer axis into chunks, whose number depends on its lengths alone.
Each chunk reduces into memory of its own, and those are combined in order, so the result is the
same on any number of threads.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from math import inf, prod
from typing import Any, NamedTuple

from tenfold import tuning
from tenfold.graph.lengths import product
from tenfold.graph.nodes import Variable
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.ir.scalars import combined, identity
from tenfold.ir.vectorize import vectorize
from tenfold.lower.chunks import chunked
from tenfold.lower.effort import effort_of, lanes_for
from tenfold.lower.row_blocks import RowProducts
from tenfold.lower.scope import Lowering, Outlined, Scope, copy_bytes, zero_bytes
from tenfold.lower.tiles import uncopied_block
from tenfold.lower.turn import NOTHING_STAGED, Staged, Turn
from tenfold.plan.data import Above, KernelStep, Plan
from tenfold.plan.memory import width
from tenfold.plan.roles import Role, Roles, tile_shape


def lower_kernel(scope: Scope, plan: Plan, step: KernelStep, may_poll: bool) -> None:
    for output in step.writes:
        if plan.spaces[output.node].changes_base:
            _start_from_base(scope, plan, output)
    lowering = scope.lowering
    if not step.domain:
        Turn(scope, plan, step, ()).run()
        lowering.work += tuning.MEMORY_WORK * len(step.stages)
        return
    kernel = _Nest(plan, step, lowering)
    work = kernel.effort.work * kernel.effort.turns
    static = all(type(n) is int for n in step.domain)
    lowering.work += work if static else inf
    brief = static and work < lowering.shared_work
    with scope.outlined("kernel", step.fallible or not brief) as inner:
        if brief:
            kernel.at_once(inner)
        else:
            kernel.in_chunks(inner, may_poll)


def _start_from_base(scope: Scope, plan: Plan, output: Variable) -> None:
    """Give a write that is not in place the elements of the array that it changes."""
    b, base, total = scope.b, output.args[0], product(output.lengths)
    if plan.home(base) is plan.homes[output]:
        return
    target = scope.pointer(plan, output)

    def copy(start: Any, count: Any) -> None:
        at, size = (b.value(x) * width(output.dtype) for x in (start, count))
        if plan.layouts.is_zeros(base):
            zero_bytes(b.offset(target, at), size)
        else:
            source = b.offset(scope.pointer(plan, base), at)
            copy_bytes(b.offset(target, at), source, size)

    block = uncopied_block(plan, output.node)
    if block is None:
        copy(0, scope.length(total))
        return
    first, rows, stride, run = block
    with b.loop(1, rows) as row:
        copy(row.index * stride + (first + run - stride), stride - run)
    end = first + (rows - 1) * stride + run
    copy(0, first)
    copy(end, total - end)


class _Total(NamedTuple):
    """A result to which many turns contribute. A scatter has no `roles`: it may touch any place."""

    value: Variable
    fold: str
    roles: Roles | None

    def start(self, scope: Scope) -> Value:
        return scope.b.constant(identity(self.fold, self.value.dtype), self.value.dtype)

    def spans(self, loop: int) -> bool:
        """Whether each turn of that loop has elements of its own."""
        return Role(loop) in (self.roles or ())


class _Nest:
    def __init__(self, plan: Plan, step: KernelStep, lowering: Lowering) -> None:
        vector_bits = lowering.vector_bits
        self.plan, self.step, self.effort = plan, step, effort_of(plan, step)
        self.inner = len(step.domain) - 1
        self.static_length = step.domain[-1] if isinstance(step.domain[-1], int) else None
        self.lanes = lanes_for(self.effort, self.static_length, vector_bits)
        self.vector_bits, self.products = vector_bits, None
        if stages := [stage for stage in step.stages if stage.space.by_blocks]:
            self.products = RowProducts(plan, stages, vector_bits)
            self.lanes = min(self.lanes, self.products.block)
        self.above = None if lowering.observed else step.above
        self.fetches = self.effort.outruns_memory and all(type(n) is int for n in step.domain)
        if self.above:
            self.lanes = min(self.lanes, tuning.TRIANGLE_GRAIN)
        self.totals = [
            _Total(node.out, form.fold, space.reduced)
            for node, space, form, _, _ in step.stages
            if space.reduced is not None or (space.changes_base and space.first_index)
        ]
        self.folds = [total for total in self.totals if total.roles is not None]
        self.polls = False  # whether its rows look for an interrupt
        self.adds = False  # whether every fold adds to memory, as chunks that run in turn must

    def accumulates(self, total: _Total) -> bool:
        """Whether it is combined with what memory holds, and so must be cleared first."""
        once = not total.spans(self.inner) and all(map(total.spans, range(self.inner)))
        return self.adds or bool(self.products or self.above) or total.roles is None or not once

    def clear(self, scope: Scope, totals: Iterable[_Total]) -> None:
        for total in filter(self.accumulates, totals):
            pointer, size = scope.pointer(self.plan, total.value), product(total.value.lengths)
            if total.fold == "add" and not (type(size) is int and size < tuning.LONG_AXIS):
                zero_bytes(pointer, scope.length(size * width(total.value.dtype)))
                continue
            with scope.b.loop(0, scope.length(size)) as loop:
                scope.b.store(pointer, loop.index, total.start(scope))

    def at_once(self, scope: Outlined) -> None:
        self.clear(scope, self.folds)
        stop = scope.length(self.step.domain[0])
        if stop.setting > self.lanes:  # so kernels that differ in length alone share code
            stop = scope.imported("stop", lambda: scope.outer.length(self.step.domain[0]))
        self.loops(scope, scope.length(0), stop, [])

    def loops(self, scope: Scope, start: Value, stop: Value, indices: list[Value]) -> None:
        """The loops from the one after `indices` inward."""
        if self.products:
            with self.products.blocks(scope, start, stop) as (first, end, staged):
                self.vector_loop(scope, first, end, indices, staged)
        elif len(indices) < self.inner:
            with scope.b.loop(start, stop) as loop:
                if self.polls and len(indices) == self.inner - 1:
                    scope.poll(loop.index, tuning.POLL_IN_KERNEL)
                end = scope.length(self.step.domain[len(indices) + 1])
                self.loops(scope, scope.b.value(0), end, [*indices, loop.index])
        elif self.above:
            self.row_of_triangle(scope, indices[0], stop)
        else:
            self.vector_loop(scope, start, stop, indices)

    def row_of_triangle(self, scope: Scope, row: Value, length: Value) -> None:
        """In two parts, each at least a vector long or empty."""
        b, grain = scope.b, tuning.TRIANGLE_GRAIN
        middle = (row + grain) & -grain
        middle = b.select(middle + grain > length, length, middle)
        self.vector_loop(scope, b.value(0), middle, [row])
        if self.above and self.above.writes:
            with b.when(middle < length):
                self.vector_loop(scope, middle, length, [row], above=self.above)

    def vector_loop(
        self,
        scope: Scope,
        start: Value,
        stop: Value,
        indices: list[Value],
        staged: Staged = NOTHING_STAGED,
        above: Above | None = None,
    ) -> None:
        """The innermost loop. A fold along it is carried, and any other goes through memory."""
        b, plan, length = scope.b, self.plan, self.static_length
        totals = [total for total in self.folds if not above or total.value in above.writes]
        carried = [t for t in totals if not t.spans(self.inner) and t.value.node not in staged]
        scalars = [total for total in carried for _ in range(prod(tile_shape(total.roles)))]
        folds, fetches = [total.fold for total in scalars], self.fetches and not above
        with b.loop(start, stop, [total.start(scope) for total in scalars]) as loop:
            turn = Turn(scope, plan, self.step, [*indices, loop.index], staged, above, fetches)
            terms = turn.run()
            for value, fold, roles in totals:
                if value.node in staged:
                    b.store(staged[value.node], loop.index, terms[value.node].item(), "update")
                elif roles and Role(self.inner) in roles:
                    turn.write(plan.layouts[value], roles, terms[value.node], fold)
            b.contract = True
            flat = [term for total in carried for term in terms[total.value.node].flat]
            loop.next(*map(combined, folds, loop.carried, flat))
            b.contract = False
        whole = length is not None and length % self.lanes == 0
        results = iter(vectorize(b, self.lanes, folds, length or 0, whole))
        for total in carried:
            _, offset, strides = plan.layouts[total.value]
            pointer = scope.buffer(plan, plan.homes[total.value])
            for at, result in zip(turn.positions(offset, strides, total.roles or ()), results):
                if self.accumulates(total):
                    result = combined(total.fold, b.load(pointer, at, result.dtype), result)
                b.store(pointer, at, result)

    def common_totals(self) -> tuple[Sequence[_Total], int] | None:
        """Those of which each chunk needs a copy, and their elements. None if chunks cannot."""
        # By buffer, since a chain of scatters is one.
        common = {self.plan.homes[t.value]: t for t in self.totals if not t.spans(0)}.values()
        elements = sum(product(total.value.lengths) for total in common)
        ordered = any(total.roles is None and not total.value.op.add for total in self.totals)
        if ordered or not isinstance(elements, int) or 2 * elements > tuning.LARGEST_PARTIALS:
            return None
        return list(common), elements

    def in_chunks(self, scope: Scope, may_poll: bool) -> None:
        """The first chunk reduces straight into the results, so a lone one costs nothing more."""
        domain, turns = self.step.domain, product(self.step.domain)
        shared = self.common_totals()
        common, elements = shared or ((), 0)
        self.adds = shared is None
        self.polls = may_poll and not (isinstance(turns, int) and turns < tuning.BRIEF_TURNS)
        self.clear(scope, [total for total in self.folds if total not in common])
        most = _most_chunks(max(elements, 1))
        sizes: list[Any] = [product(total.value.lengths) for total in common]
        partials = [scope.workspace(t.value.dtype, (most - 1) * n) for t, n in zip(common, sizes)]
        blocks = self.products.block * tuning.BLOCKS_IN_CHUNK if self.products else 0
        with chunked(
            scope,
            scope.length(domain[0]),
            scope.length(product(domain[1:])) * self.effort.work,
            splits=shared is not None,
            polls=may_poll,
            most=most,
            multiple=tuning.CHUNK_MULTIPLE if len(domain) == 1 else 1,
            overhead=tuning.PARTIAL_WORK * elements + blocks * self.effort.work,
        ) as chunk:
            inner, is_first = chunk.scope, chunk.number.eq(0)
            for total, size, memory in zip(common, sizes, partials):
                own = inner.b.offset(
                    inner.taken(memory), (chunk.number - 1) * size, total.value.dtype
                )
                own = inner.b.select(is_first, inner.pointer(self.plan, total.value), own)
                inner.bound[self.plan.homes[total.value]] = own
            self.clear(inner, [total for total in common if total.roles is not None])
            if scatters := [total for total in common if total.roles is None]:
                with inner.b.when(~is_first):  # whose base is there already
                    self.clear(inner, scatters)
            self.loops(inner, chunk.start, chunk.stop, [])
        for total, size, memory in zip(common, sizes, partials):
            lanes = min(self.vector_bits // 64, 1 << max(size.bit_length() - 1, 0))
            combine = _combine_partials(total.fold, total.value.dtype, lanes)
            scope.b.call(
                combine, [scope.pointer(self.plan, total.value), memory, size, chunk.total]
            )


def _most_chunks(elements: int) -> int:
    """Of a kernel in which each needs so many elements of its own."""
    few = 1 << (tuning.LARGEST_PARTIALS // elements).bit_length() - 1
    few = min(few, tuning.CHUNKS_WITH_LARGE_PARTIALS)
    return min(max(tuning.MOST_PARTIALS // elements, few), tuning.MOST_CHUNKS)


@cache
def _combine_partials(fold: str, dtype: str, lanes: int) -> Procedure:
    """`(first, others, size, chunks)`: fold the later chunks' results into the first, in order."""
    b = CodeBuilder("combine_partials", ["ptr", "ptr", "int64", "int64"])
    first, others, size, chunks = b.parameters
    whole = size & -lanes
    for start, stop, count in ((0, whole, lanes), (whole, size, 1))[: 1 + (lanes > 1)]:
        with b.loop(start, stop, step=count) as element:
            with b.loop(0, chunks - 1, [b.load(first, element.index, dtype, count)]) as chunk:
                part = b.load(others, chunk.index * size + element.index, dtype, count)
                chunk.next(combined(fold, chunk.carried[0], part))
            b.store(first, element.index, chunk.results[0])
    b.finish()
    return b.function
