"""From the logarithm of a chance to that of its complement, also where the first has rounded to 0.

PyMC takes every upper tail, and every interval, from log CDFs in this way.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfold.graph.nodes import Constant, Variable
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub, roughly
from tenfold.ops.exponential import Log, Log1mexp, Log1p, Softplus, exp, log, log1mexp, softplus
from tenfold.ops.logic import eq, switch
from tenfold.ops.special_logs import (
    LogBetainc,
    LogBetaincc,
    LogGammainc,
    LogGammaincc,
    log_betainc,
    log_betaincc,
    log_gammainc,
    log_gammaincc,
)
from tenfold.ops.tails import (
    AsWritten,
    LogCloglog,
    LogHalfErfc,
    as_written,
    log_cloglog,
    log_half_erfc,
)
from tenfold.rewrite.complements import complement_of
from tenfold.rewrite.log_forms import Logarithm
from tenfold.rewrite.patterns import negated
from tenfold.rewrite.registry import rewrite, stabilize
from tenfold.rewrite.search import SELECTING, Search, computed


def _unwrapped(x: Variable) -> Variable:
    return x._0 if type(x.op) is AsWritten else x


def _of_log(x: Variable) -> Any:
    rest = complement_of(_unwrapped(x._0))
    return None if rest is None else log(rest)


def _of_hazard(x: Variable) -> Any:
    """`x` is minus a hazard, which may underflow."""
    if type(x.op) is Neg and type(x._0.op) is Softplus:
        return -softplus(negated(x._0._0))
    hazard = Logarithm().of(negated(x), False)
    return None if hazard is None else log_cloglog(hazard)


# log(1 - exp(x)) for each kind of `x`.
_FORMS: dict[type, Callable[[Variable], Any]] = {
    Log: _of_log,
    Log1p: lambda x: log(negated(_unwrapped(x._0))),
    Log1mexp: lambda x: switch(x._0 > 0, math.nan, x._0),
    LogCloglog: lambda x: -exp(x._0),
    LogHalfErfc: lambda x: log_half_erfc(negated(x._0)),
    LogGammainc: lambda x: log_gammaincc(*x.args),
    LogGammaincc: lambda x: log_gammainc(*x.args),
    LogBetainc: lambda x: log_betaincc(*x.args),
    LogBetaincc: lambda x: log_betainc(*x.args),
    Neg: _of_hazard,
    Mul: _of_hazard,
}


class _Complement(Search):
    def of(self, x: Variable) -> Any:
        """A better form of log(1 - exp(x))."""
        if type(x.op) in SELECTING:
            return None if self.spent() else self.behind(x, self.of, _plain)
        form = _FORMS.get(type(x.op))
        return form(x) if form else None

    def of_gap(self, a: Variable, b: Variable) -> Any:
        """log(1 - exp(b - a)), by the complements where both chances are all but 1."""
        if (rest_a := self.of(a)) is None or (rest_b := self.of(b)) is None:
            return None
        near = (roughly(b) > -math.sqrt(np.finfo(b.dtype).tiny)) & (a <= 0)
        rests = switch(eq(rest_a, -math.inf), rest_a, rest_a - rest_b)
        return log1mexp(as_written(switch(near, rests, b - a))) + switch(near, rest_b, 0)


def _plain(x: Variable) -> Any:
    return computed(log1mexp.reference, x) if isinstance(x, Constant) else log1mexp(as_written(x))


@rewrite(Log1mexp, stage=stabilize)
def log_of_complement(value: Variable) -> Any:
    """The other tail has a logarithm of its own, and so has the mass between two far bounds."""
    x, search = value._0, _Complement()
    form = search.of(x)
    if form is not None or type(x.op) not in (Add, Sub):
        return form
    # In b - a, a negation in either term may have been merged with the operator.
    first, second = x._0, x._1 if type(x.op) is Add else negated(x._1)
    form = search.of_gap(negated(second), first)
    return search.of_gap(negated(first), second) if form is None else form
