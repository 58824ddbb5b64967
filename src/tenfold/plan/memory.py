"""The kinds of buffer, which differ in who supplies the memory and for how long."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from functools import cache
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


@dataclass(eq=False)
class ConstantBuffer(_Memory):
    """The data of `source`, which nothing writes."""

    source: Constant


@dataclass(eq=False)
class GivenBuffer(_Memory):
    """Memory for a result, which the caller allocates."""


@dataclass(eq=False)
class ArenaBuffer(_Memory):
    """A place in the plan's one block of scratch memory."""

    size: int
    offset: int = 0


@dataclass(eq=False)
class HeapBuffer(_Memory):
    """Memory that is allocated for `source`, its first value, and freed after its last reader."""

    source: Variable


Buffer: TypeAlias = InputBuffer | ConstantBuffer | GivenBuffer | ArenaBuffer | HeapBuffer


@cache
def width(dtype: str) -> int:
    """The bytes of one element."""
    return np.dtype(dtype).itemsize


def bytes_of(variable: Variable) -> Length:
    return product(variable.lengths) * width(variable.dtype)
