"""Native draws: NumPy's C samplers, fed by PCG64 steps on the state array itself."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.lower.routines.call import RoutineCall
from tenfold.ops.random import SUM_TOLERANCE, Draw, DrawWhere

_MULTIPLIER_LOW, _MULTIPLIER_HIGH = 0x4385DF649FCCF645, 0x2360ED051FC65DA4
_BUFFERED, _BUFFER = 4, 5  # words of the state
_BINOMIAL_WORDS = 32  # room for NumPy's binomial_t, a cache whose first word says if it is filled


def _advanced(low: Value, high: Value, step_low: Value, step_high: Value) -> tuple[Value, Value]:
    b, new_low = low.builder, low * _MULTIPLIER_LOW + step_low
    carry = b.cast(new_low < step_low, "uint64")
    crossed = b.mulhi(low, _MULTIPLIER_LOW) + low * _MULTIPLIER_HIGH + high * _MULTIPLIER_LOW
    return new_low, crossed + step_high + carry


def _bits(low: Value, high: Value) -> Value:
    mixed, turn = high ^ low, high >> 58
    return (mixed >> turn) | (mixed << ((64 - turn) & 63))


def _step(b: CodeBuilder, state: Value) -> Value:
    """Advance the generator, and give its next 64 bits."""
    halves = _advanced(*(b.load(state, k, "uint64") for k in range(4)))
    for k, half in enumerate(halves):
        b.store(state, k, half)
    return _bits(*halves)


def _share(b: CodeBuilder, bits: Value) -> Value:
    """A uniform draw from [0, 1)."""
    return b.cast(b.cast(bits >> 11, "int64"), "float64") * 2.0**-53


@cache
def _fill_uniformly() -> Procedure:
    """`fill(state, target, count, low, width)`, with the state in registers meanwhile."""
    b = CodeBuilder("pcg64_fill_uniformly", ["ptr", "ptr", "int64", "float64", "float64"])
    state, target, count, low, width = b.parameters
    words = [b.load(state, k, "uint64") for k in range(4)]
    with b.loop(0, count, words[:2]) as loop:
        halves = _advanced(*loop.carried, *words[2:])
        b.store(target, loop.index, low + width * _share(b, _bits(*halves)))
        loop.next(*halves)
    for k, half in enumerate(loop.results):
        b.store(state, k, half)
    b.finish()
    return b.function


@cache
def _next_uint64() -> Procedure:
    b = CodeBuilder("pcg64_next_uint64", ["ptr"])
    b.finish(_step(b, *b.parameters))
    return b.function


@cache
def _next_uint32() -> Procedure:
    b = CodeBuilder("pcg64_next_uint32", ["ptr"])
    (state,) = b.parameters
    with b.when(b.load(state, _BUFFERED, "uint64").ne(0)):
        b.store(state, _BUFFERED, b.constant(0, "uint64"))
        b.finish(b.cast(b.load(state, _BUFFER, "uint64"), "uint32"))
    word = _step(b, state)
    b.store(state, _BUFFERED, b.constant(1, "uint64"))
    b.store(state, _BUFFER, word >> 32)
    b.finish(b.cast(word, "uint32"))
    return b.function


@cache
def _next_double() -> Procedure:
    b = CodeBuilder("pcg64_next_double", ["ptr"])
    b.finish(_share(b, _step(b, *b.parameters)))
    return b.function


class _Drawer:
    """Emits single draws. Its `bitgen` is NumPy's `bitgen_t`, on the stack."""

    def __init__(self, call: RoutineCall) -> None:
        self.call, self.b, self.state = call, call.b, call.outputs[0].pointer
        b = call.b
        call.copy(call.inputs[0], call.outputs[0])
        b.store(self.state, 2, b.load(self.state, 2, "uint64") | 1)  # as `unpack` does
        steps = _next_uint64(), _next_uint32(), _next_double(), _next_uint64()
        self.bitgen = b.stack("ptr", 1 + len(steps))
        for k, field in enumerate([self.state, *map(b.address, steps)]):
            b.store(self.bitgen, k, field)
        if call.op.method in ("binomial", "multinomial"):
            self.binomial = b.stack("int64", _BINOMIAL_WORDS)
            b.store(self.binomial, 0, b.value(0))

    def require(self, condition: Value) -> None:
        self.call.fail(~condition, ValueError, self.call.op.complaint)

    def scalar(self, parameters: Sequence[Value]) -> Value:
        op, symbol = self.call.op, self.call.op.method
        if op.sampler.allows:
            self.require(op.sampler.allows(*parameters))
        match op.method, parameters:
            case "uniform", (low, high):
                parameters = low, high - low
            case "exponential", (scale,):  # as NumPy's does, with one call fewer
                unit = self.b.call("random.random_standard_exponential", [self.bitgen], "float64")
                return scale * unit
            case "binomial", (n, p):
                return self.successes(n, p)
            case "integers", (low, high):  # the zeros ask for Lemire's method, with no mask
                symbol, parameters = "bounded_uint64", (low, high - low - 1, *[self.b.value(0)] * 2)
        return self.b.call(
            f"random.random_{symbol}", [self.bitgen, *parameters], op.sampler.dtypes[-1]
        )

    def scalar_where(self, parameters: Sequence[Value], wanted: Value) -> Value:
        with self.b.when(wanted, [self.b.constant(0, self.call.outputs[1].dtype)]) as way:
            way.give(self.scalar(parameters))
        return way.results[0]

    def uniform_fill(self) -> None:
        """All the draws, from bounds that they share."""
        b, result = self.b, self.call.outputs[1]
        low, high = (b.load(item.pointer, 0, "float64") for item in self.call.inputs[1:])
        with b.when(result.size > 0):
            self.require(self.call.op.sampler.allows(low, high))
            b.call(_fill_uniformly(), [self.state, result.pointer, result.size, low, high - low])

    def successes(self, n: Value, p: Value) -> Value:
        """One trial takes the same number as NumPy's inversion, without its `exp` and `log`."""
        b = self.b
        with b.when(n.eq(1) & (p > 0)) as way:
            share = b.call(_next_double(), [self.state])
            way.give(b.cast(b.select(p > 0.5, share <= p, share > 1 - p), "int64"))
            way.otherwise()
            way.give(b.call("random.random_binomial", [self.bitgen, p, n, self.binomial], "int64"))
        return way.results[0]

    def category(self, running: Value, count: Value) -> Value:
        b = self.b
        target = b.call(_next_double(), [self.state]) * b.load(running, count - 1, "float64")
        # Every search takes as many turns, and moves by arithmetic, so no branch is mispredicted.
        with b.loop(0, carried=[b.value(0), count]) as search:
            low, size = search.carried
            half = size >> 1
            beyond = b.load(running, b.greater(low + half - 1, 0), "float64") <= target
            search.next(low + half * b.cast(beyond, "int64"), size - half, until=size <= 2)
        return search.results[0]

    def counts(self, n: Value, p: Value, count: Value, target: Value) -> None:
        b = self.b
        with b.loop(0, count, [b.constant(0, "float64")]) as each:
            (before,), share = each.carried, b.load(p, each.index, "float64")
            self.require(self.call.op.sampler.allows(n, share) & (before <= 1 + SUM_TOLERANCE))
            b.store(target, each.index, b.value(0))
            each.next(before + share)
        b.call("random.random_multinomial", [self.bitgen, n, target, p, count, self.binomial])


def draw(call: RoutineCall) -> None:
    b, kinds, drawer, result = call.b, call.op.sampler.kinds, _Drawer(call), call.outputs[1]
    if call.op == Draw("uniform") and result.shape and not any(x.shape for x in call.inputs[1:]):
        return drawer.uniform_fill()
    lengths = result.shape[: len(result.shape) - kinds[-1].isupper()]
    with ExitStack() as loops:
        indices = [loops.enter_context(b.loop(0, length)).index for length in lengths]

        def first_element(
            shape: Sequence[Value], static: Sequence[int | None], vector: bool
        ) -> Value:
            position, rank = b.value(0), len(shape) - vector
            for index, length, known in zip(indices[len(indices) - rank :], shape, static):
                position = position if known == 1 else position * length + index
            return position * shape[-1] if vector else position

        given = []
        for item, variable, kind in zip(call.inputs[1:], call.node.inputs[1:], kinds):
            start = first_element(item.shape, variable.type.shape, kind.isupper())
            read = b.offset if kind.isupper() else b.load
            given.append(read(item.pointer, start, item.dtype))
        start = first_element(result.shape, call.node.outputs[1].type.shape, kinds[-1].isupper())
        if call.op.method == "multinomial":
            drawer.counts(
                given[0], given[1], result.shape[-1], b.offset(result.pointer, start, "int64")
            )
        elif call.op.method == "categorical":
            b.store(result.pointer, start, drawer.category(given[0], call.inputs[1].shape[-1]))
        elif type(call.op) is DrawWhere:
            b.store(result.pointer, start, drawer.scalar_where(given[:-1], given[-1]))
        else:
            b.store(result.pointer, start, drawer.scalar(given))
