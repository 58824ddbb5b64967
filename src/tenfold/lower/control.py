"""Branches and loops. Their inner plans are lowered in place, over the outer plan's buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from math import prod
from typing import Any

from tenfold import tuning
from tenfold.graph.lengths import Symbol
from tenfold.graph.nodes import Variable
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.lower.scope import Scope, copy_bytes, zero_bytes
from tenfold.plan.data import BranchStep, KernelStep, LoopStep, Plan
from tenfold.plan.layout import own_axes
from tenfold.plan.memory import HeapBuffer, bytes_of, width

# Emits the steps of an inner plan, whose results last as long as the block.
RunInner = Callable[[Scope, Plan], AbstractContextManager[None]]


def lower_branch(scope: Scope, plan: Plan, step: BranchStep, run_inner: RunInner) -> None:
    b, (condition, *operands), outputs = scope.b, step.node.inputs, step.node.outputs

    def run(side: Plan) -> None:
        for parameter, operand in zip(side.graph.inputs, operands):
            scope.bound[side.homes[parameter]] = scope.pointer(plan, operand)
            _pass_lengths(scope, parameter, operand)
        given = side.contract.given or ()
        for k in given:
            scope.bound[side.home(side.graph.outputs[k])] = scope.pointer(plan, outputs[k])
        with run_inner(scope, side):
            for output, result in zip(outputs, side.graph.outputs):
                if output.index not in given:
                    _pass_lengths(scope, output, result)
                    if own_axes(output) and isinstance(home := plan.homes[output], HeapBuffer):
                        scope.allocate(home)
                    _move(scope, scope.pointer(plan, output), scope.pointer(side, result), output)

    with b.when(b.load(scope.pointer(plan, condition), 0, "bool")) as branch:
        run(step.sides[0])
        branch.otherwise()
        run(step.sides[1])


def lower_loop(scope: Scope, plan: Plan, step: LoopStep, run_inner: RunInner) -> None:
    """The outermost loop gets a function of its own, since LLVM does not optimize its caller."""
    if scope.b.function.hot:
        _Iteration(scope, plan, step).emit(run_inner)
        return
    inner, body = Scope(scope.lowering, CodeBuilder("loop", ["ptr"])), step.body
    visible = {buffer: at for buffer, at in scope.bound.items() if scope.b.sees(at)}
    inner.bound = {buffer: inner.b.parameter("ptr") for buffer in visible}
    inner.steady.update(body.homes[x] for x in body.graph.inputs[step.node.op.n_states :])
    _Iteration(inner, plan, step).emit(run_inner)
    inner.finish()
    scope.stop_on(scope.b.call(inner.b.function, [scope.frame, *visible.values()]))


class _Iteration:
    """One loop. A state lives in its final value's buffer, or in registers if it is `held`."""

    def __init__(self, scope: Scope, plan: Plan, step: LoopStep) -> None:
        self.scope, self.plan, self.node, self.body = scope, plan, step.node, step.body
        op, graph = step.node.op, step.body.graph
        self.states, self.items, self.invariants = op.split_operands(graph.inputs)
        self.initial, self.sequences, self.operands = op.split_operands(step.node.inputs[1:])
        self.new_states, self.emitted = op.split_results(graph.outputs)
        self.finals, self.traces = op.split_results(step.node.outputs)
        self.kernel = _sole_loop_free_kernel(step.body)
        self.held = [k for k in range(op.n_states) if self.fits_registers(k)]
        self.elements = [(k, at) for k in self.held for at in range(prod(self.states[k].lengths))]

    def fits_registers(self, k: int) -> bool:
        """Whether the body is one loop-free kernel, which reaches the state at static places."""
        state, layouts = self.states[k], self.body.layouts
        if self.kernel is None or None in state.type.shape:
            return False
        loads = (load for load in self.kernel.loads if layouts.root(load.value) is state)
        static = all(roles is not None and type(layouts[x].offset) is int for x, roles, *_ in loads)
        return (
            static and self.body.spaces[layouts.root(self.new_states[k]).node].results is not None
        )

    def emit(self, run_inner: RunInner) -> None:
        scope, plan, b, op = self.scope, self.plan, self.scope.b, self.node.op
        count = self.count()
        self.bind_operands()
        self.fill_results()
        rows = {
            x: (scope.pointer(plan, x), scope.length(plan.layouts[x].strides[0] * width(x.dtype)))
            for x in (*self.sequences, *self.traces)
        }
        firsts = [(self.initial[k], at) for k, at in self.elements]
        carried = [b.load(scope.pointer(plan, x), at, x.dtype) for x, at in firsts]
        with b.loop(0, count, [b.value(0), *carried]) as loop:
            row = count - 1 - loop.index if op.reverse else loop.index
            for value, whole in zip((*self.items, *self.emitted), (*self.sequences, *self.traces)):
                start, stride = rows[whole]
                scope.bound[self.body.home(value)] = b.offset(start, row * stride)
            self.poll(count, loop.index)
            following, stop = self.turn(loop.carried[1:], run_inner)
            loop.next(loop.index + 1, *following, until=stop)
        turns, *lasts = loop.results
        for (k, at), value in zip(self.elements, lasts):
            b.store(scope.pointer(plan, self.finals[k]), at, value)
        if op.until:
            b.store(scope.pointer(plan, self.node.outputs[-1]), 0, turns)

    def count(self) -> Value:
        steps = self.node.inputs[0]
        loaded = self.scope.b.load(self.scope.pointer(self.plan, steps), 0, "int64")
        return self.scope.length(steps.as_length) if type(steps.as_length) is int else loaded

    def bind_operands(self) -> None:
        scope, body = self.scope, self.body
        for parameter, operand in zip(body.graph.inputs, self.node.inputs[1:]):
            _pass_lengths(scope, parameter, operand)
        for parameter, x in zip((*self.states, *self.invariants), (*self.finals, *self.operands)):
            scope.bound[body.homes[parameter]] = scope.pointer(self.plan, x)

    def fill_results(self) -> None:
        """States start at their initial values, and rows that may not be reached at zero."""
        scope, plan = self.scope, self.plan
        for k, (first, final) in enumerate(zip(self.initial, self.finals)):
            if k not in self.held and plan.home(first) is not plan.homes[final]:
                _move(scope, scope.pointer(plan, final), scope.pointer(plan, first), final)
        for trace in self.traces if self.node.op.until else ():
            size = scope.length(bytes_of(trace))
            zero_bytes(scope.pointer(plan, trace), size)

    def poll(self, count: Value, turn: Value) -> None:
        if self.kernel is None:
            self.scope.poll(turn, tuning.POLL_IN_LOOP)
        elif count.op != "constant" or count.setting > tuning.POLL_IN_REGISTERS:
            self.scope.poll(turn, tuning.POLL_IN_REGISTERS)

    def turn(self, carried: Sequence[Value], run_inner: RunInner) -> tuple[list[Value], Any]:
        """Run the body. Gives the next elements of the held states, and whether to stop."""
        scope, body, registers = self.scope, self.body, self.scope.registers
        for k in self.held:
            registers[body.home(self.new_states[k])] = {}
            registers[body.homes[self.states[k]]] = {}
        for (k, at), value in zip(self.elements, carried):
            registers[body.homes[self.states[k]]][at] = value
        stop = None
        with run_inner(scope, body):
            for k, (state, new) in enumerate(zip(self.states, self.new_states)):
                if k not in self.held and body.home(new) is not body.homes[state]:
                    _move(scope, scope.pointer(body, state), scope.pointer(body, new), state)
            if self.node.op.until:
                stop = scope.b.load(scope.pointer(body, body.graph.outputs[-1]), 0, "bool")
        return [registers[body.home(self.new_states[k])][at] for k, at in self.elements], stop


def _sole_loop_free_kernel(plan: Plan) -> KernelStep | None:
    match plan.steps:
        case [KernelStep(domain=()) as kernel]:
            return kernel
    return None


def _pass_lengths(scope: Scope, target: Variable, source: Variable) -> None:
    """Give a value the lengths that only it states, from the one that it stands for or a row of."""
    for axis in own_axes(target):
        length = source.lengths[source.ndim - target.ndim + axis]
        scope.define(Symbol(target, axis), scope.length(length))


def _move(scope: Scope, target: Value, source: Value, like: Variable) -> None:
    copy_bytes(target, source, scope.length(bytes_of(like)))
