"""The minimum of a function of one number, from its values alone. NaN counts as too high."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.iterative.building import FALSE, Found, Function, chosen, is_finite, iterate, like
from tenfold.iterative.roots import Tolerance
from tenfold.tensor import eq, maximum, minimum, neq, switch

_GOLDEN = (1 + 5**0.5) / 2
_SECTION = 2 - _GOLDEN
_MOST_WIDENINGS = 200  # each by the golden ratio, so 1e41 times the first interval


def downhill(function: Function, a: Any, b: Any, tolerance: Tolerance, golden: bool) -> Found:
    """Walk downhill from two points until the function rises, and search what that brackets."""

    def step(a: Any, b: Any, fb: Any, c: Any, _: Any) -> Any:
        (fc,) = function(c)
        risen = ~(fc <= fb)
        onward = chosen(risen, (a, b, fb, c), (b, c, fc, c + _GOLDEN * (c - b)))
        return *onward, risen, risen

    (fa,), (fb,) = function(a), function(b)
    a, b, fb = chosen((fa < fb) | neq(fb, fb), (b, a, fa), (a, b, fb))
    a, b, fb, c, risen = iterate(_MOST_WIDENINGS, step, a, b, fb, b + _GOLDEN * (b - a), FALSE)
    solution, _, converged = _brent(function, a, b, fb, c, tolerance, golden)
    return solution, converged & risen


def within(function: Function, points: Variable, tolerance: Tolerance, golden: bool) -> Found:
    """Search between the first and last of three points, of which the middle must be lowest."""
    a, b, c = points[0], points[1], points[2]
    (fa,), (fb,), (fc,) = function(a), function(b), function(c)
    solution, _, converged = _brent(function, a, b, fb, c, tolerance, golden)
    return solution, converged & ((b - a) * (c - b) > 0) & (fb < fa) & (fb < fc)


def bounded(function: Function, bounds: Variable, tolerance: Tolerance) -> Found:
    """Search an interval. A minimum at an end is exactly that end."""
    low, high = bounds[0], bounds[1]
    x = low + _SECTION * (high - low)
    x, value, converged = _brent(function, low, x, function(x)[0], high, tolerance, False)
    end = switch(x - low < high - x, low, high)
    at_end = (abs(x - end) <= 4 * tolerance.at(x)) & (function(end)[0] <= value)
    return switch(at_end, end, x), converged & (low <= high)


def _brent(
    function: Function, a: Any, x: Any, fx: Any, b: Any, tolerance: Tolerance, golden: bool
) -> tuple[Variable, Variable, Variable]:
    """Golden sections, and unless `golden` parabolas through the best points `x`, `w` and `v`."""

    def step(a: Any, b: Any, *states: Any) -> Any:
        x, fx, w, fw, v, fv, last, before_last, _ = states
        least, middle = tolerance.at(x), 0.5 * (a + b)
        span = switch(x < middle, b - x, a - x)
        move = _SECTION * span
        if not golden:
            r, q = (x - w) * (fx - fv), (x - v) * (fx - fw)
            jump = ((x - w) * r - (x - v) * q) / (2 * (q - r))
            trusted = (abs(before_last) > least) & (abs(jump) < 0.5 * abs(before_last))
            trusted &= (a < x + jump) & (x + jump < b)
            crowded = minimum(x + jump - a, b - x - jump) < 2 * least
            jump = switch(crowded, switch(x < middle, least, -least), jump)
            move, span = chosen(trusted, (jump, last), (move, span))
        u = x + switch(move < 0, minimum(move, -least), maximum(move, least))
        (fu,) = function(u)
        converged = abs(x - middle) <= 2 * least - 0.5 * (b - a)
        best = (fu <= fx) & ~converged
        second = (fu <= fw) | eq(w, x)
        third = (fu <= fv) | eq(v, x) | eq(v, w)
        wall = switch(best, x, u)
        a, b = chosen(eq(best, u >= x), (wall, b), (a, wall))
        v, fv = chosen(best | second, (w, fw), chosen(third, (u, fu), (v, fv)))
        w, fw = chosen(best, (x, fx), chosen(second, (u, fu), (w, fw)))
        x, fx = chosen(best, (u, fu), (x, fx))
        return a, b, x, fx, w, fw, v, fv, move, span, converged, converged | ~is_finite(u)

    ends, zero = (minimum(a, b), maximum(a, b)), like(x, 0)
    _, _, x, fx, *_, converged = iterate(
        tolerance.iterations, step, *ends, *[x, fx] * 3, zero, zero, FALSE
    )
    return x, fx, converged & is_finite(fx)
