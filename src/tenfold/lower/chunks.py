"""Cutting a long loop into chunks, between which threads share the work and interrupts are seen.

The number of chunks depends on lengths alone, never on the number of threads.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value
from tenfold.ir.frame import MAY_POLL, MAY_SPLIT
from tenfold.lower.scope import Outlined, Scope, packed


class Chunk(NamedTuple):
    """The function that runs the rows from `start` to `stop`, and its caller's count of chunks."""

    scope: Outlined
    number: Value
    start: Value
    stop: Value
    total: Value


@contextmanager
def chunked(
    scope: Scope,
    total: Value,
    row_work: Value,
    splits: bool,
    polls: bool,
    most: int = tuning.MOST_CHUNKS,
    multiple: int = 1,
    overhead: int = 0,
) -> Iterator[Chunk]:
    """Run the body over `total` rows, in nearly equal chunks that start at a `multiple` of rows.

    With `splits` they may run at once. `overhead` is further work that each chunk must hold.
    """
    b = scope.b
    rows = b.binary("quotient", b.value(tuning.CHUNK_WORK + overhead), b.greater(row_work, 1))
    count = b.lesser(b.binary("quotient", total, (rows + multiple) & -multiple), most)
    fewest = min(most, scope.lowering.shared_work // tuning.CHUNK_WORK - 1)  # that repay threads
    count = b.select(count < 4, count, count & -4)  # so that two threads, or four, end together
    count = b.select(count < fewest, 1, count)
    with parts(scope, total, count, multiple, MAY_SPLIT * splits + MAY_POLL * polls) as chunk:
        yield chunk


@contextmanager
def parts(
    scope: Scope, total: Value, count: Value, multiple: int = 1, manner: int = MAY_SPLIT
) -> Iterator[Chunk]:
    """Run the body for each of `count` parts of `total` rows. `manner` has the flags of a frame."""
    b, task = scope.b, CodeBuilder("chunk", ["ptr", "int64"])
    words, number = task.parameters
    inner = Outlined(scope, task, words)
    cuts, end = inner.taken(count), inner.taken(total)
    start, stop = (task.binary("quotient", k * end, cuts) & -multiple for k in (number, number + 1))
    yield Chunk(inner, number, start, task.select((number + 1).eq(cuts), end, stop), count)
    inner.finish()

    arguments = [scope.frame, b.address(task.function), packed(b, inner.arguments), count, manner]
    scope.stop_on(b.call("runtime.run_chunks", arguments, "int32"))
