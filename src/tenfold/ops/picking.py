"""The ops that turn independent draws into distinct positions, for draws without replacement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement
from tenfold.graph.nodes import Variable
from tenfold.ops.core import CoreOp


class Shuffled(CoreOp):
    """The start of 0, 1, 2, ... after place `i` is exchanged with `pivots[i]`, for each `i` upward.

    A pivot that is not a later place exchanges nothing. The cost does not grow with the pivots.
    """

    signature = "(k)->(k)"

    def reference(self, pivots: Any) -> Any:
        result = np.empty_like(pivots)
        for item in np.ndindex(pivots.shape[:-1]):
            moved: dict[int, int] = {}
            for place, pivot in enumerate(pivots[item].tolist()):
                other = max(place, pivot)
                result[(*item, place)] = moved.get(other, other)
                moved[other] = moved.get(place, place)
        return result


class Earliest(CoreOp):
    """The positions of the `k` least `times`, in order. Only the length of `ranks` is read.

    Equal times keep their order, and NaN counts as infinity. It costs one pass when `k` is small.
    """

    signature = "(n),(k)->(k)"

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return ("int64",)

    def derived_lengths(self, named: dict[str, Length], needs: list[Requirement]) -> dict[str, Any]:
        needs.append(Requirement(named["k"], "<=", named["n"], "there are too few items to take"))
        return {}

    def reference(self, times: Any, ranks: Any) -> Any:
        order = np.argsort(np.fmin(times, np.inf), kind="stable")[..., : ranks.shape[-1]]
        return order + np.zeros(ranks.shape, "int64")
