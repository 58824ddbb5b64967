"""Local identities of arithmetic, powers, casts and logic."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import (
    Abs,
    Add,
    Maximum,
    Minimum,
    Mul,
    Neg,
    Sqrt,
    Square,
    Sub,
    TrueDiv,
    sqrt,
    square,
)
from tenfold.ops.elementwise import Cast, cast
from tenfold.ops.exponential import Exp, Expm1, Log, Log1mexp, Log1p, Pow, Softplus, log, sigmoid
from tenfold.ops.logic import and_, switch
from tenfold.rewrite.patterns import are_opposite, beside, is_real, negated, nonnegative, number
from tenfold.rewrite.registry import STAGES, canonicalize, rewrite, stabilize

_HIGHEST_UNROLLED_POWER = 16


def is_normal(value: float, dtype: str) -> bool:
    """Whether `dtype` holds this number at full precision, as neither zero nor infinity."""
    limits = np.finfo(dtype)
    return float(limits.tiny) <= abs(value) <= float(limits.max)


def is_power_of_two(value: float) -> bool:
    """Whether a product with this number, of either sign, is exact."""
    return abs(math.frexp(value)[0]) == 0.5


@rewrite(Add, stage=canonicalize)
def simplify_add(value: Variable) -> Variable | None:
    """x + 0 is x, and x + -y is x - y."""
    x, y = value.args
    if type(y.op) is Neg:
        return x - y._0
    return y - x._0 if type(x.op) is Neg else beside(value, 0)


@rewrite(Sub, stage=canonicalize)
def simplify_sub(value: Variable) -> Variable | None:
    """x - 0 is x, 0 - y is -y, x - x is 0, and x - -y is x + y."""
    x, y = value.args
    if number(y) == 0:
        return x
    if number(x) == 0:
        return -y
    if x is y:
        return literal(0, x.dtype)
    if type(x.op) is Softplus and type(y.op) is Softplus and are_opposite(x._0, y._0):
        return x._0
    return x + y._0 if type(y.op) is Neg else None


@rewrite(Neg, stage=STAGES)
def double_negation(value: Variable) -> Variable | None:
    """-(-x) is x."""
    return value._0._0 if type(value._0.op) is Neg else None


@rewrite(Mul, stage=canonicalize)
def simplify_mul(value: Variable) -> Any:
    """Products with 0, 1 and -1, of a constant and a power of two, and of a value with itself."""
    x, y = value.args
    if value.type.dtype == "bool":
        return and_(x, y)
    factor = number(y)
    if factor is None:
        x, y, factor = y, x, number(x)
    if factor is None:
        if type(x.op) is Neg and (type(y.op) is Neg or x._0 is y):
            return -square(y) if x._0 is y else x._0 * y._0
        if type(y.op) is Neg and y._0 is x:
            return -square(x)
        return square(x) if x is y and is_real(x) else None
    if factor in (0, 1, -1):
        return y if factor == 0 else x if factor == 1 else -x
    if type(x.op) is Neg:
        return x._0 * -y
    if type(x.op) is Mul and is_real(x):
        for inner, other in (x.args, x.args[::-1]):
            known = number(inner) or 0
            is_exact = is_power_of_two(known) or is_power_of_two(factor)
            if is_exact and is_normal(known * factor, x.dtype):
                return other * (known * factor)
    return None


@rewrite(TrueDiv, stage=canonicalize)
def simplify_div(value: Variable) -> Variable | None:
    """0 / y is 0, x / (1 / y) is x * y, and a power of two has an exact reciprocal."""
    x, y = value.args
    if not is_real(x):
        return None
    divisor = number(y)
    if divisor is None:
        if number(x) == 0:
            return x
        return x * y._1 if type(y.op) is TrueDiv and number(y._0) == 1 else None
    exact = is_power_of_two(divisor) and is_normal(1 / divisor, x.dtype)
    return x * (1 / divisor) if exact else None


@rewrite(Abs, Square, stage=canonicalize)
def even_function(value: Variable) -> Any:
    """The sign of the operand does not matter to `abs` or `square`."""
    x = value._0
    if not is_real(x):
        return None
    if type(x.op) is Neg or (type(x.op) is Abs and is_real(x._0)):
        return value.op(x._0)
    return x if type(value.op) is Abs and type(x.op) in (Exp, Square) else None


@rewrite(Maximum, Minimum, stage=canonicalize)
def idempotent(value: Variable) -> Variable | None:
    """f(x, x) is x."""
    return value._0 if value._0 is value._1 else None


@rewrite(Cast, stage=canonicalize)
def merge_casts(value: Variable) -> Variable | None:
    """A cast that loses nothing need not come before another."""
    x = value._0
    if x.dtype == value.dtype:
        return x
    if type(x.op) is not Cast:
        return None
    source, middle = np.dtype(x._0.dtype), np.dtype(x.dtype)
    crosses = source.kind in "iu" and middle.kind in "fc"  # it may round, and saturate afterwards
    return cast(x._0, value.dtype) if np.can_cast(source, middle) and not crosses else None


@rewrite(Pow, stage=canonicalize)
def small_power(value: Variable) -> Variable | None:
    """Whole and half powers take a few products and one square root."""
    x, exponent = value._0, number(value._1)
    if exponent is None or x.dtype[0] == "c" or not abs(exponent) <= _HIGHEST_UNROLLED_POWER:
        return None
    if exponent * 2 % 1 or (exponent < 0 and not is_real(x)):
        return None
    whole = int(abs(exponent))
    result = sqrt(x) if exponent % 1 else literal(1, x.dtype)
    while whole:
        result = result * x if whole & 1 else result
        whole >>= 1
        x = square(x) if whole else x
    return 1 / result if exponent < 0 else result


@rewrite(Log, stage=canonicalize)
def log_of_root(value: Variable) -> Variable | None:
    """log(sqrt(x)) is log(x) / 2."""
    x = value._0
    return 0.5 * log(x._0) if type(x.op) is Sqrt and is_real(x) else None


def where_defined(x: Variable) -> Variable:
    """The square of the root of `x`."""
    result: Variable = x if nonnegative(x) else switch(x < 0, math.nan, x)
    return result


@rewrite(Log, Exp, Expm1, Log1p, Log1mexp, Sqrt, Square, stage=(canonicalize, stabilize))
def inverse_functions(value: Variable) -> Any:
    """A function undoes its inverse, but still gives NaN outside the domain."""
    x = value._0
    if not x.args or not is_real(x):
        return None
    kinds = type(value.op), type(x.op)
    if kinds in ((Log, Exp), (Log1p, Expm1)):
        return x._0
    if kinds in ((Exp, Log), (Square, Sqrt)):
        return where_defined(x._0)
    if kinds == (Log1mexp, Log1mexp):
        return -where_defined(negated(x._0))
    if kinds == (Sqrt, Square):
        return abs(x._0)
    if kinds == (Exp, Neg) and type(x._0.op) is Softplus:
        return sigmoid(negated(x._0._0))
    if kinds in ((Expm1, Neg), (Expm1, Abs)) and type(x._0.op) is Log1mexp:
        return 1 / value.op(abs(where_defined(negated(x._0._0))))
    return None
