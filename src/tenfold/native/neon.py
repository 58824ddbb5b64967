"""The constants of vector code on ARM64, whose arithmetic takes no operand from memory.

LLVM would build each in an integer register, sixteen bits at a time, and then copy it to the lanes.
That is five instructions, and half of a math function. From a table it is one load.
"""

from __future__ import annotations

import math
import struct

from tenfold.ir.core import BITS, Value

TABLE = "@constants"
REGISTER_BITS = 128
_CODES = {"float32": "f", "float64": "d", "int64": "q", "uint64": "Q"}
# Of the others, LLVM must see the operands to choose well: a shift, a division, a shuffle.
_READERS = frozenset(
    ("add", "sub", "mul", "fma", "muladd", "and", "or", "xor", "select", "at_least", "at_most")
    + ("lt", "le", "gt", "ge", "eq", "ne")
)


def belongs_in_table(x: Value, reader: Value) -> bool:
    if x.op != "constant" or x.dtype not in _CODES or x.lanes * BITS[x.dtype] < REGISTER_BITS:
        return False
    if x.dtype[0] != "f":
        return reader.op in _READERS and reader.op != "mul" and abs(x.setting) >> 16 != 0
    return reader.op in _READERS and not _is_immediate(x.setting)


def _is_immediate(number: float) -> bool:
    """`fmov` holds a sign, three bits of exponent and four of fraction."""
    fraction, exponent = math.frexp(number)
    return number == 0 or (-2 <= exponent <= 5 and (fraction * 32).is_integer())


class Constants:
    """The table of one module: a register's worth of bytes for each constant."""

    def __init__(self) -> None:
        self._offsets: dict[bytes, int] = {}

    def offset(self, x: Value) -> int:
        row = struct.pack("<" + _CODES[x.dtype], x.setting) * (REGISTER_BITS // BITS[x.dtype])
        return self._offsets.setdefault(row, len(row) * len(self._offsets))

    def definitions(self) -> list[str]:
        """Not as `constant`, which would let LLVM put the numbers back."""
        data = b"".join(self._offsets)
        text = "".join(f"\\{byte:02x}" for byte in data)
        table = f'{TABLE} = internal global [{len(data)} x i8] c"{text}", align 16'
        return [table] if data else []
