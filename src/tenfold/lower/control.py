"""Branches and loops. Their inner plans are lowered in place, over the outer plan's buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from math import prod

from tenfold import tuning
from tenfold.graph.lengths import Lengths, Symbol, product
from tenfold.graph.nodes import Variable
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.lower.interface import Failure
from tenfold.lower.scope import Scope, copy_bytes, zero_bytes
from tenfold.plan.data import (
    BranchStep,
    JoinStep,
    KernelStep,
    LearnStep,
    LoopStep,
    Plan,
    RequireStep,
    Step,
)
from tenfold.plan.layout import own_axes
from tenfold.plan.memory import HeapBuffer, bytes_of, width

# Emits the steps of an inner plan, whose results last as long as the block.
RunInner = Callable[[Scope, Plan], AbstractContextManager[None]]
_RAGGED = "an output must have one shape at every step, but a length of {} becomes {}"


def lower_branch(scope: Scope, plan: Plan, step: BranchStep, run_inner: RunInner) -> None:
    b, (condition, *operands), outputs = scope.b, step.node.inputs, step.node.outputs

    def run(side: Plan) -> None:
        for parameter, operand in zip(side.graph.inputs, operands):
            scope.bound[side.homes[parameter]] = scope.pointer(plan, operand)
            _pass_lengths(scope, parameter, operand.lengths)
        given = side.contract.given or ()
        for k in given:
            scope.bound[side.home(side.graph.outputs[k])] = scope.pointer(plan, outputs[k])
        with run_inner(scope, side):
            for output, result in zip(outputs, side.graph.outputs):
                if output.index not in given:
                    _allocate_like(scope, plan, output, result.lengths)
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
        self.new_states, emitted = op.split_results(graph.outputs)
        self.finals, traces = op.split_results(step.node.outputs)
        # The body writes a row straight into its trace, unless only a turn can tell its lengths.
        self.traces = {trace: row for trace, row in zip(traces, emitted) if not own_axes(trace)}
        self.open_ended = {trace: row for trace, row in zip(traces, emitted) if own_axes(trace)}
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
        maker = layouts.root(self.new_states[k]).node
        return static and self.body.spaces[maker].results is not None

    def emit(self, run_inner: RunInner) -> None:
        scope, plan, b, op = self.scope, self.plan, self.scope.b, self.node.op
        count = self.count()
        self.bind_operands()
        self.fill_results()
        wholes = zip((*self.items, *self.traces.values()), (*self.sequences, *self.traces))
        rows = {row: self.rows_of(whole) for row, whole in wholes}
        firsts = [(self.initial[k], at) for k, at in self.elements]
        carried = [b.load(scope.pointer(plan, x), at, x.dtype) for x, at in firsts]
        with b.loop(0, count, [b.value(0), *carried]) as loop:
            row = count - 1 - loop.index if op.reverse else loop.index
            for value, (start, stride) in rows.items():
                scope.bound[self.body.home(value)] = b.offset(start, row * stride)
            self.poll(count, loop.index)
            self.hold(loop.carried[1:])
            with run_inner(scope, self.body):
                for trace, value in self.open_ended.items():
                    self.append(trace, value, row, loop.index.eq(0))
                following, stop = self.advance()
            loop.next(loop.index + 1, *following, until=stop)
        turns, *lasts = loop.results
        for (k, at), value in zip(self.elements, lasts):
            b.store(scope.pointer(plan, self.finals[k]), at, value)
        if op.until:
            b.store(scope.pointer(plan, self.node.outputs[-1]), 0, turns)
        for trace in self.open_ended:
            with b.when(turns.eq(0)):
                _allocate_like(scope, plan, trace, (0,) * trace.ndim)

    def rows_of(self, whole: Variable) -> tuple[Value, Value]:
        """The address of the first, and the bytes from each to the next."""
        stride = self.plan.layouts[whole].strides[0] * width(whole.dtype)
        return self.scope.pointer(self.plan, whole), self.scope.length(stride)

    def count(self) -> Value:
        steps = self.node.inputs[0]
        loaded = self.scope.b.load(self.scope.pointer(self.plan, steps), 0, "int64")
        return self.scope.length(steps.as_length) if type(steps.as_length) is int else loaded

    def bind_operands(self) -> None:
        scope, body = self.scope, self.body
        for parameter, operand in zip(body.graph.inputs, self.node.inputs[1:]):
            _pass_lengths(scope, parameter, operand.lengths)
        for parameter, x in zip((*self.states, *self.invariants), (*self.finals, *self.operands)):
            scope.bound[body.homes[parameter]] = scope.pointer(self.plan, x)

    def fill_results(self) -> None:
        """States start at their initial values, and rows that may not be reached at zero."""
        scope, plan = self.scope, self.plan
        for k, (first, final) in enumerate(zip(self.initial, self.finals)):
            if k not in self.held and plan.home(first) is not plan.homes[final]:
                _move(scope, scope.pointer(plan, final), scope.pointer(plan, first), final)
        for trace in self.traces:
            self.clear(trace)

    def clear(self, trace: Variable) -> None:
        if self.node.op.until:
            size = self.scope.length(bytes_of(trace))
            zero_bytes(self.scope.pointer(self.plan, trace), size)

    def append(self, trace: Variable, value: Variable, row: Value, is_first: Value) -> None:
        """Copy a row to an open-ended trace, which takes its lengths from the first."""
        scope, failure = self.scope, Failure(ValueError, "scan", _RAGGED, self.node.origin)
        with scope.b.when(is_first):
            _allocate_like(scope, self.plan, trace, value.lengths)
            self.clear(trace)
        for pair in zip(trace.lengths[1:], value.lengths):
            expected, found = scope.lengths(pair)
            scope.fail(expected.ne(found), failure, expected, found)
        start, stride = self.rows_of(trace)
        copy_bytes(scope.b.offset(start, row * stride), scope.pointer(self.body, value), stride)

    def poll(self, count: Value, turn: Value) -> None:
        if self.kernel is None:
            short = all(map(_is_short, self.body.steps))
            self.scope.poll(turn, tuning.POLL_IN_SHORT_STEPS if short else tuning.POLL_IN_LOOP)
        elif count.op != "constant" or count.setting > tuning.POLL_IN_REGISTERS:
            self.scope.poll(turn, tuning.POLL_IN_REGISTERS)

    def hold(self, carried: Sequence[Value]) -> None:
        body, registers = self.body, self.scope.registers
        for k in self.held:
            registers[body.home(self.new_states[k])] = {}
            registers[body.homes[self.states[k]]] = {}
        for (k, at), value in zip(self.elements, carried):
            registers[body.homes[self.states[k]]][at] = value

    def advance(self) -> tuple[list[Value], Value | None]:
        """Take the new states. Gives the elements of the held ones, and whether to stop."""
        scope, body, stop = self.scope, self.body, None
        for k, (state, new) in enumerate(zip(self.states, self.new_states)):
            if k not in self.held and body.home(new) is not body.homes[state]:
                _move(scope, scope.pointer(body, state), scope.pointer(body, new), state)
        if self.node.op.until:
            stop = scope.b.load(scope.pointer(body, body.graph.outputs[-1]), 0, "bool")
        return [scope.registers[body.home(self.new_states[k])][at] for k, at in self.elements], stop


def _is_short(step: Step) -> bool:
    if isinstance(step, KernelStep):
        turns = product(step.domain)
        return isinstance(turns, int) and turns <= tuning.SHORT_KERNEL
    return isinstance(step, LearnStep | RequireStep | JoinStep)


def _sole_loop_free_kernel(plan: Plan) -> KernelStep | None:
    match plan.steps:
        case [KernelStep(domain=()) as kernel]:
            return kernel
    return None


def _pass_lengths(scope: Scope, target: Variable, lengths: Lengths) -> None:
    """Give a value the lengths that only it states, counting axes from the last."""
    for axis in own_axes(target):
        scope.define(Symbol(target, axis), scope.length(lengths[axis - target.ndim]))


def _allocate_like(scope: Scope, plan: Plan, result: Variable, lengths: Lengths) -> None:
    """Give memory to a result whose size could not be known before its step."""
    _pass_lengths(scope, result, lengths)
    if own_axes(result) and isinstance(home := plan.homes[result], HeapBuffer):
        scope.allocate(home)


def _move(scope: Scope, target: Value, source: Value, like: Variable) -> None:
    copy_bytes(target, source, scope.length(bytes_of(like)))
