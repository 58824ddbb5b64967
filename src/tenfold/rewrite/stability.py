"""Quotients of exponentials, as the logistic and softmax functions, which do not overflow.

`grad` applies these to graphs as users wrote them, so each matches either order of operands, and
each result has the right derivative wherever the function has one.
"""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub, TrueDiv
from tenfold.ops.exponential import (
    Exp,
    sigmoid,
)
from tenfold.ops.reduce import Sum
from tenfold.ops.softmax import LogSoftmax, Softmax
from tenfold.ops.views import Transpose
from tenfold.rewrite.cancellation import summed_axes
from tenfold.rewrite.patterns import (
    is_real,
    negated,
    number,
    one_plus,
    varies_along,
)
from tenfold.rewrite.registry import rewrite, stabilize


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
