"""Tridiagonal systems, given by their diagonals. The cost is linear in the number of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement, larger
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents
from tenfold.graph.origin import here
from tenfold.ops.elementwise import cast
from tenfold.ops.linalg.common import MatrixOp, lapack, promoted
from tenfold.ops.reduce import Sum


class Tridiagonal(MatrixOp):
    """An op on diagonals of length `d`, `e` (one less) and `f` (two less).

    SciPy's wrappers refuse fewer than three rows, so two rows of the identity are always added.
    """

    def derived_lengths(self, named: dict[str, Length], needs: list[Requirement]) -> dict[str, Any]:
        second = larger(named["d"] - 2, 0)
        needs.append(Requirement(named["e"], "==", larger(named["d"] - 1, 0)))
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


class SolveTridiagonal(Tridiagonal):
    """The solve with the diagonals below, on and above the middle. Singular ones give NaN."""

    signature = "(e),(d),(e),(d,k)->(d,k)"
    title = "solve"

    def item(self, below: Any, middle: Any, above: Any, b: Any) -> Any:
        n = len(middle)
        padded = _padded(below, n + 1), _padded(middle, n + 2, 1), _padded(above, n + 1)
        *_, x, status = lapack("gtsv", b)(*padded, _padded(b, n + 2))
        return np.nan if status else x[:n]

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (below, middle, above, _), (x,) = inputs, outputs
        back, total = self(above, middle, below, cotangents[0]), Sum((x.ndim - 1,))
        return (
            -total(back[..., 1:, :] * x[..., :-1, :]),
            -total(back * x),
            -total(back[..., :-1, :] * x[..., 1:, :]),
            back,
        )
