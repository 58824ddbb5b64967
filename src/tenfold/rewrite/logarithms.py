"""The rules that give a logarithm a form that neither underflows nor cancels.

`grad` applies these to graphs as users wrote them, so each matches either order of operands.
"""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.accumulate import Cumprod, Prod
from tenfold.ops.arithmetic import Add, Mul, Neg, Square, Sub, TrueDiv, roughly
from tenfold.ops.exponential import (
    Exp,
    Expm1,
    Log,
    Log1p,
    Pow,
    Sigmoid,
    log,
    log1mexp,
    log1p,
    softplus,
)
from tenfold.ops.logic import switch
from tenfold.ops.reduce import Sum
from tenfold.ops.special_error import Erfc
from tenfold.ops.special_incomplete import Betainc, Gammainc, Gammaincc
from tenfold.ops.tails import as_written
from tenfold.rewrite.complements import as_affine, without_cancelling
from tenfold.rewrite.log_forms import Logarithm
from tenfold.rewrite.patterns import (
    are_opposite,
    is_real,
    negated,
    one_minus,
    one_plus,
)
from tenfold.rewrite.registry import rewrite, stabilize
from tenfold.rewrite.search import MOVING, SELECTING

_SUMS = frozenset([Add, Sub, Sum])
_PRODUCTS = frozenset([Mul, TrueDiv, Neg, Square, Pow, Prod, Cumprod])
_COMPOUND = _SUMS | _PRODUCTS | SELECTING
# For these multiples of a function, the form of log(1 + x) is accurate near 0 as well.
_CHANCES = {Sigmoid: -1, Erfc: -0.5, Gammainc: -1, Gammaincc: -1, Betainc: -1, Expm1: 1}


@rewrite(Log, stage=stabilize)
def log_of_probability(value: Variable) -> Variable | None:
    """Probabilities underflow long before their logarithms do, and Bessel functions overflow."""
    x = value._0
    return Logarithm().of(x) if type(x.op) not in _COMPOUND and is_real(x) else None


@rewrite(Log, stage=stabilize)
def log_of_sum(value: Variable) -> Any:
    """Logarithms of 1 + x, and of sums and differences of exponentials and of probabilities."""
    x = value._0
    if type(x.op) not in _SUMS or not is_real(x):
        return None
    if (small := one_plus(x)) is not None:
        return log1p(small)
    if (small := one_minus(x)) is not None:
        return log1p(negated(small))
    return Logarithm().of(x)


@rewrite(Log, stage=stabilize)
def log_before_indexing(value: Variable) -> Variable | None:
    """log(f(x)[i]) is log(f(x))[i], where the logarithm of `f` has a better form."""
    x = value._0
    return Logarithm().of(x) if type(x.op) in SELECTING and is_real(x) else None


@rewrite(Log, stage=stabilize)
def log_of_product(value: Variable) -> Any:
    """log(a * exp(x)) is log(a) + x, and likewise for any factor that has a better form."""
    x = value._0
    if type(x.op) not in _PRODUCTS or not is_real(x):
        return None
    if type(x.op) is not TrueDiv:
        return Logarithm().of(x)
    a, b = x.args
    if type(a.op) is Sigmoid and type(b.op) is Sigmoid and are_opposite(a._0, b._0):
        return a._0
    return Logarithm().of(x)


@rewrite(Log1p, stage=stabilize)
def log1p_of_exp(value: Variable) -> Any:
    """exp overflows, and a probability rounds to 1, long before the result does."""
    x = value._0
    if not is_real(x):
        return None
    whole = offset, scale, core = as_affine(x, 1)
    if offset == 1 and type(core.op) is Exp and abs(scale) == 1:
        return softplus(core._0) if scale == 1 else log1mexp(core._0)
    if (offset, scale) == (1, -1) and (rest := _log_of_rest(core)) is not None:
        return rest
    if (total := without_cancelling(whole)) is None:
        return None
    while type(core.op) in MOVING:
        core = core._0
    if offset == 1 and _CHANCES.get(type(core.op)) == scale:
        return log(total)
    return switch(roughly(x) > -0.5, log1p(as_written(x)), log(total))


def _log_of_rest(share: Variable) -> Any:
    """log(1 - a / (a + b)) and log(1 - q ** y)."""
    if type(share.op) is TrueDiv and type(share._1.op) is Add and share._0 in share._1.args:
        terms = share._1.args
        return -log1p(share._0 / terms[terms[0] is share._0])
    form = Logarithm().of(share, False) if type(share.op) is Pow else None
    return None if form is None else log1mexp(form)
