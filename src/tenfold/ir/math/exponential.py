"""Vector exponentials and tanh.

Each writes its argument as n log(2) + r with r small, takes a polynomial in r, and builds 2^n from
bits. A NaN passes through the clamps and spoils the polynomial, so none needs a branch.
"""

from __future__ import annotations

import math

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.coefficients import EXP, TANH
from tenfold.ir.math.support import FORMATS, pieces, polynomial

LOG2 = "0.6931471805599453094172321214581765680755"


def exp(b: CodeBuilder, x: Value, tail: Value | None = None) -> Value:
    """exp(x + tail), where `tail` is no more than the rounding error of x."""
    low, high = (end * math.log(2) for end in _exponent_range(x))
    x = b.lesser(high, b.greater(low, x))
    bits, r = _reduced(b, x, 2 * FORMATS[x.dtype].bias)
    return _scaled(b, _exp_near_zero(b, r if tail is None else r + tail), bits)


def exp2(b: CodeBuilder, x: Value) -> Value:
    form, (low, high) = FORMATS[x.dtype], _exponent_range(x)
    x = b.lesser(high, b.greater(low, x))
    rounder = form.rounder + 2 * form.bias
    rounded = x + rounder
    r = (x - (rounded - rounder)) * math.log(2)
    return _scaled(b, _exp_near_zero(b, r), b.bitcast(rounded, form.bits))


def expm1(b: CodeBuilder, x: Value) -> Value:
    form = FORMATS[x.dtype]
    clamped = b.lesser((form.bias + 1.25) * math.log(2), b.greater(-form.fraction, x))
    bits, r = _reduced(b, clamped, form.bias - 1)
    half = b.bitcast(bits << form.fraction, x.dtype)  # 2^n itself may overflow
    near = b.muladd(r * r, polynomial(b, EXP, r), r)
    result = b.muladd(half, near, half - 0.5) * 2
    return b.select(abs(x) < 2 * form.tiny, x, result)  # halving would lose a bit, or a sign


def tanh(b: CodeBuilder, x: Value) -> Value:
    """By the addition formula, with tanh(n log(2) / 2) = (2^n - 1) / (2^n + 1)."""
    form = FORMATS[x.dtype]
    bits, r = _reduced(b, b.lesser(20, abs(x)), form.bias, unit=0.5)
    power, z = b.bitcast(bits << form.fraction, x.dtype), r * r
    near = b.muladd(r * z, polynomial(b, TANH, z), r)
    less, more = power - 1, power + 1
    return b.copysign(b.muladd(more, near, less) / b.muladd(less, near, more), x)


def _exponent_range(x: Value) -> tuple[int, int]:
    """Powers of two beyond which the result is 0 or infinite."""
    form = FORMATS[x.dtype]
    return -form.bias - form.fraction - 2, form.bias + 2


def _reduced(b: CodeBuilder, x: Value, offset: int, unit: float = 1) -> tuple[Value, Value]:
    """For x = n unit log(2) + r: an integer whose lowest bits are n + offset, and r."""
    form = FORMATS[x.dtype]
    high, low = pieces(LOG2, x.dtype)
    rounded = b.muladd(x, 1 / (unit * math.log(2)), form.rounder + offset)
    n = rounded - (form.rounder + offset)
    return b.bitcast(rounded, form.bits), b.muladd(n, -unit * low, b.fma(n, -unit * high, x))


def _exp_near_zero(b: CodeBuilder, r: Value) -> Value:
    return b.muladd(r * r, polynomial(b, EXP, r), r) + 1


def _scaled(b: CodeBuilder, x: Value, bits: Value) -> Value:
    """x 2^n, where `bits` ends in n plus two biases. Two factors reach the subnormal numbers."""
    fraction, half = FORMATS[x.dtype].fraction, bits >> 1
    first = half << fraction
    return x * b.bitcast(first, x.dtype) * b.bitcast((bits << fraction) - first, x.dtype)
