"""Arithmetic that takes more than one instruction to give NumPy's result without a trap; and folds.

A *fold* is a way to combine the terms of a reduction, which the vectorizer knows by its name.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Value


def add(b: CodeBuilder, x: Value, y: Value) -> Value:
    return x | y if x.dtype == "bool" else x + y


def multiply(b: CodeBuilder, x: Value, y: Value) -> Value:
    return x & y if x.dtype == "bool" else x * y


def rounded(b: CodeBuilder, x: Value) -> Value:
    """`x`, such that no sum that reads it is fused with the product that it may be."""
    return b.pure("mul", x.args, x.dtype, x.lanes) if x.op == "mul" else x


def _extreme(op: str, b: CodeBuilder, x: Value, y: Value) -> Value:
    """The maximum or the minimum, which is NaN if either operand is."""
    if x.op == "constant":
        x, y = y, x
    never_nan = x.dtype[0] != "f" or (y.op == "constant" and y.setting == y.setting)
    if never_nan:
        return b.greater(y, x) if op == "maximum" else b.lesser(y, x)
    return b.extreme(op, x, y)


maximum, minimum = partial(_extreme, "maximum"), partial(_extreme, "minimum")


def floor_div(b: CodeBuilder, x: Value, y: Value) -> Value:
    return b.math("float_floor_div", x, y) if x.dtype[0] == "f" else _divided(b, x, y)[0]


def mod(b: CodeBuilder, x: Value, y: Value) -> Value:
    return b.math("float_mod", x, y) if x.dtype[0] == "f" else _divided(b, x, y)[1]


def _divided(b: CodeBuilder, x: Value, y: Value) -> tuple[Value, Value]:
    """The floored quotient and the remainder of integers. Both are 0 for a divisor of 0."""
    zero = y.eq(0)
    if x.dtype[0] == "u":
        safe = b.select(zero, 1, y)
        return b.select(zero, 0, b.binary("quotient", x, safe)), b.binary("remainder", x, safe)
    safe = b.select(zero | y.eq(-1), 1, y)
    whole, rest = b.binary("quotient", x, safe), b.binary("remainder", x, safe)
    low = rest.ne(0) & ((rest ^ y) < 0)
    whole = b.select(y.eq(-1), -x, b.select(low, whole - 1, whole))
    return b.select(zero, 0, whole), b.select(low, rest + y, rest)


def _shifted(op: str, b: CodeBuilder, x: Value, count: Value) -> Value:
    """A count that is negative, or the width or more, shifts every bit out."""
    bits = BITS[x.dtype]
    fits = b.bitcast(count, f"uint{bits}") < bits
    moved = b.binary(op, x, b.select(fits, count, bits - 1))
    return moved if op == "shr" and x.dtype[0] == "i" else b.select(fits, moved, 0)


left_shift, right_shift = partial(_shifted, "shl"), partial(_shifted, "shr")


def sign(b: CodeBuilder, x: Value) -> Value:
    return b.select(x > 0, 1, b.select(x < 0, -1, x + 0.0 if x.dtype[0] == "f" else x))


def converted(b: CodeBuilder, x: Value, dtype: str) -> Value:
    """`x` cast. A float that the integer cannot hold gives what NumPy gives on x86-64."""
    if x.dtype[0] != "f" or dtype[0] in "fb":
        return b.cast(x, dtype)
    bits = 64 if BITS[dtype] == 64 or dtype == "uint32" else 32
    half, signed = 2.0 ** (bits - 1), f"int{bits}"
    if dtype == "uint64":
        upper = x >= half
        lowered = b.cast(converted(b, b.select(upper, x - half, x), signed), dtype)
        return b.select(upper, lowered ^ 2**63, lowered)
    fits = abs(x) < half
    return b.cast(b.select(fits, b.cast(b.select(fits, x, 0), signed), -(2 ** (bits - 1))), dtype)


def _peak(b: CodeBuilder, x: Value, y: Value) -> Value:
    """A maximum that may pass over NaN."""
    return b.extreme("at_least", x, y) if x.dtype[0] == "f" else b.greater(y, x)


_FOLDS: dict[str, Callable[[CodeBuilder, Value, Value], Value]] = {
    "add": add,
    "mul": multiply,
    "and": lambda b, x, y: x & y,
    "or": lambda b, x, y: x | y,
    "maximum": maximum,
    "minimum": minimum,
    "peak": _peak,
}


def identity(fold: str, dtype: str) -> Any:
    """The number that a fold starts from."""
    if fold in ("add", "or", "mul", "and"):
        return int(fold in ("mul", "and"))
    lowest = fold != "minimum"
    if dtype[0] == "f":
        return -inf if lowest else inf
    if dtype == "bool":
        return not lowest
    return np.iinfo(dtype).min if lowest else np.iinfo(dtype).max


def combined(fold: str, x: Value, y: Value) -> Value:
    return _FOLDS[fold](x.builder, x, y)
