"""The entry point of a plan, in functions of bounded size."""

from __future__ import annotations

from collections.abc import Callable

from tenfold import tuning
from tenfold.graph.lengths import Symbol
from tenfold.graph.nodes import Apply
from tenfold.graph.op import Op
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure
from tenfold.ir.frame import ALIAS, ALLOCATED, DATA, ENTRY, GIVEN, LENGTHS
from tenfold.lower.driver import Driver
from tenfold.lower.interface import Interface, ResultSlot
from tenfold.lower.scope import Lowering, Scope
from tenfold.lower.standalone import lower_python_call
from tenfold.ops.core import CoreOp
from tenfold.plan.data import Plan, RoutineStep, Step
from tenfold.plan.layout import own_axes
from tenfold.plan.memory import GivenBuffer, InputBuffer


def lower(
    plan: Plan,
    vector_bits: int,
    clocked: bool = False,
    observer: Callable[[int, Step], Op] | None = None,
) -> tuple[Procedure, Interface]:
    """The function `int32 entry(frame)`. If `clocked`, it adds each step's time to an array.

    `observer` gives an op for each step, which is called from native code with what the step wrote.
    """
    divides = plan.contract.divides_blas
    wakes = _wakes_blas_threads(plan, divides)
    patience = tuning.BESIDE_BLAS if wakes else 1
    shared_work, observed = patience * tuning.SHARED_WORK, observer is not None
    lowering = Lowering(vector_bits, shared_work, plan.arena, divides and not wakes, observed)
    interface, driver = _lay_out_frame(lowering, plan), Driver(plan)
    scope = entry = Scope(lowering, CodeBuilder(ENTRY, ["ptr"], exported=True, hot=False))
    segments = []
    for k, step in enumerate(plan.steps):
        if len(scope.b.root.body) > tuning.SEGMENT:
            scope = Scope(lowering, CodeBuilder("steps", ["ptr"], hot=False))
            segments.append(scope)
        b = scope.b
        began = b.call("runtime.clock", [], "int64") if clocked else None
        driver.step(scope, k)
        if observer and step.writes:
            lower_python_call(scope, plan, Apply(observer(k, step), step.writes, ()))
        if began is not None:
            spent = b.call("runtime.clock", [], "int64") - began
            clocks = b.load(scope.frame, interface.clocks, "ptr")
            b.atomic("add", b.offset(clocks, k, "int64"), spent)
    for x, result in zip(plan.graph.outputs, interface.outputs):
        for axis, length in enumerate(x.lengths if result.kind != GIVEN else ()):
            scope.b.store(scope.frame, result.slot + LENGTHS + axis, scope.length(length))
    for segment in segments:
        segment.finish()
        entry.stop_on(entry.b.call(segment.b.function, [entry.frame]))
    entry.finish()
    interface.wakes_blas = wakes or any(map(_may_call_blas, interface.calls))
    interface.brief, entry.b.function.work = lowering.work < tuning.CHUNK_WORK, lowering.work
    return entry.b.function, interface


def _lay_out_frame(lowering: Lowering, plan: Plan) -> Interface:
    interface, slots = lowering.interface, lowering.slots
    interface.arena, lowering.arenas[plan] = plan.arena, -plan.arena
    for x in plan.graph.inputs:
        slot = interface.reserve(LENGTHS + x.ndim)
        interface.inputs.append(slot)
        slots[plan.homes[x]] = slot + DATA
        slots.update({Symbol(x, axis): slot + LENGTHS + axis for axis in own_axes(x)})
    for x in plan.graph.outputs:
        slot, buffer = interface.reserve(LENGTHS + x.ndim), plan.home(x)
        match buffer:
            case InputBuffer():
                interface.outputs.append(ResultSlot(slot, ALIAS, slots[buffer] - DATA))
            case GivenBuffer():
                interface.outputs.append(ResultSlot(slot, GIVEN, 0))
            case _:
                interface.outputs.append(ResultSlot(slot, ALLOCATED, 0))
                interface.heap.append(slot + DATA)
        slots.setdefault(buffer, slot + DATA)
    interface.clocks = interface.reserve()
    return interface


def _wakes_blas_threads(plan: Plan, divides: bool) -> bool:
    steps = (step for step in plan.steps if isinstance(step, RoutineStep))
    if any(s.routine.threaded(s.node) and not (divides and s.routine.divisible) for s in steps):
        return True
    return any(_wakes_blas_threads(inner, divides) for step in plan.steps for inner in step.inner)


def _may_call_blas(node: Apply) -> bool:
    """Of a node that runs in Python."""
    return isinstance(node.op, CoreOp) or node.op.opaque
