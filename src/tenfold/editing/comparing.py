"""Whether two graphs are the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.nodes import Constant, Variable


def equal_computations(
    xs: Sequence[Any],
    ys: Sequence[Any],
    in_xs: Sequence[Variable] | None = None,
    in_ys: Sequence[Variable] | None = None,
    strict_dtype: bool = True,
) -> bool:
    """Whether `xs` and `ys` apply the same ops to the same inputs and equal constants.

    Args:
        in_xs, in_ys: Pairs of variables that count as the same.
        strict_dtype: Whether equal constants must have one dtype.
    """
    if len(xs) != len(ys):
        raise ValueError(f"cannot compare {len(xs)} variables with {len(ys)}")
    pairs = list(zip(in_xs or (), in_ys or (), strict=True))
    if any(x.type != y.type for x, y in pairs):
        return False
    seen, stack = set(pairs), list(zip(xs, ys))
    while stack:
        x, y = stack.pop()
        if not isinstance(x, Variable) or not isinstance(y, Variable):
            if not _same_data(x, y, strict_dtype=False):
                return False
        elif x is not y and (x, y) not in seen:
            seen.add((x, y))
            if x.owner is None or y.owner is None:
                if not _same_data(x, y, strict_dtype):
                    return False
            elif x.op == y.op and x.index == y.index and len(x.args) == len(y.args):
                stack += zip(x.args, y.args)
            else:
                return False
    return True


def _same_data(x: Any, y: Any, strict_dtype: bool) -> bool:
    if any(isinstance(one, Variable) and not isinstance(one, Constant) for one in (x, y)):
        return False
    a, b = (np.asarray(one.data if isinstance(one, Constant) else one) for one in (x, y))
    numeric = a.dtype.kind in "fc" and b.dtype.kind in "fc"
    return (not strict_dtype or a.dtype == b.dtype) and np.array_equal(a, b, equal_nan=numeric)
