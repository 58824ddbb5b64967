"""Dealing a long array into buckets by value, so that only short runs are left to sort.

NumPy sorts a short run within vector registers, but its partitioning of a long one is ten times
slower on some CPUs than on others. The buckets divide the range of a sample evenly. Any array comes
out sorted: at worst one bucket takes it all, and a few passes were wasted.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf

from tenfold import tuning
from tenfold.ir.core import Value
from tenfold.ir.vectorize import vectorize
from tenfold.lower.routines.call import Item
from tenfold.lower.scope import zero_bytes


def sort_by_buckets(x: Item, target: Item, entry: Callable[[Value], Value], lanes: int) -> None:
    """Sort `entry(position)` into `target`, and return from the procedure, if buckets suit `x`.

    The entries sort as the elements of `x` do. `target` is other memory than `x`.
    """
    b, n = x.pointer.builder, x.size
    with b.when(n >= tuning.FEWEST_DEALT):
        count = b.lesser(n >> 4, tuning.MOST_BUCKETS)
        low, high = _sampled_range(x)
        last = b.cast(count - 1, "float64")
        scale = last / (high - low)
        with b.when((scale > 0.0) & (scale < inf)):
            places = b.call("malloc", [count * 8 + n * 2], "ptr")
            with b.when(places.ne(0)):
                numbers = b.offset(places, count, "int64")
                with b.loop(0, n) as loop:
                    at = (_number(x, loop.index) - low) * scale
                    at = b.select(at < last, b.select(at > 0.0, at, 0.0), last)  # NaN goes last
                    b.store(numbers, loop.index, b.cast(b.cast(at, "int32"), "uint16"))
                vectorize(b, lanes, fewest=tuning.FEWEST_DEALT)
                _deal(numbers, places, count, target, entry)
                _sort_runs(places, count, target)
                b.call("free", [places])
                b.finish()


def _number(x: Item, position: Value) -> Value:
    b = x.pointer.builder
    return b.cast(b.load(x.pointer, position, x.dtype), "float64")


def _sampled_range(x: Item) -> tuple[Value, Value]:
    """The extremes of the finite elements in a sample."""
    b, start = x.pointer.builder, (inf, -inf)
    step = (x.size >> 7) | 1  # odd, so as not to stay in one column of a flattened table
    with b.loop(0, x.size, [b.constant(end, "float64") for end in start], step) as loop:
        (low, high), value = loop.carried, _number(x, loop.index)
        finite = abs(value) < inf
        low = b.select(finite & (value < low), value, low)
        loop.next(low, b.select(finite & (value > high), value, high))
    return loop.results[0], loop.results[1]


def _deal(
    numbers: Value, places: Value, count: Value, target: Item, entry: Callable[[Value], Value]
) -> None:
    """Store each entry in the bucket of its number. `places` is left with where each one ends."""
    b = places.builder

    def next_place(position: Value) -> Value:
        bucket = b.cast(b.load(numbers, position, "uint16"), "int64")
        place: Value = b.load(places, bucket, "int64")
        b.store(places, bucket, place + 1)
        return place

    zero_bytes(places, count * 8)
    with b.loop(0, target.size) as loop:
        next_place(loop.index)
    with b.loop(0, count, [b.value(0)]) as loop:
        size = b.load(places, loop.index, "int64")
        b.store(places, loop.index, loop.carried[0])
        loop.next(loop.carried[0] + size)
    with b.loop(0, target.size) as loop:
        b.store(target.pointer, next_place(loop.index), entry(loop.index))


def _sort_runs(ends: Value, count: Value, target: Item) -> None:
    """Neighbouring buckets are sorted together, as long as they make a short run."""
    b = ends.builder
    with b.loop(0, count, [b.value(0)]) as loop:
        (start,), following = loop.carried, b.lesser(loop.index + 1, count - 1)
        stop, further = (b.load(ends, k, "int64") for k in (loop.index, following))
        is_full = following.eq(loop.index) | (further - start > tuning.SHORT_RUN)
        with b.when(is_full & (stop - start > 1)):
            run = b.offset(target.pointer, start, target.dtype)
            b.call(f"sort.{target.dtype}", [run, stop - start, 0], "int32")
        loop.next(b.select(is_full, stop, start))
