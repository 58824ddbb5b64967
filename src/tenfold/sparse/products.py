"""Matrix products in which a factor, or the result, is sparse."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast, common_dtype
from tenfold.ops.sparse import sampled_product
from tenfold.ops.views import expand_dims, specify_shape, swap_last, transpose
from tenfold.sparse.arithmetic import sparse_first, with_unstored_terms
from tenfold.sparse.compressed import Compressed, as_given, from_dense, product
from tenfold.sparse.creation import is_sparse, parts
from tenfold.tensor.conversion import as_tensor_variable, promoted

__all__ = ["dot", "sampling_dot", "structured_dot", "true_dot"]


def _with_dense(x: Any, y: Any, structured: bool) -> Variable:
    """One factor is sparse, and the other a vector, a matrix or a stack of matrices."""
    sparse, dense = sparse_first(x, y)
    a, dense = parts(sparse), as_tensor_variable(dense)
    if not dense.ndim:
        raise TypeError(f"a matrix product needs an axis, but {dense!r} is a scalar")
    a = a.structured() if structured else a
    a, dense = a if sparse is x else a.T, cast(dense, common_dtype(a.values, dense))
    if dense.ndim == 1:
        return transpose(a.times(expand_dims(dense, [1])), [0])
    return a.times(dense) if sparse is x else swap_last(a.times(swap_last(dense)))


def _of_two(a: Compressed, b: Compressed) -> Variable:
    left = a.with_unstored(lambda zeros: zeros @ as_given(b.dense()))
    right = b.with_unstored(lambda zeros: as_given(a.dense()) @ zeros)
    result = product(a, b, a.format)._replace(drops_zeros=True)
    return with_unstored_terms(result, left.unstored, right.unstored)


def dot(x: Any, y: Any) -> Variable:
    """The dense product of two factors, of which one or both are sparse."""
    if not (is_sparse(x) and is_sparse(y)):
        return _with_dense(x, y, structured=False)
    result = parts(_of_two(parts(x), parts(y)))
    return result.beside(result.dense(), lambda zeros: zeros)


def structured_dot(x: Any, y: Any) -> Variable:
    """`x @ y`: sparse if both factors are, and dense otherwise. The gradient is structured."""
    if is_sparse(x) and is_sparse(y):
        return _of_two(parts(x).structured(), parts(y).structured())
    return _with_dense(x, y, structured=True)


def true_dot(x: Any, y: Any, grad_preserves_dense: bool = True) -> Variable:
    """The sparse product of two factors, of which one or both are sparse.

    The gradient in a dense factor is dense, whatever `grad_preserves_dense` says.
    """
    if is_sparse(x) and is_sparse(y):
        return _of_two(parts(x), parts(y))
    result = _with_dense(x, y, structured=False)
    if result.ndim != 2:
        raise TypeError(f"true_dot gives a matrix, but the product of {x!r} and {y!r} is not one")
    return from_dense(parts(sparse_first(x, y)[0]).format, result).variable()


def sampling_dot(x: Any, y: Any, p: Any) -> Variable:
    """`p * (x @ y.T)` for dense `x` and `y`, computed only where `p` stores a value."""
    a, factors = parts(p).structured(), promoted(x, y)
    for factor in factors:
        if factor.ndim != 2:
            raise TypeError(f"sampling_dot takes matrices, but {factor!r} is {factor.type}")
    left, right = (specify_shape(z, [n, z.lengths[1]]) for z, n in zip(factors, a.shape))
    return a._replace(values=a.values * sampled_product(*a.places(), left, right)).variable()
