"""Costly functions of few distinct rows, computed once for each and then looked up."""

from __future__ import annotations

from tenfold import tuning
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import Elementwise
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.rows.axes import Along, is_plain
from tenfold.rewrite.rows.columns import Columns, Groups
from tenfold.rewrite.rows.costs import Costs, calls
from tenfold.rewrite.rows.reductions import longest


@data_rule()
def tabulate_rows(graph: Graph) -> dict[Variable, Variable]:
    """f(parameters, data) is gathered from a table over the distinct rows of that data."""
    columns, changes = Columns(), {}
    costs, needed = Costs(columns.rows), {*graph.outputs, *graph.checks}
    looked_up: set[Along] = set()
    hopeless = _hopeless(graph, columns)
    for node in reversed(graph.nodes):  # readers first, so that each table is of as much as can be
        x = node.outputs[0]
        if needed.isdisjoint(node.outputs):
            continue
        item = None if x in hopeless else _long(x)
        groups = _few_groups(columns, item) if item and costs.is_costly(item) else None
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


def _long(x: Variable) -> Along | None:
    item = longest(x, range(x.ndim)) if not x.fixed and is_plain(x) and x.ndim else None
    return item if item and item.count >= tuning.FEWEST_ROWS else None


def _hopeless(graph: Graph, columns: Columns) -> set[Variable]:
    """Calls whose rows hardly repeat, and what follows from them. This spares most of the look."""
    found: set[Variable] = set()
    for node in graph.nodes:
        x = node.outputs[0]
        if not isinstance(node.op, Elementwise):
            continue
        if any(y in found and y.type.shape == x.type.shape for y in node.inputs):
            found.add(x)
        elif (item := _long(x)) and calls(item):
            reading = columns.reading(item)
            if reading is None or not columns.may_repeat(columns.pruned(reading.columns)):
                found.add(x)
    return found


def _few_groups(columns: Columns, item: Along) -> Groups | None:
    reading = columns.reading(item)
    if reading is None or not reading.columns:
        return None
    groups = columns.groups(columns.pruned(reading.columns), item.count)
    return groups if groups and groups.count * tuning.SUMMARY_GAIN <= item.count else None
