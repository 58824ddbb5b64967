"""The products of a kernel whose rows are too long to unroll, which run a block of rows at a time.

`X @ v` is taken for a block, then the kernel's turns run, and then `X.T @ g` finds the block still
in cache. So a value and its gradient bring a design matrix from memory once. Each of the two
products asks ahead for half of the next block, which keeps the memory busy throughout.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from tenfold import tuning
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Procedure, Value
from tenfold.lower.scope import Scope
from tenfold.lower.turn import Staged
from tenfold.plan.data import Plan, Stage
from tenfold.plan.memory import width
from tenfold.plan.spaces import row_product

_GROUP = 8  # rows that are read side by side
_PARAMETERS = ["ptr"] * 3 + ["int64"] * 4


class RowProducts:
    """Those of one kernel. `block`, a power of two, is how many rows they take at once."""

    def __init__(self, plan: Plan, stages: Sequence[Stage], vector_bits: int) -> None:
        self.plan, self.vector_bits = plan, vector_bits
        self.products = {stage.node: row_product(stage.node) for stage in stages}
        row = sum(
            {p.matrix: p.width * width(p.matrix.dtype) for p in self.products.values()}.values()
        )
        self.block = 1 << (max(tuning.BLOCK_BYTES // row, _GROUP).bit_length() - 1)

    @contextmanager
    def blocks(
        self, scope: Scope, start: Value, stop: Value
    ) -> Iterator[tuple[Value, Value, Staged]]:
        """Run the body on the bounds of each block. The last takes the rest, so none is short."""
        b, block = scope.b, self.block
        arrays = {node: b.stack(node.out.dtype, 2 * block) for node in self.products}
        count = b.greater(b.binary("quotient", stop - start, block), 1)
        with b.loop(0, count) as each:
            first = start + each.index * block
            end = b.select((each.index + 1).eq(count), stop, first + block)
            self._multiply(scope, arrays, first, end, sums=False)
            yield first, end, {n: b.offset(at, -first, n.out.dtype) for n, at in arrays.items()}
            self._multiply(scope, arrays, first, end, sums=True)

    def _multiply(self, scope: Scope, arrays: Staged, first: Value, end: Value, sums: bool) -> None:
        b, plan = scope.b, self.plan
        for node, product in self.products.items():
            if product.sums != sums:
                continue
            matrix, dtype = product.matrix, node.out.dtype
            lead = scope.length(plan.layouts[matrix].strides[0])
            rows = b.offset(scope.pointer(plan, matrix), first * lead, dtype)
            vector = scope.pointer(plan, node.out if sums else node.inputs[product.position])
            height = matrix.type.shape[0]
            is_far = height is None or height * product.width * width(dtype) > tuning.FETCHED_AHEAD
            function = (_weighted_sum if sums else _dots)(dtype, self.vector_bits, is_far)
            ahead = (end - first + int(sums)) * lead
            b.call(function, [rows, vector, arrays[node], end - first, product.width, lead, ahead])


def _ask_ahead(b: CodeBuilder, rows: Sequence[Value], column: Value, dtype: str) -> None:
    for row in rows[::2]:
        b.prefetch(b.offset(row, column, dtype))


def _unseen(b: CodeBuilder, length: Value, lanes: int) -> Value:
    """Which lanes of the vector that ends a row lie beyond its whole vectors."""
    return b.pack([b.value(k) for k in range(lanes)]) >= lanes - (length & (lanes - 1))


@cache
def _dots(dtype: str, bits: int, is_far: bool) -> Procedure:
    """`results[i] = matrix[i] @ vector`. It writes up to a whole group of results."""
    b, lanes = CodeBuilder("row_dots", _PARAMETERS), bits // BITS[dtype]
    matrix, vector, results, height, length, lead, ahead = b.parameters
    b.contract, zero = True, b.constant(0, dtype, lanes)
    with b.loop(0, height, step=_GROUP) as group:
        numbers = [b.lesser(group.index + r, height - 1) for r in range(_GROUP)]
        rows = [b.offset(matrix, number * lead, dtype) for number in numbers]

        def terms(column: Value) -> list[Value]:
            factors = b.load(vector, column, dtype, lanes)
            return [b.load(row, column, dtype, lanes) * factors for row in rows]

        last = [b.select(_unseen(b, length, lanes), x, zero) for x in terms(length - lanes)]
        with b.loop(0, length & -lanes, last, lanes) as column:
            if is_far:
                _ask_ahead(b, rows, column.index + ahead, dtype)
            column.next(*(total + x for total, x in zip(column.carried, terms(column.index))))
        sums = list(column.results)
        for _ in range(lanes.bit_length() - 1):  # each round halves the lanes that a row holds
            count = sums[0].lanes * min(len(sums), 2)
            pairs = zip(sums[::2], sums[1::2] or sums)
            evens, odds = range(0, count, 2), range(1, count, 2)
            sums = [b.shuffle(x, y, evens) + b.shuffle(x, y, odds) for x, y in pairs]
        for k, total in enumerate(sums):
            b.store(results, group.index + k * total.lanes, total)
    b.finish()
    return b.function


@cache
def _weighted_sum(dtype: str, bits: int, is_far: bool) -> Procedure:
    """`total += weights @ matrix`."""
    b, lanes = CodeBuilder("row_sum", _PARAMETERS), bits // BITS[dtype]
    matrix, total, weights, height, length, lead, ahead = b.parameters
    b.contract, grouped = True, height & -_GROUP

    def added(rows: list[Value], factors: list[Value], column: Value) -> tuple[Value, Value]:
        old = new = b.load(total, column, dtype, lanes)
        for row, factor in zip(rows, factors):
            new = new + b.load(row, column, dtype, lanes) * factor
        return new, old

    for start, stop, count in ((0, grouped, _GROUP), (grouped, height, 1)):
        with b.loop(start, stop, step=count) as group:
            rows = [b.offset(matrix, (group.index + r) * lead, dtype) for r in range(count)]
            factors = [b.load(weights, group.index + r, dtype) for r in range(count)]
            with b.loop(0, length & -lanes, step=lanes) as column:
                if is_far:
                    _ask_ahead(b, rows, column.index + ahead, dtype)
                b.store(total, column.index, added(rows, factors, column.index)[0])
            last = b.select(_unseen(b, length, lanes), *added(rows, factors, length - lanes))
            b.store(total, length - lanes, last)
    b.finish()
    return b.function
