"""Differences that cancel as written, because a function is near its limit: 1 - erf(x) and its kin.

A value is read as `offset + scale * core`, so every way to write the constants gives one form.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Add, Mul, Neg, Rounded, Sqrt, Square, Sub, TrueDiv
from tenfold.ops.exponential import Exp, Expm1, Pow, Sigmoid, Tanh, exp, expm1, sigmoid
from tenfold.ops.special_error import Erf, Erfc, erf, erfc
from tenfold.ops.special_incomplete import Betainc, Gammainc, Gammaincc, gammainc, gammaincc
from tenfold.ops.special_logs import log_betaincc
from tenfold.ops.tails import RootSum, as_written, root_sum
from tenfold.ops.trigonometric import Arctan, Arctan2, arctan2
from tenfold.rewrite.patterns import are_opposite, is_real, negated, number
from tenfold.rewrite.registry import rewrite, stabilize
from tenfold.rewrite.search import SELECTING, Search

_DEEPEST_CONSTANTS = 8


class Affine(NamedTuple):
    """`offset + scale * core`."""

    offset: float
    scale: float
    core: Variable

    def meets(self, limit: float) -> bool:
        """Whether this is zero where the core is `limit`, but for the rounding of its constants."""
        rounding = 2 * float(np.finfo(self.core.dtype).eps)
        return math.isclose(self.offset, -self.scale * limit, rel_tol=rounding)


def as_affine(x: Variable, offset: float = 0, scale: float = 1) -> Affine:
    """`offset + scale * x`, with the numbers that `x` adds and multiplies by taken out."""
    for _ in range(_DEEPEST_CONSTANTS):
        kind = type(x.op)
        if kind is Neg or kind is Rounded:
            x, scale = x._0, -scale if kind is Neg else scale
            continue
        if kind not in (Add, Sub, Mul, TrueDiv):
            break
        left, right = number(x._0), number(x._1)
        known, rest = (left, x._1) if right is None else (right, x._0)
        if not known or not math.isfinite(known) or (kind is TrueDiv and right is None):
            break
        if kind is Mul or kind is TrueDiv:
            scale = scale * known if kind is Mul else scale / known
        elif kind is Sub and right is None:
            offset, scale = offset + scale * known, -scale
        else:
            offset += scale * known * (1 if kind is Add else -1)
        x = rest
    return Affine(offset, scale, x)


def times(scale: float, x: Variable) -> Variable:
    return x if scale == 1 else -x if scale == -1 else x * scale


def _is_square(x: Variable, of: Variable) -> bool:
    kind = type(x.op)
    twice = kind is Square or (kind is Pow and number(x._1) == 2) or (kind is Mul and x._0 is x._1)
    return twice and (x._0 is of or are_opposite(x._0, of))


def _beside_square(root: Variable, x: Variable) -> Variable | None:
    """The `c` of `sqrt(x * x + c)`."""
    if type(root.op) is not Sqrt:
        return None
    match root._0:
        case Sub(a, b) if _is_square(a, x):
            return -b
        case Add(a, b):
            for one, other in ((a, b), (b, a)):
                if _is_square(one, x):
                    return other
                for inner, rest in (one.args, one.args[::-1]) if type(one.op) is Add else ():
                    if _is_square(inner, x):
                        return rest + other
    return None


def _sine_from(limit: float, quotient: Variable) -> Any:
    """x / sqrt(x * x + c), less its limit of 1 or -1."""
    x, root = quotient.args
    c = _beside_square(root, x)
    return None if c is None else times(-limit, root_sum(times(-limit, x), root, c) / root)


def _from_top(value: Affine) -> Any:
    """A multiple of (x + root) / root, less its limit."""
    above, below = map(as_affine, value.core.args)
    total, ratio = above.core, above.scale / below.scale
    if type(total.op) is not RootSum or above.offset or below.offset or below.core is not total._1:
        return None
    rest = root_sum(negated(total._0), total._1, total._2) / total._1
    return times(-value.scale * ratio, rest) if value.meets(2 * ratio) else None


# For each limit of a function f, the form of f - limit. It takes the value of f.
_FROM_LIMIT: dict[type, list[tuple[float, Callable[[Variable], Any]]]] = {
    Exp: [(1, lambda f: expm1(f._0))],
    Expm1: [(-1, lambda f: exp(f._0))],
    Sigmoid: [(1, lambda f: -sigmoid(negated(f._0)))],
    Tanh: [(-1, lambda f: 2 * sigmoid(2 * f._0)), (1, lambda f: -2 * sigmoid(-2 * f._0))],
    Erf: [(-1, lambda f: erfc(negated(f._0))), (1, lambda f: -erfc(f._0))],
    Erfc: [(1, lambda f: -erf(f._0)), (2, lambda f: -erfc(negated(f._0)))],
    Arctan: [
        (-math.pi / 2, lambda f: arctan2(1, negated(f._0))),
        (math.pi / 2, lambda f: -arctan2(1, f._0)),
    ],
    Arctan2: [(math.pi, lambda f: -arctan2(1, negated(f._1)) if number(f._0) == 1 else None)],
    Gammainc: [(1, lambda f: -gammaincc(*f.args))],
    Gammaincc: [(1, lambda f: -gammainc(*f.args))],
    Betainc: [(1, lambda f: -exp(log_betaincc(*f.args)))],
    TrueDiv: [(-1, lambda f: _sine_from(-1, f)), (1, lambda f: _sine_from(1, f))],
}


def without_cancelling(value: Affine, search: Search | None = None) -> Variable | None:
    """The same value, if it is a function's distance from one of its limits."""
    offset, scale, core = value
    search = search or Search()
    if offset and type(core.op) in SELECTING and not search.spent():
        selected: Variable | None = search.behind(
            core,
            lambda part: without_cancelling(as_affine(part, offset, scale), search),
            lambda part: offset + times(scale, part if part.fixed else as_written(part)),
        )
        return selected
    for limit, form in _FROM_LIMIT.get(type(core.op), ()):
        if value.meets(limit) and (distance := form(core)) is not None:
            return times(scale, distance)
    return _from_top(value) if offset and type(core.op) is TrueDiv else None  # type: ignore[no-any-return]


def complement_of(p: Variable) -> Variable | None:
    """1 - p, where that has a form that does not cancel."""
    return without_cancelling(as_affine(p, 1, -1))


@rewrite(Add, Sub, stage=stabilize)
def complement(value: Variable) -> Variable | None:
    """exp(x) - 1, 1 - sigmoid(x), 1 - erf(x) and their kin have functions of their own."""
    if not (value._0.fixed or value._1.fixed) or not is_real(value):
        return None
    return without_cancelling(as_affine(value))


@rewrite(Add, Sub, stage=stabilize)
def root_beside_its_square(value: Variable) -> Any:
    """x + sqrt(x * x + c) is c / (sqrt(x * x + c) - x), where x is negative."""
    for position, root in enumerate(value.args):
        other = value.args[1 - position]
        if is_real(root) and (c := _beside_square(root, other)) is not None:
            if type(value.op) is Add:
                return root_sum(other, root, c)
            return times(-1 if position else 1, root_sum(negated(other), root, c))
    return None
