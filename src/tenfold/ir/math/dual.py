"""Values that carry their derivatives, and continued fractions of them.

Each lane of a fraction stops when it has converged, so its bits owe nothing to its neighbours. A
vector takes as long as its slowest lane.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value

MOST_STEPS = 1_000_000
_TOLERANCE = 5e-16


@dataclass(frozen=True)
class Dual:
    """A value and its slope along each direction. One that is None, or missing, is 0 and free."""

    value: Any
    slopes: tuple[Any, ...] = ()

    def __add__(self, other: Any) -> Dual:
        other = _lifted(other)
        pairs = zip_longest(self.slopes, other.slopes)
        return Dual(self.value + other.value, tuple(_fused(x, 1, y) for x, y in pairs))

    def __mul__(self, other: Any) -> Dual:
        return self.times_plus(other, Dual(None))

    def times_plus(self, factor: Any, term: Any) -> Dual:
        factor, term = _lifted(factor), _lifted(term)
        slopes = [
            _fused(own, factor.value, _fused(self.value, other, added))
            for own, other, added in zip_longest(self.slopes, factor.slopes, term.slopes)
        ]
        return Dual(_fused(self.value, factor.value, term.value), tuple(slopes))

    def inverse(self, known: Value | None = None) -> Dual:
        """The reciprocal, whose value may be `known`."""
        inverse = 1 / self.value if known is None else known
        slopes = (_fused(_fused(x, inverse, None), -inverse, None) for x in self.slopes)
        return Dual(inverse, tuple(slopes))

    def flat(self, b: CodeBuilder, model: Value, count: int) -> list[Value]:
        """The value and `count` slopes, for a loop to carry."""
        parts = [self.value, *self.slopes, *[None] * count][: count + 1]
        return [b.like(0 if part is None else part, model) for part in parts]


def _lifted(x: Any) -> Dual:
    return x if isinstance(x, Dual) else Dual(x)


def _fused(x: Any, y: Any, z: Any) -> Any:
    """x y + z, of values, numbers, and None for 0."""
    if x is None or y is None:
        return z
    values = [part for part in (x, y) if isinstance(part, Value)]
    is_exact = any(not isinstance(part, Value) and part == 1 for part in (x, y))
    if z is None or not values or is_exact:
        return x * y if z is None else x * y + z
    return values[0].builder.muladd(x, y, z)


def duals(parts: Sequence[Value], count: int) -> Iterator[Dual]:
    """The reverse of `Dual.flat`, for several in a row."""
    for at in range(0, len(parts), count + 1):
        yield Dual(parts[at], tuple(parts[at + 1 : at + count + 1]))


# From n and what the last link kept: the numerator, the denominator, and what to keep.
Link = Callable[[Value, Sequence[Value]], tuple[Dual, Dual, Sequence[Value]]]


def fraction(
    b: CodeBuilder, first: Dual, link: Link, idle: Value, stride: int, kept: Sequence[Value] = ()
) -> Dual:
    """first + a1 / (b1 + a2 / (b2 + ...)), or NaN if that does not converge.

    Wallis's recurrence needs no division. It is scaled back into range every `stride` steps, so
    the denominators must be of moderate size. The product of the numerators gives the difference
    between two convergents with no noise from rounding. Their slopes count in it too, since a
    whole shape ends the fraction and not its derivative. No step is taken for the `idle` lanes.
    """
    model, count = first.value, len(first.slopes)

    def flat(*parts: Dual) -> list[Value]:
        return [x for part in parts for x in part.flat(b, model, count)]

    size = 2 * (count + 1)  # of a convergent: its numerator and its denominator
    state = [b.like(1, model), *kept, *flat(Dual(1), Dual(0), first, Dual(1))]
    with b.loop(1, MOST_STEPS, [idle, *[b.like(math.nan, model)] * size, *state], stride) as outer:
        done, *rest = outer.carried
        with b.loop(outer.index, outer.index + stride, rest[size:]) as inner:
            gap, *state = inner.carried
            top, bottom, keep = link(b.cast(inner.index, "float64"), state[: len(kept)])
            *before, above, below = duals(state[len(kept) :], count)
            after = [x.times_plus(bottom, y * top) for x, y in zip((above, below), before)]
            gap *= sum((abs(x) for x in top.slopes if x is not None), abs(top.value))
            inner.next(gap, *keep, *flat(above, below, *after))
        gap, *state = inner.results
        scale = _inverse_power_of_two(b, state[-count - 1])
        scaled, gap = [x * scale for x in state[len(kept) :]], gap * scale * scale
        _, below_before, above, _ = duals(scaled, count)
        settled = done | ~(gap > _TOLERANCE * abs(above.value * below_before.value))
        outer.next(
            settled,
            *(b.select(settled ^ done, *pair) for pair in zip(scaled[size:], rest)),
            b.select(settled, 0, gap),  # or it would sink through the slow subnormal numbers
            *state[: len(kept)],
            *scaled,
            until=~b.any(~settled),
        )
    above, below = duals(outer.results[1 : size + 1], count)
    return above * below.inverse()


def _inverse_power_of_two(b: CodeBuilder, x: Value) -> Value:
    """One within a factor of two of 1 / abs(x)."""
    return b.bitcast((2046 << 52) - (b.bitcast(x, "uint64") & (2047 << 52)), "float64")
