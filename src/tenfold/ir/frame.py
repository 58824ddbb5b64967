"""The memory of one call, and what lowered code tells its caller.

Lowered code takes one pointer, the *frame*, and returns a status: 0, or the number of a failure.
The arena lies below the frame. From the frame on lie slots of 64 bits: the header named here, then
for each input and output its data pointer, a word of the caller's and its lengths, and then the
lengths and pointers that the code keeps for itself.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from tenfold.graph.nodes import Apply, Constant
from tenfold.graph.origin import Origin

ENTRY = "entry"  # the name of the exported function

# The header: two numbers for a failure's message, the function that runs Python's ops, whether to
# poll for interrupts, when that was last done and whether one came, and whether to use threads.
FIRST_DETAIL, SECOND_DETAIL, CALLBACK, POLLS, LAST_POLL, STOPPING, THREADS = range(7)
# It ends with the blocks of heap memory that the frame keeps for reuse, and their sizes.
N_SPARES = 8
SPARE_BLOCKS, SPARE_SIZES, HEADER = (THREADS + 1 + k * N_SPARES for k in range(3))
DATA, HELD, LENGTHS = range(3)  # from the first slot of an input or output

OUT_OF_MEMORY, PYTHON_FAILED, INTERRUPTED, FIRST_SITE = range(1, 5)
MAY_SPLIT, MAY_POLL = 1, 2  # how the chunks of a kernel may be run
GIVEN, ALLOCATED, ALIAS = range(3)  # whose memory an output is: the caller's, malloc's, an input's


class Site(NamedTuple):
    """A place where the code can fail. `message` has a `{}` for each detail, if `formatted`."""

    error: type[Exception]
    title: str
    message: str
    origin: Origin | None
    formatted: bool = True


class Result(NamedTuple):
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
        clocks: The slot for the address of the times of the steps, in code that keeps them.
    """

    slots: int = HEADER
    arena: int = 0
    inputs: list[int] = field(default_factory=list)
    outputs: list[Result] = field(default_factory=list)
    heap: list[int] = field(default_factory=list)
    constants: dict[int, Constant] = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    calls: list[Apply] = field(default_factory=list)
    brief: bool = True
    clocks: int = 0

    def reserve(self, count: int = 1) -> int:
        self.slots += count
        return self.slots - count
