"""The loop IR: structured SSA over scalars and vectors.

An instruction is the `Value` that it computes. Its dtype is NumPy's name for a boolean, integer or
float, or "ptr", or "void". A function may give several values at once: their dtypes are then joined
by commas, and only `part` reads the whole. Integers wrap, and no arithmetic traps or is undefined,
except `quotient` and `remainder` by 0 or of the least integer by -1, shifts by the width or more,
and a `cast` of a float that the integer cannot hold: whoever emits those guards their operands.

Control flow is `loop` and `if`, which hold blocks and give `result` values, and `return`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

BITS = {"bool": 8, "ptr": 64, "float32": 32, "float64": 64} | {
    f"{sign}int{bits}": bits for sign in ("", "u") for bits in (8, 16, 32, 64)
}
COMPARISONS = frozenset(("lt", "le", "gt", "ge", "eq", "ne"))
# What must run even if nothing reads its value.
EFFECTS = frozenset(("store", "prefetch", "call", "return", "atomic", "loop", "if"))


def _operator(op: str) -> Callable[[Value, Any], Value]:
    return lambda x, y: x.builder.binary(op, x, y)


def _reflected(op: str) -> Callable[[Value, Any], Value]:
    return lambda y, x: y.builder.binary(op, x, y)


@dataclass(slots=True, eq=False, repr=False)
class Value:
    """One instruction. Python's operators build more; `==` stays identity, so use `eq` and `ne`.

    Attributes:
        builder: The `CodeBuilder` that made it, and that makes what is computed from it.
        setting: What the op needs beside its operands, such as a constant's number or a callee.
        block: Where it is defined.
        blocks: Those that a `loop` or an `if` holds, which gives `results`.
    """

    builder: Any
    op: str
    args: tuple[Value, ...]
    dtype: str
    lanes: int
    setting: Any
    block: Block
    blocks: tuple[Block, ...] = ()
    results: tuple[Value, ...] = ()

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = __rxor__ = _operator("xor")
    __sub__, __rsub__ = _operator("sub"), _reflected("sub")
    __truediv__, __rtruediv__ = _operator("div"), _reflected("div")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("shr")  # arithmetic for signed dtypes, logical for unsigned ones
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    eq, ne = _operator("eq"), _operator("ne")  # `ne` is the one comparison that NaN satisfies

    def __neg__(self) -> Value:
        return self.builder.unary("neg", self) if self.dtype[0] == "f" else 0 - self

    def __abs__(self) -> Value:
        if self.dtype[0] == "f":
            return self.builder.unary("abs", self)
        return self.builder.select(self < 0, -self, self) if self.dtype[0] == "i" else self

    def __invert__(self) -> Value:
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a value of the loop IR has no truth until it runs; use select or when")


class Block:
    """Instructions in order. A loop's block has the index and the carried values as parameters."""

    __slots__ = ("body", "depth", "floor", "parameters", "parent", "yields")

    def __init__(self, parent: Block | None = None, conditional: bool = False) -> None:
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        # The outermost block to which an instruction built here may move: never out of an `if`.
        self.floor: Block = parent.floor if parent and not conditional else self
        self.parameters: tuple[Value, ...] = ()
        self.body: list[Value] = []
        self.yields: tuple[Value, ...] = ()

    def walk(self) -> Iterator[Value]:
        """Every instruction, those of inner blocks after the one that holds them."""
        for value in self.body:
            yield value
            for block in value.blocks:
                yield from block.walk()


class Procedure:
    """A function of the IR: a block with parameters, every path through which ends in `return`.

    It has C's calling convention if it is `exported`, or once its address has been taken.
    One that is not `hot` runs too few times to repay optimization. `work` is that of one
    call, with all that it calls, where the lowering can tell.
    """

    def __init__(self, name: str, exported: bool = False, hot: bool = True) -> None:
        self.name = name
        self.c_convention = exported
        self.hot = hot
        self.work = inf
        self.block = Block()
        self.dtype = "void"
        self.lanes = 1
