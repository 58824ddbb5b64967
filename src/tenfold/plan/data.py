"""What a plan is: steps in the order in which they run, and the buffer that holds each value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias

from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Lengths, Requirement
from tenfold.graph.nodes import Apply, Variable
from tenfold.plan.layout import Layouts
from tenfold.plan.memory import ArenaBuffer
from tenfold.plan.memory import Buffer as Buffer
from tenfold.plan.spaces import Space

BRIEF_TURNS = 10**7  # a kernel of fewer turns is over before an interrupt matters


class Abilities(NamedTuple):
    """What the layers below can run natively."""

    elementwise: Callable[[Apply], bool]
    routine: Callable[[Apply], bool]
    fallible: Callable[[Apply, str], bool]


@dataclass(eq=False, slots=True)
class _Action:
    """What every step has.

    Attributes:
        reads: The values that it takes from memory, views included.
        writes: The values that it leaves in memory.
        kind: What reports call it.
    """

    nodes: list[Apply]
    _: KW_ONLY
    fallible: bool = True
    reads: Sequence[Variable] = ()
    writes: Sequence[Variable] = ()
    inner: Sequence[Plan] = ()
    scratch: ArenaBuffer | None = None
    domain: Lengths = ()
    kind: ClassVar[str]

    @property
    def node(self) -> Apply:
        (node,) = self.nodes
        return node


@dataclass(eq=False, slots=True)
class KernelStep(_Action):
    """Fused nodes, over the nest of loops `domain`."""

    kind = "kernel"


@dataclass(eq=False, slots=True)
class RoutineStep(_Action):
    """One node, by native code of its own."""

    kind = "routine"


@dataclass(eq=False, slots=True)
class PythonStep(_Action):
    """One node, by a call to Python, for `reason`."""

    reason: str = "it has no native code"
    kind = "python"


@dataclass(eq=False, slots=True)
class LoopStep(_Action):
    kind = "loop"


@dataclass(eq=False, slots=True)
class BranchStep(_Action):
    kind = "branch"


@dataclass(eq=False, slots=True)
class JoinStep(_Action):
    kind = "join"


@dataclass(eq=False, slots=True)
class RequireStep(_Action):
    requirement: Requirement
    kind = "require"


@dataclass(eq=False, slots=True)
class LearnStep(_Action):
    kind = "learn"


Step: TypeAlias = (
    KernelStep
    | RoutineStep
    | PythonStep
    | LoopStep
    | BranchStep
    | JoinStep
    | RequireStep
    | LearnStep
)


class Contract(NamedTuple):
    """What the caller of a plan allows and expects.

    Attributes:
        updates: For each output that is an input's next value, the input's position.
        mutable: The inputs that may be overwritten at will.
        borrowed: The outputs that may be an input's memory.
        given: The outputs for which the caller supplies memory. None means all of static size.
        transactional: Whether a failure must leave the updated inputs as they were.
        small: The most elements that are kept as separate scalars.
    """

    updates: dict[int, int] = {}
    mutable: frozenset[int] = frozenset()
    borrowed: frozenset[int] = frozenset()
    given: frozenset[int] | None = None
    transactional: bool = True
    small: int = 16


@dataclass(eq=False)
class Plan:
    """How a graph runs.

    Attributes:
        homes: The buffer of each value that is in memory and is no view.
        parts: For each value that is written straight into a join, that join's output.
        commit: The first step that may write shared state. Nothing after it can fail.
        copies: Why each copy is made, by the value that it makes.
    """

    graph: Graph
    contract: Contract
    steps: list[Step]
    spaces: dict[Apply, Space]
    layouts: Layouts
    parts: dict[Variable, Variable]
    copies: dict[Variable, str]
    homes: dict[Variable, Buffer] = field(default_factory=dict)
    commit: int = 0
    arena: int = 0
