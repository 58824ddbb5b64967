"""The steps that run one node by itself: a native routine, or a call to Python."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from tenfold.graph.lengths import Length, Symbol, product
from tenfold.graph.nodes import Apply, Variable
from tenfold.ir.core import BITS, Value
from tenfold.ir.frame import CALLBACK, FIRST_SITE, OUT_OF_MEMORY, Site
from tenfold.lower import blas
from tenfold.lower.chunks import chunked
from tenfold.lower.effort import SHARED_WORK
from tenfold.lower.routines import lapack_panels
from tenfold.lower.routines import sequential as sequential
from tenfold.lower.routines.registry import Call, Item, routine_for
from tenfold.lower.scope import Scope
from tenfold.ops.core import CoreOp, Matmul
from tenfold.plan.data import Plan
from tenfold.plan.layout import own_axes
from tenfold.plan.ops import MatmulAdd

_LARGEST_ON_STACK = 1 << 15
_LARGEST_SHARED_ITEM = 64**3


def _is_product(node: Apply) -> bool:
    return type(node.op) in (Matmul, MatmulAdd) and node.out.dtype[0] == "f"


def has_routine(node: Apply) -> bool:
    return _is_product(node) or routine_for(node) is not None


def routine_can_fail(node: Apply) -> bool:
    """A product fails only on lengths beyond BLAS; any other routine may be refused memory."""
    if _is_product(node):
        return not all(type(n) is int and n < 2**31 for x in node.inputs for n in x.lengths)
    return True


def _work(node: Apply, axes: int) -> Length:
    """A guess for one item, after `axes` batch axes: a row's work for each element of a matrix."""
    each = product(node.inputs[0].lengths[-1:]) if isinstance(node.op, CoreOp) else 100
    return 2000 + product(node.outputs[0].lengths[axes:]) * each


def is_threaded_by_blas(node: Apply) -> bool:
    if not isinstance(node.op, CoreOp):
        return False
    work, side = _work(node, node.op.batch_rank(node)), node.inputs[0].lengths[-1]
    if not isinstance(work, int):
        return True
    return work >= _LARGEST_SHARED_ITEM if _is_product(node) else side > lapack_panels.LARGEST  # type: ignore[operator]


def lower_routine(outer: Scope, plan: Plan, node: Apply, may_poll: bool) -> None:
    op = node.op
    values = [*op.operands(node), *node.outputs]
    ranks, batch = [x.ndim for x in values], node.outputs[0].lengths[:0]
    if isinstance(op, CoreOp):
        ranks = [len(names) for side in op.core_axes for names in side]
        batch = node.outputs[0].lengths[: op.batch_rank(node)]
    each = _work(node, len(batch))
    work = each * product(batch)
    outer.program.work += work if isinstance(work, int) else SHARED_WORK
    with outer.outlined("routine", True) as scope, ExitStack() as loops:
        indices = []
        if batch and not (isinstance(work, int) and work < SHARED_WORK):
            # BLAS has threads of its own for large items.
            splits = isinstance(each, int) and each < _LARGEST_SHARED_ITEM
            row_work = scope.length(each * product(batch[1:]))
            chunk = loops.enter_context(
                chunked(scope, scope.length(batch[0]), row_work, splits, may_poll)
            )
            scope = chunk.scope
            indices.append(loops.enter_context(scope.b.loop(chunk.start, chunk.stop)).index)
        b = scope.b
        for length in batch[len(indices) :]:
            indices.append(loops.enter_context(b.loop(0, scope.length(length))).index)
        items = [_item(scope, plan, x, rank, indices) for x, rank in zip(values, ranks)]
        allocated: list[Value] = []

        def release() -> None:
            for pointer in allocated:
                b.call("free", [pointer])

        def stop(condition: Value, status: int) -> None:
            with b.when(condition):
                release()
                b.finish(b.constant(status, "int32"))

        def scratch(dtype: str, count: Any) -> Value:
            size = b.value(count) * (BITS[dtype] // 8)
            if size.op == "constant" and size.setting <= _LARGEST_ON_STACK:
                return b.stack("uint8", size.setting)
            pointer = b.call("malloc", [size + 1], "ptr")
            stop(pointer.eq(0), OUT_OF_MEMORY)
            allocated.append(pointer)
            return pointer

        def fail(condition: Value, error: type[Exception], message: str) -> None:
            sites = scope.program.interface.sites
            sites.append(Site(error, op.title, message, node.origin, formatted=False))
            stop(condition, FIRST_SITE + len(sites) - 1)

        count = len(values) - len(node.outputs)
        call = Call(b, node, items[:count], items[count:], scratch, fail)
        found = routine_for(node)
        if found is None:
            blas.multiply(scope, plan, node, call)
        else:
            found.emit(call)
        release()


def _item(scope: Scope, plan: Plan, x: Variable, rank: int, indices: Sequence[Value]) -> Item:
    batch, start = x.ndim - rank, scope.b.value(0)
    axes = zip(indices[len(indices) - batch :], x.lengths[:batch], plan.layouts[x].strides)
    for index, length, stride in axes:
        if length != 1:
            start = start + index * scope.length(stride)
    pointer = scope.b.offset(scope.pointer(plan, x), start, x.dtype)
    return Item(pointer, x.dtype, scope.lengths(x.lengths[batch:]))


def lower_python_call(scope: Scope, plan: Plan, node: Apply) -> None:
    """Describe each input (address, lengths, strides) and output (address, lengths), and call back.

    An output whose lengths only the op knows has the address 0, and the callback fills it in.
    """
    b, program = scope.b, scope.program
    words: list[Value] = []
    for x in node.inputs:
        words += [scope.pointer(plan, x), *scope.lengths(x.lengths + plan.layouts[x].strides)]
    open_ended = {}
    for x in node.outputs:
        if own_axes(x):
            open_ended[x] = len(words)
            words += [b.value(0)] * (1 + x.ndim)
        else:
            words += [scope.pointer(plan, x), *scope.lengths(x.lengths)]
    packed = b.stack("int64", len(words))
    for k, word in enumerate(words):
        b.store(packed, k, word)
    program.interface.calls.append(node)
    callback = b.load(scope.frame, CALLBACK, "ptr")
    scope.stop_on(b.call(callback, [len(program.interface.calls) - 1, packed], "int32"))
    for x, k in open_ended.items():
        b.store(scope.frame, program.slot(plan.homes[x]), b.load(packed, k, "ptr"))
        for axis in own_axes(x):
            scope.define(Symbol(x, axis), b.load(packed, k + 1 + axis, "int64"))
