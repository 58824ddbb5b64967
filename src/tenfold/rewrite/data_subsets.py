"""Products with a data matrix, of which masks or indices that are data pick some rows.

The rows are picked from the matrix once, in the set-up program. A call then neither gathers from
the product nor scatters its gradient, and the work on each subset of rows is one kernel.
"""

from __future__ import annotations

from functools import reduce

from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import Add, add
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.gather import Gather, Scatter, gather
from tenfold.ops.logic import Switch, switch
from tenfold.ops.reduce import Sum
from tenfold.ops.views import Transpose, broadcast_to, expand_dims, swap_last
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import is_real, number, only_result
from tenfold.rewrite.registry import Clients

Additions = list[tuple[Variable, Variable]]  # rows, and the amounts that are added there
_DEEPEST = 12  # ops between a product and what picks its rows


def _is_a_subset(indices: list[Variable], x: Variable) -> bool:
    """Whether they are vectors of data, which together pick no more rows than `x` has."""
    sizes = [i.type.shape[0] if i.fixed and i.ndim == 1 else None for i in indices]
    return None not in sizes and sum(filter(None, sizes)) <= (x.type.shape[0] or 0)


@data_rule(Gather)
def pick_rows_before_dot(value: Variable, clients: Clients) -> Variable | None:
    """f(X @ b)[rows] is f(X[rows] @ b), if the whole has no other use."""
    x, rows = value._0, value._1
    readers = clients[x]
    if x.ndim != 1 or x.fixed or value.node.requirements:
        return None
    if not all(node and type(node.op) is Gather and node.inputs[0] is x for node in readers):
        return None
    if not _is_a_subset([node.inputs[1] for node in readers if node], x):
        return None
    return _picked(x, rows, clients, _DEEPEST)


def _picked(x: Variable, rows: Variable, clients: Clients, depth: int) -> Variable | None:
    """`x[rows]`, or None unless a product gains by it."""
    if not depth or x.fixed or x.owner is None or x.node.requirements:
        return None
    kind, whole = type(x.op), x.lengths[0]
    if kind is Matmul:
        suits = x.ndim == 2 and x._0.fixed
        return x.op(gather(x._0, [rows]), x._1) if suits else None  # type: ignore[no-any-return]
    if not (isinstance(x, Elementwise) or (kind is Transpose and x.op.order[0] == 0)):
        return None
    along = [y for y in x.args if y.ndim >= x.ndim and y.lengths[0] == whole]
    parts = {y: _picked(y, rows, clients, depth - 1) for y in along if len(clients[y]) == 1}
    if all(part is None for part in parts.values()):
        return None
    for y in along:
        if parts.get(y) is None:
            parts[y] = _gathered(y, rows)
    return x.op(*(parts.get(y, y) for y in x.args))  # type: ignore[no-any-return]


def _gathered(x: Variable, rows: Variable) -> Variable:
    if type(x.op) is Gather and len(x.args) == 2 and x._1.fixed and x._1.ndim:
        return gather(x._0, [gather(x._1, [rows])])
    return gather(x, [rows])


@data_rule(Sum)
def sum_of_picked_rows(value: Variable, clients: Clients) -> Variable | None:
    """An intercept's gradient must not keep the vector that `dot_of_picked_rows` does without."""
    additions = _before_a_dot(value._0, clients)
    return reduce(add, [value.op(y) for _, y in additions]) if additions else None


@data_rule(Matmul)
def dot_of_picked_rows(value: Variable, clients: Clients) -> Variable | None:
    """X.T @ g, where g is zeros with additions at some rows, reads only those rows of X."""
    matrix, column = value.args
    additions = _before_a_dot(column._0, clients) if type(column.op) is Transpose else None
    if not additions:
        return None
    by_rows = swap_last(matrix)
    terms = [value.op(swap_last(gather(by_rows, [i])), expand_dims(y, [1])) for i, y in additions]
    return reduce(add, terms)  # type: ignore[no-any-return]


def _before_a_dot(x: Variable, clients: Clients) -> Additions | None:
    """Those that make `x`, if but for sums it is only the column of one product with data."""
    readers = [node for node in clients[x] if node is None or type(node.op) is not Sum]
    if x.ndim != 1 or x.fixed or not is_real(x) or len(readers) != 1 or readers[0] is None:
        return None
    column = readers[0].outputs[0]
    if type(column.op) is not Transpose or column.op.order != (0, None):
        return None
    product = only_result(column, clients)
    if product is None or type(product.op) is not Matmul or product.node.requirements:
        return None
    additions = _additions(x, _DEEPEST) if product.ndim == 2 and product._0.fixed else None
    return additions if additions and _is_a_subset([rows for rows, _ in additions], x) else None


def _additions(x: Variable, depth: int) -> Additions | None:
    """The additions to zeros that make the vector `x`."""
    if number(x) == 0:
        return []
    if not depth or x.owner is None or x.node.requirements:
        return None
    kind = type(x.op)
    if kind is Scatter and x.op.add and x.args[2].ndim == 1:
        earlier, rows = _additions(x._0, depth - 1), x.args[2]
        return None if earlier is None else [*earlier, (rows, broadcast_to(x._1, rows.lengths))]
    if kind is Switch and not x._0.ndim and number(x.args[2]) == 0 and x._1.lengths == x.lengths:
        guarded = _additions(x._1, depth - 1)
        return guarded and [(rows, switch(x._0, y, 0)) for rows, y in guarded]
    if kind is Add and all(y.lengths == x.lengths for y in x.args):
        left, right = (_additions(y, depth // 2) for y in x.args)
        return None if left is None or right is None else left + right
    return None
