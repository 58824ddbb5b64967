"""Elementwise functions that are short compositions of the primitive ones."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import absolute, floor_div, maximum, minimum, mod, rint, sign, trunc
from tenfold.ops.elementwise import cast, floating, is_inexact
from tenfold.ops.logaddexp import logaddexp as pairwise_logaddexp
from tenfold.ops.logic import eq, isnan, neq, switch
from tenfold.ops.special import gammaincc
from tenfold.tensor import reductions
from tenfold.tensor.conversion import as_tensor_variable, one_of, operand, promoted

__all__ = [
    "allclose", "ceil_intdiv", "chi2sf", "clip", "deg2rad", "divmod", "iround", "isclose",
    "isfinite", "isneginf", "isposinf", "largest", "logaddexp", "nan_to_num", "rad2deg",
    "reciprocal", "round", "round_half_away_from_zero", "smallest",
]  # fmt: skip


def _floating(x: Any) -> Variable:
    x = as_tensor_variable(x)
    return cast(x, floating(x.dtype))


def reciprocal(a: Any) -> Variable:
    """`1 / a`, in floating point even for integers."""
    return 1 / as_tensor_variable(a)


def divmod(x: Any, y: Any) -> tuple[Variable, Variable]:
    """`x // y` and `x % y`."""
    return floor_div(x, y), mod(x, y)


def ceil_intdiv(a: Any, b: Any) -> Variable:
    """`a / b` rounded up, computed in integers."""
    quotient, remainder = divmod(a, b)
    return quotient + neq(remainder, 0)


def largest(*args: Any) -> Variable:
    """The elementwise maximum of any number of arrays."""
    return reduce(maximum, promoted(*args))


def smallest(*args: Any) -> Variable:
    """The elementwise minimum of any number of arrays."""
    return reduce(minimum, promoted(*args))


def logaddexp(*xs: Any) -> Variable:
    """`log(exp(a) + exp(b) + ...)`, without overflow."""
    return reduce(pairwise_logaddexp, map(_floating, promoted(*xs)))


def chi2sf(x: Any, k: Any) -> Variable:
    """The probability that a chi-squared variable of `k` degrees of freedom exceeds `x`."""
    x, k, _ = promoted(x, k, 1.0)
    result: Variable = gammaincc(k / 2, x / 2)
    return result


def clip(x: Any, min: Any = None, max: Any = None) -> Variable:
    """`x` held between `min` and `max`. At a bound, the derivative goes to `x`."""
    result = as_tensor_variable(x)
    result = result if min is None else maximum(result, min)
    return result if max is None else minimum(result, max)


def round_half_away_from_zero(a: Any) -> Variable:
    """The nearest whole number, with halves rounded away from zero."""
    a = as_tensor_variable(a)
    if not is_inexact(a.dtype):
        return a
    whole = trunc(a)  # adding 0.5 first would round the float below 0.5 up
    result: Variable = switch(absolute(a - whole) >= 0.5, whole + sign(a), whole)
    return result


def round(a: Any, mode: str | None = None) -> Variable:
    """The nearest whole number. `mode` is "half_to_even" (the default) or "half_away_from_zero"."""
    one_of("mode", mode, (None, "half_to_even", "half_away_from_zero"))
    return round_half_away_from_zero(a) if mode == "half_away_from_zero" else rint(a)


def iround(a: Any, mode: str | None = None) -> Variable:
    """`round`, as int64."""
    return cast(round(a, mode), "int64")


def deg2rad(a: Any) -> Variable:
    """Degrees as radians."""
    return _floating(a) * (np.pi / 180)


def rad2deg(a: Any) -> Variable:
    """Radians as degrees."""
    return _floating(a) * (180 / np.pi)


def isfinite(a: Any) -> Variable:
    """Where `a` is neither infinite nor NaN."""
    return abs(_floating(a)) < np.inf


def isposinf(x: Any) -> Variable:
    """Where `x` is plus infinity."""
    result: Variable = eq(x, np.inf)
    return result


def isneginf(x: Any) -> Variable:
    """Where `x` is minus infinity."""
    result: Variable = eq(x, -np.inf)
    return result


def nan_to_num(x: Any, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Variable:
    """`x` with NaN and the infinities replaced, the latter by default with the extreme floats."""
    result = x = as_tensor_variable(x)
    if is_inexact(x.dtype):
        top = float(np.finfo(x.dtype).max)
        for test, value, usual in (
            (isnan, nan, 0),
            (isposinf, posinf, top),
            (isneginf, neginf, -top),
        ):
            result = switch(test(x), cast(usual if value is None else value, x.dtype), result)
    return result


def isclose(
    a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Variable:
    """Where `abs(a - b) <= atol + rtol * abs(b)`, or both are the same infinity."""
    a, b, _ = promoted(a, b, 1.0)
    close = (abs(a - b) <= operand(atol) + operand(rtol) * abs(b)) & isfinite(b) | eq(a, b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(
    a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Variable:
    """Whether `isclose` holds everywhere."""
    return reductions.all(isclose(a, b, rtol, atol, equal_nan))
