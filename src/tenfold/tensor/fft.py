"""Fourier transforms of real arrays, over every axis but the first."""

from __future__ import annotations

from typing import Any

from tenfold.graph.lengths import product
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast
from tenfold.ops.fourier import Irfft, Rfft
from tenfold.ops.shape import length_variable
from tenfold.tensor.conversion import one_of, promoted

__all__ = ["irfft", "rfft"]


def _checked(inp: Any, rank: int, norm: str | None) -> Variable:
    x, _ = promoted(inp, 1.0)
    one_of("norm", norm, (None, "ortho", "no_norm"))
    if x.ndim < rank or x.dtype[0] == "c":
        raise TypeError(f"expected a real array of {rank} axes or more, but {x!r} is {x.type}")
    return x


def _size(signals: Variable) -> Variable:
    return cast(length_variable(product(signals.lengths[1:])), signals.dtype)


def rfft(inp: Any, norm: str | None = None) -> Variable:
    """The spectra of signals of shape (m, ..., n), in the shape (m, ..., n // 2 + 1, 2).

    The last axis holds the real and imaginary parts. With `norm="ortho"` the transform is unitary.
    """
    x = _checked(inp, 2, norm)
    spectra: Variable = Rfft(x.ndim - 1)(x)
    return spectra / _size(x) ** 0.5 if norm == "ortho" else spectra


def irfft(inp: Any, norm: str | None = None, is_odd: bool = False) -> Variable:
    """The inverse of `rfft`. `is_odd` says that the signals' last length is odd.

    With `norm="no_norm"` the result is not divided by the size of a signal.
    """
    x = _checked(inp, 3, norm)
    n = 2 * (x.lengths[-2] - 1) + int(bool(is_odd))
    signals: Variable = Irfft(x.ndim - 2)(x, length_variable(n))
    if norm == "no_norm":
        return signals
    return signals / (_size(signals) ** 0.5 if norm == "ortho" else _size(signals))
