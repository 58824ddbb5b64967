"""Comparisons, bitwise logic and selection."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.graph.op import Cotangents
from tenfold.ops.elementwise import Elementwise, Stepwise, cast, common_dtype, is_inexact


class Comparison(Stepwise):
    arity = 2
    gives_bool = True

    def converted(self, operands: Sequence[Any]) -> list[Variable]:
        """Operands of one dtype that are ordered as these are. Integers compare exactly."""
        dtype = common_dtype(*operands)
        if "int" in dtype:  # NumPy compares with a Python integer of any size
            limits = np.iinfo(dtype)
            beyond = [type(x) is int and not limits.min <= x <= limits.max for x in operands]
            if any(beyond):
                pairs = zip(operands, beyond)
                operands = [(inf if x > 0 else -inf) if far else x for x, far in pairs]
                dtype = "float64"
        kinds = [x.type.dtype[0] for x in operands if isinstance(x, Variable)]
        if dtype == "float64" and sorted(kinds) == ["i", "u"]:  # no integer dtype holds both
            negative = operands[kinds.index("i")] < 0
            return [switch(negative, x.dtype[0] == "u", cast(x, "uint64")) for x in operands]
        return [cast(x, dtype) for x in operands]


class Lt(Comparison):
    reference = np.less


class Le(Comparison):
    reference = np.less_equal


class Gt(Comparison):
    reference = np.greater


class Ge(Comparison):
    reference = np.greater_equal


class Eq(Comparison):
    reference = np.equal


class Neq(Comparison):
    reference = np.not_equal


class Isnan(Stepwise):
    gives_bool = True
    reference = np.isnan


class Isinf(Stepwise):
    gives_bool = True
    reference = np.isinf


class Bitwise(Stepwise):
    arity = 2

    def working_dtype(self, dtype: str) -> str:
        if is_inexact(dtype):
            raise TypeError(f"{self.name} takes booleans and integers, not {dtype}")
        return dtype


class And(Bitwise):
    reference = np.bitwise_and


class Or(Bitwise):
    reference = np.bitwise_or


class Xor(Bitwise):
    reference = np.bitwise_xor


class Invert(Bitwise):
    arity = 1
    reference = np.invert


class Shift(Bitwise):
    def working_dtype(self, dtype: str) -> str:
        return "int8" if dtype == "bool" else super().working_dtype(dtype)


class LeftShift(Shift):
    reference = np.left_shift


class RightShift(Shift):
    reference = np.right_shift


class Switch(Elementwise):
    """`a` where the condition holds, else `b`."""

    arity = 3

    def converted(self, operands: Sequence[Any]) -> list[Variable]:
        return [cast(operands[0], "bool"), *super().converted(operands[1:])]

    def reference(self, condition: Any, a: Any, b: Any) -> Any:
        return np.where(condition, a, b)

    def pullback(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], cotangents: Sequence[Any]
    ) -> Cotangents:
        return None, switch(inputs[0], cotangents[0], 0), switch(inputs[0], 0, cotangents[0])


lt, le, gt, ge, eq, neq = Lt(), Le(), Gt(), Ge(), Eq(), Neq()
isnan, isinf = Isnan(), Isinf()
and_, or_, xor, invert = And(), Or(), Xor(), Invert()
left_shift, right_shift = LeftShift(), RightShift()
switch = Switch()
