"""Vector gammaln, digamma and tri_gamma.

A positive argument costs at most one logarithm and one rational function, with no recurrence.
Negative arguments take a branch.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math import coefficients as fit
from tenfold.ir.math.support import from_library, mended, polynomial

_FAR = {"float32": 1e7, "float64": 1e17}  # the fits vanish here, and soon overflow


def gammaln(b: CodeBuilder, x: Value) -> Value:
    logarithm, below_one = b.math("log", x), x < 1
    # Below 1, gammaln(x) is gammaln(1 + x) - log(x). The zeros at 1 and 2 are exact factors.
    t = b.select(below_one, x, x - 1)
    above, below = (polynomial(b, part, t, fused=True) for part in (fit.GAMMALN, fit.GAMMALN_BELOW))
    ratio = above / below
    near = b.fma(t * (t - 1), ratio, b.select(below_one, -logarithm, 0))
    w = 1 / x
    rest = b.fma(w, polynomial(b, fit.STIRLING, w * w), (math.log(2 * math.pi) - 1) / 2)
    result = b.select(x < 8, near, b.fma(x - 0.5, logarithm - 1, rest))
    return from_library(b, x < 0, result, "lgamma", (x,))


def digamma(b: CodeBuilder, x: Value) -> Value:
    def positive(x: Value) -> Value:
        bounded = b.lesser(_FAR[x.dtype], x)
        above, below = (polynomial(b, part, bounded) for part in (fit.DIGAMMA, fit.DIGAMMA_BELOW))
        return b.math("log", x + 0.5) + b.fma(bounded, above, -below) / (bounded * below)

    def reflected(mirror: Value, offset: Value) -> Value:
        sine, cosine = b.math("sin", offset * math.pi), _cos_pi(b, offset)
        return b.select(offset.eq(0), math.nan, mirror - math.pi * cosine / sine)

    return _with_reflection(b, x, positive, reflected)


def tri_gamma(b: CodeBuilder, x: Value) -> Value:
    def positive(x: Value) -> Value:
        bounded, inverse = b.lesser(_FAR[x.dtype], x), 1 / x
        rest = polynomial(b, fit.TRI_GAMMA, bounded) / polynomial(b, fit.TRI_GAMMA_BELOW, bounded)
        return b.fma(inverse, inverse, 1 / (x + (rest + 0.5)))

    def reflected(mirror: Value, offset: Value) -> Value:
        pole = math.pi / b.math("sin", offset * math.pi)
        return b.fma(pole, pole, -mirror)

    return _with_reflection(b, x, positive, reflected)


def _cos_pi(b: CodeBuilder, offset: Value) -> Value:
    """cos(pi offset), as a sine, which is exact at the zeros."""
    return b.math("sin", (0.5 - abs(offset)) * math.pi)


def _with_reflection(
    b: CodeBuilder,
    x: Value,
    positive: Callable[[Value], Value],
    reflected: Callable[[Value, Value], Value],
) -> Value:
    """For x below 0, `reflected` takes the value at 1 - x, and x less its nearest integer."""
    negative = x < 0
    result = positive(b.select(negative, 1 - x, x))
    return mended(b, negative, result, lambda: reflected(result, x - b.unary("rint", x)))
