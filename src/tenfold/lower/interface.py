"""What lowered code tells its caller: the slots that it uses, and how it can fail."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from tenfold.graph.nodes import Apply, Constant
from tenfold.graph.origin import Origin
from tenfold.ir.frame import HEADER


class Failure(NamedTuple):
    """A place where the code can fail. `message` has a `{}` for each detail, if `formatted`."""

    error: type[Exception]
    title: str
    message: str
    origin: Origin | None
    formatted: bool = True


class ResultSlot(NamedTuple):
    slot: int
    kind: int
    source: int  # the input that it is an alias of


@dataclass
class Interface:
    """What the caller of lowered code must know.

    Attributes:
        heap: The slots of memory to free if the call fails.
        constants: The arrays whose addresses belong in slots.
        calls: The nodes that run through Python, by the number that the callback is given.
        brief: Whether the code is sure to be done too soon for releasing the GIL to pay.
        wakes_blas: Whether it leaves long work to the threads of BLAS.
        arena: The bytes below the frame, the workspace included.
        clocks: The slot for the address of the times of the steps, in code that keeps them.
    """

    slots: int = HEADER
    arena: int = 0
    inputs: list[int] = field(default_factory=list)
    outputs: list[ResultSlot] = field(default_factory=list)
    heap: list[int] = field(default_factory=list)
    constants: dict[int, Constant] = field(default_factory=dict)
    sites: list[Failure] = field(default_factory=list)
    calls: list[Apply] = field(default_factory=list)
    brief: bool = True
    wakes_blas: bool = False
    clocks: int = 0

    def reserve(self, count: int = 1) -> int:
        self.slots += count
        return self.slots - count
