"""Teams of threads, the clock and the poll for interrupts, written in the loop IR.

A frame names the team that its call may use: the process's own, a chain's, or none. A team
has one job at a time. A caller that finds it busy runs its own chunks, so threads that call at once
never oversubscribe the machine. Workers start at the first job, spin briefly after each, and then
sleep. The caller takes chunks from the front and the workers from the back, so that repeated calls
find their data in the same caches.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tenfold import tuning
from tenfold.ir import frame as slots
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.native import system

# The words of a team's state: the threads wanted and started, whether a job is open, the workers
# asleep, the job, and whether the workers are to end. Then its counts of chunks, on cache lines
# apart, since threads contend there. Last come the handles of the workers.
WANTED, STARTED, BUSY, SLEEPERS, TASK, ARGUMENTS, STATUS, DISMISSED = range(8)
UNCLAIMED, BACK, DONE = 16, 17, 32
MUTEX, CONDITION, HANDLES = (48 + k * system.LOCK_WORDS for k in range(3))
MOST_THREADS = 1024


def _clock() -> Procedure:
    b = CodeBuilder("clock", exported=True)
    b.finish(system.nanoseconds(b))
    return b.function


def _poll(clock: Procedure) -> Procedure:
    """Run Python's signal handlers, now and then, if the call came from Python."""
    b = CodeBuilder("poll", ["ptr"], exported=True)
    (frame,) = b.parameters
    with b.when(b.load(frame, slots.POLLS, "int64").ne(0)):
        now, last = b.call(clock, []), b.load(frame, slots.LAST_POLL, "int64")
        with b.when(now - last > tuning.POLL_NANOSECONDS):
            b.store(frame, slots.LAST_POLL, now)
            with b.when(last.ne(0)):
                held = b.call("PyGILState_Ensure", [], "int32")
                raised = b.call("PyErr_CheckSignals", [], "int32")
                b.call("PyGILState_Release", [held])
                with b.when(raised.ne(0)):
                    b.store(frame, slots.STOPPING, b.value(slots.INTERRUPTED))
    b.finish(b.cast(b.load(frame, slots.STOPPING, "int64"), "int32"))  # so workers hear of it too
    return b.function


class _Pool:
    """A team's state, as the code being built sees it, and the steps of a job."""

    def __init__(self, base: Value) -> None:
        self.b: CodeBuilder = base.builder
        self.base = base

    def at(self, word: int) -> Value:
        return self.b.offset(self.base, word, "int64")

    def __getitem__(self, word: int) -> Value:
        return self.b.load(self.base, word, "int64")

    def __setitem__(self, word: int, value: Value | int) -> None:
        self.b.store(self.base, word, self.b.value(value))

    def add(self, word: int, amount: int) -> Value:
        return self.b.atomic("add", self.at(word), amount)

    def run(self, chunk: Value) -> None:
        """Run a chunk that has been claimed, unless another has failed."""
        b = self.b
        with b.when(self[STATUS].eq(0)):
            task, arguments = (b.load(self.base, word, "ptr") for word in (TASK, ARGUMENTS))
            self.report(b.call(task, [arguments, chunk], "int32"))
        self.add(DONE, 1)

    def report(self, status: Value) -> None:
        with self.b.when(status.ne(0)):
            self[STATUS] = self.b.cast(status, "int64")

    @contextmanager
    def locked(self) -> Iterator[None]:
        system.lock(self.b, self.at(MUTEX))
        yield
        system.unlock(self.b, self.at(MUTEX))

    @contextmanager
    def claims(self) -> Iterator[Value]:
        """A turn for each chunk claimed. The job stays open until that is done, so it is valid."""
        with self.b.loop(0) as loop:
            claimed = self.add(UNCLAIMED, -1) > 0
            with self.b.when(claimed):
                yield loop.index
            loop.next(until=~claimed)

    def post(self, worker: Procedure, task: Value, arguments: Value, count: Value) -> None:
        """Open a job, and start or wake the workers."""
        b = self.b
        with b.loop(self[STARTED], self[WANTED] - 1):
            handle = b.offset(self.at(HANDLES), self[STARTED], "int64")
            granted = system.start_thread(b, handle, worker, self.base)
            self[STARTED] = self[STARTED] + b.cast(granted, "int64")
        self[WANTED] = self[STARTED] + 1  # a team makes do with the threads that it is granted
        self[TASK], self[ARGUMENTS], self[BACK] = task, arguments, count
        self[STATUS] = self[DONE] = 0
        b.atomic("xchg", self.at(UNCLAIMED), count)
        with b.when(self.add(SLEEPERS, 0) > 0), self.locked():
            system.wake_all(b, self.at(CONDITION))


def _worker(clock: Procedure) -> Procedure:
    b = CodeBuilder("worker", ["ptr"], exported=True)
    state = _Pool(*b.parameters)
    with b.loop(0) as life:
        idle_since = b.call(clock, [])
        with b.loop(0) as spin:
            wanted, idle = state[UNCLAIMED] > 0, b.call(clock, []) - idle_since
            spin.next(until=wanted | (idle > tuning.SPIN_NANOSECONDS))
        with b.when(state[UNCLAIMED] <= 0), state.locked():
            state.add(SLEEPERS, 1)
            with b.when((state.add(UNCLAIMED, 0) <= 0) & state[DISMISSED].eq(0)):
                system.wait(b, state.at(CONDITION), state.at(MUTEX))
            state.add(SLEEPERS, -1)
        with state.claims():
            state.run(state.add(BACK, -1) - 1)
        life.next(until=state[DISMISSED].ne(0))
    b.finish(b.constant(0, "ptr"))
    return b.function


def _dismiss() -> Procedure:
    """End the workers of a team, and wait for them. Later calls run on their own threads alone."""
    b = CodeBuilder("dismiss", ["ptr"], exported=True)
    state = _Pool(*b.parameters)
    with b.loop(0) as wait:  # the team stays busy for good
        system.yield_thread(b)
        wait.next(until=b.atomic("xchg", state.at(BUSY), 1).eq(0))
    with state.locked():
        state[DISMISSED] = 1
        system.wake_all(b, state.at(CONDITION))
    with b.loop(0, state[STARTED]) as each:
        system.join_thread(b, b.load(state.at(HANDLES), each.index, "int64"))
    b.finish()
    return b.function


def _team_size() -> Procedure:
    """The most threads that can work on a call with this frame."""
    b = CodeBuilder("team_size", ["ptr"], exported=True)
    team = b.load(b.parameters[0], slots.TEAM, "ptr")
    with b.when(team.ne(0), [b.value(1)]) as branch:
        branch.give(_Pool(team)[WANTED])
    b.finish(*branch.results)
    return b.function


def _run_chunks(worker: Procedure, poll: Procedure) -> Procedure:
    """Run `task(arguments, chunk)` for `count` chunks: on the team if it is free, or else here."""
    b = CodeBuilder("run_chunks", ["ptr", "ptr", "ptr", "int64", "int64"], exported=True)
    frame, task, arguments, count, manner = b.parameters
    state, fine = _Pool(b.load(frame, slots.TEAM, "ptr")), b.constant(0, "int32")

    def polled() -> Value:
        with b.when((manner & slots.MAY_POLL).ne(0) & (count > 1), [fine]) as branch:
            branch.give(b.call(poll, [frame]))
        return branch.results[0]

    allowed = (manner & slots.MAY_SPLIT).ne(0) & state.base.ne(0) & (count > 1)
    with (
        b.when(allowed),
        b.when(state[WANTED] > 1),
        b.when(b.atomic("xchg", state.at(BUSY), 1).eq(0)),
    ):
        state.post(worker, task, arguments, count)
        with state.claims() as chunk:
            state.report(polled())
            state.run(chunk)
        with b.loop(0) as wait:
            with b.when(wait.index > tuning.SPINS_BEFORE_YIELD):
                polled()
                system.yield_thread(b)
            wait.next(until=state.add(DONE, 0).eq(count))
        # An interrupt has set Python's exception, so it must be what the caller hears of.
        stopping = b.load(frame, slots.STOPPING, "int64")
        status = b.cast(b.select(stopping.ne(0), stopping, state[STATUS]), "int32")
        b.atomic("xchg", state.at(BUSY), 0)
        b.finish(status)
    with b.loop(0, count) as alone:
        for run in (polled, lambda: b.call(task, [arguments, alone.index], "int32")):
            status = run()
            with b.when(status.ne(0)):
                b.finish(status)
    b.finish(fine)
    return b.function


def pool_functions() -> list[Procedure]:
    clock = _clock()
    poll = _poll(clock)
    return [clock, poll, _run_chunks(_worker(clock), poll), _dismiss(), _team_size()]
