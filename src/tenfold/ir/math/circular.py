"""Vector sine and cosine.

The argument is n pi / 2 + r. Three pieces of pi / 2 give r to full precision while n is moderate;
beyond that the C library, which holds enough digits of pi, does the lane.
"""

from __future__ import annotations

import math

from tenfold.ir.builder import Builder
from tenfold.ir.core import BITS, Value
from tenfold.ir.math.coefficients import COS, SIN
from tenfold.ir.math.support import FORMATS, from_library, pieces, polynomial

_HALF_PI = "1.570796326794896619231321691639751442098584699687552910487"
_LARGEST = {"float32": 2.0**16, "float64": 2.0**40}


def sin(b: Builder, x: Value) -> Value:
    result = _sine(b, abs(x), 0, sign=x)
    return from_library(b, abs(x) > _LARGEST[x.dtype], result, "sin", (x,))


def cos(b: Builder, x: Value) -> Value:
    return from_library(b, abs(x) > _LARGEST[x.dtype], _sine(b, x, 1), "cos", (x,))


def _sine(b: Builder, x: Value, quarters: int, sign: Value | None = None) -> Value:
    """sin(x + quarters pi / 2), negated where `sign` is negative."""
    form, width = FORMATS[x.dtype], BITS[x.dtype]
    rounded = b.fma(x, 2 / math.pi, form.rounder + quarters)
    n, r = rounded - (form.rounder + quarters), x
    for piece in pieces(_HALF_PI, x.dtype, 3):
        r = b.fma(n, -piece, r)
    z, quadrant = r * r, b.bitcast(rounded, form.bits)
    odd, even = b.fma(r * z, polynomial(b, SIN, z), r), b.fma(z, polynomial(b, COS, z), 1)
    value = b.select((quadrant & 1).eq(0), odd, even)
    flip = quadrant << (width - 2)
    if sign is not None:
        flip ^= b.bitcast(sign, form.bits)
    return b.bitcast(b.bitcast(value, form.bits) ^ (flip & (1 << (width - 1))), x.dtype)
