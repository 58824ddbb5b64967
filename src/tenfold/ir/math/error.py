"""Vector error functions, all from one rational fit to erfcx over the whole positive axis."""

from __future__ import annotations

import math

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.coefficients import ERF, ERFCX, ERFCX_BELOW
from tenfold.ir.math.support import mended, polynomial

_FAR = {"float32": 1e4, "float64": 1e9}  # from here on, erfcx is 1 / (x sqrt(pi))


def erf(b: CodeBuilder, x: Value) -> Value:
    size = abs(x)
    near = b.muladd(x, polynomial(b, ERF, x * x), x)
    return mended(b, size > 1, near, lambda: b.copysign(1 - b.math("erfc", size), x))


def erfc(b: CodeBuilder, x: Value) -> Value:
    size = b.lesser(30, abs(x))
    scaled = polynomial(b, ERFCX, size, fused=True) / polynomial(b, ERFCX_BELOW, size, fused=True)
    tail = _times_exp_of_product(b, scaled, size, -size)
    return b.select(x < 0, 2 - tail, tail)


def erfcx(b: CodeBuilder, x: Value) -> Value:
    size = abs(x)
    far = size > _FAR[x.dtype]
    above = b.select(far, 1 / math.sqrt(math.pi), polynomial(b, ERFCX, size, fused=True))
    result = above / b.select(far, size, polynomial(b, ERFCX_BELOW, size, fused=True))

    def reflected() -> Value:
        bounded = b.lesser(30, size)
        return _times_exp_of_product(b, b.like(2, x), bounded, bounded) - result

    return mended(b, x < 0, result, reflected)


def _times_exp_of_product(b: CodeBuilder, factor: Value, x: Value, y: Value) -> Value:
    """factor exp(x y). Rounding x y would cost hundreds of ulp, so its error joins the factor."""
    product = x * y
    return b.math("exp", product) * b.muladd(factor, b.fma(x, y, -product), factor)
