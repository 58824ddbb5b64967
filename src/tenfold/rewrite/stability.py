"""Forms that neither overflow nor cancel, in place of those that do.

`grad` applies these to graphs as users wrote them, so each matches either order of operands, and
each result has the right derivative wherever the function has one.
"""

from __future__ import annotations

import math
from functools import reduce as fold
from typing import Any

from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub, TrueDiv, square
from tenfold.ops.exponential import (
    Exp,
    Expm1,
    Log,
    Log1p,
    Sigmoid,
    expm1,
    log,
    log1mexp,
    log1p,
    sigmoid,
    softplus,
)
from tenfold.ops.gather import Gather
from tenfold.ops.logaddexp import logaddexp
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.slicing import Slice
from tenfold.ops.softmax import LogSoftmax, Logsumexp, Softmax
from tenfold.ops.special_error import Erf, Erfc, erf, erfc, erfcx
from tenfold.ops.views import Reshape, Transpose
from tenfold.rewrite.cancellation import summed_axes
from tenfold.rewrite.patterns import (
    are_opposite,
    beside,
    is_real,
    negated,
    nonnegative,
    number,
    one_minus,
    one_plus,
    spanned,
    varies_along,
)
from tenfold.rewrite.registry import rewrite, stabilize

_MOST_EXPONENTIALS = 8
_SELECTING = (Transpose, Slice, Gather, Reshape)


def _has_stable_log(x: Variable) -> bool:
    kind = type(x.op)
    return kind in (Exp, Sigmoid, Softmax, Erfc) or (kind is Sum and type(x._0.op) is Exp)


@rewrite(Add, Sub, stage=stabilize)
def complement(value: Variable) -> Any:
    """exp(x) - 1, 1 - sigmoid(x), 1 - erf(x) and their kin have functions of their own."""
    if not (value._0.fixed or value._1.fixed) or not is_real(value):
        return None
    if type(value.op) is Add:
        less_one = beside(value, -1)
    else:
        less_one = value._0 if number(value._1) == 1 else None
    match less_one:
        case Exp(x):
            return expm1(x)
        case Sigmoid(x):
            return -sigmoid(negated(x))
        case Erf(x):
            return -erfc(x)
    match one_minus(value):
        case Sigmoid(x):
            return sigmoid(negated(x))
        case Erf(x):
            return erfc(x)
        case Erfc(x):
            return erf(x)
    match one_plus(value):
        case Erf(x):
            return erfc(negated(x))
    return None


@rewrite(TrueDiv, stage=stabilize)
def logistic_function(value: Variable) -> Any:
    """k / (1 + exp(x)) is k * sigmoid(-x)."""
    factor = number(value._0)
    if factor is not None and is_real(value):
        match one_plus(value._1):
            case Exp(x):
                return sigmoid(negated(x)) if factor == 1 else factor * sigmoid(negated(x))
    return None


@rewrite(Mul, stage=stabilize)
def softmax_in_gradient(value: Variable) -> Any:
    """(g / sum(exp(x), axis))[..., None] * exp(x) is g[..., None] * softmax(x)."""
    for share, power in (value.args, value.args[::-1]):
        if type(power.op) is Exp and type(share.op) is Transpose and is_real(value):
            if type(share._0.op) is not TrueDiv:
                continue
            g, total = share._0.args
            if type(total.op) is Sum and total.type == share._0.type and g.ndim in (0, total.ndim):
                axes = summed_axes(share.op(total), power)
                if axes is not None:
                    return (share.op(g) if g.ndim else g) * Softmax(axes)(power._0)
    return None


@rewrite(Log, stage=stabilize)
def log_of_sum(value: Variable) -> Any:
    """Logarithms of 1 + x, and of sums and differences of exponentials."""
    x = value._0
    if not is_real(x):
        return None
    if (small := one_plus(x)) is not None:
        return log1p(small)
    if (small := one_minus(x)) is not None:
        return log1p(negated(small))
    match x:
        case Sum(Exp(u)):
            return Logsumexp(value._0.op.axes)(u)
        case Sub(Exp(a), Exp(b)):
            return a + log1mexp(switch(eq(b, -math.inf), b, b - a))
        case Neg(Expm1(u)):
            return log1mexp(u)
        case Expm1(u):
            return u + log1mexp(negated(u))
        case Add():
            exponents = _exponents(value._0)
            return fold(logaddexp, exponents) if exponents else None
    return None


def _exponents(total: Variable) -> list[Variable]:
    """The exponents, if `total` is a short sum of exponentials."""
    terms, exponents = [total], []
    for term in terms:
        if type(term.op) is Exp:
            exponents.append(term._0)
        elif type(term.op) is Add and len(terms) < 2 * _MOST_EXPONENTIALS:
            terms += term.args
        else:
            return []
    return exponents


@rewrite(Log1p, stage=stabilize)
def log1p_of_exp(value: Variable) -> Any:
    """exp overflows, and sigmoid rounds to 1, long before the result does."""
    if is_real(value):
        match value._0:
            case Exp(x):
                return softplus(x)
            case Neg(Exp(x)):
                return log1mexp(x)
            case Neg(Sigmoid(x)):
                return -softplus(x)
    return None


@rewrite(Log, stage=stabilize)
def log_of_probability(value: Variable) -> Any:
    """Probabilities underflow long before their logarithms do."""
    match value._0:
        case Sigmoid(x):
            return -softplus(negated(x))
        case Softmax(x):
            return LogSoftmax(value.args[0].op.axes)(x)
        case Erfc(x):
            return switch(x > 0.5, log(erfcx(x)) - square(x), log1p(-erf(x)))
        case TrueDiv(Sigmoid(x), Sigmoid(y)) if are_opposite(x, y):
            return x
    return None


@rewrite(Log, stage=stabilize)
def log_before_indexing(value: Variable) -> Any:
    """log(f(x)[i]) is log(f(x))[i], where the logarithm of `f` has a better form."""
    views: list[Variable] = []
    x = value._0
    while type(x.op) in _SELECTING and len(views) < 4:
        views.append(x)
        x = x._0
    if not views or not is_real(x) or not _has_stable_log(x):
        return None
    result = log(x)
    for view in reversed(views):
        result = view.op(result, *view.args[1:])
    return result


@rewrite(Log, stage=stabilize)
def log_of_product(value: Variable) -> Any:
    """log(a * exp(x)) is log(a) + x, and likewise wherever no more logarithms result."""
    x = value._0
    if type(x.op) not in (Mul, TrueDiv) or not is_real(x):
        return None
    a, b = x.args

    def is_free(factor: Variable) -> bool:
        return factor.fixed or spanned(factor) != spanned(x)

    splits = any(
        (_has_stable_log(one) and (is_free(other) or not other.ndim))
        or (type(one.op) is Exp and nonnegative(other))
        for one, other in ((a, b), (b, a))
    )
    if type(x.op) is Mul:
        return log(a) + log(b) if splits else None
    if splits or (is_free(a) and nonnegative(a) and nonnegative(b)):
        return log(a) - log(b)
    return None


@rewrite(Softmax, LogSoftmax, stage=stabilize)
def softmax_ignores_shift(value: Variable) -> Any:
    """A term that is the same all along the axes does not change a softmax."""
    x = value._0
    if type(x.op) not in (Add, Sub) or x._0.type != x.type:
        return None
    return None if varies_along(x._1, value.op.axes, x.ndim) else value.op(x._0)


@rewrite(Sum, stage=stabilize)
def softmax_sums_to_one(value: Variable) -> Any:
    """The probabilities of a softmax add up to 1."""
    x = value._0
    sign, x = (-1, x._0) if type(x.op) is Neg else (1, x)
    if type(x.op) is Softmax and x.op.axes == value.op.axes and all(x.type.shape):
        return literal(sign, x.dtype)
    return None


@rewrite(Exp, stage=stabilize)
def exp_of_log_softmax(value: Variable) -> Any:
    """The softmax shares its exponentials with the logarithm."""
    match value._0:
        case LogSoftmax(x):
            return Softmax(value.args[0].op.axes)(x)
    return None
