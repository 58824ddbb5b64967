"""Products, factorizations, solves and convolution. Most of ours take batch axes as they are."""

from __future__ import annotations

from typing import Any

import tenfold.tensor as tt
from tenfold.control.branch import ifelse
from tenfold.graph.nodes import Variable
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast
from tenfold.ops.views import reshape
from tenfold.pymc.translate.rules import Site, translates
from tenfold.pymc.translate.values import known
from tenfold.tensor import linalg


@translates("Dot", "Dot22", "BatchedDot", batched=True)
def dot(site: Site, a: Variable, b: Variable) -> Any:
    a, b = cast(a, site.dtype), cast(b, site.dtype)
    return matmul(a, b) if min(a.ndim, b.ndim) >= 2 else tt.dot(a, b)


@translates("Cholesky", batched=True)
def cholesky(site: Site, a: Variable) -> Any:
    return linalg.cholesky(cast(a, site.dtype), lower=site.op.lower)


@translates("SolveTriangular", batched=True)
def solve_triangular(site: Site, a: Variable, b: Variable) -> Any:
    op, a, b = site.op, cast(a, site.dtype), cast(b, site.dtype)
    return linalg.solve_triangular(
        a, b, lower=op.lower, unit_diagonal=op.unit_diagonal, b_ndim=op.b_ndim
    )


@translates("CholeskySolve", batched=True)
def cholesky_solve(site: Site, factor: Variable, b: Variable) -> Any:
    op, factor, b = site.op, cast(factor, site.dtype), cast(b, site.dtype)
    return linalg.cho_solve((factor, op.lower), b, b_ndim=op.b_ndim)


@translates("Solve", batched=True)
def solve(site: Site, a: Variable, b: Variable) -> Any:
    op, a, b = site.op, cast(a, site.dtype), cast(b, site.dtype)
    return linalg.solve(a, b, assume_a=op.assume_a, lower=op.lower, b_ndim=op.b_ndim)


@translates("MatrixInverse", batched=True)
def inverse(site: Site, a: Variable) -> Any:
    return linalg.inv(cast(a, site.dtype))


@translates("Det", batched=True)
def determinant(site: Site, a: Variable) -> Any:
    return linalg.det(a)


@translates("SLogDet", batched=True)
def log_determinant(site: Site, a: Variable) -> Any:
    return linalg.slogdet(a)


@translates("Eigh", batched=True)
def eigh(site: Site, a: Variable, *metric: Variable) -> Any:
    lower = site.op.UPLO == "L" if hasattr(site.op, "UPLO") else site.op.lower
    return None if metric else linalg.eigh(a, lower=lower)


@translates("Eigvalsh", batched=True, opaque=True)
def eigenvalues(site: Site, a: Variable, *metric: Variable) -> Any:
    return None if metric else linalg.eigvalsh(a, lower=site.op.lower)


@translates("BlockDiagonal", batched=True)
def block_diagonal(site: Site, *blocks: Variable) -> Any:
    return linalg.block_diag(*blocks)


@translates("Convolve1d", batched=True)
def convolve(site: Site, a: Variable, b: Variable, full: Variable) -> Any:
    a, b = cast(a, site.dtype), cast(b, site.dtype)
    if (chosen := known(full)) is not None:
        return tt.signal.convolve1d(a, b, mode="full" if chosen else "valid")
    if any(n != 1 for n in full.lengths):
        return None
    # PyTensor's gradient chooses the mode by comparing lengths, which the first call will settle.
    both = [tt.signal.convolve1d(a, b, mode=mode) for mode in ("full", "valid")]
    return ifelse(reshape(full, ()), *both)
