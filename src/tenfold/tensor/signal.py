"""Convolutions, with the modes of `scipy.signal`. Leading axes broadcast."""

from __future__ import annotations

from typing import Any

from tenfold.control.branch import ifelse
from tenfold.graph.lengths import Length, larger, smaller
from tenfold.graph.nodes import Variable
from tenfold.ops.convolve import convolve, zero_extended
from tenfold.ops.shape import iota, length_variable
from tenfold.tensor.conversion import one_of, promoted
from tenfold.tensor.padding import pad

__all__ = ["convolve1d", "convolve2d"]

_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


def _run(mode: str, n: Length, k: Length) -> tuple[Length, Length]:
    """The start and the size of the part of the full convolution that `mode` names."""
    if mode == "full":
        return 0, n + k - 1
    if mode == "same":
        return (k - 1) // 2, n
    if mode == "valid":
        return smaller(n, k) - 1, larger(n - k, k - n) + 1
    raise ValueError(f'mode is "full", "same" or "valid", not {mode!r}')


def _operands(in1: Any, in2: Any, rank: int) -> list[Variable]:
    operands = promoted(in1, in2)
    for x in operands:
        if x.ndim < rank:
            raise ValueError(f"this convolution needs {rank} axes or more, but {x!r} has {x.ndim}")
    return operands


def convolve1d(in1: Any, in2: Any, mode: str = "full") -> Variable:
    """The convolution along the last axis.

    `mode` is "full", "valid" (only where they overlap wholly) or "same" (as long as `in1`).
    """
    a, b = _operands(in1, in2, 1)
    return convolve(a, b, *_run(mode, a.lengths[-1], b.lengths[-1]))


def convolve2d(
    in1: Any,
    in2: Any,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: Any = 0,
    method: str = "auto",
) -> Variable:
    """The convolution over the last two axes, with the modes of `convolve1d`.

    Beyond its edges `in1` is `fillvalue` ("fill"), periodic ("wrap") or mirrored ("symm"). The
    sums are direct, whatever `method` says.
    """
    a, b = _operands(in1, in2, 2)
    one_of("boundary", boundary, _BOUNDARIES)
    (top, rows), (left, columns) = (_run(mode, a.lengths[k], b.lengths[k]) for k in (-2, -1))
    height, width = b.lengths[-2:]
    if mode != "valid" and (boundary != "fill" or not isinstance(fillvalue, int) or fillvalue):
        margins = [(0, 0)] * (a.ndim - 2) + [(height - 1,) * 2, (width - 1,) * 2]
        filling = fillvalue if boundary == "fill" else None
        a = pad(a, margins, _BOUNDARIES[boundary], constant_values=filling)
        top, left = top + height - 1, left + width - 1
    part, other = (top, rows, left, columns), a.lengths[-2]
    if type(height) is int and type(other) is int:
        return _by_rows(a, b, *part) if height <= other else _by_rows(b, a, *part)
    is_lower = length_variable(height) <= length_variable(other)
    result: Variable = ifelse(is_lower, _by_rows(a, b, *part), _by_rows(b, a, *part))
    return result


def _by_rows(
    a: Variable, b: Variable, top: Length, rows: Length, left: Length, columns: Length
) -> Variable:
    """A part of the full convolution. Its memory goes with the height of `b`, the lower one."""
    height = b.lengths[-2]
    a = zero_extended(a, a.ndim - 2, top - height + 1, rows + height - 1)
    met = iota(rows)[:, None] + (length_variable(height - 1) - iota(height))
    result: Variable = convolve(a[..., met, :], b[..., None, :, :], left, columns).sum(-2, a.dtype)
    return result
