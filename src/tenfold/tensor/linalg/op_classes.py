"""PyTensor's classes of matrix ops, for rules to track and to test with `isinstance`.

In a graph a right-hand side is always a matrix, and a symmetric matrix is read from below.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from tenfold.graph.op_patterns import OpClass
from tenfold.ops.linalg import general, triangular
from tenfold.tensor.linalg.factoring import cholesky
from tenfold.tensor.linalg.solving import solve, solve_triangular

_SOLVES = (general.Solve, general.SolveSymmetric, general.SolvePositive)


class Cholesky(OpClass):
    """A Cholesky factor. In a graph it is the `lower` one, perhaps between transposes."""

    _members, _core_ndim = (triangular.Cholesky,), 2

    def __new__(cls, *, lower: bool = True, overwrite_a: bool = False) -> Any:
        return triangular.Cholesky() if lower else partial(cholesky, lower=False)


class Solve(OpClass):
    """`inv(a) @ b`. In a graph `assume_a` is "gen", "sym" or "pos", and `b_ndim` is 2."""

    _members, _core_ndim = _SOLVES, 2

    def __new__(cls, *, assume_a: str = "gen", lower: bool = False, b_ndim: int) -> Any:
        for kind in _SOLVES:
            if b_ndim == 2 and (kind.assume_a, kind.lower) == (assume_a, lower):
                return kind()
        return partial(solve, assume_a=assume_a, lower=lower, b_ndim=b_ndim)


class SolveTriangular(OpClass):
    """`inv(t) @ b`, where `t` is one triangle of `a`. In a graph `b_ndim` is 2."""

    _members, _core_ndim = (triangular.SolveTriangular,), 2

    def __new__(cls, *, unit_diagonal: bool = False, lower: bool = False, b_ndim: int) -> Any:
        if b_ndim == 2:
            return triangular.SolveTriangular(bool(lower), bool(unit_diagonal))
        return partial(solve_triangular, unit_diagonal=unit_diagonal, lower=lower, b_ndim=b_ndim)


class MatrixInverse(OpClass):
    """The inverse of a square matrix."""

    _members, _core_ndim = (general.Inverse,), 2

    def __new__(cls) -> Any:
        return general.Inverse()


class Det(OpClass):
    """The determinant."""

    _members, _core_ndim = (general.Det,), 2

    def __new__(cls) -> Any:
        return general.Det()
