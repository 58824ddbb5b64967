"""Kernels, formed in the order in which they run, so that they cannot form a cycle.

List scheduling: run what is ready and small, open a kernel on the smallest domain that has ready
work, absorb all that fits, close it. Putting the large domains last lets value and gradient meet
in one pass over the data. The cost is O(n log n) in the number of nodes.
"""

from __future__ import annotations

from heapq import heappop, heappush
from math import prod

from tenfold.graph.lengths import Lengths
from tenfold.graph.nodes import Variable
from tenfold.ops.gather import Scatter
from tenfold.ops.slicing import SetSlice
from tenfold.plan.spaces import tile_shape
from tenfold.plan.tasks import Task, Tasks, operands

_UNKNOWN_LENGTH = 10_000  # for ranking domains


def schedule(tasks: Tasks, fusion: bool, budget: int) -> list[list[Task]]:
    """The groups of tasks, in order. A kernel closes once it holds `budget` scalar operations."""
    scheduler = _Scheduler(tasks, budget if fusion else 0)
    groups = scheduler.run()
    # What was put ahead of a write in place stays ahead of it.
    pinned = {t for t, roots in scheduler.roots.items() if not scheduler.bases.isdisjoint(roots)}
    pinned.update(task for task in tasks.needed if task.fallible and tasks.states)
    return _sunk(groups, pinned, budget) if fusion else groups


def _cost(task: Task, tasks: Tasks) -> int:
    assert task.node is not None
    return prod(tile_shape(tasks.copier.spaces[task.node].roles))


class _Scheduler:
    def __init__(self, tasks: Tasks, budget: int) -> None:
        self.tasks = tasks
        self.budget = budget
        self.waiting = {task: len(task.before) for task in tasks.needed}
        self.ready: dict[Lengths, list[tuple[int, Task]]] = {}
        self.queue: list[tuple[int, int, Task]] = []  # by rank, then order; may hold done tasks
        self.done: set[Task] = set()
        self.unread: dict[Variable, int] = {}  # for each root, how many reads are still to come
        # Writers that would rather come after those, or under None after all that can fail.
        self.held: dict[Variable | None, list[Task]] = {}
        self.risks = sum(task.fallible for task in tasks.needed)
        self.bases: set[Variable] = set()
        self.roots = {task: self._roots(task) for task in tasks.needed}
        for roots in self.roots.values():
            for root in roots:
                self.unread[root] = self.unread.get(root, 0) + 1

    def _roots(self, task: Task) -> list[Variable]:
        if task.node is None or task.kind in ("require", "done"):
            return []
        layouts = self.tasks.copier.layouts
        return [layouts[x].root for x in operands(task.node, task.kind)]

    def run(self) -> list[list[Task]]:
        for task in self.tasks.needed:
            if not task.before:
                self.offer(task)
        groups = []
        while self.queue or self.held:
            if not self.queue:  # the other readers wait on this writer, so it must copy
                for task in self.held.pop(next(iter(self.held))):
                    self.enqueue(task)
            task = heappop(self.queue)[2]
            if task in self.done:
                continue
            if task.kind == "kernel":
                groups.append(self.kernel(task.domain))
            else:
                groups.append([task])
                for follower in self.finish(task):
                    self.offer(follower)
            if not self.risks:
                for task in self.held.pop(None, ()):
                    self.offer(task)
        return groups

    def offer(self, task: Task) -> None:
        base = self.base(task)
        if base in self.tasks.states and self.risks:
            self.held.setdefault(None, []).append(task)
        elif base is not None and self.is_wanted(base, task):
            self.held.setdefault(base, []).append(task)
        else:
            self.enqueue(task)

    def is_wanted(self, base: Variable, writer: Task) -> bool:
        return self.unread[base] > self.roots[writer].count(base)

    def base(self, task: Task) -> Variable | None:
        """The array that the task could write in place, if only its other readers came first."""
        node = task.node
        if node is None or task.kind != "kernel" or type(node.op) not in (Scatter, SetSlice):
            return None
        base = self.roots[task][0]
        if self.tasks.copier.spaces[node].results is not None or base.fixed:
            return None
        self.bases.add(base)
        return base

    def enqueue(self, task: Task) -> None:
        if task.kind == "kernel":
            heappush(self.ready.setdefault(task.domain, []), (task.order, task))
            size = prod(n if type(n) is int else _UNKNOWN_LENGTH for n in task.domain)
            rank = 3 + size if task.domain else 1
        else:
            rank = 0 if task.kind in ("require", "learn", "done", "join") else 2
        heappush(self.queue, (rank, task.order, task))

    def finish(self, task: Task) -> list[Task]:
        """Mark a task done, and give those that it was the last to hold up."""
        self.done.add(task)
        self.risks -= task.fallible
        freed = []
        for root in self.roots[task]:
            self.unread[root] -= 1
            if root in self.held and not self.is_wanted(root, self.held[root][0]):
                freed += self.held.pop(root)
        for follower in task.after:
            self.waiting[follower] -= 1
            if not self.waiting[follower]:
                freed.append(follower)
        return freed

    def commits(self, task: Task) -> bool:
        return self.base(task) in self.tasks.states

    def kernel(self, domain: Lengths) -> list[Task]:
        ready = self.ready[domain]
        members: dict[Task, None] = {}
        later, cost, risky = [], 0, False
        while ready and (not members or cost < self.budget):
            task = heappop(ready)[1]
            members[task] = None
            cost += _cost(task, self.tasks)
            risky |= task.fallible
            for follower in self.finish(task):
                fits = follower.kind == "kernel" and follower.domain == domain
                links = [fuses for t, fuses in follower.before.items() if t in members]
                if fits and links and all(links) and not (risky and self.commits(follower)):
                    self.offer(follower)
                else:
                    later.append(follower)
        for follower in later:
            self.offer(follower)
        return list(members)


def _sunk(groups: list[list[Task]], pinned: set[Task], budget: int) -> list[list[Task]]:
    """Move work that a kernel took on early, and would only store, to the kernel that reads it."""
    place = {task: k for k, group in enumerate(groups) for task in group}
    for k in reversed(range(len(groups))):
        group = groups[k]
        if group[0].kind != "kernel" or not group[0].domain:
            continue
        targets: dict[Task, int] = {}
        for task in reversed(group):
            first = min((targets.get(t, place[t]) for t in task.after), default=k)
            readers = [t for t in task.after if targets.get(t, place[t]) == first]
            fits = first > k and len(groups[first]) < budget and task not in pinned
            if fits and all(t.before[task] for t in readers):
                targets[task] = first
        # What reads a value that stays would turn one store into as many or more, so it stays too;
        # and then so must all that it reads.
        for task in group:
            if any(place[t] == k and t not in targets for t in task.before):
                targets.pop(task, None)
        for task in reversed(group):
            if any(place[t] == k and t not in targets for t in task.after):
                targets.pop(task, None)
        if targets:
            groups[k] = [task for task in group if task not in targets]
            for task, first in targets.items():
                place[task] = first
                groups[first].append(task)
    return [sorted(group, key=lambda task: task.order) for group in groups if group]
