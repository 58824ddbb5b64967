"""Vector inverses of the error function and of the normal distribution's log CDF.

Each finds x, the value of erf, and w = -log(1 - x^2), which keeps the digits that x loses near 1.
"""

from __future__ import annotations

import math

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.coefficients import ERFINV, ERFINV_BELOW
from tenfold.ir.math.exponential import LOG2
from tenfold.ir.math.support import mended, pieces, polynomial

_FIT_ENDS = 6.25  # the w of x = 0.999
_SETTLED = 1e20  # a w from which the first guess is exact


def erfinv(b: CodeBuilder, x: Value) -> Value:
    return _inverse(b, x, -b.math("log", b.fma(-x, x, 1)))


def erfcinv(b: CodeBuilder, q: Value) -> Value:
    return _inverse(b, -(q - 1), -b.math("log", q * (2 - q)))


def ndtri_exp(b: CodeBuilder, log_p: Value) -> Value:
    high, low = pieces(LOG2, log_p.dtype)
    w = -(log_p + b.math("log", -4 * b.math("expm1", log_p)))
    return math.sqrt(2) * _inverse(b, b.math("expm1", (log_p + high) + low), w)


def _inverse(b: CodeBuilder, x: Value, w: Value) -> Value:
    def far() -> Value:
        """Newton's method on -log(erfc(y)), which is all but a parabola."""
        target = w + b.math("log", 1 + abs(x))
        guess = b.sqrt(target - 0.5 * b.math("log", math.pi * b.lesser(_SETTLED, target)))
        with b.loop(0, 3, [guess]) as loop:
            (y,) = loop.carried
            scaled = b.math("erfcx", y)
            excess = b.muladd(y, y, -target) - b.math("log", scaled)
            loop.next(b.muladd(excess * scaled, -math.sqrt(math.pi) / 2, y))
        return b.copysign(b.select(w < _SETTLED, loop.results[0], guess), x)

    ratio = polynomial(b, ERFINV, w) / polynomial(b, ERFINV_BELOW, w)
    return mended(b, w > _FIT_ENDS, x * b.muladd(w, ratio, math.sqrt(math.pi) / 2), far)
