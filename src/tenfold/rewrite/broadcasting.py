"""Keeping broadcasts lazy and unit axes out of the way.

After these rules no elementwise op or reduction reads a broadcast or computes along an axis of
length 1. So forms of shape (1,) and () merge, and other rules need not look through either.
"""

from __future__ import annotations

from tenfold.graph.lengths import Length, at_most, product
from tenfold.graph.nodes import Constant, Variable
from tenfold.ops.accumulate import Prod
from tenfold.ops.elementwise import Elementwise, cast
from tenfold.ops.gather import Gather, Position, Scatter
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import All, Any_, Extreme, Reduce, Sum, reduce
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import SetSlice
from tenfold.ops.softmax import Logsumexp
from tenfold.ops.views import Broadcast, Reshape, SpecifyShape, Transpose, expand_dims, transpose
from tenfold.rewrite.patterns import moves_unit_axes
from tenfold.rewrite.registry import canonicalize, rewrite


def padded(x: Variable, rank: int) -> Variable:
    """`x` with leading axes of length 1, so that it has `rank` axes."""
    return expand_dims(x, range(rank - x.ndim))


def _bare(x: Variable) -> Variable:
    """An operand without the stretching that broadcasting would give it anyway."""
    if type(x.op) is Broadcast:
        x = x._0
    shape = x.type.shape
    if shape and shape[0] == 1:
        first = next((axis for axis, length in enumerate(shape) if length != 1), len(shape))
        return transpose(x, range(first, len(shape)))
    return x


@rewrite(Elementwise, stage=canonicalize)
def strip_broadcasts(value: Variable) -> Variable | None:
    """f(broadcast(x), y) is f(x, y), and f(x[:, None]) is f(x)[:, None]."""
    shape = value.type.shape
    if not shape or (type(value.op) is Position and 0 in shape):
        return None
    operands = value.args
    bare = tuple([_bare(x) for x in operands])
    result: Variable
    if bare != operands:
        result = value.op(*bare)
        return result
    if 1 not in shape:
        return None
    squeezed = [
        transpose(x, [k for k in range(x.ndim) if shape[k - x.ndim] != 1]) for x in operands
    ]
    return expand_dims(value.op(*squeezed), [k for k, n in enumerate(shape) if n == 1])


@rewrite(SetSlice, Scatter, stage=canonicalize)
def strip_broadcast_update(value: Variable) -> Variable | None:
    """What is written into a region is broadcast to it anyway."""
    x, y, *rest = value.args
    bare = _bare(y)
    return None if bare is y else value.op(x, bare, *rest)  # type: ignore[no-any-return]


@rewrite(Gather, Scatter, stage=canonicalize)
def index_without_unit_axes(value: Variable) -> Variable | None:
    """x[i[:, None]] is x[i][:, None]."""
    x, first = value._0, 1 if type(value.op) is Gather else 2
    indices = value.args[first:]
    rank = max(index.ndim for index in indices)
    shapes = [(1,) * (rank - index.ndim) + index.type.shape for index in indices]
    units = [axis for axis, lengths in enumerate(zip(*shapes)) if set(lengths) == {1}]
    if not units:
        return None

    def squeezed(y: Variable, rank: int) -> Variable:
        return transpose(y, [k for k in range(y.ndim) if k + rank - y.ndim not in units])

    indices = tuple(squeezed(index, rank) for index in indices)
    if first == 1:
        return expand_dims(value.op(x, *indices), units)
    result: Variable = value.op(x, squeezed(value._1, rank + x.ndim - len(indices)), *indices)
    return result


@rewrite(Broadcast, stage=canonicalize)
def simplify_broadcast(value: Variable) -> Variable | None:
    """Two broadcasts are one, and one that stretches nothing only adds unit axes."""
    x, *lengths = value.args
    if isinstance(x, Constant) and not x.ndim and lengths:
        return None
    own = (1,) * (value.ndim - x.ndim) + x.type.shape
    if all(want == 1 for have, want in zip(own, value.type.shape) if have == 1):
        return None if value.node.requirements else padded(x, value.ndim)
    bare = _bare(x)
    return None if bare is x else value.op(bare, *lengths)  # type: ignore[no-any-return]


@rewrite(Transpose, stage=canonicalize)
def merge_transposes(value: Variable) -> Variable | None:
    """Two transposes are one, and a broadcast goes outside."""
    x, order = value._0, value.op.order
    if value.node.requirements:
        return None
    if value.type == x.type and all(
        k == axis or n == 1 for k, (axis, n) in enumerate(zip(order, value.type.shape))
    ):
        return x
    if type(x.op) is Transpose:
        return transpose(x._0, [None if k is None else x.op.order[k] for k in order])
    if type(x.op) is Broadcast:
        return transpose(padded(x._0, x.ndim), order) if x._0.ndim else x._0
    return None


@rewrite(Reshape, stage=canonicalize)
def simplify_reshape(value: Variable) -> Variable | None:
    """Only the last of several reshapes counts, and one of unit axes is a transpose."""
    x, *lengths = value.args
    varying = [axis for axis, length in enumerate(x.lengths) if length != 1]
    if [x.lengths[axis] for axis in varying] == [n for n in value.lengths if n != 1]:
        axes = iter(varying)
        return transpose(x, [None if n == 1 else next(axes) for n in value.lengths])
    if type(x.op) is Broadcast and not x._0.ndim and not value.node.requirements:
        return x._0
    if (type(x.op) is Reshape or moves_unit_axes(x)) and not x.node.requirements:
        return value.op(x._0, *lengths)  # type: ignore[no-any-return]
    return None


@rewrite(SpecifyShape, stage=canonicalize)
def known_shape(value: Variable) -> Variable | None:
    """A statement of lengths that were known already."""
    return None if value.node.requirements else value._0


@rewrite(Reduce, Logsumexp, stage=canonicalize)
def reduce_without_unit_axes(value: Variable) -> Variable | None:
    """Unit axes are dropped before a reduction, and those that it keeps are put back after."""
    x, axes = value._0, value.op.axes
    if not axes:
        return x
    if 1 not in x.type.shape:
        return None
    varying = [axis for axis, length in enumerate(x.type.shape) if length != 1]
    inner = [k for k, axis in enumerate(varying) if axis in axes]
    result = reduce(type(value.op), transpose(x, varying), inner)
    return expand_dims(result, [k for k, n in enumerate(value.type.shape) if n == 1])


@rewrite(Reduce, stage=canonicalize)
def reduce_before_view(value: Variable) -> Variable | None:
    """The order of axes does not matter to a reduction of them all, but for a product's range."""
    x = value._0
    if type(value.op) is Prod and type(x.op) is Transpose:
        return None
    if value.ndim or type(x.op) not in (Transpose, Reshape) or x.node.requirements:
        return None
    return None if 1 in x._0.type.shape else reduce(type(value.op), x._0)


@rewrite(Sum, All, Any_, Extreme, stage=canonicalize)
def reduce_broadcast(value: Variable) -> Variable | None:
    """The sum of n copies is a product, and their extreme is any one of them."""
    x = value._0
    if type(x.op) is not Broadcast:
        return None
    inner = padded(x._0, x.ndim)
    count = product(x.lengths[axis] for axis in value.op.axes if inner.type.shape[axis] == 1)
    if type(value.op) is Sum:
        return repeated(value.op(inner), count)
    return value.op(inner) if at_most(1, count) else None  # type: ignore[no-any-return]


def repeated(x: Variable, count: Length) -> Variable:
    """The sum of `count` copies of `x`, which is zero for none even if `x` is not finite."""
    times = length_variable(count)
    total = x * cast(times, x.dtype)
    result: Variable = total if at_most(1, count) else switch(eq(times, 0), cast(0, x.dtype), total)
    return result
