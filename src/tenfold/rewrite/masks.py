"""Selections: sinking arithmetic into masks, and lifting scalar guards out of passes over data.

A mask is `switch(c, x, 0)` or `switch(c, 0, x)`. Gradients rely on what is masked out staying zero
when it meets an infinity or a NaN, so products and quotients move inside. A guard is a switch on a
scalar. It moves outside sums, dots and scatters, whose loops then need not wait for its condition.
"""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

from tenfold.control.branch import choose
from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Abs, Add, Mul, Neg, Sub, TrueDiv
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast, cast
from tenfold.ops.exponential import Exp, Expm1, Log, Log1mexp, Log1p, Sigmoid
from tenfold.ops.gather import Scatter
from tenfold.ops.logic import Invert, Switch, switch
from tenfold.ops.reduce import All, Sum
from tenfold.ops.slicing import Slice
from tenfold.ops.views import Reshape, Transpose, broadcast_to, expand_dims, transpose
from tenfold.rewrite.broadcasting import padded
from tenfold.rewrite.conditions import common_guard, guarded, implies
from tenfold.rewrite.patterns import is_real, number, size, varies_along
from tenfold.rewrite.registry import canonicalize, rewrite, specialize

_MOST_MASKED_TERMS = 16
_FEWEST_TO_SPARE_A_COPY = 20_000  # elements
_TRANSCENDENTAL = (Exp, Expm1, Log, Log1p, Log1mexp, Sigmoid)


class Masked(NamedTuple):
    """`value` where `condition` equals `keeps`, and zero elsewhere."""

    condition: Variable
    keeps: bool
    value: Variable

    def over(self, value: Variable) -> Variable:
        zero = cast(0, value.dtype)
        result: Variable = switch(self.condition, *((value, zero) if self.keeps else (zero, value)))
        return result


def as_mask(x: Variable) -> Masked | None:
    view = None
    if type(x.op) is Transpose:
        view, x = x.op, x._0
    if type(x.op) is not Switch or not is_real(x):
        return None
    condition, chosen, other = x.args
    keeps = number(other) == 0
    if not keeps and number(chosen) != 0:
        return None
    value = chosen if keeps else other
    if view:
        condition, value = (view(padded(y, x.ndim)) if y.ndim else y for y in (condition, value))
    return Masked(condition, keeps, value)


@rewrite(Switch, stage=canonicalize)
def simplify_switch(value: Variable) -> Any:
    """A known, inverted or repeated condition, and branches that are the same."""
    condition, chosen, other = value.args
    if (known := number(condition)) is not None:
        return chosen if known else other
    if chosen is other:
        return chosen
    if type(condition.op) is Invert:
        return switch(condition._0, other, chosen)
    if type(chosen.op) is Switch and chosen._0 is condition:
        return switch(condition, chosen._1, other)
    if type(other.op) is Switch and other._0 is condition:
        return switch(condition, chosen, other._2)
    return None


@rewrite(Switch, stage=canonicalize)
def merge_masks(value: Variable) -> Variable | None:
    """Two masks are one, unless just one is a guard, which then goes outside."""
    outer = as_mask(value)
    inner = outer and as_mask(outer.value)
    if not outer or not inner:
        return None
    if bool(outer.condition.ndim) != bool(inner.condition.ndim):
        return inner.over(outer.over(inner.value)) if outer.condition.ndim else None
    if not outer.keeps and not inner.keeps:
        return Masked(outer.condition | inner.condition, False, inner.value).over(inner.value)
    first, second = (mask.condition if mask.keeps else ~mask.condition for mask in (outer, inner))
    return Masked(first & second, True, inner.value).over(inner.value)


@rewrite(Switch, stage=canonicalize)
def split_guard_from_mask(value: Variable) -> Variable | None:
    """A mask on `s & c` is a guard on the scalar `s` around a mask on `c`."""
    parts = guarded(value._0)
    if parts is None or not is_real(value) or number(value._2) != 0:
        return None
    result: Variable = switch(parts[0], switch(parts[1], value._1, value._2), value._2)
    return result


@rewrite(Switch, stage=specialize)
def needless_mask(value: Variable) -> Variable | None:
    """A sum of masked terms is zero already wherever none of their conditions holds."""
    condition, chosen, other = value.args
    if number(other) != 0 or not condition.ndim:
        return None
    terms = [chosen]
    for term in terms:
        if type(term.op) in (Add, Sub, Neg) and len(terms) < _MOST_MASKED_TERMS:
            terms += term.args
        elif type(term.op) is not Switch or number(term._2) != 0 or not implies(term._0, condition):
            return None
    return chosen


@rewrite(*_TRANSCENDENTAL, stage=canonicalize)
def function_inside_switch(value: Variable) -> Any:
    """f(switch(c, g(x), k)) is switch(c, f(g(x)), f(k)), where `f` and `g` may now combine."""
    x = value._0
    sign = x.op if type(x.op) in (Neg, Abs) else None
    x = x._0 if sign else x
    if type(x.op) is Switch:
        for varying, constant in (x.args[1:], x.args[:0:-1]):
            if type(varying.op) in _TRANSCENDENTAL and number(constant) is not None:
                return switch(x._0, *(value.op(sign(y) if sign else y) for y in x.args[1:]))
    return None


@rewrite(Mul, TrueDiv, Neg, Cast, stage=canonicalize)
def sink_into_mask(value: Variable) -> Variable | None:
    """switch(c, x, 0) * y is switch(c, x * y, 0), and likewise for quotients."""
    operands = list(value.args)
    for position in (0, 1) if type(value.op) is Mul else (0,):
        if mask := as_mask(operands[position]):
            operands[position] = mask.value
            return mask.over(value.op(*operands))
    return None


@rewrite(Add, Sub, stage=canonicalize)
def add_masks(value: Variable) -> Any:
    """Two masks on one condition share a switch."""
    first = as_mask(value._0)
    second = first and as_mask(value._1)
    if not first or not second:
        return None
    if first.condition is not second.condition:
        shared = first.keeps and second.keeps and common_guard(first.condition, second.condition)
        if not shared or not value.ndim:
            return None
        guard, *conditions = shared
        terms = (switch(c, mask.value, 0) for c, mask in zip(conditions, (first, second)))
        return switch(guard, value.op(*terms), 0)
    if first.keeps == second.keeps:
        return first.over(value.op(first.value, second.value))
    branches = first.value, second.value if type(value.op) is Add else -second.value
    return switch(first.condition, *(branches if first.keeps else branches[::-1]))


@rewrite(Sum, stage=canonicalize)
def lift_guard_from_sum(value: Variable) -> Any:
    """sum(switch(c, x, k)) is switch(c, sum(x), n * k), if `c` and `k` are the same along it."""
    x = value._0
    if type(x.op) is not Switch:
        return None
    varying = [varies_along(operand, value.op.axes, x.ndim) for operand in x.args]
    if varying[0] or all(varying[1:]):
        return None
    condition = x._0
    if condition.ndim:
        kept = [axis for axis in range(x.ndim) if axis not in value.op.axes]
        condition = transpose(padded(condition, x.ndim), kept)
    return switch(condition, *(value.op(broadcast_to(branch, x.lengths)) for branch in x.args[1:]))


@rewrite(Matmul, stage=specialize)
def clear_rows_only_if_needed(value: Variable) -> Variable | None:
    """A gradient clears the rows of a matrix that a mask leaves out, in case they hold NaN.

    That copies the matrix. If the product with the rows left in is finite, it is the same.
    """
    turned, column = value.args
    mask = as_mask(turned._0) if turned.op == Transpose((1, 0)) else None
    if not mask or value.type.shape[1:] != (1,) or size(turned) < _FEWEST_TO_SPARE_A_COPY:
        return None
    condition, matrix = mask.condition, mask.value
    if condition.type.shape[1:] != (1,) or matrix.lengths != turned._0.lengths:
        return None
    quick = value.op(turned.op(matrix), mask.over(column))
    careful = expand_dims(Sum((0,))(mask.over(matrix * column)), [1])
    finite = All((0, 1))(abs(quick) < inf)
    return choose(finite, [quick, condition, matrix, column], [quick], [careful])[0]


@rewrite(Matmul, Scatter, Slice, Reshape, stage=canonicalize)
def lift_guard(value: Variable) -> Variable | None:
    """A linear op of a guarded operand is zero where the guard fails."""
    operands = list(value.args)
    positions: tuple[int, ...] = (0, 1) if type(value.op) is Matmul else (0,)
    if type(value.op) is Scatter:
        positions = (1,) if number(operands[0]) == 0 else ()
    for position in positions:
        mask = as_mask(operands[position])
        if mask and not mask.condition.ndim:
            operands[position] = broadcast_to(mask.value, operands[position].lengths)
            return mask.over(value.op(*operands))
    return None
