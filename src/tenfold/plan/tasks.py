"""The work that a graph needs, and what each piece must wait for.

Views are no work: their readers address memory through them. Lengths and requirements are tasks of
their own, so that nothing runs before what it assumes has been checked. The cost is linear.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from tenfold.graph.lengths import Dim, Length, Lengths, Requirement, Symbol, symbols
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.gather import Scatter
from tenfold.ops.shape import AxisLength
from tenfold.plan.copies import Copier
from tenfold.plan.data import JoinStep, LearnStep, LoneStep, RequireStep, Stage
from tenfold.plan.layout import is_view
from tenfold.plan.roles import Roles, through


@dataclass(eq=False, slots=True)
class Task:
    """A stage of some kernel, or a step.

    Attributes:
        before: The tasks that it waits for, each with whether the two can share a kernel.
        domain: The loops of a stage, in canonical lengths. A step has None.
        roots: The values whose memory its node reads, once for each read. Constants are left out.
    """

    work: Stage | LoneStep | RequireStep | LearnStep
    order: int
    before: dict[Task, bool]
    domain: Lengths | None = None
    roots: list[Variable] = field(default_factory=list)
    after: list[Task] = field(default_factory=list)


class Tasks:
    """The tasks that the outputs and checks of a graph need, in an order in which they can run."""

    def __init__(self, copier: Copier) -> None:
        graph, contract = copier.graph, copier.contract
        self.graph, self.layouts = graph, copier.layouts
        # The inputs that may be written only once nothing more can fail.
        self.states = {graph.inputs[k] for k in contract.updates.values() if contract.transactional}
        self.writable = {graph.inputs[k] for k in (*contract.updates.values(), *contract.mutable)}
        self._all: list[Task] = []
        self._producers: dict[Apply | None, Task] = {}
        self._others: dict[object, Task] = {}
        self._roles: dict[Variable, Roles | None] = {}  # of the values that can be in registers
        self._assumed: dict[Variable, list[Task]] = {}  # what must precede a value with no task
        self._equal: dict[Length, Length] = {}
        for node in graph.nodes:
            for need in node.requirements:
                self._merge(need)
        for node in graph.nodes:
            self._add(node, copier.work[node])
        wanted = graph.checks + graph.outputs
        self.needed = self._live([task for x in wanted for task in self._sources(x)])

    def canonical(self, length: Length) -> Length:
        """One of the lengths that the checks at entry prove equal to this one."""
        while type(length) is Dim and length in self._equal:
            length = self._equal[length]
        return length

    def _merge(self, need: Requirement) -> None:
        left, right = self.canonical(need.left), self.canonical(need.right)
        mergeable = need.relation == "==" and type(left) is type(right) is Dim and left != right
        if mergeable and _is_at_entry(need):
            self._equal[right] = left

    def _task(self, work: Stage | LoneStep | RequireStep | LearnStep, waits: list[Task]) -> Task:
        task = Task(work, len(self._all), dict.fromkeys(waits, False))
        self._all.append(task)
        return task

    def _sources(self, variable: Variable) -> list[Task]:
        """What must have run for a value to be read."""
        producer = self._producers.get(self.layouts.root(variable).owner)
        return self._assumed.get(variable, []) + ([producer] if producer else [])

    def _knowing(self, lengths: Iterable[Length], node: Apply) -> list[Task]:
        waits = []
        for symbol in [s for length in lengths if type(length) is Dim for s in symbols(length)]:
            if symbol.axis is None:
                waits.append(self._learn(symbol))
            elif symbol.variable.owner not in (None, node):
                waits.append(self._producers[symbol.variable.owner])
        return waits

    def _learn(self, symbol: Symbol) -> Task:
        if symbol not in self._others:
            step = LearnStep([], reads=[symbol.variable], fallible=False)
            self._others[symbol] = self._task(step, self._sources(symbol.variable))
        return self._others[symbol]

    def _require(self, need: Requirement, node: Apply) -> Task:
        claim = need.left, need.relation, need.right
        if claim not in self._others:
            waits = self._knowing((need.left, need.right), node)
            self._others[claim] = self._task(RequireStep([node], need), waits)
        return self._others[claim]

    def _add(self, node: Apply, work: Stage | LoneStep | None) -> None:
        lengths = [n for x in node.outputs for n in x.lengths]
        if type(node.op) is AxisLength:
            lengths.append(node.inputs[0].lengths[node.op.axis])
        else:
            reads = work.reads if work else node.op.operands(node)
            lengths += [x.as_length for x in node.inputs[len(reads) :]]
        waits = [self._require(need, node) for need in node.requirements]
        waits += self._knowing(lengths, node)
        if work is None:
            self._add_without_code(node, waits)
            return
        task = self._producers[node] = self._task(work, waits)
        if isinstance(work, Stage):
            domain = work.space.domain
            task.domain = tuple(map(self.canonical, domain)) if self._equal else domain
            self._roles.update(zip(node.outputs, work.space.results or ()))
        elif isinstance(work, JoinStep):  # its parts write into its memory, so need its lengths
            for part in node.inputs:
                self._producers[part.node].before.update(dict.fromkeys(waits, False))
        for position, variable in enumerate(work.reads):
            if variable in self._assumed:
                task.before.update(dict.fromkeys(self._assumed[variable], False))
            root = self.layouts.root(variable)
            if not isinstance(root, Constant):
                task.roots.append(root)
            if source := self._producers.get(root.owner):
                fuses = source.domain == task.domain and self._passes(source, task, position)
                task.before[source] = fuses and task.before.get(source, True)

    def _add_without_code(self, node: Apply, waits: list[Task]) -> None:
        if is_view(node.out):
            waits += self._assumed.get(node.inputs[0], [])
            roles = self._roles.get(node.inputs[0])
            self._roles[node.out] = None if roles is None else through(node, roles)
        if waits:
            self._assumed[node.out] = list(dict.fromkeys(waits))

    def _passes(self, source: Task, task: Task, position: int) -> bool:
        """Whether an operand can pass between two tasks over one domain without memory."""
        earlier, stage = source.work, task.work
        if not (isinstance(earlier, Stage) and isinstance(stage, Stage)):
            return False
        variable, roles = stage.reads[position], stage.space.operands[position]
        if roles is not None:
            return self._roles.get(variable) == roles
        # Additions by index commute, so a chain of them into one array can share a pass.
        adds = stage.node.op == variable.op == Scatter(True)
        return adds and earlier.space.changes_base and len(self.graph.clients[variable]) == 1

    def _live(self, pending: list[Task]) -> list[Task]:
        if self._equal:  # a merged domain leans on its requirement, so those at entry always run
            tests = ((t, t.work) for t in self._all if isinstance(t.work, RequireStep))
            pending += [task for task, step in tests if _is_at_entry(step.requirement)]
        live = set(pending)
        while pending:
            for earlier in pending.pop().before:
                if earlier not in live:
                    live.add(earlier)
                    pending.append(earlier)
        needed = [task for task in self._all if task in live]
        for task in needed:
            for earlier in task.before:
                earlier.after.append(task)
        return needed


def _is_at_entry(need: Requirement) -> bool:
    return all(s.variable.owner is None for side in (need.left, need.right) for s in symbols(side))
