"""Cheap pullbacks of a Cholesky factor `L`, where its cotangent `G` has structure.

Written out, here or by PyTensor, the pullback is `S + S.T`, where `S = inv(L).T @ X @ inv(L)` and
`X` is the lower half of `P = L.T @ G`: a product and two solves, all cubic. It is linear in `G`,
and reads only the lower triangles of `G` and `P`. Where a term of `G` has a symmetric `P`, it gives
`inv(L).T @ P @ inv(L)`, which is simple:

    from            term of G                   P             gives
    log det         diag(c / diag(L))           c I           c inv(L @ L.T)
    inv(L) @ y      inv(L).T @ (c W) @ W.T      c W @ W.T     c A @ A.T, with A = inv(L).T @ W
    cho_solve       M @ L, with M symmetric     L.T @ M @ L   M

Other diagonal or thin terms still spare the product.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub
from tenfold.ops.core import Matmul, matmul
from tenfold.ops.linalg.common import as_scale, diagonal, mirrored
from tenfold.ops.linalg.triangular import Cholesky, CholeskyInverse, SolveTriangular, unwhitened
from tenfold.ops.logic import And, Switch, switch
from tenfold.ops.views import Diagonal, diagonal_matrix, expand_dims, swap_last, transpose
from tenfold.rewrite.masks import as_mask
from tenfold.rewrite.matrix_structure import (
    BELOW,
    DEPTH,
    ON,
    are_transposes,
    as_product,
    diagonal_of,
    is_scale,
    is_thin,
    mask,
    occupied,
    scaled,
    unswapped,
    weighted,
)
from tenfold.rewrite.patterns import number
from tenfold.rewrite.registry import canonicalize, rewrite

_BACKWARD = SolveTriangular(True, False, True)


class _Summand(NamedTuple):
    """`linear(left @ right)`, or `linear(diag(left))` without `right`. `linear` only scales."""

    linear: Callable[[Variable], Variable]
    left: Variable
    right: Variable | None = None


def _terms(g: Variable, depth: int = 2 * DEPTH) -> list[_Summand] | None:
    """Terms whose sum has the lower triangle of `g`, or None if one would be dense."""

    def within(x: Variable, outer: Callable[[Variable], Variable]) -> list[_Summand] | None:
        found = _terms(x, depth - 1)
        return found and [term._replace(linear=_after(outer, term.linear)) for term in found]

    if not depth or g.ndim < 2 or 1 in g.lengths[-2:]:
        return None
    match g:
        case Add(a, b) | Sub(a, b):
            first = _terms(a, depth - 1)
            second = first and within(b, operator.neg if isinstance(g, Sub) else _same)
            return second and [*(first or ()), *second]
        case Neg(a):
            return within(a, operator.neg)
        case Mul(a, b):
            for side, other in ((a, b), (b, a)):
                if is_scale(side):
                    return within(other, side.__mul__)
                if (values := mask(side)) is not None and values[BELOW] == values[ON] == 1:
                    return _terms(other, depth - 1)
        case Switch(condition, a, b):
            if is_scale(condition) and number(b) == 0:
                return within(a, lambda x: switch(condition, x, 0))
            if isinstance(condition, And) and number(b) == 0 and any(map(is_scale, condition.args)):
                guard, rest = sorted(condition.args, key=is_scale, reverse=True)
                return _terms(switch(guard, switch(rest, a, b), b), depth - 1)
            if (values := mask(condition)) is not None and values[BELOW] == values[ON]:
                return _terms(a if values[ON] else b, depth - 1)
    if sides := as_product(g):
        return [_Summand(_same, *sides)]
    return None if BELOW in occupied(g) else [_Summand(_same, diagonal_of(g))]


def _terms_behind(factor: Variable, product: Variable) -> list[_Summand] | None:
    """The terms of `G`, if `product` is `factor.T @ G`."""
    if type(product.op) not in (Matmul, Mul) or unswapped(product._0) is not factor:
        return None
    if type(product.op) is Matmul:
        return _terms(product._1)
    d = expand_dims(product._1, range(2 - product._1.ndim))  # a diagonal `G` scales the columns
    if d.lengths[-2] != 1 or d.lengths[-1] == 1:
        return None
    return [_Summand(_same, transpose(d, [*range(d.ndim - 2), d.ndim - 1]))]


def _same(x: Variable) -> Variable:
    return x


def _after(
    outer: Callable[..., Variable], inner: Callable[..., Variable]
) -> Callable[..., Variable]:
    return lambda x: outer(inner(x))


def _closed_form(factor: Variable, term: _Summand) -> Variable | None:
    """What a term gives, if it is one of the table's."""
    _, left, right = term
    if right is None:
        found = scaled(left, -1, switches=True)
        if not (found.inverted and isinstance(found.base, Diagonal) and found.base._0 is factor):
            return None
        if not found.is_aligned:
            return None
        scale = transpose(found.scale, range(left.ndim - 1))
        return as_scale(scale) * CholeskyInverse()(factor)
    if right is factor and isinstance(left, Add) and are_transposes(*left.args):
        return left
    outer, solved = scaled(left, -2, True), scaled(swap_last(right), -2, True)
    back = outer.base
    if not is_thin(left) or outer.inverted or back.op != _BACKWARD or back._0 is not factor:
        return None
    inner = scaled(back._1, -2, True)
    if not outer.is_aligned or inner.key != solved.key or inner.inverted:
        return None
    weights = _BACKWARD(factor, inner.bare)
    return matmul(weights * (outer.scale * inner.scale * solved.scale), swap_last(weights))


def _whitened(factor: Variable, term: _Summand) -> Variable | None:
    """A matrix with the lower triangle of a term's `P`, if that takes no cubic product."""
    if term.right is None:
        return diagonal_matrix(term.left * diagonal(factor))
    return matmul(matmul(swap_last(factor), term.left), term.right) if is_thin(term.left) else None


def _symmetrized(s: Variable) -> Variable | None:
    """`s + s.T` by a cheaper route, if `s` is the `S` of a pullback that has one."""
    if s.op != _BACKWARD or not isinstance(factor := s._0, Cholesky):
        return None
    inner = unswapped(s._1)
    if inner is None or inner.op != _BACKWARD or inner._0 is not factor:
        return None
    if (half := unswapped(inner._1)) is None:
        return None
    guard = found if (found := as_mask(half)) and not found.condition.ndim else None
    weights, product = weighted(guard.value if guard else half)
    terms = _terms_behind(factor, product) if weights.tolist() == [1, 0.5, 0] else None
    for route in (_closed_form, _whitened):
        parts: list[Any] = [route(factor, term) for term in terms or ()]
        if parts and all(part is not None for part in parts):
            total = reduce(operator.add, (t.linear(part) for t, part in zip(terms or (), parts)))
            total = total if route is _closed_form else unwhitened(factor, mirrored(total))
            return guard.over(total) if guard else total
    return None


@rewrite(Add, stage=canonicalize)
def structured_cholesky_pullback(value: Variable) -> Variable | None:
    a, b = value.args
    if value.ndim < 2 or not are_transposes(a, b):
        return None
    return _symmetrized(a if unswapped(b) is a else b)


@rewrite(Diagonal, stage=canonicalize)
def diagonal_of_structured_cholesky_pullback(value: Variable) -> Variable | None:
    total = _symmetrized(value._0)
    return None if total is None else 0.5 * diagonal(total)
