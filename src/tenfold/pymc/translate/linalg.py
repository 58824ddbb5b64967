"""Products, factorizations and solves. Most of ours take batch axes as they are."""

from __future__ import annotations

from typing import Any

import tenfold.tensor as tt
from tenfold.graph.nodes import Variable
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast, floating, is_inexact
from tenfold.ops.linalg.common import chain, grid, triangle
from tenfold.ops.logic import eq, isnan, switch
from tenfold.ops.views import swap_last
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.translation import Site
from tenfold.rewrite.linalg import given_factor
from tenfold.tensor import linalg


@translates("Dot Dot22 BatchedDot", batched=True)
def dot(site: Site, a: Variable, b: Variable) -> Any:
    a, b = cast(a, site.dtype), cast(b, site.dtype)
    return matmul(a, b) if min(a.ndim, b.ndim) >= 2 else tt.dot(a, b)


@translates("Cholesky", batched=True)
def cholesky(site: Site, a: Variable, *, lower: bool) -> Any:
    # Now, and not when the graph is rewritten: a product of constants is computed before that.
    if (factor := given_factor(a)) is not None:
        return factor if lower else swap_last(factor)
    return linalg.cholesky(cast(a, site.dtype), lower=lower)


@translates("SolveTriangular", batched=True)
def solve_triangular(
    site: Site, a: Variable, b: Variable, *, lower: bool, unit_diagonal: bool, b_ndim: int
) -> Any:
    a, b = cast(a, site.dtype), cast(b, site.dtype)
    return linalg.solve_triangular(a, b, lower=lower, unit_diagonal=unit_diagonal, b_ndim=b_ndim)


@translates("CholeskySolve", batched=True)
def cholesky_solve(site: Site, factor: Variable, b: Variable, *, lower: bool, b_ndim: int) -> Any:
    return linalg.cho_solve((cast(factor, site.dtype), lower), cast(b, site.dtype), b_ndim=b_ndim)


@translates("Solve", batched=True)
def solve(site: Site, a: Variable, b: Variable, *, assume_a: str, lower: bool, b_ndim: int) -> Any:
    a, b = cast(a, site.dtype), cast(b, site.dtype)
    return linalg.solve(a, b, assume_a=assume_a, lower=lower, b_ndim=b_ndim)


@translates("MatrixInverse", batched=True)
def inverse(site: Site, a: Variable) -> Any:
    return linalg.inv(cast(a, site.dtype))


@translates("Det", batched=True)
def determinant(site: Site, a: Variable) -> Any:
    return linalg.det(cast(a, site.dtype))


@translates("SLogDet", batched=True)
def log_determinant(site: Site, a: Variable) -> Any:
    return linalg.slogdet(_inexact(site, a))


def _inexact(site: Site, a: Variable) -> Variable:
    """Integers in the precision of the result, which may be higher than we would choose."""
    return a if is_inexact(a.dtype) else cast(a, floating(site.dtype))


@translates("Eigh", batched=True, ignores="driver")  # it chooses among LAPACK's methods
def eigh(site: Site, *matrices: Variable, lower: bool = True, UPLO: str | None = None) -> Any:
    a, metric, *_ = *(_inexact(site, x) for x in matrices), None
    return linalg.eigh(a, metric, lower, UPLO)


@translates("EighGrad", real=True)
def eigh_gradient(
    site: Site, _: Variable, values: Variable, vectors: Variable, *cotangents: Variable, UPLO: str
) -> Any:
    row, column = grid(values.lengths[0], values.lengths[0])
    gaps = values[:, None] - values
    inner = switch(eq(row, column), cotangents[0], matmul(cotangents[1].T, vectors) / gaps)
    whole, lower = chain(vectors, inner, vectors.T), UPLO == "L"
    return triangle(whole, lower) + triangle(whole.T, lower, strict=True)


@translates("pymc.PosDefMatrix")
def is_positive_definite(site: Site, a: Variable) -> Any:
    return ~isnan(linalg.cholesky(a, lower=False)).any(axis=(-2, -1))


@translates("Eigvalsh", batched=True)
def eigenvalues(site: Site, *matrices: Variable, lower: bool) -> Any:
    a, metric, *_ = *(_inexact(site, x) for x in matrices), None
    return linalg.eigvalsh(a, metric, lower)


@translates("SVD", batched=True)
def singular_values(site: Site, a: Variable, *, full_matrices: bool, compute_uv: bool) -> Any:
    return linalg.svd(_inexact(site, a), full_matrices, compute_uv)


@translates("MatrixPinv", batched=True)
def pseudo_inverse(site: Site, a: Variable, *, hermitian: bool) -> Any:
    return linalg.pinv(_inexact(site, a), hermitian)


@translates("Expm", batched=True)
def exponential(site: Site, a: Variable) -> Any:
    return linalg.expm(_inexact(site, a))


@translates("BlockDiagonal", batched=True, ignores="n_inputs")
def block_diagonal(site: Site, *blocks: Variable) -> Any:
    return linalg.block_diag(*blocks)
