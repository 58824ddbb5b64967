"""Eigenvalues of symmetric matrices, and singular values. Non-finite matrices give NaN."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement, smaller
from tenfold.graph.nodes import Variable, literal
from tenfold.graph.op import Cotangents
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast, real_dtype
from tenfold.ops.linalg.common import (
    Expanded,
    MatrixOp,
    as_column,
    as_row,
    chain,
    diagonal,
    folded,
    grid,
)
from tenfold.ops.logic import eq, switch
from tenfold.ops.shape import iota
from tenfold.ops.softmax import Peak
from tenfold.ops.views import diagonal_matrix, filled, swap_last, zeros_like


class Iterative(MatrixOp):
    """An op whose `solution` for one item may fail, or never end, on what is not finite."""

    solution: Any

    def item(self, *operands: Any) -> Any:
        count = len(self.core_axes[1])
        failure = [np.nan] * count if count > 1 else np.nan
        if not all(np.isfinite(x).all() for x in operands):
            return failure
        try:
            return self.solution(*operands)
        except np.linalg.LinAlgError:  # every matrix op reports failure as NaN, as samplers expect
            return failure


def _inverse_gaps(values: Variable) -> Variable:
    """`1 / (values[j] - values[i])` at row `i` and column `j`, and 0 on the diagonal."""
    size = values.lengths[-1]
    result: Variable = switch(eq(*grid(size, size)), 0, 1 / (as_row(values) - as_column(values)))
    return result


def or_zeros(cotangents: Sequence[Any], outputs: Sequence[Variable]) -> list[Variable]:
    return [zeros_like(output) if g is None else g for g, output in zip(cotangents, outputs)]


@dataclass(frozen=True, eq=False, repr=False)
class Eigh(Iterative):
    """The ascending eigenvalues, and perhaps `vectors`, of the matrix with this lower triangle."""

    vectors: bool = True

    @property
    def signature(self) -> str:
        return "(m,m)->(m),(m,m)" if self.vectors else "(m,m)->(m)"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return real_dtype(inputs[0].dtype), inputs[0].dtype

    def item(self, a: Any) -> Any:
        return super().item(np.tril(a))

    def solution(self, a: Any) -> Any:
        return np.linalg.eigh(a) if self.vectors else np.linalg.eigvalsh(a)

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        if not self.vectors or cotangents[1] is None:
            return (folded(recomposed(True, inputs[0], outputs[0], cotangents[0])),)
        (values, vectors), (weights, g) = outputs, or_zeros(cotangents, outputs)
        turns = _inverse_gaps(values) * matmul(swap_last(vectors), g)
        left = vectors * as_row(weights) + matmul(vectors, turns)
        return (folded(matmul(left, swap_last(vectors))),)


class Rectangular(Iterative):
    """An op on an `m` by `n` matrix, in whose signature `k` is the smaller of the two."""

    def derived_lengths(self, named: dict[str, Length], needs: list[Requirement]) -> dict[str, Any]:
        return {"k": smaller(named["m"], named["n"])}


@dataclass(frozen=True, eq=False, repr=False)
class Svd(Rectangular):
    full: bool
    vectors: bool

    @property
    def signature(self) -> str:
        bases = "(m,m),(k),(n,n)" if self.full else "(m,k),(k),(k,n)"
        return "(m,n)->" + (bases if self.vectors else "(k)")

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        dtype = inputs[0].dtype
        return (dtype, real_dtype(dtype), dtype) if self.vectors else (real_dtype(dtype),)

    def solution(self, a: Any) -> Any:
        return np.linalg.svd(a, self.full) if self.vectors else np.linalg.svdvals(a)

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        if not self.vectors or (cotangents[0] is None and cotangents[2] is None):
            return (recomposed(False, inputs[0], outputs[self.vectors], cotangents[self.vectors]),)
        u, s, vt = Svd(False, True)(inputs[0])
        if self.full and inputs[0].lengths[-1] != inputs[0].lengths[-2]:
            raise NotImplementedError(
                "the vectors of svd have a derivative with full_matrices=False"
            )
        gu, gs, gvt = or_zeros(cotangents, outputs)
        left, right = matmul(swap_last(u), gu), matmul(vt, swap_last(gvt))
        turns = (left - swap_last(left)) * as_row(s) + as_column(s) * (right - swap_last(right))
        within = matmul(u, _inverse_gaps(s * s) * turns + diagonal_matrix(gs))
        beyond_u = (gu - matmul(u, left)) / as_row(s)
        beyond_v = (gvt - matmul(swap_last(right), vt)) / as_column(s)
        return (matmul(within + beyond_u, vt) + matmul(u, beyond_v),)


@dataclass(frozen=True, eq=False, repr=False)
class Recomposed(Expanded):
    """`a` with `weights` in place of its eigenvalues if `symmetric`, or else its singular values.

    This is the gradient of a function of those `values`. Its own derivative holds quotients such
    as `(weights[i] - weights[j]) / (values[i] - values[j])`, whose limits at ties are second
    derivatives of that function. The last operand, `bends`, supplies them: it is the derivative of
    the weights as the values move along `probe`, or NaN where that has not been worked out.
    """

    symmetric: bool

    signature = "(m,n),(k),(k),(k)->(m,n)"

    def bases(self, a: Variable) -> tuple[Variable, Variable]:
        if self.symmetric:
            return (vectors := Eigh()(a)[1]), swap_last(vectors)
        u, _, vt = Svd(False, True)(a)
        return u, vt

    def probe(self, values: Variable) -> Variable:
        """Any numbers serve that are positive, and all different."""
        return cast(iota(values.lengths[-1]) + 1, values.dtype)

    def expand(self, a: Variable, values: Variable, weights: Variable, bends: Variable) -> Any:
        u, vt = self.bases(a)
        return matmul(u * as_row(weights), vt)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (a, values, weights, bends), (g,) = inputs, cotangents
        (u, vt), vectors = self.bases(a), (weights, values, bends, self.probe(values))
        largest = as_column(Peak((values.ndim - 1,))(abs(values)))
        left, right = matmul(swap_last(u), g), matmul(g, swap_last(vt))
        y, off = matmul(left, swap_last(vt)), ~eq(*grid(values.lengths[-1], values.lengths[-1]))

        def across(sign: int) -> Variable:
            pairs = [(as_column(x), sign * as_row(x)) for x in vectors]
            return _quotient(pairs, as_column(largest), off) * (y - sign * swap_last(y)) / 2

        if self.symmetric:
            return folded(chain(u, across(-1), vt)), None, diagonal(y)
        result = chain(u, across(-1) + across(1), vt)
        rows, columns = a.lengths[-2:]
        if rows != columns:  # the part of `g` that lies outside the bases
            ratios = _quotient([(x, 0) for x in vectors], largest, literal(True, "bool"))
            result += matmul((right - matmul(u, y)) * as_row(ratios), vt)
            result += matmul(u * as_row(ratios), left - matmul(y, vt))
        return result, None, diagonal(y)


def _quotient(pairs: Sequence[Any], largest: Variable, wanted: Variable) -> Variable:
    """The sum of two weights over that of two values, or its limit where both sums vanish."""
    (weights, values, bends, probes), epsilon = pairs, float(np.finfo(largest.dtype).eps)
    rise, run = weights[0] + weights[1], values[0] + values[1]
    limit = (bends[0] + bends[1]) / switch(wanted, probes[0] + probes[1], 1)
    near = epsilon**0.5 * (abs(values[0]) + abs(values[1])) + 16 * epsilon * largest
    slack = epsilon**0.5 * (abs(weights[0]) + abs(weights[1])) + 2 * abs(limit) * near
    tied = (abs(run) <= near) & (abs(rise) <= slack)  # weights that differ at a tie make a kink
    result: Variable = switch(wanted, switch(tied, limit, rise / run), 0)
    return result


def recomposed(symmetric: bool, a: Variable, values: Variable, weights: Variable) -> Variable:
    unknown = filled(values.lengths, np.nan, values.dtype)
    result: Variable = Recomposed(symmetric)(a, values, weights, unknown)
    return result
