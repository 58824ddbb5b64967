"""Costly functions of few distinct rows, computed once for each and then looked up."""

from __future__ import annotations

from tenfold import tuning
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.rows.axes import Along, is_plain
from tenfold.rewrite.rows.columns import Columns, Groups
from tenfold.rewrite.rows.costs import Costs
from tenfold.rewrite.rows.reductions import longest


@data_rule()
def tabulate_rows(graph: Graph) -> dict[Variable, Variable]:
    """f(parameters, data) is gathered from a table over the distinct rows of that data."""
    columns, changes = Columns(), {}
    costs, needed = Costs(columns.rows), {*graph.outputs, *graph.checks}
    looked_up: set[Along] = set()
    for node in reversed(graph.nodes):  # readers first, so that each table is of as much as can be
        x = node.outputs[0]
        if needed.isdisjoint(node.outputs):
            continue
        item = longest(x, range(x.ndim)) if not x.fixed and is_plain(x) and x.ndim else None
        suits = item and item.count >= tuning.FEWEST_ROWS and costs.is_costly(item)
        groups = _few_groups(columns, item) if item and suits else None
        if not item or not groups:
            needed.update(node.inputs)
            continue
        changes[x] = Along(groups.pick(item), item.axis).at(groups.labels)
        groups.report("a function of {rows} rows is looked up in a table of {groups}")
        for y in columns.rows.walk(item, looked_up):
            looked_up.add(y)
            operands = zip(y.variable.args, columns.rows.operands(y) or ())
            needed.update(given for given, source in operands if not source)
    return changes


def _few_groups(columns: Columns, item: Along) -> Groups | None:
    reading = columns.reading(item)
    if reading is None or not reading.columns:
        return None
    groups = columns.groups(columns.pruned(reading.columns), item.count)
    return groups if groups and groups.count * tuning.SUMMARY_GAIN <= item.count else None
