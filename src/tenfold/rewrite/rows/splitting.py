"""Rows that data sends down different sides of a switch, such as censored and exact readings.

Within each part the mask is the same for all rows, so the side not taken goes, and what is left may
then be merged.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from tenfold import tuning
from tenfold.data import ask, derive, note
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.ops.logic import Invert, Switch
from tenfold.ops.views import Transpose
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.rows.axes import Along, Picked, Rows
from tenfold.rewrite.rows.columns import Columns, Reading
from tenfold.rewrite.rows.costs import calls
from tenfold.rewrite.rows.parts import by_count, over_parts, region, sharing, spares
from tenfold.rewrite.rows.reductions import reductions

_MOST_MASKS, _MOST_PARTS = 4, 4  # each part has code of its own


@data_rule()
def split_rows(graph: Graph) -> dict[Variable, Variable]:
    """A fold of switch(data, a, b) is one of `a` over some rows and one of `b` over the others."""
    columns, changes = Columns(), {}
    rows = columns.rows
    for family in by_count(reductions(graph)):
        items = region(rows, (x for reduction in family for x in reduction.operands))
        masks = {x: mask for x in items if (mask := _sparing_mask(rows, x)) is not None}
        readings = [reading for x in masks if (reading := columns.reading(x))]
        if not masks or len(readings) < len(masks):
            continue
        keys = columns.pruned(reduce(Reading.joined, readings).columns)
        groups = columns.groups(keys, family[0].summand.count)
        if groups and groups.count * tuning.SUMMARY_GAIN <= family[0].summand.count:
            continue  # merging does better
        subjects = list(dict.fromkeys(masks.values()))[:_MOST_MASKS]
        sizes = ask(part_sizes, *subjects)
        if sizes is None or not 1 < len(sizes) <= _MOST_PARTS:
            continue
        positions = derive(part_rows, subjects, [("int64", [size]) for size in sizes])
        family = sharing(rows, family, masks)
        split = over_parts(family, [Picked(rows, part) for part in positions])
        if spares(graph, split, masks):
            parts = " and ".join(f"{size:,}" for size in sizes)
            note(f"{sum(sizes):,} rows are summed in parts of {parts}")
            changes.update(split)
    return changes


def _sparing_mask(rows: Rows, item: Along) -> Variable | None:
    """The condition of a switch, if it is data and one side has costly work of its own."""
    if type(item.variable.op) is not Switch or not item.variable._0.fixed:
        return None
    mask, *sides = rows.operands(item) or [None]
    if mask is None or mask.width != 1:
        return None
    a, b = (region(rows, [side]).keys() for side in sides)
    if max(sum(map(calls, own)) for own in (a - b, b - a)) < tuning.COSTLY_CALLS:
        return None
    x = mask.variable
    while type(x.op) in (Transpose, Invert):
        x = x._0
    return x


def _kinds(masks: tuple[np.ndarray, ...]) -> np.ndarray:
    return reduce(np.add, (mask.ravel().astype(np.uint8) << k for k, mask in enumerate(masks)))


def part_sizes(*masks: np.ndarray) -> tuple[int, ...]:
    return tuple(int(size) for size in np.bincount(_kinds(masks)) if size)


def part_rows(*masks: np.ndarray) -> list[np.ndarray]:
    kinds = _kinds(masks)
    return [np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds))]
