"""Fourier transforms along the last axis, row by row.

With a table of roots the code is our own: Stockham's passes over separate real and imaginary
parts, in vectors. The early passes run along the signal and the late ones along the frequencies,
with one transposition between, so every inner loop is contiguous. A real signal of even length is
transformed as a complex one of half that length.

Any other length goes to the C loops of `numpy.fft`, which work out their roots in every call.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Procedure, Value
from tenfold.ir.scalars import rounded
from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.scope import packed
from tenfold.ops.fourier_plan import complex_length, radices, roots
from tenfold.plan.memory import width

_LINE = 64  # bytes


def transform(call: RoutineCall) -> None:
    (x, table), (output,), kind = call.inputs, call.outputs, call.op.kind
    n = output.shape[-1] if kind == "to_real" else x.shape[-1 if kind == "from_real" else -2]
    batch = x.shape[: -1 if kind == "from_real" else -2]
    rows = prod(batch, start=call.b.value(1))
    strides = [prod(y.shape[len(batch) :], start=call.b.value(1)) for y in (x, output)]
    if table.size.setting:
        _by_passes(call, n.setting, rows, strides)
    else:
        _by_numpy(call, n, rows, strides)


def _by_numpy(call: RoutineCall, n: Value, rows: Value, strides: Sequence[Value]) -> None:
    b, x, (output,), kind = call.b, call.inputs[0], call.outputs, call.op.kind
    size, scale = width(x.dtype), b.cell(b.constant(1, x.dtype))
    parts = 1 + (kind != "from_real"), 1 + (kind != "to_real")  # of an element read, and written
    counts = [y.shape[-count] for y, count in zip((x, output), parts)]
    steps = [strides[0] * size, 0, strides[1] * size, *(count * size for count in parts)]
    lists = [x.pointer, scale, output.pointer], [rows, *counts], steps
    arguments = [packed(b, [*map(b.value, words)]) for words in lists]

    def run(name: str) -> None:
        b.call(f"fft.{name}.{x.dtype}", [*arguments, b.address(f"fft_data.{name}.{x.dtype}")])

    with b.when(rows > 0):
        if kind != "from_real":
            run({"to_real": "irfft", "forward": "fft", "backward": "ifft"}[kind])
            return
        with b.when((n & 1).eq(0)) as even:
            run("rfft_n_even")
            even.otherwise()
            run("rfft_n_odd")


@dataclass(frozen=True)
class _Number:
    """Complex numbers, as two scalars or vectors."""

    real: Any
    imag: Any

    def __add__(self, other: _Number) -> _Number:
        return _Number(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: _Number) -> _Number:
        return _Number(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Any) -> _Number:
        if isinstance(other, float):
            return _Number(self.real * other, self.imag * other)
        if other == -1j:
            return _Number(self.imag, -self.real)
        # NEON fuses the subtraction of a product, but not a subtraction from one.
        real = rounded(self.real.builder, self.real * other.real) - self.imag * other.imag
        return _Number(real, self.real * other.imag + self.imag * other.real)

    def conjugate(self) -> _Number:
        return _Number(self.real, -self.imag)

    def reversed(self) -> _Number:
        order = range(self.real.lanes)[::-1]
        return _Number(*(x.builder.shuffle(x, x, order) for x in (self.real, self.imag)))


class _Row(NamedTuple):
    """Complex numbers in memory. With no pointer `imag`, their parts alternate."""

    dtype: str
    real: Value
    imag: Value | None = None

    def load(self, at: Any, lanes: int = 1) -> _Number:
        b = self.real.builder
        if self.imag is not None:
            return _Number(*(b.load(x, at, self.dtype, lanes) for x in (self.real, self.imag)))
        halves = [b.load(self.real, at * 2 + k, self.dtype, lanes) for k in (0, lanes)]
        return _Number(*(b.shuffle(*halves, range(k, 2 * lanes, 2)) for k in (0, 1)))

    def store(self, at: Any, z: _Number) -> None:
        b = self.real.builder
        if self.imag is not None:
            b.store(self.real, at, z.real)
            b.store(self.imag, at, z.imag)
            return
        for k, half in enumerate(_zipped(z.real, z.imag)):
            b.store(self.real, at * 2 + k * half.lanes, half)


def _zipped(x: Value, y: Value) -> list[Value]:
    """The lanes of two vectors in turn, as two vectors."""
    order = [k // 2 + k % 2 * x.lanes for k in range(2 * x.lanes)]
    return [x.builder.shuffle(x, y, order[k : k + x.lanes]) for k in (0, x.lanes)]


@contextmanager
def _vectors(b: CodeBuilder, start: int, stop: int, most: int) -> Iterator[tuple[Value, int]]:
    """A position and a count of lanes. The last vector may overlap the one before it."""
    lanes = min(most, 1 << max(stop - start, 1).bit_length() - 1)
    with b.loop(start, stop, step=lanes) as loop:
        yield (b.lesser(loop.index, stop - lanes) if (stop - start) % lanes else loop.index), lanes


def _by_passes(call: RoutineCall, n: int, rows: Value, strides: Sequence[Value]) -> None:
    b, (x, table), (output,), kind = call.b, call.inputs, call.outputs, call.op.kind
    dtype, m = x.dtype, complex_length(kind, n)
    most = call.scope.lowering.vector_bits // BITS[dtype]
    line = _LINE // width(dtype)
    room = (-(-m // line) | 1) * line  # an odd number of lines, so that the parts share no set
    memory = call.scratch(dtype, 4 * room + line)
    memory = b.offset(memory, -b.bitcast(memory, "int64") & (_LINE - 1))
    parts = [b.offset(memory, k * room, dtype) for k in range(4)]
    passes, ends_second = _passes(m, dtype, most)
    before, after = _Row(dtype, *parts[:2]), _Row(dtype, *parts[2 * ends_second :][:2])
    if kind in ("to_real", "backward"):  # exchanging the parts reverses the direction
        parts = [parts[k ^ 1] for k in range(4)]
    turns = _Row(dtype, *(b.offset(table.pointer, 2 * m + k * (m // 2 + 1), dtype) for k in (0, 1)))
    with b.loop(0, rows) as row:
        source, target = (
            _Row(dtype, b.offset(y.pointer, row.index * stride, dtype))
            for y, stride in zip((x, output), strides)
        )
        b.contract = True
        _read(kind, n, source, before, turns, most)
        b.call(passes, [*parts, table.pointer])
        _write(kind, n, after, target, turns, most)
        b.contract = False


def _read(kind: str, n: int, source: _Row, target: _Row, turns: _Row, most: int) -> None:
    b, m = source.real.builder, complex_length(kind, n)
    zero = b.constant(0, source.dtype)
    if kind == "to_real" and m < n:
        first, last = source.load(0).real, source.load(m).real
        target.store(0, _Number(first + last, first - last))
        _untangle(m, source, target, turns, most, backward=True)
    elif kind == "to_real":
        target.store(0, _Number(source.load(0).real, zero))
        with _vectors(b, 1, n // 2 + 1, most) as (at, lanes):
            z = source.load(at, lanes)
            target.store(at, z)
            target.store(n - lanes + 1 - at, z.conjugate().reversed())
    else:
        with _vectors(b, 0, m, most) as (at, lanes):
            if kind == "from_real" and m == n:
                z = _Number(b.load(source.real, at, source.dtype, lanes), b.splat(zero, lanes))
            else:
                z = source.load(at, lanes)
            target.store(at, z)


def _write(kind: str, n: int, source: _Row, target: _Row, turns: _Row, most: int) -> None:
    b, m = source.real.builder, complex_length(kind, n)
    if kind == "from_real" and m < n:
        z, zero = source.load(0), b.constant(0, source.dtype)
        target.store(0, _Number(z.real + z.imag, zero))
        target.store(m, _Number(z.real - z.imag, zero))
        _untangle(m, source, target, turns, most, backward=False)
        return
    with _vectors(b, 0, n // 2 + 1 if kind == "from_real" else m, most) as (at, lanes):
        z = source.load(at, lanes)
        if kind == "to_real" and m == n:
            b.store(target.real, at, z.real)
        else:
            target.store(at, z)


def _untangle(m: int, source: _Row, target: _Row, turns: _Row, most: int, backward: bool) -> None:
    """Between the spectrum of `x[0::2] + 1j * x[1::2]` and that of `x`, at `k` and `m - k`."""
    with _vectors(source.real.builder, 1, m // 2 + 1, most) as (at, lanes):
        mirror = m - lanes + 1 - at
        z, twin = source.load(at, lanes), source.load(mirror, lanes).reversed().conjugate()
        turn = turns.load(at, lanes)
        even, odd = z + twin, (z - twin) * (turn.conjugate() if backward else turn)
        scale = 1.0 if backward else 0.5
        target.store(at, (even + odd) * scale)
        target.store(mirror, ((even - odd) * scale).conjugate().reversed())


@lru_cache(maxsize=64)
def _passes(m: int, dtype: str, most: int) -> tuple[Procedure, bool]:
    """The forward transform of the first of two rows, and whether it ends in the second."""
    b = CodeBuilder("fourier", ["ptr"] * 5)
    b.contract = True
    *parts, table = b.parameters
    rows = first, _ = _Row(dtype, *parts[:2]), _Row(dtype, *parts[2:])
    twiddles, done = _Row(dtype, table, b.offset(table, m, dtype)), 1
    for late, group in enumerate(radices(m) or ()):
        if late and group:
            _transpose(done, m // done, *rows, most)
            rows = rows[::-1]
        for radix in group:
            (_late_pass if late else _early_pass)(m, done, radix, *rows, twiddles, most)
            rows, done = rows[::-1], done * radix
    b.finish()
    return b.function, rows[0] is not first


# Before a pass, each of the `m / done` interleaved parts of the signal has its `done` frequencies.


def _early_pass(
    m: int, done: int, radix: int, source: _Row, target: _Row, twiddles: _Row, most: int
) -> None:
    """The parts of one frequency lie side by side."""
    b, rest = source.real.builder, m // (done * radix)
    with b.loop(0, done) as frequency:
        j = frequency.index
        factors = [twiddles.load(j + (p * done - 1)) for p in range(1, radix) if done > 1]
        with _vectors(b, 0, rest, most) as (at, lanes):
            terms = [source.load(j * (radix * rest) + at + p * rest, lanes) for p in range(radix)]
            for q, z in enumerate(_butterfly(terms, factors)):
                target.store(j * rest + at + q * done * rest, z)


def _late_pass(
    m: int, done: int, radix: int, source: _Row, target: _Row, twiddles: _Row, most: int
) -> None:
    """The frequencies of one part lie side by side."""
    b, rest = source.real.builder, m // (done * radix)
    with b.loop(0, rest) as part, _vectors(b, 0, done, most) as (j, lanes):
        start = part.index * done
        factors = [twiddles.load(j + (p * done - 1), lanes) for p in range(1, radix)]
        terms = [source.load(start + j + p * rest * done, lanes) for p in range(radix)]
        for q, z in enumerate(_butterfly(terms, factors)):
            target.store(start * radix + j + q * done, z)


def _transpose(height: int, length: int, source: _Row, target: _Row, most: int) -> None:
    b = source.real.builder
    most = min(most, 8, 1 << min(height, length).bit_length() - 1)
    with _vectors(b, 0, height, most) as (i, lanes), _vectors(b, 0, length, most) as (j, _):
        for old, new in zip(source[1:], target[1:]):
            tile = [
                b.load(old, i * length + j + k * length, source.dtype, lanes) for k in range(lanes)
            ]
            for _ in range(lanes.bit_length() - 1):
                tile = [z for pair in zip(tile, tile[lanes // 2 :]) for z in _zipped(*pair)]
            for k, column in enumerate(tile):
                b.store(new, j * height + i + k * height, column)


def _butterfly(terms: Sequence[_Number], factors: Sequence[_Number] = ()) -> list[_Number]:
    """The transform of a few numbers, after those but the first are multiplied by `factors`."""
    if factors:
        terms = [terms[0], *(z * factor for z, factor in zip(terms[1:], factors))]
    radix, half = len(terms), len(terms) // 2
    root = roots(range(radix), radix).tolist()
    if radix % 2 == 0:
        evens, odds = _butterfly(terms[::2]), _butterfly(terms[1::2])
        odds[1:] = [z * w for z, w in zip(odds[1:], root[1:])]
        return [x + y for x, y in zip(evens, odds)] + [x - y for x, y in zip(evens, odds)]
    sums = [terms[p] + terms[-p] for p in range(1, half + 1)]
    differences = [terms[p] - terms[-p] for p in range(1, half + 1)]
    results = [sum(sums, terms[0])] * radix
    for q in range(1, half + 1):
        angles = [root[p * q % radix] for p in range(1, half + 1)]
        even = sum((z * w.real for z, w in zip(sums, angles)), terms[0])
        odd, *others = (z * w.imag for z, w in zip(differences, angles))
        odd = sum(others, odd) * -1j
        results[q], results[-q] = even - odd, even + odd
    return results
