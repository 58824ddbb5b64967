"""Tensors whose axes have names, and meet by name as in xarray.

Each function builds plain tensor ops at once, so the names cost nothing in a call.
"""

from tenfold.xtensor import linalg, math, methods, random, signal
from tenfold.xtensor.math import dot, where
from tenfold.xtensor.shape import broadcast, concat, full_like, ones_like, zeros_like
from tenfold.xtensor.type import (
    XTensorType,
    XTensorVariable,
    as_xtensor,
    xtensor,
    xtensor_constant,
    xtensor_shared,
)

__all__ = [
    "XTensorType", "XTensorVariable", "as_xtensor", "broadcast", "concat", "dot", "full_like",
    "linalg", "math", "ones_like", "random", "signal", "where", "xtensor", "xtensor_constant",
    "xtensor_shared", "zeros_like",
]  # fmt: skip

methods.bind()
