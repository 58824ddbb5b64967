"""Factors of one product that cancel, or that combine into something that cannot overflow.

Gradients are full of these: g / sigmoid(x) * sigmoid(x), or exp(x) / (1 + exp(x)). The search looks
at a bounded number of factors, nearest first, and only the paths to the pair are rebuilt.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

from tenfold.graph.nodes import Variable, literal
from tenfold.graph.op import Op
from tenfold.ops.arithmetic import (
    Abs,
    Add,
    Maximum,
    Mul,
    Neg,
    Sqrt,
    Square,
    Sub,
    TrueDiv,
    add,
    mul,
    sub,
    true_div,
)
from tenfold.ops.exponential import Exp, Pow, Sigmoid, exp, sigmoid
from tenfold.ops.logic import Switch, switch
from tenfold.ops.reduce import Max, Sum
from tenfold.ops.softmax import Softmax
from tenfold.ops.special_error import Erfc, erfcx
from tenfold.ops.views import Transpose, View
from tenfold.rewrite.algebra import is_power_of_two, where_defined
from tenfold.rewrite.patterns import are_opposite, beside, is_real, number, one_plus, size, spanned
from tenfold.rewrite.registry import canonicalize, rewrite, stabilize

_MOST_FACTORS = 24
_MOST_TERMS = 24
_MOST_CANCELLED_TERMS = 8
_ADDING = (Add, Sub, Neg)
_BRANCHING = (Add, Sub, Switch)
_COMBINING = {Exp, Sigmoid, Pow}


class Factor(NamedTuple):
    """One operand within a product, which is operand `position` of the factor `parent`.

    The terms of a sum are held alike, with `divides` for those that are subtracted.
    """

    variable: Variable
    divides: bool
    parent: int
    position: int


def _operands(x: Variable) -> tuple[Variable, ...]:
    return x.args * 2 if type(x.op) is Square else x.args


def factors_of(value: Variable) -> list[Factor]:
    """The product itself, and then its factors and theirs, breadth first."""
    factors = [Factor(value, False, -1, 0)]
    for index, (x, divides, _, _) in enumerate(factors):
        kind = type(x.op)
        if kind is Mul or kind is TrueDiv or kind is Neg or kind is Square:
            if len(factors) > _MOST_FACTORS:
                break
            for position, operand in enumerate(_operands(x)):
                flips = kind is TrueDiv and position == 1
                factors.append(Factor(operand, divides != flips, index, position))
    return factors


def _rebuilt(
    factors: list[Factor], changes: dict[int, Variable | None], neutral: int = 1
) -> Variable:
    """The whole with some factors replaced. None stands for `neutral`."""
    one = literal(neutral, factors[0].variable.dtype)
    operands: dict[int, list[Variable]] = {}
    for index in range(max(changes), -1, -1):
        x, _, parent, position = factors[index]
        if index in changes:
            new = changes[index]
            x = one if new is None else new
        elif index in operands:
            x = _remade(x, operands[index], one)
        else:
            continue
        if index:
            operands.setdefault(parent, list(_operands(factors[parent].variable)))[position] = x
    return x


def _remade(x: Variable, operands: list[Variable], one: Variable) -> Any:
    """`x` over other operands. A quotient that has lost its numerator stays a division."""
    if type(x.op) in (Mul, Square):
        for a, b in (operands, operands[::-1]):
            if a is one:
                return b
            if type(a.op) is TrueDiv and a._0 is one and a not in x.args:
                return b / a._1
        return mul(*operands)
    return operands[0] if type(x.op) is TrueDiv and operands[1] is one else x.op(*operands)


def _others(factors: list[Factor], *pair: int) -> int:
    """How many factors are left beside the paths to a pair, powers of two aside."""
    paths = {-1}
    for index in pair:
        while index not in paths:
            paths.add(index)
            index = factors[index].parent
    links = paths.difference(pair)
    return sum(
        parent in links and index not in paths and not is_power_of_two(number(x) or 0)
        for index, (x, _, parent, _) in enumerate(factors)
    )


def _may_cancel(factors: list[Factor], index: int, other: int, most: int) -> bool:
    """Whether the factor at `index` may go. With over `most` others, new products come of that.

    Those keep an argument or a largest size, by which one scales to stay in range.
    """
    x = source = factors[index].variable
    while isinstance(source.op, View):
        source = source._0
    may_be_a_unit = source.op is None or type(source.op) in (Abs, Max, Maximum)
    return number(x) is None and (not may_be_a_unit or _others(factors, index, other) <= most)


@rewrite(Mul, TrueDiv, Square, stage=(canonicalize, stabilize))
def cancel_factors(value: Variable) -> Variable | None:
    """x / x drops out of a product, and so does x in (a / x + b) * x."""
    if not is_real(value):
        return None
    factors = factors_of(value)
    seen: dict[tuple[Variable, bool], int] = {}
    for index, (x, divides, _, _) in enumerate(factors):
        twin = seen.get((x, not divides))
        if twin is not None and _may_cancel(factors, index, twin, most=2):
            return _rebuilt(factors, {index: None, twin: None})
        if seen.setdefault((x, divides), index) != index and type(x.op) is Sqrt:
            return _rebuilt(factors, {index: None, seen[x, divides]: where_defined(x._0)})
    for (x, divides), index in seen.items():
        kind = type(x.op)
        if kind in _COMBINING:
            for (y, under), other in seen.items():
                pair = _combined(x, divides, y, under) if index != other else None
                if pair is not None:
                    return _rebuilt(factors, {index: pair[0], other: pair[1]})
        elif kind in _BRANCHING and not divides:
            for divisor in _divisors(x):
                other = seen.get((divisor, False), 0)
                if other and _may_cancel(factors, other, index, most=0):
                    return _rebuilt(factors, {index: _distributed(x, mul, divisor), other: None})
                if type(divisor.op) is Sqrt and (other := seen.get((divisor, True), 0)):
                    quotients = _distributed(x, true_div, divisor)
                    return _rebuilt(factors, {index: quotients, other: None})
    return _one_exponential(factors)


def _one_exponential(factors: list[Factor]) -> Variable | None:
    """exp(a) / exp(b) is exp(a - b), and exp(a) * exp(b) is exp(a + b)."""
    powers = [k for k, factor in enumerate(factors) if _exponent(factor.variable) is not None]
    for pair in combinations(powers, 2):
        first, second = sorted(pair, key=lambda k: factors[k].divides)
        (x, divides, _, _), (y, under, _, _) = factors[first], factors[second]
        if x is y or spanned(x) | spanned(y) not in (spanned(x), spanned(y)):
            continue  # a square overflows only with the result, and an outer product is cheap
        # Gradients are full of looser pairs, whose exponentials are both computed anyway.
        alike, others = spanned(x) == spanned(y), _others(factors, *pair)
        if divides != under:
            pairs = others <= (alike and x.ndim > 0)
        else:
            pairs = not others and (alike or type(_exponent(min(x, y, key=size)).op) is Neg)
        if pairs:
            exponent = (add if divides == under else sub)(_exponent(x), _exponent(y))
            return _rebuilt(factors, {first: exp(exponent), second: None})
    return None


def _exponent(x: Variable) -> Any:
    if type(x.op) is Transpose and type(x._0.op) is Exp:
        return x.op(x._0._0)
    return x._0 if type(x.op) is Exp else None


@rewrite(Add, Sub, stage=(canonicalize, stabilize))
def cancel_terms(value: Variable) -> Variable | None:
    """x - x drops out of a sum."""
    first, second = value.args
    if type(first.op) not in _ADDING and type(second.op) not in _ADDING and first is not second:
        return None
    terms = [Factor(value, False, -1, 0)]
    seen: dict[tuple[Variable, bool], int] = {}
    for index, (x, negative, _, _) in enumerate(terms):
        if (x, not negative) in seen and is_real(x):
            return _rebuilt(terms, {index: None, seen[x, not negative]: None}, neutral=0)
        if x.args or number(x) is None:
            seen[x, negative] = index
        kind = type(x.op)
        if kind in _ADDING and len(terms) < _MOST_CANCELLED_TERMS:
            operands = x.args
            terms.append(Factor(operands[0], negative != (kind is Neg), index, 0))
            if kind is not Neg:
                terms.append(Factor(operands[1], negative != (kind is Sub), index, 1))
    return None


def _combined(x: Variable, divides: bool, y: Variable, under: bool) -> Any:
    """What two factors give way to, if they combine."""
    kind, u = type(x.op), x._0
    if kind is Pow:
        if y is u and divides == under and (exponent := _one_more(x._1)) is not None:
            return u**exponent, None
    elif kind is Sigmoid:
        power = one_plus(y)
        if divides == under and power is not None and type(power.op) is Exp:
            return (None, None) if are_opposite(power._0, u) else None
    elif divides == under:
        if type(y.op) is Sigmoid and are_opposite(y._0, u):
            return sigmoid(u), None
    elif one_plus(y) is x:
        return sigmoid(u), None
    elif type(y.op) is Add and x in y.args and all(type(term.op) is Exp for term in y.args):
        gap = y._0._0 - y._1._0  # in the sum's order, so that both shares have one exponential
        return sigmoid(gap if x is y._0 else -gap), None
    elif type(y.op) is Erfc:
        if type(u.op) is Neg and type(u._0.op) is Square and _same_size(u._0._0, y._0):
            return None, erfcx(y._0)
    elif (axes := summed_axes(y, x)) is not None:
        return Softmax(axes)(u), None
    return None


def _same_size(x: Variable, y: Variable) -> bool:
    return x is y or are_opposite(x, y)


def _one_more(exponent: Variable) -> Variable | None:
    """The `y` of `y - 1`."""
    if type(exponent.op) is Sub and number(exponent._1) == 1:
        return exponent._0
    return beside(exponent, -1) if type(exponent.op) is Add else None


def summed_axes(total: Variable, x: Variable) -> tuple[int, ...] | None:
    """The axes, if `total` is a sum of `x` that lines up with `x` when they broadcast."""
    order: tuple[int | None, ...] = tuple(range(total.ndim))
    if type(total.op) is Transpose:
        order, total = total.op.order, total._0
    if type(total.op) is not Sum or total._0 is not x:
        return None
    axes: tuple[int, ...] = total.op.axes
    kept = iter(range(x.ndim))
    wanted = tuple(None if axis in axes else next(kept) for axis in range(x.ndim))
    return axes if (None,) * (x.ndim - len(order)) + order == wanted else None


def _divisors(x: Variable) -> Iterator[Variable]:
    """What the terms or branches of `x` are divided by."""
    queue = [x]
    for term in queue:
        kind = type(term.op)
        if len(queue) > _MOST_TERMS:
            return
        if kind is TrueDiv:
            yield from (factor.variable for factor in factors_of(term) if factor.divides)
        elif kind is Mul or kind is Neg or (kind in _BRANCHING and term.ndim == x.ndim):
            queue += term.args[-2:]


def _distributed(x: Variable, op: Op, factor: Variable) -> Variable:
    first, second = (op(operand, factor) for operand in x.args[-2:])
    result: Variable = switch(x._0, first, second) if type(x.op) is Switch else x.op(first, second)
    return result
