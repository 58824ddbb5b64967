"""Indexing by integer arrays: gathers, scatters, and the positions of true elements.

Index operands are int64, broadcast against each other, and select along the leading axes. They
may count from the end, and one that is out of range raises `IndexError`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Lengths, Requirement, broadcast, product, stretches
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import Stepwise, cast
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import Sum, reduce
from tenfold.ops.shape import iota
from tenfold.ops.slicing import OUT_OF_BOUNDS
from tenfold.ops.views import aligned_to, batch_lengths, expand_dims, filled, reshape, spread


def selected(x: Variable, indices: Sequence[Variable], needs: list[Requirement]) -> Lengths:
    """The lengths of `x[indices]`."""
    return broadcast([index.lengths for index in indices], needs) + x.lengths[len(indices) :]


def _batched_indices(
    old: Sequence[Variable], new: Sequence[Variable], batch: Lengths
) -> list[Variable]:
    """Indices for an array whose leading axes are `batch`: each item selects from its own part."""
    rank = max(index.ndim for index in old)
    items = [expand_dims(iota(n), range(1, len(batch) - k + rank)) for k, n in enumerate(batch)]
    return items + [aligned_to(rank, was, index) for was, index in zip(old, new)]


class Gather(Primitive):
    """`x[i, j, ...]`. The inputs are `x` and the indices."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((inputs[0].type.dtype, selected(inputs[0], inputs[1:], needs)),)

    def reference(self, x: Any, *indices: Any) -> Any:
        return x[indices]

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        zeros = filled(inputs[0].lengths, 0, cotangents[0].dtype)
        return (Scatter(True)(zeros, cotangents[0], *inputs[1:]),)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        x, *indices = inputs
        batch = x.lengths[: x.ndim - node.inputs[0].ndim]
        return self(x, *_batched_indices(node.inputs[1:], indices, batch))


@dataclass(frozen=True, eq=False, repr=False)
class Scatter(Primitive):
    """`x` with `y` written to `x[i, j, ...]`, or added there. The inputs are `x`, `y`, the indices.

    Of writes to one position the last in C order stands; additions to it all count.
    """

    add: bool

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        x, y, *indices = inputs
        stretches(y.lengths, selected(x, indices, needs), needs)
        return ((x.type.dtype, x.lengths),)

    def reference(self, x: Any, y: Any, *indices: Any) -> Any:
        result = np.array(x)
        if self.add:
            # `np.add.at` reads past the end of a `y` that it has to broadcast itself.
            shape = np.broadcast_shapes(*map(np.shape, indices)) + result.shape[len(indices) :]
            np.add.at(result, indices, np.broadcast_to(y, shape))
        else:
            result[tuple(np.array(index, order="C") for index in indices)] = y
        return result

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (g,), (x, _, *indices) = cotangents, inputs
        inside = Gather()(g, *indices)
        if self.add:
            return g, inside
        lengths = broadcast([index.lengths for index in indices], [])
        if product(lengths) != 1:  # a write that a later one covers has no effect
            turn = reshape(iota(product(lengths)), lengths)
            last = self(filled(x.lengths[: len(indices)], 0, "int64"), turn, *indices)
            stands = eq(Gather()(last, *indices), turn)
            inside = switch(expand_dims(stands, range(len(lengths), inside.ndim)), inside, 0)
        return self(g, filled((), 0, g.dtype), *indices), inside

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        (old_x, old_y, *old_indices), (x, y, *indices) = node.inputs, inputs
        batch = batch_lengths(node, inputs, depth)
        y = aligned_to(len(selected(old_x, old_indices, [])), old_y, y)
        return self(spread(old_x, x, batch), y, *_batched_indices(old_indices, indices, batch))


class Position(Stepwise):
    """An index into an axis of length `n`, checked, and counted from the start.

    The planner puts one before each index of a gather or scatter, which then needs no check.
    """

    arity = 2
    title = "indexing"

    def reference(self, index: Any, n: Any) -> Any:
        outside = (index < -n) | (index >= n)
        if outside.any():
            raise IndexError(OUT_OF_BOUNDS.format(index[outside].flat[0], n))
        return np.where(index < 0, index + n, index)


class Flatnonzero(Primitive):
    """The positions in C order of the true elements. Their number depends on the data."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return (("int64", (None,)),)

    def reference(self, x: Any) -> Any:
        return np.flatnonzero(x)

    def expand(self, x: Variable) -> Any:
        return TruePositions()(x, count_true(x))


class TruePositions(Primitive):
    """`Flatnonzero` of a mask, given next the number of its true elements."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return (("int64", (inputs[1].as_length,)),)

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:1]

    def reference(self, mask: Any, count: Any) -> Any:
        return np.flatnonzero(mask)

    def index_limit(self, node: Apply) -> Length:
        """A length of which every result is an index, so that the planner need not check them."""
        return product(node.inputs[0].lengths)


class Compress(Primitive):
    """The elements of a vector at which a mask of its size holds, given next their number.

    It is made after differentiation, and so has no derivative.
    """

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((inputs[0].type.dtype, (inputs[2].as_length,)),)

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:2]

    def reference(self, x: Any, mask: Any, count: Any) -> Any:
        return x[mask.ravel()]


def count_true(mask: Variable) -> Variable:
    return reduce(Sum, cast(mask, "int64"))


def _indices(x: Variable, indices: Sequence[Any]) -> list[Variable]:
    if not 0 < len(indices) <= x.ndim:
        raise IndexError(f"{len(indices)} indices do not suit the {x.ndim} axes of {x!r}")
    return [cast(index, "int64") for index in indices]


def gather(x: Variable, indices: Sequence[Any]) -> Variable:
    result: Variable = Gather()(x, *_indices(x, indices))
    return result


def scatter(x: Variable, indices: Sequence[Any], y: Any, add: bool = False) -> Variable:
    result: Variable = Scatter(add)(x, cast(y, x.dtype), *_indices(x, indices))
    return result
