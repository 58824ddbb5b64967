"""The logarithm of an expression, built from those of its parts, so that nothing underflows.

Every form keeps the NaN of a negative operand, and has the right derivative, since `grad` applies
these to its cost.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce as fold
from typing import Any

import numpy as np

from tenfold.graph.nodes import Constant, Variable, literal
from tenfold.ops.absorbing import absorbing_mul
from tenfold.ops.accumulate import Cumprod, Cumsum, Prod
from tenfold.ops.arithmetic import (
    Add,
    Mul,
    Neg,
    Square,
    Sub,
    TrueDiv,
    add,
    mul,
    roughly,
    sign,
    square,
    true_div,
)
from tenfold.ops.exponential import (
    Exp,
    Expm1,
    Log1mexp,
    Pow,
    Sigmoid,
    Softplus,
    Tanh,
    log,
    log1mexp,
    log1p,
    softplus,
)
from tenfold.ops.logaddexp import logaddexp
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.softmax import LogSoftmax, Logsumexp, Softmax
from tenfold.ops.special_bessel import I0, I1, Iv, Ive, Kv, Kve, log_ive, log_kve
from tenfold.ops.special_error import Erf, Erfc, erf, erfcx
from tenfold.ops.special_gamma import Gamma, gammaln
from tenfold.ops.special_incomplete import Betainc, Gammainc, Gammaincc
from tenfold.ops.special_logs import (
    log_betainc,
    log_betaincc,
    log_gammainc,
    log_gammaincc,
)
from tenfold.ops.special_rising import Poch, gamma_sign, log_poch
from tenfold.ops.tails import (
    NEGLIGIBLE_EXPONENT,
    as_written,
    log_half_erfc,
    log_logistic_mass,
)
from tenfold.ops.trigonometric import Cosh, Sinh
from tenfold.ops.views import Broadcast, Transpose, broadcast_to
from tenfold.rewrite.complements import complement_of
from tenfold.rewrite.patterns import negated, nonnegative, number, size, spanned
from tenfold.rewrite.search import MOVING, SELECTING, Search, computed, moved_like

_MOST_MOVES = 8
_LOG_2 = math.log(2)


def _log_erfc(x: Variable) -> Any:
    return switch(roughly(x) > 0.5, log(erfcx(x)) - square(x), log1p(as_written(-erf(x))))


def _near_zero(value: Variable, first_order: Variable) -> Any:
    """log(value), given the logarithm of the first term of its series."""
    return switch(roughly(first_order) < NEGLIGIBLE_EXPONENT, first_order, log(as_written(value)))


def _log_betainc(a: Variable, b: Variable, x: Variable) -> Any:
    """Near 1, `x` has lost digits that its complement may have."""
    if (rest := complement_of(x)) is None:
        return log_betainc(a, b, x)
    # Both tails of the same operands are one call.
    near = roughly(rest) < 0.5
    shapes = (a, b) if a is b else (switch(near, b, a), switch(near, a, b))
    operands = *shapes, switch(near, rest, x)
    return switch(near, log_betaincc(*operands), log_betainc(*operands))


# The logarithms of functions that are never negative, from the function's value.
_OF_POSITIVE: dict[type, Callable[[Variable], Any]] = {
    Exp: lambda f: f._0,
    Sigmoid: lambda f: -softplus(negated(f._0)),
    Softplus: lambda f: _near_zero(f, f._0),
    Softmax: lambda f: LogSoftmax(f.op.axes)(f._0),
    Erfc: lambda f: _log_erfc(f._0),
    Cosh: lambda f: logaddexp(f._0, negated(f._0)) - _LOG_2,
    Gammainc: lambda f: log_gammainc(*f.args),
    Gammaincc: lambda f: log_gammaincc(*f.args),
    Betainc: lambda f: _log_betainc(*f.args),
    I0: lambda f: log_ive(0, f._0) + abs(f._0),
    Kv: lambda f: log_kve(*f.args) - f._1,
    Kve: lambda f: log_kve(*f.args),
}
# And of those that may be, where the logarithm is NaN.
_OF_SIGNED: dict[type, Callable[[Variable], Any]] = {
    Expm1: lambda f: f._0 + log1mexp(negated(f._0)),
    Sinh: lambda f: f._0 + log1mexp(-2 * f._0) - _LOG_2,
    I1: lambda f: log_ive(1, f._0) + abs(f._0),
    Iv: lambda f: log_ive(*f.args) + abs(f._1),
    Ive: lambda f: log_ive(*f.args),
    Gamma: lambda f: gammaln(f._0) + log(gamma_sign(f._0)),
    Poch: lambda f: log_poch(*f.args) + log(gamma_sign(f._0) * gamma_sign(f._0 + f._1)),
}
_IN_LOGARITHMS: dict[type, Any] = {Sum: Logsumexp, Prod: Sum, Cumprod: Cumsum}
# Functions that keep a sign and underflow with their operand, and their slopes at 0.
_LINEAR_AT_ZERO = {Erf: 2 / math.sqrt(math.pi), Tanh: 1}


class Logarithm(Search):
    """One search for the logarithm of a value."""

    def of(self, x: Variable, signed: bool = True) -> Any:
        """A better form of log(x). Unless `signed`, only if `x` is certain not to be negative."""
        kind = type(x.op)
        if self.spent():
            return None
        if form := _OF_POSITIVE.get(kind) or (signed and _OF_SIGNED.get(kind)):
            return form(x)
        if kind in _LINEAR_AT_ZERO and (small := self.of(x._0, False)) is not None:
            return _near_zero(x, _total([small], _LINEAR_AT_ZERO[kind]))
        if kind in MOVING and signed and (sides := _selected_difference(x)):
            return self._of_difference(*sides)
        if kind in SELECTING:
            return self.behind(x, lambda y: self.of(y, signed), lambda y: _plain(y, signed))
        if kind is Mul or kind is TrueDiv or kind is Neg:
            return self._of_product(x, signed)
        if kind is Pow or kind is Square:
            return self._of_power(x, signed)
        if kind is Sub:
            return self._of_difference(x._0, x._1) if signed else None
        if kind is Add:
            first = self.of(x._0, False)
            second = None if first is None else self.of(x._1, False)
            return None if second is None else logaddexp(first, second)
        return self._along_axes(x, signed) if kind in _IN_LOGARITHMS else None

    def _along_axes(self, x: Variable, signed: bool) -> Any:
        kind, terms = type(x.op), x._0
        form = self.of(terms, False)
        if kind is Prod and form is None:
            form = _plain(terms, False)
            if form is None and signed:
                return Sum(x.op.axes)(log(abs(terms))) + _plain(x.op(sign(terms)), True)
        if form is None:
            return None
        total = _IN_LOGARITHMS[kind](*x.op.settings)
        return total(broadcast_to(form, terms.lengths))

    def _of_power(self, x: Variable, signed: bool) -> Any:
        base, exponent = (x._0, literal(2, x.dtype)) if type(x.op) is Square else x.args
        form = self.of(base, False)
        if (known := number(exponent)) is not None:
            return form * exponent if form is not None and known else None
        if form is not None or nonnegative(base):
            return absorbing_mul(exponent, log(base) if form is None else form)
        if not signed:
            return None
        of_sign = switch(base < 0, _plain(literal(-1, x.dtype) ** exponent, True), 0)
        return absorbing_mul(exponent, log(abs(base))) + of_sign

    def _of_product(self, x: Variable, signed: bool) -> Any:
        """The factors that have forms leave the logarithm, and the others stay in one."""
        coefficient, factors = self._factors(x)
        above: list[Variable] = []
        below: list[Variable] = []
        forms, whole = [], False
        for factor, divides in factors:
            if type(factor.op) is Erfc:
                form = log_half_erfc(factor._0)
                coefficient *= 0.5 if divides else 2
            elif type(factor.op) is Expm1 and nonnegative(negated(factor._0)):
                form, coefficient = log1mexp(factor._0), -coefficient
            elif type(factor.op) is Log1mexp:
                form, coefficient = _near_zero(-factor, factor._0), -coefficient
            elif (form := self.of(factor, False)) is None:
                (below if divides else above).append(factor)
                continue
            forms.append(-form if divides else form)
            whole |= spanned(factor) == spanned(x)
        if signed and len(above) == 1 and not below:
            if coefficient < 0 and type(above[0].op) is Expm1:
                return _total([*forms, log1mexp(above[0]._0)], -coefficient)
            if coefficient > 0 and (last := self.of(above[0])) is not None:
                return _total([*forms, last], coefficient)
        # Within a sum, a form of small factors alone would cost a logarithm for each term.
        positive = coefficient > 0 and all(map(nonnegative, above + below))
        if not (forms and signed) and not (whole and positive):
            return None
        if positive and not above and not below:
            return _total(forms, coefficient)
        above += [literal(coefficient, x.dtype)] * (coefficient != 1 or not above)
        return _total([log(fold(true_div, below, fold(mul, above))), *forms], 1)

    def _factors(self, x: Variable) -> tuple[float, list[tuple[Variable, bool]]]:
        """The product of the moderate numbers, and each other factor with whether it divides."""
        coefficient, factors, pending = 1.0, [], [(x, False)]
        while pending:
            factor, divides = pending.pop()
            kind, known = type(factor.op), number(factor)
            if kind in (Mul, TrueDiv, Neg) and not self.spent():
                coefficient *= -1 if kind is Neg else 1
                flips = (False, kind is TrueDiv)
                pending += [(y, divides != flip) for y, flip in zip(factor.args, flips)][::-1]
            elif known and 1e-30 < abs(joined := coefficient * known ** (1 - 2 * divides)) < 1e30:
                coefficient = joined
            else:
                factors.append((factor, divides))
        return coefficient, factors

    def _of_difference(self, p: Variable, q: Variable) -> Any:
        if number(p) is not None or number(q) is not None:
            return None
        if (upper := self._logit(p)) is not None and (lower := self._logit(q)) is not None:
            return log_logistic_mass(upper, lower)
        if (a := self.of(p, False)) is None or (b := self.of(q, False)) is None:
            return None
        return a + switch(eq(b, -math.inf), 0, log1mexp(b - a))

    def _logit(self, p: Variable) -> Any:
        """The `x` for which `p` is sigmoid(x). A 0 or a 1 that is joined on is an infinite one."""
        if type(p.op) in SELECTING and not self.spent():
            return self.behind(p, self._logit, _logit_of_end)
        return p._0 if type(p.op) is Sigmoid else None


def _plain(x: Variable, signed: bool) -> Any:
    """log(x) as it is, in a form that no rule takes up again."""
    if not signed and not nonnegative(x):
        return None
    return computed(np.log, x) if isinstance(x, Constant) else log(as_written(x))


def _logit_of_end(p: Variable) -> Variable | None:
    while type(p.op) in (Broadcast, Transpose):
        p = p._0
    for end, logit in ((0, -math.inf), (1, math.inf)):
        if isinstance(p, Constant) and (p.data == end).all():
            return literal(logit, p.dtype)
    return None


def _selected_difference(x: Variable) -> tuple[Variable, Variable] | None:
    """The two sides, if `x` selects from a difference. To select from each first is less work."""
    moves = [x]
    while type(moves[-1]._0.op) in MOVING and len(moves) < _MOST_MOVES:
        moves.append(moves[-1]._0)
    base = moves[-1]._0
    if type(base.op) is not Sub or size(x) > size(base):
        return None
    p, q = (fold(lambda y, move: moved_like(move, y), moves[::-1], side) for side in base.args)
    return p, q


def _total(terms: Sequence[Variable], coefficient: float) -> Variable:
    total: Variable = fold(add, terms)
    return total if coefficient == 1 else total + math.log(coefficient)
