"""Ops whose elements follow from one another along an axis."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

from tenfold import tuning
from tenfold.ir.core import Value
from tenfold.ir.vectorize import vectorize
from tenfold.lower.routines.call import Item, RoutineCall
from tenfold.lower.tiles import Advance


@contextmanager
def _lines(call: RoutineCall) -> Iterator[tuple[Value, Value, Value, Value]]:
    """Each line along the axis, unless it is empty: its start, stride, length and number."""
    b, axis, shape = call.b, call.op.axis, call.inputs[0].shape
    outer, stride = (prod(part, start=b.value(1)) for part in (shape[:axis], shape[axis + 1 :]))
    length = shape[axis]
    with b.loop(0, b.select(length > 0, outer, 0)) as i, b.loop(0, stride) as j:
        yield i.index * length * stride + j.index, stride, length, i.index * stride + j.index


def running(advance: Advance, call: RoutineCall) -> None:
    b, factors, terms, (output,) = call.b, call.inputs[0], call.inputs[-1], call.outputs
    stride = prod(terms.shape[call.op.axis + 1 :], start=b.value(1))
    if stride.op != "constant" or stride.setting >= tuning.ROW_LANES:
        _row_by_row(advance, call, stride)
        return
    with _lines(call) as (start, stride, length, _):
        first = b.load(terms.pointer, start, terms.dtype)
        b.store(output.pointer, start, first)
        with b.loop(1, length, [first]) as loop:
            at = start + loop.index * stride
            factor, term = (b.load(x.pointer, at, x.dtype) for x in (factors, terms))
            value = advance(loop.carried[0], factor, term)
            b.store(output.pointer, at, value)
            loop.next(value)


def _row_by_row(advance: Advance, call: RoutineCall, width: Value) -> None:
    """Where there are many lines side by side, each step advances them all, in vectors."""
    b, axis, (output,) = call.b, call.op.axis, call.outputs
    factors, terms = call.inputs[0], call.inputs[-1]
    blocks, length = prod(output.shape[:axis], start=b.value(1)), output.shape[axis]
    with b.loop(0, b.select(length > 0, blocks, 0)) as block:
        start = block.index * length * width
        first = (
            Item(b.offset(x.pointer, start, x.dtype), x.dtype, (width,)) for x in (terms, output)
        )
        call.copy(*first)
        with b.loop(1, length) as row:
            with b.loop(0, width) as column:
                at = start + row.index * width + column.index
                previous = b.load(output.pointer, at - width, output.dtype)
                factor, term = (b.load(x.pointer, at, x.dtype) for x in (factors, terms))
                b.store(output.pointer, at, advance(previous, factor, term))
            vectorize(b, tuning.ROW_LANES, fewest=width.setting if width.op == "constant" else 0)


def arg_extreme(call: RoutineCall) -> None:
    b, (source,), (output,) = call.b, call.inputs, call.outputs
    with _lines(call) as (start, stride, length, line):
        with b.loop(1, length, [b.load(source.pointer, start, source.dtype), b.value(0)]) as loop:
            best, where = loop.carried
            x = b.load(source.pointer, start + loop.index * stride, source.dtype)
            better = best.eq(best) & ~(x <= best if call.op.largest else x >= best)
            loop.next(b.select(better, x, best), b.select(better, loop.index, where))
        b.store(output.pointer, line, loop.results[1])
