"""A costly function runs only at the elements that constant masks let anyone read.

A censored likelihood is a switch on its data between a density and a log CDF, and a vector costs
as much for one lane that is read as for all. One backward scan finds where each value is read.
That may err towards more elements, never fewer.
"""

from __future__ import annotations

from functools import reduce
from typing import TypeAlias

import numpy as np

from tenfold.data import ask, derive, note
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.gather import gather
from tenfold.ops.logic import And, Invert, Or, Switch, and_, or_
from tenfold.ops.special_base import Special
from tenfold.ops.views import broadcast_to, reshape
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import size

_FEWEST = 64  # elements
_PARTS, _MOST_PARTS = 16, 10  # the share that is read is rounded up to sixteenths
_MOST_WAYS, _DEEPEST = 6, 6

# Where a value is read: wherever all the fixed masks of some one way have their stated truth.
Way: TypeAlias = tuple[tuple[Variable, bool], ...]
Reading: TypeAlias = tuple[Way, ...]
_EVERYWHERE: Reading = ((),)


def _either(*ways: Way) -> Reading:
    kept: list[Way] = []
    for way in sorted(ways, key=len):
        if not any(set(wider) <= set(way) for wider in kept):
            kept.append(way)
    return tuple(kept) if len(kept) <= _MOST_WAYS else _EVERYWHERE


def _both(first: Reading, second: Reading) -> Reading:
    return _either(*(tuple(dict.fromkeys(x + y)) for x in first for y in second))


def _where(condition: Variable, truth: bool, depth: int = _DEEPEST) -> Reading:
    """Where a condition may have that truth, as far as the data tell."""
    kind = type(condition.op)
    if condition.dtype != "bool" or not condition.ndim or not depth:
        return _EVERYWHERE
    if condition.fixed:
        return (((condition, truth),),)
    if kind is Invert:
        return _where(condition._0, not truth, depth - 1)
    if kind is not And and kind is not Or:
        return _EVERYWHERE
    first, second = (_where(x, truth, depth - 1) for x in condition.args)
    return _both(first, second) if (kind is And) == truth else _either(*first, *second)


def _fits(mask: Variable, x: Variable) -> bool:
    """Whether each element of `x` meets just one of the mask."""
    pairs = zip(mask.lengths[::-1], x.lengths[::-1])
    return mask.ndim <= x.ndim and all(own in (1, other) for own, other in pairs)


def _readings(graph: Graph) -> dict[Variable, Reading]:
    found = dict.fromkeys([*graph.outputs, *graph.checks], _EVERYWHERE)
    for node in reversed(graph.nodes):
        out = node.outputs[0]
        passes = isinstance(node.op, Elementwise) and out.dtype[0] in "fb"  # integers may raise
        own = found.get(out, _EVERYWHERE) if passes else _EVERYWHERE
        for position, x in enumerate(node.inputs):
            reading = own
            if position and type(node.op) is Switch:
                reading = _both(own, _where(node.inputs[0], position == 1))
            ways = (tuple(pair for pair in way if _fits(pair[0], x)) for way in reading)
            found[x] = _either(*found.get(x, ()), *ways)
    return found


def _parts_read(mask: np.ndarray) -> int:
    return max(1, -(-_PARTS * int(np.count_nonzero(mask)) // mask.size))


def _positions(mask: np.ndarray, count: int) -> list[np.ndarray]:
    """The place of each element among those read; and their indices, repeated up to `count`."""
    places = np.maximum(np.cumsum(mask) - 1, 0).reshape(mask.shape)
    return [places, *np.unravel_index(np.resize(np.flatnonzero(mask), count), mask.shape)]


def _finding(mask: np.ndarray) -> str:
    return f"a special function is read at {np.count_nonzero(mask):,} of {mask.size:,} elements"


def _on_selected(nodes: list[Apply], reading: Reading) -> dict[Variable, Variable]:
    """The nodes have the same operands, and keep them so, since they may share their work."""
    shape, total = nodes[0].out.lengths, int(size(nodes[0].out))
    ways = (reduce(and_, [x if truth else ~x for x, truth in way]) for way in reading)
    mask = broadcast_to(reduce(or_, ways), shape)
    parts = ask(_parts_read, mask)
    if parts is None or parts > _MOST_PARTS:
        return {}
    count = -(-total * parts // _PARTS)
    layouts = [("int64", shape), *[("int64", [count])] * len(shape)]
    places, *indices = derive(_positions, [mask], layouts, count)
    note(_finding, mask)
    operands = [
        reshape(x, []) if size(x) == 1 else gather(broadcast_to(x, shape), indices)
        for x in nodes[0].inputs
    ]
    return {node.out: gather(node.op(*operands), [places]) for node in nodes}


@data_rule()
def special_only_where_read(graph: Graph) -> dict[Variable, Variable]:
    """switch(c, f(x), y), for a fixed `c` that seldom holds, computes f(x[c])."""
    groups: dict[tuple[Variable, ...], list[Apply]] = {}
    for node in graph.nodes:
        is_costly = isinstance(node.op, Special) and node.op.iterates and not node.out.fixed
        if is_costly and None not in node.out.type.shape and size(node.out) >= _FEWEST:
            groups.setdefault(tuple(node.inputs), []).append(node)
    readings = _readings(graph) if groups else {}
    changes: dict[Variable, Variable] = {}
    for nodes in groups.values():
        reading = _either(*(way for node in nodes for way in readings[node.out]))
        if reading != _EVERYWHERE:
            changes |= _on_selected(nodes, reading)
    return changes
