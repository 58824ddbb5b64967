"""Rules that use the structure of matrices: fewer and cheaper factorizations and solves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tenfold.graph.lengths import larger
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.accumulate import Prod
from tenfold.ops.arithmetic import Abs, Add, Mul, Neg, Sign, Sub, sign, sqrt
from tenfold.ops.core import Matmul, matmul
from tenfold.ops.exponential import Log, log
from tenfold.ops.join import join
from tenfold.ops.linalg.common import as_column, as_row, as_scale, diagonal, triangle
from tenfold.ops.linalg.general import (
    Det,
    DetSign,
    Inverse,
    LogAbsDet,
    Solve,
    SolvePositive,
    SolveSymmetric,
    product_of_pivots,
)
from tenfold.ops.linalg.spectral import Eigh, Svd
from tenfold.ops.linalg.triangular import Cholesky, CholeskyInverse, SolveTriangular, cholesky
from tenfold.ops.logic import switch
from tenfold.ops.markers import Assumed, Stated
from tenfold.ops.reduce import All, Sum
from tenfold.ops.slicing import along, take_slice
from tenfold.ops.views import (
    Broadcast,
    SpecifyShape,
    Transpose,
    broadcast_to,
    diagonal_matrix,
    filled,
    specify_shape,
    swap_last,
    zeros_like,
)
from tenfold.rewrite.matrix_facts import follows
from tenfold.rewrite.matrix_structure import (
    ABOVE,
    BELOW,
    ON,
    are_transposes,
    as_product,
    diagonal_of,
    is_thin,
    mask,
    occupied,
    orientation,
    scaled,
    unswapped,
    weighted,
)
from tenfold.rewrite.registry import (
    Clients,
    Results,
    canonicalize,
    node_of,
    rewrite,
    specialize,
    stabilize,
)

_SOLVES = (Solve, SolveSymmetric, SolveTriangular)
_DETERMINANTS = (Det, LogAbsDet, DetSign)


@rewrite(Solve, SolveTriangular, Inverse, *_DETERMINANTS, stage=canonicalize)
def transpose_shares_factors(value: Variable) -> Variable | None:
    op, a = value.op, unswapped(value._0)
    if a is None:
        return None
    if isinstance(op, SolveTriangular):
        op = replace(op, lower=not op.lower)
    if isinstance(op, Solve | SolveTriangular):
        return replace(op, transposed=not op.transposed)(a, value._1)
    return swap_last(op(a)) if isinstance(op, Inverse) else op(a)


@rewrite(SolveTriangular, Cholesky, CholeskyInverse, stage=canonicalize)
def unread_triangle_needs_no_mask(value: Variable) -> Variable | None:
    weights, base = weighted(value._0)
    read = [ON, BELOW if getattr(value.op, "lower", True) else ABOVE]
    if base is value._0 or base.lengths != value._0.lengths or (weights[read] != 1).any():
        return None
    return value.op(base, *value.args[1:])


@rewrite(*_SOLVES, stage=canonicalize)
def solve_by_structure(value: Variable) -> Variable | None:
    (a, b), op = value.args, value.op
    regions = occupied(a) if a.lengths[-1] != 1 else {ON}
    if isinstance(op, SolveTriangular):
        if (BELOW if op.lower else ABOVE) in regions:
            return None
        return b if op.unit else b / as_column(diagonal_of(a))
    if isinstance(op, Solve) and isinstance(a, Inverse):
        return matmul(swap_last(a._0) if op.transposed else a._0, b)
    if isinstance(op, Solve) and not {BELOW, ABOVE} <= regions:
        return SolveTriangular(BELOW in regions, False, op.transposed)(a, b)
    return None


@rewrite(Inverse, stage=canonicalize)
def inverse_by_structure(value: Variable) -> Variable | None:
    a = value._0
    if isinstance(a, Inverse):
        return a._0
    if occupied(a) <= {ON}:
        return diagonal_matrix(1 / diagonal_of(a))
    return None


def _from_diagonal(op: Any, d: Variable) -> Variable:
    """What a determinant op gives for a triangular matrix with diagonal `d`."""
    last = (d.ndim - 1,)
    if isinstance(op, LogAbsDet):
        return Sum(last)(log(abs(d)))
    return Prod(last)(sign(d)) if isinstance(op, DetSign) else product_of_pivots(d)


@rewrite(*_DETERMINANTS, stage=specialize)
def determinant_by_structure(value: Variable) -> Variable | None:
    """This comes late, so that the logarithm of a determinant is stabilized first."""
    a = value._0
    return None if {BELOW, ABOVE} <= occupied(a) else _from_diagonal(value.op, diagonal_of(a))


@rewrite(*_DETERMINANTS, stage=specialize, readers=True)
def determinant_of_inverse(value: Variable, clients: Clients) -> Variable | None:
    """As late, but on the finished graph, where inverses and promises are still in place."""
    if isinstance(value._0, Assumed):
        return determinant_by_structure(value)
    if not isinstance(value._0, Inverse):
        return None
    direct = value.op(value._0._0)
    return -direct if isinstance(value, LogAbsDet) else 1 / direct


@rewrite(Cholesky, stage=canonicalize)
def cholesky_by_structure(value: Variable) -> Variable | None:
    a = value._0
    if a.dtype[0] != "f" or BELOW in occupied(a):
        return None
    d = diagonal_of(a)
    return _nan_unless(d > 0, diagonal_matrix(sqrt(d)))


@rewrite(Cholesky, stage=(canonicalize, stabilize))
def cholesky_of_given_factor(value: Variable) -> Variable | None:
    """The product squares the condition number, for the gradient as for the value."""
    return given_factor(value._0)


def given_factor(a: Variable) -> Variable | None:
    """The Cholesky factor of `a`, if `a` is a triangular matrix times its transpose."""
    product = _stripped(a)[0]
    if type(product.op) is not Matmul or product.dtype[0] != "f":
        return None
    left, right = (_stripped(side) for side in product.args)
    root = product._0
    if left != (right[0], not right[1]):
        return None
    if ABOVE in occupied(root):  # a promise may have been made of either side
        root = swap_last(product._1)
        if ABOVE in occupied(root):
            return None
    *batch, rows, columns = root.lengths
    if rows != columns:  # all that a square has more, or less, is columns of zeros
        kept = take_slice(root, along(root.ndim - 1, slice(rows)))
        zeros = filled([*batch, rows, larger(rows - columns, 0)], 0, root.dtype)
        root = specify_shape(join([kept, zeros], root.ndim - 1), [*batch, rows, rows])
    # A column changes sign where its diagonal entry is negative, which leaves `a` as it is.
    d = diagonal(root)
    return broadcast_to(_nan_unless(abs(d) > 0, triangle(root, True) * as_row(sign(d))), a.lengths)


def _stripped(x: Variable) -> tuple[Variable, bool]:
    """What `x` is beneath views that add batch axes or transpose, and whether it is transposed."""
    odd = False
    while type(x.op) in (Transpose, Broadcast, SpecifyShape, Assumed, Stated) and x._0.ndim >= 2:
        inner, swapped = x._0, False
        if type(x.op) is Transpose:
            kept, rank = x.op.order[x.ndim - inner.ndim :], inner.ndim
            swapped = kept == (*range(rank - 2), rank - 1, rank - 2)
            if not swapped and kept != tuple(range(rank)):
                break
        elif type(x.op) is Broadcast and inner.lengths[-2:] != x.lengths[-2:]:
            break
        x, odd = inner, odd != swapped
    return x, odd


def _nan_unless(pivots_are_valid: Variable, factor: Variable) -> Variable:
    valid = All((pivots_are_valid.ndim - 1,))(pivots_are_valid)
    result: Variable = switch(as_scale(valid), factor, np.nan)
    return result


@rewrite(Matmul, stage=canonicalize)
def product_with_diagonal_matrix(value: Variable) -> Variable | None:
    for position, x in enumerate(value.args):
        if x.lengths[-1] == x.lengths[-2] != 1 and x.dtype[0] == "f" and occupied(x, 3) <= {ON}:
            d = diagonal_of(x)
            return value._0 * as_row(d) if position else as_column(d) * value._1
    return None


@rewrite(Add, stage=canonicalize)
def products_with_both_transposes(value: Variable) -> Variable | None:
    """`g @ a + g.T @ a`, as in the gradient of `a @ a.T`, takes one product."""
    if value.ndim < 2 or not all(isinstance(orientation(x)[0], Matmul) for x in value.args):
        return None
    (a, b), (c, d) = (as_product(x) for x in value.args)  # type: ignore[misc]
    if orientation(b) == orientation(d) and are_transposes(a, c) and a.lengths == c.lengths:
        return matmul(a + c, b)
    if orientation(a) == orientation(c) and are_transposes(b, d) and b.lengths == d.lengths:
        return matmul(a, b + d)
    return None


@rewrite(Add, stage=canonicalize)
def halves_of_a_symmetric_inverse(value: Variable) -> Variable | None:
    if value.ndim < 2 or not are_transposes(*value.args):
        return None
    weights, base = weighted(orientation(value._0)[0])
    total = set((weights + weights[::-1]).tolist())
    whole = len(total) == 1 and isinstance(base, CholeskyInverse) and base.dtype[0] == "f"
    return total.pop() * base if whole else None


def _on_thin_factors(
    multiply: Callable[[Variable], Variable], x: Variable, depth: int = 3
) -> Variable | None:
    """`multiply(x)`, a product from the left, if `x` is a sum of products of low rank."""
    if x.ndim < 2 or 1 in x.lengths[-2:]:
        return None
    if sides := as_product(x):
        is_low = is_thin(sides[0]) and is_thin(swap_last(sides[1]))
        return matmul(multiply(sides[0]), sides[1]) if is_low else None
    base, odd = orientation(x)
    # A matrix plus its transpose stays whole, for the Cholesky pullback to find.
    if not depth or type(base.op) not in (Add, Sub, Neg) or are_transposes(base._0, base.args[-1]):
        return None
    if any(term.lengths != base.lengths for term in base.args):
        return None
    terms = [_on_thin_factors(multiply, swap_last(t) if odd else t, depth - 1) for t in base.args]
    return None if any(term is None for term in terms) else base.op(*terms)


@rewrite(Matmul, stage=canonicalize)
def product_with_low_rank_matrix(value: Variable) -> Variable | None:
    a, b = value.args
    if value.dtype[0] != "f":
        return None
    result = _on_thin_factors(partial(matmul, a), b)
    if result is None and isinstance(orientation(a)[0], Matmul | Mul | Add | Sub | Neg):
        result = _on_thin_factors(partial(matmul, swap_last(b)), swap_last(a))
        return None if result is None else swap_last(result)
    return result


@rewrite(*_SOLVES, stage=canonicalize)
def solve_for_fewer_columns(value: Variable) -> Variable | None:
    """Products of low rank are solved for their factors, and the multiples of a vector once."""
    a, b = value.args
    if b.lengths[-1] != 1:
        return _on_thin_factors(partial(value.op, a), b)
    found = scaled(b, -2)
    if found.factor is None or found.inverted:
        return None
    return found.scale * value.op(a, found.bare)


@rewrite(SolveTriangular, stage=canonicalize)
def inverse_from_cholesky_factor(value: Variable) -> Variable | None:
    factor, inner = value.args
    if value.op != SolveTriangular(True, False, True) or inner.op != SolveTriangular(True):
        return None
    if inner._0 is not factor or factor.dtype[0] != "f" or inner.lengths[-1] != inner.lengths[-2]:
        return None
    values = mask(inner._1)
    return (
        CholeskyInverse()(factor) if values is not None and values.tolist() == [0, 1, 0] else None
    )


@rewrite(Log, Sign, stage=stabilize)
def determinant_without_overflow(value: Variable) -> Variable | None:
    match value:
        case Sign(Det(a)):
            return DetSign()(a)
        case Log(Abs(Det(a))):
            return LogAbsDet()(a)
        case Log(Det(a)):
            return LogAbsDet()(a) + log(DetSign()(a))
    return None


def _readers(x: Variable, clients: Clients) -> Iterator[Apply | None]:
    """The readers of `x` and of its transpose."""
    for reader in clients.get(x, ()):
        if reader and isinstance(reader.op, Transpose) and unswapped(reader.out) is x:
            yield from clients.get(reader.out, ())
        else:
            yield reader


@rewrite(Matmul, stage=canonicalize, readers=True)
def solve_in_place_of_inverse(value: Variable, clients: Clients) -> Variable | None:
    """Unless the inverse is needed anyway, or is computed once from constants."""
    for position, x in enumerate(value.args):
        inverse = x if unswapped(x) is None else x._0
        if type(inverse.op) is not Inverse or inverse.fixed:
            continue
        if all(reader and isinstance(reader.op, Matmul) for reader in _readers(inverse, clients)):
            solve = Solve((inverse is not x) != bool(position))
            if position:
                return swap_last(solve(inverse._0, swap_last(value._0)))
            return solve(inverse._0, value._1)
    return None


@rewrite(Solve, Inverse, *_DETERMINANTS, stage=specialize, readers=True)
def positive_matrix_has_one_factor(value: Variable, clients: Clients) -> Variable | None:
    """A matrix that is promised positive definite, or that one solve takes to be, is so for all."""
    solves = (r for r in _readers(value._0, clients) if r and type(r.op) is SolvePositive)
    positive = [solve.inputs[0] for solve in solves]
    positive += [value._0] * (type(value._0.op) is Assumed and value._0.op.positive)
    positive += [value._0] * follows("positive_definite", value._0)
    a = next((x for x in positive if x is value._0 or unswapped(x) is value._0), None)
    if a is None:
        return None
    if isinstance(value, Solve):
        return SolvePositive()(a, value._1)
    if isinstance(value, Inverse):
        return CholeskyInverse()(cholesky(a))
    half = _from_diagonal(value.op, diagonal(cholesky(a)))
    return 2 * half if isinstance(value, LogAbsDet) else half * half


@rewrite(Eigh, Svd, stage=specialize, readers=True)
def vectors_only_if_read(subject: Variable | Apply, clients: Clients) -> Results:
    node = node_of(subject)
    place, alone = (0, Eigh(False)) if isinstance(node.op, Eigh) else (1, Svd(False, False))

    def has_read_vectors(other: Apply) -> bool:
        return other.op.vectors and any(x in clients for x in other.outputs if x.index != place)

    if has_read_vectors(node):
        return None
    twins = (r for r in clients[node.inputs[0]] if r and type(r.op) is type(node.op))
    twin = next(filter(has_read_vectors, twins), None)
    if twin is None and not node.op.vectors:
        return None
    values = alone(*node.inputs) if twin is None else twin.outputs[place]
    return [
        values if x.index == place or not node.op.vectors else zeros_like(x) for x in node.outputs
    ]
