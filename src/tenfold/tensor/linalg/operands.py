"""Users' operands, made ready for the matrix ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast, floating
from tenfold.ops.linalg.common import as_column, diagonal, triangle
from tenfold.ops.views import swap_last, transpose
from tenfold.tensor.complexes import conj
from tenfold.tensor.conversion import as_tensor_variable


def matrices(x: Any) -> Variable:
    """`x` as a floating variable of two axes or more."""
    variable = as_tensor_variable(x)
    if variable.ndim < 2:
        raise TypeError(
            f"expected a matrix or a stack of them, but {variable!r} is {variable.type}"
        )
    return cast(variable, floating(variable.dtype))


def adjoint(x: Variable) -> Variable:
    return conj(swap_last(x))


def as_hermitian(x: Variable) -> Variable:
    """The Hermitian matrix that has the lower triangle of `x`."""
    return triangle(x, True) + adjoint(triangle(x, True, strict=True))


def as_lower(x: Any, lower: bool) -> Variable:
    """A matrix whose lower triangle stands for the same Hermitian matrix as the chosen one."""
    return matrices(x) if lower else adjoint(matrices(x))


def three_diagonals(a: Variable) -> list[Variable]:
    """Those below, on and above the middle."""
    return [*map(diagonal, (a[..., 1:, :-1], a, a[..., :-1, 1:]))]


def on_columns(solver: Callable[[Variable], Variable], b: Any, b_ndim: int | None) -> Variable:
    """Apply a solver of matrices to `b`, whose items have `b_ndim` axes."""
    b = as_tensor_variable(b)
    if b_ndim not in (None, 1, 2):
        raise ValueError(f"b_ndim is 1 or 2, not {b_ndim!r}")
    if b.ndim < (b_ndim or 1):
        raise TypeError(
            f"the right-hand side {b!r} needs {b_ndim or 1} axes or more: it is {b.type}"
        )
    if (b_ndim or b.ndim) > 1:
        return solver(b)
    x = solver(as_column(b))
    return transpose(x, range(x.ndim - 1))
