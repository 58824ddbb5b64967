"""Boolean logic, above all the conditions of masks.

A scalar operand of `&` goes outermost, where the rules for guards can lift it out of loops.
"""

from __future__ import annotations

from functools import reduce as fold
from math import inf
from typing import Any

from tenfold.graph.nodes import Variable, literal
from tenfold.ops.logic import And, Gt, Invert, Lt, Or, and_
from tenfold.ops.reduce import Any_
from tenfold.ops.views import Transpose
from tenfold.rewrite.patterns import beside, is_real, nonnegative, number
from tenfold.rewrite.registry import canonicalize, rewrite

_MOST_CONJUNCTS = 12


def implies(a: Variable, b: Variable, reach: int = 4) -> bool:
    """Whether `b` is certain to hold wherever `a` does."""
    if a is b or not reach:
        return a is b
    if type(a.op) is And and any(implies(x, b, reach - 1) for x in a.args):
        return True
    if type(b.op) is Or and any(implies(a, x, reach - 1) for x in b.args):
        return True
    return type(a.op) is Or and all(implies(x, b, reach - 1) for x in a.args)


def common_guard(a: Variable, b: Variable) -> tuple[Variable, Variable, Variable] | None:
    """The scalar conditions that both `a` and `b` require, and what is left of each."""
    first, second = _conjuncts(a), _conjuncts(b)
    common = [x for x in first if not x.ndim and x in second]
    if not common:
        return None

    def conjunction(parts: list[Variable]) -> Variable:
        return fold(and_, parts) if parts else literal(True, "bool")

    rest = ([x for x in parts if x not in common] for parts in (first, second))
    return conjunction(common), *map(conjunction, rest)  # type: ignore[return-value]


def _conjuncts(condition: Variable) -> list[Variable]:
    parts: list[Variable] = []
    stack = [condition]
    while stack:
        x = stack.pop()
        if type(x.op) is And and len(parts) + len(stack) < _MOST_CONJUNCTS:
            stack += x.args[::-1]
        else:
            parts.append(x)
    return parts


def guarded(condition: Variable) -> tuple[Variable, Variable] | None:
    """The scalar and the array of `scalar & array`."""
    view = condition.op if type(condition.op) is Transpose else None
    x = condition._0 if view else condition
    if type(x.op) is And and x.ndim:
        for guard, rest in (x.args, x.args[::-1]):
            if not guard.ndim:
                return guard, view(rest) if view else rest
    return None


@rewrite(And, Or, stage=canonicalize)
def simplify_logic(value: Variable) -> Variable | None:
    """An operand that is constant, or follows from the other, settles the result or drops out."""
    x, y = value.args
    if value.dtype != "bool":
        return x if x is y else None
    neutral = type(value.op) is And
    if beside(value, not neutral) is not None:
        return literal(not neutral, "bool")
    for strong, weak in ((x, y), (y, x)):
        if implies(strong, weak):
            return strong if neutral else weak
    return beside(value, neutral)


@rewrite(And, Or, Any_, stage=canonicalize)
def guard_outermost(value: Variable) -> Any:
    """(s & a) & b is s & (a & b), and (s & a) | (s & b) is s & (a | b), for a scalar `s`."""
    if value.dtype != "bool":
        return None
    parts = [guarded(x) for x in value.args]
    if type(value.op) is And:
        for part, other in zip(parts, value.args[::-1]):
            if part:
                guard, rest = part
                return guard & (rest & other) if other.ndim else (guard & other) & rest
        return None
    if type(value.op) is Any_:
        return parts[0] and parts[0][0] & value.op(parts[0][1])
    shared = common_guard(*value.args)
    return shared and shared[0] & (shared[1] | shared[2])


@rewrite(Invert, stage=canonicalize)
def double_inversion(value: Variable) -> Variable | None:
    """~~x is x."""
    return value._0._0 if type(value._0.op) is Invert else None


@rewrite(Lt, Gt, stage=canonicalize)
def impossible_comparison(value: Variable) -> Variable | None:
    """Nothing is beyond infinity, and no exponential or square is below zero."""
    low, high = value.args if type(value.op) is Lt else value.args[::-1]
    if not is_real(low):
        return None
    never = number(low) == inf or number(high) == -inf or (number(high) == 0 and nonnegative(low))
    return literal(False, "bool") if never else None
