"""Linear systems and matrix equations.

`check_finite` and `overwrite_*` are taken for SciPy's sake and ignored: the planner decides what
is overwritten, and a singular or non-finite system gives infinities or NaN.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tenfold.graph.lengths import product
from tenfold.graph.nodes import Variable
from tenfold.ops.linalg import equations
from tenfold.ops.linalg.common import as_column, diagonal, promoted
from tenfold.ops.linalg.general import Exchange, Inverse, Solve, SolvePositive, SolveSymmetric
from tenfold.ops.linalg.orthogonal import Lstsq, Pinv
from tenfold.ops.linalg.triangular import SolveTriangular
from tenfold.ops.linalg.tridiagonal import SolveTridiagonal, TridiagonalLu, TridiagonalLuSolve
from tenfold.ops.views import reshape, swap_last, transpose
from tenfold.tensor.complexes import conj
from tenfold.tensor.conversion import as_tensor_variable, one_of
from tenfold.tensor.linalg.operands import (
    adjoint,
    as_hermitian,
    as_lower,
    matrices,
    on_columns,
    three_diagonals,
)

_STRUCTURES = {"general": "gen", "symmetric": "sym", "hermitian": "her", "positive definite": "pos"}
_OTHER_STRUCTURES = ("lower triangular", "upper triangular", "diagonal", "tridiagonal", "banded")


def solve(
    a: Any,
    b: Any,
    *,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str = "gen",
    transposed: bool = False,
    b_ndim: int | None = None,
) -> Variable:
    """The `x` for which `a @ x == b`, or `a.T @ x == b` if `transposed`.

    Args:
        lower: Which triangle of a symmetric, Hermitian or positive definite `a` is read.
        assume_a: "gen", "sym", "her", "pos", their long forms, "lower triangular",
            "upper triangular", "diagonal", "tridiagonal" or "banded".
        b_ndim: 1 if the items of `b` are vectors, 2 if matrices. By default `min(b.ndim, 2)`.
    """
    kind = _STRUCTURES.get(assume_a.lower(), assume_a.lower())
    one_of("assume_a", kind, (*_STRUCTURES.values(), *_OTHER_STRUCTURES))
    a = matrices(a)
    real = a.dtype[0] == "f"
    if kind.endswith("triangular"):
        return solve_triangular(a, b, lower=kind[0] == "l", trans=transposed, b_ndim=b_ndim)
    if kind == "diagonal":
        return on_columns(lambda b: b / as_column(diagonal(a)), b, b_ndim)
    if kind == "sym" or (real and kind in ("her", "pos")):
        op = SolvePositive() if kind == "pos" else SolveSymmetric()
        return on_columns(partial(op, a if lower else swap_last(a)), b, b_ndim)
    if kind in ("her", "pos"):
        a = as_hermitian(as_lower(a, lower))
    if kind == "tridiagonal":
        return _solve_tridiagonal(three_diagonals(a), b, b_ndim, transposed)
    return on_columns(partial(Solve(bool(transposed)), a), b, b_ndim)


def _solve_tridiagonal(
    diagonals: Sequence[Variable], b: Any, b_ndim: int | None, transposed: bool
) -> Variable:
    op = partial(SolveTridiagonal(), *diagonals[:: -1 if transposed else 1])
    return on_columns(op, b, b_ndim)


def solve_triangular(
    a: Any,
    b: Any,
    *,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    check_finite: bool = True,
    b_ndim: int | None = None,
) -> Variable:
    """Solve with one triangle of `a`: as it is, transposed (1 or "T") or adjoint (2 or "C")."""
    one_of("trans", trans, (0, 1, 2, "N", "T", "C"))
    op = SolveTriangular(bool(lower), bool(unit_diagonal), trans not in (0, "N"))
    a = conj(matrices(a)) if trans in (2, "C") else matrices(a)
    return on_columns(partial(op, a), b, b_ndim)


def cho_solve(
    c_and_lower: tuple[Any, bool], b: Any, *, check_finite: bool = True, b_ndim: int | None = None
) -> Variable:
    """Solve a positive definite system, given its Cholesky factor and whether that is lower."""
    factor = as_lower(*c_and_lower)
    forward, backward = SolveTriangular(True), SolveTriangular(True, False, True)
    return on_columns(lambda b: backward(conj(factor), forward(factor, b)), b, b_ndim)


def lu_solve(
    LU_and_pivots: Sequence[Any],
    b: Any,
    trans: bool = False,
    b_ndim: int | None = None,
    check_finite: bool = True,
    overwrite_b: bool = False,
) -> Variable:
    """Solve a system, or with `trans` its transpose, given what `lu_factor` made of it."""
    packed, pivots = matrices(LU_and_pivots[0]), as_tensor_variable(LU_and_pivots[1])
    lower = partial(SolveTriangular(True, True, bool(trans)), packed)
    upper = partial(SolveTriangular(False, False, bool(trans)), packed)
    exchange = partial(Exchange(bool(trans)), pivots)
    if trans:
        return on_columns(lambda b: exchange(lower(upper(b))), b, b_ndim)
    return on_columns(lambda b: upper(lower(exchange(b))), b, b_ndim)


def tridiagonal_lu_solve(
    a_diagonals: Sequence[Any], b: Any, *, b_ndim: int, transposed: bool = False
) -> Variable:
    """Solve a tridiagonal system, given what `tridiagonal_lu_factor` made of it."""
    factors = tuple(map(as_tensor_variable, a_diagonals))
    if type(factors[0].op) is TridiagonalLu and factors == tuple(factors[0].node.outputs):
        return _solve_tridiagonal(factors[0].args, b, b_ndim, transposed)  # it has a derivative
    return on_columns(partial(TridiagonalLuSolve(bool(transposed)), *factors), b, b_ndim)


def inv(x: Any) -> Variable:
    """The inverse of a square matrix."""
    result: Variable = Inverse()(matrices(x))
    return result


def pinv(x: Any, hermitian: bool = False) -> Variable:
    """The Moore-Penrose pseudo-inverse."""
    result: Variable = Pinv(bool(hermitian))(matrices(x))
    return result


def lstsq(x: Any, y: Any, rcond: Any = -1) -> list[Variable]:
    """The least-squares solution, residuals, rank and singular values, as in NumPy."""
    operands = promoted(matrices(x), as_tensor_variable(y))
    results: list[Variable] = Lstsq()(*operands, as_tensor_variable(rcond))
    return results


def tensorinv(a: Any, ind: int = 2) -> Variable:
    """The inverse of `a` under `tensordot` over `ind` axes."""
    a = as_tensor_variable(a)
    if not 0 < operator.index(ind) <= a.ndim:
        raise ValueError(f"ind is from 1 to the {a.ndim} axes of {a!r}, not {ind}")
    first, rest = a.lengths[:ind], a.lengths[ind:]
    return reshape(inv(reshape(a, [product(first), product(rest)])), rest + first)


def tensorsolve(a: Any, b: Any, axes: Sequence[int] | None = None) -> Variable:
    """The `x` for which `tensordot(a, x, x.ndim) == b`, after `axes` of `a` are moved last."""
    a, b = as_tensor_variable(a), as_tensor_variable(b)
    moved = np.lib.array_utils.normalize_axis_tuple(axes or (), a.ndim)
    a = transpose(a, [*(k for k in range(a.ndim) if k not in moved), *moved])
    equations_count, unknowns = product(b.lengths), a.lengths[b.ndim :]
    system = reshape(a, [equations_count, product(unknowns)])
    return reshape(solve(system, reshape(b, [equations_count])), unknowns)


def solve_sylvester(A: Any, B: Any, Q: Any) -> Variable:
    """The `X` for which `A @ X + X @ B == Q`."""
    result: Variable = equations.Sylvester()(matrices(A), matrices(B), matrices(Q))
    return result


def solve_continuous_lyapunov(A: Any, Q: Any) -> Variable:
    """The `X` for which `A @ X + X @ A.H == Q`."""
    A = matrices(A)
    return solve_sylvester(A, adjoint(A), Q)


def solve_discrete_lyapunov(A: Any, Q: Any, method: str = "bilinear") -> Variable:
    """The `X` for which `A @ X @ A.H + Q == X`. The size chooses the method, whatever is asked."""
    one_of("method", method, ("direct", "bilinear"))
    result: Variable = equations.DiscreteLyapunov()(matrices(A), matrices(Q))
    return result


def solve_discrete_are(A: Any, B: Any, Q: Any, R: Any) -> Variable:
    """The stabilizing solution of the discrete algebraic Riccati equation, or NaN."""
    result: Variable = equations.DiscreteRiccati()(*map(matrices, (A, B, Q, R)))
    return result
