"""The minimum of a function of a vector, from its values alone: Nelder and Mead's method.

A simplex can collapse away from any minimum. So it is rebuilt around its best point each time that
it has, and the search has converged only once that gains nothing. NaN counts as too high.
"""

from __future__ import annotations

from math import inf
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.iterative.building import (
    FALSE,
    Found,
    Function,
    chosen,
    epsilon,
    fold,
    is_finite,
    iterate,
    like,
    when,
)
from tenfold.iterative.minima import Bounds, Stopping
from tenfold.ops.elementwise import cast
from tenfold.ops.join import join
from tenfold.ops.linalg.common import identity
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.views import filled
from tenfold.tensor import clip, maximum, minimum, switch

_FIRST_EDGE = 0.05  # of the simplex, relative to the larger of 1 and the coordinate


def nelder_mead(objective: Function, start: Variable, bounds: Bounds, stopping: Stopping) -> Found:
    """The moves shrink with the dimension, as Gao and Han propose."""
    (n,), rounding = start.lengths, epsilon(start)
    count = cast(length_variable(n), start.dtype)
    share = 1 / maximum(count, 2)

    def inside(x: Variable) -> Variable:
        return x if bounds is None else clip(x, *bounds)

    def height(x: Variable) -> Variable:
        (value,) = objective(x)
        return switch(value < inf, value, inf)  # type: ignore[no-any-return]

    def around(x: Variable) -> Variable:
        edges = _FIRST_EDGE * maximum(abs(x), 1)
        if bounds is not None:
            edges = switch(bounds[1] - x < x - bounds[0], -edges, edges)
        return join([x[None], inside(x + edges * identity(n, x.dtype))])

    def step(points: Any, values: Any, stale: Any, record: Any, _: Any) -> Any:
        def measure(values: Variable, point: Variable, k: Variable) -> Any:
            return (values[k].set(height(point)),)

        (values,) = when(stale, lambda old: fold(measure, [old], [points, iota(n + 1)]), values)
        top, lowest, highest = values.argmax(), values.min(), values.max()
        best, second = points[values.argmin()], values[top].set(-inf).max()
        xtol = rounding**0.5 * (1 + abs(best)) if stopping.xtol is None else stopping.xtol
        ftol = rounding**0.75 * (1 + abs(lowest)) if stopping.ftol is None else stopping.ftol
        spread = abs(points - best)
        collapsed = (spread <= xtol).all() & (highest - lowest <= ftol)
        collapsed |= (spread <= 8 * rounding * abs(best)).all()
        converged = collapsed & (record - lowest <= ftol)

        centre = (points.sum(0) - points[top]) / count
        away = centre - points[top]
        mirrored = inside(centre + away)
        at_mirrored = height(mirrored)
        inward = switch(at_mirrored < highest, 0.75 - 0.5 * share, 0.5 * share - 0.75)
        other = inside(centre + switch(at_mirrored < lowest, 1 + 2 * share, inward) * away)
        enough = (lowest <= at_mirrored) & (at_mirrored < second)
        (at_other,) = when(~enough, lambda _: [height(other)], at_mirrored)
        better = at_other < minimum(at_mirrored, highest)
        point, value = chosen(better, (other, at_other), (mirrored, at_mirrored))
        moved = better | (at_mirrored < second)
        points = switch(moved, points[top].set(point), best + (1 - share) * (points - best))
        points, record = chosen(collapsed, (around(best), lowest), (points, record))
        stop = converged | ~is_finite(lowest)
        return points, values[top].set(value), collapsed | ~moved, record, converged, stop

    initial = around(inside(start)), filled([n + 1], inf, start.dtype), ~FALSE, like(start, inf)
    points, _, _, record, converged = iterate(stopping.iterations, step, *initial, FALSE)
    return points[0], converged & is_finite(record)
