"""Doing less for each element of a product: fewer divisions, and constant factors outside.

Factors that vary keep their written order, since a product that nobody wrote may overflow where
the written ones do not. Only moderate constants move. Sums, dots and scatters then apply a last
factor to their own, smaller, results. All this is left undone where the last bit can show.
"""

from __future__ import annotations

from collections import Counter
from math import inf, isfinite
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import Abs, Mul, Neg, Sqrt, TrueDiv
from tenfold.ops.contraction import Contraction
from tenfold.ops.core import Matmul
from tenfold.ops.exponential import Exp
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.views import Transpose, View, broadcast_to, expand_dims, swap_last, transpose
from tenfold.rewrite.algebra import is_normal
from tenfold.rewrite.broadcasting import padded
from tenfold.rewrite.exactness import must_be_as_written
from tenfold.rewrite.patterns import is_real, number, size, spanned
from tenfold.rewrite.registry import Clients, canonicalize, rewrite, specialize

_FEWEST_FOR_RECIPROCAL = 16  # elements
_FARTHEST_ARGUMENT = 6  # nodes
_TAKE_A_FACTOR = (Mul, TrueDiv, Neg, Sum, Scatter, Transpose)
_MODERATE = 2.0**12  # the most by which moving constants may change an intermediate value


@rewrite(Mul, TrueDiv, Neg, stage=specialize, readers=True)
def group_factors(value: Variable, clients: Clients) -> Variable | None:
    """Constants multiply each other and come last, and a divisor is inverted once."""
    if not value.ndim or value.fixed or not is_real(value) or must_be_as_written(value, clients):
        return None
    core, coefficient = _factored(value, clients)
    if all(reader and type(reader.op) in _TAKE_A_FACTOR for reader in clients[value]):
        clients.notes[value] = core, coefficient  # its readers can then leave it uncomputed
    is_as_written = core is value or (core in value.args and type(value.op) is not TrueDiv)
    return None if is_as_written else _scaled(core, coefficient)


def _factored(value: Variable, clients: Clients) -> tuple[Variable, float]:
    """`value` as a core times a moderate constant."""
    x, a = _split(value._0, clients)
    if type(value.op) is Neg:
        return x, -a
    y, b = _split(value._1, clients)
    divides = type(value.op) is TrueDiv
    inverts = divides and _is_worth_inverting(value, clients)
    coefficient = a / b if divides else a * b
    if not _is_moderate(coefficient) or (divides and not inverts and y is None):
        x, y, coefficient = *value.args, 1.0
    if x is None and divides:
        x, coefficient = literal(coefficient, value.dtype), 1.0
    if x is None or y is None:
        return (y if x is None else x), coefficient
    if inverts:
        return _by_reciprocal(x, y), coefficient
    return (value if (x, y) == value.args else value.op(x, y)), coefficient


def _is_moderate(factor: float) -> bool:
    return 1 / _MODERATE <= abs(factor) <= _MODERATE


def _split(x: Variable, clients: Clients) -> tuple[Any, float]:
    """`x` as a core, or None, times a moderate constant."""
    known = number(x)
    return (None, known) if known and _is_moderate(known) else clients.notes.get(x, (x, 1.0))


def _scaled(core: Variable, coefficient: float) -> Variable:
    if abs(coefficient) == 1:
        return core if coefficient == 1 else -core
    if type(core.op) is Mul:
        for cheap, rest in (core.args, core.args[::-1]):
            if cheap.fixed or spanned(cheap) != spanned(core):
                return rest * (cheap * coefficient)
    return core * coefficient


def _is_worth_inverting(quotient: Variable, clients: Clients) -> bool:
    divisor = quotient._1
    if size(quotient) < _FEWEST_FOR_RECIPROCAL:
        return False
    if (known := number(divisor)) is not None:
        return bool(known) and is_normal(1 / known, divisor.dtype)
    if divisor.fixed or spanned(divisor) != spanned(quotient):
        return True
    if TrueDiv not in clients.notes:
        quotients = (x for x in clients if type(x.op) is TrueDiv)
        free = (x._1 for x in quotients if not must_be_as_written(x, clients))
        clients.notes[TrueDiv] = Counter(free)
    return bool(clients.notes[TrueDiv][divisor] > 1)


def _by_reciprocal(x: Variable, divisor: Variable) -> Variable:
    """`x / divisor`. The reciprocal of a subnormal float overflows, so both are lifted first.

    A root is never subnormal, and an exponential only once it has underflowed.
    """
    source = divisor
    while isinstance(source.op, View):
        source = source._0
    if type(source.op) in (Exp, Sqrt):
        return x * (1 / divisor)
    limits = np.finfo(divisor.dtype)
    lift = switch(abs(divisor) < limits.tiny, 1 / limits.eps, 1)
    result: Variable = x * lift * (1 / (divisor * lift))
    return result


def _peeled(x: Variable) -> list[tuple[Variable, Variable]]:
    """The ways to read `x` as a scale times a core as large as itself, which may be added up.

    Not where an argument is scaled, as in sum(x / n): that is written to keep a sum in range.
    """
    if not is_real(x):
        return []
    if type(x.op) is Neg:
        return [(literal(-1, x.dtype), x._0)]
    if type(x.op) is not Mul:
        return []
    ways = [(a, b) for a, b in (x.args, x.args[::-1]) if spanned(a) != spanned(x) == spanned(b)]
    return [(a, b) for a, b in ways if abs(number(a) or 0) >= 1 or not _is_argument(b)]


def _is_argument(x: Variable) -> bool:
    """Whether `x` is an argument, but for views, signs and smaller factors."""
    for _ in range(_FARTHEST_ARGUMENT):
        if isinstance(x.op, View) or type(x.op) in (Abs, Neg, Gather):
            x = x._0
        elif type(x.op) is Mul and spanned(x._0) != spanned(x._1):
            x = max(x.args, key=spanned)
    return x.op is None and not x.fixed


@rewrite(Sum, stage=specialize)
def scale_after_sum(value: Variable) -> Any:
    """sum(s * x) is s * sum(x), where `s` is the same all along the summed axes."""
    x, axes = value._0, value.op.axes
    if any(x.type.shape[axis] == 0 for axis in axes):
        return literal(0, x.dtype)
    for scale, core in _peeled(x):
        aligned = padded(scale, x.ndim) if scale.ndim else scale
        if not scale.ndim:
            return value.op(core) * scale
        if all(aligned.type.shape[axis] == 1 for axis in axes):
            return value.op(core) * transpose(aligned, [k for k in range(x.ndim) if k not in axes])
    return None


@rewrite(Scatter, stage=specialize)
def scale_after_scatter(value: Variable) -> Any:
    """A scalar factor of many values that are added into few places is applied to those."""
    x, y, *indices = value.args
    if value.op.add and size(x) * 2 <= size(y) > size(x):
        for scale, core in _peeled(y):
            if not scale.ndim:
                zeros = broadcast_to(literal(0, x.dtype), x.lengths)
                total = value.op(zeros, core, *indices)
                if isfinite(number(scale) or inf):
                    return x + total * scale
                # An infinite scale must not spoil the places that no index names.
                return x + switch(eq(total, 0), total, total * scale)
    return None


@rewrite(Matmul, stage=specialize)
def scale_after_dot(value: Variable) -> Any:
    """A scalar factor of an operand is applied to the product instead, if that is smaller.

    The elements then meet unscaled, so the factor must be moderate or the other operand data.
    """
    for position, operand in enumerate(value.args):
        view = operand.op if type(operand.op) is Transpose else None
        for scale, core in _peeled(operand._0 if view else operand):
            is_safe = value.args[1 - position].fixed or _is_moderate(number(scale) or 0)
            if not scale.ndim and size(value) < size(operand) and is_safe:
                operands = list(value.args)
                operands[position] = view(core) if view else core
                return value.op(*operands) * scale
    return None


@rewrite(Contraction, stage=canonicalize)
def order_contraction(value: Variable) -> Any:
    """The lengths are now those of the call, and the rules on products should see these."""
    return value.op.expand(*value.args)


@rewrite(Matmul, stage=canonicalize)
def degenerate_dot(value: Variable) -> Any:
    """Outer and inner products are elementwise work, which fuses with its neighbours."""
    a, b = value.args
    if a.type.shape[-1] == 1 == b.type.shape[-2]:
        return a * b
    if value.type.shape[-2:] == (1, 1) and value.dtype != "bool":
        terms = a * swap_last(b)
        return expand_dims(Sum((terms.ndim - 1,))(terms), [terms.ndim - 1])
    return None
