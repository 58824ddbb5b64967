"""What the methods are written with: loops as Python functions, and derivatives of formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np

from tenfold.control import closure
from tenfold.control.branch import Branch
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.nodes import Variable, literal
from tenfold.graph.types import tensor_type
from tenfold.ops.elementwise import cast
from tenfold.ops.linalg.common import identity
from tenfold.ops.logic import switch
from tenfold.ops.shape import length_variable
from tenfold.ops.views import broadcast_to, zeros_like
from tenfold.transform.backprop import backpropagate
from tenfold.transform.batching import batch_graph

Function = Callable[..., Sequence[Any]]
Found = tuple[Variable, Variable]  # a solution, and whether the method converged to it

FALSE = literal(False, "bool")


def iterate(limit: Any, step: Function, *initial: Variable) -> list[Variable]:
    """The states after `step`, which gives the new ones and then whether to stop, has stopped."""
    states = [x.type() for x in initial]
    body, captured = closure.close(states, _typed(step(*states), states))
    loop = Loop(body, len(states), 0, False, True)
    return list(loop(length_variable(limit), *initial, *captured, return_list=True)[:-1])


def fold(step: Function, initial: Sequence[Variable], rows: Sequence[Variable]) -> list[Variable]:
    """The states after `step(*states, *row)` for each row of the sequences `rows`."""
    states = [x.type() for x in initial]
    items = [tensor_type(x.dtype, x.type.shape[1:])() for x in rows]
    body, captured = closure.close(states + items, _typed(step(*states, *items), states))
    loop = Loop(body, len(states), len(items), False, False)
    count = length_variable(rows[0].lengths[0])
    return list(loop(count, *initial, *rows, *captured, return_list=True))


def when(condition: Variable, change: Function, *values: Variable) -> list[Variable]:
    """`change(*values)` if the condition holds, which alone computes it, or else the values."""
    states = [x.type() for x in values]
    then, captured = closure.close(states, change(*states))
    same = [x.type() for x in then.inputs]
    branch = Branch(then, Graph(same, same[: len(values)]))
    return list(branch(condition, *values, *captured, return_list=True))


def _typed(results: Sequence[Any], states: Sequence[Variable]) -> list[Variable]:
    return [*(cast(new, old.dtype) for new, old in zip(results, states)), *results[len(states) :]]


def as_function(x: Variable, *values: Variable) -> Function:
    """The function that gives `values` with its argument in place of `x`."""
    return lambda point: substitute(values, {x: point})


def derivative(value: Variable, x: Variable) -> Variable:
    """The gradient of a scalar."""
    (slope,) = backpropagate([value], [literal(1, value.dtype)], [x])
    return zeros_like(x) if slope is None else slope


def jacobian(values: Variable, x: Variable) -> Variable:
    """The square matrix of the derivatives of a vector in another as long."""
    seed, (n,) = values.type(), x.lengths
    (row,) = backpropagate([values], [seed], [x])
    rows = batch_graph([zeros_like(x) if row is None else row], {seed: identity(n, x.dtype)}, 1)
    return broadcast_to(rows[0], (n, n))


def chosen(condition: Variable, then: Sequence[Any], otherwise: Sequence[Any]) -> list[Variable]:
    return [switch(condition, a, b) for a, b in zip(then, otherwise, strict=True)]


def is_finite(x: Variable) -> Variable:
    """Whether every element is."""
    return (abs(x) < inf).all() if x.ndim else abs(x) < inf


def inner(a: Variable, b: Variable) -> Variable:
    result: Variable = (a * b).sum()
    return result


def epsilon(x: Variable) -> float:
    return float(np.finfo(x.dtype).eps)


def like(x: Variable, number: float) -> Variable:
    """A scalar of the dtype of `x`."""
    return literal(number, x.dtype)
