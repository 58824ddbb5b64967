"""QR, and the least-squares problems that orthogonal factorizations solve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement, same, smaller
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.graph.origin import here
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast, real_dtype
from tenfold.ops.join import join
from tenfold.ops.linalg.common import as_column, as_row, chain, mirrored, triangle
from tenfold.ops.linalg.householder import basis, triangularize
from tenfold.ops.linalg.spectral import Eigh, Iterative, Rectangular, Svd, or_zeros, recomposed
from tenfold.ops.linalg.triangular import SolveTriangular
from tenfold.ops.logic import eq, switch
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.slicing import along, set_slice, take_slice
from tenfold.ops.softmax import Peak
from tenfold.ops.views import filled, reshape, specify_shape, swap_last, zeros_like

NO_LEAST_SQUARES = "the matrix is not finite, or its singular values did not converge"
_PINV_CUTOFF = 1e-15  # of the largest singular value: NumPy's


@dataclass(frozen=True, eq=False, repr=False)
class Pinv(Iterative):
    hermitian: bool = False

    signature = "(m,n)->(n,m)"

    def solution(self, a: Any) -> Any:
        return np.linalg.pinv(a, hermitian=self.hermitian)

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        (a,), (p,), (g,) = inputs, outputs, cotangents
        pt, gt = swap_last(p), swap_last(g)
        columns, rows = chain(gt, p, pt), chain(pt, p, gt)
        outside = columns - chain(a, p, columns) + rows - chain(rows, p, a)
        return (outside - chain(pt, g, pt),)

    def expand(self, a: Variable) -> Any:
        if a.dtype[0] == "c":
            return None
        wide = cast(a, "float64")  # as in NumPy: the cutoff lies below the noise of float32
        if self.hermitian:
            s, u = Eigh()(wide)
            vt = swap_last(u)
        else:
            u, s, vt = Svd(False, True)(wide)
        cutoff = _PINV_CUTOFF * as_column(Peak((s.ndim - 1,))(abs(s)))
        inverted = as_row(switch(abs(s) <= cutoff, 0, 1 / s))
        return cast(matmul(swap_last(vt) * inverted, swap_last(u)), a.dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Qr(Rectangular):
    """`scipy.linalg.qr`, with its outputs in one flat list."""

    mode: Any
    pivoting: bool

    @property
    def signature(self) -> str:
        factors = {"full": "(m,m),(m,n)", "economic": "(m,k),(k,n)", "r": "(m,n)"}
        return "(m,n)->" + factors.get(self.mode, "(m,n),(k),(k,n)") + ",(n)" * self.pivoting

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return [inputs[0].dtype] * (len(self.core_axes[1]) - self.pivoting) + ["int32"]

    def item(self, a: Any) -> Any:
        from scipy.linalg import qr

        parts = qr(a, mode=self.mode, pivoting=self.pivoting, check_finite=False)  # type: ignore[call-overload]
        flat = [*parts[0], *parts[1:]] if self.mode == "raw" else parts
        return flat if len(flat) > 1 else flat[0]

    def unrolled(self, scalars: Any, a: Any) -> Any:
        """Without pivoting."""
        reflections, (rows, size) = triangularize(scalars, a), (len(a), min(a.shape))
        if self.mode == "r":
            return a
        if self.mode != "raw":
            size = rows if self.mode == "full" else size
            return basis(scalars, reflections, rows, size), a[:size]
        packed = a.copy()
        for j, reflection in enumerate(reflections):
            packed[j + 1 :, j] = reflection.tail
        return packed, np.array([x.weight for x in reflections], object), a[:size]

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        if self.mode == "raw":
            raise NotImplementedError('qr has no derivative in the mode "raw"')
        if self.pivoting:  # the factors are those of the matrix with its columns in that order
            places = as_column(iota(inputs[0].lengths[-1]))
            order = cast(eq(places, as_row(outputs[-1])), inputs[0].dtype)
            plain, moved = Qr(self.mode, False), matmul(inputs[0], order)
            (g,) = plain.pullback([moved], outputs[:-1], cotangents[:-1])
            return (g if g is None else matmul(g, swap_last(order)),)
        (a,), (q, r) = inputs, Qr("economic", False)(inputs[0])
        gq, gr = or_zeros([None, *cotangents][-2:], (q, r))
        k = q.lengths[-1]
        # The columns that complete a basis are arbitrary, so a cotangent must have none of them.
        gq, gr = specify_shape(gq, q.lengths), _columns(swap_last(gr), None, k)
        gr = triangle(specify_shape(swap_last(gr), r.lengths), False)
        square, g_square = (
            specify_shape(_columns(x, None, k), (*r.lengths[:-1], k)) for x in (r, gr)
        )
        g_rest = _columns(gr, k, None)
        gq += matmul(_columns(a, k, None), swap_last(g_rest))
        inner = matmul(square, swap_last(g_square)) - matmul(swap_last(gq), q)
        first = SolveTriangular(False)(square, swap_last(gq + matmul(q, mirrored(inner))))
        return (specify_shape(join([swap_last(first), matmul(q, g_rest)], a.ndim - 1), a.lengths),)


def _columns(x: Variable, start: Length | None, stop: Length | None) -> Variable:
    return take_slice(x, along(x.ndim - 1, slice(start, stop)))


class Lstsq(Primitive):
    """`numpy.linalg.lstsq` of a matrix, a right-hand side and a cutoff."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        a, b, _ = inputs
        if a.ndim != 2 or b.ndim not in (1, 2):
            raise TypeError(f"lstsq takes a matrix and a vector or matrix, not {a.type}, {b.type}")
        rank = smaller(same(a.lengths[0], b.lengths[0], needs), a.lengths[1])
        real = real_dtype(a.dtype)
        return (
            (a.dtype, (a.lengths[1], *b.lengths[1:])),
            (real, [None]),
            ("int32", ()),
            (real, [rank]),
        )

    def reference(self, a: Any, b: Any, cutoff: Any) -> Any:
        return _least_squares(a, b, cutoff)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        """It holds while the rank stays the same, and what is cut off is rounding error."""
        (a, b, cutoff), (g, g_squares, _, g_values) = inputs, cotangents
        solve = lambda matrix, side: self(matrix, side, cutoff)[0]
        x, target = (as_column(y) if b.ndim == 1 else y for y in (outputs[0], b))
        residual, in_a, in_b = target - matmul(a, x), zeros_like(a), zeros_like(target)
        if g is not None:
            g = as_column(g) if b.ndim == 1 else g
            in_b = solve(swap_last(a), g)
            in_a = matmul(residual, swap_last(solve(a, in_b))) - matmul(in_b, swap_last(x))
            in_a += matmul(solve(swap_last(a), x), swap_last(g - matmul(swap_last(a), in_b)))
        if g_squares is not None:  # there is one for each column, or there are none
            none = filled(x.lengths[1:], 0, a.dtype)
            slopes = 2 * residual * set_slice(none, [slice(g_squares.lengths[0])], g_squares)
            in_a, in_b = in_a - matmul(slopes, swap_last(x)), in_b + slopes
        if g_values is not None:
            in_a += recomposed(False, a, outputs[3], g_values)
        return in_a, reshape(in_b, b.lengths)

    def expand(self, a: Variable, b: Variable, cutoff: Variable) -> Any:
        if a.dtype[0] == "c":
            return None
        columns = as_column(b) if b.ndim == 1 else b
        x, squares, rank, values = LeastSquares()(a, columns, cast(cutoff, "float64"))
        unique = eq(rank, length_variable(a.lengths[1]))
        tall = length_variable(a.lengths[0]) > length_variable(a.lengths[1])
        count = cast(unique & tall, "int64") * length_variable(columns.lengths[1])
        x = reshape(x, (a.lengths[1], *b.lengths[1:]))
        return x, take_slice(squares, [slice(count)]), rank, values


class LeastSquares(Rectangular):
    """The same for real matrices, with sums of squares that are zero where NumPy gives none."""

    signature = "(m,n),(m,r),()->(n,r),(r),(),(k)"
    title = "lstsq"

    def make_node(self, *inputs: Any) -> Apply:
        return self.apply(inputs, here())

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return inputs[0].dtype, inputs[0].dtype, "int32", inputs[0].dtype

    def item(self, a: Any, b: Any, cutoff: Any) -> Any:
        x, squares, rank, values = _least_squares(a, b, cutoff)
        return x, squares if squares.size else 0, rank, values


def _least_squares(a: Any, b: Any, cutoff: Any) -> Any:
    if not np.isfinite(a).all():  # LAPACK might never return
        raise np.linalg.LinAlgError(NO_LEAST_SQUARES)
    return np.linalg.lstsq(a, b, float(cutoff))
