"""LU, QR and Schur factorizations, least squares, matrix equations and `einsum`.

PyTensor wraps the last two in an `OpFromGraph`. Its inner graph is passed over: ours choose their
method from the lengths, and have shorter derivatives.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import tenfold.tensor as tt
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast
from tenfold.ops.linalg.common import as_row, as_scale, diagonal, folded
from tenfold.ops.linalg.tridiagonal import TridiagonalLu
from tenfold.ops.logic import eq, switch
from tenfold.pymc.translate.nested import SPENT, inlined
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.translation import Site
from tenfold.tensor import linalg

_WRAPPED = f"{SPENT} pullback_overrides lop_overrides grad_overrides"


def _typed(site: Site, operands: Sequence[Variable]) -> list[Variable]:
    return [cast(x, site.dtype) for x in operands]


@translates("QR", batched=True)
def qr(site: Site, a: Variable, *, mode: str, pivoting: bool) -> Any:
    if a.dtype[0] == "c" and site.dtype[0] != "c":  # PyTensor 2 declares the factors real
        return None
    return linalg.qr(cast(a, site.dtype), mode, pivoting=pivoting)


@translates("LU", batched=True)
def lu(site: Site, a: Variable, *, permute_l: bool, p_indices: bool) -> Any:
    a = cast(a, site.node.outputs[-1].type.dtype)
    return linalg.lu(a, permute_l=permute_l, p_indices=p_indices)


@translates("LUFactor", batched=True)
def lu_factor(site: Site, a: Variable) -> Any:
    packed, pivots = linalg.lu_factor(a)
    return switch(as_scale(eq(diagonal(packed), 0).any(axis=-1)), np.nan, packed), pivots


@translates("PivotToPermutations", batched=True)
def permutation(site: Site, pivots: Variable, *, inverse: bool) -> Any:
    return linalg.pivot_to_permutation(pivots, inverse)


@translates("LUFactorTridiagonal", batched=True, ignores="overwrite_dl overwrite_d overwrite_du")
def tridiagonal_factors(site: Site, *diagonals: Variable) -> Any:
    return TridiagonalLu()(*_typed(site, diagonals))


@translates("SolveLUFactorTridiagonal", batched=True)
def tridiagonal_solve(site: Site, *operands: Variable, b_ndim: int, transposed: bool) -> Any:
    *factors, b = operands
    b = cast(b, site.dtype)
    return linalg.tridiagonal_lu_solve(factors, b, b_ndim=b_ndim, transposed=transposed)


@translates("Eig", batched=True)
def eig(site: Site, a: Variable) -> Any:
    return linalg.eig(a)


@translates("EigvalshGrad", real=True)
def eigenvalue_gradient(site: Site, a: Variable, b: Variable, g: Variable, *, lower: bool) -> Any:
    values, vectors = linalg.eigh(cast(a, site.dtype), cast(b, site.dtype), lower)
    halves = [folded((vectors * as_row(weights)) @ vectors.T) for weights in (g, -g * values)]
    return [half if lower else half.T for half in halves]


@translates("Schur", batched=True)
def schur(site: Site, a: Variable, *, output: str, sort: str | None) -> Any:
    return linalg.schur(cast(a, site.dtype), output, sort)


@translates("QZ", batched=True, ignores="complex_output")  # which the dtype tells
def qz(site: Site, *pencil: Variable, sort: str | None, return_eigenvalues: bool) -> Any:
    if return_eigenvalues and sort is None:  # it scales the two sides of each ratio otherwise
        return None
    a, b = _typed(site, pencil)
    return linalg.qz(a, b, "real", sort, return_eigenvalues)


@translates("Sqrtm", batched=True)
def square_root(site: Site, a: Variable) -> Any:
    return linalg.sqrtm(cast(a, site.dtype))


@translates("Lstsq", real=True)
def least_squares(site: Site, a: Variable, b: Variable, cutoff: Variable) -> Any:
    # For a vector, PyTensor gives a vector but declares a matrix.
    return linalg.lstsq(a, b, cutoff) if b.ndim == 2 else None


@translates("TensorInv")
def tensor_inverse(site: Site, a: Variable, *, ind: int) -> Any:
    return linalg.tensorinv(a, ind)


@translates("TensorSolve")
def tensor_solve(site: Site, a: Variable, b: Variable, *, axes: Any) -> Any:
    return linalg.tensorsolve(a, b, axes) if a.ndim - b.ndim == 2 else None  # as it declares


@translates("SolveSylvester", batched=True, ignores=_WRAPPED)
def sylvester(site: Site, *operands: Variable) -> Any:
    return linalg.solve_sylvester(*_typed(site, operands))


@translates("SolveBilinearDiscreteLyapunov", batched=True, ignores=_WRAPPED)
def lyapunov(site: Site, *operands: Variable) -> Any:
    a, q = _typed(site, operands)
    return linalg.solve_discrete_lyapunov(a, q)


@translates("SolveDiscreteARE", batched=True, ignores=_WRAPPED)
def riccati(site: Site, *operands: Variable) -> Any:
    return linalg.solve_discrete_are(*_typed(site, operands))


@translates("Einsum", ignores=f"{_WRAPPED} path optimized")
def einsum(site: Site, *operands: Variable, subscripts: str) -> Any:
    if len(operands) < 3:  # there is no order to choose
        return inlined(site, *operands)
    return tt.einsum(subscripts, *_typed(site, operands))
