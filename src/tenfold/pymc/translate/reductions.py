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
from tenfold.pymc.translate.rules import listed_as, translates
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import known, settled

_FOLDS: dict[str | None, Any] = {"Add": Sum, "Mul": Prod, "AND": All, "OR": Any_}
_COMBINE: dict[Any, Any] = {Sum: add, Prod: mul, All: and_, Any_: or_}


def _axes(axis: Any, x: Variable) -> tuple[int, ...]:
    if axis is None or not x.ndim:
        return tuple(range(x.ndim))
    return tuple(sorted(int(k) % x.ndim for k in np.atleast_1d(axis)))


@translates(
    "CAReduce Sum Prod ProdWithoutZeros All Any Max Min",
    ignores="upcast_discrete_output no_zeros_in_input",  # a rule for the dtype, and a promise
)
def reduction(
    site: Site, x: Variable, *, scalar_op: Any, axis: Any, acc_dtype: str, initial: bool = False
) -> Any:
    """The elements are converted to `acc_dtype` and combined, and only then is the result cast."""
    name, axes, working = listed_as(scalar_op), _axes(axis, x), acc_dtype or site.dtype
    if name in ("Maximum", "Minimum"):
        result = _extreme(x, axes, name == "Maximum", initial)
    elif name in ("AND", "OR"):
        result = _folded(site, _FOLDS[name], x, axes, "bool") if x.dtype == "bool" else None
    elif working == "bool" or name not in ("Add", "Mul", "MulWithoutZeros"):
        result = None
    elif name == "MulWithoutZeros":
        others = reduce(Prod, switch(eq(x, 0), 1, cast(x, working)), axes)
        result = switch(reduce(Any_, cast(x, "bool"), axes), others, 0)
    else:
        result = _folded(site, _FOLDS[name], x, axes, working)
    return None if result is None else cast(result, site.dtype)


def _folded(site: Site, kind: Any, x: Variable, axes: tuple[int, ...], dtype: str) -> Variable:
    if axes and (entries := site.translation.known_entries(x)):
        return fold(lambda a, b: settled(_COMBINE[kind](a, b)), [cast(n, dtype) for n in entries])
    return reduce(kind, cast(x, dtype), axes)


def _extreme(x: Variable, axes: tuple[int, ...], largest: bool, initial: bool) -> Variable | None:
    """With `initial`, an empty axis gives the far end of the dtype's range."""
    if not initial and x.dtype[0] != "c":
        return reduce(Max if largest else Min, x, axes)
    if x.dtype[0] != "f":
        return None
    return reduce(Peak, x, axes) if largest else -reduce(Peak, -x, axes)


@translates("Argmax", real=True)
def argmax(site: Site, x: Variable, *, axis: Any) -> Any:
    return tt.argmax(x, axis=_axes(axis, x))


@translates("CumOp")
def running(site: Site, x: Variable, *, axis: int | None, mode: str) -> Any:
    if axis is None:
        x, axis = x.ravel(), 0
    wide = cast(x, "int64" if site.dtype == "bool" else site.dtype)
    return (Cumsum if mode == "add" else Cumprod)(axis % x.ndim)(wide)


@translates("Softmax", real=True)
def softmax(site: Site, x: Variable, *, axis: Any) -> Any:
    return Softmax(_axes(axis, x))(cast(x, site.dtype))


@translates("LogSoftmax", real=True)
def log_softmax(site: Site, x: Variable, *, axis: Any) -> Any:
    return LogSoftmax(_axes(axis, x))(cast(x, site.dtype))


@translates("LogSumExp", real=True)
def logsumexp(site: Site, x: Variable, *, axis: Any) -> Any:
    return reduce(Logsumexp, cast(x, site.dtype), _axes(axis, x))


@translates("SoftmaxGrad")
def softmax_gradient(site: Site, cotangent: Variable, shares: Variable, *, axis: Any) -> Any:
    weighted, axes = cotangent * shares, _axes(axis, shares)
    return weighted - shares * expand_dims(reduce(Sum, weighted, axes), axes)


@translates("SortOp ArgSortOp", real=True, ignores="kind")  # ours is stable, which suits every kind
def sort(site: Site, x: Variable, *given_axis: Variable, axis: int | None = None) -> Any:
    if given_axis and (axis := known(given_axis[0])) is None:  # PyTensor 2 passes it as an input
        return None
    return (tt.sort if listed_as(site.op) == "SortOp" else tt.argsort)(x, axis=axis)


@translates("SearchsortedOp", real=True)
def searchsorted(site: Site, x: Variable, values: Variable, *sorter: Variable, side: str) -> Any:
    return tt.searchsorted(x[sorter[0]] if sorter else x, values, side=side)
