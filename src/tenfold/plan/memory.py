"""The kinds of buffer, which differ in who supplies the memory and for how long."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

import numpy as np

from tenfold.graph.lengths import Length, product
from tenfold.graph.nodes import Constant, Variable


@dataclass(eq=False)
class _Memory:
    """`size` bytes that hold one value at a time, from the step `first` to the step `last`."""

    size: Length
    _: KW_ONLY
    first: int = -1
    last: int = -1


@dataclass(eq=False)
class InputBuffer(_Memory):
    """The memory in which `source`, an input, arrives."""

    source: Variable
    kind = "input"


@dataclass(eq=False)
class ConstantBuffer(_Memory):
    """The data of `source`, which nothing writes."""

    source: Constant
    kind = "constant"


@dataclass(eq=False)
class GivenBuffer(_Memory):
    """Memory for a result, which the caller allocates."""

    kind = "given"


@dataclass(eq=False)
class ArenaBuffer(_Memory):
    """A place in the plan's one block of scratch memory."""

    size: int
    offset: int = 0
    kind = "arena"


@dataclass(eq=False)
class HeapBuffer(_Memory):
    """Memory that is allocated for `source`, its first value, and freed after its last reader."""

    source: Variable
    kind = "heap"


Buffer: TypeAlias = InputBuffer | ConstantBuffer | GivenBuffer | ArenaBuffer | HeapBuffer


def bytes_of(variable: Variable) -> Length:
    return product(variable.lengths) * np.dtype(variable.dtype).itemsize
