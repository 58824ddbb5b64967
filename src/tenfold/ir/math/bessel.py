"""The modified Bessel functions, plain and scaled, with their logarithms and slopes, in vectors.

The orders 0 and 1 are polynomials. Any other takes Debye's expansion where hypot(v, x) is large.
Nearer the origin, the first kind is its power series and the second an integral: every term of
either is positive. Each lane stops when it has converged, so its bits owe nothing to the others.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import partial

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math import coefficients as fit
from tenfold.ir.math.dual import Dual, duals
from tenfold.ir.math.external import scipy_call
from tenfold.ir.math.support import by_lane, either, mended, polynomial

_RADIUS = 30  # from which the first term that Debye's table leaves out is below 3e-16
_FAR = 16  # where the two fits of the orders 0 and 1 meet
_TINY = 1e-8  # an argument whose square is lost beside 1
_NEGLIGIBLE = 1e-17  # a term, beside its sum

_FORMS = ("{}", "{}_dx", "log_{}", "log_{}_dx")
LOW_ORDERS = ("i0", "i1", *(form.format(name) for name in ("i0e", "i1e") for form in _FORMS))
FIRST_KIND = ("iv", "ive", "ive_dx", "log_ive", "log_ive_dx", "log_ive_dv")
SECOND_KIND = ("kv", "kve", "log_kve", "log_kve_dx", "log_kve_dv")
# What a function of the first kind is, at a constant order.
AT_ORDER = {
    (form.format("ive"), v): form.format(f"i{abs(v)}e") for form in _FORMS for v in (0, 1, -1)
}


def low_orders(b: CodeBuilder, wanted: Collection[str], x: Value) -> dict[str, Value]:
    """Each function is `root * exp(-shift)` times a part, and so is the slope of each."""
    size = abs(x)
    is_near = size < _FAR

    def near() -> list[Value]:
        z = size * size
        rest, half = z * polynomial(b, fit.I0, z), b.muladd(z, polynomial(b, fit.I1, z), 0.5)
        zero, one = 1 + rest, size * half
        lost = b.select(size < 1, rest - (zero - 1), 0)
        return [zero, one, one - zero, (zero - half) - one, b.like(1, x), lost]

    def far() -> list[Value]:
        w = 1 / size
        zero, gap = polynomial(b, fit.I0_FAR, w), w * polynomial(b, fit.I1_FAR, w)
        one = zero + gap
        return [zero, one, gap, -b.muladd(w, one, gap), b.sqrt(w), b.like(0, x)]

    zero, one, zero_slope, one_slope, root, lost = either(b, is_near, near, far)
    shift = b.select(is_near, size, 0)
    scale, half = root * b.math("exp", -shift), b.math("exp", 0.5 * (size - shift))
    sign = b.select(x.eq(0), 0, b.copysign(1, x))  # the slope of abs(x)
    return {
        "i0": zero * root * half * half,
        "i1": b.copysign(one * root * half * half, x),
        "i0e": zero * scale,
        "i1e": b.copysign(one * scale, x),
        "i0e_dx": zero_slope * scale * sign,
        "i1e_dx": one_slope * scale,
        "log_i0e": (b.math("log", zero * root) + lost) - shift,
        "log_i1e": b.select(x < 0, math.nan, b.math("log", one * root) - shift),
        "log_i0e_dx": zero_slope / zero * sign,
        "log_i1e_dx": one_slope / b.select(x < 0, -one, one),
    }


def _debye(b: CodeBuilder, v: Value, x: Value, sign: int, in_x: bool, in_v: bool) -> list[Value]:
    """The uniform expansion in 1 / hypot(v, x), of ive if `sign` is 1 and of kve if it is -1.

    Like every method here, it gives an exponent, a factor, and the slopes of the logarithm in x
    and in v, which are 0 unless wanted. Neither operand is negative.
    """
    larger = b.select(x > v, x, v)
    ratio = b.select(x > v, v, x) / larger
    root = b.sqrt(b.muladd(ratio, ratio, 1))
    radius, cosine = larger * root, b.select(x > v, 1, ratio) / root
    inverse = 1 / radius
    sine = v * inverse
    excess = v * sine / (1 + cosine)  # the radius less x
    angle = mended(
        b,
        ~(x > v * 1e-100),
        b.math("log1p", (v + excess) / x),
        lambda: b.math("log", v + radius) - b.math("log", x),
    )
    # The directions are the logarithm of the radius, and the square of the sine at a fixed radius.
    count = 2 if in_v else int(in_x)
    square = Dual(sine * sine, (-2 * sine * sine, 1)[:count])
    step, total = Dual(sign * inverse, (-sign * inverse,)[:count]), Dual(None)
    for row in reversed(fit.DEBYE):
        term = Dual(row[-1])
        for coefficient in reversed(row[:-1]):
            term = term.times_plus(square, coefficient)
        total = total.times_plus(step, term)
    factor = math.sqrt(math.pi**-sign / 2) * total.value * b.sqrt(inverse)
    rates = [b.like(0, x)] * 2
    if count:
        outward = total.slopes[0] / total.value - 0.5
        rates[0] = b.muladd(outward * cosine, inverse, sign * excess / x)
        if in_v:
            rates[1] = (outward + 2 * total.slopes[1] / total.value) * sine * inverse - sign * angle
    return [sign * (excess - v * angle), factor, *rates]


def _power_series(b: CodeBuilder, v: Value, x: Value, in_x: bool, in_v: bool) -> list[Value]:
    """For v above -1. Four terms at a time are summed as one fraction."""
    z, count = 0.25 * x * x, int(in_v)
    powers = [z, z * z, z * z * z, (z * z) * (z * z)]

    def flat(*parts: Dual) -> list[Value]:
        return [y for part in parts for y in part.flat(b, x, count)]

    with b.loop(1, 200, [b.like(0, x), *flat(Dual(0), Dual(1))], 4) as loop:
        moment, (total, term) = loop.carried[0], duals(loop.carried[1:], count)
        first = b.cast(loop.index, "float64")
        above, weighted, below = Dual(None), Dual(None), Dual(1)
        for j, power in enumerate(powers):
            k = first + j
            divisor = Dual((v + k) * k, (k,) * count)
            above, below = above.times_plus(divisor, power), below * divisor
            weighted = weighted.times_plus(divisor.value, power * k)
        share = term * below.inverse()
        total, term = above.times_plus(share, total), share * powers[-1]
        goes_on = term.value > _NEGLIGIBLE * (1 + total.value)
        loop.next(
            b.muladd(weighted.value, share.value, moment) if in_x else moment,
            *flat(total),
            *(b.select(goes_on, y, 0) for y in flat(term)),
            until=~b.any(goes_on),
        )
    moment, total = loop.results[0], next(duals(loop.results[1:], count))
    log_half, factor = b.math("log", x) - math.log(2), 1 + total.value
    exponent = b.select(v.eq(0), 0, v * log_half) - b.math("gammaln", v + 1) - x
    exponent += b.select(factor < 2, total.value - (factor - 1), 0)  # what the factor has lost
    rate = b.select(x.eq(0) & v.eq(0), 0, (v + 2 * moment / factor) / x - 1)
    in_order = (log_half - b.math("digamma", v + 1)) + total.slopes[0] / factor if in_v else x
    return [exponent, factor, rate if in_x else x, in_order]


def first_kind(b: CodeBuilder, wanted: Collection[str], v: Value, x: Value) -> dict[str, Value]:
    in_x, in_v = any(name.endswith("_dx") for name in wanted), "log_ive_dv" in wanted
    size, whole = abs(x), _is_whole(b, v)
    order = b.select(whole, abs(v), v)
    # A negative order adds a multiple of kv, which must be negligible.
    far = (b.muladd(v, v, x * x) >= _RADIUS**2) & ((order >= 0) | (size > _RADIUS - v))
    rare = ~far & (order <= -1)
    near = ~(far | rare)
    exponent, factor, rate, order_rate = either(
        b,
        far,
        lambda: _debye(b, b.select(far, abs(v), 1), b.select(far, size, _RADIUS), 1, in_x, in_v),
        lambda: _power_series(b, b.select(near, order, 1), b.select(near, size, 1), in_x, in_v),
    )

    def from_scipy(lanes: Value, otherwise: Value, step: int) -> Value:
        return by_lane(b, lanes, otherwise, _scipy_ive, (order + step, size))

    exponent, factor = b.select(rare, 0, exponent), from_scipy(rare, factor, 0)
    value = b.math("exp", exponent) * factor
    if in_x:
        ratio = from_scipy(rare, rate, 1) / factor
        rate = b.select(rare, ratio + order / size - b.select(size > 0, b.like(1, x), 0), rate)
    slope = value * rate
    if "ive_dx" in wanted:  # the value may have underflowed, or the rate overflowed
        tiny = (size < _TINY) & order.ne(0)
        mean = 0.5 * (from_scipy(tiny, slope, -1) + from_scipy(tiny, slope, 1))
        slope = b.select(tiny, mean - b.select(size > 0, value, 0), slope)
    negative, is_odd = x < 0, ~_is_whole(b, 0.5 * v)
    unscaled = _exp_times(b, exponent + size, factor)
    results = {
        "iv": b.select(negative & is_odd, -unscaled, unscaled),
        "ive": b.select(negative & is_odd, -value, value),
        "ive_dx": b.select(negative & ~is_odd, -slope, slope),
        "log_ive": b.select(negative & is_odd, math.nan, exponent + b.math("log", factor)),
        "log_ive_dx": b.select(negative, -rate, rate),
    }
    results = {name: b.select(negative & ~whole, math.nan, y) for name, y in results.items()}
    order_rate = b.select(far & (v < 0), -order_rate, order_rate)
    return results | {"log_ive_dv": b.select(negative | (v <= -1), math.nan, order_rate)}


def _exp_times(b: CodeBuilder, exponent: Value, factor: Value) -> Value:
    """Finite wherever the product is."""
    root = b.math("exp", 0.5 * exponent)
    return root * factor * root


def _scipy_ive(b: CodeBuilder, v: Value, x: Value) -> Value:
    return scipy_call(b, "ive", v, x)


def _is_whole(b: CodeBuilder, x: Value) -> Value:
    return b.unary("floor", x).eq(x) & (abs(x) < math.inf)


def _integral(b: CodeBuilder, idle: Value, v: Value, x: Value, in_v: bool) -> list[Value]:
    """kve is the integral over t > 0 of exp(-x (cosh(t) - 1)) cosh(v t).

    The trapezoidal rule errs by the integrand's transform at 2 pi over the step. The step is the
    longest that keeps this below 1e-16, by Stirling's formula at x = 0 and a bell curve at v = 0.
    """
    v, x = b.select(idle, 1, v), b.select(idle, _RADIUS, x)
    radius = b.sqrt(b.muladd(v, v, x * x))
    growth = b.math("exp", 2 * math.pi / b.sqrt(b.muladd(radius, 82, 780)))
    step, decay = b.math("log", growth), 1 / growth  # the step that the rounded factor stands for
    damping = b.math("expm1", -2 * v * step)
    zero, half, one = (b.like(number, x) for number in (0, 0.5, 1))
    with b.loop(1, 10_000, [~idle, one, zero, zero, half, half, zero]) as loop:
        active, total, moment, in_order, rising, falling, mirror = loop.carried
        t, rising, falling = step * b.cast(loop.index, "float64"), rising * growth, falling * decay
        mirror = b.muladd(mirror, damping, mirror + damping)  # expm1(-2 v t)
        bend = x * ((rising + falling) - 1)
        height = b.select(active, b.math("exp", b.greater(-100, b.muladd(v, t, -bend))), 0)
        term = height * (2 + mirror)
        total, moment = total + term, b.select(active, b.muladd(term, bend, moment), moment)
        active &= term * (1 + bend) > _NEGLIGIBLE * total
        in_order = b.muladd(height * t, -mirror, in_order) if in_v else in_order
        loop.next(active, total, moment, in_order, rising, falling, mirror, until=~b.any(active))
    _, total, moment, in_order, *_ = loop.results
    return [zero, 0.5 * step * total, -(moment / total) / x, in_order / total]


def _leading_term(b: CodeBuilder, v: Value, x: Value) -> list[Value]:
    log_ratio = math.log(2) - b.math("log", x)
    exponent = b.select(v > 0, v * log_ratio, 0) + b.math("gammaln", v) - math.log(2) + x
    rate = b.select(x.eq(0), -math.inf, 1 - v / x)
    return [exponent, b.like(1, x), rate, b.select(v > 0, log_ratio + b.math("digamma", v), 0)]


def second_kind(b: CodeBuilder, wanted: Collection[str], v: Value, x: Value) -> dict[str, Value]:
    in_x, in_v = "log_kve_dx" in wanted, "log_kve_dv" in wanted
    order, size = abs(v), abs(x)
    far = b.muladd(v, v, x * x) >= _RADIUS**2
    tiny = ((size < _TINY) & (order >= 1)) | (size < 1e-304)  # from there on, cosh(t) overflows
    exponent, factor, rate, order_rate = either(
        b,
        far,
        lambda: _debye(b, b.select(far, order, 1), b.select(far, size, _RADIUS), -1, in_x, in_v),
        lambda: either(
            b,
            tiny,
            partial(_leading_term, b, order, size),
            partial(_integral, b, far | tiny, order, size, in_v),
        ),
    )
    results = {
        "kv": _exp_times(b, exponent - size, factor),
        "kve": b.math("exp", exponent) * factor,
        "log_kve": exponent + b.math("log", factor),
        "log_kve_dx": rate,
        "log_kve_dv": b.select(v < 0, -order_rate, order_rate),
    }
    return {name: b.select((x >= 0) & v.eq(v), y, math.nan) for name, y in results.items()}
