"""Reductions. Each computes in the dtype of its operand."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from tenfold.graph.lengths import Lengths, Requirement
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import eq, switch
from tenfold.ops.views import broadcast_to, expand_dims

_EMPTY = "an axis of length {1} has no extreme"


@dataclass(frozen=True, eq=False, repr=False)
class OverAxes(Primitive):
    """An op that drops `axes`, which are sorted and not negative."""

    axes: tuple[int, ...]

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (x,) = inputs
        return ((x.type.dtype, [n for k, n in enumerate(x.lengths) if k not in self.axes]),)

    def kept(self, reduced: Variable) -> Variable:
        """A result with the reduced axes put back, at length 1."""
        return expand_dims(reduced, self.axes)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return replace(self, axes=tuple(depth + axis for axis in self.axes))(*inputs)


class Reduce(OverAxes):
    """The fold of `axes` by the elementwise op named `combine`, in any grouping."""

    combine: ClassVar[str]


class Sum(Reduce):
    combine = "add"
    axis = property(lambda self: self.axes)  # for users' rules

    def reference(self, x: Any) -> Any:
        return np.add.reduce(x, self.axes, "float64" if x.dtype == "float32" else x.dtype)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (g,) = cotangents
        return (broadcast_to(self.kept(g) if g.ndim else g, inputs[0].lengths),)


class All(Reduce):
    """Over booleans."""

    combine = "and"

    def reference(self, x: Any) -> Any:
        return x.all(self.axes)


class Any_(Reduce):
    """Over booleans."""

    name = "any"
    combine = "or"

    def reference(self, x: Any) -> Any:
        return x.any(self.axes)


class Extreme(Reduce):
    """The largest or smallest element, or NaN if there is one. Ties share the derivative."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        needs += [Requirement(1, "<=", inputs[0].lengths[axis], _EMPTY) for axis in self.axes]
        return super().infer(inputs, needs)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        hit = eq(inputs[0], self.kept(outputs[0]))
        ties = Sum(self.axes)(cast(hit, cotangents[0].dtype))
        return (switch(hit, self.kept(cotangents[0] / ties), 0),)


class Max(Extreme):
    combine = "maximum"

    def reference(self, x: Any) -> Any:
        return x.max(self.axes)


class Min(Extreme):
    combine = "minimum"

    def reference(self, x: Any) -> Any:
        return x.min(self.axes)


@dataclass(frozen=True, eq=False, repr=False)
class ArgExtreme(Primitive):
    """Along `axis`, the position of the first NaN, or else of the first largest or smallest."""

    axis: int
    largest: bool

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        lengths = list(inputs[0].lengths)
        needs.append(Requirement(1, "<=", lengths.pop(self.axis), _EMPTY))
        return (("int64", lengths),)

    def reference(self, x: Any) -> Any:
        return x.argmax(self.axis) if self.largest else x.argmin(self.axis)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return replace(self, axis=depth + self.axis)(*inputs)


def reduce(kind: type[OverAxes], x: Variable, axes: Iterable[int] | None = None) -> Variable:
    """`x` reduced over non-negative `axes`, or all of them."""
    axes = tuple(range(x.ndim) if axes is None else sorted(axes))
    result: Variable = kind(axes)(x) if axes else x
    return result


def summed_to(x: Variable, lengths: Lengths) -> Variable:
    """`x` summed over the axes along which an array of `lengths` was broadcast to it."""
    extra = x.ndim - len(lengths)
    units = [k for k, n in enumerate(lengths) if n == 1 and x.lengths[extra + k] != 1]
    total = reduce(Sum, x, [*range(extra), *(extra + k for k in units)])
    return expand_dims(total, units)
