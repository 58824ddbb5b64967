"""Questions that many rules ask of a variable. Each looks a bounded distance up the graph."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf, prod
from typing import Any

from tenfold.graph.nodes import Constant, Variable
from tenfold.ops.accumulate import Cumsum
from tenfold.ops.arithmetic import Abs, Add, Maximum, Mul, Neg, Sqrt, Square, Sub, TrueDiv
from tenfold.ops.elementwise import Cast
from tenfold.ops.exponential import Exp, Pow, Sigmoid, Softplus
from tenfold.ops.gather import Gather
from tenfold.ops.logic import Gt, Lt, Switch
from tenfold.ops.reduce import Sum
from tenfold.ops.slicing import Slice
from tenfold.ops.softmax import Softmax
from tenfold.ops.special_error import Erfc
from tenfold.ops.views import Broadcast, Reshape, Transpose
from tenfold.rewrite.registry import Clients

_NEVER_NEGATIVE = {Exp, Square, Abs, Sqrt, Sigmoid, Softplus, Softmax, Erfc}
_KEEP_SIGN = {Sum, Cumsum, Gather, Slice, Transpose, Broadcast, Reshape}


def number(x: Variable) -> Any:
    """The Python number at every position of `x`, or None."""
    if not x.fixed:
        return None
    while type(x.op) is Broadcast or type(x.op) is Transpose:
        x = x._0
    return x.data.item() if isinstance(x, Constant) and x.data.size == 1 else None


def is_real(x: Variable) -> bool:
    return x.type.dtype[0] == "f"


def beside(value: Variable, wanted: Any) -> Variable | None:
    """The other operand of a binary op, if one of them is the number `wanted`."""
    x, y = value.args
    return y if number(x) == wanted else x if number(y) == wanted else None


def one_plus(value: Variable) -> Variable | None:
    """The `x` of `1 + x`."""
    return beside(value, 1) if type(value.op) is Add else None


def one_minus(value: Variable) -> Variable | None:
    """The `x` of `1 - x`."""
    return value._1 if type(value.op) is Sub and number(value._0) == 1 else None


def negated(x: Variable) -> Variable:
    return x._0 if type(x.op) is Neg else -x


def are_opposite(x: Variable, y: Variable) -> bool:
    return (type(x.op) is Neg and x._0 is y) or (type(y.op) is Neg and y._0 is x)


def nonnegative(x: Variable, reach: int = 6) -> bool:
    """Whether each element is certain to be at least zero, or NaN."""
    kind = type(x.op)
    if not is_real(x):
        return x.dtype[0] in "bu"
    if isinstance(x, Constant):
        return not (x.data < 0).any()
    if kind in _NEVER_NEGATIVE or not reach:
        return kind in _NEVER_NEGATIVE
    if kind in _KEEP_SIGN or kind is Cast:
        return nonnegative(x._0, reach - 1)
    if kind is Switch:
        clips = type(x._0.op) in (Lt, Gt) and beside(x._0, 0) is x._2
        clips = clips and (x._0._0 is x._2) == (type(x._0.op) is Lt)
        return nonnegative(x._1, reach - 1) and (clips or nonnegative(x._2, reach - 1))
    if kind is Pow:
        return nonnegative(x._0, reach - 1)
    if kind is Maximum:
        return any(nonnegative(operand, reach - 1) for operand in x.args)
    return kind in (Add, Mul, TrueDiv) and all(nonnegative(a, reach - 1) for a in x.args)


def size(x: Variable) -> float:
    """The number of elements, which counts as infinite unless it is static."""
    shape = x.type.shape
    return inf if None in shape else prod(shape)  # type: ignore[arg-type]


def spanned(x: Variable) -> int:
    """One bit for each axis along which `x` may vary, counted from the last."""
    bits = 0
    for length in x.type.shape:
        bits = bits << 1 | (length != 1)
    return bits


def varies_along(x: Variable, axes: Iterable[int], rank: int) -> bool:
    """Whether `x`, broadcast to `rank` axes, may vary along any of `axes`."""
    return bool(spanned(x) & sum(1 << (rank - 1 - axis) for axis in axes))


def moves_unit_axes(x: Variable) -> bool:
    """Whether `x` is a transpose that only adds and drops axes of length 1."""
    if type(x.op) is not Transpose:
        return False
    kept = [axis for axis in x.op.order if axis is not None]
    return kept == sorted(kept)


def only_result(x: Variable, clients: Clients) -> Variable | None:
    """The first output of the one node that reads `x`, if it is read once."""
    readers = clients[x]
    return readers[0].outputs[0] if len(readers) == 1 and readers[0] is not None else None
