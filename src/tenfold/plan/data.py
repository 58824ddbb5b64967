"""What a plan is: steps in the order in which they run, and the buffer that holds each value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Length, Lengths, Requirement, product
from tenfold.graph.nodes import Apply, Variable
from tenfold.plan.layout import Layouts
from tenfold.plan.spaces import Space

BRIEF_TURNS = 10**7  # a kernel of fewer turns is over before an interrupt matters


class Abilities(NamedTuple):
    """What the layers below can run natively."""

    elementwise: Callable[[Apply], bool]
    routine: Callable[[Apply], bool]
    fallible: Callable[[Apply, str], bool]


@dataclass(eq=False)
class Buffer:
    """Memory for one value at a time.

    Attributes:
        kind: "input" or "constant", which exist already; "given", for a result that the caller
            allocates; "arena", at `offset`; or "heap", allocated when first written.
        source: The input or constant that it begins with, or else the first value that it holds.
        first, last: The steps between which it is in use.
    """

    kind: str
    source: Variable | None
    size: Length
    first: int = -1
    last: int = -1
    offset: int = 0


def bytes_of(variable: Variable) -> Length:
    return product(variable.lengths) * np.dtype(variable.dtype).itemsize


@dataclass(eq=False)
class Step:
    """One thing that runs.

    Attributes:
        kind: "kernel" (fused nodes over the loop nest `domain`), "routine", "python", "loop",
            "branch", "join" (whose parts are in place already), "require", or "learn" (which
            reads the integer `learned`, for use as a length).
        reads: The values that it takes from memory, views included.
        writes: The values that it leaves in memory.
        inner: The plans of a loop's body or a branch's sides, whose arena is `scratch`.
    """

    kind: str
    nodes: list[Apply]
    domain: Lengths = ()
    requirement: Requirement | None = None
    learned: Variable | None = None
    fallible: bool = False
    reads: list[Variable] = field(default_factory=list)
    writes: list[Variable] = field(default_factory=list)
    inner: list[Plan] = field(default_factory=list)
    scratch: Buffer | None = None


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
