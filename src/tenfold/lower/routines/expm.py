"""The matrix exponential: a Taylor polynomial of the scaled matrix, squared back.

It takes seven products and one for each squaring, and no solve. Squaring `1 + e` doubles the
relative error of a small `e` each time, so the diagonal is also carried without its 1. The slow
parts of a stiff matrix then keep their digits, however large its norm.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from itertools import pairwise
from math import factorial, inf
from operator import add

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.ir.vectorize import vectorize
from tenfold.lower.routines.call import RoutineCall
from tenfold.lower.routines.workspace import Strided, Workspace

_POWERS, _BLOCKS = 4, 5  # so the polynomial has degree 19
_RADIUS = 1.25  # within it, the terms left out are below the rounding of float64
_MOST_SPARED = 4  # squarings, where the powers of a matrix are smaller than its norm suggests
_LANES = 4


@cache
def _small_product(n: int, dtype: str) -> Procedure:
    """`(x, y, out)`, with a column in each vector."""
    b = CodeBuilder(f"square_product_{n}_{dtype}", ["ptr"] * 3)
    b.contract, (x, y, out) = True, b.parameters
    widths = [width for width in (8, 4, 2, 1) if n & width]
    pieces = [(sum(widths[:k]), width) for k, width in enumerate(widths)]
    left = [[b.load(x, k * n + at, dtype, width) for k in range(n)] for at, width in pieces]
    with b.loop(0, n * n, step=n) as column:
        weights = [b.load(y, column.index + k, dtype) for k in range(n)]
        for (at, _), parts in zip(pieces, left):
            b.store(out, column.index + at, reduce(add, (p * w for p, w in zip(parts, weights))))
    b.finish()
    return b.function


def _multiply(work: Workspace, x: Strided, y: Strided, out: Strided) -> None:
    n = x.rows
    if n.op == "constant" and 0 < n.setting <= tuning.SHORT_AXIS:
        work.b.call(_small_product(n.setting, x.dtype), [x.pointer, y.pointer, out.pointer])
    else:
        work.fortran("blas", "gemm", "N", "N", n, n, n, 1.0, x, y, 0.0, out)


def _combine(b: CodeBuilder, out: Strided, terms: Sequence[tuple[Value, Strided]]) -> None:
    """`out`, which is none of the terms, becomes their weighted sum."""
    count = out.rows * out.columns
    with b.loop(0, count) as each:
        parts = (weight * b.load(x.pointer, each.index, x.dtype) for weight, x in terms)
        b.store(out.pointer, each.index, reduce(add, parts))
    vectorize(b, _LANES, fewest=count.setting if count.op == "constant" else 0)


def _norm(b: CodeBuilder, x: Strided) -> Value:
    """The largest sum of magnitudes in a column. It is infinite if one is not finite."""
    zero = b.constant(0, x.dtype)
    with b.loop(0, x.columns, [zero]) as j:
        with b.loop(0, x.rows, [zero]) as i:
            i.next(i.carried[0] + abs(x.get(i.index, j.index)))
        j.next(b.greater(b.lesser(i.results[0], inf), j.carried[0]))
    return j.results[0]


def _scaled_powers(work: Workspace, a: Strided, powers: Sequence[Strided]) -> tuple[Value, Value]:
    """Fill `powers`. Gives a factor for the first, and the count of squarings that undoes both."""
    b, norm = work.b, work.finite(_norm(work.b, a))
    one = b.constant(1, a.dtype)
    norm = b.select(norm < inf, norm, 0)
    with b.loop(0, carried=[one, b.value(0)]) as halving:
        scale, count = halving.carried
        done = norm * scale <= _RADIUS
        halving.next(b.select(done, scale, 0.5 * scale), count + b.cast(~done, "int64"), until=done)
    scale, count = halving.results
    _combine(b, powers[0], [(scale, a)])
    for lower, higher in pairwise(powers):
        _multiply(work, lower, powers[0], higher)
    factor = one
    if a.rows.op != "constant" or a.rows.setting > tuning.SHORT_AXIS:
        # Where products are dear, try for fewer. From the sixth on, a power is made of these two.
        third, fourth = _norm(b, powers[2]), _norm(b, powers[3])
        for spared in range(1, _MOST_SPARED + 1):
            limit = _RADIUS / 2**spared
            fits = (count > 0) & (third <= limit**3) & (fourth <= limit**4)
            factor, count = b.select(fits, 2 * factor, factor), count - b.cast(fits, "int64")
    return factor, count


def _taylor(
    work: Workspace, powers: Sequence[Strided], factor: Value, total: Strided, spare: Strided
) -> None:
    """`total` becomes the polynomial less the identity, by Horner's rule in the highest power."""
    b, table, weight = work.b, work.b.stack(work.dtype, _POWERS * _BLOCKS), factor
    for degree in range(_POWERS * _BLOCKS):
        b.store(table, degree, weight * (degree and 1 / factorial(degree)))
        weight = weight * factor if degree else weight
    spare.fill(lambda i, j: 0)
    with b.loop(0, _BLOCKS) as block:
        first = (_BLOCKS - 1 - block.index) * _POWERS
        constant, *weights = (b.load(table, first + k, work.dtype) for k in range(_POWERS))
        with b.when(block.index > 0):
            _multiply(work, total, powers[-1], spare)
        _combine(b, total, [*zip(weights[::-1], powers[-2::-1]), (b.like(1, factor), spare)])
        with b.loop(0, total.rows) as i:
            total.put(i.index, i.index, total.get(i.index, i.index) + constant)


def _square(work: Workspace, x: Strided, excess: Strided, out: Strided) -> None:
    """`excess` is the diagonal of `x` less 1, and becomes that of `out`."""
    b, n = work.b, x.rows
    _multiply(work, x, x, out)
    with b.loop(0, n) as row:
        i, before = row.index, excess.get(row.index)
        with b.loop(0, n, [before * (2 + before)]) as k:
            term = x.get(i, k.index) * x.get(k.index, i)
            k.next(k.carried[0] + b.select(k.index.eq(i), 0, term))
        (after,), direct = k.results, out.get(i, i)
        near = abs(after) < 0.5
        out.put(i, i, b.select(near, 1 + after, direct))
        excess.put(i, 0, b.select(near, after, direct - 1))


def expm(call: RoutineCall) -> None:
    """Fortran's order reads the transpose, whose exponential is the transposed result."""
    work, b, n = Workspace(call), call.b, call.inputs[0].shape[0]
    store, excess = work.matrix(n, (_POWERS + 2) * n), work.vector(n)
    *powers, total, spare = (store.block(0, k * n, n, n) for k in range(_POWERS + 2))
    factor, count = _scaled_powers(work, work.inputs[0].T, powers)
    _taylor(work, powers, factor, total, spare)
    excess.fill(lambda i, _: total.get(i, i))
    with b.loop(0, n) as i:
        total.put(i.index, i.index, 1 + excess.get(i.index))
    with b.loop(0, count, [total.pointer, spare.pointer]) as squaring:
        x, out = (total._replace(pointer=pointer) for pointer in squaring.carried)
        _square(work, x, excess, out)
        squaring.next(out.pointer, x.pointer)
    work.deliver(total._replace(pointer=squaring.results[0]).T)
