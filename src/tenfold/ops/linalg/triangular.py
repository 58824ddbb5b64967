"""Cholesky factors, and what is done with triangular matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.graph.op import Cotangents
from tenfold.ops.core import matmul
from tenfold.ops.linalg.common import MatrixOp, chain, folded, lapack, lower_half, triangle
from tenfold.ops.views import swap_last


def less_products(start: Any, left: Any, right: Any) -> Any:
    """`start - left @ right` on unrolled scalars, as a chain of multiply-adds."""
    for x, y in zip(left, right):
        start = start - x * y
    return start


class Cholesky(MatrixOp):
    """The lower factor of the matrix whose lower triangle is given. All NaN if there is none."""

    signature = "(m,m)->(m,m)"
    may_overwrite = {0: [0]}
    lower = True  # for users' rules

    def item(self, a: Any) -> Any:
        factor, status = lapack("potrf", a)(a, lower=True)
        return np.nan if status or np.isnan(factor[-1, -1]) else factor

    def unrolled(self, scalars: Any, a: Any) -> Any:
        factor, positive = np.empty_like(a), None
        for j in range(len(a)):
            pivot = less_products(a[j, j], factor[j, :j], factor[j, :j])
            positive = pivot > 0  # after a pivot that is not, every later one is NaN or -inf
            factor[j, j] = scalars.sqrt(pivot)
            reciprocal = 1 / factor[j, j]
            for i in range(j + 1, len(a)):
                factor[i, j] = less_products(a[i, j], factor[i, :j], factor[j, :j]) * reciprocal
        for i, j in np.ndindex(a.shape):
            element = factor[i, j] if i >= j else scalars.constant(0, a[0, 0].dtype)
            factor[i, j] = scalars.select(
                positive, element, scalars.constant(np.nan, element.dtype)
            )
        return factor

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        (factor,) = outputs
        half = lower_half(matmul(swap_last(factor), cotangents[0]))
        return (folded(unwhitened(factor, half)),)


def unwhitened(factor: Variable, x: Variable) -> Variable:
    """`inv(factor).T @ x @ inv(factor)`, for a lower factor."""
    solve = SolveTriangular(True, False, True)
    result: Variable = solve(factor, swap_last(solve(factor, swap_last(x))))
    return result


@dataclass(frozen=True, eq=False, repr=False)
class SolveTriangular(MatrixOp):
    """`inv(t) @ b`, or `inv(t).T @ b` if `transposed`, where `t` is one triangle of `a`.

    With `unit`, its diagonal is taken to be ones. A zero there gives infinities and NaN.
    """

    lower: bool
    unit: bool = False
    transposed: bool = False

    signature = "(m,m),(m,k)->(m,k)"
    may_overwrite = {0: [1]}
    b_ndim, unit_diagonal = 2, property(lambda self: self.unit)  # for users' rules

    def item(self, a: Any, b: Any) -> Any:
        from scipy.linalg import get_blas_funcs

        solve = get_blas_funcs("trsm", (a,))
        return solve(1, a, b, lower=self.lower, trans_a=self.transposed, diag=self.unit)

    def unrolled(self, scalars: Any, a: Any, b: Any) -> Any:
        result = np.empty_like(b)
        step = 1 if self.lower != self.transposed else -1
        a, b, x = (a.T if self.transposed else a)[::step, ::step], b[::step], result[::step]
        for i in range(len(a)):
            reciprocal = None if self.unit else 1 / a[i, i]
            for k in range(b.shape[1]):
                rest = less_products(b[i, k], a[i, :i], x[:i, k])
                x[i, k] = rest if self.unit else rest * reciprocal
        return result

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        back = SolveTriangular(self.lower, self.unit, not self.transposed)(inputs[0], cotangents[0])
        left, right = (outputs[0], -back) if self.transposed else (-back, outputs[0])
        return triangle(matmul(left, swap_last(right)), self.lower, self.unit), back


class CholeskyInverse(MatrixOp):
    """`inv(t @ t.T)`, where `t` is the lower triangle of the operand."""

    signature = "(m,m)->(m,m)"
    may_overwrite = {0: [0]}

    def item(self, factor: Any) -> Any:
        half, status = lapack("potri", factor)(factor, lower=True)
        return np.nan if status else np.tril(half) + np.tril(half, -1).conj().T

    def unrolled(self, scalars: Any, factor: Any) -> Any:
        size, inverse, result = len(factor), np.empty_like(factor), np.empty_like(factor)
        for i in range(size):
            inverse[i, i] = 1 / factor[i, i]
            for j in range(i):
                inverse[i, j] = np.dot(factor[i, j:i], inverse[j:i, j]) * -inverse[i, i]
        for j, i in combinations_with_replacement(range(size), 2):
            result[i, j] = result[j, i] = np.dot(inverse[i:, i], inverse[i:, j])
        return result

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (g,), (inverse,) = cotangents, outputs
        return (
            triangle(-chain(inverse, g + swap_last(g), inverse, triangle(inputs[0], True)), True),
        )


class SolveHalf(MatrixOp):
    """The symmetric `w` for which `t.T @ w` has the upper triangle of `b`.

    `t` is the lower triangle of the first operand. This is the pullback of a Cholesky factor `t`
    with the cotangent `b.T`, at a sixth of the arithmetic of a product and two solves.
    """

    signature = "(m,m),(m,m)->(m,m)"
    may_overwrite = {0: [1]}

    def item(self, t: Any, b: Any) -> Any:
        t, solve = np.tril(t), SolveTriangular(True, False, True).item
        half = np.triu(np.triu(b) @ t)
        return solve(t, solve(t, half + np.triu(half, 1).T).T)

    def unrolled(self, scalars: Any, t: Any, b: Any) -> Any:
        w = np.empty_like(b)
        for j in reversed(range(len(t))):
            reciprocal, below = 1 / t[j, j], t[j + 1 :, j]
            for i in reversed(range(j, len(t))):
                w[i, j] = w[j, i] = less_products(b[j, i], below, w[j + 1 :, i]) * reciprocal
        return w

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        t, solve = triangle(inputs[0], True), SolveTriangular(True)
        back = matmul(t, folded(solve(t, swap_last(solve(t, cotangents[0])))))
        return triangle(-matmul(outputs[0], back), True), swap_last(back)


def cholesky(a: Variable) -> Variable:
    result: Variable = Cholesky()(a)
    return result


def solve_factored(factor: Variable, b: Variable) -> Variable:
    """`inv(factor @ factor.T) @ b`, for a real lower factor."""
    result: Variable = SolveTriangular(True, False, True)(factor, SolveTriangular(True)(factor, b))
    return result
