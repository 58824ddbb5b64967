"""Buffer placement, done once, after the order is fixed.

Every value has a lifetime, which its views extend. An output takes over an operand's buffer if the
op allows it and nothing later reads that buffer; otherwise it gets a fresh one. The rule holds for
each output apart. The cost is linear in the size of the plan, but for one sort.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

from tenfold import tuning
from tenfold.graph.lengths import Length, product
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.plan.access import Accesses, place_written
from tenfold.plan.data import JoinStep, KernelStep, LoopStep, Plan, Step
from tenfold.plan.layout import own_axes
from tenfold.plan.memory import (
    ArenaBuffer,
    Buffer,
    ConstantBuffer,
    GivenBuffer,
    HeapBuffer,
    InputBuffer,
    bytes_of,
)

_CACHE_LINE, _LEAST_ALIGNMENT = 64, 16


def place_buffers(plan: Plan, canonical: Callable[[Length], Length], inplace: bool) -> None:
    copies = dict(plan.copies)
    if not _Placer(plan, canonical, inplace).run(hopeful=True):
        plan.homes, plan.scratch, plan.copies = {}, {}, copies
        _Placer(plan, canonical, inplace).run(hopeful=False)
    _hand_over_results(plan)
    _lay_out_arena(plan)


class _Placer:
    def __init__(self, plan: Plan, canonical: Callable[[Length], Length], inplace: bool) -> None:
        self.plan, self.canonical, self.inplace = plan, canonical, inplace
        graph, contract, self.root = plan.graph, plan.contract, plan.layouts.root
        self.leaving = {self.root(x) for x in graph.outputs}
        self.open_ended = {self.root(x) for x in graph.outputs if None in x.type.shape}
        self.last_read = {self.root(x): k for k, step in enumerate(plan.steps) for x in step.reads}
        self.last_read.update(dict.fromkeys(self.leaving, len(plan.steps)))
        self.loops = {step.node for step in plan.steps if isinstance(step, LoopStep)}
        self.holder: dict[Buffer, Variable] = {}
        self.writable = {graph.inputs[k] for k in contract.mutable}
        self.states = {graph.inputs[k] for k in contract.updates.values()}
        self.state_of: dict[Variable, Variable] = {}  # the input whose buffer a value would like
        for position, k in contract.updates.items():
            self.trace_update(graph.outputs[position], graph.inputs[k])

    def trace_update(self, update: Variable, state: Variable) -> None:
        """Mark an update, and the chain of overwrites that could lead to it, for its own buffer."""
        if [*map(self.canonical, update.lengths)] != [*map(self.canonical, state.lengths)]:
            return
        value = self.root(update)
        while value.owner and value not in self.state_of:
            self.state_of[value] = state
            sources = [self.root(x) for x in self.candidates(value)]
            if not sources or state in sources or sources[0] in self.leaving:
                break
            value = sources[0]

    def run(self, hopeful: bool) -> bool:
        """Place all values. Gives False if the hope fails that updates need no new memory."""
        plan = self.plan
        hoped = self.state_of if hopeful else {}
        for variable in plan.graph.inputs:
            self.settle(variable, InputBuffer(bytes_of(variable), variable), -1)
        if plan.contract.transactional:
            # A step allocates before it writes, so one that can fail in no other way may commit.
            risks = (k + s.fallible for k, s in enumerate(plan.steps) if self.can_fail(s, hoped))
            plan.commit = max(risks, default=0)
        for k, step in enumerate(plan.steps):
            accesses = Accesses(plan, step)
            for root in accesses.reads:
                if isinstance(root, Constant) and root not in plan.homes:
                    plan.homes[root] = ConstantBuffer(bytes_of(root), root)
            if step.inner:
                size = max(inner.arena for inner in step.inner)
                plan.scratch[step] = ArenaBuffer(size, first=k, last=k)
            # The values that die here and are read at just one place, by their size and that place.
            dying: dict[object, list[Variable]] = {}
            for root, places in reversed(accesses.places.items()):
                if len(places) == 1 and self.last_read[root] == k and not root.fixed:
                    dying.setdefault((self.size(root), *places), []).append(root)
            for value in step.writes:
                self.place(value, k, accesses, self.reusable(value, step, dying))
        if not (hoped and plan.contract.transactional):
            return True
        late = plan.steps[plan.commit + 1 :]
        in_place = {x for x in hoped if isinstance(plan.homes.get(x), InputBuffer)}
        return not any(self.can_fail(step, in_place) for step in late)

    def can_fail(self, step: Step, in_place: Collection[Variable]) -> bool:
        wholes = (self.plan.parts.get(x, x) for x in step.writes if x not in in_place)
        return step.fallible or any(x in self.open_ended or not _arena_takes(x) for x in wholes)

    def settle(self, value: Variable, buffer: Buffer, k: int) -> None:
        self.plan.homes[value] = buffer
        self.holder[buffer] = value
        buffer.last = max(buffer.last, k, self.last_read.get(value, k))

    def place(self, value: Variable, k: int, accesses: Accesses, olds: Iterator[Variable]) -> None:
        plan = self.plan
        if value in plan.parts or isinstance(accesses.step, JoinStep):
            whole = plan.parts.get(value, value)
            if whole not in plan.homes:
                self.settle(whole, _fresh(whole, k), k)
            plan.homes[value] = plan.homes[whole]
            return
        base = self.root(value.args[0]) if self.changes_base(value.node) else None
        if base is not None and base not in accesses.reads:  # a chain within one kernel
            self.settle(value, plan.homes[base], k)
            return
        for old in olds if self.inplace else ():
            buffer = plan.homes[old]
            free = self.holder.get(buffer) is old and self.last_read.get(old, -1) <= k
            if free and self.may_write(buffer, value, k) and self.spares(old, value, accesses):
                self.settle(value, buffer, k)
                return
        self.settle(value, _fresh(value, k), k)
        if base is not None and not plan.layouts.is_zeros(base):
            plan.copies[value] = self.why_copied(base, k)

    def changes_base(self, node: Apply) -> bool:
        return node in self.plan.spaces and self.plan.spaces[node].changes_base

    def candidates(self, value: Variable) -> Sequence[Variable]:
        """The operands whose memory the op would let `value` overwrite."""
        node, op, space = value.node, value.op, self.plan.spaces.get(value.node)
        if node in self.loops:
            return [node.inputs[1 + value.index]] if value.index < op.n_states else []
        if space is None:
            return [node.inputs[k] for k in getattr(op, "may_overwrite", {}).get(value.index, ())]
        if space.results is None:
            return node.inputs[:1] if space.changes_base else []
        return [x for x in op.operands(node) if x.ndim == value.ndim]

    def reusable(
        self, value: Variable, step: Step, dying: dict[object, list[Variable]]
    ) -> Iterator[Variable]:
        """The values whose buffers are worth trying, the best first."""
        plan, size = self.plan, self.size(value)
        state = self.state_of.get(value)
        if state is not None and self.size(state) == size and not own_axes(value):
            yield self.holder[plan.homes[state]]
        if not isinstance(step, KernelStep) or self.changes_base(value.node):
            roots = (self.root(x) for x in self.candidates(value) if plan.layouts.covers(x))
            yield from (old for old in roots if old in plan.homes and self.size(old) == size)
        elif dying and plan.spaces[value.node].results is not None:
            pool = dying.get((size, place_written(plan, value)), [])
            while pool:
                yield pool.pop()

    def size(self, value: Variable) -> object:
        return product(map(self.canonical, value.lengths)), value.dtype

    def may_write(self, buffer: Buffer, value: Variable, k: int) -> bool:
        if not isinstance(buffer, InputBuffer):
            return not isinstance(buffer, ConstantBuffer)
        if buffer.source in self.states:
            return self.state_of.get(value) is buffer.source and k >= self.plan.commit
        return buffer.source in self.writable and value not in self.state_of and not self.states

    def spares(self, old: Variable, value: Variable, accesses: Accesses) -> bool:
        """Whether the step can write `value` over `old` without spoiling its own reads."""
        plan, node, step, reads = self.plan, value.node, accesses.step, accesses.reads.get(old)
        if not reads:
            return True
        if not isinstance(step, KernelStep):
            allowed = [x for x in self.candidates(value) if plan.layouts.covers(x)]
            return len(reads) == 1 and reads[0] in allowed
        # A write into an array that it cannot overwrite copies that array before the loops start.
        space, changers = plan.spaces[node], accesses.changers.get(old)
        if space.changes_base:
            if changers != [node] or not plan.layouts.covers(node.inputs[0]):
                return False
            if len(reads) == 1 or (space.first_index is not None and step.domain):
                return len(reads) == 1
        elif changers or space.results is None:
            return False
        if not step.domain:  # with no loop, every load comes before any store in place
            return True
        return not step.fallible and accesses.places[old] <= {place_written(plan, value)}

    def why_copied(self, base: Variable, k: int) -> str:
        if not self.inplace:
            return "in-place reuse is switched off"
        if self.last_read[base] > k:
            return "the array that it changes is needed later"
        buffer = self.plan.homes[base]
        if isinstance(buffer, InputBuffer | ConstantBuffer):
            if buffer.source in self.states and k < self.plan.commit:
                return "shared state is not written while the call can still fail"
            if buffer.source not in self.states and buffer.source not in self.writable:
                return "the array that it changes is an input, a constant or a shared value"
        return "the same kernel reads the array elsewhere"


def _arena_takes(value: Variable) -> bool:
    size = bytes_of(value)
    static = None not in value.type.shape
    return static and isinstance(size, int) and size <= tuning.LARGEST_IN_ARENA


def _fresh(value: Variable, k: int) -> Buffer:
    size = bytes_of(value)
    if isinstance(size, int) and _arena_takes(value):
        return ArenaBuffer(size, first=k)
    return HeapBuffer(size, value, first=k)


def _hand_over_results(plan: Plan) -> None:
    """A result lies in the caller's memory where that is given, and outlives a call's arena."""
    given = plan.contract.given
    sources = {buffer: value for value, buffer in reversed(plan.homes.items())}
    moved: dict[Buffer, Buffer] = {}
    for position, output in enumerate(plan.graph.outputs):
        old = plan.home(output)
        is_given = None not in output.type.shape if given is None else position in given
        if is_given and not isinstance(old, InputBuffer):
            moved[old] = GivenBuffer(old.size, first=old.first, last=old.last)
        elif isinstance(old, ArenaBuffer) and given is None:
            moved[old] = HeapBuffer(old.size, sources[old], first=old.first, last=old.last)
    plan.homes = {value: moved.get(buffer, buffer) for value, buffer in plan.homes.items()}


def _lay_out_arena(plan: Plan) -> None:
    """Give each buffer of the arena an offset, reusing those of dead buffers of its size."""
    events = sorted(
        (k, leaving, order, buffer)
        for order, buffer in enumerate(plan.buffers)
        if isinstance(buffer, ArenaBuffer)
        for k, leaving in ((buffer.first, False), (buffer.last, True))
    )
    free: dict[int, list[int]] = {}
    for _, leaving, _, buffer in events:
        unit = _CACHE_LINE if buffer.size >= _CACHE_LINE else _LEAST_ALIGNMENT
        size = _rounded_up(buffer.size, unit)
        if leaving:
            free.setdefault(size, []).append(buffer.offset)
        elif free.get(size):
            buffer.offset = free[size].pop()
        else:
            buffer.offset = _rounded_up(plan.arena, unit)
            plan.arena = buffer.offset + size
    plan.arena = _rounded_up(plan.arena, _CACHE_LINE)


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
