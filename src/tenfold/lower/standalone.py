"""The steps that run one node by itself: a native routine, or a call to Python."""

from __future__ import annotations

from contextlib import ExitStack
from math import inf

from tenfold import tuning
from tenfold.graph.lengths import Symbol, product
from tenfold.graph.nodes import Apply
from tenfold.ir.core import Value
from tenfold.ir.frame import CALLBACK
from tenfold.lower.chunks import chunked
from tenfold.lower.effort import item_work
from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.scope import Scope, packed
from tenfold.ops.core import CoreOp
from tenfold.plan.data import Plan, RoutineStep
from tenfold.plan.layout import own_axes


def lower_routine(outer: Scope, plan: Plan, step: RoutineStep, may_poll: bool) -> None:
    """The routine inside the loops over its batch, of which a long first one runs in chunks."""
    node, each = step.node, item_work(step.node)
    rank = node.op.batch_rank(node) if isinstance(node.op, CoreOp) else 0
    batch = node.outputs[0].lengths[:rank]
    work = each * product(batch)
    outer.lowering.work += work if isinstance(work, int) else inf
    with outer.outlined("routine", True) as scope, ExitStack() as loops:
        indices = []
        if batch and not (isinstance(work, int) and work < tuning.SHARED_WORK):
            splits = isinstance(each, int) and each < tuning.BLAS_THREADED_WORK
            row_work = scope.length(each * product(batch[1:]))
            rows = scope.length(batch[0])
            chunk = loops.enter_context(chunked(scope, rows, row_work, splits, may_poll))
            scope = chunk.scope
            indices.append(loops.enter_context(scope.b.loop(chunk.start, chunk.stop)).index)
        for length in batch[len(indices) :]:
            indices.append(loops.enter_context(scope.b.loop(0, scope.length(length))).index)
        call = RoutineCall(scope, plan, node, indices)
        step.routine.emit(call)
        call.release()


def lower_python_call(scope: Scope, plan: Plan, node: Apply) -> None:
    """Describe each input (address, lengths, strides) and output (address, lengths), and call back.

    An output whose lengths only the op knows has the address 0, and the callback fills it in.
    """
    b, calls = scope.b, scope.lowering.interface.calls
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
    described = packed(b, words)
    calls.append(node)
    callback = b.load(scope.frame, CALLBACK, "ptr")
    scope.stop_on(b.call(callback, [len(calls) - 1, described], "int32"))
    for x, k in open_ended.items():
        scope.define(plan.homes[x], b.load(described, k, "ptr"))
        for axis in own_axes(x):
            scope.define(Symbol(x, axis), b.load(described, k + 1 + axis, "int64"))
