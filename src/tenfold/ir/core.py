"""The loop IR: structured SSA over scalars and vectors.

An instruction is the `Value` that it computes. Its dtype is NumPy's name for a boolean, integer or
float, or "ptr", or "void". Integers wrap, and no arithmetic traps or is undefined, except
`quotient` and `remainder` by 0 or of the least integer by -1, shifts by the width or more, and a
`cast` of a float that the integer cannot hold: whoever emits those guards their operands.

Control flow is `loop` and `if`, which hold blocks and give `result` values, and `return`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tenfold.ir.builder import Builder

BITS = {"bool": 8, "ptr": 64, "float32": 32, "float64": 64} | {
    f"{sign}int{bits}": bits for sign in ("", "u") for bits in (8, 16, 32, 64)
}
COMPARISONS = frozenset(("lt", "le", "gt", "ge", "eq", "ne"))
# What must run even if nothing reads its value.
EFFECTS = frozenset(("store", "call", "return", "atomic", "loop", "if"))


class Value:
    """One instruction. Python's operators build more; `==` stays identity, so use `eq` and `ne`."""

    __slots__ = ("args", "block", "blocks", "builder", "dtype", "lanes", "op", "results", "setting")

    def __init__(
        self,
        builder: Builder,
        op: str,
        args: tuple[Value, ...],
        dtype: str,
        lanes: int,
        setting: Any,
        block: Block,
    ) -> None:
        self.builder = builder
        self.op = op
        self.args = args
        self.dtype = dtype
        self.lanes = lanes
        self.setting = setting
        self.block = block
        self.blocks: tuple[Block, ...] = ()
        self.results: tuple[Value, ...] = ()

    def __add__(self, other: Any) -> Value:
        return self.builder.binary("add", self, other)

    def __sub__(self, other: Any) -> Value:
        return self.builder.binary("sub", self, other)

    def __rsub__(self, other: Any) -> Value:
        return self.builder.binary("sub", other, self)

    def __mul__(self, other: Any) -> Value:
        return self.builder.binary("mul", self, other)

    def __truediv__(self, other: Any) -> Value:
        return self.builder.binary("div", self, other)

    def __rtruediv__(self, other: Any) -> Value:
        return self.builder.binary("div", other, self)

    def __and__(self, other: Any) -> Value:
        return self.builder.binary("and", self, other)

    def __or__(self, other: Any) -> Value:
        return self.builder.binary("or", self, other)

    def __xor__(self, other: Any) -> Value:
        return self.builder.binary("xor", self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __lshift__(self, other: Any) -> Value:
        return self.builder.binary("shl", self, other)

    def __rshift__(self, other: Any) -> Value:
        """Arithmetic for signed dtypes, logical for unsigned ones."""
        return self.builder.binary("shr", self, other)

    def __lt__(self, other: Any) -> Value:
        return self.builder.binary("lt", self, other)

    def __le__(self, other: Any) -> Value:
        return self.builder.binary("le", self, other)

    def __gt__(self, other: Any) -> Value:
        return self.builder.binary("gt", self, other)

    def __ge__(self, other: Any) -> Value:
        return self.builder.binary("ge", self, other)

    def eq(self, other: Any) -> Value:
        return self.builder.binary("eq", self, other)

    def ne(self, other: Any) -> Value:
        """The one comparison that NaN satisfies."""
        return self.builder.binary("ne", self, other)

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


class Function:
    """A block with parameters. Every path through it ends in `return`.

    An exported function has C's calling convention, as must any that is called through a
    pointer. One that is not `hot` runs too few times to repay optimization.
    """

    def __init__(self, name: str, exported: bool = False, hot: bool = True) -> None:
        self.name = name
        self.c_convention = exported
        self.hot = hot
        self.block = Block()
        self.dtype = "void"
        self.lanes = 1
