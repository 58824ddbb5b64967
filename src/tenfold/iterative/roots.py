"""Roots of one equation, and of systems.

Each method evaluates its equations in one place in its loop, so that its graph stays small. None
takes a small step alone as proof of a root: a slope that is infinite, a secant through a far point
and a pole all give small steps too.
"""

from __future__ import annotations

from math import inf, nan
from typing import Any, NamedTuple

from tenfold.graph.nodes import Variable
from tenfold.iterative.building import (
    FALSE,
    Found,
    Function,
    chosen,
    epsilon,
    inner,
    is_finite,
    iterate,
    like,
)
from tenfold.ops.linalg.general import Solve
from tenfold.ops.views import filled
from tenfold.tensor import clip, eq, maximum, minimum, sqrt, switch


class Tolerance(NamedTuple):
    """How near to the solution a scalar must come, and in how many iterations."""

    absolute: float
    relative: float
    iterations: int

    def at(self, x: Variable) -> Variable:
        return self.absolute + max(self.relative, 4 * epsilon(x)) * abs(x)


def newton(function: Function, start: Variable, tolerance: Tolerance) -> Found:
    """Newton's method, or Halley's if `function` gives a second derivative after the first."""

    def step(x: Variable, _: Variable) -> Any:
        value, slope, *curvature = function(x)
        change = value / slope
        if curvature:
            bend = 0.5 * change * curvature[0] / slope
            change = switch(abs(bend) < 1, change / (1 - bend), change)
        exact = eq(value, 0)
        converged = exact | (abs(change) <= tolerance.at(x)) & is_finite(slope)
        return switch(exact, x, x - change), converged, converged | ~is_finite(change)

    solution, converged = iterate(tolerance.iterations, step, start, FALSE)
    return solution, converged


def secant(function: Function, start: Variable, second: Any, tolerance: Tolerance) -> Found:
    """The secant method, from `start` and the point `second` or else one beside it."""

    def beside(x: Variable) -> Variable:
        return x * (1 + 1e-4) + switch(x >= 0, like(x, 1e-4), like(x, -1e-4))

    def step(x: Variable, last: Variable, last_value: Variable, _: Variable) -> Any:
        (value,) = function(x)
        rise, exact = value - last_value, eq(value, 0)
        change = switch(exact, 0, value * ((x - last) / rise))
        small = (abs(change) <= tolerance.at(x)) & is_finite(rise)
        local = abs(x - last) <= maximum(1e-3 * (1 + abs(x)), 100 * tolerance.at(x))
        converged = exact | small & local
        new = switch(small & ~converged, beside(x), x - change)
        return new, x, value, converged, converged | ~is_finite(new)

    (first,) = function(start)
    other = beside(start) if second is None else like(start, second)
    solution, *_, converged = iterate(tolerance.iterations, step, other, start, first, FALSE)
    return switch(eq(first, 0), start, solution), converged | eq(first, 0)


def bracketed(function: Function, ends: Variable, tolerance: Tolerance, bisect: bool) -> Found:
    """Bisection, or Chandrupatla's method: inverse quadratic steps wherever they are safe.

    `a` is the newest point, `b` the other end of the bracket, and `c` the end that `a` replaced.
    """

    def best(a: Variable, fa: Variable, b: Variable, fb: Variable) -> list[Variable]:
        return chosen(abs(fa) < abs(fb), (a, abs(fa)), (b, abs(fb)))

    def step(a: Any, fa: Any, b: Any, fb: Any, share: Any, peak: Any, _: Any) -> Any:
        x = a + share * (b - a)
        (value,) = function(x)
        c, fc, b, fb = chosen(eq(value < 0, fa < 0), (a, fa, b, fb), (b, fb, a, fa))
        a, fa = x, value
        root, residual = best(a, fa, b, fb)
        margin = 0.5 * tolerance.at(root) / abs(b - a)
        converged = (margin >= 0.5) | eq(residual, 0)
        share = like(x, 0.5)
        if not bisect:
            place, level = (a - b) / (c - b), (fa - fb) / (fc - fb)
            safe = (level * level < place) & ((1 - level) * (1 - level) < 1 - place)
            toward_b = fa / (fb - fa) * (fc / (fb - fc))
            toward_c = fa / (fc - fa) * (fb / (fc - fb))
            interpolated = clip(toward_b + (c - a) / (b - a) * toward_c, margin, 1 - margin)
            share = switch(safe, interpolated, share)
        defined = eq(value, value)
        return (
            a,
            fa,
            b,
            fb,
            share,
            maximum(peak, residual),
            converged & defined,
            converged | ~defined,
        )

    a, b = ends[0], ends[1]
    (fa,), (fb,) = function(a), function(b)
    start, residual = best(a, fa, b, fb)
    valid, highest = (fa < 0) & (fb > 0) | (fa > 0) & (fb < 0), maximum(abs(fa), abs(fb))
    at_an_end = eq(residual, 0)
    a, fa, b, fb, _, peak, converged = iterate(
        tolerance.iterations, step, a, fa, b, fb, like(a, 0.5), residual, FALSE
    )
    root, residual = best(a, fa, b, fb)
    pole = (residual >= peak) & (residual > highest)
    return switch(at_an_end, start, root), at_an_end | valid & converged & ~pole


def dogleg(function: Function, start: Variable, xtol: float, limit: Any, factor: float) -> Found:
    """Powell's trust-region method. `function` gives the equations and their exact Jacobian.

    Lengths are measured in `scale`, the largest norm that each column of the Jacobian has had.
    """
    (n,), rounding = start.lengths, epsilon(start)

    def step(trial: Any, *states: Any) -> Any:
        x, values, slopes, misfit, scale, radius, length, promised, _ = states
        new_values, new_slopes = function(trial)
        new_misfit = inner(new_values, new_values)
        gain = (misfit - new_misfit) / promised
        exact = eq(new_values, 0).all()
        accepted = exact | (gain > 1e-4) & is_finite(new_slopes)
        x, values, slopes, misfit = chosen(
            accepted, (trial, new_values, new_slopes, new_misfit), (x, values, slopes, misfit)
        )
        scale = maximum(scale, sqrt((slopes * slopes).sum(0)))
        scale = switch(scale > 0, scale, 1)
        size = _norm(scale * x)
        widened = switch(gain > 0.5, maximum(radius, 2 * length), radius)
        radius = switch(accepted & (gain > 0.1), widened, 0.5 * length)
        radius = switch(radius < inf, radius, factor * switch(size > 0, size, 1))

        full = -Solve()(slopes, values[:, None])[:, 0]
        move = _dogleg_step(slopes / scale, values, scale * full, radius)
        left = values + slopes @ (move / scale)
        near = (_norm(scale * full) <= xtol * size) | (abs(full) <= rounding).all()
        # Where rounding hides any further gain, half the digits are enough.
        near |= ~accepted & (abs(full) <= rounding**0.5 * (1 + abs(x))).all()
        converged, length = exact | near, _norm(move)
        trial = switch(exact, x, x + switch(near, full, move / scale))
        stop = converged | ~(length > rounding * size)
        promised = maximum(misfit - inner(left, left), 0)
        return trial, x, values, slopes, misfit, scale, radius, length, promised, converged, stop

    def unknown(*lengths: Any) -> Variable:
        return filled(lengths, nan, start.dtype)

    infinite, zero = like(start, inf), like(start, 0)
    known = start, unknown(n), unknown(n, n), infinite, filled([n], 0, start.dtype)
    solution, *_, converged = iterate(limit, step, start, *known, infinite, zero, zero, FALSE)
    return solution, converged


def _dogleg_step(slopes: Variable, values: Variable, full: Variable, radius: Variable) -> Variable:
    """The farthest point within `radius`, on the path by steepest descent to Newton's `full`."""
    downhill = -(values @ slopes)
    steepness = _norm(downhill)
    direction = downhill / steepness
    image = slopes @ direction
    reach = minimum(steepness / inner(image, image), radius)
    corner = reach * direction
    onward = full - corner
    onward = onward / _norm(onward)
    along = inner(corner, onward)
    bent = corner + (sqrt(along * along + (radius - reach) * (radius + reach)) - along) * onward
    short = switch((reach < radius) & is_finite(bent), bent, corner)
    result: Variable = switch(_norm(full) <= radius, full, short)
    return result


def _norm(x: Variable) -> Variable:
    result: Variable = sqrt(inner(x, x))
    return result
