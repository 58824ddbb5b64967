"""What code being lowered can reach: buffers, lengths, and the way to fail."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from typing import Any, assert_never

from tenfold.graph.lengths import Dim, Length, Symbol, evaluate
from tenfold.graph.nodes import Variable
from tenfold.ir import scalars
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.frame import FIRST_DETAIL, FIRST_SITE, OUT_OF_MEMORY
from tenfold.lower.interface import Failure, Interface
from tenfold.plan.data import Plan
from tenfold.plan.memory import (
    ArenaBuffer,
    Buffer,
    ConstantBuffer,
    GivenBuffer,
    HeapBuffer,
    InputBuffer,
    width,
)

_HUGE = 2**62  # more than can be allocated, and yet no overflow
_WIDEST_ELEMENT, _CACHE_LINE = 16, 64  # bytes


@dataclass
class Lowering:
    """What all the functions lowered from one plan share."""

    vector_bits: int
    shared_work: int  # from which a kernel is shared among threads
    arena: int  # the bytes of the outermost plan's, below which lies the workspace
    divides_blas: bool  # whether a product is cut into a call of BLAS for each thread
    observed: bool  # whether Python looks at all that each step writes, so none may leave gaps
    workspace: int = 0  # the bytes of it that the step in hand has taken
    interface: Interface = field(default_factory=Interface)
    slots: dict[Buffer | Symbol, int] = field(default_factory=dict)
    arenas: dict[Plan, int] = field(default_factory=dict)  # where each starts, from the frame
    work: float = 0  # of one call, or infinite where nothing bounds it

    def slot(self, key: Buffer | Symbol) -> int:
        if key not in self.slots:
            slot = self.slots[key] = self.interface.reserve()
            if isinstance(key, ConstantBuffer):
                self.interface.constants[slot] = key.source
            elif isinstance(key, HeapBuffer):
                self.interface.heap.append(slot)
        return self.slots[key]

    def status(self, failure: Failure) -> int:
        """What the code returns to report it."""
        self.interface.sites.append(failure)
        return FIRST_SITE + len(self.interface.sites) - 1


class Scope:
    """One function being built, which reaches everything through the frame. It returns a status.

    Attributes:
        bound: The buffers of inner plans whose addresses their loop or branch supplies.
        steady: The buffers that this function never writes.
        registers: The buffers whose elements are carried values, and not in memory at all.
    """

    def __init__(self, lowering: Lowering, b: CodeBuilder) -> None:
        self.lowering, self.b = lowering, b
        self.bound: dict[Buffer, Value] = {}
        self.steady: set[Buffer] = set()
        self.registers: dict[Buffer, dict[int, Value]] = {}
        self._loaded: dict[Buffer | Symbol, Value] = {}

    @property
    def frame(self) -> Value:
        return self.b.parameters[0]

    def buffer(self, plan: Plan, buffer: Buffer, start: int = 0) -> Value:
        """The address of the byte `start` of a buffer."""
        b = self.b
        match buffer:
            case _ if buffer in self.bound:
                return b.offset(self.bound[buffer], start)
            case ArenaBuffer():
                return b.offset(self.frame, self.lowering.arenas[plan] + buffer.offset + start)
            case InputBuffer() | ConstantBuffer() | GivenBuffer() | HeapBuffer():
                slot, stable = self.lowering.slot(buffer), not isinstance(buffer, HeapBuffer)
                return b.offset(b.load(self.frame, slot, "ptr", 1, stable), start)
            case _:
                assert_never(buffer)

    def pointer(self, plan: Plan, variable: Variable) -> Value:
        """The address of a value's first element."""
        offset = plan.layouts[variable].offset * width(variable.dtype)
        return self.b.offset(self.buffer(plan, plan.home(variable)), self.length(offset))

    def allocate(self, buffer: HeapBuffer) -> None:
        b, lengths = self.b, self.lengths(buffer.source.lengths)
        widest = b.constant(_WIDEST_ELEMENT, "float64")
        rough = prod((b.cast(n, "float64") for n in lengths), start=widest)
        size = b.select(rough < _HUGE / 4, self.length(buffer.size), _HUGE)  # lest it wrap around
        pointer = b.call("runtime.allocate", [self.frame, size], "ptr")
        with b.when(pointer.eq(0)):
            self.finish(OUT_OF_MEMORY)
        self.define(buffer, pointer)

    def workspace(self, dtype: str, count: int) -> Value:
        """Memory on a cache line, which is this step's until it ends. All threads see the same."""
        lowering = self.lowering
        lowering.workspace += -(-count * width(dtype) // _CACHE_LINE) * _CACHE_LINE
        depth = lowering.arena + lowering.workspace
        lowering.interface.arena = max(lowering.interface.arena, depth)
        return self.b.offset(self.frame, -depth)

    def team_size(self) -> Value:
        return self.b.call("runtime.team_size", [self.frame], "int64")

    def symbol(self, symbol: Symbol) -> Value:
        """Loaded once where it is in sight, so that lengths built on it share instructions."""
        if symbol not in self._loaded or not self.b.sees(self._loaded[symbol]):
            self._loaded[symbol] = self.b.load(self.frame, self.lowering.slot(symbol), "int64")
        return self._loaded[symbol]

    def define(self, key: Buffer | Symbol, value: Value) -> None:
        """Keep the address of a buffer, or a length, in the frame."""
        self._loaded.pop(key, None)
        self.b.store(self.frame, self.lowering.slot(key), value)

    def length(self, length: Length) -> Value:
        if not isinstance(length, Dim):
            return self.b.value(max(-_HUGE, min(length, _HUGE)))

        def applying(function: Callable[..., Value]) -> Callable[[Any, Any], Value]:
            return lambda x, y: function(self.b, self.b.value(x), self.b.value(y))

        functions = {name: applying(function) for name, function in _ON_LENGTHS.items()}
        result: Value = evaluate(length, self.symbol, functions)
        return result

    def lengths(self, lengths: Sequence[Length]) -> tuple[Value, ...]:
        return tuple(map(self.length, lengths))

    def finish(self, status: int = 0) -> None:
        self.b.finish(self.b.constant(status, "int32"))

    def fail(self, condition: Value, failure: Failure, *details: Value) -> None:
        if condition.op == "constant" and not condition.setting:
            return
        b = self.b
        places = [b.offset(self.frame, FIRST_DETAIL + k, "int64") for k in range(len(details))]
        with b.when(condition):
            for place, detail in zip(places, details):
                b.store(place, 0, detail)
            self.finish(self.lowering.status(failure))

    def stop_on(self, status: Value) -> None:
        with self.b.when(status.ne(0)):
            self.b.finish(status)

    def poll(self, turn: Value, period: int) -> None:
        """Stop for an interrupt, if it is time to look and there is one."""
        with self.b.when((turn & (period - 1)).eq(0)):
            self.stop_on(self.b.call("runtime.poll", [self.frame], "int32"))

    @contextmanager
    def outlined(self, name: str, fallible: bool) -> Iterator[Outlined]:
        """Build a function of its own, and call it from here."""
        inner = Outlined(self, CodeBuilder(name))
        yield inner
        inner.finish()
        status = self.b.call(inner.b.function, inner.arguments)
        if fallible:
            self.stop_on(status)


class Outlined(Scope):
    """A function that is handed just the addresses and lengths that it uses.

    Two that do the same to different buffers therefore have the same code. They come as
    parameters, or with `packed` as the words at that address.
    """

    def __init__(self, outer: Scope, b: CodeBuilder, packed: Value | None = None) -> None:
        super().__init__(outer.lowering, b)
        self.outer, self.packed = outer, packed
        self.arguments: list[Value] = []
        self._imported: dict[object, Value] = {}

    def imported(self, key: object, source: Callable[[], Value]) -> Value:
        if key not in self._imported:
            b, argument, position = self.b, source(), len(self.arguments)
            if self.packed is None:
                self._imported[key] = b.parameter(argument.dtype)
            else:
                here, b.block = b.block, b.root
                word = b.offset(self.packed, position, "int64")
                self._imported[key] = b.load(word, 0, argument.dtype, stable=True)
                b.block = here
            self.arguments.append(argument)
        return self._imported[key]

    def taken(self, value: Value) -> Value:
        """A value of the caller's."""
        if value.op == "constant":
            return self.b.constant(value.setting, value.dtype)
        return self.imported(value, lambda: value)

    @property
    def frame(self) -> Value:
        return self.imported("frame", lambda: self.outer.frame)

    def buffer(self, plan: Plan, buffer: Buffer, start: int = 0) -> Value:
        if buffer in self.bound:
            return super().buffer(plan, buffer, start)
        return self.imported((buffer, start), lambda: self.outer.buffer(plan, buffer, start))

    def length(self, length: Length) -> Value:
        if type(length) is not Dim:
            return super().length(length)
        return self.imported(length, lambda: self.outer.length(length))


def _saturating_product(b: CodeBuilder, x: Value, y: Value) -> Value:
    """So that no test of lengths passes by overflow."""
    rough = b.cast(x, "float64") * b.cast(y, "float64")
    return b.select(abs(rough) < _HUGE, x * y, b.select(rough < 0, -_HUGE, b.value(_HUGE)))


_ON_LENGTHS: dict[str, Callable[..., Value]] = {
    "mul": _saturating_product,
    "floor_div": scalars.floor_div,
    "maximum": scalars.maximum,
    "minimum": scalars.minimum,
}


def packed(b: CodeBuilder, words: Sequence[Value]) -> Value:
    """The address of these scalars on the stack, each in a word of its own."""
    address = b.stack("int64", len(words))
    for k, word in enumerate(words):
        b.store(b.offset(address, k, "int64"), 0, word)
    return address


def copy_bytes(target: Value, source: Value, size: Value) -> None:
    target.builder.call("memcpy", [target, source, size], "ptr")


def zero_bytes(target: Value, size: Value) -> None:
    target.builder.call("memset", [target, target.builder.constant(0, "int32"), size], "ptr")
