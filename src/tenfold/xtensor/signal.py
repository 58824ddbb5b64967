"""Convolution along named axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.tensor import signal
from tenfold.xtensor.alignment import batched
from tenfold.xtensor.type import XTensorVariable, as_dims, as_xtensor, labelled

__all__ = ["convolve1d"]


def convolve1d(in1: Any, in2: Any, mode: str = "full", *, dims: Sequence[str]) -> XTensorVariable:
    """The convolution along the first of `dims` in `in1` and the second in `in2`.

    The result keeps the first name, as its last axis. `mode` is "full", "valid" or "same".
    """
    core = as_dims(dims)
    if len(core) != 2:
        raise ValueError(f"convolve1d needs two dims, not {core}")
    batch, (first, second) = batched([as_xtensor(in1), as_xtensor(in2)], [core[:1], core[1:]])
    return labelled(signal.convolve1d(first, second, mode), batch + core[:1])
