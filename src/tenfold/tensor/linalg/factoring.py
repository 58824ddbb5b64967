"""Factorizations. One that fails gives NaN. `check_finite` and `overwrite_a` are ignored."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.complex import Complex
from tenfold.ops.elementwise import cast
from tenfold.ops.linalg import spectral
from tenfold.ops.linalg.common import (
    as_column,
    complex_dtype,
    diagonal,
    identity,
    promoted,
    triangle,
)
from tenfold.ops.linalg.general import Exchange, Lu
from tenfold.ops.linalg.orthogonal import Qr
from tenfold.ops.linalg.schur import Eig, Qz, RealEig, RealQz, Schur
from tenfold.ops.linalg.triangular import Cholesky, SolveTriangular
from tenfold.ops.linalg.tridiagonal import TridiagonalLu
from tenfold.ops.logic import isnan
from tenfold.ops.reduce import All, reduce
from tenfold.ops.shape import iota
from tenfold.ops.views import swap_last
from tenfold.tensor.complexes import conj
from tenfold.tensor.conversion import as_tensor_variable, one_of
from tenfold.tensor.linalg.operands import (
    adjoint,
    as_hermitian,
    as_lower,
    matrices,
    three_diagonals,
)

_SORTS = (None, "lhp", "rhp", "iuc", "ouc")
_QR_MODES = {"complete": "full", "reduced": "economic"}


def cholesky(
    x: Any,
    lower: bool = True,
    *,
    check_finite: bool = True,
    overwrite_a: bool = False,
    on_error: str = "nan",
) -> Variable:
    """The lower or upper Cholesky factor, from that triangle of `x`.

    A matrix that is not positive definite gives NaN, or `LinAlgError` with `on_error="raise"`.
    """
    factor: Variable = Cholesky()(as_lower(x, lower))
    if one_of("on_error", on_error, ("nan", "raise")) == "raise":
        check = CheckAndRaise(np.linalg.LinAlgError, "the matrix is not positive definite")
        factor = check(factor, reduce(All, ~isnan(diagonal(factor))))
    return factor if lower else adjoint(factor)


def lu_factor(
    a: Any, *, check_finite: bool = True, overwrite_a: bool = False
) -> tuple[Variable, Variable]:
    """The packed LU factors and the row pivots, as `lu_solve` takes them."""
    packed, pivots = Lu()(swap_last(matrices(a)))
    return swap_last(packed), pivots


def pivot_to_permutation(p: Any, inverse: bool = False) -> Variable:
    """The order for which `(L @ U)[order]` is the matrix with pivots `p`, or its inverse."""
    p = as_tensor_variable(p)
    order: Variable = Exchange(not inverse)(p, as_column(iota(p.lengths[-1])))[..., 0]
    return order


def lu(
    a: Any,
    permute_l: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
    overwrite_a: bool = False,
) -> list[Variable]:
    """`P, L, U` with `a == P @ L @ U`; or `P @ L, U`; or with `p_indices`, `a == L[P] @ U`."""
    if permute_l and p_indices:
        raise ValueError("permute_l and p_indices exclude each other")
    packed, pivots = lu_factor(a)
    ones = identity(packed.lengths[-1], packed.dtype)
    lower, upper = triangle(packed, True, strict=True) + ones, triangle(packed, False)
    if permute_l:
        return [Exchange(True)(pivots, lower), upper]
    order = cast(pivot_to_permutation(pivots), "int32") if p_indices else None
    return [Exchange(True)(pivots, ones) if order is None else order, lower, upper]


def tridiagonal_lu_factor(a: Any) -> tuple[Variable, ...]:
    """The factors of the three middle diagonals of `a`, as `tridiagonal_lu_solve` takes them."""
    return tuple(TridiagonalLu()(*three_diagonals(matrices(a))))


def qr(
    A: Any,
    mode: str = "full",
    overwrite_a: bool = False,
    pivoting: bool = False,
    lwork: int | None = None,
) -> Any:
    """`Q, R` in the mode "full" or "economic"; `R` in "r"; reflectors, scales and `R` in "raw".

    With `pivoting` the order of the columns comes last.
    """
    mode = one_of("mode", _QR_MODES.get(mode, mode), ("full", "economic", "r", "raw"))
    return Qr(mode, bool(pivoting))(matrices(A))


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """`U, s, Vh`, or the singular values `s` alone."""
    return spectral.Svd(bool(full_matrices and compute_uv), bool(compute_uv))(matrices(a))


def eig(x: Any) -> list[Variable]:
    """The eigenvalues and right eigenvectors of a general matrix, always complex."""
    a = matrices(x)
    if a.dtype[0] == "c":
        return list(Eig()(a))
    parts = RealEig()(a)
    return [Complex()(*parts[:2]), Complex()(*parts[2:])]


def _whitened(a: Variable, b: Variable) -> tuple[Variable, Variable]:
    """A matrix with the eigenvalues of the pair, and the Cholesky factor of `b`."""
    factor, solve = Cholesky()(b), SolveTriangular(True)
    return solve(factor, adjoint(solve(factor, as_hermitian(a)))), factor


def eigh(
    a: Any, b: Any = None, lower: bool = True, UPLO: str | None = None, driver: str = "evr"
) -> list[Variable]:
    """Ascending eigenvalues `w` and eigenvectors `v` of a Hermitian matrix: `a @ v == b @ v * w`.

    One triangle is read, chosen by `lower` or by `UPLO`. `driver` is ignored.
    """
    if UPLO is not None:
        lower = one_of("UPLO", UPLO, ("L", "U")) == "L"
    if b is None:
        return list(spectral.Eigh()(as_lower(a, lower)))
    whitened, factor = _whitened(as_lower(a, lower), as_lower(b, lower))
    values, vectors = spectral.Eigh()(whitened)
    return [values, SolveTriangular(True, False, True)(conj(factor), vectors)]


def eigvalsh(a: Any, b: Any = None, lower: bool = True) -> Variable:
    """The eigenvalues that `eigh` gives, without the vectors."""
    a = as_lower(a, lower)
    values: Variable = spectral.Eigh(False)(a if b is None else _whitened(a, as_lower(b, lower))[0])
    return values


def _for_output(output: str, *operands: Any) -> list[Variable]:
    given = promoted(*map(matrices, operands))
    if one_of("output", output, ("real", "complex")) == "real":
        return given
    return [cast(x, complex_dtype(x.dtype)) for x in given]


def schur(A: Any, output: str = "real", sort: str | None = None) -> list[Variable]:
    """`T, Z` with `A == Z @ T @ Z.H`. `sort` ("lhp", "rhp", "iuc", "ouc") says what comes first."""
    return list(Schur(one_of("sort", sort, _SORTS))(*_for_output(output, A)))


def ordqz(A: Any, B: Any, sort: str | None = None, output: str = "real") -> list[Variable]:
    """`AA, BB, alpha, beta, Q, Z`: the generalized Schur form, and its eigenvalues as ratios."""
    sort, pencil = one_of("sort", sort, _SORTS), _for_output(output, A, B)
    if pencil[0].dtype[0] == "c":
        return list(Qz(sort)(*pencil))
    parts = RealQz(sort)(*pencil)
    return [*parts[:2], Complex()(*parts[2:4]), *parts[4:]]


def qz(
    A: Any, B: Any, output: str = "real", sort: str | None = None, return_eigenvalues: bool = False
) -> list[Variable]:
    """`AA, BB, Q, Z` with `A == Q @ AA @ Z.H` and `B == Q @ BB @ Z.H`; or what `ordqz` gives."""
    parts = ordqz(A, B, sort, output)
    return parts if return_eigenvalues else parts[:2] + parts[4:]
