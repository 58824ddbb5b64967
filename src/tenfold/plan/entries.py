"""What an entry of the registry can say about an op. `lower/registry.py` holds the entries.

The planner reads all but each `emit`, which it passes on to the lowering with the plan.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op
from tenfold.plan.spaces import Space, Spaces


class KernelForm(NamedTuple):
    """How an op joins a kernel.

    Attributes:
        space: The rule for its loops.
        emit: Its code for one turn of them: see `lower/tiles.py`.
        work: For each scalar that it computes, in the unit of `tuning`.
        fold: The IR's fold by which it combines terms, if it does.
    """

    space: Callable[[Spaces, Apply], Space | None]
    emit: Callable[..., list[Any]]
    can_fail: Callable[[Apply], bool] = lambda node: False
    work: int = 1
    fold: str = "add"


class Routine(NamedTuple):
    """How an op runs by itself in native code.

    Attributes:
        emit: Its code, given a `RoutineCall`.
        dtypes: Those of the first operand that it serves. None is all.
        can_fail: True unless stated, since most may be refused memory.
        strided: How many of its first operands BLAS reads where they lie.
        threaded: Whether it wakes the threads of BLAS.
        gives_complex: Whether it can write complex numbers. No routine reads any.
        divisible: Whether it can share that work among the call's own threads instead.
    """

    emit: Callable[[Any], None]
    dtypes: Sequence[str] | None = None
    can_fail: Callable[[Apply], bool] = lambda node: True
    strided: int = 0
    threaded: Callable[[Apply], bool] = lambda node: False
    gives_complex: bool = False
    divisible: bool = False


class Structure(Enum):
    """The ops that plans express by their own shape."""

    NO_CODE = auto()  # a view, which its readers address through, or a bare requirement
    LOOP = auto()
    BRANCH = auto()
    JOIN = auto()


class Entry(NamedTuple):
    """A node runs by the first of `kernel`, `routine` and `structure` that suits it.

    Attributes:
        legalize: A last rewrite of its nodes: see `plan/legalize.py`.
        reason: Why it runs in Python, where none suits.
    """

    kernel: KernelForm | None = None
    routine: Routine | None = None
    structure: Structure | None = None
    legalize: Callable[[Any, Apply, list[Variable]], Variable | None] | None = None
    reason: str = "it has no native code for this dtype"


Registry = Mapping[type[Op], Entry]
NO_ENTRY = Entry(reason="it has no native code")
