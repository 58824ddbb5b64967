"""Reductions, running sums, softmax and sorting."""

from __future__ import annotations

from functools import reduce as fold
from typing import Any

import numpy as np

import tenfold.tensor as tt
from tenfold.graph.nodes import Variable
from tenfold.ops.accumulate import Cumprod, Cumsum, Prod
from tenfold.ops.arithmetic import add, mul
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import and_, eq, or_, switch
from tenfold.ops.reduce import All, Any_, Max, Min, Sum, reduce
from tenfold.ops.softmax import LogSoftmax, Logsumexp, Peak, Softmax
from tenfold.ops.views import expand_dims
from tenfold.pymc.translate.rules import Site, entry_for, translates
from tenfold.pymc.translate.translation import settled
from tenfold.pymc.translate.values import known

_FOLDS: dict[str, Any] = {
    "Add": Sum,
    "Mul": Prod,
    "MulWithoutZeros": Prod,
    "AND": All,
    "OR": Any_,
    "Maximum": Max,
    "Minimum": Min,
}
_COMBINE: dict[Any, Any] = {Sum: add, Prod: mul, All: and_, Any_: or_}


def _axes(axis: Any, x: Variable) -> tuple[int, ...]:
    if axis is None or not x.ndim:
        return tuple(range(x.ndim))
    return tuple(sorted(int(k) % x.ndim for k in np.atleast_1d(axis)))


@translates("CAReduce", "NonZeroDimsCAReduce", "MaxAndMinCAReduce")
def reduction(site: Site, x: Variable) -> Any:
    kind, axes = entry_for(site.op.scalar_op, _FOLDS), _axes(site.op.axis, x)
    if kind is None or (kind in (All, Any_) and site.dtype != "bool"):
        return None
    entries = site.translation.known_entries(x)
    x = cast(x, site.dtype)
    if type(site.op.scalar_op).__name__ == "MulWithoutZeros":
        some = reduce(Any_, cast(x, "bool"), axes)
        return switch(some, reduce(Prod, switch(eq(x, 0), 1, x), axes), 0)
    if entries and axes and kind in _COMBINE:
        combine = _COMBINE[kind]
        return fold(lambda a, b: settled(combine(a, b)), [cast(n, site.dtype) for n in entries])
    if getattr(site.op, "initial", None):  # an empty axis gives the far end of the dtype's range
        if x.dtype[0] != "f":
            return None
        return reduce(Peak, x, axes) if kind is Max else -reduce(Peak, -x, axes)
    return reduce(kind, x, axes)


@translates("Argmax")
def argmax(site: Site, x: Variable) -> Any:
    return tt.argmax(x, axis=_axes(site.op.axis, x))


@translates("CumOp")
def running(site: Site, x: Variable) -> Any:
    x, axis = cast(x, site.dtype), site.op.axis
    if axis is None:
        x, axis = x.ravel(), 0
    return (Cumsum if site.op.mode == "add" else Cumprod)(axis % x.ndim)(x)


@translates("Softmax")
def softmax(site: Site, x: Variable) -> Any:
    return Softmax(_axes(site.op.axis, x))(cast(x, site.dtype))


@translates("LogSoftmax")
def log_softmax(site: Site, x: Variable) -> Any:
    return LogSoftmax(_axes(site.op.axis, x))(cast(x, site.dtype))


@translates("LogSumExp")
def logsumexp(site: Site, x: Variable) -> Any:
    return reduce(Logsumexp, cast(x, site.dtype), _axes(site.op.axis, x))


@translates("SoftmaxGrad")
def softmax_gradient(site: Site, cotangent: Variable, shares: Variable) -> Any:
    weighted, axes = cotangent * shares, _axes(site.op.axis, shares)
    return weighted - shares * expand_dims(reduce(Sum, weighted, axes), axes)


@translates("SortOp", "ArgSortOp")
def sort(site: Site, x: Variable, *given_axis: Variable) -> Any:
    axis = known(given_axis[0]) if given_axis else site.op.axis
    if axis is None:
        return None
    return (tt.sort if type(site.op).__name__ == "SortOp" else tt.argsort)(x, axis=axis)


@translates("SearchsortedOp")
def searchsorted(site: Site, x: Variable, values: Variable, *sorter: Variable) -> Any:
    return tt.searchsorted(x[sorter[0]] if sorter else x, values, side=site.op.side)
