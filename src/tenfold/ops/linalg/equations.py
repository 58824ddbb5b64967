"""Matrix equations, functions of matrices, and tridiagonal systems. They run through SciPy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement, larger
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents
from tenfold.graph.origin import here
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast
from tenfold.ops.join import join
from tenfold.ops.linalg.common import MatrixOp, chain, identity, lapack, promoted
from tenfold.ops.linalg.general import Solve
from tenfold.ops.linalg.spectral import Iterative
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import expand_dims, reshape, specify_shape, swap_last, zeros_like

_LARGEST_DIRECT_LYAPUNOV = 10  # the direct method costs the sixth power of the size


class Sylvester(Iterative):
    """The `x` for which `a @ x + x @ b == q`."""

    signature = "(m,m),(n,n),(m,n)->(m,n)"

    def solution(self, a: Any, b: Any, q: Any) -> Any:
        from scipy.linalg import solve_sylvester

        return solve_sylvester(a, b, q)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        back = self(swap_last(inputs[0]), swap_last(inputs[1]), cotangents[0])
        return -matmul(back, swap_last(outputs[0])), -matmul(swap_last(outputs[0]), back), back


class DiscreteLyapunov(Iterative):
    """The `x` for which `a @ x @ a.H + q == x`."""

    signature = "(m,m),(m,m)->(m,m)"

    def solution(self, a: Any, q: Any) -> Any:
        from scipy.linalg import solve_discrete_lyapunov

        return solve_discrete_lyapunov(a, q)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        a, x = inputs[0], outputs[0]
        back = self(swap_last(a), cotangents[0])
        return chain(back, a, swap_last(x)) + chain(swap_last(back), a, x), back

    def expand(self, a: Variable, q: Variable) -> Any:
        """Small equations as one linear system, which needs no call to Python."""
        *batch, _, size = a.lengths
        if not isinstance(size, int) or size > _LARGEST_DIRECT_LYAPUNOV or a.dtype[0] == "c":
            return None
        pairs = expand_dims(a, [a.ndim - 1, a.ndim + 1]) * expand_dims(a, [a.ndim - 2, a.ndim])
        system = identity(size * size, a.dtype) - reshape(pairs, [*batch, size * size, size * size])
        x = Solve()(system, reshape(q, [*q.lengths[:-2], size * size, 1]))
        return reshape(x, [*x.lengths[:-2], size, size])


class DiscreteRiccati(Iterative):
    """The stabilizing solution of the discrete algebraic Riccati equation in `a, b, q, r`."""

    signature = "(m,m),(m,n),(m,m),(n,n)->(m,m)"

    def solution(self, a: Any, b: Any, q: Any, r: Any) -> Any:
        from scipy.linalg import solve_discrete_are

        return solve_discrete_are(a, b, (q + q.conj().T) / 2, (r + r.conj().T) / 2)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (a, b, _, r), (x,), (g,) = inputs, outputs, cotangents
        weighted = matmul(swap_last(b), x)
        gain = Solve()((r + swap_last(r)) / 2 + matmul(weighted, b), matmul(weighted, a))
        closed_loop = a - matmul(b, gain)
        back = DiscreteLyapunov()(closed_loop, (g + swap_last(g)) / 2)
        in_a = 2 * chain(x, closed_loop, back)
        return in_a, -matmul(in_a, swap_last(gain)), back, chain(gain, back, swap_last(gain))


class Expm(Iterative):
    signature = "(m,m)->(m,m)"

    def solution(self, a: Any) -> Any:
        from scipy.linalg import expm

        return expm(a)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        # The derivative along g is a corner of the exponential of [[a.T, g], [0, a.T]].
        a, size = swap_last(inputs[0]), inputs[0].lengths[-1]
        rows = [join(row, a.ndim - 1) for row in ([a, cotangents[0]], [zeros_like(a), a])]
        corner = [slice(None)] * (a.ndim - 2) + [slice(None, size), slice(size, None)]
        return (specify_shape(take_slice(self(join(rows, a.ndim - 2)), corner), a.lengths),)


class Sqrtm(Iterative):
    """The principal square root. It is NaN for a real matrix whose root is not real."""

    signature = "(m,m)->(m,m)"

    def solution(self, a: Any) -> Any:
        from scipy.linalg import sqrtm

        root = sqrtm(a)
        if a.dtype.kind == "c" or root.dtype.kind != "c":
            return root
        rounding = np.sqrt(np.finfo(a.dtype).eps) * abs(root).max()
        return root.real if abs(root.imag).max() <= rounding else np.nan

    def pullback(self, inputs: Any, outputs: Sequence[Variable], cotangents: Any) -> Cotangents:
        return (Sylvester()(swap_last(outputs[0]), swap_last(outputs[0]), cotangents[0]),)


class Tridiagonal(MatrixOp):
    """An op on diagonals of length `d`, `e` (one less) and `f` (two less).

    SciPy's wrappers refuse fewer than three rows, so two rows of the identity are always added.
    """

    def derived_lengths(self, named: dict[str, Length], needs: list[Requirement]) -> dict[str, Any]:
        second = larger(named["d"] - 2, 0)
        needs.append(Requirement(named["e"], "==", named["d"] - 1))
        needs.append(Requirement(named.get("f", second), "==", second))
        return {"f": second}


def _padded(x: Any, length: int, value: int = 0) -> Any:
    return np.concatenate([x, np.full((length - len(x), *x.shape[1:]), value, x.dtype)])


class TridiagonalLu(Tridiagonal):
    """LAPACK's `gttrf`. Its pivots count from 1."""

    signature = "(e),(d),(e)->(e),(d),(e),(f),(d)"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return [inputs[0].dtype] * 4 + ["int32"]

    def item(self, below: Any, middle: Any, above: Any) -> Any:
        n = len(middle)
        padded = _padded(below, n + 1), _padded(middle, n + 2, 1), _padded(above, n + 1)
        return [part[:-2] for part in lapack("gttrf", middle)(*padded)[:5]]


@dataclass(frozen=True, eq=False, repr=False)
class TridiagonalLuSolve(Tridiagonal):
    transposed: bool

    signature = "(e),(d),(e),(f),(d),(d,k)->(d,k)"

    def make_node(self, *inputs: Any) -> Apply:
        *diagonals, b = promoted(*inputs[:4], inputs[5])
        return self.apply([*diagonals, cast(inputs[4], "int32"), b], here())

    def item(self, below: Any, middle: Any, above: Any, second: Any, pivots: Any, b: Any) -> Any:
        n = len(middle)
        rows = np.arange(1, n + 3, dtype="int32")
        rows[: n - 1] += pivots[:-1] != rows[: n - 1]  # LAPACK would follow a wild pivot anywhere
        parts = _padded(below, n + 1), _padded(middle, n + 2, 1), _padded(above, n + 1)
        trans = "T" if self.transposed else "N"
        return lapack("gttrs", b)(*parts, _padded(second, n), rows, _padded(b, n + 2), trans)[0][:n]
