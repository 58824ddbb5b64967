"""The proof, made on every compile, that a plan computes its graph.

It shares no decision with the planner. It steps through the plan, tracks which value each buffer
holds, and requires that:

- each read finds the value that the graph names, through any views;
- no step writes a buffer twice, or writes one that it reads, unless its op allows just that;
- constants, arguments and shared values that are not updated are never written;
- shared state is written only from the commit point on, after which nothing can fail;
- each output is in place at the end, in memory that is no other output's and no argument's;
- buffers are in use only within their lifetimes, during which they overlap no other in the arena.

An inner plan is checked once, when it is made. The cost is linear, but for one sort of the arena.
"""

from __future__ import annotations

from bisect import bisect_left, insort

from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.gather import Scatter
from tenfold.ops.slicing import SetSlice
from tenfold.ops.views import View
from tenfold.plan.data import Buffer, Plan, Step


class BadPlan(AssertionError):
    """The planner made a plan that would not compute its graph: a fault in Tenfold."""


def check_plan(plan: Plan) -> None:
    checker = _Checker(plan)
    for k, step in enumerate(plan.steps):
        checker.step(k, step)
    checker.outputs()
    _check_arena(plan)


def _require(holds: bool, problem: str, variable: Variable | None = None) -> None:
    if not holds:
        where = f" (at {variable.owner.origin})" if variable is not None and variable.owner else ""
        raise BadPlan(problem.format(variable) + where)


class _Checker:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        inputs = plan.graph.inputs
        self.holds: dict[Buffer, set[Variable]] = {plan.homes[x]: {x} for x in inputs}
        _require(len(self.holds) == len(inputs), "two inputs share a buffer")
        self.states = {plan.homes[inputs[k]] for k in plan.contract.updates.values()}
        self.mutable = {plan.homes[inputs[k]] for k in plan.contract.mutable}
        self.protected = set(self.holds) - self.states - self.mutable
        self.roots: dict[Variable, Variable] = {}
        self.committed = False

    def root(self, variable: Variable) -> Variable:
        chain = []
        while variable not in self.roots and isinstance(variable.op, View):
            chain.append(variable)
            variable = variable.args[0]
        root = self.roots.get(variable, variable)
        self.roots.update(dict.fromkeys(chain, root))
        return root

    def read(self, variable: Variable, k: int) -> Buffer | None:
        root = self.root(variable)
        if isinstance(root, Constant):
            return None
        buffer = self.plan.homes.get(root)
        found = buffer is not None and root in self.holds.get(buffer, ())
        _require(found, "{} is read when its buffer holds another value", root)
        assert buffer is not None
        _require(
            buffer.kind not in ("arena", "heap") or k <= buffer.last,
            "{} is read after it is freed",
            root,
        )
        return buffer

    def step(self, k: int, step: Step) -> None:
        _require(
            not (self.committed and step.fallible), "a step can fail after shared state is written"
        )
        readers: dict[Buffer | None, list[tuple[Apply, int]]] = {}
        if step.kind == "learn":
            self.read(step.reads[0], k)
        made: set[Variable] = set()
        for node in step.nodes if step.kind != "require" else ():
            for position, x in enumerate(
                node.inputs if step.kind == "python" else node.op.operands(node)
            ):
                if self.root(x) not in made:
                    readers.setdefault(self.read(x, k), []).append((node, position))
            made.update(node.outputs)
        written: dict[Buffer, Variable] = {}
        for value in step.writes:
            _require(value in made, "{} is stored by a step that does not compute it", value)
            buffer, whole = self.plan.homes[value], self.plan.parts.get(value)
            self.may_write(buffer, value, k, step)
            if step.kind == "join":
                _require(set(readers) == {buffer}, "the parts of {} are not in its buffer", value)
            elif whole is not None:
                _require(
                    buffer not in readers, "{} is a part of a join over a buffer in use", value
                )
                others = self.holds.get(buffer, set())
                if others and self.plan.parts.get(next(iter(others))) is whole:
                    others.add(value)
                    continue
            elif buffer in written:
                chained = type(value.op) is Scatter and value.args[0] is written[buffer]
                _require(chained, "two writers of one buffer, one of them {}", value)
            elif buffer in readers:
                _require(
                    self.overlaps_safely(value, step, readers[buffer]),
                    "{} overwrites what its own step reads",
                    value,
                )
            written[buffer] = value
            self.holds[buffer] = {value}

    def may_write(self, buffer: Buffer, value: Variable, k: int, step: Step) -> None:
        guarded = buffer in self.protected or buffer.kind == "constant"
        _require(not guarded, "{} overwrites a protected input", value)
        if buffer in self.states and self.plan.contract.transactional:
            early = k < self.plan.commit or step.fallible
            _require(not early, "{} is written to shared state before the commit point", value)
            self.committed = True
        elif buffer.kind in ("arena", "heap"):
            _require(
                buffer.first <= k <= buffer.last, "{} is written outside its buffer's life", value
            )
            late = self.committed and buffer.kind == "heap" and buffer.first == k > self.plan.commit
            _require(not late, "{} is allocated after shared state is written", value)

    def overlaps_safely(
        self, value: Variable, step: Step, readers: list[tuple[Apply, int]]
    ) -> bool:
        plan, node = self.plan, value.node
        if step.kind == "loop":
            return readers == [(node, 1 + value.index)] and value.index < node.op.n_states
        if step.kind != "kernel":
            allowed = getattr(node.op, "may_overwrite", {}).get(value.index, ())
            return len(readers) == 1 and readers[0][1] in allowed
        space, layout = plan.spaces[node], plan.layouts[value]
        if space.results is None:
            if type(node.op) not in (Scatter, SetSlice) or (node, 0) not in readers:
                return False
            readers = [reader for reader in readers if reader != (node, 0)]
            if type(node.op) is Scatter:
                return not readers
            layout = layout.sliced(node.op.runs(node))
        if not step.domain:
            return True
        roles = space.roles if space.results is None else space.results[value.index]
        target = [(role, stride) for role, stride in zip(roles, layout.strides) if role != ~1]
        for reader, position in readers:
            taken, source = (
                plan.spaces[reader].operands[position],
                plan.layouts[reader.inputs[position]],
            )
            if taken is None or source.offset != layout.offset:
                return False
            if [
                (role, stride) for role, stride in zip(taken, source.strides) if role != ~1
            ] != target:
                return False
        return True

    def outputs(self) -> None:
        plan, contract = self.plan, self.plan.contract
        seen: set[Buffer | None] = set()
        for position, output in enumerate(plan.graph.outputs):
            buffer = self.read(output, len(plan.steps))
            _require(
                buffer is not None and buffer not in seen,
                "the output {} has no memory of its own",
                output,
            )
            seen.add(buffer)
            if position in contract.updates:
                own = plan.homes[plan.graph.inputs[contract.updates[position]]]
                fine = buffer is own or (buffer is not None and buffer.kind != "input")
            else:
                fine = position in contract.borrowed or (
                    buffer not in self.protected and buffer not in self.states
                )
            _require(fine, "the output {} aliases an input", output)


def _check_arena(plan: Plan) -> None:
    buffers = dict.fromkeys([*plan.homes.values(), *(s.scratch for s in plan.steps if s.scratch)])
    events = [
        (when, leaving, buffer.offset, buffer.offset + buffer.size)
        for buffer in buffers
        if buffer.kind == "arena" and isinstance(buffer.size, int) and buffer.size
        for when, leaving in ((buffer.first, False), (buffer.last, True))
    ]
    live: list[tuple[int, int]] = []
    for _, leaving, start, stop in sorted(events):
        at = bisect_left(live, (start, stop))
        if leaving:
            del live[at]
            continue
        apart = (at == 0 or live[at - 1][1] <= start) and (at == len(live) or stop <= live[at][0])
        _require(apart and stop <= plan.arena, "two live buffers overlap in the arena")
        insort(live, (start, stop))
