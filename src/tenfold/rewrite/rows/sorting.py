"""The order of the rows that are added into an array by an index.

Two orders are slow: that in which a large array is met at random, and that in which neighbours name
one place, so that each addition waits for the last. So rows are sorted by the *stretch* of the
array that they name, and then by that of a second array, and runs of one place are dealt out among
the others.
"""

from __future__ import annotations

import numpy as np

from tenfold import tuning
from tenfold.data import ask, derive, note
from tenfold.data.moments import sorting
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.ops.gather import Scatter
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import size
from tenfold.rewrite.rows.axes import Picked
from tenfold.rewrite.rows.columns import Columns
from tenfold.rewrite.rows.parts import by_count, over_parts, region, sharing, spares
from tenfold.rewrite.rows.reductions import Reduction, reductions

_SAMPLED = 4096  # pairs of neighbours


@data_rule()
def sort_rows(graph: Graph) -> dict[Variable, Variable]:
    """The folds that go with a scatter take their rows in the order that suits its index."""
    columns, changes = Columns(), {}
    found = (x for x in reductions(graph) if x.summand.count >= tuning.FEWEST_SORTED_ROWS)
    for family in by_count(found):
        family = [r for r in family if all(columns.reading(x) for x in r.operands if x)]
        scatters = sorted(filter(_adds_scalars, family), key=lambda x: -size(x.node.out))
        for scatter in scatters:
            (index,), target = scatter.others, scatter.node.out
            is_large = size(target) * np.dtype(target.dtype).itemsize > tuning.LARGEST_UNSORTED
            fault = ask(fault_of_order, index.variable)
            if fault != "runs" and not (fault == "scattered" and is_large):
                continue
            items = region(columns.rows, scatter.operands)
            crossed = (x.others[0].variable for x in scatters if x.others != scatter.others)
            keys = [index.variable, next(crossed, index.variable)]
            (order,) = derive(better_order, keys, [("int64", [index.count])], fault)
            ordered = over_parts(
                sharing(columns.rows, family, items), [Picked(columns.rows, order)]
            )
            if ordered and spares(graph, ordered, items):
                note(f"{index.count:,} rows are summed in an order that suits their index")
                changes.update(ordered)
            break
    return changes


def _adds_scalars(reduction: Reduction) -> bool:
    if type(reduction.node.op) is not Scatter or len(reduction.others) != 1:
        return False
    return reduction.others[0].variable.fixed and reduction.summand.width == 1


def fault_of_order(index: np.ndarray) -> str:
    index = index.ravel()
    step = 1 + len(index) // _SAMPLED * 2 | 1
    gaps = np.abs(index[1::step] - index[:-1:step])
    if np.mean(gaps == 0) > 0.9:
        return "runs"
    return "scattered" if np.mean(gaps > tuning.STRETCH) > 0.5 else "none"


def better_order(index: np.ndarray, crossed: np.ndarray, fault: str) -> np.ndarray:
    index = index.ravel()
    if fault == "scattered":
        stretch, other = index // tuning.STRETCH, crossed.ravel() // tuning.STRETCH
        return sorting(stretch.astype("int64") * (int(np.ptp(other)) + 1) + other)
    length = -(-len(index) // tuning.INTERLEAVED)
    order = np.arange(tuning.INTERLEAVED * length).reshape(-1, length).T.ravel()
    return order[order < len(index)]
