"""The incomplete gamma and beta functions, their logarithms and their derivatives, in vectors.

Each lane computes the tail on its own side of the mean, as a closed form over a continued fraction.
The logarithm and its slopes then need no exponential, so they outlast any underflow. The other tail
is the complement. SciPy gives that in the few lanes where it would cancel, where the fraction would
take thousands of steps, and outside the domain.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.coefficients import LOG_UNIT, STIRLING
from tenfold.ir.math.dual import Dual, fraction
from tenfold.ir.math.external import scipy_call
from tenfold.ir.math.support import by_lane, either, mended, polynomial

_STIRLING_FROM = 8
_NEARLY_ALL = 0.98  # a tail beyond which its complement would lose two digits
# A variance from which SciPy's expansion is the quicker, within so many deviations of the mean.
_WIDE, _CENTRE = 1e5, 2.5


class Tail(NamedTuple):
    """The tail whose fraction converges, in the lanes that are inside the domain.

    Attributes:
        log_kernel: That of the tail times `divisor`, which is the density times x, or x (1 - x).
        rates: The slopes of the tail's logarithm in the shapes, if they are wanted.
    """

    log_kernel: Value
    divisor: Value
    rates: Sequence[Value]


class Lanes(NamedTuple):
    """Which tail each lane computes, and how.

    Attributes:
        upper: The tail is the upper one.
        empty: It is 0, at an end of the domain.
        inside: Every operand is inside its domain.
        slow: Inside, but near the mean of a huge shape.
    """

    upper: Value
    empty: Value
    inside: Value
    slow: Value


def members(name: str, shapes: str) -> tuple[str, ...]:
    """The ops that one fraction serves."""
    slopes = [f"_d{shape}" for shape in shapes]
    logs = [f"log_{name}{side}{end}" for side in ("", "c") for end in ("", *slopes, "_dx")]
    return (name, f"{name}c", *(name + slope for slope in slopes), *logs)


def gamma_tails(b: CodeBuilder, wanted: Collection[str], a: Value, x: Value) -> dict[str, Value]:
    inside = (a > 0) & (a < math.inf) & (x > 0) & (x < math.inf)
    at_zero = (a > 0) & (x.eq(0) | (a.eq(math.inf) & (x > 0) & (x < math.inf)))
    empty = at_zero | (x.eq(math.inf) & (a > 0) & (a < math.inf))
    upper = ~at_zero & (~inside | _is_upper_gamma(b, a, x))
    slow = inside & _is_slow(b, a, x - a)
    sloped = any(name.endswith("_da") for name in wanted)
    plain = inside if sloped else inside & ~slow
    a_in, x_in = b.select(inside, a, 1), b.select(inside, x, 1)
    core = "gamma_fraction" + "_sloped" * sloped
    log_kernel, divisor, log_x, *rates = b.math_results(core, 3 + sloped, ~plain, a_in, x_in)
    at_end = b.select(x.eq(0), _density_at_zero(b, a, 1), 0)
    density = b.select(empty, at_end, b.math("exp", log_kernel - log_x))
    lanes, tail = Lanes(upper, empty, inside, slow), Tail(log_kernel, divisor, rates)
    return _both_tails(b, wanted, "gammainc", (a, x), lanes, tail, x, density)


def _is_upper_gamma(b: CodeBuilder, a: Value, x: Value) -> Value:
    """The upper fraction is slow for a small x, so the lower one reaches past the mean."""
    return x - a > 1 + b.lesser(1, a)


def _is_slow(b: CodeBuilder, variance: Value, gap: Value) -> Value:
    return (variance > _WIDE) & (gap * gap < _CENTRE**2 * variance)


def _density_at_zero(b: CodeBuilder, power: Value, at_one: Value | float) -> Value:
    return b.select(power < 1, math.inf, b.select(power > 1, 0, b.like(at_one, power)))


def gamma_fraction(b: CodeBuilder, idle: Value, a: Value, x: Value, sloped: bool) -> list[Value]:
    """The kernel's logarithm, the divisor, log(x), and the rate.

    Above the mean the fraction is Legendre's. Below, it is that of the shape a + 1, since a tiny
    shape's own would cancel. Its terms are n x over a + 1 - x + n.
    """
    upper, unit = _is_upper_gamma(b, a, x), 1 / (1 + b.greater(a, x))
    sign = b.select(upper, -unit, unit)
    first = Dual(b.muladd(a - x, sign, unit), (sign,) * sloped)
    rise, fall = b.select(upper, 2 * unit, unit), b.select(upper, b.like(1, x), 0)
    start = b.select(upper, a, x)

    def link(n: Value, kept: Sequence[Value]) -> tuple[Dual, Dual, Sequence[Value]]:
        top = Dual(b.muladd(-fall, n, start) * unit, (fall * unit,) * sloped) * (n * unit)
        return top, Dual(b.muladd(rise, n, first.value), first.slopes), ()

    log_x = b.math("log", x)
    log_kernel = b.math("log_kernel", a, x, log_x, x - a)
    total = fraction(b, first, link, idle, stride=4)
    part = x * unit
    divisor = b.select(upper, total.value, a * total.value) / b.select(
        upper, unit, total.value + part
    )
    if not sloped:
        return [log_kernel, divisor, log_x]
    rate = total.slopes[0] / total.value * b.select(upper, 1, part / (total.value + part))
    rate = (log_x - b.math("digamma", b.select(upper, a, a + 1))) - rate
    return [log_kernel, divisor, log_x, rate]


def log_kernel(b: CodeBuilder, a: Value, x: Value, log_x: Value, gap: Value) -> Value:
    """log(x**a exp(-x) / gamma(a)), where `gap` is x - a. For a large a its parts would cancel."""

    def large() -> list[Value]:
        log_a, inverse = b.math("log", a), 1 / a
        ratio, t = x * inverse, gap * inverse
        s = t / (2 + t)
        near = gap * (s * s * polynomial(b, LOG_UNIT, s * s) / (2 + t) - s)  # a (log1p(t) - t)
        log_ratio = b.select(ratio > 1e-300, b.math("log", ratio), log_x - log_a)
        deficit = b.select(abs(s) < 1 / 3, near, b.muladd(a, log_ratio, -gap))
        rest = inverse * polynomial(b, STIRLING, inverse * inverse)
        return [deficit + (0.5 * (log_a - math.log(2 * math.pi)) - rest)]

    def small() -> list[Value]:
        return [b.muladd(a, log_x, -x) - b.math("gammaln", a)]

    return either(b, a < _STIRLING_FROM, small, large)[0]


def beta_tails(
    b: CodeBuilder, wanted: Collection[str], p: Value, q: Value, x: Value
) -> dict[str, Value]:
    valid, y = (p > 0) & (q > 0) & (p + q < math.inf), 1 - x
    inside, empty = valid & (x > 0) & (x < 1), valid & (x.eq(0) | x.eq(1))
    upper = ~(inside | empty) | _is_upper_beta(p, q, x)
    slow = inside & _is_slow(b, p * (q / (p + q)), q * x - p * y)
    sloped = any(name.endswith(("_da", "_db")) for name in wanted)
    plain = inside if sloped else inside & ~slow
    operands = b.select(inside, p, 1), b.select(inside, q, 1), b.select(inside, x, 0.5)
    core = "beta_fraction" + "_sloped" * sloped
    log_kernel, divisor, log_xy, *rates = b.math_results(core, 3 + 2 * sloped, ~plain, *operands)
    at_end = _density_at_zero(b, b.select(upper, q, p), b.select(upper, p, q))
    density = b.select(empty, at_end, b.math("exp", log_kernel - log_xy))
    lanes, tail = Lanes(upper, empty, inside, slow), Tail(log_kernel, divisor, rates)
    return _both_tails(b, wanted, "betainc", (p, q, x), lanes, tail, x * y, density)


def _is_upper_beta(p: Value, q: Value, x: Value) -> Value:
    return x * (q + 1) > (1 - x) * (p + 1)


def beta_fraction(
    b: CodeBuilder, idle: Value, a: Value, c: Value, x: Value, sloped: bool
) -> list[Value]:
    """The kernel's logarithm, the divisor, log(x (1 - x)), and the rates in the shapes a and c."""
    y, upper = 1 - x, _is_upper_beta(a, c, x)
    log_x, log_y = b.math("log", x), b.math("log1p", -x)
    right, left = c * x, a * y
    lost = b.fma(c, x, -right) - b.fma(a, y, -left) - a * ((1 - y) - x)
    gap = (right - left) + b.select(abs(lost) < math.inf, lost, 0)  # (a + c) x - a
    log_kernel = _log_beta_kernel(b, (a, x, log_x, gap), (c, y, log_y, -gap))

    def swapped(first: Value, second: Value) -> tuple[Value, Value]:
        return b.select(upper, second, first), b.select(upper, first, second)

    (p, q), (u, v), (log_u, log_v) = swapped(a, c), swapped(x, y), swapped(log_x, log_y)
    unit = 1 / b.muladd(p, v, 2)
    total = _lower_beta(b, idle, p, q, u, v, b.select(upper, gap, -gap), unit, sloped)
    results = [log_kernel, total.value / unit * (p / (p + 1)), log_x + log_y]
    if not sloped:
        return results
    whole, inverse = b.math("digamma", p + q), 1 / total.value
    in_p = b.math("digamma_gap", p + 1, q - 1, whole) + log_u - total.slopes[0] * inverse
    in_q = b.math("digamma_gap", q, p, whole) + log_v - total.slopes[1] * inverse
    return [*results, *swapped(in_p, in_q)]


def _log_beta_kernel(b: CodeBuilder, left: Sequence[Value], right: Sequence[Value]) -> Value:
    """log(x**a y**c / beta(a, c)). Each side has its shape, x or y, its logarithm, and the gap."""
    total = left[0] + right[0]

    def small() -> list[Value]:
        sides = [b.muladd(a, log_x, -b.math("gammaln", a)) for a, _, log_x, _ in (left, right)]
        return [sides[0] + sides[1] + b.math("gammaln", total)]

    def large() -> list[Value]:
        log_total = b.math("log", total)
        sides = [
            b.math("log_kernel", a, total * x, log_total + log_x, gap)
            for a, x, log_x, gap in (left, right)
        ]
        return [sides[0] + sides[1] - b.math("log_kernel", total, total, log_total, 0)]

    return either(b, total < 2 * _STIRLING_FROM, small, large)[0]


def _lower_beta(
    b: CodeBuilder,
    idle: Value,
    p: Value,
    q: Value,
    u: Value,
    v: Value,
    gap: Value,
    unit: Value,
    sloped: bool,
) -> Dual:
    """DiDonato and Morris's fraction, which loses nothing where u is near 1.

    It is divided by p, and multiplied by the constants p + 1 and `unit`. `gap` is p v - q u.
    """

    def dual(value: Value, in_p: Value | int | None, in_q: Value | int | None) -> Dual:
        return Dual(value, (in_p, in_q) * sloped)

    start, reach = dual(gap + 1, v, -u) * unit, u * unit

    def link(n: Value, kept: Sequence[Value]) -> tuple[Dual, Dual, Sequence[Value]]:
        is_first = n.eq(1)
        later = b.select(is_first, 0, b.like(1, n))
        factor = dual(b.select(is_first, p + 1, p + (n - 1)), later, None)
        inverse = dual(p, 1, None).inverse(kept[0])  # of p + 2 n - 1
        following = dual(p + (2 * n + 1), 1, None).inverse()
        rest = dual(q - n, None, 1) * (reach * n)
        top = factor * inverse * (dual((p + q) + (n - 1), 1, 1) * inverse * reach) * rest
        # The plain slope of this quotient would cancel for a large p.
        share = dual((p + n) * following.value, following.value * following.value * (n + 1), None)
        bottom = share.times_plus(start + (1 + v) * unit * n, rest.times_plus(inverse, unit * n))
        return top, bottom, [following.value]

    inverse = 1 / (p + 1)
    first = start * dual(b.like(1, p), -inverse, None)
    return fraction(b, first, link, idle, stride=2, kept=[inverse])


def digamma_gap(b: CodeBuilder, z: Value, step: Value, at_end: Value) -> Value:
    """digamma(z + step) - digamma(z), given the first. A short step is integrated instead."""

    def integral() -> Value:
        middle, reach = b.muladd(step, 0.5, z + 1), step * math.sqrt(0.15)
        ends = b.math("tri_gamma", middle - reach) + b.math("tri_gamma", middle + reach)
        mean = (5 * ends + 8 * b.math("tri_gamma", middle)) * (1 / 18)  # Gauss's rule
        return b.muladd(step, mean, step / z / (z + step))

    return mended(b, abs(step) < z * (1 / 64), at_end - b.math("digamma", z), integral)


def _both_tails(
    b: CodeBuilder,
    wanted: Collection[str],
    name: str,
    operands: Sequence[Value],
    lanes: Lanes,
    tail: Tail,
    width: Value,
    density: Value,
) -> dict[str, Value]:
    """Every member. `width` is the kernel over the density. At an empty tail, its slopes are 0."""
    upper, empty, inside, slow = lanes
    valid = inside | empty
    own = b.select(empty, 0, b.math("exp", tail.log_kernel) / tail.divisor)
    rare = ~valid | slow | (own > _NEARLY_ALL)
    parts = {"own": own, "other": 1 - own}
    if any(member.startswith("log_") for member in wanted):
        parts["hazard"] = b.select(empty, 0, tail.divisor / width)
        logarithm = tail.log_kernel - b.math("log", tail.divisor)
        parts["log_own"] = b.select(empty, -math.inf, logarithm)
        parts["log_other"] = b.math("log1p", -own)
    density = b.select(valid, density, 0)  # a shape of 0 may have a limit, which is flat
    with b.when(b.any(rare), list(parts.values())) as branch:
        other = parts["other"]
        for chosen, function in ((upper, name), (~upper, f"{name}c")):
            other = by_lane(b, rare & chosen, other, _calling(function), operands)
        fixed = {"own": 1 - other, "other": other, "hazard": density / (1 - other)}
        fixed |= {"log_own": b.math("log1p", -other), "log_other": b.math("log", other)}
        branch.give(*(b.select(rare, fixed[key], x) for key, x in parts.items()))
    parts = dict(zip(parts, branch.results))
    own, other = parts["own"], parts["other"]

    results = {name: b.select(upper, other, own), f"{name}c": b.select(upper, own, other)}
    outside = b.select(empty, b.like(0, own), math.nan)
    rates = dict(zip("ab", (b.select(inside, rate, outside) for rate in tail.rates)))
    for shape, rate in rates.items():
        results[f"{name}_d{shape}"] = b.select(upper, -own, own) * rate
    if "hazard" not in parts:
        return results
    inverse = 1 / other
    for stem, is_own, sign in ((f"log_{name}", ~upper, 1), (f"log_{name}c", upper, -1)):
        results[stem] = b.select(is_own, parts["log_own"], parts["log_other"])
        results[f"{stem}_dx"] = sign * b.select(is_own, parts["hazard"], density * inverse)
        for shape, rate in rates.items():
            results[f"{stem}_d{shape}"] = b.select(is_own, rate, -own * rate * inverse)
    return results


def _calling(name: str) -> Callable[..., Value]:
    return lambda b, *operands: scipy_call(b, name, *operands)
