"""Cutting a long loop into chunks, between which threads share the work and interrupts are seen.

The number of chunks depends on lengths alone, never on the number of threads.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tenfold.ir.builder import Builder
from tenfold.ir.core import Value
from tenfold.ir.frame import MAY_POLL, MAY_SPLIT
from tenfold.lower.effort import CHUNK_WORK
from tenfold.lower.scope import Outlined, Scope

MOST_CHUNKS = 1024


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
    most: int = MOST_CHUNKS,
    multiple: int = 1,
    overhead: int = 0,
) -> Iterator[Chunk]:
    """Run the body over `total` rows, in chunks of a `multiple` of rows. The last takes the rest.

    With `splits` they may run at once. `overhead` is work that each chunk adds.
    """
    b = scope.b
    rows = b.binary("quotient", b.value(CHUNK_WORK + overhead), b.greater(row_work, 1))
    rows = (b.greater(rows, b.binary("quotient", total, most)) + multiple) & -multiple
    count = b.binary("quotient", total, rows)
    count = b.select(count < min(most, scope.program.shared_work // CHUNK_WORK - 1), 1, count)

    task = Builder("chunk", ["ptr", "int64"])
    task.function.c_convention = True
    packed, number = task.parameters
    inner = Outlined(scope, task, packed)
    each, last, end = map(inner.taken, (rows, count - 1, total))
    yield Chunk(
        inner, number, number * each, task.select(number.eq(last), end, number * each + each), count
    )
    task.finish(task.constant(0, "int32"))

    words = b.stack("int64", len(inner.arguments))
    for k, argument in enumerate(inner.arguments):
        b.store(words, k, argument)
    arguments = [scope.frame, b.address(task.function), words, count]
    scope.stop_on(
        b.call("runtime.run_chunks", [*arguments, MAY_SPLIT * splits + MAY_POLL * polls], "int32")
    )
