"""The proof, made on every compile, that a plan computes its graph.

It shares no decision with the planner. It steps through the plan, tracks which nodes have run and
which value each buffer holds, and requires that:

- a node runs once, after its requirements are tested and its lengths are known; every check runs;
- each stage of a kernel has the kernel's loops, and takes from an earlier stage only the elements
  that this has finished in the same turn;
- each other read finds the value that the graph names, through any views;
- no step writes a buffer twice, or writes one that it reads, unless its op allows just that;
- constants, arguments and shared values that are not updated are never written;
- shared state is written only from the commit point on, after which nothing can fail;
- each output is in place at the end, in memory that is no other output's and no argument's;
- buffers are in use only within their lifetimes, during which they overlap no other in the arena.

An inner plan is checked once, when it is made. The cost is linear, but for one sort of the arena.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence

from tenfold.graph.lengths import Dim, Length, symbols
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.gather import Scatter
from tenfold.ops.shape import Require
from tenfold.plan import data
from tenfold.plan.data import KernelStep, Plan, Stage, Step
from tenfold.plan.layout import Layout, is_view
from tenfold.plan.memory import ArenaBuffer, Buffer, ConstantBuffer, HeapBuffer, InputBuffer
from tenfold.plan.roles import UNIT, Role, Roles

Read = tuple[Apply, int]  # a node, and the position of one of its inputs


class BadPlan(AssertionError):
    """The planner made a plan that would not compute its graph: a fault in Tenfold."""


def check_plan(plan: Plan) -> None:
    order, memory = _OrderProof(plan), _MemoryProof(plan)
    for k, step in enumerate(plan.steps):
        memory.step(k, step, order.step(step))
    order.end()
    memory.end()
    _check_arena(plan)


def _require(holds: bool, problem: str, variable: Variable | None = None) -> None:
    if not holds:
        where = f" (at {variable.owner.origin})" if variable is not None and variable.owner else ""
        raise BadPlan(problem.format(variable) + where)


def _strides(layout: Layout, roles: Roles) -> list[tuple[Role, Length]]:
    return [(role, stride) for role, stride in zip(roles, layout.strides) if role != UNIT]


class _OrderProof:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.reached: set[Apply] = set()
        self.tested: set[tuple[Length, str, Length]] = set()
        self.learned: set[Variable] = set()
        self.equal: dict[Length, Length] = {}  # by the tests so far, towards one of each class

    def step(self, step: Step) -> list[Read]:
        """Pass a step, and give its reads of memory."""
        match step:
            case data.RequireStep(requirement=(left, relation, right, _)):
                self.know((left, right), step.node)
                self.tested.add((left, relation, right))
                left, right = self.representative(left), self.representative(right)
                if relation == "==" and left != right:
                    self.equal[left] = right
                return []
            case data.LearnStep(reads=[value]):
                self.source(value)
                self.learned.add(value)
                return []
            case KernelStep():
                return self.kernel(step)
        node = step.node
        self.reach(node)
        operands = node.inputs if isinstance(step, data.PythonStep) else node.op.operands(node)
        for x in operands:
            self.source(x)
        return [(node, position) for position in range(len(operands))]

    def representative(self, length: Length) -> Length:
        while length in self.equal:
            length = self.equal[length]
        return length

    def know(self, lengths: Sequence[Length], node: Apply) -> None:
        for length in lengths:
            for value, axis in symbols(length) if type(length) is Dim else ():
                made = value.owner in (None, node) or value.owner in self.reached
                known = value in self.learned if axis is None else made
                _require(known, "a length is taken from {} before it is known", value)

    def reach(self, node: Apply) -> None:
        output = node.outputs[0]
        _require(node not in self.reached, "{} is computed twice", output)
        for need in node.requirements:
            _require(need[:3] in self.tested, "{} comes before the test of its lengths", output)
        for x in node.outputs:
            self.know(x.lengths, node)
        self.reached.add(node)

    def source(self, value: Variable) -> Variable:
        """The root of a value that is read now. A view counts as run when it is first read."""
        view = value
        while is_view(view) and view.node not in self.reached:
            self.reach(view.node)
            self.know([self.plan.layouts[view].offset], view.node)
            view = view.args[0]
        return self.plan.layouts.root(value)

    def kernel(self, step: KernelStep) -> list[Read]:
        reads, domain = [], [*map(self.representative, step.domain)]
        earlier: dict[Apply | None, Stage] = {}
        for stage in step.stages:
            node, own = stage.node, stage.space.domain
            self.reach(node)
            if own != step.domain:
                fits = [*map(self.representative, own)] == domain
                _require(fits, "{} needs other loops than its kernel has", node.outputs[0])
            for position, x in enumerate(node.op.operands(node)):
                root = self.source(x)
                if root.owner in earlier:
                    passes = self.passes(earlier[root.owner], root, stage, position)
                    _require(passes, "a kernel reads elements of {} that it has not made", root)
                elif not isinstance(root, Constant):
                    reads.append((node, position))
            earlier[node] = stage
        return reads

    def passes(self, maker: Stage, root: Variable, reader: Stage, position: int) -> bool:
        """Whether each loop moves the reader through the root as it moves the maker."""
        x, wanted = reader.node.inputs[position], reader.space.operands[position]
        if maker.space.results is None or wanted is None:  # only additions by index commute
            chained = maker.node.op == reader.node.op == Scatter(True) and position == 0
            return chained and x is root and maker.space.results is None
        made = maker.space.results[root.index]
        if x is root:
            return wanted == made
        written, read = (
            {role: stride for role, stride in _strides(self.plan.layouts[v], at) if role.is_looped}
            for v, at in ((root, made), (x, wanted))
        )
        return written == read

    def end(self) -> None:
        for value in self.plan.graph.checks + self.plan.graph.outputs:
            owner = self.source(value).owner
            if owner and type(owner.op) is Require:
                tested = all(need[:3] in self.tested for need in owner.requirements)
                _require(tested, "{} is never tested", value)
            else:
                _require(owner is None or owner in self.reached, "{} is never computed", value)


class _MemoryProof:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        inputs = plan.graph.inputs
        self.holds: dict[Buffer, set[Variable]] = {plan.homes[x]: {x} for x in inputs}
        _require(len(self.holds) == len(inputs), "two inputs share a buffer")
        self.states = {plan.homes[inputs[k]] for k in plan.contract.updates.values()}
        mutable = {plan.homes[inputs[k]] for k in plan.contract.mutable}
        self.protected = set(self.holds) - self.states - mutable
        self.committed = False

    def read(self, variable: Variable, k: int) -> Buffer | None:
        root = self.plan.layouts.root(variable)
        buffer = self.plan.homes.get(root)
        if isinstance(root, Constant):
            return None
        found = buffer is not None and root in self.holds.get(buffer, ())
        _require(found, "{} is read when its buffer holds another value", root)
        if isinstance(buffer, ArenaBuffer | HeapBuffer):
            _require(k <= buffer.last, "{} is read after it is freed", root)
        return buffer

    def step(self, k: int, step: Step, reads: list[Read]) -> None:
        late = self.committed and step.fallible
        _require(not late, "a step can fail after shared state is written")
        if isinstance(step, data.LearnStep):
            self.read(step.reads[0], k)
        readers: dict[Buffer | None, list[Read]] = {}
        for node, position in reads:
            readers.setdefault(self.read(node.inputs[position], k), []).append((node, position))
        nodes = set(step.nodes)
        written: dict[Buffer, Variable] = {}
        for value in step.writes:
            _require(value.owner in nodes, "{} is stored by a step that does not make it", value)
            buffer, whole = self.plan.homes[value], self.plan.parts.get(value)
            self.may_write(buffer, value, k, step)
            if isinstance(step, data.JoinStep):
                _require(set(readers) == {buffer}, "the parts of {} are not in its buffer", value)
            elif whole is not None:
                _require(buffer not in readers, "{} is joined over a buffer in use", value)
                others = self.holds.get(buffer, set())
                if others and self.plan.parts.get(next(iter(others))) is whole:
                    others.add(value)
                    continue
            elif buffer in written:
                chained = type(value.op) is Scatter and value.args[0] is written[buffer]
                _require(chained, "two writers of one buffer, one of them {}", value)
            elif buffer in readers:
                safe = self.overlaps_safely(value, step, readers[buffer])
                _require(safe, "{} overwrites what its own step reads", value)
            written[buffer] = value
            self.holds[buffer] = {value}

    def may_write(self, buffer: Buffer, value: Variable, k: int, step: Step) -> None:
        guarded = buffer in self.protected or isinstance(buffer, ConstantBuffer)
        _require(not guarded, "{} overwrites a protected input", value)
        if buffer in self.states and self.plan.contract.transactional:
            early = k < self.plan.commit or step.fallible
            _require(not early, "{} is written to shared state before the commit point", value)
            self.committed = True
        elif isinstance(buffer, ArenaBuffer | HeapBuffer):
            alive = buffer.first <= k <= buffer.last
            _require(alive, "{} is written outside its buffer's life", value)
            born = isinstance(buffer, HeapBuffer) and buffer.first == k > self.plan.commit
            _require(not (born and self.committed), "{} is allocated after the commit", value)

    def overlaps_safely(self, value: Variable, step: Step, readers: list[Read]) -> bool:
        plan, node = self.plan, value.node
        if isinstance(step, data.LoopStep):
            return readers == [(node, 1 + value.index)] and value.index < node.op.n_states
        if not isinstance(step, KernelStep):
            allowed = getattr(node.op, "may_overwrite", {}).get(value.index, ())
            return len(readers) == 1 and readers[0][1] in allowed
        space, target = plan.spaces[node], plan.layouts[value]
        if space.results is None:
            if not space.changes_base or (node, 0) not in readers:
                return False
            readers = [reader for reader in readers if reader != (node, 0)]
            if type(node.op) is Scatter:  # with no loop, loads come first
                return not (readers and step.domain)
            target = target.sliced(node.op.runs(node))
        roles = space.roles if space.results is None else space.results[value.index]
        for reader, position in readers if step.domain else ():  # with no loop, loads come first
            taken = plan.spaces[reader].operands[position]
            source = plan.layouts[reader.inputs[position]]
            if taken is None or source.offset != target.offset:
                return False
            if _strides(source, taken) != _strides(target, roles):
                return False
        return True

    def end(self) -> None:
        plan, contract = self.plan, self.plan.contract
        seen: set[Buffer | None] = {None}
        for position, output in enumerate(plan.graph.outputs):
            buffer = self.read(output, len(plan.steps))
            _require(buffer not in seen, "the output {} has no memory of its own", output)
            seen.add(buffer)
            if position in contract.updates:
                own = plan.homes[plan.graph.inputs[contract.updates[position]]]
                fine = buffer is own or not isinstance(buffer, InputBuffer)
            else:
                foreign = buffer in self.protected or buffer in self.states
                fine = position in contract.borrowed or not foreign
            _require(fine, "the output {} aliases an input", output)


def _check_arena(plan: Plan) -> None:
    events = [
        (when, leaving, buffer.offset, buffer.offset + buffer.size)
        for buffer in plan.buffers
        if isinstance(buffer, ArenaBuffer) and buffer.size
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
