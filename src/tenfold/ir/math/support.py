"""What the math functions share: the float formats, polynomials, and rare paths."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.math.coefficients import Table

Body = Callable[..., Value]
Method = Callable[[], Sequence[Value]]


@dataclass(frozen=True)
class Format:
    """An IEEE 754 binary format: its integer twin, its count of fraction bits, and its bias."""

    bits: str
    fraction: int
    bias: int

    @property
    def tiny(self) -> float:
        """The least normal number."""
        return 2.0 ** (1 - self.bias)

    @property
    def rounder(self) -> float:
        """Adding this rounds to a whole number, which then lies in the lowest bits of the sum."""
        return 1.5 * 2.0**self.fraction


FORMATS = {"float32": Format("uint32", 23, 127), "float64": Format("uint64", 52, 1023)}


def pieces(digits: str, dtype: str, count: int = 2) -> list[float]:
    """Numbers of `dtype` whose sum is nearest to a constant given in decimal."""
    rest, found = Fraction(digits), []
    for _ in range(count):
        found.append(float(np.dtype(dtype).type(float(rest))))
        rest -= Fraction(found[-1])
    return found


def polynomial(b: CodeBuilder, table: Table, x: Value, fused: bool = False) -> Value:
    """Horner's rule in x * x over pairs of terms: one more product, for half the latency.

    With `fused`, no product is rounded even on a CPU without FMA. Two long polynomials whose
    ratio is the whole result need that to keep their bound.
    """
    row, muladd = table[x.dtype], b.fma if fused else b.muladd
    if len(row) < 5:
        terms, step = [b.like(c, x) for c in row], x
    else:
        terms = [muladd(x, odd, even) for even, odd in zip(row[::2], row[1::2])]
        terms += [b.like(row[-1], x)] * (len(row) % 2)
        step = x * x
    total = terms[-1]
    for term in reversed(terms[:-1]):
        total = muladd(total, step, term)
    return total


def mended(b: CodeBuilder, rare: Value, result: Value, mend: Callable[[], Value]) -> Value:
    """`result`, but `mend()` in the `rare` lanes. Its code runs only if there are any."""
    with b.when(b.any(rare), [result]) as branch:
        branch.give(b.select(rare, mend(), result))
    return branch.results[0]


def either(b: CodeBuilder, condition: Value, first: Method, second: Method) -> Sequence[Value]:
    """`first()` in the lanes where the condition holds, else `second()`. Each runs only if read."""
    with b.when(b.any(condition)) as branch:
        found = first()
        branch.give(*found)
        branch.otherwise()
        branch.give(*(b.like(0, x) for x in found))
    with b.when(b.any(~condition), branch.results) as rest:
        rest.give(*(b.select(condition, x, y) for x, y in zip(branch.results, second())))
    return rest.results


def library(b: CodeBuilder, symbol: str, *operands: Value) -> Value:
    """A function of doubles from the C library, on scalars."""
    wide = [b.cast(x, "float64") for x in operands]
    return b.cast(b.call(symbol, wide, "float64"), operands[0].dtype)


def by_lane(
    b: CodeBuilder, rare: Value, result: Value, scalar: Body, operands: Sequence[Value]
) -> Value:
    """`result`, but `scalar(b, *operands)` in each of the `rare` lanes in turn."""
    dtype, lanes = result.dtype, result.lanes
    with b.when(b.any(rare), [result]) as branch:
        if lanes == 1:
            branch.give(scalar(b, *operands))
        else:
            flags, results = b.cell(b.select(rare, b.like(1, result), 0)), b.cell(result)
            cells = [b.cell(x) for x in operands]
            with b.loop(0, lanes) as loop, b.when(b.load(flags, loop.index, dtype).ne(0)):
                scalars = [b.load(cell, loop.index, dtype) for cell in cells]
                b.store(results, loop.index, scalar(b, *scalars))
            branch.give(b.load(results, 0, dtype, lanes))
    return branch.results[0]


def from_library(
    b: CodeBuilder, rare: Value, result: Value, symbol: str, operands: Sequence[Value]
) -> Value:
    """`result`, but the C library's function in the `rare` lanes."""
    return by_lane(b, rare, result, lambda b, *scalars: library(b, symbol, *scalars), operands)


def in_double(body: Body) -> Body:
    """`body`, which is written for float64, for either dtype."""

    def widened(b: CodeBuilder, *operands: Value) -> Value:
        return b.cast(body(b, *[b.cast(x, "float64") for x in operands]), operands[-1].dtype)

    return widened
