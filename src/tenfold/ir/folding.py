"""Arithmetic on constants of the loop IR, and the identities that are exact."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tenfold.ir.core import BITS, COMPARISONS, Value

_FOLDS = {
    name: getattr(operator, name + "_" * (name in ("and", "or")))
    for name in ("add", "sub", "mul", "and", "or", "xor", *COMPARISONS)
}
_COMMUTATIVE = ("add", "mul", "and", "or", "xor")


def fitted(number: Any, dtype: str) -> Any:
    """The Python number that `dtype` holds for `number`. Integers wrap."""
    if dtype == "float64":
        return float(number)
    if dtype == "float32":
        with np.errstate(over="ignore"):
            return float(np.float32(number))
    if dtype == "bool":
        return bool(number)
    half = 1 << (BITS[dtype] - 1)
    low = -half if dtype[0] == "i" else 0
    return (int(number) - low) % (2 * half) + low


def simplified(op: str, x: Value, y: Value) -> Value | None:
    """A simpler form of a binary instruction with a constant operand, if there is one."""
    if x.op == "constant":
        if y.op != "constant":
            return x.builder.binary(op, y, x) if op in _COMMUTATIVE else None
        if op in _FOLDS:
            dtype = "bool" if op in COMPARISONS else x.dtype
            return x.builder.constant(_FOLDS[op](x.setting, y.setting), dtype, x.lanes)
    number = y.setting
    if number == 1 and op in ("mul", "div", "quotient"):
        return x
    if x.dtype == "bool" and op in ("and", "or"):
        return x if number == (op == "and") else y
    if x.dtype[0] == "f":
        return x if op == "add" and repr(number) == "-0.0" else None
    if number == 0 and op in ("add", "sub", "or", "xor", "shl", "shr", "mul", "and"):
        return y if op in ("mul", "and") else x
    if op == "sub":
        return x + -number
    if op in ("add", "mul") and x.op == "add" and x.args[1].op == "constant":
        # Constants gather at the top of an index, where they become an address's displacement.
        inner, offset = x.args
        return inner + (offset + y) if op == "add" else inner * y + offset * y
    return None
