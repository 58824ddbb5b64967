"""The minimum of a smooth function of a vector: descent along lines, within bounds if any.

A *model* of the curvature turns each gradient into a direction. Unless it is told to stop sooner,
the descent goes on until its steps are down to rounding, since the derivative of a minimum assumes
that the gradient is zero, and a sampler needs a density that does not jump.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple, Protocol

from tenfold.graph.nodes import Variable
from tenfold.iterative.building import (
    FALSE,
    Found,
    Function,
    chosen,
    epsilon,
    fold,
    inner,
    is_finite,
    iterate,
    like,
)
from tenfold.ops.join import join
from tenfold.ops.linalg.common import identity
from tenfold.ops.linalg.triangular import cholesky, solve_factored
from tenfold.ops.shape import iota
from tenfold.ops.views import filled
from tenfold.tensor import clip, eq, maximum, sqrt, switch

_USUAL_GTOL = 1e-5  # SciPy's: the largest gradient that counts as zero, unless one is given
_MOST_SHIFTS = 40  # of a Hessian that is not positive definite, each four times the last

Bounds = tuple[Variable, Variable] | None


class Stopping(NamedTuple):
    """The gradient, relative step and relative gain that are small enough, where they are given."""

    gtol: float | None
    xtol: float | None
    ftol: float | None
    iterations: Any
    line_steps: int


class Model(Protocol):
    def initial(self, gradient: Variable) -> Sequence[Variable]:
        """What it remembers at the start."""

    def divided(self, gradient: Variable, x: Variable, free: Any, *memory: Any) -> Variable:
        """The gradient over the curvature at `x`, of the elements that are `free` (None is all)."""

    def updated(self, step: Variable, change: Variable, *memory: Any) -> Sequence[Variable]:
        """What it remembers after a step, which changed the gradient by `change`."""


class DenseBfgs:
    """An inverse Hessian, which takes its scale from the first step."""

    def initial(self, gradient: Variable) -> Sequence[Variable]:
        return identity(gradient.lengths[0], gradient.dtype) * _unit_step(gradient), FALSE

    def divided(self, gradient: Variable, x: Variable, free: Any, *memory: Any) -> Variable:
        return memory[0] @ gradient  # type: ignore[no-any-return]

    def updated(self, step: Variable, change: Variable, *memory: Any) -> Sequence[Variable]:
        (old, scaled), curvature = memory, inner(step, change)
        size = curvature / inner(change, change)
        inverse = switch(scaled, old, identity(step.lengths[0], step.dtype) * size)
        image, unit = inverse @ change, step / curvature
        part = 0.5 * (curvature + inner(change, image)) * unit - image
        new = inverse + (part[:, None] * unit + unit[:, None] * part)
        return switch(curvature > 0, new, old), scaled | (curvature > 0)


class LimitedBfgs(NamedTuple):
    """The last `depth` steps and changes, newest first. Those not yet made have weight zero."""

    depth: int

    def initial(self, gradient: Variable) -> Sequence[Variable]:
        rows = filled([self.depth, *gradient.lengths], 0, gradient.dtype)
        return rows, rows, filled([self.depth], 0, gradient.dtype), _unit_step(gradient)

    def divided(self, gradient: Variable, x: Variable, free: Any, *memory: Any) -> Variable:
        steps, changes, weights, size = memory

        def remove(rest: Any, shares: Any, step: Any, change: Any, weight: Any, k: Any) -> Any:
            share = weight * inner(step, rest)
            return rest - share * change, shares[k].set(share)

        def restore(total: Any, step: Any, change: Any, weight: Any, share: Any) -> Any:
            return (total + (share - weight * inner(change, total)) * step,)

        rest, shares = fold(remove, [gradient, weights], [*memory[:3], iota(self.depth)])
        oldest_first = [rows[::-1] for rows in (steps, changes, weights, shares)]
        return fold(restore, [size * rest], oldest_first)[0]

    def updated(self, step: Variable, change: Variable, *memory: Any) -> Sequence[Variable]:
        curvature = inner(step, change)
        pairs = zip((step, change, 1 / curvature), memory)
        pushed = [join([new[None], old[:-1]]) for new, old in pairs]
        return chosen(curvature > 0, [*pushed, curvature / inner(change, change)], memory)


class Newton(NamedTuple):
    """The exact Hessian, with as much added to its diagonal as makes it positive definite."""

    hessian: Function

    def initial(self, gradient: Variable) -> Sequence[Variable]:
        return ()

    def divided(self, gradient: Variable, x: Variable, free: Any, *memory: Any) -> Variable:
        (matrix,), unit = self.hessian(x), identity(x.lengths[0], x.dtype)
        if free is not None:
            matrix = switch(free[:, None] & free, matrix, unit)
        largest = abs(matrix).max()
        least = switch(largest > 0, 1e-3 * largest, 1 / _unit_step(gradient))

        def attempt(shift: Variable, _: Variable) -> Any:
            result = solve_factored(cholesky(matrix + shift * unit), gradient[:, None])[:, 0]
            return maximum(4 * shift, least), result, is_finite(result)

        return iterate(_MOST_SHIFTS, attempt, like(x, 0), gradient)[1]

    def updated(self, step: Variable, change: Variable, *memory: Any) -> Sequence[Variable]:
        return ()


def _unit_step(gradient: Variable) -> Variable:
    length = sqrt(inner(gradient, gradient))
    return 1 / switch(length > 0, length, 1)  # type: ignore[no-any-return]


def held(x: Variable, push: Variable, bounds: tuple[Variable, Variable]) -> Variable:
    """Which elements lie on a bound that stops them from moving against `push`."""
    return (x <= bounds[0]) & (push > 0) | (x >= bounds[1]) & (push < 0)


def descend(
    objective: Function, model: Model, start: Variable, bounds: Bounds, stopping: Stopping
) -> Found:
    """A minimum of `objective`, which gives a value and its gradient."""
    rounding = epsilon(start)
    xtol = rounding ** (2 / 3) if stopping.xtol is None else stopping.xtol

    def steepness(x: Variable, gradient: Variable) -> Variable:
        return abs(gradient if bounds is None else switch(held(x, gradient, bounds), 0, gradient))

    def step(x: Any, value: Any, gradient: Any, _: Any, *memory: Any) -> Any:
        free = None if bounds is None else ~held(x, gradient, bounds)
        masked = partial(_masked, free)
        direction = masked(-model.divided(masked(gradient), x, free, *memory))
        if bounds is not None:
            direction = switch(held(x, -direction, bounds), 0, direction)
        old = x, value, gradient
        *new, moved = _line_search(objective, old, direction, bounds, stopping.line_steps)
        memory = tuple(model.updated(new[0] - x, masked(new[2] - gradient), *memory))
        last, (x, value, gradient) = value, chosen(moved, new, old)
        slopes, size = steepness(x, gradient), maximum(abs(value), 1)
        # A gradient that is rounding noise beside a large value is as small as it can be made.
        negligible = (slopes * maximum(abs(x), 1) <= rounding**0.5 * size).all()
        level = (slopes <= (stopping.gtol or _USUAL_GTOL)).all()
        short = (abs(direction) <= xtol * (1 + abs(x))).all()
        ended = ~moved | short & (level | negligible)
        converged = level | ended & negligible
        if stopping.gtol is not None:
            ended |= level
        if stopping.xtol is not None:
            converged, ended = converged | short & moved, ended | short
        if stopping.ftol is not None:
            flat = moved & (last - value <= stopping.ftol * size)
            converged, ended = converged | flat, ended | flat
        return x, value, gradient, converged, *memory, ended

    start = start if bounds is None else clip(start, *bounds)
    value, gradient = objective(start)
    solution, value, _, converged, *_ = iterate(
        stopping.iterations, step, start, value, gradient, FALSE, *model.initial(gradient)
    )
    return solution, converged & is_finite(value)


def _masked(free: Variable | None, x: Variable) -> Variable:
    return x if free is None else switch(free, x, 0)


def _line_search(
    objective: Function, point: Sequence[Variable], direction: Variable, bounds: Bounds, limit: int
) -> list[Variable]:
    """A point that meets Wolfe's conditions or a bound: its value, gradient, and if it is lower."""
    x, value, gradient = point
    rounding = epsilon(x)
    if bounds is not None:
        room = (switch(direction < 0, *bounds) - x) / direction
        wall = (1 + 4 * rounding) * switch(eq(direction, 0), inf, room).min()

    def attempt(length: Any, short: Any, long: Any, *_: Any) -> Any:
        trial = x + length * direction
        trial = trial if bounds is None else clip(trial, *bounds)
        new_value, new_gradient = objective(trial)
        before, after = inner(gradient, trial - x), inner(new_gradient, trial - x)
        rise = new_value - value
        # Near the minimum the fall is lost in rounding, and only the slopes can show it.
        unseen = (rise <= 100 * rounding * abs(value)) & (after <= -0.8 * before)
        lower = ((rise <= 1e-4 * before) | unseen) & (before < 0) & is_finite(after + rise)
        enough = after >= 0.9 * before
        vertex = 0.5 * before / (before - rise)
        shorter = length * switch(vertex > 0.1, switch(vertex < 0.5, vertex, 0.5), 0.1)
        if bounds is not None:  # stopping short of a bound, time after time, would jam
            enough |= length >= wall
            shorter = switch(length > wall, maximum(shorter, wall), shorter)
        short, long = chosen(lower, (length, long), (short, length))
        inside = switch(short > 0, 0.5 * (short + long), shorter)
        stop = lower & enough | eq(trial, x).all()
        length = switch(long < inf, inside, 4 * length)
        return length, short, long, trial, new_value, new_gradient, lower, stop

    return iterate(limit, attempt, like(x, 1), like(x, 0), like(x, inf), *point, FALSE)[3:]
