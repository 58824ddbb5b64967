"""Scalar functions with exact results, which NumPy defines case by case."""

from __future__ import annotations

from collections.abc import Callable

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value


def _remainder(b: CodeBuilder, x: Value, y: Value) -> tuple[Value, Value]:
    """C's remainder, and whether its sign is not the divisor's."""
    rest = b.call("fmod" if x.dtype == "float64" else "fmodf", [x, y], x.dtype)
    return rest, rest.ne(0) & ((rest < 0) ^ (y < 0))


def _float_mod(b: CodeBuilder, x: Value, y: Value) -> Value:
    rest, wrong_side = _remainder(b, x, y)
    return b.select(wrong_side, rest + y, b.select(rest.eq(0), b.copysign(0, y), rest))


def _float_floor_div(b: CodeBuilder, x: Value, y: Value) -> Value:
    rest, wrong_side = _remainder(b, x, y)
    ratio = (x - rest) / y
    whole = b.unary("rint", b.select(wrong_side, ratio - 1, ratio))
    return b.select(y.eq(0), x / y, b.select(whole.eq(0), b.copysign(0, x / y), whole))


def _integer_power(b: CodeBuilder, x: Value, y: Value) -> Value:
    with b.loop(0, 64, [b.like(1, x), x, y]) as loop:
        result, base, rest = loop.carried
        result = b.select((rest & 1).ne(0), result * base, result)
        loop.next(result, base * base, rest >> 1, until=rest <= 1)
    return loop.results[0]


EXACT_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "float_mod": _float_mod,
    "float_floor_div": _float_floor_div,
    "integer_power": _integer_power,
}
