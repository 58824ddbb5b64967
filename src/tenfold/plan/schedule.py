"""Kernels, formed in the order in which they run, so that they cannot form a cycle.

List scheduling: run what is ready and small, open a kernel on the smallest domain that has ready
work, absorb all that fits, close it. Putting the large domains last lets value and gradient meet
in one pass over the data. The cost is O(n log n) in the number of nodes.
"""

from __future__ import annotations

from collections import Counter
from heapq import heappop, heappush
from math import prod

from tenfold import tuning
from tenfold.graph.lengths import Lengths
from tenfold.graph.nodes import Variable
from tenfold.ops.parts import writes_little
from tenfold.plan.access import place_of
from tenfold.plan.data import JoinStep, LearnStep, RequireStep, Stage
from tenfold.plan.tasks import Task, Tasks

# Ranks, of which the lowest that is ready runs next. A kernel with loops adds its turns.
_BOOKKEEPING, _SCALARS, _LONE_STEP, _LOOPS = range(4)


def schedule(tasks: Tasks, budget: int) -> list[list[Task]]:
    """The groups of tasks, in order. A kernel closes once it holds `budget` scalar operations."""
    scheduler = _Scheduler(tasks, budget)
    groups = scheduler.run()
    if not budget:
        return groups
    # What was put ahead of a write in place stays ahead of it.
    bases = set(scheduler.bases.values())
    pinned = {
        task
        for task in tasks.needed
        if not bases.isdisjoint(task.roots) or (tasks.states and task.work.fallible)
    }
    return _sunk(groups, pinned, budget)


class _Scheduler:
    def __init__(self, tasks: Tasks, budget: int) -> None:
        self.tasks, self.budget = tasks, budget
        self.waiting = {task: len(task.before) for task in tasks.needed}
        self.ready: dict[Lengths, list[tuple[int, Task]]] = {}
        self.queue: list[tuple[int, int, Task]] = []  # by rank, then order; may hold done tasks
        self.done: set[Task] = set()
        self.risks = sum(task.work.fallible for task in tasks.needed)  # that are still to come
        self.unread = Counter(root for task in tasks.needed for root in task.roots)  # likewise
        # The array that a task could write in place, if only its other readers came first.
        self.bases: dict[Task, Variable] = {}
        for task in tasks.needed:
            if isinstance(task.work, Stage) and task.work.space.changes_base:
                base = tasks.layouts.root(task.work.reads[0])
                if not base.fixed:
                    self.bases[task] = base
        # Writers that would rather come after those, or under None after all that can fail.
        self.held: dict[Variable | None, list[Task]] = {}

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
            if task.domain is not None:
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
        base = self.bases.get(task)
        if base in self.tasks.states and self.risks:
            self.held.setdefault(None, []).append(task)
        elif base is not None and self.is_wanted(base, task):
            self.held.setdefault(base, []).append(task)
        else:
            self.enqueue(task)

    def is_wanted(self, base: Variable, writer: Task) -> bool:
        return self.unread[base] > writer.roots.count(base)

    def enqueue(self, task: Task) -> None:
        if task.domain is not None:
            heappush(self.ready.setdefault(task.domain, []), (task.order, task))
            sizes = [n if type(n) is int else tuning.UNKNOWN_LENGTH_IN_ORDER for n in task.domain]
            rank = _LOOPS + prod(sizes) if sizes else _SCALARS
        elif isinstance(task.work, RequireStep | LearnStep | JoinStep):
            rank = _BOOKKEEPING
        else:
            rank = _LONE_STEP
        heappush(self.queue, (rank, task.order, task))

    def finish(self, task: Task) -> list[Task]:
        """Mark a task done, and give those that it was the last to hold up."""
        self.done.add(task)
        self.risks -= task.work.fallible
        freed = []
        for root in task.roots:
            self.unread[root] -= 1
            if root in self.held and not self.is_wanted(root, self.held[root][0]):
                freed += self.held.pop(root)
        for follower in task.after:
            self.waiting[follower] -= 1
            if not self.waiting[follower]:
                freed.append(follower)
        return freed

    def kernel(self, domain: Lengths) -> list[Task]:
        ready = self.ready[domain]
        members: dict[Task, None] = {}
        later, cost, risky = [], 0, False
        readers: dict[Variable, list[Task]] = {}
        while ready and (not members or cost < self.budget):
            task = heappop(ready)[1]
            members[task] = None
            cost += _size(task)
            risky |= task.work.fallible
            for root in task.roots if domain else ():  # with no loop, loads come before stores
                readers.setdefault(root, []).append(task)
            for follower in self.finish(task):
                links = [fuses for t, fuses in follower.before.items() if t in members]
                base = self.bases.get(follower)
                too_early = risky and base in self.tasks.states
                if base in readers and not too_early:
                    too_early = self.would_copy(follower, readers[base], risky)
                if follower.domain == domain and links and all(links) and not too_early:
                    self.offer(follower)
                else:
                    later.append(follower)
        for follower in later:
            self.offer(follower)
        return list(members)

    def would_copy(self, writer: Task, readers: list[Task], risky: bool) -> bool:
        """Whether sharing a loop with these readers of its base costs a little write a copy."""
        stage, base, layouts = writer.work, self.bases[writer], self.tasks.layouts
        assert isinstance(stage, Stage), "only a stage has a base"
        if not writes_little(stage.node) or not (base.owner or base in self.tasks.writable):
            return False
        if risky or stage.space.first_index is not None:
            return True
        region = layouts[stage.reads[0]].sliced(stage.node.op.runs(stage.node))
        stages = (task.work for task in readers if isinstance(task.work, Stage))
        loads = (pair for one in stages for pair in zip(one.reads, one.space.operands))
        return any(
            roles is None or place_of(layouts[x], roles) != place_of(region, stage.space.roles)
            for x, roles in loads
            if layouts.root(x) is base
        )


def _size(task: Task) -> int:
    return task.work.space.size if isinstance(task.work, Stage) else 0


def _sunk(groups: list[list[Task]], pinned: set[Task], budget: int) -> list[list[Task]]:
    """Move work that a kernel took on early, and would only store, to the kernel that reads it."""
    place = {task: k for k, group in enumerate(groups) for task in group}
    sizes = [sum(map(_size, group)) for group in groups]
    for k, group in reversed(list(enumerate(groups))):
        targets: dict[Task, int] = {}
        for task in reversed(group) if group[0].domain else ():
            readers = [targets.get(t, place[t]) for t in task.after]
            first = min(readers) if readers else k
            has_room = len(groups[first]) < budget and sizes[first] < tuning.OVERFILL * budget
            fits = first > k and has_room and task not in pinned
            if fits and all(t.before[task] for t, at in zip(task.after, readers) if at == first):
                targets[task] = first
        # What reads a value that stays would turn one store into as many or more, so it stays too;
        # and then so must all that it reads.
        for task in group:
            if task in targets and any(place[t] == k and t not in targets for t in task.before):
                del targets[task]
        for task in reversed(group):
            if task in targets and any(place[t] == k and t not in targets for t in task.after):
                del targets[task]
        groups[k] = [task for task in group if task not in targets]
        for task, first in targets.items():
            place[task] = first
            groups[first].append(task)
            sizes[first] += _size(task)
            sizes[k] -= _size(task)
    return [sorted(group, key=lambda task: task.order) for group in groups if group]
