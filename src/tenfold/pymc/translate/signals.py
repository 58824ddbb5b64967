"""Fourier transforms, convolutions, splines and distinct values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import UnivariateSpline

import tenfold.tensor as tt
from tenfold.control.branch import ifelse
from tenfold.graph.lengths import Length, broadcast
from tenfold.graph.nodes import Variable, constant, literal
from tenfold.ops.convolve import zero_extended
from tenfold.ops.elementwise import Elementwise, cast
from tenfold.ops.fourier import Irfft, Rfft
from tenfold.ops.logic import switch
from tenfold.ops.reduce import All, Any_, reduce
from tenfold.ops.shape import length_variable
from tenfold.ops.views import Broadcast, View, broadcast_to, reshape
from tenfold.pymc.translate.rules import listed_as, translates
from tenfold.pymc.translate.shapes import as_lengths
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import known, settled
from tenfold.tensor.checks import required

_ZEROS, _RAISE, _CONSTANT = 1, 2, 3  # what a spline does beyond its knots, in SciPy's numbering
_CONVOLUTIONS: dict[str | None, Any] = {
    "Convolve1d": (1, tt.signal.convolve1d),
    "Convolve2d": (2, tt.signal.convolve2d),
}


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


@translates("Convolve1d Convolve2d", batched=True, ignores="method")  # how SciPy would sum
def convolve(site: Site, a: Variable, b: Variable, full: Variable) -> Any:
    a, b = cast(a, site.dtype), cast(b, site.dtype)
    rank, run = _CONVOLUTIONS[listed_as(site.op)]
    batch = broadcast([a.lengths[:-rank], b.lengths[:-rank], full.lengths], [])
    if (choice := _uniform(full)) is None:
        return None
    if (chosen := known(choice)) is not None:
        result = run(a, b, mode="full" if chosen else "valid")
    else:  # PyTensor's gradient chooses by comparing lengths, which the first call will settle
        whole, valid = (run(a, b, mode=mode) for mode in ("full", "valid"))
        result = ifelse(choice, whole, valid)
    return broadcast_to(result, [*batch, *result.lengths[-rank:]])


def _uniform(x: Variable, depth: int = 12) -> Variable | None:
    """The scalar that every element of `x` plainly equals."""
    if (value := known(x)) is not None:
        return literal(value, x.dtype)
    if not x.ndim:
        return x
    passes_through = depth and isinstance(x.op, View | All | Any_)
    if passes_through and (scalar := _uniform(x.args[0], depth - 1)) is not None:
        return scalar
    is_by_row = type(x.op) is Any_ and x.op.axes == (x.ndim,)
    if depth and is_by_row and (row := _common_row(x.args[0], depth - 1)) is not None:
        return reduce(Any_, row)  # as where the gradient of a batch compares two shapes
    if depth and isinstance(x, Elementwise):
        scalars = [_uniform(operand, depth - 1) for operand in x.args]
        if all(scalar is not None for scalar in scalars):
            return settled(x.op(*scalars))
    return reshape(x, ()) if all(n == 1 for n in x.lengths) else None


def _common_row(x: Variable, depth: int) -> Variable | None:
    """What `x` plainly holds along its last axis, whatever the other indices."""
    if all(n == 1 for n in x.lengths[:-1]):
        return reshape(x, x.lengths[-1:])
    if depth and type(x.op) is Broadcast:
        return _common_row(x.args[0], depth - 1)
    if depth and isinstance(x, Elementwise):
        rows = [_common_row(operand, depth - 1) for operand in x.args]
        return None if any(row is None for row in rows) else x.op(*rows)
    return None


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
