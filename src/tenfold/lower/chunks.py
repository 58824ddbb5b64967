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
    """Run the body over `total` rows, in chunks of a `multiple` of rows. The last takes the rest.

    With `splits` they may run at once. `overhead` is work that each chunk adds.
    """
    b = scope.b
    rows = b.binary("quotient", b.value(tuning.CHUNK_WORK + overhead), b.greater(row_work, 1))
    rows = (b.greater(rows, b.binary("quotient", total, most)) + multiple) & -multiple
    count = b.binary("quotient", total, rows)
    fewest = min(most, scope.lowering.shared_work // tuning.CHUNK_WORK - 1)  # that repay threads
    count = b.select(count < fewest, 1, count)

    task = CodeBuilder("chunk", ["ptr", "int64"])
    task.function.c_convention = True
    words, number = task.parameters
    inner = Outlined(scope, task, words)
    each, last, end = map(inner.taken, (rows, count - 1, total))
    start = number * each
    yield Chunk(inner, number, start, task.select(number.eq(last), end, start + each), count)
    inner.finish()

    words, flags = packed(b, inner.arguments), MAY_SPLIT * splits + MAY_POLL * polls
    arguments = [scope.frame, b.address(task.function), words, count, flags]
    scope.stop_on(b.call("runtime.run_chunks", arguments, "int32"))
