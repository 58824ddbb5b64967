"""Numbers that sum up a matrix, functions of matrices, and matrices built from others."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from tenfold.graph.lengths import broadcast
from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import sqrt, square
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast, common_dtype, floating, real_dtype
from tenfold.ops.join import join
from tenfold.ops.linalg.common import diagonal, identity
from tenfold.ops.linalg.equations import Expm, Sqrtm
from tenfold.ops.linalg.general import Det, DetSign, LogAbsDet
from tenfold.ops.linalg.orthogonal import Pinv
from tenfold.ops.linalg.spectral import Svd
from tenfold.ops.logic import neq
from tenfold.ops.reduce import Max, Min, Sum, reduce
from tenfold.ops.views import broadcast_to, expand_dims, filled, reshape, transpose
from tenfold.tensor import diagonals
from tenfold.tensor.conversion import as_tensor_variable, one_of
from tenfold.tensor.linalg.operands import matrices


def det(x: Any) -> Variable:
    """The determinant."""
    result: Variable = Det()(matrices(x))
    return result


def slogdet(x: Any) -> tuple[Variable, Variable]:
    """The sign of the determinant and the logarithm of its magnitude, free of overflow."""
    x = matrices(x)
    return DetSign()(x), LogAbsDet()(x)


def trace(X: Any) -> Variable:
    """The sum of the diagonal of a matrix."""
    return diagonals.trace(X, 0, -2, -1)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Variable:
    """A vector norm over one axis, or a matrix norm over two, with NumPy's orders.

    Without `axis` it is taken over the last two axes, or the only one.
    """
    x = as_tensor_variable(x)
    x = cast(x, x.dtype if x.dtype[0] in "fc" else floating("int64"))
    given = range(x.ndim)[-2:] if axis is None else axis
    axes = np.lib.array_utils.normalize_axis_tuple(given, x.ndim)
    if len(axes) > 2:
        raise ValueError(f"a norm is over one axis or two, not {len(axes)}")
    if isinstance(ord, str):
        ord = {"inf": np.inf, "-inf": -np.inf, "f": "fro"}.get(ord, ord)
    if ord is None or ord == ("fro" if len(axes) == 2 else 2):
        result = sqrt(reduce(Sum, square(abs(x) if x.dtype[0] == "c" else x), axes))
    else:
        moved = transpose(x, [*(k for k in range(x.ndim) if k not in axes), *axes])
        result = _matrix_norm(moved, ord) if len(axes) == 2 else _vector_norm(moved, ord)
    return expand_dims(result, sorted(axes)) if keepdims else result


def _vector_norm(x: Variable, order: Any) -> Variable:
    if isinstance(order, str):
        raise ValueError(f"{order!r} is not the order of a vector norm")
    last = range(x.ndim)[-1:]
    if order in (np.inf, -np.inf):
        return reduce(Max if order > 0 else Min, abs(x), last)
    if order == 0:
        return reduce(Sum, cast(neq(x, 0), real_dtype(x.dtype)), last)
    if order == 1:
        return reduce(Sum, abs(x), last)
    return reduce(Sum, abs(x) ** order, last) ** (1 / order)


def _matrix_norm(x: Variable, order: Any) -> Variable:
    one_of("ord", order, ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf))
    if order in ("nuc", 2, -2):
        parts = Svd(False, False)(x)
    else:
        parts = reduce(Sum, abs(x), [x.ndim - (2 if order in (1, -1) else 1)])
    return reduce(Sum if order == "nuc" else Max if order > 0 else Min, parts, [x.ndim - 2])


def expm(A: Any) -> Variable:
    """The matrix exponential."""
    result: Variable = Expm()(matrices(A))
    return result


def sqrtm(A: Any) -> Variable:
    """The principal square root; NaN for a real matrix that has no real one."""
    result: Variable = Sqrtm()(matrices(A))
    return result


def matrix_power(M: Any, n: int) -> Variable:
    """`M` multiplied by itself `n` times. A negative power is of the pseudo-inverse."""
    base, n = as_tensor_variable(M), operator.index(n)
    size = diagonal(base).lengths[-1]
    if n == 0:
        return broadcast_to(identity(size, base.dtype), base.lengths)
    result = base = Pinv()(base) if n < 0 else base
    for bit in f"{abs(n):b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, base) if bit == "1" else result
    return result


def matrix_dot(*args: Any) -> Variable:
    """The product of all the arguments, from left to right."""
    return functools.reduce(lambda a, b: a.dot(b), map(as_tensor_variable, args))


def kron(a: Any, b: Any) -> Variable:
    """The Kronecker product over every axis, as in NumPy."""
    a, b = as_tensor_variable(a), as_tensor_variable(b)
    rank = max(a.ndim, b.ndim)
    a, b = (expand_dims(x, range(rank - x.ndim)) for x in (a, b))
    pairs = expand_dims(a, range(1, 2 * rank, 2)) * expand_dims(b, range(0, 2 * rank, 2))
    return reshape(pairs, [m * n for m, n in zip(a.lengths, b.lengths)])


def block_diag(*matrices: Any) -> Variable:
    """The matrices along the diagonal of a larger one. Their batch axes broadcast."""
    if not matrices:
        raise ValueError("block_diag needs at least one matrix")
    blocks = [as_tensor_variable(block) for block in matrices]
    blocks = [expand_dims(block, range(2 - block.ndim)) for block in blocks]
    dtype, batch = common_dtype(*blocks), broadcast([block.lengths[:-2] for block in blocks], [])
    widths = [block.lengths[-1] for block in blocks]
    bands = []
    for k, block in enumerate(blocks):
        rows = (*batch, block.lengths[-2])
        before, after = ([filled((*rows, sum(side)), 0, dtype)] if side else []
                         for side in (widths[:k], widths[k + 1 :]))  # fmt: skip
        bands.append(join([*before, broadcast_to(block, (*rows, widths[k])), *after], len(rows)))
    return join(bands, len(batch))
