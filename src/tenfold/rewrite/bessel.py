"""Modified Bessel functions: their special orders, and products in which their growth cancels."""

from __future__ import annotations

from functools import reduce
from itertools import permutations
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Abs, Mul, Neg, TrueDiv, mul, true_div
from tenfold.ops.exponential import Exp, exp
from tenfold.ops.special_bessel import I0, I1, Iv, Kv, i0, i1, ive, kve
from tenfold.rewrite.patterns import number
from tenfold.rewrite.registry import rewrite, stabilize

_GROWTH = {I0: 1, I1: 1, Iv: 1, Kv: -1}  # each is about exp(growth * x)


@rewrite(Iv, stage=stabilize)
def bessel_of_low_order(value: Variable) -> Any:
    """iv(0, x) is i0(x), and iv(1, x) is i1(x)."""
    order = None if value._0.ndim else number(value._0)
    return (i1 if order else i0)(value._1) if order in (0, 1, -1) else None


def _factors(x: Variable, power: int, depth: int) -> list[tuple[Variable, int]]:
    kind = type(x.op)
    if not depth or (kind is not Mul and kind is not TrueDiv):
        return [(x, power)]
    second = power if kind is Mul else -power
    return _factors(x._0, power, depth - 1) + _factors(x._1, second, depth - 1)


def _growth(factor: Variable, x: Variable) -> int:
    """1 if the factor goes as exp(x) for a positive x, -1 if as exp(-x), and else 0."""
    if type(factor.op) is not Exp:
        growth = _GROWTH.get(type(factor.op), 0)
        return growth if growth and factor.args[-1] is x else 0
    sign, exponent = 1, factor._0
    while exponent is not x and type(exponent.op) in (Neg, Abs):
        if type(exponent.op) is Abs:
            return sign if exponent._0 is x else 0
        sign, exponent = -sign, exponent._0
    return sign if exponent is x else 0


def _split(factor: Variable) -> tuple[Any, Variable]:
    """A moderate part, and the logarithm of the rest."""
    kind, x = type(factor.op), factor.args[-1]
    if kind is Exp:
        return 1, x
    if kind is Kv:
        return kve(*factor.args), -x
    return ive(factor._0 if kind is Iv else int(kind is I1), x), abs(x)


@rewrite(Mul, TrueDiv, stage=stabilize)
def scaled_bessel(value: Variable) -> Any:
    """i1(x) / i0(x), iv(v, x) * exp(-x) and their kin are moderate where their factors overflow."""
    factors = _factors(value, 1, 2)
    if not any(type(factor.op) in _GROWTH for factor, _ in factors):
        return None
    for pair in permutations(factors, 2):
        (first, up), (second, down) = pair
        if type(first.op) not in _GROWTH:
            continue
        if up * _GROWTH[type(first.op)] + down * _growth(second, first.args[-1]) == 0:
            (left, rise), (right, fall) = _split(first), _split(second)
            rest = exp((rise if up > 0 else -rise) + (fall if down > 0 else -fall))
            kept = [f for f in factors if f is not pair[0] and f is not pair[1]]
            kept += [(left, up), (right, down)]
            above = reduce(mul, [x for x, power in kept if power > 0], rest)
            return reduce(true_div, [x for x, power in kept if power < 0], above)
    return None
