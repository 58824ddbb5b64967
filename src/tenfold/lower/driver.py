"""A plan as code: its steps in order, with the memory that each needs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import assert_never

from tenfold.graph.lengths import Symbol
from tenfold.lower.control import lower_branch, lower_loop
from tenfold.lower.interface import Failure
from tenfold.lower.kernel import lower_kernel
from tenfold.lower.scope import Scope
from tenfold.lower.standalone import lower_python_call, lower_routine
from tenfold.plan import data
from tenfold.plan.data import Plan
from tenfold.plan.layout import own_axes
from tenfold.plan.memory import HeapBuffer


class Driver:
    """Lowers the steps of one plan."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        states = {plan.homes[plan.graph.inputs[k]] for k in plan.contract.updates.values()}
        writers = (k for k, s in enumerate(plan.steps) for x in s.writes if plan.homes[x] in states)
        # Once shared state is being written, not even an interrupt may stop the call.
        self.polls_until = next(writers, inf) if plan.contract.transactional else inf
        self.born: dict[int, list[HeapBuffer]] = {}
        self.dying: dict[int, list[HeapBuffer]] = {}
        for buffer in plan.buffers:
            if isinstance(buffer, HeapBuffer):
                self.born.setdefault(buffer.first, []).append(buffer)
                self.dying.setdefault(buffer.last, []).append(buffer)

    def step(self, scope: Scope, k: int) -> None:
        plan, step, lowering = self.plan, self.plan.steps[k], scope.lowering
        lowering.workspace = 0
        for buffer in self.born.get(k, ()):
            if not own_axes(buffer.source):  # or else the step allocates, once it knows the size
                scope.allocate(buffer)
        for inner in step.inner:
            lowering.arenas[inner] = lowering.arenas[plan] + plan.scratch[step].offset
        if step.inner or isinstance(step, data.PythonStep):  # nothing bounds their time
            lowering.work = inf
        match step:
            case data.KernelStep():
                lower_kernel(scope, plan, step, k < self.polls_until)
            case data.RoutineStep():
                lower_routine(scope, plan, step, k < self.polls_until)
            case data.PythonStep():
                lower_python_call(scope, plan, step.node)
            case data.LoopStep():
                lower_loop(scope, plan, step, _nested)
            case data.BranchStep():
                lower_branch(scope, plan, step, _nested)
            case data.RequireStep():
                _require(scope, step)
            case data.LearnStep():
                (x,) = step.reads
                value = scope.b.load(scope.pointer(plan, x), 0, x.dtype)
                scope.define(Symbol(x, None), scope.b.cast(value, "int64"))
            case data.JoinStep():
                pass
            case _:
                assert_never(step)
        self.free(scope, k)

    def free(self, scope: Scope, k: int) -> None:
        for buffer in self.dying.get(k, ()):
            block = scope.buffer(self.plan, buffer)
            if own_axes(buffer.source):
                scope.b.call("free", [block])
            else:
                scope.b.call("runtime.release", [scope.frame, block, scope.length(buffer.size)])
            scope.define(buffer, scope.b.value(0))


@contextmanager
def _nested(scope: Scope, inner: Plan) -> Iterator[None]:
    """Run an inner plan, whose results last as long as the block."""
    driver = Driver(inner)
    for k in range(len(inner.steps)):
        driver.step(scope, k)
    yield
    driver.free(scope, len(inner.steps))


def _require(scope: Scope, step: data.RequireStep) -> None:
    need, node = step.requirement, step.node
    left, right = scope.length(need.left), scope.length(need.right)
    if need.relation == "indexes":
        broken = (left < -right) | (left >= right)
    else:
        broken = left.ne(right) if need.relation == "==" else left > right
    scope.fail(broken, Failure(need.error, node.op.title, need.message, node.origin), left, right)
