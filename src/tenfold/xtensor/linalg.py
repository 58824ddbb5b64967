"""Linear algebra along named axes. All other dims are a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.tensor import linalg
from tenfold.xtensor.alignment import batched
from tenfold.xtensor.type import XTensorVariable, as_dims, as_xtensor, labelled

__all__ = ["cholesky", "solve"]


def cholesky(
    x: Any, lower: bool = True, *, check_finite: bool = True, dims: Sequence[str]
) -> XTensorVariable:
    """The Cholesky factor of the matrices whose rows and columns are the two `dims`."""
    core = as_dims(dims)
    if len(core) != 2:
        raise ValueError(f"cholesky needs two dims, not {core}")
    batch, (values,) = batched([as_xtensor(x)], [core])
    return labelled(linalg.cholesky(values, lower), batch + core)


def solve(
    a: Any,
    b: Any,
    dims: Sequence[str],
    assume_a: str = "gen",
    lower: bool = False,
    check_finite: bool = True,
) -> XTensorVariable:
    """The `x` for which `dot(a, x)`, summed over the dim of `a` that `b` lacks, is `b`.

    `dims` are the two of the matrix `a`, and perhaps a third for the columns of `b`.
    """
    a, b, core = as_xtensor(a), as_xtensor(b), as_dims(dims)
    rows = tuple(d for d in core if d in a.dims and d in b.dims)
    unknowns = tuple(d for d in core if d not in b.dims)
    columns = tuple(d for d in core if d not in a.dims)
    if len(rows) != 1 or len(unknowns) != 1 or len(columns) > 1:
        raise ValueError(
            f"of the dims {core}, one must be in both {a!r} and {b!r}, one in the first alone, "
            f"and any third in the second alone; they have {a.dims} and {b.dims}"
        )
    batch, operands = batched([a, b], [rows + unknowns, rows + columns])
    values = linalg.solve(*operands, assume_a=assume_a, lower=lower, b_ndim=1 + len(columns))
    return labelled(values, batch + unknowns + columns)
