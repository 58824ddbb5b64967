"""The entry point of a plan, in functions of bounded size."""

from __future__ import annotations

from collections.abc import Callable

from tenfold.graph.lengths import Symbol
from tenfold.graph.nodes import Apply
from tenfold.graph.op import Op
from tenfold.ir.builder import Builder
from tenfold.ir.core import Function
from tenfold.ir.frame import ALIAS, ALLOCATED, DATA, ENTRY, GIVEN, LENGTHS, Interface, Result
from tenfold.lower.driver import Driver
from tenfold.lower.effort import SHARED_WORK
from tenfold.lower.scope import Program, Scope
from tenfold.lower.standalone import (
    has_routine,
    is_threaded_by_blas,
    lower_python_call,
    routine_can_fail,
)
from tenfold.lower.tiles import can_fail, has_instructions
from tenfold.plan.data import Abilities, Plan, Step
from tenfold.plan.layout import own_axes

# BLAS's threads spin long after a call. Ours gain nothing beside them but on far longer kernels.
_BESIDE_BLAS = 100
_SEGMENT = 600  # instructions, after which the steps go on in another function


def _fallible(node: Apply, kind: str) -> bool:
    return can_fail(node) if kind == "kernel" else routine_can_fail(node)


def _wakes_blas_threads(plan: Plan) -> bool:
    return any(
        any(map(_wakes_blas_threads, step.inner))
        or (step.kind == "routine" and is_threaded_by_blas(step.nodes[0]))
        for step in plan.steps
    )


ABILITIES = Abilities(has_instructions, has_routine, _fallible)


def lower(
    plan: Plan,
    vector_bits: int,
    clocked: bool = False,
    observer: Callable[[int, Step], Op] | None = None,
) -> tuple[Function, Interface]:
    """The function `int32 entry(frame)`. If `clocked`, it adds each step's time to an array.

    `observer` gives an op for each step, which is called from native code with what the step wrote.
    """
    program = Program(vector_bits)
    if _wakes_blas_threads(plan):
        program.shared_work *= _BESIDE_BLAS
    interface, graph = program.interface, plan.graph
    interface.arena, program.arenas[plan] = plan.arena, -plan.arena
    for x in graph.inputs:
        slot = interface.reserve(LENGTHS + x.ndim)
        interface.inputs.append(slot)
        program.slots[plan.homes[x]] = slot + DATA
        program.slots.update({Symbol(x, axis): slot + LENGTHS + axis for axis in own_axes(x)})
    for x in graph.outputs:
        slot, buffer = interface.reserve(LENGTHS + x.ndim), plan.homes[plan.layouts[x].root]
        if buffer.kind == "input":
            interface.outputs.append(Result(slot, ALIAS, program.slots[buffer] - DATA))
            continue
        interface.outputs.append(Result(slot, GIVEN if buffer.kind == "given" else ALLOCATED, 0))
        program.slots[buffer] = slot + DATA
        interface.heap += [slot + DATA] * (buffer.kind == "heap")
    interface.clocks = interface.reserve()

    def opened(name: str) -> Scope:
        b = Builder(name, ["ptr"], exported=name == ENTRY, hot=False)
        return Scope(program, b, b.parameters[0])

    def close(scope: Scope) -> None:
        scope.b.finish(scope.b.constant(0, "int32"))
        if scope is not entry:
            entry.stop_on(entry.b.call(scope.b.function, [entry.frame]))

    scope = entry = opened(ENTRY)
    driver = Driver(plan)
    for k in range(len(plan.steps)):
        if len(scope.b.root.body) > _SEGMENT:
            if scope is not entry:
                close(scope)
            scope = opened("steps")
        b = scope.b
        began = b.call("runtime.clock", [], "int64") if clocked else None
        driver.step(scope, k)
        if observer and plan.steps[k].writes:
            lower_python_call(
                scope, plan, Apply(observer(k, plan.steps[k]), plan.steps[k].writes, ())
            )
        if began is not None:
            spent = b.call("runtime.clock", [], "int64") - began
            b.atomic(
                "add", b.offset(b.load(scope.frame, interface.clocks, "ptr"), k, "int64"), spent
            )
    for x, result in zip(graph.outputs, interface.outputs):
        for axis, length in enumerate(x.lengths if result.kind != GIVEN else ()):
            scope.b.store(scope.frame, result.slot + LENGTHS + axis, scope.length(length))
    if scope is not entry:
        close(scope)
    close(entry)
    interface.brief = program.work < SHARED_WORK / 4
    return entry.b.function, interface
