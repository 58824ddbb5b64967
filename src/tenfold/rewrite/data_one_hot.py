"""Products with constant matrices that have one nonzero in a row, as gathers and scatters.

Those fuse with their neighbours, and the rules on rows can then see which rows are alike.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from tenfold import tuning
from tenfold.data import ask, derive, note, sparsity
from tenfold.graph.nodes import Variable
from tenfold.ops.core import Matmul
from tenfold.ops.gather import gather, scatter
from tenfold.ops.logic import eq, switch
from tenfold.ops.views import Transpose, expand_dims, filled, swap_last, transpose
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import is_real
from tenfold.rewrite.registry import Clients


class ConstantFactor(NamedTuple):
    """A product, as `matrix @ other`, or as `matrix.T @ other` if `transposed`.

    `matrix` is the same variable in a product and in its gradient, and is at least as tall as it
    is wide. With `swapped`, the product is the transpose of that.
    """

    matrix: Variable
    transposed: bool
    other: Variable
    swapped: bool

    def result(self, product: Variable) -> Variable:
        return swap_last(product) if self.swapped else product


def constant_factor(value: Variable) -> ConstantFactor | None:
    """Of a product of real numbers in which one factor is a large constant matrix."""
    swapped = not value._0.fixed
    matrix, other = value.args[:: -1 if swapped else 1]
    if value.fixed or not matrix.fixed or not is_real(value) or None in matrix.type.shape:
        return None
    shape: Any = matrix.type.shape
    if any(n != 1 for n in shape[:-2]) or min(shape[-2:]) < 2:
        return None
    if shape[-2] * shape[-1] < tuning.SMALLEST_SPARSE:
        return None
    axes: list[Any] = [matrix.ndim - 2, matrix.ndim - 1]
    if type(matrix.op) is Transpose:
        matrix, axes = matrix._0, list(matrix.op.order[-2:])
    axes = axes[:: -1 if swapped else 1]
    tall = sorted(axes, key=lambda axis: (-matrix.type.shape[axis], axis))  # type: ignore[operator]
    turned = swap_last(other) if swapped else other
    return ConstantFactor(transpose(matrix, tall), tall != axes, turned, swapped)


@data_rule(Matmul)
def dot_of_one_hot(value: Variable, clients: Clients) -> Variable | None:
    """A product with dummy columns is a gather, and one with their transpose a scatter."""
    factor = constant_factor(value)
    if factor is None or factor.other.type.shape[1:] != (1,):
        return None
    n_rows, n_columns = factor.matrix.lengths
    entries = ask(sparsity.hot_entries, factor.matrix)
    if entries not in ("ones", "weights"):
        return None
    note(f"a matrix of {n_rows:,} by {n_columns:,} has one nonzero in a row, and is an index")
    layouts = ("int64", (n_rows,)), (value.dtype, (n_rows,))
    columns, weights = derive(sparsity.hot_columns, [factor.matrix], layouts)

    def weighted(x: Variable) -> Variable:
        return x if entries == "ones" else weights * switch(eq(weights, 0), 0, x)

    x = transpose(factor.other, [0])
    if factor.transposed:
        result = scatter(filled([n_columns], 0, x.dtype), [columns], weighted(x), add=True)
    else:
        result = weighted(gather(x, [columns]))
    return factor.result(expand_dims(result, [1]))
