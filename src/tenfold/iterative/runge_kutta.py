"""Adaptive Runge-Kutta steps: explicit ones, and implicit ones from where those prove too stiff.

The state is a matrix. Its first row is the solution, and each other row is a derivative of that,
which the error control covers too. Steps end exactly at the times asked for. The stages of a step
are a loop, so a method holds the right-hand side once; only small explicit ones are written out.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from math import inf, nan
from operator import add
from typing import Any, NamedTuple

import numpy as np

from tenfold import tuning
from tenfold.graph.lengths import larger
from tenfold.graph.nodes import Variable, constant, literal
from tenfold.iterative import tableaus
from tenfold.iterative.building import FALSE, fold, iterate, when
from tenfold.iterative.tableaus import DORMAND_PRINCE, KVAERNO, Tableau
from tenfold.ops.gather import gather, scatter
from tenfold.ops.linalg.common import identity
from tenfold.ops.linalg.general import Inverse
from tenfold.ops.shape import length_variable
from tenfold.ops.views import filled, transpose, zeros_like
from tenfold.tensor import ceil, eq, maximum, minimum, sqrt, switch

_SAFETY, _LEAST_GROWTH, _MOST_GROWTH = 0.85, 0.1, 8.0  # from one step's length to the next
_NEWTON_STEPS, _NEWTON_ERROR = 8, 0.03  # for one stage; the second in units of the tolerance
_ROUNDING = float(np.finfo("float64").eps)


class Problem(NamedTuple):
    """An initial value problem.

    Attributes:
        slope: The derivative of the state, given it and the time.
        transposed_jacobian: That of the first row alone, given that row and the time.
        mxstep: The most steps, rejected ones included, from one time to the next.
        small: Whether a stage is so little code that the explicit ones may be written out.
    """

    slope: Callable[[Variable, Variable], Variable]
    transposed_jacobian: Callable[[Variable, Variable], Variable]
    times: Variable
    rtol: Variable
    atol: Variable
    mxstep: int
    hmax: float
    small: bool


class _Progress(NamedTuple):
    """`rows` holds the state at each time before that at `row`, and NaN at the others."""

    state: Variable
    time: Variable
    length: Variable
    row: Variable
    tries: Variable
    rows: Variable


class _Attempt(NamedTuple):
    """A step's result, its error in tolerances, the growth that suggests, and if it was stiff."""

    state: Variable
    error: Variable
    growth: Variable
    stiff: Variable | None = None


def integrated(problem: Problem, start: Variable, stiff: bool | None) -> Variable:
    """The state at each of the times, the first of which is that of `start`, or NaN."""
    times, zero = problem.times, literal(0, "int64")
    rows = filled([*times.lengths, *start.lengths], nan, "float64")[0].set(start)
    now = _Progress(start, times[0], literal(inf, "float64"), literal(1, "int64"), zero, rows)
    if stiff:
        return _march(problem, _implicit, now).rows
    now = _march(problem, _explicit, now, patient=stiff is not None)
    if stiff is not None:
        return now.rows
    unfinished = (now.row < length_variable(times.lengths[0])) & (now.tries < problem.mxstep)
    return when(unfinished, lambda *now: _march(problem, _implicit, _Progress(*now)), *now)[-1]


def _march(
    problem: Problem, method: Callable[..., _Attempt], start: _Progress, patient: bool = True
) -> _Progress:
    """Step to the last time, to a failure, or unless `patient` until the problem is stiff."""
    times, (count,) = problem.times, problem.times.lengths

    def step(state: Any, time: Any, length: Any, row: Any, tries: Any, rows: Any, *run: Any) -> Any:
        target = gather(times, [row])
        length = length if problem.hmax == inf else minimum(length, problem.hmax)
        pieces = maximum(ceil(abs(target - time) / length), 1)
        width = (target - time) / pieces
        attempt = method(problem, state, time, width)
        accepted = attempt.error <= 1
        arrived = accepted & eq(pieces, 1)
        growth = _SAFETY * attempt.growth
        proposed = abs(width) * switch(growth > _LEAST_GROWTH, growth, _LEAST_GROWTH)
        # A step that was cut short to end at a time says little of how long one may be.
        longest = maximum(_MOST_GROWTH * abs(width), switch(arrived, length, 0))
        length = switch(growth < _MOST_GROWTH, proposed, switch(accepted, longest, proposed))
        state = switch(accepted, attempt.state, state)
        time = switch(arrived, target, switch(accepted, time + width, time))
        rows = scatter(rows, [row], switch(arrived, state, nan))
        row, tries = row + arrived, switch(arrived, 0, tries + 1)
        stuck = ~arrived & ~(length > _ROUNDING * abs(time))
        stop = (row >= length_variable(count)) | (tries >= problem.mxstep) | stuck
        if not patient:
            run = (maximum(run[0] + switch(attempt.stiff, 1, -1) * accepted, 0),)
            worthwhile = min(tuning.STIFF_STEPS_AHEAD, problem.mxstep // 2)
            stop |= (run[0] >= tuning.STIFF_RUN) & (abs(times[-1] - time) > worthwhile * length)
        return state, time, length, row, tries, rows, *run, stop

    limit = larger(count - 1, 0) * problem.mxstep
    run = [] if patient else [literal(0, "int64")]
    return _Progress(*iterate(limit, step, *start, *run)[: len(start)])


def _stages(
    tableau: Tableau, stage: Callable[..., Sequence[Variable]], state: Variable, *carried: Variable
) -> tuple[Callable[[int], Variable], list[Variable]]:
    """Each running sum, by its number, after `stage` has given each increment; and what it carries.

    `stage` takes its input, its node, its number and what it carries.
    """

    def advance(sums: Variable, *rest: Variable) -> Any:
        *kept, weights, node, number = rest
        reached = state + gather(transpose(sums, [2, 0, 1]), [number])
        increment, *kept = stage(reached, node, number, *kept)
        return sums + increment[..., None] * weights, *kept

    rows = [constant(x) for x in (tableau.table, tableau.nodes, np.arange(len(tableau.nodes)))]
    empty = filled([*state.lengths, tableaus.SUMS], 0, "float64")
    sums, *kept = fold(advance, [empty, *carried], rows)
    return lambda k: sums[..., k], kept


def _written_out(
    tableau: Tableau, stage: Callable[..., Sequence[Variable]], state: Variable
) -> tuple[Callable[[int], Variable], list[Variable]]:
    """As `_stages` with no loop: the sums stay in registers, and the table's zeros cost nothing."""
    table, increments = tableau.table, list[Variable]()

    def terms(k: int) -> list[Variable]:
        return [weight * x for weight, x in zip(table[:, k].tolist(), increments) if weight]

    for number, node in enumerate(tableau.nodes.tolist()):
        increments += stage(reduce(add, terms(number), state), node, number)
    return lambda k: reduce(add, terms(k)), []


def _weights(problem: Problem, size: Variable) -> Variable:
    """What turns an error into tolerances. It is NaN for a state that has overflowed."""
    # LLVM makes a branch of a choice after a division, and then runs the states one after another.
    return 1 / switch(size < inf, problem.atol + problem.rtol * size, nan)  # type: ignore[no-any-return]


def _largest(x: Variable) -> Variable:
    result: Variable = abs(x).max()
    return result


def _explicit(problem: Problem, state: Variable, time: Variable, width: Variable) -> _Attempt:
    def stage(reached: Variable, node: Variable, _: Variable) -> Any:
        return (width * problem.slope(reached, time + node * width),)

    total, _ = (_written_out if problem.small else _stages)(DORMAND_PRINCE, stage, state)
    new = state + total(tableaus.SOLUTION)
    weights = _weights(problem, maximum(abs(state), abs(new)))
    fine, rough, inputs = (
        _largest(total(k) * weights)
        for k in (tableaus.ERROR, tableaus.ROUGH_ERROR, tableaus.ERROR_OF_INPUTS)
    )
    error = switch(eq(fine, 0), 0, fine / sqrt(1 + (0.1 * rough / fine) ** 2))
    # The same weights on the increments and on their inputs give the step times the fastest rate.
    stiff = fine > tuning.STIFF_STEP * inputs
    return _Attempt(new, error, 1 / sqrt(sqrt(sqrt(error))), stiff)


def _implicit(problem: Problem, state: Variable, time: Variable, width: Variable) -> _Attempt:
    """The Jacobian of the first row corrects every row, for which it lacks only their coupling."""
    slopes, weights = problem.transposed_jacobian(state[0], time), _weights(problem, abs(state))
    inverse = Inverse()(identity(state.lengths[1], "float64") - tableaus.DIAGONAL * width * slopes)

    def stage(reached: Any, node: Any, number: Any, guess: Any, failed: Any) -> Any:
        first = eq(number, 0)  # which is explicit: its guess is zero, and one turn makes it exact

        def correct(increment: Variable, _: Variable) -> Any:
            point = reached + tableaus.DIAGONAL * increment
            residual = width * problem.slope(point, time + node * width) - increment
            change = switch(first, residual, residual @ inverse)
            error = _largest(change * weights)
            converged = first | (error <= _NEWTON_ERROR / tableaus.DIAGONAL)
            return increment + change, converged, converged | failed | ~(error < inf)

        increment, converged = iterate(_NEWTON_STEPS, correct, guess, FALSE)
        return increment, increment, failed | ~converged

    total, (_, failed) = _stages(KVAERNO, stage, state, zeros_like(state), FALSE)
    new = state + total(tableaus.SOLUTION)
    error = _largest(total(tableaus.ERROR) * _weights(problem, maximum(abs(state), abs(new))))
    error = switch(failed, 100, error)  # which makes the next try about a third as long
    return _Attempt(new, error, error**-0.2)
