"""Vector logarithms and powers.

Each writes its argument as 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2), and uses
log(1 + f) = 2 atanh(s) with s = f / (2 + f). Zero, negative, subnormal and infinite arguments take
a branch, which costs the others less than selecting would.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.coefficients import LOG, LOG_PRECISE, LOG_UNIT, Table
from tenfold.ir.math.exponential import LOG2, exp
from tenfold.ir.math.support import FORMATS, from_library, mended, pieces, polynomial

_LOG10_OF_2 = "0.3010299956639811952137388947244930267682"


def log(b: CodeBuilder, x: Value) -> Value:
    return _logarithm(b, x, lambda n, rest: b.muladd(n, math.log(2), rest))


def log2(b: CodeBuilder, x: Value) -> Value:
    return _logarithm(b, x, lambda n, rest: b.fma(rest, 1 / math.log(2), n))


def log10(b: CodeBuilder, x: Value) -> Value:
    high, low = pieces(_LOG10_OF_2, x.dtype)  # so that powers of ten give whole numbers
    scale = math.log10(math.e)
    return _logarithm(b, x, lambda n, rest: b.fma(n, high, b.fma(rest, scale, n * low)))


def log1p(b: CodeBuilder, x: Value) -> Value:
    form, rounded = FORMATS[x.dtype], x + 1
    biased = _shifted_bits(b, rounded) >> form.fraction
    # f comes from x, not from the rounded sum. 2^-n itself may be subnormal, so it starts at 4.
    scale = b.bitcast((2 * form.bias + 2 - biased) << form.fraction, x.dtype) * 0.25
    # Both zeros below are negative, so that -0 keeps its sign.
    f = b.muladd(x, scale, -(1 - scale))
    minus_n = (2.0**form.fraction + form.bias) - _raised(b, biased, x.dtype)
    result = b.muladd(minus_n, -math.log(2), _log1p_near_zero(b, f, LOG))
    rare = ~((x > -1) & (x < math.inf))
    return mended(b, rare, result, lambda: _at_edge(b, rounded))


def log1p_unit(b: CodeBuilder, x: Value) -> Value:
    return _log1p_near_zero(b, x, LOG_UNIT)


def power(b: CodeBuilder, x: Value, y: Value) -> Value:
    """exp(y log |x|). The exponent reaches 700, so it needs some ten more bits than the result."""
    size = abs(x)
    if x.dtype == "float32":
        exponent = b.cast(y, "float64") * b.math("log", b.cast(size, "float64"))
        result = b.cast(b.math("exp", exponent), "float32")
    else:
        high, low = _precise_log(b, size)
        exponent = y * high
        tail = b.fma(y, low, b.fma(y, high, -exponent))
        result = exp(b, exponent, b.select(abs(exponent) < 1000, tail, 0))

    def with_sign() -> Value:
        whole, half = b.unary("trunc", y).eq(y), y * 0.5
        signed = b.select(b.unary("trunc", half).eq(half), result, b.copysign(result, x))
        return b.select(whole, signed, math.nan)

    result = mended(b, x < 0, result, with_sign)
    return from_library(b, ~(_is_normal(size) & (abs(y) < math.inf)), result, "pow", (x, y))


def _is_normal(x: Value) -> Value:
    return (x >= FORMATS[x.dtype].tiny) & (x < math.inf)


def _at_edge(b: CodeBuilder, x: Value) -> Value:
    """The logarithm of what is zero, negative, infinite or NaN."""
    return b.select(x.eq(0), -math.inf, b.select(x > 0, x, math.nan))


def _logarithm(b: CodeBuilder, x: Value, combined: Callable[[Value, Value], Value]) -> Value:
    form, rare = FORMATS[x.dtype], ~_is_normal(x)
    with b.when(b.any(rare), [x, b.like(form.bias + 2.0**form.fraction, x)]) as branch:
        small = x < form.tiny
        offset = b.select(small, b.like(form.fraction, x), 0) + (form.bias + 2.0**form.fraction)
        branch.give(b.select(small, x * 2.0**form.fraction, x), offset)
    n, f = _split(b, *branch.results)
    result = combined(n, _log1p_near_zero(b, f, LOG))
    with b.when(b.any(rare), [result]) as branch:
        branch.give(b.select((x > 0) & (x < math.inf), result, _at_edge(b, x)))
    return branch.results[0]


def _root_half_bits(dtype: str) -> int:
    return int(np.array(math.sqrt(0.5), dtype).view(FORMATS[dtype].bits))


def _shifted_bits(b: CodeBuilder, x: Value) -> Value:
    """The bits of x, moved so that the exponent steps at sqrt(2) and not at 2."""
    form = FORMATS[x.dtype]
    return b.bitcast(x, form.bits) + ((form.bias << form.fraction) - _root_half_bits(x.dtype))


def _raised(b: CodeBuilder, small: Value, dtype: str) -> Value:
    """A small integer plus 2^fraction, as a float. AVX2 cannot convert 64-bit integers."""
    form = FORMATS[dtype]
    return b.bitcast(small | ((form.bias + form.fraction) << form.fraction), dtype)


def _split(b: CodeBuilder, x: Value, offset: Value | float) -> tuple[Value, Value]:
    """n and f, of a positive normal number. `offset` is what `_raised` and the bias add to n."""
    fraction, bits = FORMATS[x.dtype].fraction, _shifted_bits(b, x)
    mantissa = b.bitcast((bits & ((1 << fraction) - 1)) + _root_half_bits(x.dtype), x.dtype)
    return _raised(b, bits >> fraction, x.dtype) - offset, mantissa - 1


def _log1p_near_zero(b: CodeBuilder, f: Value, table: Table) -> Value:
    s = f / (f + 2)
    z = s * s
    # 2 s is f - s f, and f is exact, so the rounding of s reaches only a correction.
    return b.muladd(-s, b.muladd(-z, polynomial(b, table, z), f), f)


def _precise_log(b: CodeBuilder, x: Value) -> tuple[Value, Value]:
    """The logarithm of a positive normal float64, as a sum of two, good to about 64 bits."""
    n, f = _split(b, x, 2.0**52 + 1023)
    inverse = 1 / (f + 2)
    s = f * inverse
    s_low = b.fma(-s, f, b.fma(s, -2, f)) * inverse
    z = s * s
    cube = z * s
    cube_low = b.fma(b.fma(s, s, -z), s, b.fma(z, s, -cube))
    third, third_low = pieces("2/3", "float64")
    term = cube * third
    term_low = b.fma(cube_low, third, b.fma(cube, third_low, b.fma(cube, third, -term)))
    # s_low counts by the slope of 2 atanh, which is 2 (1 + z + z^2 + ...).
    low = b.fma(s_low + s_low, b.fma(z, z, z) + 1, term_low)
    low = b.fma(cube * z, polynomial(b, LOG_PRECISE, z), low)
    log2_high, log2_low = pieces(LOG2, "float64")
    high = n * log2_high
    low += b.fma(n, log2_low, b.fma(n, log2_high, -high))
    for part in (s + s, term):
        high, lost = _exact_sum(high, part)
        low += lost
    return _exact_sum(high, low)


def _exact_sum(large: Value, small: Value) -> tuple[Value, Value]:
    """The rounded sum and its error. `large` is the greater in size, or zero."""
    total = large + small
    return total, (large - total) + small
