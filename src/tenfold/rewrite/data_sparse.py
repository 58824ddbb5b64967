"""Products with constant matrices that are mostly zeros, in the layout that suits their pattern.

A zero in the data then hides an infinity or a NaN in the other factor, as in any sparse product.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from tenfold.data import ask, derive, note, sparsity
from tenfold.data.sparsity import LANES, index_dtype
from tenfold.graph.nodes import Variable, constant, literal
from tenfold.ops.arithmetic import add
from tenfold.ops.core import Matmul, matmul
from tenfold.ops.gather import gather, scatter
from tenfold.ops.join import join
from tenfold.ops.logic import eq, switch
from tenfold.ops.slicing import take_slice
from tenfold.ops.sparse import SparseProduct, sparse_product
from tenfold.ops.sparse_layouts import GroupedProduct, RunProduct, SlicedProduct
from tenfold.ops.views import expand_dims, filled, swap_last, transpose
from tenfold.rewrite.data_one_hot import constant_factor
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import is_real
from tenfold.rewrite.registry import Clients


@data_rule(Matmul)
def dot_of_mostly_zeros(value: Variable, clients: Clients) -> Variable | None:
    """A product with a constant matrix that is mostly zeros reads only the nonzeros."""
    factor = constant_factor(value)
    if factor is None or not (sizes := ask(sparsity.room_for_nonzeros, factor.matrix)):
        return None
    (n_full, room), x = sizes, factor.other
    shape: Any = factor.matrix.lengths
    layouts = [
        ("int64", (n_full,)),
        (value.dtype, (room,)),
        ("int64", (shape[0] + 1,)),
        (index_dtype(shape[1]), (room,)),
    ]
    full, values, rows, columns = derive(sparsity.nonzeros, [factor.matrix], layouts, room)
    note(sparsity.zeros_finding, rows, constant(np.array([shape[1], n_full])))
    dense = gather(swap_last(factor.matrix), [full])
    first = [x.ndim - 2, *range(x.ndim - 2), x.ndim - 1]  # the axis that `full` indexes
    back = [*map(first.index, range(x.ndim))]
    if factor.transposed:
        result = sparse_product("csc", values, columns, rows, x, shape[::-1])
        if n_full:
            parts = (transpose(y, first) for y in (result, matmul(dense, x)))
            result = transpose(scatter(next(parts), [full], next(parts), add=True), back)
    else:
        result = sparse_product("csr", values, rows, columns, x, shape)
        if n_full:
            result += matmul(swap_last(dense), transpose(gather(transpose(x, first), [full]), back))
    return factor.result(result)


@data_rule(SparseProduct)
def lay_out_sparse_dot(value: Variable, clients: Clients) -> Variable | None:
    """A constant sparse matrix meets a vector by diagonals, runs, groups or slices of rows."""
    values, rows, columns, x, *_ = value.args
    shape: Any = value.type.shape[0], x.type.shape[0]
    if value.fixed or not is_real(value) or x.type.shape[1] != 1 or None in shape:
        return None
    transposed, compressed = value.op.format == "csc", value.op.format != "coo"
    step = -1 if transposed else 1
    stored = [values, *(rows, columns)[::step], constant(np.array([compressed, *shape[::step]]))]
    vector, title = transpose(x, [0]), "a sparse matrix of {:,} by {:,}".format(*shape[::step])
    match ask(sparsity.best_layout, *stored):
        case ("empty",):
            return literal(0, value.dtype)
        case ("diagonals", *offsets):
            note(f"{title} has {len(offsets)} diagonals")
            turned = tuple(sorted(step * offset for offset in offsets))
            result = _by_diagonals(stored, transposed, vector, shape[0], turned)
        case ("runs", by_columns, n_runs, count):
            note(f"{title} has runs of {'columns' if by_columns else 'rows'} of the same pattern")
            n_rows = shape[:: step * (-1 if by_columns else 1)][0]
            layouts: list[Any] = [
                ("int64", (n_runs + 1,)),
                ("int64", (n_runs, count)),
                (value.dtype, (count, n_rows)),
            ]
            operands = derive(sparsity.in_runs, stored, layouts, by_columns, n_runs)
            result = RunProduct(shape[0], transposed != by_columns)(vector, *operands)
        case ("grouped", by_columns, n_groups, n_slices, count):
            note(f"{title} has many {'columns' if by_columns else 'rows'} of the same pattern")
            n_rows, n_columns = shape[:: step * (-1 if by_columns else 1)]
            layouts = [
                ("int64", (n_groups + 1,)),
                (index_dtype(n_rows), (n_slices, LANES)),
                (index_dtype(n_columns), (n_groups, count)),
                (value.dtype, (n_slices, count, LANES)),
            ]
            operands = derive(sparsity.grouped, stored, layouts, by_columns, n_groups, n_slices)
            result = _run(GroupedProduct(shape[0] + 1, transposed != by_columns), vector, operands)
        case ("sliced", all_ones, *sizes):
            note(f"{title} is read in slices of rows of like length")
            (n_slices, n_terms), paired = sizes[transposed], shape[1] < 2**16
            layouts = [
                ("int64", (n_slices + 1,)),
                (index_dtype(shape[0]), (n_slices, LANES)),
                ("uint32" if paired else index_dtype(shape[1]), (n_terms, LANES >> paired)),
                (value.dtype, (n_terms, LANES)),
            ]
            operands = derive(
                sparsity.sliced, stored, layouts, transposed, n_slices, n_terms, paired
            )
            result = _run(SlicedProduct(shape[0] + 1, paired), vector, operands[: 4 - all_ones])
        case _:
            return None
    return expand_dims(result, [1])


def _run(op: Any, x: Variable, operands: Sequence[Variable]) -> Variable:
    return take_slice(op(_with_zeros(x, 0, 1), *operands), [slice(-1)])


def _with_zeros(x: Variable, before: int, after: int) -> Variable:
    return join([filled([before], 0, x.dtype), x, filled([after], 0, x.dtype)])


def _by_diagonals(
    stored: Sequence[Variable], transposed: bool, x: Variable, n: int, offsets: tuple[int, ...]
) -> Variable:
    """Shifted copies of the vector, which fuse with the readers of the result."""
    layout = x.dtype, (len(offsets), n)
    (table,) = derive(sparsity.diagonals, stored, [layout], transposed, offsets)
    length: Any = x.lengths[0]
    before = max(-offsets[0], 0)
    padded = _with_zeros(x, before, max(n + offsets[-1] - length, 0))
    terms = []
    for k, offset in enumerate(offsets):
        weights = take_slice(table, [k])
        shifted = take_slice(padded, [slice(before + offset, before + offset + n)])
        terms.append(weights * switch(eq(weights, 0), 0, shifted))
    total: Variable = reduce(add, terms)
    return total
