"""Vector sine, cosine and tangent.

The argument is n pi / 2 + r. Three pieces of pi / 2 give r to full precision while n is moderate;
beyond that the C library, which holds enough digits of pi, does the lane.
"""

from __future__ import annotations

import math

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Value
from tenfold.ir.math.coefficients import COS, SIN
from tenfold.ir.math.support import FORMATS, from_library, pieces, polynomial

_HALF_PI = "1.570796326794896619231321691639751442098584699687552910487"
_LARGEST = {"float32": 2.0**16, "float64": 2.0**40}


def sin(b: CodeBuilder, x: Value) -> Value:
    result, _ = _moderate(b, x)
    return from_library(b, abs(x) > _LARGEST[x.dtype], result, "sin", (x,))


def cos(b: CodeBuilder, x: Value) -> Value:
    _, result = _moderate(b, x)
    return from_library(b, abs(x) > _LARGEST[x.dtype], result, "cos", (x,))


def tan(b: CodeBuilder, x: Value) -> Value:
    sine, cosine = _moderate(b, x)
    return from_library(b, abs(x) > _LARGEST[x.dtype], sine / cosine, "tan", (x,))


def sin_cos(b: CodeBuilder, x: Value) -> tuple[Value, Value]:
    """Both for little more than one: numbering leaves them one reduction and two polynomials."""
    return sin(b, x), cos(b, x)


def _moderate(b: CodeBuilder, x: Value) -> tuple[Value, Value]:
    """The sine and the cosine, up to `_LARGEST`. Pruning drops the one that is not read."""
    form, width = FORMATS[x.dtype], BITS[x.dtype]
    rounded = b.muladd(abs(x), 2 / math.pi, form.rounder)
    n, r = rounded - form.rounder, abs(x)
    for piece in pieces(_HALF_PI, x.dtype, 3):
        r = b.fma(n, -piece, r)
    z, quadrant = r * r, b.bitcast(rounded, form.bits)
    odd, even = b.muladd(r * z, polynomial(b, SIN, z), r), b.muladd(z, polynomial(b, COS, z), 1)
    straight, sign_bit = (quadrant & 1).eq(0), 1 << (width - 1)

    def negated(y: Value, flip: Value) -> Value:
        """`y`, with the other sign where the highest bit of `flip` is set."""
        return b.bitcast(b.bitcast(y, form.bits) ^ (flip & sign_bit), x.dtype)

    sine, cosine = b.select(straight, odd, even), b.select(straight, even, odd)
    flip = (quadrant << (width - 2)) ^ b.bitcast(x, form.bits)
    return negated(sine, flip), negated(cosine, (quadrant + 1) << (width - 2))
