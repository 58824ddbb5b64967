"""Rows that an index picks out, as where some observations are missing.

`f(data)[index]` is `f(data[index])`. Its gradient writes those rows into zeros and sums over all of
them, which is a sum over each index's rows, and one over those that no index names.
"""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from tenfold import tuning
from tenfold.data import ask, derive, note
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.shape import iota
from tenfold.ops.slicing import WHOLE, SetSlice, Slice
from tenfold.ops.views import broadcast_to
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.rows.axes import Along, Picked, Rows, is_plain
from tenfold.rewrite.rows.parts import over_parts, region, sharing, spares
from tenfold.rewrite.rows.reductions import Reduction, reductions

_MOST_INDEXES = 3  # each has code of its own


@data_rule()
def pick_rows(graph: Graph) -> dict[Variable, Variable]:
    """Only the rows that are read are computed, and nothing is written back among the others."""
    rows, changes = Rows(), {}
    reads: dict[int, list[Variable]] = {}
    for x in (node.outputs[0] for node in graph.nodes):
        if type(x.op) in (Gather, Slice) and not x.fixed and _index(x) is not None:
            reads.setdefault(Along(x._0, 0).count, []).append(x)
    found = list(reductions(graph)) if reads else []
    for count, picks in reads.items():
        # Slices alone cost nothing, and are often of series, whose rows overlap.
        picks = [x for x in picks if x._0.owner and _is_of_data(rows, Along(x._0, 0))]
        if any(type(x.op) is Gather for x in picks):
            family = [reduction for reduction in found if reduction.summand.count == count]
            changes.update(_picked(graph, rows, picks, family))
    return changes


def _index(x: Variable) -> Hashable | None:
    """What names the rows that `x` reads or writes, if they are fixed and whole, and among many."""
    kind = type(x.op)
    if kind not in (Gather, Scatter, Slice, SetSlice) or not all(map(is_plain, (x, *x.args))):
        return None
    given = x.args[1 + (kind in (Scatter, SetSlice)) :]
    if not x._0.ndim or (count := Along(x._0, 0).count) < tuning.FEWEST_ROWS:
        return None
    if kind in (Gather, Scatter):
        suits = len(given) == 1 and given[0].fixed and given[0].ndim == 1
        return given[0] if suits and Along(given[0], 0).count <= count else None
    first, *others = x.op.spec
    # A column vector's last axis may be dropped on the way.
    rest = (entry == WHOLE or (kind is Slice and type(entry) is int) for entry in others)
    return first if not given and type(first) is tuple and first != WHOLE and all(rest) else None


def _is_write(item: Along) -> bool:
    x = item.variable
    return not item.axis and type(x.op) in (Scatter, SetSlice) and _index(x) is not None


def _behind(rows: Rows, items: list[Along | None]) -> dict[Along, None]:
    """The region of these rows, and of the arrays into which some of it is written."""
    found = region(rows, items)
    pending = [x for x in found if _is_write(x)]
    while pending:
        more = region(rows, [Along(pending.pop().variable._0, 0)])
        pending += [x for x in more if x not in found and _is_write(x)]
        found.update(more)
    return found


def _is_of_data(rows: Rows, item: Along) -> bool:
    """Whether all that differs between rows is data, or is written by an index."""
    return all(rows.operands(x) is not None or _is_write(x) for x in _behind(rows, [item]))


class _Part(Picked):
    """The rows that one index names, or that none does."""

    def __init__(self, rows: Rows, positions: Variable, index: Hashable) -> None:
        super().__init__(rows, positions)
        self.index = index

    def __call__(self, item: Along) -> Variable:
        writes, pending = [], [item]
        while pending:  # the array that is written into comes before the write
            for x in region(self.rows, [pending.pop()]):
                if x not in self.values and _is_write(x) and x not in writes:
                    writes.append(x)
                    pending.append(Along(x.variable._0, 0))
        for x in reversed(writes):
            self.values.setdefault(x, self._written(x))
        return super().__call__(item)

    def _written(self, item: Along) -> Variable:
        x, base = item.variable, super().__call__(Along(item.variable._0, 0))
        if _index(x) != self.index:
            return base
        return base + x._1 if x.op.add else broadcast_to(x._1, base.lengths)


def _picked(
    graph: Graph, rows: Rows, picks: list[Variable], family: list[Reduction]
) -> dict[Variable, Variable]:
    read = _behind(rows, [Along(x._0, 0) for x in picks])
    family = [r for r in family if all(_is_of_data(rows, x) for x in r.operands if x)]
    items = _behind(rows, [x for reduction in family for x in reduction.operands]) | read
    writes = [x for x in items if _is_write(x)]
    indexes = list(dict.fromkeys(map(_index, [*picks, *(x.variable for x in writes)])))
    if len(indexes) > _MOST_INDEXES:
        return {}
    count = Along(picks[0]._0, 0).count
    positions = [x if isinstance(x, Variable) else Slice((x,))(iota(count)) for x in indexes]  # type: ignore[arg-type]
    if not ask(are_apart, iota(count), *positions):
        return {}
    parts = {index: _Part(rows, x, index) for index, x in zip(indexes, positions)}
    changes = {}
    for x in picks:
        value = parts[_index(x)](Along(x._0, 0))
        changes[x] = Slice((WHOLE, *x.op.spec[1:]))(value) if type(x.op) is Slice else value
    if left := count - sum(part.count for part in parts.values()):
        (others,) = derive(unnamed, positions, [("int64", [left])], count)
        parts[None] = _Part(rows, others, None)
    changes.update(over_parts(sharing(rows, family, [*read, *writes]), list(parts.values())))
    if not spares(graph, changes, read):
        return {}
    note(f"of {count:,} rows, those that an index names are computed apart")
    return changes


def are_apart(rows: np.ndarray, *indexes: np.ndarray) -> bool:
    """Whether all are in range, and no row is named twice."""
    named = np.concatenate(indexes)
    if named.min() < -len(rows) or named.max() >= len(rows):
        return False
    return len(unnamed(named, len(rows))) + len(named) == len(rows)


def unnamed(*operands: np.ndarray | int) -> np.ndarray:
    """The rows that none of the indexes names. Their number in all comes last."""
    left = np.ones(operands[-1], bool)
    for index in operands[:-1]:
        left[index] = False
    return np.flatnonzero(left)
