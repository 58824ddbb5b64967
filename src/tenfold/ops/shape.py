"""Lengths as graph values, and the ops that state or require them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import (
    Call,
    Dim,
    Length,
    Requirement,
    Symbol,
    evaluate,
    source_of,
    symbols,
)
from tenfold.graph.nodes import Apply, Variable, literal
from tenfold.graph.op import Primitive, Result
from tenfold.ops.arithmetic import add, floor_div, maximum, minimum, mul
from tenfold.ops.elementwise import cast

_LONGEST = 2**48  # more than any address space holds, and far from overflowing
_LONGEST_PATH = 8  # of arithmetic that is retraced; a longer one starts from the symbols
_FUNCTIONS: dict[str, Any] = {op.name: op for op in (add, mul, floor_div, maximum, minimum)}


class _Built(dict[Call, Variable]):
    """Each call's variable, which the call itself holds, so that the two are freed together."""

    def __contains__(self, call: Any) -> bool:
        return call.variable is not None

    def __getitem__(self, call: Call) -> Any:
        return call.variable

    def __setitem__(self, call: Call, variable: Variable) -> None:
        call.variable = variable


_BUILT = _Built()  # without it, the lengths of a chain of n slices would take n * n nodes


def length_variable(length: Any) -> Variable:
    """An int64 scalar from a length expression, an integer or an integer scalar variable."""
    if isinstance(length, Dim):
        return _rebuilt(length, _LONGEST_PATH)
    if not isinstance(length, Variable):
        return literal(operator.index(length), "int64")
    if length.ndim or "int" not in length.dtype:
        raise TypeError(f"a length is an integer scalar, but {length!r} is {length.type}")
    return cast(length, "int64")


def _rebuilt(length: Length, steps: int) -> Variable:
    if not isinstance(length, Dim):
        return literal(length, "int64")
    source = source_of(length)
    if isinstance(source, Symbol):
        return _symbol_variable(source)
    if source is None or not steps:
        result: Variable = evaluate(length, _symbol_variable, _FUNCTIONS, _BUILT)
    else:
        sides = (_rebuilt(side, steps - 1) for side in (source.left, source.right))
        result = _FUNCTIONS[source.function](*sides)
    return result


def _symbol_variable(symbol: Symbol) -> Variable:
    variable, axis = symbol
    result: Variable = cast(variable, "int64") if axis is None else AxisLength(axis)(variable)
    return result


def sizes(inputs: Sequence[Variable], needs: list[Requirement]) -> list[Length]:
    """The lengths that scalar inputs state, each required to be neither negative nor huge."""
    lengths = [variable.as_length for variable in inputs]
    needs += [Requirement(0, "<=", n, "a length cannot be negative, got {1}") for n in lengths]
    for n in lengths:  # an array's own axes are short enough; a number may be anything
        if n > _LONGEST if isinstance(n, int) else any(s.axis is None for s in symbols(n)):
            needs.append(Requirement(n, "<=", _LONGEST, "a length of {0} is too large"))
    return lengths


class ReadsNoData(Primitive):
    """An op of lengths alone: its inputs need never be computed."""

    def operands(self, node: Apply) -> Sequence[Variable]:
        return ()

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return ()


@dataclass(frozen=True, eq=False, repr=False)
class AxisLength(ReadsNoData):
    """The length of one axis. Make it with `length_variable(x.lengths[axis])`."""

    axis: int

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return (("int64", ()),)

    def reference(self, x: Any) -> Any:
        return x.shape[self.axis]

    def as_length(self, inputs: Sequence[Variable]) -> Length:
        """Always the whole expression, however large, which is what makes rewriting stop.

        Folding replaces this node by arithmetic on the axes that the expression mentions. Each of
        those is its own symbol, so the number of nodes that ask for a derived length only falls.
        """
        return inputs[0].lengths[self.axis]

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return length_variable(inputs[0].lengths[depth + self.axis])


class Range(ReadsNoData):
    """The int64 vector 0, 1, ..., n - 1."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return (("int64", sizes(inputs, needs)),)

    def reference(self, n: Any) -> Any:
        return np.arange(n)


def iota(n: Any) -> Variable:
    result: Variable = Range()(length_variable(n))
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Require(ReadsNoData):
    """The requirement of a node named `owner`, kept as a check when rewriting drops the node."""

    owner: str
    relation: str
    message: str

    @property
    def title(self) -> str:
        return self.owner

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        left, right = inputs
        needs.append(Requirement(left.as_length, self.relation, right.as_length, self.message))
        return (("bool", ()),)

    def reference(self, left: Any, right: Any) -> Any:
        return True
