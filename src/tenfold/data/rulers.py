"""Data whose number of rows the code does not know, so that one compile serves any.

A *ruler* is an input whose length is that number, and whose values mean nothing. The other inputs
take their lengths from rulers and not from their own arrays, so their equality needs no check, and
whoever supplies the arrays answers for it. Questions and the set-up program work as on any data.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.graph.lengths import Dim, Length, evaluate, symbols
from tenfold.graph.nodes import Variable
from tenfold.graph.types import tensor_type


class Ruler(Variable):
    """Its length is positive."""

    fixed = True

    def __init__(self) -> None:
        super().__init__(tensor_type("bool", (None,)), "rows")

    def __reduce__(self) -> Any:
        return Ruler, ()


class Ruled(Variable):
    """An input of data, whose lengths are numbers or follow from rulers."""

    fixed = True

    def __init__(self, dtype: str, lengths: Sequence[Length]) -> None:
        super().__init__(tensor_type(dtype, tuple(n if type(n) is int else None for n in lengths)))
        self._lengths = tuple(lengths)

    @classmethod
    def along(cls, dtype: str, axes: Sequence[int | Ruler]) -> Ruled:
        return cls(dtype, [n.lengths[0] if isinstance(n, Ruler) else n for n in axes])

    @property
    def axes(self) -> list[int | Ruler]:
        """What `along` was given."""
        return [symbols(n)[0].variable if isinstance(n, Dim) else n for n in self.lengths]

    def __reduce__(self) -> Any:
        return Ruled.along, (self.dtype, self.axes)


def is_open(length: Length | None) -> bool:
    """Whether it is an expression over rulers alone."""
    return isinstance(length, Dim) and all(type(s.variable) is Ruler for s in symbols(length))


def is_positive(length: Length) -> bool:
    """Whether it is surely so, as a number or as the length of a ruler."""
    if isinstance(length, Dim):
        return is_open(length) and length == symbols(length)[0].variable.lengths[0]
    return length > 0


def shape_of(variable: Variable, arrays: Mapping[Variable, Any]) -> tuple[int, ...]:
    """That of a variable whose lengths are static or open, given the rulers' arrays."""
    return tuple(evaluate(n, lambda s: len(arrays[s.variable])) for n in variable.lengths)
