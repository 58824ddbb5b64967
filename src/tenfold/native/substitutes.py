"""Plain arithmetic in place of the instructions that some CPUs lack.

LLVM would call the C library for each lane. That is slow, rests on functions that only glibc has,
and needs a table of addresses for which the loader has reserved no room. Each body is straight-line
code, which the emitter writes where the instruction would stand.
"""

from __future__ import annotations

from functools import cache
from math import inf

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.ir.math.support import FORMATS, Body


def _halves(b: CodeBuilder, x: Value) -> tuple[Value, Value]:
    """Two numbers whose sum is `x`, each with half its bits, so that their products are exact."""
    form = FORMATS[x.dtype]
    unit = 1 << (form.fraction + 2) // 2
    high = b.bitcast((b.bitcast(x, form.bits) + unit // 2) & -unit, x.dtype)
    return high, x - high


def _fma(b: CodeBuilder, x: Value, y: Value, z: Value) -> Value:
    """The plain result, plus what rounding the product lost (Dekker) and the sum lost (Knuth)."""
    (x_high, x_low), (y_high, y_low) = _halves(b, x), _halves(b, y)
    product = x * y
    total = product + z
    z_kept = total - product
    lost = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low
    lost += (product - (total - z_kept)) + (z - z_kept)
    # Adding 0 would spoil a negative zero, and beside an infinity the loss is NaN.
    return b.select((abs(lost) > 0) & (abs(lost) < inf), total + lost, total)


def _rint(b: CodeBuilder, x: Value) -> Value:
    whole = 2.0 ** FORMATS[x.dtype].fraction  # from here on, a float holds no fraction
    return b.select(abs(x) < whole, b.copysign(abs(x) + whole - whole, x), x)


def _floor(b: CodeBuilder, x: Value) -> Value:
    nearest = _rint(b, x)
    return b.select(nearest > x, nearest - 1, nearest)


def _at_least(b: CodeBuilder, x: Value, y: Value) -> Value:
    return b.select(y > x, y, x)


def _at_most(b: CodeBuilder, x: Value, y: Value) -> Value:
    return b.select(y < x, y, x)


_BODIES: dict[str, Body] = {
    "at_least": _at_least,
    "at_most": _at_most,
    "maximum": lambda b, x, y: b.select(y.ne(y), y, _at_least(b, x, y)),
    "minimum": lambda b, x, y: b.select(y.ne(y), y, _at_most(b, x, y)),
    "fma": _fma,
    "muladd": lambda b, x, y, z: x * y + z,
    "rint": _rint,
    "floor": _floor,
    "ceil": lambda b, x: -_floor(b, -x),
    "trunc": lambda b, x: b.copysign(_floor(b, abs(x)), x),
}


@cache
def substitute(op: str, operands: int, dtype: str, lanes: int) -> Procedure:
    b = CodeBuilder(op, [(dtype, lanes)] * operands)
    b.finish(_BODIES[op](b, *b.parameters))
    return b.function
