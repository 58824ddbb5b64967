"""Products of which few entries are read, or one of whose factors has few entries.

These rules go by lengths alone. The first also runs before differentiation, so that the gradient
never forms the whole product either.
"""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.data import ask
from tenfold.graph.lengths import broadcast
from tenfold.graph.nodes import Variable, literal
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.gather import Gather, Position, Scatter, gather
from tenfold.ops.reduce import Sum
from tenfold.ops.shape import length_variable
from tenfold.ops.sparse import SampledProduct, StoredCount, sparse_product
from tenfold.ops.views import Reshape, Transpose, broadcast_to, reshape, swap_last, transpose
from tenfold.rewrite.broadcasting import padded
from tenfold.rewrite.patterns import is_real, number
from tenfold.rewrite.registry import canonicalize, rewrite, stabilize

_FARTHEST_PRODUCT = 8  # nodes between a product and the gather that reads it


def as_integer(count: np.ndarray) -> int:
    return int(count)


@rewrite(StoredCount, stage=canonicalize)
def count_of_constant(value: Variable) -> Variable | None:
    """The number of values in a sparse matrix that follows from data is a static length."""
    count = ask(as_integer, value._0)
    return None if count is None else literal(count, "int64")


def _is_turned(x: Variable) -> bool:
    return type(x.op) is Transpose and x.op.order == (1, 0) and x._0.ndim == 2


def _are_few(indices: Any, matrix: Variable) -> bool:
    """Whether these select a small part of a large static matrix."""
    lengths: Any = broadcast([index.lengths for index in indices], [])
    if matrix.ndim != 2 or any(type(n) is not int for n in (*lengths, *matrix.lengths)):
        return False
    size: Any = prod(matrix.lengths)  # type: ignore[arg-type]
    return bool(size >= max(tuning.SMALLEST_SPARSE, prod(lengths) * tuning.SAMPLED_GAIN))


def _reaches_a_product(x: Variable) -> bool:
    level = {x}
    for _ in range(_FARTHEST_PRODUCT):
        level = {y for y in level if y.ndim == 2 and 1 not in y.lengths and not y.fixed}
        if any(type(y.op) is Matmul for y in level):
            return True
        level = {z for y in level if isinstance(y, Elementwise) or _is_turned(y) for z in y.args}
    return False


def _positions(indices: Any, matrix: Variable) -> list[Variable]:
    """The indices, checked, as vectors of one length."""
    lengths: Any = broadcast([index.lengths for index in indices], [])
    checked = (Position()(i, length_variable(n)) for i, n in zip(indices, matrix.lengths))
    return [reshape(broadcast_to(index, lengths), [prod(lengths)]) for index in checked]


@rewrite(Gather, stage=(canonicalize, stabilize))
def entries_of_dot(value: Variable) -> Any:
    """f(a @ b)[i, j] is f of those entries alone, where they are few and f is elementwise."""
    x, *indices = value.args
    is_flat = type(x.op) is Reshape and x.ndim == 1
    matrix = x._0 if is_flat else x
    if len(indices) != x.ndim or not _are_few(indices, matrix) or not _reaches_a_product(matrix):
        return None
    if matrix.node.requirements or value.node.requirements:
        return None
    if is_flat:
        place = Position()(indices[0], length_variable(x.lengths[0]))
        return gather(matrix, divmod(place, matrix.lengths[1]))
    if type(x.op) is Transpose:
        return gather(x._0, indices[::-1])
    if type(x.op) is not Matmul:
        return x.op(*(_entries(operand, indices) for operand in x.args))
    terms = gather(x._0, indices[:1]) * gather(swap_last(x._1), indices[1:])
    return Sum((value.ndim,))(terms) if is_real(x) else None


def _entries(operand: Variable, indices: Any) -> Variable:
    """Those of an operand that may broadcast along either axis."""
    whole = padded(operand, 2)
    axes = [axis for axis, n in enumerate(whole.lengths) if n != 1]
    part = transpose(whole, axes)
    return gather(part, [indices[axis] for axis in axes]) if axes else part


@rewrite(Matmul, stage=canonicalize)
def dot_of_scatter(value: Variable) -> Variable | None:
    """A product with zeros to which a few entries are added reads only those."""
    if not is_real(value) or value.fixed:
        return None
    for side, factor in enumerate(value.args):
        matrix = factor._0 if _is_turned(factor) else factor
        if type(matrix.op) is not Scatter or not matrix.op.add or len(matrix.args) != 4:
            continue
        base, y, *indices = matrix.args
        if number(base) != 0 or not _are_few(indices, matrix):
            continue
        places = _positions(indices, matrix)
        values = reshape(broadcast_to(y, Gather()(base, *indices).lengths), places[0].lengths)
        step = -1 if side != (matrix is not factor) else 1
        other = swap_last(value._0) if side else value._1
        rows, columns = places[::step]
        result = sparse_product("coo", values, rows, columns, other, matrix.lengths[::step])
        return swap_last(result) if side else result
    return None


@rewrite(SampledProduct, stage=canonicalize)
def entries_of_outer(value: Variable) -> Variable | None:
    """Entries of a product of one term are gathers, which fuse with their readers."""
    rows, columns, a, b = value.args
    if a.type.shape[1] != 1 or b.type.shape[1] != 1:
        return None
    return gather(transpose(a, [0]), [rows]) * gather(transpose(b, [0]), [columns])
