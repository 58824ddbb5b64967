"""The work that a graph needs, and what each piece must wait for.

Views are no work: their readers address memory through them. Lengths and requirements are tasks of
their own, so that nothing runs before what it assumes has been checked.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Dim, Length, Lengths, Requirement, Symbol, symbols
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.gather import Scatter
from tenfold.ops.shape import AxisLength
from tenfold.plan.copies import Copier
from tenfold.plan.layout import is_view
from tenfold.plan.spaces import Roles, through


@dataclass(eq=False, slots=True)
class Task:
    """A node, a requirement or a length to learn.

    Attributes:
        before: The tasks that it waits for, each with whether the two can share a kernel.
    """

    kind: str
    node: Apply | None
    order: int
    domain: Lengths = ()
    requirement: Requirement | None = None
    learned: Variable | None = None
    fallible: bool = False
    before: dict[Task, bool] = field(default_factory=dict)
    after: list[Task] = field(default_factory=list)


def operands(node: Apply, kind: str) -> Sequence[Variable]:
    return node.inputs if kind == "python" else node.op.operands(node)


class Tasks:
    """The tasks that the outputs and checks of a graph need, in an order in which they can run."""

    def __init__(self, graph: Graph, copier: Copier) -> None:
        self.copier = copier
        self.producers: dict[Apply, Task] = {}
        self._all: list[Task] = []
        self._others: dict[object, Task] = {}
        self._roles: dict[Variable, Roles | None] = {}
        self._assumed: dict[Variable, list[Task]] = {}  # what must precede a read through a view
        self._equal: dict[Length, Length] = {}
        self._clients = graph.clients
        contract = copier.contract
        # The inputs that may be written only once nothing more can fail.
        self.states = {graph.inputs[k] for k in contract.updates.values() if contract.transactional}
        for node in graph.nodes:
            for need in node.requirements:
                self._merge(need)
        for node in graph.nodes:
            self._add(node)
        roots = [task for x in (*graph.checks, *graph.outputs) for task in self._sources(x)]
        self.needed = self._live(roots)

    def canonical(self, length: Length) -> Length:
        """One of the lengths that the checks at entry prove equal to this one."""
        while type(length) is Dim and length in self._equal:
            length = self._equal[length]
        return length

    def _merge(self, need: Requirement) -> None:
        at_entry = all(s.variable.owner is None for side in need[0:3:2] for s in symbols(side))
        left, right = self.canonical(need.left), self.canonical(need.right)
        if (
            need.relation == "=="
            and at_entry
            and type(left) is Dim is type(right)
            and left != right
        ):
            self._equal[right] = left

    def _task(self, kind: str, node: Apply | None, waits: Iterable[Task]) -> Task:
        task = Task(kind, node, len(self._all), before=dict.fromkeys(waits, False))
        self._all.append(task)
        return task

    def _sources(self, variable: Variable) -> list[Task]:
        """What must have run for a value to be read."""
        owner = self.copier.layouts[variable].root.owner
        return self._assumed.get(variable, []) + ([self.producers[owner]] if owner else [])

    def _knowing(self, lengths: Iterable[Length], node: Apply) -> list[Task]:
        waits = []
        for symbol in [s for length in lengths if type(length) is Dim for s in symbols(length)]:
            if symbol.axis is None:
                waits.append(self._learn(symbol))
            elif symbol.variable.owner not in (None, node):
                waits.append(self.producers[symbol.variable.owner])
        return waits

    def _learn(self, symbol: Symbol) -> Task:
        if symbol not in self._others:
            task = self._others[symbol] = self._task("learn", None, self._sources(symbol.variable))
            task.learned = symbol.variable
        return self._others[symbol]

    def _require(self, need: Requirement, node: Apply) -> Task:
        if need[:3] not in self._others:
            task = self._task("require", node, self._knowing(need[0:3:2], node))
            self._others[need[:3]], task.requirement, task.fallible = task, need, True
        return self._others[need[:3]]

    def _add(self, node: Apply) -> None:
        kind, output = self.copier.kinds[node], node.outputs[0]
        read = operands(node, kind)
        lengths = [n for x in node.outputs for n in x.lengths]
        if type(node.op) is AxisLength:
            lengths.append(node.inputs[0].lengths[node.op.axis])
        else:
            lengths += [x.as_length for x in node.inputs[len(read) :]]
        waits = [self._require(need, node) for need in node.requirements]
        waits += self._knowing(lengths, node)
        if kind == "view":
            source = node.inputs[0]
            if waits or source in self._assumed:
                self._assumed[output] = list(dict.fromkeys(waits + self._assumed.get(source, [])))
            roles = self._roles.get(source)
            self._roles[output] = None if roles is None else through(node, roles)
            return
        if kind == "join":  # its parts write into its memory, so they need its lengths
            for part in node.inputs:
                task = self.producers[part.node]
                task.before.update(dict.fromkeys(waits, False))
        task = self.producers[node] = self._task(kind if kind != "require" else "done", node, waits)
        if kind in ("kernel", "routine"):
            task.fallible = self.copier.abilities.fallible(node, kind)
        else:
            task.fallible = kind not in ("require", "join")
        space = self.copier.spaces.get(node)
        if space:
            task.domain = tuple(map(self.canonical, space.domain)) if self._equal else space.domain
            self._roles.update(zip(node.outputs, space.results or ()))
        for position, variable in enumerate(read):
            task.before.update(dict.fromkeys(self._assumed.get(variable, ()), False))
            root = self.copier.layouts[variable].root if is_view(variable) else variable
            if root.owner is not None:
                source_task = self.producers[root.owner]
                fuses = (
                    space is not None
                    and source_task.kind == "kernel"
                    and source_task.domain == task.domain
                    and self._passes(node, position, space.operands[position])
                )
                task.before[source_task] = fuses and task.before.get(source_task, True)

    def _passes(self, node: Apply, position: int, roles: Roles | None) -> bool:
        variable = node.inputs[position]
        if roles is not None:
            return self._roles.get(variable) == roles
        # Additions by index commute, so a chain of them into one array can share a pass.
        adds = node.op == variable.op == Scatter(True) and position == 0
        return (
            adds
            and self.copier.spaces[variable.node].results is None
            and len(self._clients[variable]) == 1
        )

    def _live(self, roots: list[Task]) -> list[Task]:
        # A merged domain leans on its requirement, so those at entry always run.
        roots += [t for t in self._all if t.kind == "require" and self._equal and _at_entry(t)]
        live = set(roots)
        while roots:
            for earlier in roots.pop().before:
                if earlier not in live:
                    live.add(earlier)
                    roots.append(earlier)
        needed = [task for task in self._all if task in live]
        for task in needed:
            for earlier in task.before:
                earlier.after.append(task)
        return needed


def _at_entry(task: Task) -> bool:
    return all(earlier.kind == "learn" and not earlier.before for earlier in task.before)
