"""Vector inverse circular functions, each the angle of a point.

The point is turned by a multiple of pi / 4 to a slope of at most 1/2, which takes one division.
"""

from __future__ import annotations

import math

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.coefficients import ARCTAN
from tenfold.ir.math.support import from_library, pieces, polynomial

_QUARTER_PI = "0.7853981633974483096156608458198757210493"


def arctan(b: CodeBuilder, x: Value) -> Value:
    return b.copysign(_angle(b, abs(x), b.like(1, x)), x)


def arcsin(b: CodeBuilder, x: Value) -> Value:
    return b.copysign(_angle(b, abs(x), b.sqrt(b.fma(-x, x, 1))), x)


def arccos(b: CodeBuilder, x: Value) -> Value:
    return _angle(b, b.sqrt(b.fma(-x, x, 1)), abs(x), x < 0)


def arctan2(b: CodeBuilder, y: Value, x: Value) -> Value:
    result, reach = b.copysign(_angle(b, abs(y), abs(x), x < 0), y), abs(x) + abs(y)
    return from_library(b, reach.eq(0) | reach.eq(math.inf), result, "atan2", (y, x))


def _angle(b: CodeBuilder, y: Value, x: Value, is_left: Value | None = None) -> Value:
    """Of the point (x, y) in the first quadrant, or of its mirror image in the second."""
    flat, steep = y + y < x, x + x < y  # between them, y - x is exact
    t = b.select(flat, y, b.select(steep, -x, y - x)) / b.select(flat, x, b.select(steep, y, y + x))
    turns = b.select(flat, 0, b.select(steep, 2, b.like(1, x)))
    if is_left is not None:
        t, turns = b.select(is_left, -t, t), b.select(is_left, 4 - turns, turns)
    z, (high, low) = t * t, pieces(_QUARTER_PI, x.dtype)
    return b.muladd(turns, high, t + b.muladd(t * z, polynomial(b, ARCTAN, z), turns * low))
