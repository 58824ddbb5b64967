"""What can be read off the expression of a matrix: its zeros, its masks and its scalar factors.

A square matrix has three regions: below, on and above the diagonal. Every search here looks a
fixed number of nodes deep, so that its cost does not grow with the graph.
"""

# mypy: disable-error-code="has-type"

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tenfold.graph.lengths import at_most, product
from tenfold.graph.nodes import Constant, Variable, literal
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub, TrueDiv
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast
from tenfold.ops.gather import Scatter
from tenfold.ops.join import Join
from tenfold.ops.linalg.common import diagonal
from tenfold.ops.linalg.general import Inverse
from tenfold.ops.linalg.triangular import Cholesky
from tenfold.ops.logic import And, Comparison, Invert, Or, Switch, switch
from tenfold.ops.markers import Assumed, Stated
from tenfold.ops.shape import Range
from tenfold.ops.slicing import WHOLE, Slice
from tenfold.ops.views import (
    Broadcast,
    Diagonal,
    Reshape,
    SpecifyShape,
    Transpose,
    broadcast_to,
    expand_dims,
    swap_last,
    transpose,
)
from tenfold.rewrite.folding import known_value
from tenfold.rewrite.patterns import number

DEPTH = 6
_MOST_STACKED = 256  # entries, or whole matrices, that are looked at one by one
BELOW, ON, ABOVE = range(3)
_EMPTY = {"lower_triangular": {ABOVE}, "upper_triangular": {BELOW}, "diagonal": {ABOVE, BELOW}}
_HARMLESS = (Cast, Add, Sub, Mul, Neg, TrueDiv, Switch, And, Or, Invert)  # they never raise
_ROW_AND_COLUMN = {-2: np.array([1, 0, 0]), -1: np.array([0, 0, 1])}  # of an element of each region


def unswapped(x: Variable) -> Variable | None:
    """The matrices of which `x` is the transpose, if it is one."""
    rank = x.ndim
    if rank > 1 and isinstance(x, Transpose) and x._0.ndim == rank:
        return x._0 if x.op.order == (*range(rank - 2), rank - 1, rank - 2) else None
    return None


def orientation(x: Variable) -> tuple[Variable, bool]:
    """What `x` is under any transpositions of matrices, and whether their number is odd."""
    odd = False
    while (inner := unswapped(x)) is not None:
        x, odd = inner, not odd
    return x, odd


def are_transposes(a: Variable, b: Variable) -> bool:
    base, odd = orientation(a)
    return orientation(b) == (base, not odd)


def is_scale(x: Variable) -> bool:
    """Whether `x` has one number for each matrix."""
    return all(n == 1 for n in x.lengths[-2:])


def is_thin(x: Variable) -> bool:
    """Whether matrices are known to have one column, or at most half as many as rows."""
    rows, columns = x.lengths[-2:]
    return rows not in (0, 1) and (columns == 1 or at_most(2 * columns, rows))


def as_product(x: Variable) -> tuple[Variable, Variable] | None:
    """Two matrices whose product is `x`."""
    match x:
        case Matmul(a, b):
            return a, b
        case Mul(a, b) if x.ndim > 1:
            a, b = (expand_dims(side, range(x.ndim - side.ndim)) for side in (a, b))
            for column, row in ((a, b), (b, a)):
                if column.lengths[-1] == row.lengths[-2] == 1 and not (is_scale(a) or is_scale(b)):
                    return column, row
    inner = unswapped(x)
    sides = None if inner is None else as_product(inner)
    return sides and (swap_last(sides[1]), swap_last(sides[0]))


def counts_along(x: Variable) -> int | None:
    """The axis, from the end, along which `x` is 0, 1, 2, ..., if it has no other."""
    long = [k - x.ndim for k, n in enumerate(x.lengths) if n != 1]
    while isinstance(x, Transpose):
        x = x._0
    if len(long) != 1 or x.dtype[0] != "i":
        return None
    counts = isinstance(x, Constant) and np.array_equal(x.data.ravel(), np.arange(x.data.size))
    return long[0] if counts or isinstance(x, Range) else None


def mask(x: Variable, depth: int = DEPTH) -> Any:
    """The value of `x` in each region, as an array, if it is known and has just one there."""
    if isinstance(x, Constant):
        return _constant_mask(x.data)
    if not depth or x.owner is None:
        return None
    if isinstance(x, Broadcast):
        return mask(x._0, depth - 1)
    if (inner := unswapped(x)) is not None:
        values = mask(inner, depth - 1)
        return None if values is None else values[::-1]
    if isinstance(x, Transpose) and x.op.order[-2:] == (x._0.ndim - 2, x._0.ndim - 1):
        return mask(x._0, depth - 1)
    if isinstance(x, Comparison) and {*(axes := [*map(counts_along, x.args)])} == {-1, -2}:
        return x.op.reference(*(_ROW_AND_COLUMN[axis] for axis in axes))  # type: ignore[index]
    if not isinstance(x, _HARMLESS):
        return None
    operands = []
    for operand in x.args:
        operands.append(mask(operand, depth - 1))
        if operands[-1] is None:
            return None
    return x.op.compute(x.node, operands)[0]


def _constant_mask(data: Any) -> Any:
    if data.size == 1:
        return np.repeat(data.ravel(), 3)
    if data.ndim < 2 or not data.size or not data.shape[-1] == data.shape[-2] > 1:
        return None
    first = data[(0,) * (data.ndim - 2)]
    values = np.array([first[1, 0], first[0, 0], first[0, 1]])
    row, column = np.indices(first.shape, sparse=True)
    return values if (data == values[np.sign(column - row) + 1]).all() else None


def ruled_out(facts: Iterable[str]) -> set[int]:
    """The regions that are zero in a matrix with the named properties."""
    return {region for fact in facts for region in _EMPTY.get(fact, ())}


def occupied(x: Variable, depth: int = DEPTH) -> frozenset[int]:
    """The regions in which `x` may be other than zero."""
    everywhere = frozenset(range(3))
    if (values := mask(x, min(depth, 3))) is not None:
        return frozenset(np.flatnonzero(values).tolist())
    if not depth or x.ndim < 2 or x.lengths[-1] == 1 or x.lengths[-2] == 1:
        return everywhere
    depth -= 1
    match x:
        case Constant():
            return _regions_of(x.data)
        case Join() if x.op.axis < x.ndim - 2 and len(x.args) <= _MOST_STACKED:
            return frozenset().union(*(occupied(part, depth) for part in x.args))
        case Join() | Reshape() if at_most(product(x.lengths), _MOST_STACKED) and _is_static(x):
            return _regions_of(_may_be_nonzero(x))
        case Cholesky():
            return frozenset((BELOW, ON))
        case Assumed(a):
            promised = {ABOVE: x.op.lower, BELOW: x.op.upper}
            return frozenset(region for region in occupied(a, depth) if not promised.get(region))
        case Stated(a):
            return occupied(a, depth) - ruled_out(x.op.affirmed)
        case Neg(a) | TrueDiv(a, _) | Cast(a) | Broadcast(a) | SpecifyShape(a):
            return occupied(a, depth)
        case Transpose(a) if x.op.order[-2:] == (a.ndim - 2, a.ndim - 1):
            return occupied(a, depth)
        case Slice(a) if x.op.spec[-2:] == (WHOLE, WHOLE):
            return occupied(a, depth)
        case Mul(a, b):
            return occupied(a, depth) & occupied(b, depth)
        case Add(a, b) | Sub(a, b):
            first = occupied(a, depth)
            return first if first == everywhere else first | occupied(b, depth)
        case Matmul(a, b):
            first = occupied(a, depth) | {ON}
            return first if first == everywhere else first | occupied(b, depth)
        case Inverse(a):
            return occupied(a, depth) | {ON}
        case Switch(condition, a, b):
            sides, chosen = (occupied(b, depth), occupied(a, depth)), mask(condition, 3)
            if chosen is None:
                return sides[0] | sides[1]
            return frozenset(
                region for region in everywhere if region in sides[int(chosen[region])]
            )
        case Scatter(a) if x.ndim == 2 and len(x.args) == 4:
            rows, columns = map(known_value, x.args[2:])
            if (
                rows is not None
                and columns is not None
                and (rows >= 0).all() & (columns >= 0).all()
            ):
                return occupied(a, depth) | {*np.unique(np.sign(columns - rows) + 1).tolist()}
    inner = unswapped(x)
    return everywhere if inner is None else frozenset(ABOVE - r for r in occupied(inner, depth))


def _is_static(x: Variable) -> bool:
    return None not in x.type.shape


def _regions_of(data: Any) -> frozenset[int]:
    parts = np.tril(data, -1), np.diagonal(data, 0, -2, -1), np.triu(data, 1)
    return frozenset(region for region, part in enumerate(parts) if part.any())


def _may_be_nonzero(x: Variable, depth: int = DEPTH) -> Any:
    """For each element of a small array that was written out entry by entry."""
    if isinstance(x, Constant):
        return x.data != 0
    if depth and type(x.op) in (Join, Transpose, Reshape, Broadcast, SpecifyShape):
        arrays = x.op.operands(x.node)
        if all(map(_is_static, arrays)):
            parts = [_may_be_nonzero(part, depth - 1) for part in arrays]
            return x.op.reference(*parts, *x.lengths[: len(x.args) - len(arrays)])
    return np.ones(x.type.shape, bool)  # type: ignore[arg-type]


def diagonal_of(x: Variable) -> Variable:
    """The diagonal of square matrices, which spares making a diagonal matrix to read it."""
    if isinstance(x, Switch) and (chosen := mask(x._0)) is not None:
        lengths, x = x.lengths[:-1], x._1 if chosen[ON] else x._2
        x = expand_dims(x, range(2 - x.ndim))
        if 1 in x.lengths[-2:]:
            kept = x.ndim - (2 if x.lengths[-1] == 1 else 1)
            return broadcast_to(transpose(x, [*range(x.ndim - 2), kept]), lengths)
        return broadcast_to(diagonal(x), lengths)
    return diagonal(x)


class Scaled(NamedTuple):
    """`factor` times `transpose(base, order)`, or divided by it if `inverted`."""

    factor: Variable | None
    base: Variable
    order: tuple[int | None, ...]
    inverted: bool = False

    @property
    def key(self) -> Any:
        """Equal for two values that differ only in their factors, and in axes of length 1."""
        lengths = self.base.lengths
        places = enumerate(reversed(self.order))
        return (
            self.base,
            self.inverted,
            [(k, a) for k, a in places if a is not None and lengths[a] != 1],
        )

    @property
    def is_aligned(self) -> bool:
        """Whether `order` moves no axis of the base that is longer than 1."""
        return bool(self.key == self._replace(order=tuple(range(self.base.ndim))).key)

    @property
    def bare(self) -> Variable:
        return transpose(self.base, self.order)

    @property
    def scale(self) -> Variable:
        """The factor, with as many axes as `order`."""
        factor = literal(1, self.base.dtype) if self.factor is None else self.factor
        return expand_dims(factor, range(len(self.order) - factor.ndim))


def scaled(x: Variable, axis: int, switches: bool = False, depth: int = 2 * DEPTH) -> Scaled:
    """`x` parted into a base and a factor that has length 1 along `axis`, counted from the end.

    With `switches`, a choice between a value and zero counts as a factor of 1 or 0.
    """
    whole = Scaled(None, x, tuple(range(x.ndim)))

    def steady(operand: Variable) -> Variable | None:
        operand = operand._0 if isinstance(operand, Broadcast) else operand
        return operand if operand.ndim < -axis or operand.lengths[axis] == 1 else None

    def part(operand: Variable, steps: int = 1) -> Scaled:
        found = scaled(operand, axis, switches, depth - steps)
        return found._replace(order=(None,) * (x.ndim - operand.ndim) + found.order)

    if depth <= 0 or steady(x) is not None:
        return whole
    match x:
        case Neg(a):
            return (found := part(a))._replace(factor=-found.scale)
        case Mul(a, b) if steady(a) is not None or steady(b) is not None:
            factor, found = (steady(b), part(a)) if steady(a) is None else (steady(a), part(b))
            return found._replace(factor=factor if found.factor is None else found.factor * factor)
        case TrueDiv(a, b) if steady(b) is not None:
            return (found := part(a))._replace(factor=found.scale / steady(b))
        case TrueDiv(a, b) if steady(a) is not None:
            found = part(b)
            return found._replace(factor=steady(a) / found.scale, inverted=not found.inverted)
        case Switch(condition, a, b) if (
            switches and number(b) == 0 and steady(condition) is not None
        ):
            return (found := part(a))._replace(factor=switch(steady(condition), found.scale, 0))
        case Add(a, b) | Sub(a, b):
            first, second = part(a, DEPTH // 2), part(b, DEPTH // 2)
            if first.key == second.key:
                return first._replace(factor=x.op(first.scale, second.scale))
        case Transpose(a):
            found = scaled(a, x.op.order[axis] - a.ndim, switches, depth - 1)
            order = tuple(None if k is None else found.order[k] for k in x.op.order)
            factor = None if found.factor is None else transpose(found.scale, x.op.order)
            return found._replace(factor=factor, order=order)
    return whole


def weighted(x: Variable, depth: int = DEPTH) -> tuple[Any, Variable]:
    """A weight for each region, and a matrix, such that the weighted matrix is `x`."""
    whole = np.ones(3), x
    if not depth:
        return whole
    match x:
        case Neg(a):
            weights, base = weighted(a, depth - 1)
            return -weights, base
        case Mul(a, b):
            for side, other in ((a, b), (b, a)):
                if (values := mask(side)) is not None:
                    weights, base = weighted(other, depth - 1)
                    return weights * values, base
        case Add(a, b) | Sub(a, b):
            (first, base), (second, other) = weighted(a, depth - 1), weighted(b, depth - 1)
            if base is other:
                return x.op.reference(first, second), base
        case Switch(condition, a, b) if (chosen := mask(condition)) is not None:
            sides = [
                (side, taken) for side, taken in ((a, chosen), (b, ~chosen)) if number(side) != 0
            ]
            parts = [_weighted_where(side, taken, depth - 1) for side, taken in sides]
            if len({base for _, base in parts}) == 1:
                return sum(weights for weights, _ in parts), parts[0][1]
    return whole


def _weighted_where(x: Variable, taken: Any, depth: int) -> tuple[Any, Variable]:
    if not (taken[BELOW] or taken[ABOVE]) and 1 in (1, *x.lengths)[-2:] and not is_scale(x):
        found = scaled(x, -2 if x.lengths[-1] == 1 else -1)  # a vector, laid along the diagonal
        factor = 1 if found.factor is None else _known_number(found.factor)
        if isinstance(found.base, Diagonal) and not found.inverted and factor is not None:
            batch = tuple(range(found.base.ndim - 1))
            if found.order[:-2] == batch:
                return taken * factor, found.base._0
    weights, base = weighted(x, depth)
    return weights * taken, base


def _known_number(x: Variable) -> Any:
    """The value of a factor that `scaled` has built of scalar constants."""
    while isinstance(x, Transpose):
        x = x._0
    if isinstance(x, Constant):
        return x.data.item() if x.data.size == 1 else None
    numbers = [*map(_known_number, x.args)] if isinstance(x, _HARMLESS) and x.fixed else [None]
    return None if None in numbers else x.op.compute(x.node, [*map(np.array, numbers)])[0].item()
