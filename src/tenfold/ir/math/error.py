"""Vector error functions, all from one rational fit to erfcx over the whole positive axis."""

from __future__ import annotations

import math
from collections.abc import Collection

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.coefficients import ERF, ERFCX, ERFCX_BELOW, GAUSS
from tenfold.ir.math.support import mended, polynomial

_BELL = 8.3  # deviations, beyond which a normal density has 1e-16 of its mass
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


def owens_t(b: CodeBuilder, wanted: Collection[str], h: Value, a: Value) -> dict[str, Value]:
    """Gauss's rule on the integral over t from 0 to a of exp(-h^2 (1 + t^2) / 2) / (1 + t^2).

    It stops where the bell has died. A wedge that is wider than 1 is a quadrant less a narrow one.
    """
    near, slope = b.lesser(40, abs(h)), abs(a)
    wide, far = slope > 1, b.select(near.eq(0), 0, b.lesser(40, near * slope))
    height = b.select(wide, far, near)
    end = b.lesser(_BELL / height, b.select(wide, 1 / slope, slope))
    square, decay, total = end * end, -0.5 * (height * end) * (height * end), b.like(0, h)
    for node, weight in GAUSS:
        total += weight * b.math("exp", decay * node) / b.muladd(square, node, 1)
    narrow = _times_exp_of_product(b, total * (end / (2 * math.pi)), height, -0.5 * height)

    def rest_of_quadrant() -> Value:
        def tail(z: Value) -> Value:
            return _times_exp_of_product(b, 0.5 * b.math("erfcx", z * math.sqrt(0.5)), z, -0.5 * z)

        return b.muladd(tail(far), 0.5 - tail(near), 0.5 * tail(near)) - narrow

    return {"owens_t": b.copysign(mended(b, wide, narrow, rest_of_quadrant), a)}
