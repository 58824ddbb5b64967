"""A plan as code: its steps in order, with the memory that each needs.

Loops and branches hold plans of their own, which are lowered in place.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf, prod
from typing import Any

from tenfold.graph.lengths import Symbol
from tenfold.graph.nodes import Variable
from tenfold.ir.builder import Builder
from tenfold.ir.core import Value
from tenfold.ir.frame import OUT_OF_MEMORY, Site
from tenfold.lower.effort import SHARED_WORK
from tenfold.lower.kernel import lower_kernel
from tenfold.lower.scope import Scope
from tenfold.lower.standalone import lower_python_call, lower_routine
from tenfold.plan.data import Buffer, Plan, Step
from tenfold.plan.layout import own_axes
from tenfold.plan.memory import bytes_of

_LARGEST_ALLOCATION = 2.0**60
_TURNS_BETWEEN_POLLS = 1 << 16  # of a loop that is all in registers


class Driver:
    """Lowers the steps of one plan."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        states = {plan.homes[plan.graph.inputs[k]] for k in plan.contract.updates.values()}
        writers = (
            k for k, s in enumerate(plan.steps) if any(plan.homes[x] in states for x in s.writes)
        )
        # Once shared state is being written, not even an interrupt may stop the call.
        self.polls_until = next(writers, inf) if plan.contract.transactional else inf
        self.born: dict[int, list[Buffer]] = {}
        self.dying: dict[int, list[Buffer]] = {}
        for buffer in dict.fromkeys(plan.homes.values()):
            if buffer.kind == "heap":
                self.born.setdefault(buffer.first, []).append(buffer)
                self.dying.setdefault(buffer.last, []).append(buffer)

    def step(self, scope: Scope, k: int) -> None:
        plan, step = self.plan, self.plan.steps[k]
        for buffer in self.born.get(k, ()):
            if buffer.source is not None and _sized_ahead(buffer):
                self.allocate(scope, buffer, buffer.source)
        if step.scratch is not None:
            for inner in step.inner:
                scope.program.arenas[inner] = scope.program.arenas[plan] + step.scratch.offset
        if step.kind == "kernel":
            lower_kernel(scope, plan, step, k < self.polls_until)
        elif step.kind == "routine":
            lower_routine(scope, plan, step.nodes[0], k < self.polls_until)
        elif step.kind != "join":
            scope.program.work += SHARED_WORK * (step.kind not in ("learn", "require"))
            getattr(self, step.kind)(scope, step)
        self.free(scope, k)

    def allocate(self, scope: Scope, buffer: Buffer, value: Variable) -> Value:
        b = scope.b
        rough = prod(
            (b.cast(n, "float64") for n in scope.lengths(value.lengths)),
            start=b.constant(16, "float64"),
        )
        size = b.select(rough < _LARGEST_ALLOCATION, scope.length(buffer.size), 2**62)
        pointer = b.call("runtime.allocate", [scope.frame, size], "ptr")
        with b.when(pointer.eq(0)):
            b.finish(b.constant(OUT_OF_MEMORY, "int32"))
        b.store(scope.frame, scope.program.slot(buffer), pointer)
        return pointer

    def free(self, scope: Scope, k: int) -> None:
        for buffer in self.dying.get(k, ()):
            block = scope.buffer(self.plan, buffer)
            if _sized_ahead(buffer):
                scope.b.call("runtime.release", [scope.frame, block, scope.length(buffer.size)])
            else:
                scope.b.call("free", [block])
            scope.b.store(scope.frame, scope.program.slot(buffer), scope.b.value(0))

    def learn(self, scope: Scope, step: Step) -> None:
        x = step.reads[0]
        value = scope.b.load(scope.pointer(self.plan, x), 0, x.dtype)
        scope.define(Symbol(x, None), scope.b.cast(value, "int64"))

    def require(self, scope: Scope, step: Step) -> None:
        need, (node,) = step.requirement, step.nodes
        assert need is not None
        left, right = scope.length(need.left), scope.length(need.right)
        if need.relation == "indexes":
            broken = (left < -right) | (left >= right)
        else:
            broken = left.ne(right) if need.relation == "==" else left > right
        scope.fail(broken, Site(need.error, node.op.title, need.message, node.origin), left, right)

    def python(self, scope: Scope, step: Step) -> None:
        lower_python_call(scope, self.plan, step.nodes[0])

    @contextmanager
    def nested(self, scope: Scope, inner: Plan) -> Iterator[None]:
        """Run an inner plan, whose results last as long as the block."""
        driver = Driver(inner)
        for k in range(len(inner.steps)):
            driver.step(scope, k)
        yield
        driver.free(scope, len(inner.steps))

    def describe(self, scope: Scope, parameter: Variable, operand: Variable) -> None:
        """Give an inner plan the lengths of one of its inputs."""
        for axis in own_axes(parameter):
            length = operand.lengths[operand.ndim - parameter.ndim + axis]
            scope.define(Symbol(parameter, axis), scope.length(length))

    def branch(self, scope: Scope, step: Step) -> None:
        b, plan, (node,) = scope.b, self.plan, step.nodes
        with b.when(b.load(scope.pointer(plan, node.inputs[0]), 0, "bool")) as branch:
            for side in step.inner:
                if side is step.inner[1]:
                    branch.otherwise()
                for parameter, operand in zip(side.graph.inputs, node.inputs[1:]):
                    scope.bound[side.homes[parameter]] = scope.pointer(plan, operand)
                    self.describe(scope, parameter, operand)
                given = side.contract.given or ()
                for k in given:
                    scope.bound[_home(side, side.graph.outputs[k])] = scope.pointer(
                        plan, node.outputs[k]
                    )
                with self.nested(scope, side):
                    for output, result in zip(node.outputs, side.graph.outputs):
                        if output.index in given:
                            continue
                        for axis in own_axes(output):
                            scope.define(Symbol(output, axis), scope.length(result.lengths[axis]))
                        if own_axes(output):
                            self.allocate(scope, plan.homes[output], output)
                        _move(
                            scope, scope.pointer(plan, output), scope.pointer(side, result), output
                        )

    def loop(self, scope: Scope, step: Step) -> None:
        if scope.b.function.hot:
            self.iterate(scope, step)
            return
        b = Builder("loop", ["ptr"])
        inner = Scope(scope.program, b, b.parameters[0])
        inner.bound = {
            buffer: b.parameter("ptr")
            for buffer in scope.bound
            if scope.b.sees(scope.bound[buffer])
        }
        arguments = [scope.frame, *(scope.bound[buffer] for buffer in inner.bound)]
        self.iterate(inner, step, outermost=True)
        b.finish(b.constant(0, "int32"))
        scope.stop_on(scope.b.call(b.function, arguments))

    def iterate(self, scope: Scope, step: Step, outermost: bool = False) -> None:
        b, plan, (node,), (body,) = scope.b, self.plan, step.nodes, step.inner
        op, n = node.op, scope.b.load(scope.pointer(plan, node.inputs[0]), 0, "int64")
        if type(node.inputs[0].as_length) is int:
            n = scope.length(node.inputs[0].as_length)
        states, items, invariants = op.split_operands(body.graph.inputs)
        initial, sequences, operands = op.split_operands(node.inputs[1:])
        new_states, emitted = op.split_results(body.graph.outputs)
        finals, traces = op.split_results(node.outputs)
        for parameter, operand in zip(body.graph.inputs, node.inputs[1:]):
            self.describe(scope, parameter, operand)
        for parameter, operand in zip((*states, *invariants), (*finals, *operands)):
            scope.bound[body.homes[parameter]] = scope.pointer(plan, operand)
        if outermost:
            scope.steady.update(body.homes[x] for x in (*items, *invariants))
        held = {k: _elements(states[k]) for k in range(len(states)) if _in_registers(body, k)}
        for k, (first, final) in enumerate(zip(initial, finals)):
            if k not in held and _home(plan, first) is not plan.homes[final]:
                _move(scope, scope.pointer(plan, final), scope.pointer(plan, first), final)
        for trace in traces if op.until else ():
            zero, size = b.constant(0, "int32"), scope.length(bytes_of(trace))
            b.call("memset", [scope.pointer(plan, trace), zero, size], "ptr")
        starts = {
            x: (scope.pointer(plan, x), scope.length(plan.layouts[x].strides[0] * _width(x)))
            for x in (*sequences, *traces)
        }
        carried = [
            b.load(scope.pointer(plan, initial[k]), at, initial[k].dtype)
            for k in held
            for at in held[k]
        ]

        with b.loop(0, n, [b.value(0), *carried]) as loop:
            row = n - 1 - loop.index if op.reverse else loop.index
            for value, whole in zip((*items, *emitted), (*sequences, *traces)):
                scope.bound[_home(body, value)] = b.offset(starts[whole][0], row * starts[whole][1])
            values = iter(loop.carried[1:])
            for k, places in held.items():
                scope.registers[_home(body, new_states[k])] = {}
                scope.registers[body.homes[states[k]]] = {at: next(values) for at in places}
            self.poll(scope, n, loop.index, [s.domain or s.kind for s in body.steps] == ["kernel"])
            with self.nested(scope, body):
                for k, (state, new) in enumerate(zip(states, new_states)):
                    if k not in held and _home(body, new) is not body.homes[state]:
                        _move(scope, scope.pointer(body, state), scope.pointer(body, new), state)
                stop = (
                    b.load(scope.pointer(body, body.graph.outputs[-1]), 0, "bool")
                    if op.until
                    else None
                )
            nexts = [
                scope.registers[_home(body, new_states[k])][at] for k in held for at in held[k]
            ]
            loop.next(loop.index + 1, *nexts, until=stop)
        values = iter(loop.results[1:])
        for k, places in held.items():
            for at in places:
                b.store(scope.pointer(plan, finals[k]), at, next(values))
        if op.until:
            b.store(scope.pointer(plan, node.outputs[-1]), 0, loop.results[0])

    def poll(self, scope: Scope, n: Value, turn: Value, brief: bool) -> None:
        if not (brief and n.op == "constant" and n.setting <= _TURNS_BETWEEN_POLLS):
            scope.poll((turn & (_TURNS_BETWEEN_POLLS - 1 if brief else 7)).eq(0))


def _sized_ahead(buffer: Buffer) -> bool:
    """Whether the size is known before the step that writes the buffer has run."""
    return buffer.source is not None and not own_axes(buffer.source)


def _home(plan: Plan, variable: Variable) -> Buffer:
    return plan.homes[plan.layouts[variable].root]


def _width(variable: Any) -> int:
    return int(variable.type.numpy_dtype.itemsize)


def _move(scope: Scope, target: Value, source: Value, like: Variable) -> None:
    scope.b.call("memcpy", [target, source, scope.length(bytes_of(like))], "ptr")


def _elements(state: Any) -> Sequence[int]:
    return range(prod(state.lengths))


def _in_registers(body: Plan, k: int) -> bool:
    """Whether the body is one loop-free kernel, which reaches this state only at static places."""
    state, new = body.graph.inputs[k], body.layouts[body.graph.outputs[k]].root
    if [step.domain or step.kind for step in body.steps] != ["kernel"] or None in state.type.shape:
        return False
    if body.spaces[new.node].results is None or state.dtype[0] == "c":
        return False
    return all(
        roles is not None and type(body.layouts[x].offset) is int
        for node in body.steps[0].nodes
        for x, roles in zip(node.inputs, body.spaces[node].operands)
        if body.layouts[x].root is state
    )
