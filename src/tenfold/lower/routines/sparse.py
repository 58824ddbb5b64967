"""Sparse matrices whose indices come with the call. Each index is checked as it is read.

A product holds a short row of its dense operand in registers, and loops over a longer one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add

from tenfold import tuning
from tenfold.ir.core import BITS, Value
from tenfold.ir.vectorize import across_lanes, vectorize
from tenfold.lower.routines.call import Item, RoutineCall
from tenfold.lower.scope import zero_bytes
from tenfold.ops.sparse import BAD_INDEX, BAD_INDPTR
from tenfold.plan.memory import width


def index_at(vector: Item, at: Value | int) -> Value:
    b = vector.pointer.builder
    return b.cast(b.load(vector.pointer, at, vector.dtype), "int64")  # type: ignore[no-any-return]


def clear(array: Item) -> None:
    zero_bytes(array.pointer, array.size * width(array.dtype))


def _checked(call: RoutineCall, vector: Item, at: Value, length: Value) -> Value:
    b, index = call.b, index_at(vector, at)
    call.fail(b.bitcast(index, "uint64") >= b.cast(length, "uint64"), IndexError, BAD_INDEX)
    return index


@contextmanager
def _runs(call: RoutineCall, indptr: Item, most: Value) -> Iterator[tuple[Value, Value, Value]]:
    """Each run of a compressed index: its number, its start and its end."""
    call.fail(index_at(indptr, 0).ne(0), ValueError, BAD_INDPTR)
    with call.b.loop(0, indptr.shape[0] - 1, [call.b.value(0)]) as loop:
        (start,), end = loop.carried, index_at(indptr, loop.index + 1)
        call.fail((end < start) | (end > most), ValueError, BAD_INDPTR)
        yield loop.index, start, end
        loop.next(end)


def decompress(call: RoutineCall) -> None:
    (indptr,), (output,) = call.inputs, call.outputs
    call.fail(index_at(indptr, indptr.shape[0] - 1).ne(output.shape[0]), ValueError, BAD_INDPTR)
    with _runs(call, indptr, output.shape[0]) as (run, start, end), call.b.loop(start, end) as loop:
        call.b.store(output.pointer, loop.index, run)


class _Rows:
    """The rows of a dense matrix. One that is `short` is a list of a few vectors."""

    def __init__(self, call: RoutineCall, matrix: Item) -> None:
        self.b, self.matrix, self.length = call.b, matrix, matrix.shape[1]
        self.lanes = call.scope.lowering.vector_bits // max(BITS[matrix.dtype], 32)
        most = tuning.VECTORS_IN_ROW * self.lanes
        self.short = self.length.op == "constant" and 0 < self.length.setting <= most
        self.pieces: list[tuple[int, int]] = []  # the start and the lanes of each vector
        start = 0
        while self.short and (rest := self.length.setting - start):
            self.pieces.append((start, min(self.lanes, 1 << (rest.bit_length() - 1))))
            start += self.pieces[-1][1]

    def start(self, row: Value) -> Value:
        return self.b.offset(self.matrix.pointer, row * self.length, self.matrix.dtype)

    def zeros(self) -> list[Value]:
        return [self.b.constant(0, self.matrix.dtype, lanes) for _, lanes in self.pieces]

    def load(self, row: Value) -> list[Value]:
        first = self.start(row)
        return [self.b.load(first, at, self.matrix.dtype, lanes) for at, lanes in self.pieces]

    def store(self, row: Value, vectors: Sequence[Value]) -> None:
        for (at, _), vector in zip(self.pieces, vectors):
            self.b.store(self.start(row), at, vector)

    def add(self, row: Value, factor: Value, source: _Rows, other: Value) -> None:
        """Add a multiple of the row `other` of `source` to `row`."""
        b, dtype = self.b, self.matrix.dtype
        if self.short:
            self.store(row, _advanced(self.load(row), factor, source.load(other)))
            return
        with b.loop(0, self.length) as loop:
            term = factor * b.load(source.start(other), loop.index, dtype)
            b.store(self.start(row), loop.index, term, "add")
        vectorize(b, self.lanes)


def _advanced(totals: Sequence[Value], factor: Value, row: Sequence[Value]) -> list[Value]:
    return [total + factor * part for total, part in zip(totals, row)]


def product(call: RoutineCall) -> None:
    b, format = call.b, call.op.format
    (values, rows, columns, x), (output,) = call.inputs, call.outputs
    count = values.shape[0]
    source, target = _Rows(call, x), _Rows(call, output)
    value = lambda at: b.load(values.pointer, at, values.dtype)
    row_of = lambda at: _checked(call, rows, at, output.shape[0])
    column_of = lambda at: _checked(call, columns, at, x.shape[0])
    b.contract = True
    if format == "csr" and source.short:
        with _runs(call, rows, count) as (row, start, end):
            with b.loop(start, end, target.zeros()) as loop:
                terms = source.load(column_of(loop.index))
                loop.next(*_advanced(loop.carried, value(loop.index), terms))
            target.store(row, loop.results)
        return
    clear(output)
    if format == "csr":
        with _runs(call, rows, count) as (row, start, end), b.loop(start, end) as loop:
            target.add(row, value(loop.index), source, column_of(loop.index))
    elif format == "csc":
        with _runs(call, columns, count) as (column, start, end), b.loop(start, end) as loop:
            target.add(row_of(loop.index), value(loop.index), source, column)
    else:
        with b.loop(0, count) as loop:
            target.add(row_of(loop.index), value(loop.index), source, column_of(loop.index))


def sampled_product(call: RoutineCall) -> None:
    b, (rows, columns, *factors), (output,) = call.b, call.inputs, call.outputs
    count = output.shape[0]
    left, right = (_Rows(call, x) for x in factors)
    row_of = lambda at: _checked(call, rows, at, factors[0].shape[0])
    column_of = lambda at: _checked(call, columns, at, factors[1].shape[0])

    def terms(at: Value) -> list[Value]:
        """Vectors whose lanes add up to an entry, one of each width."""
        sums: dict[int, Value] = {}
        for x, y in zip(left.load(row_of(at)), right.load(column_of(at))):
            sums[x.lanes] = sums[x.lanes] + x * y if x.lanes in sums else x * y
        return list(sums.values())

    b.contract = True
    done = count & -left.lanes if left.short else b.value(0)
    if left.short:
        with b.loop(0, done, step=left.lanes) as block:
            by_width = zip(*(terms(block.index + k) for k in range(left.lanes)))
            b.store(output.pointer, block.index, reduce(add, map(_lane_sums, by_width)))
    with b.loop(done, count) as entry:
        if left.short:
            total = reduce(add, [across_lanes("add", part) for part in terms(entry.index)])
        else:
            starts = left.start(row_of(entry.index)), right.start(column_of(entry.index))
            with b.loop(0, left.length, [b.constant(0, output.dtype)]) as loop:
                x, y = (b.load(start, loop.index, output.dtype) for start in starts)
                loop.next(loop.carried[0] + x * y)
            (total,) = vectorize(b, left.lanes, ["add"])
        b.store(output.pointer, entry.index, total)


def _lane_sums(vectors: Sequence[Value]) -> Value:
    """One vector of the sums across each of these, of which there are at least as many as lanes."""
    b, lanes, count = vectors[0].builder, vectors[0].lanes, len(vectors)
    if lanes == 1:
        return b.pack(vectors)  # type: ignore[no-any-return]
    while len(vectors) > 1:
        pairs, both = zip(vectors[::2], vectors[1::2]), range(2 * vectors[0].lanes)
        if len(vectors) * lanes > count and vectors[0].lanes == lanes:
            vectors = [b.shuffle(x, y, both[::2]) + b.shuffle(x, y, both[1::2]) for x, y in pairs]
        else:
            vectors = [b.shuffle(x, y, both) for x, y in pairs]
    return vectors[0]


def sorted_pattern(call: RoutineCall) -> None:
    """Two counting sorts, by column and then by row, unless the places are in order already."""
    b, (rows, columns, stated), (places, indices, indptr) = call.b, call.inputs, call.outputs
    count, n_rows, n_columns = rows.shape[0], indptr.shape[0] - 1, index_at(stated, 0)
    call.fail(count >= 2**31, ValueError, "a sparse matrix holds fewer than 2**31 values")
    with b.loop(0, count, [b.constant(False, "bool"), b.value(0)]) as loop:
        key = _checked(call, rows, loop.index, n_rows) * n_columns
        key = key + _checked(call, columns, loop.index, n_columns)
        loop.next(loop.carried[0] | (key < loop.carried[1]), key)
    is_unsorted = loop.results[0]
    buckets = b.select(is_unsorted, b.greater(n_rows, n_columns) + 1, 0)
    memory = call.scratch("int32", 2 * count + buckets)
    order, spare, starts = (b.offset(memory, count * k, "int32") for k in range(3))
    with b.loop(0, count) as loop:
        b.store(order, loop.index, b.cast(loop.index, "int32"))
    with b.when(is_unsorted):
        _sort(columns, Item(starts, "int32", (n_columns + 1,)), order, spare)
        _sort(rows, Item(starts, "int32", (n_rows + 1,)), spare, order)
    clear(indices)
    clear(indptr)
    with b.loop(0, count, [b.value(0), b.value(-1)]) as loop:
        entry = index_at(Item(order, "int32", ()), loop.index)
        row, column = index_at(rows, entry), index_at(columns, entry)
        key = row * n_columns + column
        distinct = loop.carried[0] + b.cast(key.ne(loop.carried[1]), "int64")
        b.store(places.pointer, entry, distinct - 1)
        b.store(indices.pointer, distinct - 1, b.cast(column, "int32"))
        b.store(indptr.pointer, row + 1, b.cast(distinct, "int32"))
        loop.next(distinct, key)
    with b.loop(
        1, n_rows + 1, [b.constant(0, "int32")]
    ) as loop:  # an empty row ends where it starts
        end = b.greater(loop.carried[0], b.load(indptr.pointer, loop.index, "int32"))
        b.store(indptr.pointer, loop.index, end)
        loop.next(end)


def _sort(keys: Item, starts: Item, source: Value, target: Value) -> None:
    """Put the entries that `source` lists into `target`, in the stable order of their keys."""
    b, count = source.builder, keys.shape[0]

    def advance(bucket: Value) -> Value:
        before = b.load(starts.pointer, bucket, "int32")
        b.store(starts.pointer, bucket, before + 1)
        return b.cast(before, "int64")  # type: ignore[no-any-return]

    clear(starts)
    with b.loop(0, count) as loop:
        advance(index_at(keys, loop.index) + 1)
    with b.loop(0, starts.shape[0], [b.constant(0, "int32")]) as loop:
        total = loop.carried[0] + b.load(starts.pointer, loop.index, "int32")
        b.store(starts.pointer, loop.index, total)
        loop.next(total)
    with b.loop(0, count) as loop:
        entry = b.load(source, loop.index, "int32")
        b.store(target, advance(index_at(keys, b.cast(entry, "int64"))), entry)
