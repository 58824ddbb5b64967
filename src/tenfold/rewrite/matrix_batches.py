"""Rules on the batch axes of matrix ops: what repeats is done once, in one large call.

Small systems go the other way. They are unrolled, with vectors across the batch.
"""

from __future__ import annotations

from tenfold.graph.lengths import Length, product
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.arithmetic import Mul, Neg
from tenfold.ops.core import matmul
from tenfold.ops.linalg.common import MatrixOp, as_column
from tenfold.ops.linalg.general import Solve, SolveSymmetric
from tenfold.ops.linalg.triangular import SolveTriangular
from tenfold.ops.logic import Switch
from tenfold.ops.reduce import Sum
from tenfold.ops.views import Broadcast, broadcast_to, expand_dims, reshape, swap_last, transpose
from tenfold.rewrite.matrix_structure import DEPTH, as_product
from tenfold.rewrite.patterns import number
from tenfold.rewrite.registry import Results, canonicalize, node_of, rewrite, specialize

_LARGEST_UNROLLED = 6


def _is_short(length: Length) -> bool:
    return isinstance(length, int) and length <= _LARGEST_UNROLLED


def _without_idle_axes(x: Variable, core: int) -> Variable:
    """`x` without the batch axes along which it merely repeats, and without leading unit ones."""
    if isinstance(x, Broadcast) and core:
        inner = expand_dims(x._0, range(core - x._0.ndim))
        smaller = (*inner.lengths[:-core], *x.lengths[-core:])
        x = x if smaller == x.lengths else broadcast_to(inner, smaller)
    idle = 0
    while idle < x.ndim - core and x.lengths[idle] == 1:
        idle += 1
    return transpose(x, range(idle, x.ndim))


@rewrite(MatrixOp, stage=canonicalize)
def repeated_matrix_is_used_once(subject: Variable | Apply) -> Results:
    node = node_of(subject)
    operands = [
        _without_idle_axes(x, len(axes)) for x, axes in zip(node.inputs, node.op.core_axes[0])
    ]
    if all(new is old for new, old in zip(operands, node.inputs)):
        return None
    results = zip(node.op(*operands, return_list=True), node.outputs)
    return [expand_dims(new, range(old.ndim - new.ndim)) for new, old in results]


def _side_by_side(x: Variable) -> Variable:
    """One matrix that has the columns of a whole batch."""
    *batch, rows, columns = x.lengths
    rows_first = transpose(x, [x.ndim - 2, *range(x.ndim - 2), x.ndim - 1])
    return reshape(rows_first, [rows, product([*batch, columns])])


@rewrite(Solve, SolveSymmetric, SolveTriangular, stage=specialize)
def one_matrix_against_many_vectors(value: Variable) -> Variable | None:
    a, b = value.args
    *batch, rows, columns = b.lengths
    if a.ndim > 2 or a.dtype[0] != "f":
        return None
    if _is_short(rows) and not _is_short(columns):
        return swap_last(transpose(value.op(a, as_column(swap_last(b))), range(b.ndim)))
    if batch and not _is_short(rows):
        x = reshape(value.op(a, _side_by_side(b)), [rows, *batch, columns])
        return transpose(x, [*range(1, b.ndim - 1), 0, b.ndim - 1])
    return None


def _total(x: Variable, depth: int = DEPTH) -> Variable | None:
    """The sum over the batch of masked or scaled products, as one product."""
    if (sides := as_product(x)) and sides[0].lengths[:-2] == sides[1].lengths[:-2]:
        return matmul(_side_by_side(sides[0]), swap_last(_side_by_side(swap_last(sides[1]))))
    if not depth or not isinstance(x, Neg | Mul | Switch):
        return None
    batched = [k for k, operand in enumerate(x.args) if operand.ndim > 2]
    if len(batched) > 1 or (isinstance(x, Switch) and (batched != [1] or number(x._2) != 0)):
        return None
    inner = x.args[batched[0]]
    total = _total(inner, depth - 1) if inner.lengths == x.lengths else None
    return None if total is None else x.op(*(total if y is inner else y for y in x.args))


@rewrite(Sum, stage=canonicalize)
def sum_of_products_is_one_product(value: Variable) -> Variable | None:
    """This is the gradient in a matrix that a whole batch shares."""
    x = value._0
    if value.ndim != 2 or value.op.axes != tuple(range(x.ndim - 2)) or x.dtype[0] != "f":
        return None
    return None if x.ndim == 2 or any(map(_is_short, value.lengths)) else _total(x)
