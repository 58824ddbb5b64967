"""Functions that leave a value as it is and change what flows back through it."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.markers import (
    DisconnectedGrad,
    GradClip,
    GradScale,
    Marker,
    UndefinedGrad,
    ZeroGrad,
)


def disconnected_grad(x: Any) -> Variable:
    """`x`, as if it were a constant: a cost that uses only this is disconnected from `x`."""
    return _marked(DisconnectedGrad(), x)


def zero_grad(x: Any) -> Variable:
    """`x`, with a derivative of zero."""
    return _marked(ZeroGrad(), x)


def undefined_grad(x: Any) -> Variable:
    """`x`, with an undefined derivative: `grad` raises if a result would depend on it."""
    return _marked(UndefinedGrad(), x)


def grad_clip(x: Any, lower_bound: float, upper_bound: float) -> Variable:
    """`x`, with each element of the gradient that flows back through it clipped to the bounds."""
    if not lower_bound <= upper_bound:
        raise ValueError(f"grad_clip needs bounds in order, not {lower_bound} and {upper_bound}")
    return _marked(GradClip(float(lower_bound), float(upper_bound)), x)


def grad_scale(x: Any, multiplier: float) -> Variable:
    """`x`, with the gradient that flows back through it multiplied by a number."""
    return _marked(GradScale(float(multiplier)), x)


def _marked(marker: Marker, x: Any) -> Variable:
    result: Variable = marker(x)
    return result
