"""Ops whose elements follow from one another along an axis."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tenfold.ir.core import Value
from tenfold.ir.vectorize import vectorize
from tenfold.lower.routines.registry import Call, Item, routine
from tenfold.lower.tiles import advanced
from tenfold.ops.accumulate import Cumprod, Cumsum, Recurrence
from tenfold.ops.reduce import ArgExtreme

_LANES = 8


@contextmanager
def _lines(call: Call) -> Iterator[tuple[Value, Value, Value, Value]]:
    """Each line along the axis, unless it is empty: its start, stride, length and number."""
    b, axis, (pointer, dtype, shape) = call.b, call.op.axis, call.inputs[0]
    outer, stride = (Item(pointer, dtype, part).size for part in (shape[:axis], shape[axis + 1 :]))
    length = shape[axis]
    with b.loop(0, b.select(length > 0, outer, 0)) as i, b.loop(0, stride) as j:
        yield i.index * length * stride + j.index, stride, length, i.index * stride + j.index


@routine(Cumsum, Cumprod, Recurrence)
def _running(call: Call) -> None:
    b, factors, terms, (output,) = call.b, call.inputs[0], call.inputs[-1], call.outputs
    stride = Item(terms.pointer, terms.dtype, terms.shape[call.op.axis + 1 :]).size
    if stride.op != "constant" or stride.setting >= _LANES:
        _row_by_row(call, stride)
        return
    with _lines(call) as (start, stride, length, _):
        first = b.load(terms.pointer, start, terms.dtype)
        b.store(output.pointer, start, first)
        with b.loop(1, length, [first]) as loop:
            at = start + loop.index * stride
            factor, term = (b.load(x.pointer, at, x.dtype) for x in (factors, terms))
            value = advanced(call.node, loop.carried[0], factor, term)
            b.store(output.pointer, at, value)
            loop.next(value)


def _row_by_row(call: Call, width: Value) -> None:
    """Where there are many lines side by side, each step advances them all, in vectors."""
    b, axis, (output,) = call.b, call.op.axis, call.outputs
    factors, terms = call.inputs[0], call.inputs[-1]
    blocks, length = (
        Item(output.pointer, output.dtype, output.shape[:axis]).size,
        output.shape[axis],
    )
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
                b.store(output.pointer, at, advanced(call.node, previous, factor, term))
            vectorize(b, _LANES, fewest=width.setting if width.op == "constant" else 0)


@routine(ArgExtreme)
def _arg_extreme(call: Call) -> None:
    b, (source,), (output,) = call.b, call.inputs, call.outputs
    with _lines(call) as (start, stride, length, line):
        with b.loop(1, length, [b.load(source.pointer, start, source.dtype), b.value(0)]) as loop:
            best, where = loop.carried
            x = b.load(source.pointer, start + loop.index * stride, source.dtype)
            better = best.eq(best) & ~(x <= best if call.op.largest else x >= best)
            loop.next(b.select(better, x, best), b.select(better, loop.index, where))
        b.store(output.pointer, line, loop.results[1])
