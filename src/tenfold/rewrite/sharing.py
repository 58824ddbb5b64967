"""Fewer transcendental functions for each element, and fewer passes over the data."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Constant, Variable, literal
from tenfold.ops.absorbing import absorbing_mul
from tenfold.ops.arithmetic import Mul, Neg, Sqrt, TrueDiv
from tenfold.ops.exponential import Exp, Log, Log1p, Pow, Sigmoid, Softplus, Tanh, exp, log
from tenfold.ops.gather import Gather, Position, Scatter
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.shape import Range, iota
from tenfold.ops.special_base import Special
from tenfold.ops.views import expand_dims
from tenfold.rewrite.exactness import ELSEWHERE, must_be_as_written, shown
from tenfold.rewrite.indexing import as_key
from tenfold.rewrite.patterns import is_real, nonnegative, number, size, spanned
from tenfold.rewrite.registry import Clients, canonicalize, rewrite, specialize, stabilize

_SHORT_ROW = 8
_FEWEST_ROWS = 64


@rewrite(Exp, stage=specialize, readers=True)
def exp_from_logistic(value: Variable, clients: Clients) -> Any:
    """A sigmoid or softplus of x computes exp(-|x|), from which exp(x) is one division away."""
    x = value._0
    if size(x) < _FEWEST_ROWS:
        return None
    base = x._0 if type(x.op) is Neg else x
    readers = [reader for reader in clients[base] if reader]
    readers += [r for node in readers if type(node.op) is Neg for r in clients[node.out] if r]
    if not any(type(reader.op) in (Sigmoid, Softplus) for reader in readers):
        return None
    if shown(value, clients) & ELSEWHERE:  # it may be tied with another exponential
        return None
    small = exp(-abs(base))
    return switch(x < 0, small, 1 / small)


@rewrite(Pow, stage=specialize, readers=True)  # before `group_factors` inverts the divisor
def power_of_exp(value: Variable, clients: Clients) -> Any:
    """(a * exp(u)) ** y takes one exp for each element, if `a` is fixed and `y` is smaller."""
    x, y = value.args
    if not is_real(x) or number(y) is not None:
        return None
    if spanned(y) == spanned(value) or spanned(x) != spanned(value):
        return None
    if type(x.op) is Exp:
        return exp(absorbing_mul(y, x._0))
    if type(x.op) in (Mul, TrueDiv) and not must_be_as_written(value, clients):
        for a, power in (x.args, x.args[::-1]):
            if a.fixed and type(power.op) is Exp and not power.fixed:
                positive = switch(a < 0, -a, a)  # `a` itself, once the data have settled it
                first, second = (power._0 if z is power else log(positive) for z in x.args)
                logarithm = first + second if type(x.op) is Mul else first - second
                result = exp(absorbing_mul(y, logarithm))
                return switch(a < 0, result * literal(-1, x.dtype) ** y, result)
    return None


@rewrite(Log, stage=stabilize, readers=True)
def log_of_quotient(value: Variable, clients: Clients) -> Any:
    """log(a / b) is log(a) - log(b), where log(a) costs nothing for each element."""
    x = value._0
    if type(x.op) is not TrueDiv or not is_real(x):
        return None
    a, b = x.args
    splits = (a.fixed or spanned(a) != spanned(x)) and nonnegative(a) and nonnegative(b)
    return log(a) - log(b) if splits and not shown(value, clients) else None


@rewrite(Exp, Log, Log1p, Tanh, Sqrt, Special, stage=specialize)
def function_before_gather(value: Variable) -> Any:
    """f(table[i]) is f(table)[i], for a table much smaller than what is taken from it."""
    x = value._0
    if type(x.op) is Gather and len(value.args) == 1 and 4 * size(x._0) < size(x):
        return x.op(value.op(x._0), *x.args[1:])
    return None


def _short_row_indices(value: Variable) -> tuple[Variable, Variable] | None:
    """The two indices of a gather or scatter that may touch one element in each short row."""
    x = value._0
    indices = value.args[1 if type(value.op) is Gather else 2 :]
    if x.ndim != 2 or len(indices) != 2 or value.fixed or not is_real(x):
        return None
    rows, columns = indices
    is_short = 0 < (x.type.shape[1] or 0) <= _SHORT_ROW and size(rows) >= _FEWEST_ROWS
    return (
        (rows, columns) if is_short and rows.lengths == columns.lengths == x.lengths[:1] else None
    )


@rewrite(Gather, Scatter, stage=canonicalize, readers=True)
def ask_if_rows_are_in_order(value: Variable, clients: Clients) -> Any:
    """Data are known by type alone, but a condition that holds of all of them gets settled."""
    indices = _short_row_indices(value)
    if indices is None or not indices[0].fixed:
        return None
    rows, columns = indices
    if isinstance(rows, Constant) or type(rows.op) is Range:
        return None
    ordered = iota(rows.lengths[0])
    return value.op(*value.args[:-2], switch(eq(rows, ordered), ordered, rows), columns)


@rewrite(Gather, Scatter, stage=specialize)
def pick_from_short_rows(value: Variable) -> Any:
    """x[arange(n), j] over short rows is a selection, which fuses with the work on those rows."""
    indices = _short_row_indices(value)
    if indices is None:
        return None
    x, (rows, columns), (count, width) = value._0, indices, value._0.lengths
    if as_key(rows, count) not in (slice(None), slice(0, count, 1)):
        return None
    hit = eq(expand_dims(Position()(columns, literal(width, "int64")), [1]), iota(width))
    if type(value.op) is Gather:
        return Sum((1,))(switch(hit, x, 0))
    y = expand_dims(value._1, [1]) if value._1.ndim else value._1
    return x + switch(hit, y, 0) if value.op.add else switch(hit, y, x)
