"""Householder reductions of one small matrix, as straight-line code on unrolled scalars.

Each takes the reflections that LAPACK takes, in its order, so that bases have the same signs at
any size and in any mode. In a basis under construction, Python's 0 and 1 stand for themselves.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np


class Reflection(NamedTuple):
    """`I - weight * outer(v, v)` on the last rows of a matrix, where `v` is `[1, *tail]`."""

    weight: Any
    tail: Sequence[Any]

    def apply(self, block: Any) -> None:
        v = [1, *self.tail]
        for column in block[len(block) - len(v) :].T if self.tail else ():
            known = [type(x) is int and not x for x in column]
            if not all(known):
                along = self.weight * reduce(
                    add, (x * y for x, y, zero in zip(column, v, known) if not zero)
                )
                column[:] = [
                    -(along * y) if zero else x - along * y for x, y, zero in zip(column, v, known)
                ]


def lifts(scalars: Any, size: Any) -> tuple[Any, Any]:
    """A power of two that keeps the squares of numbers up to `size` in range, and its inverse."""
    top = np.finfo(size.dtype).maxexp
    edge, far = 2.0 ** (3 * top // 10), 2.0 ** (7 * top // 10)
    one, up, down = (scalars.constant(x, size.dtype) for x in (1, far, 1 / far))
    large, small = size > edge, size < 1 / edge
    return (
        scalars.select(large, down, scalars.select(small, up, one)),
        scalars.select(large, up, scalars.select(small, down, one)),
    )


def _reflect(scalars: Any, x: Any) -> Reflection:
    """The reflection that leaves only the first of `x`, which gets its new value."""
    zero = scalars.constant(0, x[0].dtype)
    if len(x) == 1:
        return Reflection(zero, [])
    rest = reduce(add, map(abs, x[1:]))
    lift, back = lifts(scalars, rest + abs(x[0]))
    first, *others = lifted = [element * lift for element in x]
    head = -scalars.copysign(scalars.sqrt(reduce(add, (y * y for y in lifted))), first)
    done = rest <= 0
    x[0] = scalars.select(done, x[0], head * back)
    ratio = scalars.select(done, zero, 1 / (first - head))
    weight = scalars.select(done, zero, (head - first) / head)
    return Reflection(weight, [y * ratio for y in others])


def basis(scalars: Any, reflections: Sequence[Reflection], rows: int, columns: int) -> Any:
    """The first columns of the product of the reflections."""
    result = np.eye(rows, columns, dtype=int).astype(object)
    for reflection in reversed(reflections):
        reflection.apply(result)
    for place, x in np.ndenumerate(result):
        if type(x) is int:
            result[place] = scalars.constant(x, reflections[0].weight.dtype)
    return result


def triangularize(scalars: Any, a: Any) -> list[Reflection]:
    """Make `a` upper triangular, in place."""
    reflections = []
    for j in range(min(a.shape)):
        reflections.append(_reflect(scalars, a[j:, j]))
        reflections[-1].apply(a[:, j + 1 :])
        a[j + 1 :, j] = scalars.constant(0, a[j, j].dtype)
    return reflections


def tridiagonal_form(scalars: Any, a: Any) -> tuple[Any, Any, Any]:
    """A basis and two diagonals, for the symmetric matrix with the lower triangle of `a`."""
    reflections, upper = [], np.triu_indices(len(a), 1)
    for j in range(len(a) - 1):
        a[upper] = a.T[upper]
        reflections.append(_reflect(scalars, a[j + 1 :, j]))
        reflections[-1].apply(a[:, j + 1 :])
        reflections[-1].apply(a.T[:, j + 1 :])
    return basis(scalars, reflections, len(a), len(a)), a.diagonal(), a.diagonal(-1)


class Bidiagonal(NamedTuple):
    """A matrix is `left @ b @ right`, where `b` has `middle`, and `beside` above or below it."""

    left: Any
    middle: Any
    beside: Any
    right: Any
    above: bool


def bidiagonal_form(scalars: Any, a: Any, full: bool) -> Bidiagonal:
    """The form from which `gesdd` starts, for a matrix of two rows and columns or more."""
    wide = a.shape[0] < a.shape[1]
    tall = a.T if wide else a
    rows, size = tall.shape
    first: list[Reflection] = []
    turned = False
    if rows >= 11 * size // 6:  # it is made triangular first, and that is reduced as it lies in `a`
        first, turned = triangularize(scalars, tall), wide
        tall = tall[:size].T if turned else tall[:size]
    down, across = [], []
    for j in range(size):
        down.append(_reflect(scalars, tall[j:, j]))
        down[-1].apply(tall[:, j + 1 :])
        if j + 1 < size:
            across.append(_reflect(scalars, tall[j, j + 1 :]))
            across[-1].apply(tall.T[:, j + 1 :])
    if turned:
        down, across = across, down
    short = basis(scalars, across, size, size)
    long = np.eye(rows, rows if full else size, dtype=int).astype(object)
    inner = long[: len(tall), : len(tall)]
    inner[:] = basis(scalars, down, *inner.shape)
    for reflection in reversed(first):
        reflection.apply(long)
    left, right = (short, long.T) if wide else (long, short.T)
    return Bidiagonal(left, tall.diagonal(), tall.diagonal(1), right, turned or not wide)
