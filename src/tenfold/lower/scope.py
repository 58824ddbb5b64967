"""What code being lowered can reach: buffers, lengths, and the way to fail."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tenfold.graph.lengths import Dim, Length, Symbol, evaluate
from tenfold.graph.nodes import Variable
from tenfold.ir.builder import Builder
from tenfold.ir.core import Value
from tenfold.ir.frame import FIRST_DETAIL, FIRST_SITE, Interface, Site
from tenfold.ir.scalars import INSTRUCTIONS
from tenfold.lower.effort import SHARED_WORK
from tenfold.plan.data import Plan
from tenfold.plan.memory import Buffer, ConstantBuffer

_HUGE = 2**62


@dataclass
class Program:
    """What all the functions lowered from one plan share."""

    vector_bits: int
    interface: Interface = field(default_factory=Interface)
    slots: dict[Buffer | Symbol, int] = field(default_factory=dict)
    arenas: dict[Plan, int] = field(default_factory=dict)  # where each starts, from the frame
    work: float = 0
    shared_work: int = SHARED_WORK  # from which a kernel is shared among threads

    def slot(self, key: Buffer | Symbol) -> int:
        if key not in self.slots:
            slot = self.slots[key] = self.interface.reserve()
            if isinstance(key, ConstantBuffer):
                self.interface.constants[slot] = key.source
            elif isinstance(key, Buffer):
                self.interface.heap.append(slot)
        return self.slots[key]


class Scope:
    """One function being built, which reaches everything through the frame. It returns a status.

    Attributes:
        bound: The buffers of inner plans whose addresses their loop or branch supplies.
        steady: The buffers that this function never writes.
        registers: The buffers whose elements are carried values, and not in memory at all.
    """

    def __init__(self, program: Program, b: Builder, frame: Value | None = None) -> None:
        self.program = program
        self.b = b
        self._frame = frame
        self.bound: dict[Buffer, Value] = {}
        self.steady: set[Buffer] = set()
        self.registers: dict[Buffer, dict[int, Value]] = {}

    @property
    def frame(self) -> Value:
        assert self._frame is not None
        return self._frame

    def buffer(self, plan: Plan, buffer: Buffer, start: int = 0) -> Value:
        """The address of the byte `start` of a buffer."""
        b = self.b
        if buffer in self.bound:
            return b.offset(self.bound[buffer], start)
        if buffer.kind == "arena":
            return b.offset(self.frame, self.program.arenas[plan] + buffer.offset + start)
        slot = self.program.slot(buffer)
        return b.offset(b.load(self.frame, slot, "ptr", 1, buffer.kind != "heap"), start)

    def symbol(self, symbol: Symbol) -> Value:
        return self.b.load(self.frame, self.program.slot(symbol), "int64")

    def define(self, symbol: Symbol, value: Value) -> None:
        self.b.store(self.frame, self.program.slot(symbol), value)

    def length(self, length: Length) -> Value:
        b = self.b
        if not isinstance(length, Dim):
            return b.value(max(-_HUGE, min(length, _HUGE)))

        def product(
            x: Value, y: Value
        ) -> Value:  # it saturates, so that no check passes by overflow
            rough = b.cast(x, "float64") * b.cast(y, "float64")
            return b.select(abs(rough) < _HUGE, x * y, b.select(rough < 0, -_HUGE, b.value(_HUGE)))

        def applying(name: str) -> Callable[[Any, Any], Value]:
            if name == "mul":
                return product
            return lambda x, y: INSTRUCTIONS[name](b, b.value(x), b.value(y))

        functions = {name: applying(name) for name in ("mul", "floor_div", "maximum", "minimum")}
        result: Value = evaluate(length, self.symbol, functions)
        return result

    def lengths(self, lengths: Sequence[Length]) -> tuple[Value, ...]:
        return tuple(map(self.length, lengths))

    def pointer(self, plan: Plan, variable: Variable) -> Value:
        """The address of a value's first element."""
        root, offset, _ = plan.layouts[variable]
        start = self.buffer(plan, plan.homes[root])
        size = variable.type.numpy_dtype.itemsize  # type: ignore[attr-defined]
        return self.b.offset(start, self.length(offset * size))

    def fail(self, condition: Value, site: Site, *details: Value) -> None:
        b, sites = self.b, self.program.interface.sites
        if condition.op == "constant" and not condition.setting:
            return
        sites.append(site)
        places = [b.offset(self.frame, FIRST_DETAIL + k, "int64") for k in range(len(details))]
        with b.when(condition):
            for place, detail in zip(places, details):
                b.store(place, 0, detail)
            b.finish(b.constant(FIRST_SITE + len(sites) - 1, "int32"))

    def stop_on(self, status: Value) -> None:
        with self.b.when(status.ne(0)):
            self.b.finish(status)

    def poll(self, due: Value) -> None:
        """Stop for an interrupt, if it is time to look and there is one."""
        with self.b.when(due):
            self.stop_on(self.b.call("runtime.poll", [self.frame], "int32"))

    @contextmanager
    def outlined(self, name: str, fallible: bool) -> Iterator[Outlined]:
        """Build a function of its own, and call it from here."""
        inner = Outlined(self, Builder(name))
        yield inner
        inner.b.finish(inner.b.constant(0, "int32"))
        status = self.b.call(inner.b.function, inner.arguments)
        if fallible:
            self.stop_on(status)


class Outlined(Scope):
    """A function that is handed just the addresses and lengths that it uses.

    Two that do the same to different buffers therefore have the same code. They come as
    parameters, or with `packed` as the words at that address.
    """

    def __init__(self, outer: Scope, b: Builder, packed: Value | None = None) -> None:
        super().__init__(outer.program, b)
        self.outer = outer
        self.packed = packed
        self.arguments: list[Value] = []
        self._imported: dict[object, Value] = {}

    def imported(self, key: object, source: Callable[[], Value]) -> Value:
        if key not in self._imported:
            b, argument = self.b, source()
            if self.packed is None:
                self._imported[key] = b.parameter(argument.dtype)
            else:
                here, b.block = b.block, b.root
                self._imported[key] = b.load(
                    self.packed, len(self.arguments), argument.dtype, 1, True
                )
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
