"""Ops that ask for shapes, make arrays of given shapes, or rearrange elements."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import tenfold.tensor as tt
from tenfold.graph.lengths import Length, at_most, larger, product, quotient, smaller
from tenfold.graph.nodes import Constant, Variable, constant
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.elementwise import cast
from tenfold.ops.join import join
from tenfold.ops.logic import eq
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import along, take_slice
from tenfold.ops.views import (
    Transpose,
    broadcast_to,
    diagonal_matrix,
    filled,
    reshape,
    specify_shape,
    transpose,
)
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.stretching import stretched
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import is_opaque, known, lengths_alone


def as_lengths(scalars: Sequence[Variable]) -> list[Length]:
    return [cast(scalar, "int64").as_length for scalar in scalars]


@translates("Shape", sparse=True)
def shape(site: Site, x: Variable) -> Variable:
    return site.translation.vector([length_variable(n) for n in lengths_alone(x)])


@translates("Shape_i", sparse=True)
def axis_length(site: Site, x: Variable, *, i: int) -> Variable:
    return length_variable(lengths_alone(x)[i])


@translates("SpecifyShape", opaque=True)
def stated_shape(site: Site, x: Variable, *stated: Variable) -> Variable | None:
    if is_opaque(x):
        return None
    return specify_shape(x, [own if is_opaque(n) else n for own, n in zip(x.lengths, stated)])


@translates("MakeVector")
def make_vector(site: Site, *entries: Variable) -> Variable:
    return site.translation.vector(entries, site.dtype)


@translates("DimShuffle", ignores="input_ndim")
def dimshuffle(site: Site, x: Variable, *, new_order: Sequence[Any]) -> Variable:
    order = tuple([None if axis == "x" else axis for axis in new_order])
    if order == (None,) and not x.ndim and x.dtype[0] in "biu":
        return site.translation.vector([x], x.dtype)
    if not order and (entries := site.translation.known_entries(x)) and len(entries) == 1:
        return entries[0]
    if isinstance(x, Constant) and x.data.size == 1:
        return constant(Transpose(order).reference(x.data))
    return transpose(x, order)


def _resolved(lengths: Sequence[Length], size: Length) -> list[Length]:
    """Lengths of which one may be -1, which stands for whatever makes them hold `size`."""
    if -1 in lengths:
        rest = quotient(size, product(n for n in lengths if n != -1))
        return [rest if n == -1 else n for n in lengths]
    if all(at_most(0, n) for n in lengths):
        return list(lengths)
    rest = quotient(size, product(larger(n, -n) for n in lengths))
    return [n + (rest + 1) * smaller(larger(-n, 0), 1) for n in lengths]


@translates("Reshape")
def reshaped(site: Site, x: Variable, target: Variable, *, ndim: int) -> Variable:
    lengths = as_lengths(site.translation.entries(target, ndim))
    return reshape(x, _resolved(lengths, product(x.lengths)))


@translates("JoinDims")
def join_dims(site: Site, x: Variable, *, start_axis: int, n_axes: int) -> Variable:
    start, end = start_axis, start_axis + n_axes
    return reshape(x, [*x.lengths[:start], product(x.lengths[start:end]), *x.lengths[end:]])


@translates("SplitDims")
def split_dims(site: Site, x: Variable, target: Variable, *, axis: int) -> Variable:
    count = site.node.outputs[0].type.ndim - x.ndim + 1
    parts = _resolved(as_lengths(site.translation.entries(target, count)), x.lengths[axis])
    return reshape(x, [*x.lengths[:axis], *parts, *x.lengths[axis + 1 :]])


@translates("Alloc")
def alloc(site: Site, value: Variable, *lengths: Variable) -> Variable:
    return broadcast_to(value, lengths)


@translates("AllocEmpty")
def empty(site: Site, *lengths: Variable) -> Variable:
    return filled(lengths, 0, site.dtype)


@translates("ARange", real=True)
def arange(site: Site, start: Variable, stop: Variable, step: Variable) -> Any:
    return tt.arange(start, stop, step, dtype=site.dtype)


@translates("Eye")
def eye(site: Site, rows: Variable, columns: Variable, offset: Variable) -> Any:
    return tt.eye(rows, columns, offset, dtype=site.dtype)


@translates("Join")
def joined(site: Site, *parts: Variable, axis: int | None = None) -> Variable | None:
    if axis is None:  # PyTensor 2 passes it as the first input
        axis, parts = known(parts[0]), parts[1:]
    if axis is None:
        return None
    if site.dtype[0] in "biu":
        entries = [site.translation.known_entries(part) for part in parts]
        if all(some is not None for some in entries):
            return site.translation.vector([n for some in entries for n in some or ()], site.dtype)
    return join([cast(part, site.dtype) for part in parts], axis % parts[0].ndim)


@translates("Split")
def split(
    site: Site, x: Variable, *others: Variable, len_splits: int, axis: int | None = None
) -> list[Variable] | None:
    if axis is None and (axis := known(others[0])) is None:  # PyTensor 2 passes it as an input
        return None
    axis %= x.ndim
    sizes = as_lengths(site.translation.entries(others[-1], len_splits))
    ends = [0, *accumulate(sizes)]
    if ends[-1] != x.lengths[axis]:
        covered = eq(length_variable(ends[-1]), length_variable(x.lengths[axis]))
        x = CheckAndRaise(ValueError, "the sizes of a split do not add up to its axis")(x, covered)
    parts = [take_slice(x, along(axis, slice(a, b))) for a, b in pairwise(ends)]
    return [
        specify_shape(part, [size if k == axis else n for k, n in enumerate(part.lengths)])
        for part, size in zip(parts, sizes)
    ]


@translates("ExtractDiag")
def diagonal(site: Site, x: Variable, *, offset: int, axis1: int, axis2: int) -> Any:
    return tt.diagonal(x, offset, axis1, axis2)


@translates("AllocDiag")
def alloc_diagonal(site: Site, x: Variable, *, offset: int, axis1: int, axis2: int) -> Any:
    if (offset, axis1, axis2) == (0, x.ndim - 1, x.ndim):
        return diagonal_matrix(x)
    return site.translation.inner(site.op.inner_inputs, [x], site.op.inner_outputs)


@translates("pymc.BatchedDiag")
def batched_diagonal(site: Site, x: Variable) -> Variable:
    return diagonal_matrix(x)


@translates("FillDiagonal")
def fill_diagonal(site: Site, x: Variable, value: Variable) -> Any:
    return tt.fill_diagonal(x, value)


@translates("FillDiagonalOffset")
def fill_diagonal_offset(site: Site, x: Variable, value: Variable, offset: Variable) -> Any:
    return tt.fill_diagonal_offset(x, value, offset)


@translates("Bartlett")
def bartlett(site: Site, size: Variable) -> Any:
    """Not `tt.bartlett`, whose dtype follows Tenfold's settings."""
    return 1 - abs(2 * tt.arange(size, dtype="int64") - (size - 1)) / tt.maximum(size - 1, 1)


@translates("Repeat")
def repeat(site: Site, x: Variable, repeats: Variable, *, axis: int) -> Any:
    return tt.repeat(x, stretched(repeats, [x.lengths[axis]]), axis=axis)
