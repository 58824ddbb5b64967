"""Reductions done again over parts of their rows, each computed from its own rows of the data."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.rewrite.rows.axes import Along, Picked, Rows
from tenfold.rewrite.rows.reductions import Reduction


def by_count(found: Iterable[Reduction]) -> list[list[Reduction]]:
    """Reductions over equally many rows, together."""
    families: dict[int, list[Reduction]] = {}
    for reduction in found:
        families.setdefault(reduction.summand.count, []).append(reduction)
    return list(families.values())


def region(rows: Rows, items: Iterable[Along | None]) -> dict[Along, None]:
    """All the rows behind these that a call computes, sources first."""
    found: dict[Along, None] = {}
    for item in filter(None, items):
        walk = rows.walk(item, found, lambda x: x.variable.fixed)
        found.update((x, None) for x in walk if not x.variable.fixed)
    return found


def sharing(rows: Rows, family: Sequence[Reduction], items: Collection[Along]) -> list[Reduction]:
    """The reductions that compute any of `items`, or anything that those ones compute."""
    regions = [region(rows, reduction.operands) for reduction in family]
    shared = {x for own in regions if not own.keys().isdisjoint(items) for x in own}
    return [reduction for reduction, own in zip(family, regions) if not shared.isdisjoint(own)]


def over_parts(family: Sequence[Reduction], parts: Sequence[Picked]) -> dict[Variable, Variable]:
    """Each reduction as the fold of those over the parts, which hold each row once."""
    changes = {}
    for reduction in family:
        total = reduction.over(parts[0])
        for part in parts[1:]:
            total = reduction.over(part, onto=total)
        changes[reduction.node.out] = total
    return changes


def spares(graph: Graph, changes: Mapping[Variable, Variable], items: Iterable[Along]) -> bool:
    """Whether none of `items` is computed after the changes. If one is, they add to the work."""
    spared, seen = {item.variable for item in items}, set()
    stack = [*graph.checks, *graph.outputs]
    while stack:
        if (x := stack.pop()) not in seen and not x.fixed:
            if x in spared and x not in changes:
                return False
            seen.add(x)
            stack += [changes[x]] if x in changes else x.args
    return True
