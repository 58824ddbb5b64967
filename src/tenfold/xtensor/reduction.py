"""Reductions and running folds over named axes. NaN counts as it does in NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenfold.xtensor.alignment import axes_of
from tenfold.xtensor.type import XTensorVariable, as_xtensor, labelled


def reduced(function: Callable[..., Any], x: Any, dim: Any, **options: Any) -> XTensorVariable:
    x = as_xtensor(x)
    axes = axes_of(x, dim)
    kept = [d for k, d in enumerate(x.dims) if k not in axes]
    return labelled(function(x.values, axis=axes, **options), kept)


def accumulated(function: Callable[..., Any], x: XTensorVariable, dim: Any) -> XTensorVariable:
    values = x.values
    for axis in axes_of(x, dim):
        values = function(values, axis=axis)
    return labelled(values, x.dims)
