"""PyTensor's classes of array ops, for rules to track and to test with `isinstance`."""

from __future__ import annotations

from functools import partial
from typing import Any

from tenfold.graph.op_patterns import OpClass
from tenfold.ops import accumulate, core, reduce, views
from tenfold.tensor import reductions
from tenfold.tensor.conversion import one_of


class Dot(OpClass):
    """The product of two matrices. A vector takes part as a row or a column."""

    _members, _core_ndim = (core.Matmul,), 2

    def __new__(cls) -> Any:
        return core.Matmul()


class Sum(OpClass):
    """The sum over `axis`. In a graph that is a tuple, also where it names every axis."""

    _members = (reduce.Sum,)

    def __new__(cls, axis: Any = None, dtype: Any = None) -> Any:
        return partial(reductions.sum, axis=axis, dtype=dtype)


class CumOp(OpClass):
    """The running sum along `axis`, or with the `mode` "mul" the running product."""

    _members = (accumulate.Cumsum, accumulate.Cumprod)

    def __new__(cls, axis: int, mode: str = "add") -> Any:
        if axis < 0:
            raise ValueError(f"the axis of a CumOp counts from the first, so it cannot be {axis}")
        return cls._members[one_of("mode", mode, ("add", "mul")) == "mul"](axis)


class DimShuffle(OpClass):
    """The axes in `new_order`, where "x" is a new one. Those left out have length 1."""

    _members = (views.Transpose,)

    def __new__(cls, *, input_ndim: int, new_order: Any) -> Any:
        kept = [axis for axis in new_order if axis != "x"]
        if len(set(kept)) < len(kept) or not set(kept) <= set(range(input_ndim)):
            raise ValueError(f"{new_order} is no order of {input_ndim} axes")
        return views.Transpose(tuple(None if axis == "x" else int(axis) for axis in new_order))


_dot = Dot()
