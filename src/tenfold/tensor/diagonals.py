"""Diagonals and triangles of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.graph.lengths import larger, smaller
from tenfold.graph.nodes import Variable, constant, literal
from tenfold.ops import views
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import eq, switch
from tenfold.ops.shape import iota
from tenfold.ops.slicing import set_slice, take_slice
from tenfold.tensor import reductions
from tenfold.tensor.conversion import as_length, as_tensor_variable, known, operand
from tenfold.tensor.creation import or_floatX
from tenfold.tensor.indexing import true_positions, write
from tenfold.tensor.shapes import moveaxis

__all__ = [
    "diag", "diagonal", "eye", "fill_diagonal", "fill_diagonal_offset", "identity_like", "trace",
    "tri", "tril", "tril_indices", "tril_indices_from", "triu", "triu_indices", "triu_indices_from",
]  # fmt: skip


def _grid(rows: Any, columns: Any, k: Any) -> tuple[Variable, Variable]:
    """For each row the column of its element on diagonal `k`, and the columns' own numbers."""
    k, down = known(operand(k)), views.expand_dims(iota(rows), [1])
    return down if type(k) is int and k == 0 else down + k, iota(
        rows if columns is None else columns
    )


def eye(n: Any, m: Any = None, k: Any = 0, dtype: Any = None) -> Variable:
    """An `n` by `m` matrix with ones on diagonal `k`, which is above the main one if positive."""
    return cast(eq(*_grid(n, m, k)), or_floatX(dtype))


def identity_like(x: Any, dtype: Any = None) -> Variable:
    """`eye` in the shape of the matrix `x`, and by default in its dtype."""
    x = _matrix(x)
    return eye(x.lengths[0], x.lengths[1], dtype=dtype or x.dtype)


def _matrix(x: Any, batched: bool = False) -> Variable:
    matrix = as_tensor_variable(x)
    if matrix.ndim < 2 or (matrix.ndim > 2 and not batched):
        raise ValueError(f"expected a matrix, but {matrix!r} is {matrix.type}")
    return matrix


def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Variable:
    """An `N` by `M` matrix with ones on and below diagonal `k`."""
    edge, column = _grid(N, M, k)
    return cast(column <= edge, or_floatX(dtype))


def tril(m: Any, k: Any = 0) -> Variable:
    """The matrices `m`, with zeros above diagonal `k`."""
    m = _matrix(m, batched=True)
    edge, column = _grid(m.lengths[-2], m.lengths[-1], k)
    result: Variable = switch(column <= edge, m, literal(0, m.dtype))
    return result


def triu(m: Any, k: Any = 0) -> Variable:
    """The matrices `m`, with zeros below diagonal `k`."""
    m = _matrix(m, batched=True)
    edge, column = _grid(m.lengths[-2], m.lengths[-1], k)
    result: Variable = switch(column >= edge, m, literal(0, m.dtype))
    return result


def _triangle_indices(lower: bool, n: Any, k: Any, m: Any) -> tuple[Variable, ...]:
    n, k, m = as_length(n), as_length(k), as_length(n if m is None else m)
    if isinstance(n, int) and isinstance(k, int) and isinstance(m, int):  # keeps the count static
        return tuple(map(constant, (np.tril_indices if lower else np.triu_indices)(n, k, m)))
    edge, column = _grid(n, m, k)
    return tuple(true_positions(column <= edge if lower else column >= edge))


def tril_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[Variable, ...]:
    """The rows and columns of an `n` by `m` matrix's elements on and below diagonal `k`."""
    return _triangle_indices(True, n, k, m)


def triu_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[Variable, ...]:
    """The rows and columns of an `n` by `m` matrix's elements on and above diagonal `k`."""
    return _triangle_indices(False, n, k, m)


def tril_indices_from(a: Any, k: Any = 0) -> tuple[Variable, ...]:
    """`tril_indices` for the shape of the matrix `a`."""
    rows, columns = _matrix(a).lengths
    return tril_indices(rows, k, columns)


def triu_indices_from(a: Any, k: Any = 0) -> tuple[Variable, ...]:
    """`triu_indices` for the shape of the matrix `a`."""
    rows, columns = _matrix(a).lengths
    return triu_indices(rows, k, columns)


def _extent(x: Variable, offset: Any) -> tuple[Any, Any, Any]:
    """The first row, the first column and the length of a diagonal of the last two axes."""
    k = as_length(offset)
    row, column = larger(-k, 0), larger(k, 0)
    return row, column, larger(smaller(x.lengths[-2] - row, x.lengths[-1] - column), 0)


def diagonal(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Variable:
    """The elements at `(i, i + offset)` of two axes, as a new last axis in their place."""
    x = moveaxis(_matrix(a, batched=True), (axis1, axis2), (-2, -1))
    row, column, size = _extent(x, offset)
    if x.lengths[-2:] != (size, size):
        corner = [slice(row, row + size), slice(column, column + size)]
        square = take_slice(x, [slice(None)] * (x.ndim - 2) + corner)
        x = views.specify_shape(square, [*x.lengths[:-2], size, size])
    result: Variable = views.Diagonal()(x)
    return result


def trace(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Variable:
    """The sum along a diagonal."""
    return reductions.sum(diagonal(a, offset, axis1, axis2), -1)


def diag(v: Any, k: Any = 0) -> Variable:
    """Diagonal `k` of a matrix, or the matrix that has a vector as its diagonal `k`."""
    v, k = as_tensor_variable(v), as_length(k)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag takes a vector or a matrix, but {v!r} is {v.type}")
    if k == 0:
        return views.diagonal_matrix(v)
    n, row, column = v.lengths[0], larger(-k, 0), larger(k, 0)
    zeros = views.filled([n + row + column] * 2, 0, v.dtype)
    corner = [slice(row, row + n), slice(column, column + n)]
    return set_slice(zeros, corner, views.diagonal_matrix(v))


def fill_diagonal(a: Any, val: Any) -> Variable:
    """A copy of `a` with `val` wherever all the indices are equal."""
    a = _matrix(a, batched=True)
    if a.ndim == 2:
        return fill_diagonal_offset(a, val, 0)
    cube = views.specify_shape(a, a.lengths[:1] * a.ndim)
    return write(cube, (iota(a.lengths[0]),) * a.ndim, val)


def fill_diagonal_offset(a: Any, val: Any, offset: Any) -> Variable:
    """A copy of the matrix `a` with `val` on the diagonal `offset`."""
    a = _matrix(a)
    row, column, size = _extent(a, offset)
    rows, columns = (iota(size) + as_tensor_variable(first) for first in (row, column))
    return write(a, (rows, columns), val)
