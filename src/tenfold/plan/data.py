"""What a plan is: steps in the order in which they run, and the buffer that holds each value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeAlias

from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Lengths, Requirement
from tenfold.graph.nodes import Apply, Variable
from tenfold.plan.entries import KernelForm, Routine
from tenfold.plan.layout import Layouts
from tenfold.plan.memory import ArenaBuffer, Buffer
from tenfold.plan.roles import Roles
from tenfold.plan.spaces import Space


class Stage(NamedTuple):
    """A node as a part of a kernel."""

    node: Apply
    space: Space
    form: KernelForm
    reads: Sequence[Variable]
    fallible: bool


class Load(NamedTuple):
    """The operand at `position` of a stage, which comes from memory."""

    value: Variable
    roles: Roles | None
    stage: Stage
    position: int

    @property
    def is_base(self) -> bool:
        """Whether it is the array that a write changes, and so is copied rather than loaded."""
        return self.position == 0 and self.stage.space.changes_base


class Above(NamedTuple):
    """The turns of a kernel above the diagonal: what they still write, and the values known there.

    They start at the same column in every kernel, a little beyond the diagonal.
    """

    writes: frozenset[Variable]
    known: Mapping[Variable, Any]


@dataclass(eq=False)
class _Action:
    """What every step has.

    Attributes:
        reads: The values that it takes from memory, views included, once for each read.
        writes: The values that it leaves in memory.
        kind: What reports call it.
    """

    nodes: list[Apply]
    _: KW_ONLY
    reads: Sequence[Variable] = ()
    writes: Sequence[Variable] = ()
    fallible: bool = True
    kind: ClassVar[str]

    @property
    def node(self) -> Apply:
        (node,) = self.nodes
        return node

    @property
    def inner(self) -> Sequence[Plan]:
        return ()


@dataclass(eq=False)
class KernelStep(_Action):
    """Fused nodes, over the nest of loops `domain`. Scalar constants are code, and no `loads`."""

    domain: Lengths
    stages: list[Stage]
    loads: list[Load]
    above: Above | None = None
    kind = "kernel"


@dataclass(eq=False)
class RoutineStep(_Action):
    routine: Routine
    kind = "routine"


@dataclass(eq=False)
class PythonStep(_Action):
    reason: str
    kind = "python"


@dataclass(eq=False)
class LoopStep(_Action):
    body: Plan = field(init=False)
    kind = "loop"

    @property
    def inner(self) -> Sequence[Plan]:
        return (self.body,)


@dataclass(eq=False)
class BranchStep(_Action):
    sides: list[Plan] = field(init=False)
    kind = "branch"

    @property
    def inner(self) -> Sequence[Plan]:
        return self.sides


class JoinStep(_Action):
    """The point from which a join is whole. Its parts were written in place, so it has no code."""

    kind = "join"


@dataclass(eq=False)
class RequireStep(_Action):
    """The test of what its node requires of two lengths."""

    requirement: Requirement
    kind = "require"


class LearnStep(_Action):
    """Takes the one integer that it reads as a length."""

    kind = "learn"


LoneStep: TypeAlias = RoutineStep | PythonStep | LoopStep | BranchStep | JoinStep
Step: TypeAlias = KernelStep | LoneStep | RequireStep | LearnStep


class Contract(NamedTuple):
    """What the caller of a plan allows and expects.

    Attributes:
        updates: For each output that is an input's next value, the input's position.
        mutable: The inputs that may be overwritten at will.
        borrowed: The outputs that may be an input's memory.
        given: The outputs for which the caller supplies memory. None means all of static size.
        transactional: Whether a failure must leave the updated inputs as they were.
        in_loop: Whether a loop runs it, which repays more unrolling.
        divides_blas: Whether BLAS has one thread whenever the call has more, to share its work.
    """

    updates: dict[int, int] = {}
    mutable: frozenset[int] = frozenset()
    borrowed: frozenset[int] = frozenset()
    given: frozenset[int] | None = None
    transactional: bool = True
    in_loop: bool = False
    divides_blas: bool = False


@dataclass(eq=False)
class Plan:
    """How a graph runs.

    Attributes:
        parts: For each value that is written straight into a join, that join's output.
        copies: Why each copy is made, by the value that it makes.
        homes: The buffer of each value that is in memory and is no view.
        scratch: The arena of the inner plans of each loop and branch.
        commit: The first step that may write shared state. Nothing after it can fail.
        findings: What rules found in the data, in words for `explain`.
    """

    graph: Graph
    contract: Contract
    steps: list[Step]
    spaces: dict[Apply, Space]
    layouts: Layouts
    parts: dict[Variable, Variable]
    copies: dict[Variable, str]
    homes: dict[Variable, Buffer] = field(default_factory=dict)
    scratch: dict[Step, ArenaBuffer] = field(default_factory=dict)
    commit: int = 0
    arena: int = 0
    findings: Sequence[str] = ()

    @property
    def buffers(self) -> list[Buffer]:
        return [*dict.fromkeys(self.homes.values()), *self.scratch.values()]

    def home(self, variable: Variable) -> Buffer:
        """The buffer of a value, or of what it is a view of."""
        return self.homes[self.layouts.root(variable)]
