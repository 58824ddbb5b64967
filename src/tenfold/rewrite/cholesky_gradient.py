"""Cheap pullbacks of a Cholesky factor `L`, whose cotangent is `G`.

Written out, here or by PyTensor, the pullback is `S + S.T`, where `S = inv(L).T @ X @ inv(L)` and
`X` is the lower half of `P = L.T @ G`: a product and two solves, all cubic. It is linear in `G`,
and reads only the lower triangles of `G` and `P`. Where a term of `G` has a symmetric `P`, it gives
`inv(L).T @ P @ inv(L)`, which is simple:

    from            term of G                   P             gives
    log det         diag(c / diag(L))           c I           c inv(L @ L.T)
    inv(L) @ y      inv(L).T @ (c W) @ W.T      c W @ W.T     c A @ A.T, with A = inv(L).T @ W
    cho_solve       M @ L, with M symmetric     L.T @ M @ L   M

Any other `G` goes to `SolveHalf`, which needs neither the product nor two full solves.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub
from tenfold.ops.core import Matmul, matmul
from tenfold.ops.linalg.common import as_scale, diagonal
from tenfold.ops.linalg.triangular import Cholesky, CholeskyInverse, SolveHalf, SolveTriangular
from tenfold.ops.logic import And, Switch, switch
from tenfold.ops.views import Diagonal, diagonal_matrix, expand_dims, swap_last, transpose
from tenfold.rewrite.masks import Masked, as_mask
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


def _cotangent_behind(factor: Variable, product: Variable) -> Variable | None:
    """A matrix with the lower triangle of `G`, if `product` has that of `factor.T @ G`."""
    if type(product.op) is Matmul and unswapped(product._0) is factor:
        return product._1
    if isinstance(product, Add | Sub | Neg):
        parts: list[Any] = [_cotangent_behind(factor, x) for x in product.args]
        return None if any(part is None for part in parts) else product.op(*parts)
    if (sides := as_product(product)) and isinstance(sides[0], Matmul):  # regrouped, being thin
        left = sides[0]._1 if unswapped(sides[0]._0) is factor else None
        return None if left is None else matmul(left, sides[1])
    terms = _terms_behind(factor, product)  # all that is left is a diagonal
    return diagonal_matrix(terms[0].left) if terms else None


def _turned(x: Variable, depth: int = DEPTH) -> Variable:
    """The transpose, made as such where that is as cheap, so that no copy has to turn it."""
    if type(x.op) is Matmul:
        return matmul(swap_last(x._1), swap_last(x._0))
    if depth and type(x.op) in (Add, Sub, Neg, Mul, Switch) and x.ndim > 1 and not x.fixed:
        return x.op(*(_turned(y, depth - 1) if y.ndim else y for y in x.args))
    return swap_last(expand_dims(x, range(2 - x.ndim)))


def _guard(x: Variable) -> Masked | None:
    """`x` as a choice, by a scalar, between some matrix and zero."""
    if (found := as_mask(x)) and not found.condition.ndim:
        return found
    first, second = map(as_mask, x.args[1:]) if isinstance(x, Switch) else (None, None)
    if not first or not second or first.condition.ndim:
        return None
    if first.condition is second.condition and first.keeps == second.keeps:
        return first._replace(value=switch(x._0, first.value, second.value))
    return None


def _symmetrized(s: Variable) -> Variable | None:
    """`s + s.T` by a cheaper route, if `s` is the `S` of a pullback that has one."""
    if s.op != _BACKWARD or not isinstance(factor := s._0, Cholesky):
        return None
    inner = unswapped(s._1)
    if inner is None or inner.op != _BACKWARD or inner._0 is not factor:
        return None
    if (half := unswapped(inner._1)) is None:
        return None
    guard = _guard(half)
    weights, product = weighted(guard.value if guard else half)
    if weights.tolist() != [1, 0.5, 0] or factor.dtype[0] != "f":
        return None
    terms = _terms_behind(factor, product) or ()
    parts: list[Any] = [_closed_form(factor, term) for term in terms]
    if parts and all(part is not None for part in parts):
        total = reduce(operator.add, (term.linear(part) for term, part in zip(terms, parts)))
    elif (cotangent := _cotangent_behind(factor, product)) is not None:
        total = SolveHalf()(factor, _turned(cotangent))
    else:
        return None
    return guard.over(total) if guard else total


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
