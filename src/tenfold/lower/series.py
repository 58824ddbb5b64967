"""The derivatives of hyp2f1 in its shape parameters, and polygamma: float64 scalars.

The formulas and the limits are those of `ops.special_series`. Here a dual number carries each
value with its derivative through the series.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math import define
from tenfold.ir.math.external import scipy_call
from tenfold.ops.special_formula import Dual
from tenfold.ops.special_series import MOST_TERMS


def hyp2f1_slope(
    b: CodeBuilder, p: Value, q: Value, c: Value, z: Value, direction: tuple[int, int]
) -> Value:
    """The derivative of hyp2f1(p, q, c, z) along `direction` in (p, c)."""
    dp, dc = direction
    pole = (c <= 0) & b.unary("floor", c).eq(c)
    valid = (abs(p + q + c + z) < math.inf) & ~pole & ((z < 1) | (z.eq(1) & (c > p + q)))
    with b.when(valid, [b.like(math.nan, z)]) as branch:
        with b.when(z.eq(1)) as side:
            rate = b.math("digamma", c - p) - b.math("digamma", c - p - q)
            if dc:
                rate = b.math("digamma", c) - b.math("digamma", c - q) - rate
            side.give(scipy_call(b, "hyp2f1", p, q, c, z) * rate)
            side.otherwise()
            top, bottom, negative = Dual(p, b.like(dp, p)), Dual(c, b.like(dc, c)), z < 0
            top, w = _select(b, negative, bottom + -top, top), b.select(negative, z / (z - 1), z)
            factor = b.call("pow", [b.greater(1 - z, 1), -q], "float64")

            def ratio(n: Value) -> Dual:
                return (top + n) * (bottom + n).inverse() * ((q + n) * w / (n + 1))

            side.give(factor * _series(b, ratio, -b.lesser(top.value, b.lesser(q, c))).slope)
        branch.give(side.results[0])
    return branch.results[0]


def polygamma(b: CodeBuilder, order: Value, x: Value) -> Value:
    with b.when((order > 0) & b.unary("floor", order).eq(order)) as branch:
        power = order + 1
        sign = b.select(b.unary("floor", power * 0.5).eq(power * 0.5), b.like(1, x), -1)
        fraction = x - b.unary("floor", x)
        total = b.math("hurwitz_sum", power, b.select(x < 0, fraction, x))
        with b.when(x < 0, [total]) as negative:
            below = b.math("hurwitz_sum", power, 1 - fraction) - b.math("hurwitz_sum", power, 1 - x)
            negative.give(total + sign * below)
        branch.give(sign * b.call("tgamma", [power], "float64") * negative.results[0])
        branch.otherwise()
        branch.give(b.select(order.eq(0), b.math("digamma", x), math.nan))
    return branch.results[0]


def hurwitz_sum(b: CodeBuilder, s: Value, x: Value) -> Value:
    """The sum of (x + k)^-s over k from 0: term by term, and then by Euler and Maclaurin."""
    with b.loop(0, 200, [b.like(0, x), x, b.like(0, x)]) as loop:  # past 170, s! overflows anyway
        total, at, _ = loop.carried
        term = b.call("pow", [at, -s], "float64")
        far = ~(at < s + 20)
        loop.next(b.select(far, total, total + term), b.select(far, at, at + 1), term, until=far)
    total, at, term = loop.results
    rest, inverse_square = b.like(0, x), 1 / (at * at)
    for k, weight in reversed(list(enumerate(_bernoulli_weights(10)))):
        rest = b.fma(rest, (s + (2 * k + 1)) * (s + (2 * k + 2)) * inverse_square, weight)
    integral = b.call("pow", [at, 1 - s], "float64") / (s - 1)
    return total + (integral + term * (0.5 + rest * s / at))


def _bernoulli_weights(count: int) -> list[float]:
    """B(2k) / (2k)! for k from 1: the even coefficients of t / (exp(t) - 1)."""
    found = [Fraction(1)]
    for n in range(1, 2 * count + 1):
        found.append(-sum((c / math.factorial(n + 1 - k) for k, c in enumerate(found)), Fraction()))
    return [float(c) for c in found[2::2]]


def _one(b: CodeBuilder) -> Dual:
    return Dual(b.constant(1, "float64"), b.constant(0, "float64"))


def _select(b: CodeBuilder, condition: Value, x: Dual, y: Dual) -> Dual:
    return Dual(b.select(condition, x.value, y.value), b.select(condition, x.slope, y.slope))


def _iterated(
    b: CodeBuilder, start: int, state: list[Dual], step: Callable[..., tuple[list[Dual], Value]]
) -> Dual:
    """The first of `state`, once `step(n, *state)` says that it has settled; or else NaN."""
    parts = [part for x in state for part in (x.value, x.slope)]
    with b.loop(start, MOST_TERMS, [b.constant(False, "bool"), *parts]) as loop:
        carried = map(Dual, loop.carried[1::2], loop.carried[2::2])
        state, settled = step(b.cast(loop.index, "float64"), *carried)
        loop.next(settled, *[part for x in state for part in (x.value, x.slope)], until=settled)
    settled, value, slope, *_ = loop.results
    return Dual(value, b.select(settled, slope, math.nan))


def _series(b: CodeBuilder, ratio: Callable[[Value], Dual], least: Value) -> Dual:
    """1 + r(0) + r(0) r(1) + ..., of at least `least` terms."""

    def step(n: Value, total: Dual, term: Dual) -> tuple[list[Dual], Value]:
        term *= ratio(n)
        total += term
        return [total, term], term.leaves(total) & (n > least)

    return _iterated(b, 0, [_one(b), _one(b)], step)


define("polygamma", polygamma)
define("hurwitz_sum", hurwitz_sum)  # no op: polygamma calls it
define("hyp2f1_da", partial(hyp2f1_slope, direction=(1, 0)))
define("hyp2f1_dc", partial(hyp2f1_slope, direction=(0, 1)))
