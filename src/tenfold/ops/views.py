"""Ops that move no data: each reads its first input's memory in another order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Lengths, Requirement, broadcast, larger, product, same, stretches
from tenfold.graph.nodes import Apply, Variable, literal
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import as_variable
from tenfold.ops.logic import eq, switch
from tenfold.ops.shape import iota, length_variable, sizes


class View(Primitive):
    """An op whose output aliases its first input. Any other inputs are lengths."""

    view_map = {0: [0]}

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:1]


@dataclass(frozen=True, eq=False, repr=False)
class Transpose(View):
    """Output axis `k` is input axis `order[k]`, or new where that is None.

    An input axis that is left out must have length 1.
    """

    order: tuple[int | None, ...]

    @property
    def new_order(self) -> tuple[int | str, ...]:
        """The order as users' rules know it."""
        return tuple("x" if axis is None else axis for axis in self.order)

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (x,) = inputs
        lengths = x.lengths
        for axis, length in enumerate(lengths):
            if length != 1 and axis not in self.order:
                needs.append(Requirement(length, "==", 1, "cannot drop an axis of length {0}"))
        return ((x.type.dtype, [1 if axis is None else lengths[axis] for axis in self.order]),)

    def reference(self, x: Any) -> Any:
        kept = [axis for axis in self.order if axis is not None]
        dropped = [axis for axis in range(x.ndim) if axis not in kept]
        shape = [1 if axis is None else x.shape[axis] for axis in self.order]
        return x.transpose(kept + dropped).reshape(shape)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        return (self.undone(cotangents[0], inputs[0].ndim),)

    def undone(self, y: Variable, rank: int) -> Variable:
        """`y`, whose axes are the output's, in the `rank` axes of the input."""
        return transpose(y, [self.order.index(k) if k in self.order else None for k in range(rank)])

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        own = (None if axis is None else depth + axis for axis in self.order)
        return transpose(inputs[0], [*range(depth), *own])


class Broadcast(View):
    """The input stretched to the given lengths, along new leading axes and axes of length 1."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        x, target = inputs[0], sizes(inputs[1:], needs)
        stretches(x.lengths, tuple(target), needs)
        for back, have in enumerate(reversed(x.lengths), 1):
            if isinstance(have, int) and have != 1:
                target[-back] = have
        return ((x.type.dtype, target),)

    def reference(self, x: Any, *lengths: Any) -> Any:
        return np.broadcast_to(x, tuple(map(int, lengths)))

    def pullback(self, inputs: Any, outputs: Any, cotangents: Sequence[Any]) -> Cotangents:
        return cotangents

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        x, *lengths = inputs
        if is_ragged(lengths):
            return None
        x = aligned_to(len(lengths), node.inputs[0], x)
        return broadcast_to(x, [*x.lengths[:depth], *lengths])


class Reshape(View):
    """The same elements in C order, under the given lengths."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        x, target = inputs[0], sizes(inputs[1:], needs)
        message = "cannot reshape {} elements into a shape that holds {}"
        needs.append(Requirement(product(x.lengths), "==", product(target), message))
        return ((x.type.dtype, target),)

    def reference(self, x: Any, *lengths: Any) -> Any:
        return x.reshape(tuple(map(int, lengths)))

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        return (reshape(cotangents[0], inputs[0].lengths),)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        x, *lengths = inputs
        return (
            None if is_ragged(lengths) else _with_lengths(self, x, [*x.lengths[:depth], *lengths])
        )


class SpecifyShape(View):
    """The input itself, required to have the given lengths, and known to from then on."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        x, *stated = inputs
        pairs = zip(x.lengths, stated, strict=True)
        return ((x.type.dtype, [same(have, want.as_length, needs) for have, want in pairs]),)

    def reference(self, x: Any, *lengths: Any) -> Any:
        return x

    def pullback(self, inputs: Any, outputs: Any, cotangents: Sequence[Any]) -> Cotangents:
        return cotangents

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        x, *lengths = inputs
        return (
            None if is_ragged(lengths) else _with_lengths(self, x, [*x.lengths[:depth], *lengths])
        )


class Diagonal(View):
    """The diagonal of the last two axes, whose lengths must be equal."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        *batch, rows, columns = inputs[0].lengths
        return ((inputs[0].type.dtype, [*batch, same(rows, columns, needs)]),)

    def reference(self, x: Any) -> Any:
        return np.diagonal(x, axis1=-2, axis2=-1)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Sequence[Any]) -> Cotangents:
        return (diagonal_matrix(cotangents[0]),)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return self(*inputs)


class Windows(View):
    """Every run of `width` elements along the last axis: `out[..., i, j]` is `x[..., i + j]`.

    It serves expansions, which come after differentiation, and so has no derivative.
    """

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (*batch, length), (width,) = inputs[0].lengths, sizes(inputs[1:], needs)
        return ((inputs[0].type.dtype, [*batch, larger(length - width + 1, 0), width]),)

    def reference(self, x: Any, width: Any) -> Any:
        return x[..., np.arange(max(x.shape[-1] - width + 1, 0))[:, None] + np.arange(width)]

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return None if is_ragged(inputs[1:]) else self(*inputs)


def transpose(x: Variable, order: Iterable[int | None]) -> Variable:
    order = tuple(order)
    result: Variable = x if order == tuple(range(x.ndim)) else Transpose(order)(x)
    return result


def expand_dims(x: Variable, axes: Sequence[int]) -> Variable:
    """`x` with axes of length 1 at these (non-negative) positions of the result."""
    old = iter(range(x.ndim))
    return transpose(x, [None if k in axes else next(old) for k in range(x.ndim + len(axes))])


def swap_last(x: Variable) -> Variable:
    return transpose(x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])


def _with_lengths(op: View, x: Any, lengths: Iterable[Any]) -> Variable:
    x, given = as_variable(x), tuple(lengths)
    known = tuple(n.as_length if isinstance(n, Variable) and _is_length(n) else n for n in given)
    result: Variable = x if known == x.lengths else op(x, *map(length_variable, given))
    return result


def _is_length(variable: Variable) -> bool:
    return not variable.ndim and "int" in variable.dtype


def broadcast_to(x: Any, lengths: Iterable[Any]) -> Variable:
    return _with_lengths(Broadcast(), x, lengths)


def reshape(x: Any, lengths: Iterable[Any]) -> Variable:
    return _with_lengths(Reshape(), x, lengths)


def specify_shape(x: Any, lengths: Iterable[Any]) -> Variable:
    return _with_lengths(SpecifyShape(), x, lengths)


def filled(lengths: Iterable[Any], value: Any, dtype: str) -> Variable:
    """A Python number at every position, with no memory behind it."""
    return broadcast_to(literal(value, dtype), lengths)


def zeros_like(x: Variable) -> Variable:
    return filled(x.lengths, 0, x.dtype)


def diagonal_matrix(x: Variable) -> Variable:
    """Matrices with the last axis of `x` on their diagonals."""
    index, zero = iota(x.lengths[-1]), literal(0, x.dtype)
    result: Variable = switch(eq(expand_dims(index, [1]), index), expand_dims(x, [x.ndim]), zero)
    return result


def batch_lengths(node: Apply, inputs: Sequence[Variable], depth: int) -> Lengths:
    """What the leading axes of the batched ones among `inputs` broadcast to."""
    pairs = zip(node.inputs, inputs)
    return broadcast([x.lengths[:depth] for was, x in pairs if x.ndim > was.ndim], [])


def spread(was: Variable, x: Variable, batch: Lengths) -> Variable:
    """`x`, which stands for `was` and may be batched, with the whole of `batch` in front."""
    return broadcast_to(x, (*batch, *x.lengths[x.ndim - was.ndim :]))


def aligned_to(rank: int, was: Variable, x: Variable) -> Variable:
    """`x`, if it is batched, with unit axes after the batch so that it has `rank` of its own."""
    depth = x.ndim - was.ndim
    return expand_dims(x, range(depth, depth + rank - was.ndim)) if depth else x


def is_ragged(lengths: Sequence[Variable]) -> bool:
    """Whether scalars that state lengths or bounds have come to differ across a batch."""
    return any(length.ndim for length in lengths)
