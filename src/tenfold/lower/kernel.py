"""A kernel's loops: the nest over its domain, its reductions, and its chunks.

A long kernel is cut along its outer axis into chunks, whose number depends on its lengths alone.
Each chunk reduces into memory of its own, and those are combined in order, so the result is the
same on any number of threads.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from tenfold.graph.lengths import product
from tenfold.graph.nodes import Apply, Variable
from tenfold.ir.core import BITS, Value
from tenfold.ir.scalars import combined, identity
from tenfold.ir.vectorize import vectorize
from tenfold.lower.chunks import MOST_CHUNKS, chunked
from tenfold.lower.effort import SHARED_WORK, Effort, effort_of, lanes_for
from tenfold.lower.scope import Scope
from tenfold.lower.tiles import Turn, fold_of
from tenfold.ops.core import Matmul
from tenfold.ops.gather import Scatter
from tenfold.ops.slicing import SetSlice
from tenfold.plan.access import written_block
from tenfold.plan.copies import is_zeros
from tenfold.plan.data import BRIEF_TURNS, Buffer, Plan, Step
from tenfold.plan.spaces import Roles, tile_shape

_MOST_PARTIALS = 8192  # elements, on the stack


def lower_kernel(scope: Scope, plan: Plan, step: Step, may_poll: bool) -> None:
    for output in step.writes:
        if type(output.op) in (Scatter, SetSlice) and plan.spaces[output.node].results is None:
            _start_from_base(scope, plan, output)
    if not step.domain:
        Turn(scope, plan, step, ()).run()
        scope.program.work += 4 * len(step.nodes)
        return
    kernel = _Kernel(plan, step, effort_of(plan, step), scope.program.vector_bits)
    work = kernel.effort.work * kernel.effort.turns
    static = all(type(n) is int for n in step.domain)
    scope.program.work += work if static else SHARED_WORK
    brief = static and work < scope.program.shared_work
    with scope.outlined("kernel", step.fallible or not brief) as inner:
        if brief:
            kernel.clear(inner, kernel.reductions)
            stop = inner.length(step.domain[0])
            if stop.setting > kernel.lanes:  # so kernels that differ in length alone share code
                stop = inner.imported("stop", lambda: scope.length(step.domain[0]))
            kernel.nest(inner, inner.length(0), stop, [])
        else:
            kernel.in_chunks(inner, may_poll)


def _start_from_base(scope: Scope, plan: Plan, output: Variable) -> None:
    """Give a write that is not in place the elements of the array that it changes."""
    b, base = scope.b, output.args[0]
    if plan.homes[plan.layouts[base].root] is plan.homes[output]:
        return
    target, width = scope.pointer(plan, output), BITS[output.dtype] // 8

    def copy(start: Any, count: Any) -> None:
        at, size = b.value(start) * width, b.value(count) * width
        if is_zeros(base, plan.layouts):
            b.call("memset", [b.offset(target, at), b.constant(0, "int32"), size], "ptr")
        else:
            source = b.offset(scope.pointer(plan, base), at)
            b.call("memcpy", [b.offset(target, at), source, size], "ptr")

    block = written_block(plan, output.node)
    if block is None:
        copy(0, scope.length(product(output.lengths)))
        return
    first, rows, stride, run = block
    with b.loop(1, rows) as row:
        copy(row.index * stride + (first + run - stride), stride - run)
    end = first + (rows - 1) * stride + run
    copy(0, first)
    copy(end, product(output.lengths) - end)


def _fill(pointer: Value, count: Value, x: Value) -> None:
    with x.builder.loop(0, count) as loop:
        x.builder.store(pointer, loop.index, x)


class _Kernel:
    def __init__(self, plan: Plan, step: Step, effort: Effort, vector_bits: int) -> None:
        self.plan, self.step, self.effort = plan, step, effort
        self.inner = len(step.domain) - 1
        length = step.domain[-1]
        self.static_length = length if type(length) is int else None
        self.lanes = lanes_for(effort, self.static_length, vector_bits)
        self.polls_in_chunks = False
        self.sinks = [node for node in step.nodes if plan.spaces[node].results is None]
        self.reductions = [n for n in self.sinks if type(n.op) not in (Scatter, SetSlice)]

    def kept(self, node: Apply) -> Roles:
        """The roles of the axes of a reduction's result."""
        roles = self.plan.spaces[node].roles
        dropped = (len(roles) - 2,) if type(node.op) is Matmul else node.op.axes
        return tuple(role for axis, role in enumerate(roles) if axis not in dropped)

    def revisits(self, node: Apply) -> bool:
        """Whether a reduction comes back to the same element of memory."""
        kept = self.kept(node)
        return self.inner in kept or any(axis not in kept for axis in range(self.inner))

    def clear(self, scope: Scope, reductions: Sequence[Apply], always: bool = False) -> None:
        for node in reductions:
            if always or self.revisits(node):
                (output,) = node.outputs
                start = scope.b.constant(identity(fold_of(node), output.dtype), output.dtype)
                _fill(
                    scope.pointer(self.plan, output), scope.length(product(output.lengths)), start
                )

    def nest(
        self, scope: Scope, start: Value, stop: Value, indices: list[Value], adding: bool = False
    ) -> None:
        """The loops from the one after `indices` inward. With `adding`, all results accumulate."""
        b, plan = scope.b, self.plan
        if len(indices) < self.inner:
            with b.loop(start, stop) as loop:
                if self.polls_in_chunks and len(indices) == self.inner - 1:
                    scope.poll((loop.index & 63).eq(0))
                end = scope.length(self.step.domain[len(indices) + 1])
                self.nest(scope, b.value(0), end, [*indices, loop.index], adding)
            return
        carried = [node for node in self.reductions if self.inner not in self.kept(node)]
        owners = [node for node in carried for _ in range(prod(tile_shape(self.kept(node))))]
        folds = [fold_of(node) for node in owners]
        initial = [b.constant(identity(fold_of(n), n.out.dtype), n.out.dtype) for n in owners]
        with b.loop(start, stop, initial) as loop:
            turn = Turn(scope, plan, self.step, [*indices, loop.index])
            terms = turn.run()
            for node in self.reductions:
                if node not in carried:
                    turn.write(plan.layouts[node.out], self.kept(node), terms[node], fold_of(node))
            b.contract = True
            flat = [term for node in carried for term in terms[node].flat]
            loop.next(*map(combined, folds, loop.carried, flat))
            b.contract = False
        length = self.static_length
        whole = length is not None and length % self.lanes == 0
        totals = iter(vectorize(b, self.lanes, folds, length or 0, whole))
        for node in carried:
            layout, dtype = plan.layouts[node.out], node.out.dtype
            pointer = scope.buffer(plan, plan.homes[node.out])
            for at in turn.positions(layout.offset, layout.strides, self.kept(node)):
                total = next(totals)
                if adding or self.revisits(node):
                    total = combined(fold_of(node), b.load(pointer, at, dtype), total)
                b.store(pointer, at, total)

    def in_chunks(self, scope: Scope, may_poll: bool) -> None:
        b, plan, domain = scope.b, self.plan, self.step.domain
        # The results to which several chunks contribute, by buffer: a chain of scatters is one.
        common: dict[Buffer, Apply] = {
            plan.homes[node.out]: node
            for node in self.sinks
            if type(node.op) is Scatter
            or (type(node.op) is not SetSlice and 0 not in self.kept(node))
        }
        sizes: list[Any] = [product(node.out.lengths) for node in common.values()]
        elements = sum(size if type(size) is int else _MOST_PARTIALS for size in sizes)
        ordered = any(type(node.op) is Scatter and not node.op.add for node in self.sinks)
        splits = not ordered and 4 * elements <= _MOST_PARTIALS
        most = min(MOST_CHUNKS, _MOST_PARTIALS // max(elements, 1)) if splits else MOST_CHUNKS
        if not splits:
            common = {}
        self.clear(
            scope, [node for node in self.reductions if node not in common.values()], not splits
        )

        turns = product(domain)
        self.polls_in_chunks = may_poll and not (isinstance(turns, int) and turns < BRIEF_TURNS)
        partials = [b.stack(n.out.dtype, most * size) for n, size in zip(common.values(), sizes)]
        with chunked(
            scope,
            scope.length(domain[0]),
            scope.length(product(domain[1:])) * self.effort.work,
            splits,
            may_poll,
            most,
            multiple=64 if len(domain) == 1 else 1,
            overhead=40 * elements * splits,
        ) as chunk:
            inner = chunk.scope
            for (buffer, node), size, memory in zip(common.items(), sizes, partials):
                own = inner.b.offset(inner.taken(memory), chunk.number * size, node.out.dtype)
                inner.bound[buffer] = own
                self.clear(inner, [node], type(node.op) is Scatter)
            self.nest(inner, chunk.start, chunk.stop, [], not splits)
        for node, size, memory in zip(common.values(), sizes, partials):
            self.gather_partials(scope, node, memory, scope.length(size), chunk.total)

    def gather_partials(
        self, scope: Scope, node: Apply, partials: Value, size: Value, count: Value
    ) -> None:
        b, dtype, fold = scope.b, node.out.dtype, fold_of(node)
        target = scope.pointer(self.plan, node.out)
        with b.loop(0, size) as element:
            if type(node.op) is Scatter:
                start = b.load(target, element.index, dtype)
            else:
                start = b.constant(identity(fold, dtype), dtype)
            with b.loop(0, count, [start]) as chunk:
                part = b.load(partials, chunk.index * size + element.index, dtype)
                chunk.next(combined(fold, chunk.carried[0], part))
            b.store(target, element.index, chunk.results[0])
