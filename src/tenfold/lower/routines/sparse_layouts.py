"""Products with constant sparse matrices, a slice of rows at a time: see `ops/sparse_layouts.py`.

Vectors are filled by scalar loads. A gather instruction would be no quicker on most CPUs, and is
many times slower under some microcode.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import add

from tenfold.ir.core import BITS, Value
from tenfold.ir.vectorize import accumulate, across_lanes, vectorize
from tenfold.lower.routines.call import Item, RoutineCall
from tenfold.lower.routines.sparse import clear, index_at


def _row(table: Item, number: Value) -> list[Value]:
    """One short row of a table of indices."""
    length = table.shape[1].setting
    return [index_at(table, number * length + k) for k in range(length)]


def _gathered(x: Item, places: list[Value]) -> Value:
    b = x.pointer.builder
    return b.pack([b.load(x.pointer, at, x.dtype) for at in places])  # type: ignore[no-any-return]


def sliced_product(call: RoutineCall) -> None:
    b, (x, bounds, rows, columns, *values), (output,) = call.b, call.inputs, call.outputs
    lanes = rows.shape[1].setting
    clear(output)
    b.contract = True
    with b.loop(0, rows.shape[0]) as part:
        start, end = index_at(bounds, part.index), index_at(bounds, part.index + 1)
        with b.loop(start, end, [b.constant(0, x.dtype, lanes)]) as loop:
            places = _row(columns, loop.index)
            if call.op.paired:  # loads are what binds this loop
                places = [half for pair in places for half in (pair & 0xFFFF, pair >> 16)]
            terms = _gathered(x, places)
            if values:
                terms = terms * b.load(values[0].pointer, loop.index * lanes, x.dtype, lanes)
            loop.next(loop.carried[0] + terms)
        for lane, row in enumerate(_row(rows, part.index)):
            accumulate("add", b.offset(output.pointer, row, x.dtype), b.lane(loop.results[0], lane))


def grouped_product(call: RoutineCall) -> None:
    b, (x, bounds, rows, columns, values), (output,) = call.b, call.inputs, call.outputs
    count, lanes = (n.setting for n in values.shape[1:])

    def tile(part: Value) -> list[Value]:
        starts = (part * (count * lanes) + k * lanes for k in range(count))
        return [b.load(values.pointer, at, x.dtype, lanes) for at in starts]

    if call.op.transposed:
        clear(output)
    b.contract = True
    with b.loop(0, columns.shape[0]) as group:
        start, end = index_at(bounds, group.index), index_at(bounds, group.index + 1)
        if call.op.transposed:
            with b.loop(start, end, [b.constant(0, x.dtype, lanes)] * count) as loop:
                factors = _gathered(x, _row(rows, loop.index))
                loop.next(
                    *(total + v * factors for total, v in zip(loop.carried, tile(loop.index)))
                )
            for column, total in zip(_row(columns, group.index), loop.results):
                address = b.offset(output.pointer, column, x.dtype)
                accumulate("add", address, across_lanes("add", total))
        else:
            shared = [b.load(x.pointer, at, x.dtype) for at in _row(columns, group.index)]
            with b.loop(start, end) as loop:
                totals = reduce(add, [v * factor for v, factor in zip(tile(loop.index), shared)])
                for lane, row in enumerate(_row(rows, loop.index)):
                    b.store(output.pointer, row, b.lane(totals, lane))


def run_product(call: RoutineCall) -> None:
    b, (x, bounds, columns, *values), (output,) = call.b, call.inputs, call.outputs
    short, long = (output, x) if call.op.transposed else (x, output)
    lanes, zero = call.scope.lowering.vector_bits // BITS[x.dtype], b.constant(0, x.dtype)

    def counted(shared: list[Value], terms: Sequence[Value]) -> list[Value]:
        return [b.select(k < short.size, term, zero) for k, term in zip(shared, terms)]

    def weighted(factors: list[Value], row: Value) -> list[Value]:
        if not values:
            return factors
        starts = (b.offset(values[0].pointer, long.size * k, x.dtype) for k in range(len(factors)))
        return [factor * b.load(start, row, x.dtype) for factor, start in zip(factors, starts)]

    if call.op.transposed:
        clear(output)
    b.contract = True
    with b.loop(0, columns.shape[0]) as run:
        start, end = index_at(bounds, run.index), index_at(bounds, run.index + 1)
        shared = _row(columns, run.index)
        places = [b.offset(short.pointer, b.lesser(k, short.size - 1), x.dtype) for k in shared]
        if call.op.transposed:
            with b.loop(start, end, [zero] * len(shared)) as loop:
                terms = weighted([b.load(x.pointer, loop.index, x.dtype)] * len(shared), loop.index)
                loop.next(*map(add, loop.carried, terms))
            for place, total in zip(
                places, counted(shared, vectorize(b, lanes, ["add"] * len(shared)))
            ):
                accumulate("add", place, total)
        else:
            factors = counted(shared, [b.load(place, 0, x.dtype) for place in places])
            with b.loop(start, end) as loop:
                b.store(output.pointer, loop.index, reduce(add, weighted(factors, loop.index)))
            vectorize(b, lanes)
