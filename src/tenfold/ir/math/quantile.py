"""Vector quantiles: of the error function, of the normal's log CDF, and those that make draws.

The first two find x, the value of erf, and w = -log(1 - x^2), which keeps the digits that x loses
near 1.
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
# Arguments of erfc: beside that at the first, the mass beyond the second is nothing.
_FAR_OUT, _NO_TAIL = 20, 26
_NO_SPREAD = 1e10  # from which all quantiles round to the interval's end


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


def count_quantile(b: CodeBuilder, share: Value, first: Value, ratio: Value, slope: Value) -> Value:
    """As the op of this name. A lane that has its count gets terms of 0, and so stays."""
    least, zero = first * 2.0**-60, b.like(0, share)
    with b.loop(0, carried=[zero, share, first]) as loop:
        (count, rest, term), k = loop.carried, b.cast(loop.index, share.dtype)
        going = (rest >= term) & (term > least)
        following = b.select(going, term * ((ratio + slope * k) * (1 / (k + 1))), 0)
        loop.next(b.select(going, count + 1, count), rest - term, following, until=~b.any(going))
    return loop.results[0]


def truncated_quantile(b: CodeBuilder, low: Value, high: Value, share: Value) -> Value:
    """As the op of this name. Only an interval far out in the tail needs logarithms."""
    outer, inner = (b.cast(end, "float64") * -math.sqrt(0.5) for end in (low, high))
    part = b.cast(share, "float64")

    def tail(x: Value) -> Value:
        """erfc, kept from the subnormal numbers, which are slow."""
        return b.select(x > _NO_TAIL, 0, b.math("erfc", b.lesser(_NO_TAIL, b.greater(-6, x))))

    def far() -> Value:
        scaled = b.math("erfcx", inner)
        ratio = b.math("erfcx", outer) / scaled * b.math("exp", (inner - outer) * (inner + outer))
        level = b.math("log", 0.5 * scaled * (ratio + (1 - ratio) * part)) - inner * inner
        return b.select(inner > _NO_SPREAD, b.cast(high, "float64"), b.math("ndtri_exp", level))

    below = tail(outer)
    usual = -math.sqrt(2) * b.math("erfcinv", below + (tail(inner) - below) * part)
    return b.cast(mended(b, inner > _FAR_OUT, usual, far), share.dtype)
