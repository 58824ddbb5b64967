"""Building loop IR, with folding, value numbering and hoisting as each instruction is made.

A pure instruction goes to the outermost loop level at which its operands exist, and is made once.
Python numbers take the dtype of the other operand, and scalars are splat to meet vectors.

    b = CodeBuilder("total", ["ptr", "int64"], exported=True)
    data, n = b.parameters
    with b.loop(0, n, [b.constant(0, "float64")]) as loop:
        loop.next(loop.carried[0] + b.math("exp", b.load(data, loop.index, "float64")))
    b.finish(loop.results[0])
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isnan
from typing import Any

from tenfold.ir.core import BITS, COMPARISONS, Block, Procedure, Value
from tenfold.ir.folding import fitted, simplified

FOREVER = 2**63 - 1


def _is_float_bound(x: Any, y: Any) -> bool:
    """Whether `x` is a constant other than NaN, and `y` a float that varies."""
    if type(y) is not Value or y.dtype[0] != "f" or y.op == "constant":
        return False
    if type(x) is Value:
        return x.op == "constant" and not isnan(x.setting)
    return not isnan(x)


class OpenLoop:
    """A loop being built: its `index` and `carried` values, and afterwards its `results`."""

    def __init__(self, builder: CodeBuilder, block: Block) -> None:
        self._builder, self._block = builder, block
        self.index, *self.carried = block.parameters
        self.results: tuple[Value, ...] = ()

    def next(self, *values: Any, until: Value | None = None) -> None:
        """End the body with the next carried values. The loop stops early once `until` holds."""
        pairs = zip(values, self.carried, strict=True)
        yields = [self._builder.like(value, carried) for value, carried in pairs]
        self._block.yields = tuple(yields if until is None else [*yields, until])


class OpenBranch:
    """An `if` being built. Each side may `give` values, which become its `results`."""

    def __init__(self, builder: CodeBuilder) -> None:
        self._builder = builder
        self.blocks = Block(builder.block, True), Block(builder.block, True)
        self.results: tuple[Value, ...] = ()

    def give(self, *values: Value) -> None:
        self._builder.block.yields = values

    def otherwise(self) -> None:
        """Go on to the side where the condition is false."""
        self._builder.block = self.blocks[1]


class CodeBuilder:
    """Builds one function. A parameter is a dtype, or a dtype and a lane count."""

    def __init__(
        self,
        name: str,
        parameters: Sequence[str | tuple[str, int]] = (),
        exported: bool = False,
        hot: bool = True,
    ) -> None:
        self.function = Procedure(name, exported, hot)
        self.block = self.root = self.function.block  # `block` is where instructions go now
        self.contract = False  # whether a product and a sum built now may become one FMA
        self._known: dict[tuple[Any, ...], Value] = {}
        for kind in parameters:
            self.parameter(*((kind, 1) if isinstance(kind, str) else kind))

    @property
    def parameters(self) -> tuple[Value, ...]:
        return self.root.parameters

    def parameter(self, dtype: str, lanes: int = 1) -> Value:
        value = Value(self, "parameter", (), dtype, lanes, None, self.root)
        self.root.parameters += (value,)
        return value

    def pure(
        self, op: str, args: tuple[Value, ...], dtype: str, lanes: int, setting: Any = None
    ) -> Value:
        """An instruction with no effect: an equal one in sight, or a new one as far out as fits."""
        block = self.block.floor
        for arg in args:
            if arg.block.depth > block.depth:
                block = arg.block
        key = (op, args, dtype, lanes, setting)
        value = self._known.get(key)
        if value is None or (value.block is not block and not self.sees(value)):
            value = self._known[key] = Value(self, op, args, dtype, lanes, setting, block)
            block.body.append(value)
        return value

    def sees(self, value: Value) -> bool:
        """Whether the value can be used here."""
        current, block = self.block, value.block
        while current.depth > block.depth and current.parent:
            current = current.parent
        return current is block

    def effect(
        self, op: str, args: tuple[Value, ...], dtype: str, lanes: int = 1, setting: Any = None
    ) -> Value:
        """An instruction that stays where it is put."""
        value = Value(self, op, args, dtype, lanes, setting, self.block)
        self.block.body.append(value)
        return value

    def constant(self, number: Any, dtype: str, lanes: int = 1) -> Value:
        number = fitted(number, dtype)
        key = (repr(number) if dtype[0] == "f" else number, dtype, lanes)
        value = self._known.get(key)
        if value is None:
            value = self._known[key] = Value(self, "constant", (), dtype, lanes, number, self.root)
        return value

    def value(self, x: Any, dtype: str = "int64") -> Value:
        """A value as it is, or a number as a constant."""
        return x if type(x) is Value else self.constant(x, dtype)

    def like(self, x: Any, model: Value) -> Value:
        """A number or value, with the lanes of `model`."""
        if type(x) is not Value:
            return self.constant(x, model.dtype, model.lanes)
        return x if x.lanes == model.lanes else self.splat(x, model.lanes)

    def _matched(self, operands: Sequence[Any]) -> tuple[Value, ...]:
        """The operands as values, with the lanes of the widest."""
        model = max((x for x in operands if type(x) is Value), key=lambda x: x.lanes)
        return tuple([self.like(x, model) for x in operands])

    def binary(self, op: str, x: Any, y: Any) -> Value:
        """add, sub, mul, div, quotient, remainder, mulhi, and, or, xor, shl, shr, or a test."""
        if type(x) is not Value or (type(y) is Value and y.lanes > x.lanes):
            x = self.like(x, y)
        elif type(y) is not Value or y.lanes != x.lanes:
            y = self.like(y, x)
        dtype = x.dtype
        if dtype != y.dtype:
            raise TypeError(f"{op} of {dtype} and {y.dtype}")
        if x.op == "constant" or y.op == "constant":
            result = simplified(op, x, y)
            if result is not None:
                return result
        if op in COMPARISONS:
            return self.pure(op, (x, y), "bool", x.lanes)
        return self.pure(op, (x, y), dtype, x.lanes, (self.contract and dtype[0] == "f") or None)

    def unary(self, op: str, x: Value) -> Value:
        """neg, abs, sqrt, floor, ceil, trunc or rint, of floats."""
        return self.pure(op, (x,), x.dtype, x.lanes)

    def sqrt(self, x: Value) -> Value:
        return self.unary("sqrt", x)

    def _uniform(self, op: str, *operands: Any) -> Value:
        args = self._matched(operands)
        return self.pure(op, args, args[0].dtype, args[0].lanes)

    def fma(self, x: Any, y: Any, z: Any) -> Value:
        """`x * y + z`, rounded once. A CPU without FMA takes twenty instructions to come close."""
        return self._uniform("fma", x, y, z)

    def muladd(self, x: Any, y: Any, z: Any) -> Value:
        """The same where the CPU has FMA. Elsewhere the product is rounded too."""
        return self._uniform("muladd", x, y, z)

    def copysign(self, x: Any, y: Any) -> Value:
        return self._uniform("copysign", x, y)

    def mulhi(self, x: Any, y: Any) -> Value:
        """The upper half of the 128-bit product of two uint64 scalars."""
        return self.binary("mulhi", x, y)

    def select(self, condition: Value, x: Any, y: Any) -> Value:
        """`x` where the condition holds, else `y`. One of the two must be a value."""
        x, y = self._matched((x, y))
        if condition.lanes > x.lanes:
            x, y = self.splat(x, condition.lanes), self.splat(y, condition.lanes)
        if condition.op == "constant" or x is y:
            return x if condition.setting else y
        return self.pure("select", (self.like(condition, x), x, y), x.dtype, x.lanes)

    def extreme(self, op: str, x: Any, y: Any) -> Value:
        """maximum or minimum of floats, which is NaN if either is. Of two zeros it may give either.

        at_least and at_most cost less on some CPUs, but may pass over a NaN in `y`.
        """
        return self._uniform(op, x, y)

    def lesser(self, x: Any, y: Any) -> Value:
        """The smaller operand, and `y` if either is NaN."""
        if _is_float_bound(x, y):
            return self.extreme("at_most", y, x)
        return self.select(self.binary("lt", x, y), x, y)

    def greater(self, x: Any, y: Any) -> Value:
        """The larger operand, and `y` if either is NaN."""
        if _is_float_bound(x, y):
            return self.extreme("at_least", y, x)
        return self.select(self.binary("gt", x, y), x, y)

    def cast(self, x: Value, dtype: str) -> Value:
        if x.dtype == dtype:
            return x
        if dtype == "bool":
            return x.ne(0)
        if x.op == "constant" and (x.dtype[0] != "f" or dtype[0] == "f"):
            return self.constant(x.setting, dtype, x.lanes)
        return self.pure("cast", (x,), dtype, x.lanes)

    def bitcast(self, x: Value, dtype: str) -> Value:
        """The same bits under a dtype of the same width."""
        return x if x.dtype == dtype else self.pure("bitcast", (x,), dtype, x.lanes)

    def math(self, name: str, *operands: Any) -> Value:
        """The function of that name in `ir.math`. Its result has the dtype of its last operand."""
        args = self._matched(operands)
        return self.pure("math", args, args[-1].dtype, args[0].lanes, name)

    def math_results(self, name: str, count: int, *operands: Any) -> list[Value]:
        """The same for a function with `count` results. It runs if any of them is read."""
        args = self._matched(operands)
        dtype, lanes = args[-1].dtype, args[0].lanes
        whole = self.pure("math", args, ",".join([dtype] * count), lanes, name)
        if count == 1:
            return [whole]
        return [self.pure("part", (whole,), dtype, lanes, k) for k in range(count)]

    def splat(self, x: Value, lanes: int) -> Value:
        if x.op == "constant":
            return self.constant(x.setting, x.dtype, lanes)
        return x if x.lanes == lanes else self.pure("splat", (x,), x.dtype, lanes)

    def pack(self, scalars: Sequence[Value]) -> Value:
        """The vector with these lanes."""
        if all(scalar is scalars[0] for scalar in scalars):
            return self.splat(scalars[0], len(scalars))
        return self.pure("pack", tuple(scalars), scalars[0].dtype, len(scalars))

    def lane(self, x: Value, position: int) -> Value:
        if x.lanes == 1:
            return x
        if x.op == "constant":
            return self.constant(x.setting, x.dtype)
        if x.op in ("splat", "pack"):
            return x.args[position if x.op == "pack" else 0]
        return self.pure("lane", (x, self.value(position)), x.dtype, 1)

    def shuffle(self, x: Value, y: Value, positions: Sequence[int]) -> Value:
        """The chosen lanes of `x` followed by `y`."""
        if len(positions) == 1:
            return self.lane(y if positions[0] >= x.lanes else x, positions[0] % x.lanes)
        return self.pure("shuffle", (x, y), x.dtype, len(positions), tuple(positions))

    def any(self, x: Value) -> Value:
        """Whether any lane of a boolean holds, as a scalar."""
        return x if x.lanes == 1 else self.pure("any", (x,), "bool", 1)

    def pin(self, x: Value) -> Value:
        """`x`, such that nothing computed from it moves above this point."""
        return self.effect("pin", (x,), x.dtype, x.lanes)

    def offset(self, pointer: Value, index: Any, dtype: str = "uint8") -> Value:
        """The address of element `index` of an array of `dtype`."""
        index = self.value(index)
        if index.op == "constant" and index.setting == 0:
            return pointer
        if index.op == "add" and index.args[1].op == "constant":  # neighbours share an address
            pointer, index = self.offset(pointer, index.args[0], dtype), index.args[1]
        return self.pure("offset", (pointer, index), "ptr", 1, BITS[dtype] // 8)

    def load(
        self, pointer: Value, index: Any, dtype: str, lanes: int = 1, stable: bool = False
    ) -> Value:
        """Elements from `index` on. A `stable` load is of memory that the function never writes."""
        address = self.offset(pointer, index, dtype)
        if stable:
            return self.pure("load", (address,), dtype, lanes, "stable")
        return self.effect("load", (address,), dtype, lanes)

    def store(self, pointer: Value, index: Any, x: Value, mode: str | None = None) -> None:
        """Write `x` at `index`. `mode` tells the vectorizer how the store meets others."""
        self.effect("store", (self.offset(pointer, index, x.dtype), x), "void", x.lanes, mode)

    def prefetch(self, address: Value) -> None:
        """Start to bring a cache line near. Any address is allowed."""
        self.effect("prefetch", (address,), "void")

    def stack(self, dtype: str, count: int = 1) -> Value:
        """A pointer to `count` elements that last until the function returns."""
        value = Value(self, "stack", (), "ptr", 1, count * BITS[dtype] // 8, self.root)
        self.root.body.append(value)
        return value

    def cell(self, x: Value) -> Value:
        """A pointer to a copy of `x`, for functions that take their arguments by address."""
        pointer = self.stack(x.dtype, x.lanes)
        self.store(pointer, 0, x)
        return pointer

    def atomic(self, op: str, pointer: Value, x: Any) -> Value:
        """Apply "add" or "xchg" to an int64 in memory, indivisibly, and give its old value."""
        return self.effect("atomic", (pointer, self.value(x)), "int64", 1, op)

    def address(self, target: Procedure | str) -> Value:
        """A pointer to a function, or to a symbol as `call` names them."""
        if isinstance(target, Procedure):
            target.c_convention = True
        return self.pure("address", (), "ptr", 1, target)

    def call(
        self, target: Procedure | str | Value, args: Sequence[Any], dtype: str = "void"
    ) -> Value:
        """Call a function of this IR, a pointer, or a C symbol. Python integers pass as int64.

        A symbol is a name in the C library or Python ("sin", "malloc"), or has a prefix:
        "blas.dgemm", "lapack.dpotrf", "special.gammainc" (the key in the `__pyx_capi__` of SciPy's
        Cython module), "random.random_normal" (exported by NumPy's generator module), "numpy.94"
        (an entry of NumPy's C API), "sort.float64" and "argsort.float64" (NumPy's for that dtype),
        "fft.irfft.float64" (a loop of `numpy.fft`, which is given "fft_data.irfft.float64") or
        "runtime.poll" (Tenfold's own).
        """
        values = tuple([self.value(arg) for arg in args])
        if isinstance(target, Value):
            return self.effect("call", (*values, target), dtype)
        if isinstance(target, Procedure):
            return self.effect("call", values, target.dtype, target.lanes, target)
        return self.effect("call", values, dtype, 1, target)

    def finish(self, *results: Value) -> None:
        """Return from the function, which may happen inside `when`."""
        if results:
            self.function.dtype = ",".join(x.dtype for x in results)
            self.function.lanes = results[0].lanes
        self.effect("return", results, "void")

    @contextmanager
    def loop(
        self, start: Any, stop: Any = FOREVER, carried: Sequence[Value] = (), step: Any = 1
    ) -> Iterator[OpenLoop]:
        """Run the body for each int64 index from `start` while below `stop`. `step` is positive."""
        args = (self.value(start), self.value(stop), self.value(step), *carried)
        outer = self.block
        self.block = block = Block(outer)
        block.parameters = tuple(
            Value(self, "parameter", (), x.dtype, x.lanes, None, block) for x in (args[0], *carried)
        )
        loop = OpenLoop(self, block)
        yield loop
        self.block = outer
        loop.results = self._holder("loop", args, (block,), carried)

    @contextmanager
    def when(self, condition: Value, otherwise: Sequence[Value] = ()) -> Iterator[OpenBranch]:
        """Run the body if a scalar holds. If it does not, the results are `otherwise`."""
        outer, branch = self.block, OpenBranch(self)
        self.block = branch.blocks[0]
        branch.blocks[1].yields = tuple(otherwise)
        yield branch
        self.block = outer
        branch.results = self._holder("if", (condition,), branch.blocks, branch.blocks[0].yields)

    def _holder(
        self, op: str, args: tuple[Value, ...], blocks: tuple[Block, ...], models: Sequence[Value]
    ) -> tuple[Value, ...]:
        """The instruction that holds `blocks`. Gives its results, which are like `models`."""
        holder = self.effect(op, args, "void")
        holder.blocks = blocks
        holder.results = tuple(
            Value(self, "result", (), x.dtype, x.lanes, None, self.block) for x in models
        )
        return holder.results
