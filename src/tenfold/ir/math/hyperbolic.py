"""Vector sinh and cosh, and the inverse hyperbolic functions, from one exponential or logarithm.

No form subtracts. Arguments at which a part would overflow before the whole take a branch.
"""

from __future__ import annotations

import math

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.support import FORMATS, mended

_HUGE = 1e9  # beside whose square 1 is lost


def sinh(b: CodeBuilder, x: Value) -> Value:
    rise = b.math("expm1", abs(x))
    return b.copysign(_or_half_exp(b, abs(x), 0.5 * (rise + rise / (rise + 1))), x)


def cosh(b: CodeBuilder, x: Value) -> Value:
    power = b.math("exp", abs(x))
    return _or_half_exp(b, abs(x), b.muladd(power, 0.5, 0.5 / power))


def _or_half_exp(b: CodeBuilder, size: Value, result: Value) -> Value:
    def far() -> Value:
        root = b.math("exp", 0.5 * size)
        return (0.5 * root) * root

    return mended(b, size > FORMATS[size.dtype].bias * math.log(2), result, far)


def arcsinh(b: CodeBuilder, x: Value) -> Value:
    size = abs(x)
    rise = b.muladd(size, size / (1 + b.sqrt(b.muladd(x, x, 1))), size)
    return b.copysign(_or_log_of_twice(b, size, b.math("log1p", rise)), x)


def arccosh(b: CodeBuilder, x: Value) -> Value:
    t = b.select(x < 1, math.nan, x - 1)
    return _or_log_of_twice(b, x, b.math("log1p", t + b.sqrt(b.muladd(t, t, t + t))))


def _or_log_of_twice(b: CodeBuilder, x: Value, result: Value) -> Value:
    return mended(b, x > _HUGE, result, lambda: b.math("log", x) + math.log(2))


def arctanh(b: CodeBuilder, x: Value) -> Value:
    twice = 2 * abs(x)
    return b.copysign(0.5 * b.math("log1p", b.muladd(twice, abs(x) / (1 - abs(x)), twice)), x)
