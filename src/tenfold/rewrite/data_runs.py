"""Rows that read the same few parameters, side by side.

Within a *run* of such rows a gather is one number, a scatter is one sum, and a product with a
banded matrix is a small dense one: all whole vectors, where a kernel would go lane by lane.
"""

from __future__ import annotations

from typing import Any

from tenfold import tuning
from tenfold.data import ask, derive, note, runs, sparsity
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable, literal
from tenfold.ops.gather import Gather, Position, Scatter
from tenfold.ops.sparse_layouts import RunProduct
from tenfold.ops.views import broadcast_to
from tenfold.rewrite.data_one_hot import constant_factor
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import is_real, number
from tenfold.rewrite.registry import Clients
from tenfold.rewrite.rows.axes import Picked
from tenfold.rewrite.rows.columns import Columns
from tenfold.rewrite.rows.parts import by_count, over_parts, region, sharing, spares
from tenfold.rewrite.rows.reductions import Reduction, reductions


def _suits(count: int | None) -> bool:
    return count is not None and tuning.FEWEST_RUN_ROWS <= count <= tuning.MOST_RUN_ROWS


def _index(value: Variable, first: int) -> Variable | None:
    """The one index of a gather from a vector or a scatter to one, if that is long data."""
    x, indices = value._0, value.args[first:]
    if value.fixed or not is_real(x) or x.ndim != 1 or x.type.shape[0] is None:
        return None
    index = indices[0]
    if not index.fixed or index.ndim != 1 or not _suits(index.type.shape[0]):
        return None
    checked: Variable = Position()(index, literal(x.type.shape[0], "int64"))
    return checked


def _keys(reduction: Reduction) -> Variable | None:
    """A number for each row, equal for rows that read the same parameters."""
    result = reduction.node.out
    if type(result.op) is Scatter:
        places: Any = result.lengths[0]
        return (
            _index(result, 2) if places * tuning.SHORTEST_RUN <= reduction.summand.count else None
        )
    factor = constant_factor(result) if reduction.is_product else None
    if factor is None or not factor.transposed or factor.other.type.shape[1:] != (1,):
        return None
    if not ask(sparsity.room_for_nonzeros, factor.matrix):
        return None
    return derive(runs.pattern_keys, [factor.matrix], [("int64", factor.matrix.lengths[:1])])[0]


@data_rule()
def put_rows_in_runs(graph: Graph) -> dict[Variable, Variable]:
    """Folds over rows take them in the order of an index, or a pattern, that has few values."""
    columns, changes = Columns(), {}
    for family in by_count(x for x in reductions(graph) if _suits(x.summand.count)):
        candidates = [(r, keys) for r in family[::-1] if (keys := _keys(r)) is not None]
        states = {ask(runs.order_of, keys): (r, keys) for r, keys in candidates}  # the first stays
        if "runs" in states or "scattered" not in states:
            continue
        reduction, keys = states["scattered"]
        family = [r for r in family if all(columns.reading(x) for x in r.operands if x)]
        items = region(columns.rows, reduction.operands)
        (order,) = derive(runs.order_in_runs, [keys], [("int64", keys.lengths)])
        ordered = over_parts(sharing(columns.rows, family, items), [Picked(columns.rows, order)])
        if ordered and spares(graph, ordered, items):
            note(f"{keys.lengths[0]:,} rows are summed in runs that read the same parameters")
            changes.update(ordered)
    return changes


@data_rule(Gather, Scatter)
def index_by_runs(value: Variable, clients: Clients) -> Variable | None:
    """An index in long runs repeats each element that it reads, and sums each run that it adds."""
    adds = type(value.op) is Scatter
    index = _index(value, 1 + adds) if not adds or value.op.add else None
    if index is None or not (n_runs := ask(runs.room_for_runs, index)):
        return None
    layouts = ("int64", (n_runs + 1,)), ("int64", (n_runs, 1))
    operands = derive(runs.runs_of, [index], layouts, n_runs)
    length: Any = value.lengths[0]
    x = broadcast_to(value._1, index.lengths) if adds else value._0
    result: Variable = RunProduct(length, adds)(x, *operands)
    return value._0 + result if adds and number(value._0) != 0 else result
