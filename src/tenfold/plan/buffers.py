"""Buffer placement, done once, after the order is fixed.

Every value has a lifetime, which its views extend. An output takes over an operand's buffer if the
op allows it and nothing later reads that buffer; otherwise it gets a fresh one. The rule holds for
each output apart. The cost is linear in the size of the plan.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tenfold.graph.lengths import Length, product
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.gather import Scatter
from tenfold.ops.slicing import SetSlice
from tenfold.plan.access import place_written, places_read
from tenfold.plan.copies import is_zeros
from tenfold.plan.data import Plan, Step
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

_LARGEST_IN_ARENA = 16 << 20  # the arena outlives a call, so larger buffers go back to the system
_ALIGNMENT = 64


def place_buffers(plan: Plan, canonical: Callable[[Length], Length], inplace: bool) -> None:
    _Placer(plan, canonical, inplace).run()
    _lay_out_arena(plan)


class _Placer:
    def __init__(self, plan: Plan, canonical: Callable[[Length], Length], inplace: bool) -> None:
        self.plan = plan
        self.canonical = canonical
        self.inplace = inplace
        graph, contract, self.end = plan.graph, plan.contract, len(plan.steps)
        self.last_read = {
            self.root(x): k for k, step in enumerate(plan.steps) for x in step.reads
        } | {self.root(x): self.end for x in graph.outputs}
        self.holder: dict[Buffer, Variable] = {}
        self.writable = {graph.inputs[k] for k in contract.mutable}
        self.leaving = {self.root(x) for x in graph.outputs}
        self.open_ended = {self.root(x) for x in graph.outputs if None in x.type.shape}
        self.state_of: dict[Variable, Variable] = {}  # the input whose buffer a value would like
        self.states = {graph.inputs[k] for k in contract.updates.values()}
        for position, k in contract.updates.items():
            self.trace_update(graph.outputs[position], graph.inputs[k])

    def root(self, variable: Variable) -> Variable:
        return self.plan.layouts[variable].root

    def trace_update(self, update: Variable, state: Variable) -> None:
        """Mark an update, and the chain of overwrites that could lead to it, for its own buffer."""
        value = self.root(update)
        while value.owner and value not in self.state_of and self.same_shape(update, state):
            self.state_of[value] = state
            sources = [self.root(x) for x in self.candidates(value)]
            if not sources or state in sources or sources[0] in self.leaving:
                break
            value = sources[0]

    def same_shape(self, a: Variable, b: Variable) -> bool:
        return [*map(self.canonical, a.lengths)] == [*map(self.canonical, b.lengths)]

    def run(self) -> None:
        plan = self.plan
        for variable in plan.graph.inputs:
            self.settle(variable, InputBuffer(bytes_of(variable), variable), -1)
        fallible = [k for k, step in enumerate(plan.steps) if step.fallible or self.allocates(step)]
        if plan.contract.transactional and fallible:
            # A step allocates before it writes, so one that can fail in no other way may commit.
            plan.commit = fallible[-1] + plan.steps[fallible[-1]].fallible
        for k, step in enumerate(plan.steps):
            for root in map(self.root, step.reads):
                if isinstance(root, Constant) and root not in plan.homes:
                    plan.homes[root] = ConstantBuffer(bytes_of(root), root)
            if step.inner:
                step.scratch = ArenaBuffer(
                    max(inner.arena for inner in step.inner), first=k, last=k
                )
            self.survey(step, k)
            for value in step.writes:
                self.place(value, step, k)
        given, moved = plan.contract.given, {}
        for position, output in enumerate(plan.graph.outputs):
            buffer = plan.homes[self.root(output)]
            static = None not in output.type.shape
            if buffer.kind != "input" and (static if given is None else position in given):
                moved[buffer] = GivenBuffer(buffer.size, first=buffer.first, last=buffer.last)
            elif buffer.kind == "arena" and given is None:
                moved[buffer] = HeapBuffer(
                    buffer.size, self.root(output), first=buffer.first, last=buffer.last
                )
        plan.homes = {x: moved.get(buffer, buffer) for x, buffer in plan.homes.items()}

    def allocates(self, step: Step) -> bool:
        wholes = (self.plan.parts.get(x, x) for x in step.writes)
        return any(_kind(x) == "heap" or x in self.open_ended for x in wholes)

    def settle(self, value: Variable, buffer: Buffer, k: int) -> None:
        self.plan.homes[value] = buffer
        self.holder[buffer] = value
        buffer.last = max(buffer.last, k, self.last_read.get(value, k))

    def survey(self, step: Step, k: int) -> None:
        """Index what a step reads, so that placing each of its outputs takes constant time."""
        plan = self.plan
        self.reads: dict[Variable, list[Variable]] = {}
        for x in step.reads:
            self.reads.setdefault(self.root(x), []).append(x)
        self.bases: dict[Variable, list[Apply]] = {}
        for node in step.nodes:
            if _writes_into_base(plan, node):
                self.bases.setdefault(self.root(node.inputs[0]), []).append(node)
        self.places = places_read(plan, step) if step.kind == "kernel" and step.domain else {}
        # The values that die here and are read at just one place, by their size and that place.
        self.dying: dict[object, list[Variable]] = {}
        for root, places in reversed(self.places.items()):
            if len(places) == 1 and self.last_read[root] == k and not root.fixed:
                self.dying.setdefault((self.size(root), *places), []).append(root)

    def place(self, value: Variable, step: Step, k: int) -> None:
        plan = self.plan
        if value in plan.parts or step.kind == "join":
            whole = plan.parts.get(value, value)
            if whole not in plan.homes:
                self.settle(whole, _fresh(whole, k), k)
            plan.homes[value] = plan.homes[whole]
            return
        base = value.args[0] if _writes_into_base(plan, value.node) else None
        if base is not None and self.root(base) not in self.reads:  # a chain within one kernel
            self.settle(value, plan.homes[base], k)
            return
        for old in self.reusable(value, step) if self.inplace else ():
            buffer = plan.homes[old]
            free = self.holder.get(buffer) is old and self.last_read.get(old, -1) <= k
            if free and self.may_write(buffer, value, k) and self.spares(old, value, step):
                self.settle(value, buffer, k)
                return
        self.settle(value, _fresh(value, k), k)
        if base is not None and not is_zeros(base, plan.layouts):
            plan.copies[value] = self.why_copied(self.root(base), k)

    def candidates(self, value: Variable) -> list[Variable]:
        """The operands whose memory the op would let `value` overwrite."""
        node, op = value.node, value.op
        if _writes_into_base(self.plan, node):
            return [node.inputs[0]]
        if node not in self.plan.spaces:
            if hasattr(op, "n_states"):
                return [node.inputs[1 + value.index]] if value.index < op.n_states else []
            return [node.inputs[k] for k in getattr(op, "may_overwrite", {}).get(value.index, ())]
        if self.plan.spaces[node].results is None:
            return []
        return [x for x in op.operands(node) if x.ndim == value.ndim]

    def reusable(self, value: Variable, step: Step) -> Iterator[Variable]:
        """The values whose buffers are worth trying, the best first."""
        plan, size = self.plan, self.size(value)
        state = self.state_of.get(value)
        if state is not None and self.size(state) == size and not own_axes(value):
            yield self.holder[plan.homes[state]]
        if step.kind != "kernel" or _writes_into_base(plan, value.node):
            roots = (self.root(x) for x in self.candidates(value) if plan.layouts.covers(x))
            yield from (old for old in roots if old in plan.homes and self.size(old) == size)
        elif self.dying and plan.spaces[value.node].results is not None:
            pool = self.dying.get((size, place_written(plan, value.node, value)), [])
            while pool:
                yield pool.pop()

    def size(self, value: Variable) -> object:
        return product(map(self.canonical, value.lengths)), value.dtype

    def may_write(self, buffer: Buffer, value: Variable, k: int) -> bool:
        if buffer.kind != "input":
            return buffer.kind != "constant"
        if buffer.source in self.states:
            return self.state_of.get(value) is buffer.source and k >= self.plan.commit
        return buffer.source in self.writable and value not in self.state_of and not self.states

    def spares(self, old: Variable, value: Variable, step: Step) -> bool:
        """Whether the step can write `value` over `old` without spoiling its own reads."""
        plan, node, reads = self.plan, value.node, self.reads.get(old)
        if not reads:
            return True
        if step.kind != "kernel":
            allowed = [x for x in self.candidates(value) if plan.layouts.covers(x)]
            return len(reads) == 1 and reads[0] in allowed
        # A write into an array that it cannot overwrite copies that array before the loops start.
        bases = self.bases.get(old)
        if _writes_into_base(plan, node):
            if bases != [node] or not plan.layouts.covers(node.inputs[0]):
                return False
            if len(reads) == 1 or type(node.op) is Scatter:
                return len(reads) == 1
        elif bases or plan.spaces[node].results is None:
            return False
        if not step.domain:  # with no loop, every load comes before any store in place
            return True
        return not step.fallible and self.places[old] <= {place_written(plan, node, value)}

    def why_copied(self, base: Variable, k: int) -> str:
        source = getattr(self.plan.homes[base], "source", None)
        if not self.inplace:
            return "in-place reuse is switched off"
        if self.last_read[base] > k:
            return "the array that it changes is needed later"
        if source in self.states and k < self.plan.commit:
            return "shared state is not written while the call can still fail"
        if (
            source is not None
            and source.owner is None
            and source not in self.writable | self.states
        ):
            return "the array that it changes is an input, a constant or a shared value"
        return "the same kernel reads the array elsewhere"


def _writes_into_base(plan: Plan, node: Apply) -> bool:
    space = plan.spaces.get(node)
    return space is not None and space.results is None and type(node.op) in (Scatter, SetSlice)


def _kind(value: Variable) -> str:
    size = bytes_of(value)
    static = None not in value.type.shape and isinstance(size, int)
    return "arena" if static and size <= _LARGEST_IN_ARENA else "heap"  # type: ignore[operator]


def _fresh(value: Variable, k: int) -> Buffer:
    size = bytes_of(value)
    if _kind(value) == "arena":
        return ArenaBuffer(size, first=k)
    return HeapBuffer(size, value, first=k)


def _lay_out_arena(plan: Plan) -> None:
    """Give each buffer of the arena an offset, reusing those of dead buffers of its size."""
    buffers = dict.fromkeys([*plan.homes.values(), *(s.scratch for s in plan.steps if s.scratch)])
    events = sorted(
        (k, leaving, order, buffer)
        for order, buffer in enumerate(buffers)
        if buffer.kind == "arena"
        for k, leaving in ((buffer.first, False), (buffer.last, True))
    )
    free: dict[int, list[int]] = {}
    for _, leaving, _, buffer in events:
        assert isinstance(buffer.size, int)
        unit = _ALIGNMENT if buffer.size >= _ALIGNMENT else 16
        size = -(-buffer.size // unit) * unit
        if leaving:
            free.setdefault(size, []).append(buffer.offset)
        elif free.get(size):
            buffer.offset = free[size].pop()
        else:
            buffer.offset = -(-plan.arena // unit) * unit
            plan.arena = buffer.offset + size
    plan.arena = -(-plan.arena // _ALIGNMENT) * _ALIGNMENT
