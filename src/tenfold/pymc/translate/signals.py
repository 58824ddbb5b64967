"""Fourier transforms, splines and distinct values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import UnivariateSpline

import tenfold.tensor as tt
from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Variable, constant
from tenfold.ops.convolve import zero_extended
from tenfold.ops.elementwise import cast
from tenfold.ops.fourier import Irfft, Rfft
from tenfold.ops.logic import switch
from tenfold.ops.shape import length_variable
from tenfold.pymc.translate.rules import translates
from tenfold.pymc.translate.shapes import as_lengths
from tenfold.pymc.translate.translation import Site
from tenfold.tensor.checks import required

_ZEROS, _RAISE, _CONSTANT = 1, 2, 3  # what a spline does beyond its knots, in SciPy's numbering


def _transformed_lengths(site: Site, x: Variable, shape: Variable) -> list[Length] | None:
    rank = shape.type.shape[0] if shape.ndim == 1 and x.dtype[0] == "f" else None
    return as_lengths(site.translation.entries(shape, rank)) if rank else None


def _resized(x: Variable, first: int, lengths: Sequence[Length]) -> Variable:
    """`x` with its axes from `first` on cut short, or extended with zeros."""
    for axis, n in enumerate(lengths, first):
        x = x if x.lengths[axis] == n else zero_extended(x, axis, 0, n)
    return x


@translates("RFFTOp", real=True)
def rfft(site: Site, x: Variable, shape: Variable) -> Any:
    if (lengths := _transformed_lengths(site, x, shape)) is None:
        return None
    return Rfft(len(lengths))(_resized(x, x.ndim - len(lengths), lengths))


@translates("IRFFTOp", real=True)
def irfft(site: Site, x: Variable, shape: Variable) -> Any:
    if (lengths := _transformed_lengths(site, x, shape)) is None:
        return None
    *others, n = lengths
    spectrum = _resized(x, x.ndim - 1 - len(lengths), [*others, n // 2 + 1])
    return Irfft(len(lengths))(spectrum, length_variable(n))


@translates("pymc.SplineWrapper", real=True)
def spline_value(site: Site, x: Variable, *, spline: Any) -> Any:
    """By de Boor's recurrence, whose weights keep a density positive right up to its zeros."""
    if type(spline).__call__ is not UnivariateSpline.__call__:
        return None
    x, inner, weights = cast(x, "float64"), spline.get_knots(), spline.get_coeffs()
    degree, (low, high) = len(weights) - len(inner) + 1, inner[[0, -1]].tolist()
    outside = (x < low) | (x > high)
    if spline.ext == _RAISE:
        x = required(x, ~outside, "a value lies outside the spline's knots")
    at = switch(x < low, low, switch(x > high, high, x)) if spline.ext in (_ZEROS, _CONSTANT) else x
    piece = tt.searchsorted(constant(inner[1:-1]), at, "right")

    def of_piece(values: np.ndarray, offset: int) -> Variable:
        return constant(values[offset : offset + len(inner) - 1])[piece]

    knots = np.pad(inner, degree, "edge")
    terms = [of_piece(weights, k) for k in range(degree + 1)]
    for step in range(1, degree + 1):
        for k in range(degree, step - 1, -1):
            left, right = of_piece(knots, k), of_piece(knots, k + 1 + degree - step)
            terms[k] = ((right - at) * terms[k - 1] + (at - left) * terms[k]) / (right - left)
    return switch(outside, 0, terms[-1]) if spline.ext == _ZEROS else terms[-1]


@translates("Unique", real=True)
def unique(
    site: Site,
    x: Variable,
    *,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
) -> Any:
    found = tt.unique(x, return_index, return_inverse, return_counts, axis)
    pairs = zip(found if isinstance(found, list) else [found], site.node.outputs)
    return [y if y.ndim == declared.type.ndim else y.ravel() for y, declared in pairs]
