"""Solves, inverses and determinants of square matrices.

Each keeps its own derivative, and expands into steps on one factorization. Equal nodes merge, so
all the uses of a matrix, and their gradients, share it, and a broadcast matrix is factored once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents
from tenfold.graph.origin import here
from tenfold.ops.accumulate import Prod
from tenfold.ops.arithmetic import sign
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast, real_dtype
from tenfold.ops.exponential import exp, log
from tenfold.ops.linalg.common import (
    Expanded,
    MatrixOp,
    as_column,
    as_row,
    as_scale,
    chain,
    diagonal,
    grid,
    identity,
    lapack,
    mirrored,
    triangle,
)
from tenfold.ops.linalg.spectral import Svd
from tenfold.ops.linalg.triangular import SolveTriangular, cholesky, solve_factored
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import All, Sum
from tenfold.ops.shape import iota
from tenfold.ops.views import diagonal_matrix, expand_dims, swap_last


def _exchange(scalars: Any, rows: Any, i: int, j: int, condition: Any) -> None:
    for k, (x, y) in enumerate(list(zip(rows[i], rows[j]))):
        rows[i, k], rows[j, k] = scalars.select(condition, y, x), scalars.select(condition, x, y)


class Lu(MatrixOp):
    """A lower and a unit upper triangle, packed, whose product is `a` with columns exchanged.

    Column `k` is exchanged with column `pivots[k]`, for each `k` in turn. This is the transpose of
    LAPACK's factorization of the transpose, which is what it makes of a matrix in C order.
    """

    signature = "(m,m)->(m,m),(m)"
    may_overwrite = {0: [0]}

    def item(self, a: Any) -> Any:
        packed, pivots, _ = lapack("getrf", a)(a.T)
        return packed.T, pivots

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return inputs[0].dtype, "int32"

    def unrolled(self, scalars: Any, a: Any) -> Any:
        rows, pivots = a.T.copy(), np.empty(len(a), object)
        for k in range(len(a)):
            pivots[k], largest = scalars.constant(k, "int32"), abs(rows[k, k])
            for i in range(k + 1, len(a)):
                better = abs(rows[i, k]) > largest
                largest = scalars.select(better, abs(rows[i, k]), largest)
                pivots[k] = scalars.select(better, scalars.constant(i, "int32"), pivots[k])
            for i in range(k + 1, len(a)):
                _exchange(scalars, rows, k, i, (pivots[k] >= i) & (pivots[k] <= i))
            reciprocal = scalars.select(largest <= 0, largest, 1 / rows[k, k])
            for i in range(k + 1, len(a)):
                rows[i, k] = rows[i, k] * reciprocal
                for j in range(k + 1, len(a)):
                    rows[i, j] = rows[i, j] - rows[i, k] * rows[k, j]
        return rows.T, pivots

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        (packed, pivots), g = outputs, cotangents[0]
        if g is None:
            return ()
        lower = triangle(packed, True)
        upper = triangle(packed, False, True) + identity(packed.lengths[-1], packed.dtype)
        inner = triangle(matmul(swap_last(lower), g), True)
        inner += triangle(matmul(g, swap_last(upper)), False, True)
        half = swap_last(SolveTriangular(True, False, True)(packed, inner))
        return (swap_last(Exchange(True)(pivots, SolveTriangular(False, True)(packed, half))),)


@dataclass(frozen=True, eq=False, repr=False)
class Exchange(MatrixOp):
    """`b` with row `k` and row `pivots[k]` exchanged, for each `k` upward, or `backward`.

    A pivot that is not a later row exchanges nothing.
    """

    backward: bool

    signature = "(m),(m,k)->(m,k)"
    may_overwrite = {0: [1]}

    def make_node(self, *inputs: Any) -> Apply:
        return self.apply([cast(inputs[0], "int32"), inputs[1]], here())

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return (inputs[1].dtype,)

    def steps(self, size: int) -> range:
        return range(size)[:: -1 if self.backward else 1]

    def item(self, pivots: Any, b: Any) -> Any:
        order = list(range(len(b)))
        for k in self.steps(len(b)):
            if k < pivots[k] < len(b):
                order[k], order[pivots[k]] = order[pivots[k]], order[k]
        return b[order]

    def unrolled(self, scalars: Any, pivots: Any, b: Any) -> Any:
        rows = b.copy()
        for k in self.steps(len(b)):
            for i in range(k + 1, len(b)):
                _exchange(scalars, rows, k, i, (pivots[k] >= i) & (pivots[k] <= i))
        return rows

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        return None, Exchange(not self.backward)(inputs[0], cotangents[0])


@dataclass(frozen=True, eq=False, repr=False)
class Solve(Expanded):
    """`inv(a) @ b`, or `inv(a).T @ b` if `transposed`."""

    transposed: bool = False

    signature = "(m,m),(m,k)->(m,k)"
    assume_a, lower, b_ndim = "gen", False, 2  # for users' rules

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        back = Solve(not self.transposed)(inputs[0], cotangents[0])
        left, right = (outputs[0], -back) if self.transposed else (-back, outputs[0])
        return matmul(left, swap_last(right)), back

    def expand(self, a: Variable, b: Variable) -> Any:
        packed, pivots = Lu()(a)
        lower = SolveTriangular(True, False, self.transposed)
        upper = SolveTriangular(False, True, self.transposed)
        if self.transposed:
            return lower(packed, upper(packed, Exchange(False)(pivots, b)))
        return Exchange(True)(pivots, upper(packed, lower(packed, b)))


class SolveSymmetric(Expanded):
    """`inv(a) @ b` for a symmetric `a`, of which the lower triangle is read.

    Its derivative is that of the general solve, spread over both triangles.
    """

    signature = "(m,m),(m,k)->(m,k)"
    assume_a, lower, b_ndim = "sym", True, 2  # for users' rules

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        back = self(inputs[0], cotangents[0])
        return matmul(-back, swap_last(outputs[0])), back

    def expand(self, a: Variable, b: Variable) -> Any:
        return Solve()(mirrored(a), b)


class SolvePositive(SolveSymmetric):
    """The same for a real positive definite `a`. Any other gives NaN."""

    assume_a = "pos"

    def expand(self, a: Variable, b: Variable) -> Any:
        return solve_factored(cholesky(a), b)


class Inverse(Expanded):
    signature = "(m,m)->(m,m)"

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        return (-chain(swap_last(outputs[0]), cotangents[0], swap_last(outputs[0])),)

    def expand(self, a: Variable) -> Any:
        return Solve()(a, identity(a.lengths[-1], a.dtype))


def _signed_pivots(a: Variable) -> Variable:
    """Numbers whose product is the determinant."""
    packed, pivots = Lu()(a)
    result: Variable = switch(eq(pivots, iota(a.lengths[-1])), diagonal(packed), -diagonal(packed))
    return result


def product_of_pivots(d: Variable) -> Variable:
    """Along the last axis. Where a partial product leaves the range, logarithms are added."""
    last, limits = (d.ndim - 1,), np.finfo(d.dtype)
    direct: Variable = Prod(last)(d)
    if d.dtype[0] == "c" or d.lengths[-1] in (0, 1, 2):
        return direct
    in_range = (abs(direct) >= limits.tiny) & (abs(direct) <= limits.max)
    result: Variable = switch(in_range, direct, Prod(last)(sign(d)) * exp(Sum(last)(log(abs(d)))))
    return result


class Det(Expanded):
    signature = "(m,m)->()"

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        if inputs[0].dtype[0] == "c":
            return (as_scale(cotangents[0] * outputs[0]) * swap_last(Inverse()(inputs[0])),)
        return (as_scale(cotangents[0]) * Cofactors()(inputs[0]),)

    def expand(self, a: Variable) -> Any:
        return product_of_pivots(_signed_pivots(a))


class Cofactors(Expanded):
    """The gradient of a real determinant, which is a polynomial, so smooth where it is zero too."""

    signature = "(m,m)->(m,m)"

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        return (CofactorsAlong()(inputs[0], cotangents[0]),)

    def usual(self, a: Variable) -> tuple[Variable, Variable]:
        """From the inverse; and for each matrix, whether that is sound."""
        size = Det()(a)
        result, limits = as_scale(size) * swap_last(Inverse()(a)), np.finfo(a.dtype)
        finite = All((a.ndim - 2, a.ndim - 1))(abs(result) <= limits.max)
        return result, finite & (abs(size) >= limits.tiny)

    def expand(self, a: Variable) -> Any:
        (usual, sound), (u, s, vt, signs) = self.usual(a), _oriented_svd(a)
        others = Prod((s.ndim,))(switch(eq(*grid(*a.lengths[-2:])), 1, as_row(s)))
        return switch(as_scale(sound), usual, signs * matmul(u * as_row(others), vt))


class CofactorsAlong(Expanded):
    """The derivative of the cofactors of `a` in the direction `x`. It is its own adjoint in `x`."""

    signature = "(m,m),(m,m)->(m,m)"

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (a, x), (g,) = inputs, cotangents
        w = swap_last(Inverse()(a))  # so a third derivative needs a regular matrix
        wx, wg = matmul(w, swap_last(x)), matmul(w, swap_last(g))
        turns = matmul(wx, wg) + matmul(wg, wx) - _trace(wg) * wx - _trace(wx) * wg
        scale = _trace(wx) * _trace(wg) - _trace(matmul(wx, wg))
        return as_scale(Det()(a)) * (scale * w + matmul(turns, w)), self(a, g)

    def expand(self, a: Variable, x: Variable) -> Any:
        u, s, vt, signs = _oriented_svd(a)
        same = eq(*grid(*a.lengths[-2:]))
        left_out = same | expand_dims(same, [1])
        others = Prod((s.ndim + 1,))(switch(left_out, 1, as_row(as_row(s))))
        others, y = switch(same, 0, others), chain(swap_last(u), x, swap_last(vt))
        inner = diagonal_matrix(matmul(others, as_column(diagonal(y)))[..., 0])
        return signs * chain(u, inner - others * swap_last(y), vt)


def _oriented_svd(a: Variable) -> tuple[Variable, Variable, Variable, Variable]:
    """The decomposition, and the sign that its two bases give to the determinant."""
    u, s, vt = Svd(False, True)(a)
    return u, s, vt, as_scale(DetSign()(u) * DetSign()(vt))


def _trace(x: Variable) -> Variable:
    return as_scale(Sum((x.ndim - 2,))(diagonal(x)))


class LogAbsDet(Expanded):
    """`log(abs(det(a)))`, without overflow."""

    signature = "(m,m)->()"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return (real_dtype(inputs[0].dtype),)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        return (as_scale(cotangents[0]) * swap_last(Inverse()(inputs[0])),)

    def expand(self, a: Variable) -> Any:
        return Sum((a.ndim - 2,))(log(abs(diagonal(Lu()(a)[0]))))


class DetSign(Expanded):
    """`sign(det(a))`, without underflow."""

    signature = "(m,m)->()"

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        return ()

    def expand(self, a: Variable) -> Any:
        return Prod((a.ndim - 2,))(sign(_signed_pivots(a)))
