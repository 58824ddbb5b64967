"""Schur forms, and the eigenvalues of general matrices. Non-finite matrices give NaN.

Native code has no complex numbers, so a real matrix has ops that give real and imaginary parts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.graph.op import Cotangents
from tenfold.ops.arithmetic import sign
from tenfold.ops.linalg.common import as_column, as_row, complex_dtype, grid, lapack
from tenfold.ops.linalg.general import Solve
from tenfold.ops.linalg.spectral import Iterative, or_zeros
from tenfold.ops.logic import eq, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.views import swap_last


class Eig(Iterative):
    signature = "(m,m)->(m),(m,m)"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return [complex_dtype(inputs[0].dtype)] * 2

    def solution(self, a: Any) -> Any:
        return np.linalg.eig(a)


class RealEig(Iterative):
    """The two parts of the eigenvalues of a real matrix, and those of its eigenvectors.

    An eigenvalue with a positive imaginary part is followed by its conjugate.
    """

    signature = "(m,m)->(m),(m),(m,m),(m,m)"
    title = "eig"

    def solution(self, a: Any) -> Any:
        values, vectors = np.linalg.eig(a)
        return values.real, values.imag, vectors.real, vectors.imag

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        if cotangents[2] is not None or cotangents[3] is not None:
            raise NotImplementedError("the vectors of eig have no derivative")
        (_, heights, x, y), (g, h) = outputs, or_zeros(cotangents[:2], outputs)
        row, column = grid(*x.lengths[-2:])
        paired = eq(column - row, as_column(sign(heights)))
        partner = lambda z: Sum((x.ndim - 1,))(switch(paired, as_row(z), 0))
        # With weights that are conjugate in pairs, `v @ diag(weights) @ inv(v)` is real. So it is
        # fixed by what it does to the real basis `x + y`.
        real, imaginary = (g + partner(g)) / 2, (partner(h) - h) / 2
        image = x * as_row(real + imaginary) + y * as_row(real - imaginary)
        return (Solve(True)(x + y, swap_last(image)),)


@dataclass(frozen=True, eq=False, repr=False)
class Schur(Iterative):
    """The real Schur form of a real matrix, and the complex form of a complex one."""

    sort: Any

    signature = "(m,m)->(m,m),(m,m)"

    def solution(self, a: Any) -> Any:
        from scipy.linalg import schur

        def by_modulus(real: float, imaginary: float) -> bool:
            return (abs(complex(real, imaginary)) <= 1) == (self.sort == "iuc")

        # SciPy 1.13 would sort a real matrix's eigenvalues by their real parts alone.
        needs_both = self.sort in ("iuc", "ouc") and a.dtype.kind != "c"
        return schur(a, sort=by_modulus if needs_both else self.sort)[:2]


@dataclass(frozen=True, eq=False, repr=False)
class Qz(Iterative):
    """The outputs of `scipy.linalg.ordqz`. A `sort` of None moves nothing."""

    sort: Any

    signature = "(m,m),(m,m)->(m,m),(m,m),(m),(m),(m,m),(m,m)"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        dtype = inputs[0].dtype
        return dtype, dtype, complex_dtype(dtype), dtype, dtype, dtype

    def solution(self, a: Any, b: Any) -> Any:
        from scipy.linalg import ordqz

        everything: Any = lambda alpha, _: np.full(alpha.shape, True)
        return ordqz(a, b, self.sort or everything)


@dataclass(frozen=True, eq=False, repr=False)
class RealQz(Iterative):
    """The same for real matrices, with the two parts of `alpha` in its place."""

    sort: Any

    signature = "(m,m),(m,m)->(m,m),(m,m),(m),(m),(m),(m,m),(m,m)"
    title = "qz"

    def solution(self, a: Any, b: Any) -> Any:
        try:
            s, t, alpha, *others = Qz(self.sort).solution(a, b)
        except ValueError as error:  # SciPy's report that eigenvalues were too close to exchange
            raise np.linalg.LinAlgError(*error.args) from error
        return s, t, alpha.real, alpha.imag, *others


class Balance(Iterative):
    """Powers of two `d` such that `a * d / d[:, None]` has rows about as large as its columns."""

    signature = "(m,m)->(m)"

    def solution(self, a: Any) -> Any:
        return lapack("gebal", a)(a, scale=1, permute=0)[3]
