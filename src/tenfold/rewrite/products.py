"""Doing less for each element of a product: fewer divisions, and invariant factors outside.

A product is regrouped as core * scale, where the scale holds every factor that is smaller than the
result. Sums, dots and scatters then apply the scale to their own, smaller, results.
"""

from __future__ import annotations

from collections import defaultdict
from functools import reduce as fold
from typing import Any, NamedTuple

from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import Abs, Add, FloorDiv, Mod, Mul, Neg, Rounding, Sub, TrueDiv, mul
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast
from tenfold.ops.gather import Scatter
from tenfold.ops.logic import Eq, Neq
from tenfold.ops.reduce import Sum
from tenfold.ops.views import Transpose, broadcast_to, expand_dims, swap_last, transpose
from tenfold.rewrite.algebra import is_normal
from tenfold.rewrite.broadcasting import padded
from tenfold.rewrite.patterns import is_real, number, only_result, size, spanned
from tenfold.rewrite.registry import Clients, canonicalize, rewrite, specialize

_LINKS = (Mul, TrueDiv, Neg)
_TAKES_SCALE_OUT = (*_LINKS, Sum, Scatter)
_FEWEST_FOR_RECIPROCAL = 16  # elements
_FARTHEST_ROUNDING = 12  # nodes


class Scaled(NamedTuple):
    """A product in two parts: `core`, as large as itself, times `coefficient` and `small`."""

    core: Variable
    coefficient: float
    small: list[Variable]


@rewrite(Mul, TrueDiv, Neg, stage=specialize, readers=True)
def group_factors(value: Variable, clients: Clients) -> Variable | None:
    """Small and fixed factors multiply each other first, and a divisor is inverted once."""
    if not value.ndim or value.fixed or not is_real(value) or _is_inner_link(value, clients):
        return None
    full, exact = spanned(value), None
    coefficient, links = 1.0, 0
    small: list[Variable] = []
    fixed: list[Variable] = []
    above: list[Variable] = []
    below: list[Variable] = []
    gains, stack = False, [value]
    while stack:
        x = stack.pop()
        kind, known = type(x.op), number(x)
        if known is not None and is_normal(coefficient * known, value.dtype):
            coefficient *= known
        elif spanned(x) != full:
            small.append(x)
        elif x.fixed:
            fixed.append(x)
        elif x in clients.notes:
            core, factor, more = clients.notes[x]
            above.append(core)
            stack += [literal(factor, value.dtype), *more]
            gains = True
        elif kind not in _LINKS or (x is not value and len(clients[x]) > 1):
            above.append(x)
        else:
            links += 1
            coefficient = -coefficient if kind is Neg else coefficient
            if kind is not TrueDiv:
                stack += x.args[::-1]
                continue
            exact = _must_be_exact(value, clients) if exact is None else exact
            if not exact and _is_worth_inverting(x, clients):
                gains = True
                inverse = 1 / x._1
                if spanned(inverse) == full and not inverse.fixed:
                    above.append(inverse)
                else:
                    stack.append(inverse)
            elif exact:
                return None
            else:
                below.append(x._1)
            stack.append(x._0)
    if not above or not (gains or small or len(fixed) > 1 or coefficient != 1):
        return _without_core(value, coefficient, small, fixed, below) if gains else None
    core = fold(mul, above)
    if fixed:
        core = core * fold(mul, fixed)
    for divisor in below:
        core = core / divisor
    if (small or coefficient != 1) and all(_takes_scale(r, value) for r in clients[value]):
        clients.notes[value] = Scaled(core, coefficient, small)
    return _scaled(core, coefficient, small, full) if gains or links > 1 else None


def _without_core(
    value: Variable, coefficient: float, small: list[Any], fixed: list[Any], below: list[Any]
) -> Variable:
    core = fold(mul, fixed) if fixed else literal(1, value.dtype)
    for divisor in below:
        core = core / divisor
    return _scaled(core, coefficient, small, spanned(value))


def _scaled(core: Variable, coefficient: float, small: list[Variable], full: int) -> Variable:
    groups: dict[int, list[Variable]] = defaultdict(list)
    for x in sorted(small, key=lambda x: (-spanned(x).bit_count(), not x.fixed)):
        axes = spanned(x)
        groups[next((host for host in reversed(groups) if host | axes == host), axes)].append(x)
    scales = [fold(mul, group[::-1]) for group in groups.values()]
    if coefficient != 1:
        factor = literal(coefficient, core.dtype)
        scales[-1:] = [scales[-1] * factor if scales else factor]
    return fold(mul, scales, core)


def _is_inner_link(value: Variable, clients: Clients) -> bool:
    reader = only_result(value, clients)
    if reader is None or type(reader.op) not in _LINKS:
        return False
    divides = type(reader.op) is TrueDiv and reader._1 is value
    return not divides and spanned(reader) == spanned(value)


def _takes_scale(reader: Any, value: Variable) -> bool:
    if reader is None or type(reader.op) not in (Mul, TrueDiv, Sum, Scatter, Transpose, Neg):
        return False
    return type(reader.op) is not TrueDiv or reader.inputs[1] is not value


def _is_worth_inverting(quotient: Variable, clients: Clients) -> bool:
    divisor = quotient._1
    if size(quotient) < _FEWEST_FOR_RECIPROCAL:
        return False
    if (known := number(divisor)) is not None:
        return bool(known) and is_normal(1 / known, divisor.dtype)
    if divisor.fixed or spanned(divisor) != spanned(quotient):
        return True
    if divisor not in clients.notes.setdefault("divisions", {}):
        readers = (r for r in clients[divisor] if r is not None and type(r.op) is TrueDiv)
        clients.notes["divisions"][divisor] = sum(r.inputs[1] is divisor for r in readers)
    return bool(clients.notes["divisions"][divisor] > 1)


def _must_be_exact(value: Variable, clients: Clients) -> bool:
    """Whether the last bit may show: 49 * (1 / 49) is less than 1."""
    if None in clients[value] and all(type(x.op) not in _LINKS for x in value.args):
        return True
    queue = [value]
    for x in queue:
        for reader in clients.get(x, ())[:_FARTHEST_ROUNDING]:
            if reader is None:
                continue
            op = reader.op
            if isinstance(op, Rounding | Mod | FloorDiv) or (
                type(op) is Cast and op.dtype[0] != "f"
            ):
                return True
            if type(op) in (Eq, Neq) and number(reader.inputs[1]) != 0:
                return True
            if type(op) in (Add, Sub, Abs, Transpose, *_LINKS) and len(queue) < _FARTHEST_ROUNDING:
                queue.append(reader.out)
    return False


def _peeled(x: Variable) -> list[tuple[Variable, Variable]]:
    """The ways to read `x` as a scale times a core as large as itself."""
    if not is_real(x):
        return []
    if type(x.op) is Neg:
        return [(literal(-1, x.dtype), x._0)]
    if type(x.op) is Mul:
        return [(a, b) for a, b in (x.args, x.args[::-1]) if spanned(a) != spanned(x) == spanned(b)]
    return []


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
                return x + value.op(zeros, core, *indices) * scale
    return None


@rewrite(Matmul, stage=specialize)
def scale_after_dot(value: Variable) -> Any:
    """A scalar factor of an operand is applied to the product instead, if that is smaller."""
    for position, operand in enumerate(value.args):
        view = operand.op if type(operand.op) is Transpose else None
        for scale, core in _peeled(operand._0 if view else operand):
            if not scale.ndim and size(value) < size(operand):
                operands = list(value.args)
                operands[position] = view(core) if view else core
                return value.op(*operands) * scale
    return None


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
