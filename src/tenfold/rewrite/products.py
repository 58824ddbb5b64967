"""Doing less for each element of a product: fewer divisions, and invariant factors outside.

A product is regrouped as core * scale, where the scale holds every factor that is smaller than the
result. Sums, dots and scatters then apply the scale to their own, smaller, results.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import reduce as fold
from math import inf, isfinite
from typing import Any

from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import (
    Abs,
    Add,
    FloorDiv,
    Mod,
    Mul,
    Neg,
    Rounding,
    Sub,
    TrueDiv,
    mul,
    true_div,
)
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast
from tenfold.ops.gather import Scatter
from tenfold.ops.logic import Eq, Neq, eq, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.views import Transpose, broadcast_to, expand_dims, swap_last, transpose
from tenfold.rewrite.algebra import is_normal
from tenfold.rewrite.broadcasting import padded
from tenfold.rewrite.patterns import is_real, number, only_result, size, spanned
from tenfold.rewrite.registry import Clients, canonicalize, rewrite, specialize

_LINKS = (Mul, TrueDiv, Neg)
_FEWEST_FOR_RECIPROCAL = 16  # elements
_FARTHEST_ROUNDING = 12  # nodes
_MOST_LINKS = 12  # a longer product may be rescaled as it goes, to stay in range


@dataclass
class _Product:
    """The factors of a product, by what they cost.

    Attributes:
        above, below: Factors and divisors as large as the result.
        gains: Whether it differs from what was written by more than its grouping.
    """

    coefficient: float = 1.0
    small: list[Variable] = field(default_factory=list)
    fixed: list[Variable] = field(default_factory=list)
    above: list[Variable] = field(default_factory=list)
    below: list[Variable] = field(default_factory=list)
    links: int = 0
    gains: bool = False

    def core(self, dtype: str) -> Variable:
        factors = self.above + ([fold(mul, self.fixed)] if self.fixed else [])
        return fold(true_div, self.below, fold(mul, factors) if factors else literal(1, dtype))

    def scaled(self, core: Variable) -> Variable:
        groups: dict[int, list[Variable]] = defaultdict(list)
        for x in sorted(self.small, key=lambda x: (-spanned(x).bit_count(), not x.fixed)):
            axes = spanned(x)
            groups[next((host for host in reversed(groups) if host | axes == host), axes)].append(x)
        scales = [fold(mul, group[::-1]) for group in groups.values()]
        if self.coefficient != 1:
            factor = literal(self.coefficient, core.dtype)
            scales[-1:] = [scales[-1] * factor if scales else factor]
        return fold(mul, scales, core)


@rewrite(Mul, TrueDiv, Neg, stage=specialize, readers=True)
def group_factors(value: Variable, clients: Clients) -> Variable | None:
    """Small and fixed factors multiply each other first, and a divisor is inverted once."""
    if not value.ndim or value.fixed or not is_real(value) or _is_inner_link(value, clients):
        return None
    product = _factored(value, clients)
    if product is None:
        return None
    has_scale = bool(product.above) and (bool(product.small) or product.coefficient != 1)
    changes = product.gains or (product.links > 1 and (has_scale or len(product.fixed) > 1))
    is_passed_on = has_scale and all(_takes_scale(reader, value) for reader in clients[value])
    if not changes and not is_passed_on:
        return None
    core = product.core(value.dtype)
    if is_passed_on and 2 * product.links <= _MOST_LINKS:
        clients.notes[value] = core, product  # its readers can then leave it uncomputed
    return product.scaled(core) if changes else None


def _factored(value: Variable, clients: Clients) -> _Product | None:
    product, full, stack = _Product(), spanned(value), [value]
    while stack and product.links <= _MOST_LINKS:
        x = stack.pop()
        kind, known = type(x.op), number(x)
        if known is not None and is_normal(product.coefficient * known, value.dtype):
            product.coefficient *= known
        elif spanned(x) != full:
            product.small.append(x)
        elif x.fixed:
            product.fixed.append(x)
        elif x in clients.notes:
            core, earlier = clients.notes[x]
            product.above.append(core)
            product.links += earlier.links
            product.gains = True
            stack += [literal(earlier.coefficient, value.dtype), *earlier.small]
        elif kind not in _LINKS or (x is not value and len(clients[x]) > 1):
            product.above.append(x)
        elif kind is not TrueDiv:
            product.links += 1
            product.coefficient *= -1 if kind is Neg else 1
            stack += x.args[::-1]
        elif _must_be_exact(value, clients):
            return None
        else:
            product.links += 1
            if not _is_worth_inverting(x, clients):
                product.below.append(x._1)
            elif x._1.fixed or spanned(x._1) != full:
                product.gains = True
                stack.append(1 / x._1)
            else:
                product.gains = True
                product.above.append(1 / x._1)
            stack.append(x._0)
    return None if stack else product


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
                total = value.op(zeros, core, *indices)
                if isfinite(number(scale) or inf):
                    return x + total * scale
                # An infinite scale must not spoil the places that no index names.
                return x + switch(eq(total, 0), total, total * scale)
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
