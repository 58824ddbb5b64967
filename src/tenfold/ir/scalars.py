"""Elementwise ops as instructions on one element, with NumPy's results and no traps."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from tenfold.ir.builder import Builder
from tenfold.ir.core import BITS, Value
from tenfold.ir.math import EXPANSIONS, SCALAR_FUNCTIONS


def _extreme(op: str) -> Callable[[Builder, Value, Value], Value]:
    def choose(b: Builder, x: Value, y: Value) -> Value:
        if x.op == "constant":
            x, y = y, x
        chosen = b.select(b.binary(op, y, x), y, x)  # x where either is NaN
        exact = x.dtype[0] != "f" or (y.op == "constant" and y.setting == y.setting)
        return chosen if exact else b.select(y.ne(y), y, chosen)

    return choose


def _divided(b: Builder, x: Value, y: Value) -> tuple[Value, Value]:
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


def _shift(op: str) -> Callable[[Builder, Value, Value], Value]:
    def shift(b: Builder, x: Value, count: Value) -> Value:
        bits = BITS[x.dtype]
        fits = b.bitcast(count, f"uint{bits}") < bits
        moved = b.binary(op, x, b.select(fits, count, bits - 1))
        return moved if op == "shr" and x.dtype[0] == "i" else b.select(fits, moved, 0)

    return shift


def _sign(b: Builder, x: Value) -> Value:
    return b.select(x > 0, 1, b.select(x < 0, -1, x + 0.0 if x.dtype[0] == "f" else x))


def converted(b: Builder, x: Value, dtype: str) -> Value:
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


def _by_kind(of_floats: str, of_integers: Callable[..., Value]) -> Callable[..., Value]:
    return lambda b, x, y: b.math(of_floats, x, y) if x.dtype[0] == "f" else of_integers(b, x, y)


def _binary(op: str, of_booleans: str | None = None) -> Callable[..., Value]:
    return lambda b, x, y: b.binary(of_booleans if of_booleans and x.dtype == "bool" else op, x, y)


def _unary(op: str) -> Callable[..., Value]:
    return lambda b, x: b.unary(op, x) if x.dtype[0] == "f" else x


INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    "add": _binary("add", "or"),
    "mul": _binary("mul", "and"),
    "true_div": _binary("div"),
    "neq": _binary("ne"),
    **{op: _binary(op) for op in ("sub", "and", "or", "xor", "lt", "le", "gt", "ge", "eq")},
    **{op: _unary(op) for op in ("sqrt", "floor", "ceil", "trunc", "rint")},
    "copy": lambda b, x: x,
    "rounded": lambda b, x: b.pure("mul", x.args, x.dtype, x.lanes) if x.op == "mul" else x,
    "neg": lambda b, x: -x,
    "abs": lambda b, x: abs(x),
    "invert": lambda b, x: ~x,
    "square": lambda b, x: x * x,
    "sign": _sign,
    "switch": Builder.select,
    "isnan": lambda b, x: x.ne(x),
    "isinf": lambda b, x: abs(x).eq(inf) if x.dtype[0] == "f" else x.ne(x),
    "maximum": _extreme("gt"),
    "minimum": _extreme("lt"),
    "peak": lambda b, x, y: b.greater(y, x),  # a maximum that may pass over NaN
    "left_shift": _shift("shl"),
    "right_shift": _shift("shr"),
    "floor_div": _by_kind("float_floor_div", lambda b, x, y: _divided(b, x, y)[0]),
    "mod": _by_kind("float_mod", lambda b, x, y: _divided(b, x, y)[1]),
}


def is_math(name: str) -> bool:
    return name in EXPANSIONS or name in SCALAR_FUNCTIONS


def identity(combine: str, dtype: str) -> Any:
    """The number that a fold by `combine` starts from."""
    if combine in ("add", "or", "mul", "and"):
        return int(combine in ("mul", "and"))
    lowest = combine != "minimum"
    if dtype[0] == "f":
        return -inf if lowest else inf
    if dtype == "bool":
        return not lowest
    return np.iinfo(dtype).min if lowest else np.iinfo(dtype).max


def combined(combine: str, x: Value, y: Value) -> Value:
    return INSTRUCTIONS[combine](x.builder, x, y)
