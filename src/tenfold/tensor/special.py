"""Functions that SciPy keeps in `scipy.special`."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops import softmax as normalizing
from tenfold.ops import special_rising as rising
from tenfold.ops.elementwise import cast, floating
from tenfold.ops.exponential import exp, log, log1p
from tenfold.ops.logic import eq, switch
from tenfold.ops.special import gamma
from tenfold.tensor.conversion import Axes, as_tensor_variable, promoted, some_axes
from tenfold.tensor.pointwise import logaddexp
from tenfold.tensor.reductions import logsumexp

__all__ = [
    "beta", "betaln", "factorial", "log_softmax", "logaddexp", "logit", "logsumexp", "poch",
    "softmax", "xlog1py", "xlogy",
]  # fmt: skip


def _normalized(kind: type[normalizing.Normalizing], c: Any, axis: Axes) -> Variable:
    x = as_tensor_variable(c)
    if not x.ndim:
        return _normalized(kind, x[None], axis)[0]
    result: Variable = kind(tuple(sorted(some_axes(axis, x.ndim))))(cast(x, floating(x.dtype)))
    return result


def softmax(c: Any, axis: Axes = None) -> Variable:
    """`exp(c)`, scaled to add up to 1 over `axis`, by default over all."""
    return _normalized(normalizing.Softmax, c, axis)


def log_softmax(c: Any, axis: Axes = None) -> Variable:
    """The logarithm of `softmax`, without underflow."""
    return _normalized(normalizing.LogSoftmax, c, axis)


def logit(x: Any) -> Variable:
    """`log(x / (1 - x))`, the inverse of `sigmoid`."""
    x = as_tensor_variable(x)
    result: Variable = log(x / (1 - x))
    return result


def betaln(a: Any, b: Any) -> Variable:
    """The logarithm of the absolute value of the beta function."""
    a, b, _ = promoted(a, b, 1.0)
    return rising.betaln(a, b)


def beta(a: Any, b: Any) -> Variable:
    """The beta function. It is finite even where the gamma functions in it overflow."""
    a, b, _ = promoted(a, b, 1.0)
    logarithm = rising.betaln(a, b)
    sign = rising.gamma_sign(a) * rising.gamma_sign(b) * rising.gamma_sign(a + b)
    result: Variable = switch(logarithm < float("inf"), sign, 1) * exp(logarithm)
    return result


def poch(z: Any, m: Any) -> Variable:
    """The rising factorial, `gamma(z + m) / gamma(z)`."""
    z, m, _ = promoted(z, m, 1.0)
    result: Variable = rising.poch(z, m)
    return result


def factorial(n: Any) -> Variable:
    """`gamma(n + 1)`."""
    result: Variable = gamma(promoted(n, 1.0)[0] + 1)
    return result


def _times(x: Variable, y: Variable, logarithm: Variable, pole: int) -> Variable:
    # Only 0 times an infinite or undefined logarithm is set aside, so the derivative in `x` stays
    # right at `x == 0`.
    undefined = (y <= pole) | eq(y, float("inf"))
    result: Variable = switch(eq(x, 0) & undefined, 0, x * logarithm)
    return result


def xlogy(x: Any, y: Any) -> Variable:
    """`x * log(y)`, and 0 where `x` is 0."""
    x, y, _ = promoted(x, y, 1.0)
    return _times(x, y, log(y), 0)


def xlog1py(x: Any, y: Any) -> Variable:
    """`x * log1p(y)`, and 0 where `x` is 0."""
    x, y, _ = promoted(x, y, 1.0)
    return _times(x, y, log1p(y), -1)
