"""Sums of squares over crossed indices, whose combinations are too many to serve as groups.

`a[index]` is the product of a matrix of dummy columns with `a`, and a scatter the product with its
transpose. In that form the sums come from one triangular factor, and no call sees the matrix.
"""

from __future__ import annotations

import numpy as np

from tenfold import tuning
from tenfold.data import ask, derive
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import Mul, Neg
from tenfold.ops.core import matmul
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.logic import Switch
from tenfold.ops.views import expand_dims, swap_last, transpose
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import number
from tenfold.rewrite.rows.axes import Along, Rows
from tenfold.rewrite.rows.columns import PRODUCTS, linear_positions
from tenfold.rewrite.rows.merging import merged_whole
from tenfold.rewrite.rows.parts import by_count, region, spares
from tenfold.rewrite.rows.reductions import Reduction, reduction_of, reductions

Effect = tuple[Variable, int, Variable | None]  # an index, its levels, and data that it multiplies


@data_rule()
def factor_crossed_indices(graph: Graph) -> dict[Variable, Variable]:
    """sum((y - a[i] - b[j] * x) ** 2) comes from a factor with a column for each level."""
    rows, changes = Rows(), {}
    for family in by_count(reductions(graph)):
        items = region(rows, (x for reduction in family for x in reduction.operands))
        if not _is_quadratic(rows, items):
            continue
        dummies = _Dummies(rows, items)
        width, count = sum(levels for _, levels, _ in dummies.effects), family[0].summand.count
        if (
            not width
            or width**2 > count
            or width * count > tuning.MOST_DUMMIES
            or not dummies.fit()
        ):
            continue
        products = [dummies.product(reduction) for reduction in family]
        totals = merged_whole(graph, products, family)
        found = {x.node.out: _finished(x, y, z) for x, y, z in zip(family, products, totals or ())}
        if found and spares(graph, found, items):
            changes.update(found)
    return changes


def _is_quadratic(rows: Rows, items: dict[Along, None]) -> bool:
    """Whether parameters pass through nothing but linear ops and products, some of two of them."""
    has_square = False
    for item in items:
        x, operands = item.variable, rows.operands(item)
        free = [k for k, y in enumerate(operands or ()) if y and not y.variable.fixed]
        if operands is None or not set(free) <= set(linear_positions(x)):
            return False
        has_square = has_square or (type(x.op) in PRODUCTS and len(free) == len(operands))
    return has_square


def _finished(reduction: Reduction, product: Reduction, total: Variable) -> Variable:
    is_column = type(reduction.node.op) is not type(product.node.op)
    return reduction.node.inputs[0] + transpose(total, [0]) if is_column else total


class _Dummies:
    """The rows of a region, with products in place of its gathers."""

    def __init__(self, rows: Rows, items: dict[Along, None]) -> None:
        self.effects: dict[Effect, Variable] = {}
        self._values: dict[Along, Variable] = {}
        slopes = {x: found for x in items if (found := _slope(x.variable))}
        others = [y for x in items if x not in slopes for y in rows.sources(x)]
        for item in items:
            x = item.variable
            if item in slopes:
                self._values[item] = self._times(*slopes[item])
            elif _is_lookup(x) and item in others:
                self._values[item] = self._times(x, None)
            else:
                self._values[item] = rows.rebuilt(item, item.count, self._value)

    def fit(self) -> bool:
        return all(ask(reach, index) in range(levels + 1) for index, levels, _ in self.effects)

    def product(self, reduction: Reduction) -> Reduction:
        node = reduction.over(self._value).node
        if type(node.op) is Scatter and len(node.inputs) == 3 and node.out.ndim == 1:
            target, added, index = node.inputs
            for (own, levels, factor), matrix in sorted(self.effects.items(), key=_is_plain_effect):
                rest = added if factor is None else _without(added, factor)
                if own is index and (levels,) == target.lengths and rest is not None:
                    node = matmul(swap_last(matrix), expand_dims(rest, [1])).node
                    break
        return reduction_of(node) or reduction

    def _value(self, item: Along) -> Variable:
        return self._values.get(item, item.variable)

    def _times(self, lookup: Variable, factor: Variable | None) -> Variable:
        array, index = lookup.args
        levels = Along(array, 0).count
        effect = index, levels, factor
        if effect not in self.effects:
            subjects = [index, literal(1, array.dtype) if factor is None else factor]
            layout = array.dtype, [*index.lengths, levels]
            (self.effects[effect],) = derive(dummy_columns, subjects, [layout], levels)
        return transpose(matmul(self.effects[effect], expand_dims(array, [1])), [0])


def _is_plain_effect(entry: tuple[Effect, Variable]) -> bool:
    return entry[0][2] is None


def _is_lookup(x: Variable) -> bool:
    if type(x.op) is not Gather or len(x.args) != 2 or x.fixed:
        return False
    return x._1.fixed and x._0.ndim == x._1.ndim == 1


def _slope(x: Variable) -> tuple[Variable, Variable] | None:
    """The gather and the data of `a[index] * data`."""
    pairs = (x.args, x.args[::-1]) if type(x.op) is Mul else ()
    return next(((a, b) for a, b in pairs if _is_lookup(a) and b.fixed and b.type == a.type), None)


def _without(x: Variable, factor: Variable) -> Variable | None:
    """`x` without one of its factors, which may lie behind signs and masks."""
    around = []
    while type(x.op) is Neg or (type(x.op) is Switch and number(x._2) == 0):
        around.append(x)
        x = x.args[type(x.op) is Switch]
    if type(x.op) is not Mul or factor not in x.args:
        return None
    rest = x._1 if x._0 is factor else x._0
    for outer in reversed(around):
        rest = -rest if type(outer.op) is Neg else outer.op(outer._0, rest, outer._2)
    return rest if rest.type == x.type else None


def reach(index: np.ndarray) -> int:
    """The least length of an array that the index fits."""
    return max(int(index.max()) + 1, -int(index.min()))


def dummy_columns(index: np.ndarray, factor: np.ndarray, levels: int) -> np.ndarray:
    matrix = np.zeros((len(index), levels), factor.dtype, order="F")
    matrix[np.arange(len(index)), index] = factor
    return matrix
