"""The product of a large matrix and a few columns, which costs one reading of the matrix.

BLAS first packs the large operand, and with so few columns that takes longer than the arithmetic.
Here a row of the result is one vector, to which each element of the matrix adds a row of the
other operand. Its terms are added in order, so cutting the rows among threads changes no bit.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import inf, prod

from tenfold import tuning
from tenfold.graph.nodes import Apply
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.lower.chunks import chunked
from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.routines.workspace import Strided
from tenfold.lower.scope import zero_bytes
from tenfold.plan.memory import width

_TILE_BYTES = 12 * 32  # of sums: twelve of sixteen registers
_TILE_ROWS = 8  # at most, since each needs a register for its address
_BLOCK_BYTES = 1 << 15  # of the sums for a block of rows, and of the padded rows of the operand
_STRIDED_DEPTH = 16  # columns that are read side by side, where the matrix lies by columns
_CHUNK_ROWS = 128  # a multiple. Each chunk pads the narrow operand again


def short_axis(node: Apply) -> int | None:
    """Which of the result's last two axes is short, if this product is one for `multiply`."""
    *sides, inner = (*node.out.lengths[-2:], node.inputs[0].lengths[-1])
    for axis in (1, 0):
        short, large = sides[axis], [n if type(n) is int else inf for n in (sides[1 - axis], inner)]
        if type(short) is int and 1 < short <= tuning.SHORT_AXIS < min(large):
            return axis if short * prod(large) > tuning.NARROW_PRODUCTS else None
    return None


def multiply(call: RoutineCall, layouts: Sequence[tuple[bool, Value]]) -> None:
    """Of operands that lie by rows or not, with these leading dimensions.

    For `MatmulAdd` the output already holds the term to add to.
    """
    x, y = (
        Strided(item.pointer, item.dtype, *item.shape, *((lead, 1) if by_rows else (1, lead)))
        for item, (by_rows, lead) in zip(call.inputs, layouts)
    )
    out, adds, by_rows = Strided.of(call.outputs[0]), len(call.inputs) > 2, layouts[0][0]
    if short_axis(call.node) == 0:
        x, y, out, by_rows = y.T, x.T, out.T, not layouts[1][0]
    b, count = call.b, out.columns.setting
    alpha = b.load(call.inputs[3].pointer, 0, out.dtype) if adds else b.constant(1, out.dtype)
    procedure = _product(out.dtype, count, by_rows, adds)
    places = [b.value(part) for z in (x, y, out) for part in (z.pointer, z.down, z.across)]
    arguments = [*places, x.columns, alpha]
    with chunked(call.scope, x.rows, x.columns * count, True, False, multiple=_CHUNK_ROWS) as chunk:
        chunk.scope.b.call(procedure, [*map(chunk.scope.taken, arguments), chunk.start, chunk.stop])


@cache
def _product(dtype: str, count: int, by_rows: bool, adds: bool) -> Procedure:
    """Takes each matrix's address and strides, the inner length, a factor, and a range of rows."""
    kinds = [*["ptr", "int64", "int64"] * 3, "int64", dtype, "int64", "int64"]
    b = CodeBuilder(f"narrow_product_{dtype}_{count}_{by_rows:d}{adds:d}", kinds)
    b.contract, (*places, inner, alpha, first, last) = True, b.parameters
    x, y, out = (
        Strided(places[k], dtype, last, inner, *places[k + 1 : k + 3]) for k in range(0, 9, 3)
    )
    x = x._replace(across=1) if by_rows else x._replace(down=1)
    lanes = 1 << (count - 1).bit_length()
    row_bytes = lanes * width(dtype)
    tile, most = min(_TILE_ROWS, _TILE_BYTES // row_bytes), _BLOCK_BYTES // row_bytes
    height, depth = most - most % tile, most if by_rows else _STRIDED_DEPTH
    sums, padded = b.stack(dtype, height * lanes), b.stack(dtype, depth * lanes)
    with b.loop(first, last, step=height) as top:
        rows = b.lesser(last - top.index, height)
        zero_bytes(sums, b.lesser(rows + tile, height) * row_bytes)
        with b.loop(0, inner, step=depth) as left:
            columns = b.lesser(inner - left.index, depth)
            with b.loop(0, columns) as k:
                for j in range(lanes):
                    element = y.get(left.index + k.index, j) if j < count else b.constant(0, dtype)
                    b.store(padded, k.index * lanes + j, element)
            _add_block(x.block(top.index, left.index, rows, columns), padded, sums, tile, lanes)
        with b.loop(0, rows) as i:
            for j in range(count):
                total, row = b.load(sums, i.index * lanes + j, dtype), top.index + i.index
                out.put(row, j, out.get(row, j) + alpha * total if adds else total)
    b.finish()
    return b.function


def _add_block(x: Strided, padded: Value, sums: Value, tile: int, lanes: int) -> None:
    """`sums += x @ padded`. The last tile repeats the last row, into sums that nothing reads."""
    b = sums.builder
    with b.loop(0, x.rows, step=tile) as i:
        starts = [x.address(b.lesser(i.index + r, x.rows - 1)) for r in range(tile)]
        own = b.offset(sums, i.index * lanes, x.dtype)
        before = [b.load(own, r * lanes, x.dtype, lanes) for r in range(tile)]
        with b.loop(0, x.columns, before) as k:
            row = b.load(padded, k.index * lanes, x.dtype, lanes)
            weights = [b.load(start, k.index * x.across, x.dtype) for start in starts]
            k.next(*(total + row * weight for total, weight in zip(k.carried, weights)))
        for r, total in enumerate(k.results):
            b.store(own, r * lanes, total)
