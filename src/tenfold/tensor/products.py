"""Products of vectors, matrices and tensors, all written as the one batched matrix product."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.graph.sparse import SparseVariable
from tenfold.ops import core, views
from tenfold.ops.contraction import contract
from tenfold.ops.elementwise import cast
from tenfold.tensor.complexes import conj
from tenfold.tensor.conversion import as_tensor_variable, promoted, some_axes
from tenfold.tensor.creation import ones
from tenfold.tensor.joining import concatenate
from tenfold.tensor.shapes import atleast_2d, expand_dims, flatten, squeeze

__all__ = ["cov", "dot", "matmul", "matvec", "outer", "tensordot", "vecdot", "vecmat"]


def _product(x1: Any, x2: Any, row: bool, column: bool, dtype: Any) -> Variable:
    """The matrix product, with the last axis of `x1` as a row, or that of `x2` as a column."""
    a, b = (cast(x, dtype) if dtype else x for x in map(as_tensor_variable, (x1, x2)))
    for x, rank in ((a, 2 - row), (b, 2 - column)):
        if x.ndim < rank:
            raise ValueError(f"this product needs {rank} axes or more, but {x!r} has {x.ndim}")
    result = core.matmul(expand_dims(a, -2) if row else a, expand_dims(b, -1) if column else b)
    return squeeze(result, [-2] * row + [-1] * column)


def matmul(x1: Any, x2: Any, dtype: Any = None) -> Variable:
    """`x1 @ x2`: matrix products over the last two axes, with the others broadcast."""
    a, b = as_tensor_variable(x1), as_tensor_variable(x2)
    return _product(a, b, a.ndim < 2, b.ndim < 2, dtype)


def matvec(x1: Any, x2: Any, dtype: Any = None) -> Variable:
    """Matrices times vectors, with the leading axes broadcast."""
    return _product(x1, x2, False, True, dtype)


def vecmat(x1: Any, x2: Any, dtype: Any = None) -> Variable:
    """Vectors, conjugated if complex, times matrices, with the leading axes broadcast."""
    return _product(conj(x1), x2, True, False, dtype)


def vecdot(x1: Any, x2: Any, dtype: Any = None) -> Variable:
    """Inner products along the last axis, with the others broadcast. `x1` is conjugated."""
    return _product(conj(x1), x2, True, True, dtype)


def dot(l: Any, r: Any) -> Variable:  # noqa: E741
    """NumPy's `dot`: the last axis of `l` against the last but one of `r`, or its only one."""
    if isinstance(l, SparseVariable) or isinstance(r, SparseVariable):
        return l @ r  # type: ignore[no-any-return]
    a, b = promoted(l, r)
    if not a.ndim or not b.ndim:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


def outer(x: Any, y: Any) -> Variable:
    """The product of each element of `x` with each of `y`, as a matrix."""
    return expand_dims(flatten(x), 1) * flatten(y)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Variable:
    """The sum of products over the last `axes` axes of `a` and the first of `b`.

    `axes` may instead be a pair: the axes of `a`, and those of `b` that they meet.
    """
    a, b = as_tensor_variable(a), as_tensor_variable(b)
    of_a, of_b = axes if isinstance(axes, list | tuple) else (range(-axes, 0), range(axes))
    of_a, of_b = some_axes(of_a, a.ndim), some_axes(of_b, b.ndim)
    if len(of_a) != len(of_b):
        raise ValueError(f"cannot sum {len(of_a)} axes of {a!r} against {len(of_b)} of {b!r}")
    rows = [k for k in range(a.ndim) if k not in of_a]
    columns = [k for k in range(b.ndim) if k not in of_b]
    return contract(
        views.transpose(a, [*rows, *of_a]), views.transpose(b, [*of_b, *columns]), 0, len(of_a)
    )


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
) -> Variable:
    """The covariance matrix of the rows of `m` and `y`, or without `rowvar` of their columns.

    The divisor is the number of observations less `ddof`, which is 1, or with `bias` 0.
    `fweights` counts each observation, and `aweights` says how reliable it is.
    """
    given = [promoted(x, 1.0)[0] for x in (m, y) if x is not None]
    for x in given:
        if x.ndim > 2:
            raise ValueError(f"cov takes vectors and matrices, but {x!r} is {x.type}")
    data = concatenate([atleast_2d(x if rowvar else x.T) for x in given])
    counts, trust = (
        ones(data.lengths[1], data.dtype) if w is None else cast(w, data.dtype)
        for w in (fweights, aweights)
    )
    weights = counts * trust
    total, lost = weights.sum(), int(not bias) if ddof is None else ddof
    centred = data - (data * weights).sum(1, keepdims=True) / total
    divisor = total - lost * (weights * trust).sum() / total
    return squeeze(matmul(centred, conj(centred * weights).T) / divisor)
