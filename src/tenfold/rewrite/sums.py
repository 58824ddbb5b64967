"""Rules over a whole chain of additions.

Each fires at the end of a chain and walks back through the links that nothing else reads, so a
chain of any length is flattened once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenfold.graph.lengths import product
from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import Add, Mul, Neg, Sub
from tenfold.ops.gather import Scatter, scatter
from tenfold.ops.join import join, stack
from tenfold.ops.reduce import Sum
from tenfold.ops.slicing import WHOLE, SetSlice, Slice
from tenfold.ops.views import broadcast_to, expand_dims, filled
from tenfold.rewrite.broadcasting import padded, repeated
from tenfold.rewrite.exactness import ANYWHERE, shown
from tenfold.rewrite.folding import as_constant
from tenfold.rewrite.indexing import static_runs
from tenfold.rewrite.patterns import is_real, number, only_result, spanned
from tenfold.rewrite.registry import Clients, canonicalize, rewrite, specialize
from tenfold.rewrite.stacking import likeness, stacked
from tenfold.rewrite.updates import beneath

_FEWEST_LIKE_TERMS = 8
_LINKS = (Add, Sub)


class Term(NamedTuple):
    variable: Variable
    negative: bool


def terms_of(value: Variable, clients: Clients) -> list[Term]:
    """The terms of the chain that ends in `value`, in their written order."""
    terms, stack = [], [Term(value, False)]
    while stack:
        x, negative = term = stack.pop()
        kind = type(x.op)
        if kind not in (Add, Sub, Neg) or (x is not value and len(clients[x]) > 1):
            terms.append(term)
        elif kind is Neg:
            stack.append(Term(x._0, not negative))
        elif x.fixed or (x.type.shape != value.type.shape):  # computed apart, and more cheaply
            terms.append(term)
        else:
            stack += Term(x._1, negative != (kind is Sub)), Term(x._0, negative)
    return terms


def total_of(terms: Iterable[Term]) -> Variable:
    (total, negative), *rest = terms
    total = -total if negative else total
    for x, negative in rest:
        total = total - x if negative else total + x
    return total


def _is_inner_link(value: Variable, clients: Clients) -> bool:
    result = only_result(value, clients)
    if result is not None and type(result.op) is Neg:
        result = only_result(result, clients)
    return result is not None and type(result.op) in _LINKS and result.type == value.type


def _adds(x: Variable) -> bool:
    """Whether `x` is its first operand with something added to a region."""
    if type(x.op) is SetSlice:
        return x.op.add or number(beneath(x._0, x.op.spec)) == 0
    return type(x.op) is Scatter and x.op.add


@rewrite(Add, Sub, SetSlice, Scatter, stage=canonicalize, readers=True)
def merge_updates(value: Variable, clients: Clients) -> Variable | None:
    """A sum of updates of zeros is one chain of updates, or a join where they tile an axis."""
    if not value.ndim or not is_real(value) or _is_inner_link(value, clients):
        return None
    result = only_result(value, clients)
    if result is not None and _adds(result) and result._0 is value:
        return None
    dense, updates, stack = [], [], terms_of(value, clients)[::-1]
    zeros = 0
    while stack:
        x, negative = term = stack.pop()
        if _adds(x) and x.type == value.type and (x is value or len(clients[x]) == 1):
            updates.append(term)
            base = x._0
            inner = terms_of(base, clients) if len(clients[base]) == 1 else [Term(base, False)]
            stack += (Term(y, negative != flips) for y, flips in reversed(inner))
        elif number(x) == 0:
            zeros += 1
        else:
            dense.append(term)
    if (not zeros and len(updates) < _FEWEST_LIKE_TERMS) or not updates:
        return None
    if len(updates) == 1 and not dense:
        return None
    tiled, updates = _tiled(value, updates, bool(dense))
    dense += [] if tiled is None else [Term(tiled, False)]
    total = broadcast_to(total_of(dense) if dense else literal(0, value.dtype), value.lengths)
    total, updates = _scattered(total, updates)
    for x, negative in reversed(updates):
        op = x.op if x.op.add else SetSlice(x.op.spec, True)
        total = op(total, -x._1 if negative else x._1, *x.args[2:])
    return total


def _added(updates: Sequence[Term]) -> Variable:
    """What static updates of one region add to it, at the region's shape."""
    runs = static_runs(updates[0].variable) or ()
    total = total_of(Term(x._1, negative) for x, negative in updates)
    return broadcast_to(total, [run.size for run in runs if run.size is not None])


def _tiled(value: Variable, updates: list[Term], dense: bool) -> tuple[Variable | None, list[Term]]:
    """The join of as many updates as lie apart along one axis, and the other updates."""
    regions: dict[int, dict[Any, list[Term]]] = defaultdict(lambda: defaultdict(list))
    for term in updates:
        x = term.variable
        if type(x.op) is SetSlice and (runs := static_runs(x)):
            axes = [axis for axis, entry in enumerate(x.op.spec) if entry != WHOLE]
            if len(axes) == 1 and runs[axes[0]].step == 1 and runs[axes[0]].size != 0:
                start, _, size = runs[axes[0]]
                regions[axes[0]][start + (size or 1), start, size is None].append(term)
    if not regions:
        return None, updates
    axis = max(regions, key=lambda axis: len(regions[axis]))
    chosen, end, gaps = [], 0, 0
    for stop, start, drops in sorted(regions[axis]):
        if start >= end:
            chosen.append((stop, start, drops))
            end, gaps = stop, gaps + (start > end)
    length: Any = value.lengths[axis]
    sparse = 2 * sum(stop - start for stop, start, _ in chosen) < length
    if len(chosen) < 2 or gaps > 2 + len(chosen) // 4 or (dense and sparse):
        return None, updates

    def gap(size: int) -> list[Variable]:
        lengths = (*value.lengths[:axis], size, *value.lengths[axis + 1 :])
        return [filled(lengths, 0, value.dtype)] if size else []

    parts, end = [], 0
    for key in chosen:
        stop, start, drops = key
        piece = _added(regions[axis][key])
        parts += [*gap(start - end), expand_dims(piece, [axis]) if drops else piece]
        end = stop
    used = {term.variable for key in chosen for term in regions[axis][key]}
    return join(parts + gap(length - end), axis), [t for t in updates if t.variable not in used]


def _scattered(total: Variable, updates: list[Term]) -> tuple[Variable, list[Term]]:
    """`total` with many updates of single elements added by one scatter, and the other updates."""
    single = [
        term
        for term in updates
        if type(term.variable.op) is SetSlice
        and static_runs(term.variable)
        and all(isinstance(entry, int) for entry in term.variable.op.spec)
    ]
    if len(single) < _FEWEST_LIKE_TERMS:
        return total, updates
    positions = np.array([x.op.spec for x, _ in single], "int64").T
    values = stack([_added([term]) for term in single])
    total = scatter(total, [as_constant(column) for column in positions], values, add=True)
    used = set(single)
    return total, [term for term in updates if term not in used]


@rewrite(Add, Sub, stage=canonicalize, readers=True)
def sum_like_terms(value: Variable, clients: Clients) -> Variable | None:
    """f(x[0]) + f(x[1]) + ... is sum(f(x))."""
    if value.ndim or not is_real(value) or _is_inner_link(value, clients):
        return None
    terms = terms_of(value, clients)
    if len(terms) < _FEWEST_LIKE_TERMS or shown(value, clients) & ANYWHERE:
        return None
    groups: dict[Any, list[Term]] = defaultdict(list)
    for term in terms:
        groups[term.negative, likeness(term.variable)].append(term)
    merged = []
    for (negative, _), group in groups.items():
        if len(group) < _FEWEST_LIKE_TERMS:
            merged += group
            continue
        items, start = _ascending([x for x, _ in group]), 0
        for count, whole in stacked(items):
            run = items[start : start + count] if whole is None else [Sum((0,))(whole)]
            merged += [Term(x, negative) for x in run]
            start += count
    return total_of(merged) if len(merged) < len(terms) else None


def _ascending(items: list[Variable]) -> list[Variable]:
    """Backpropagation meets x[0], x[1], ... last to first, which would read `x` backwards."""
    for first, last in zip((items[0], *items[0].args), (items[-1], *items[-1].args)):
        if type(first.op) is Slice and type(last.op) is Slice:
            steps = [
                b - a for a, b in zip(first.op.spec, last.op.spec) if type(a) is type(b) is int
            ]
            return items[::-1] if sum(steps) < 0 else items
    return items


def _by_cost(terms: Iterable[Term]) -> dict[tuple[bool, int], list[Term]]:
    """Terms grouped by whether they are fixed, and by the axes along which they vary."""
    groups: dict[tuple[bool, int], list[Term]] = defaultdict(list)
    for term in terms:
        groups[term.variable.fixed, spanned(term.variable)].append(term)
    return groups


@rewrite(Add, Sub, stage=specialize, readers=True)
def group_terms(value: Variable, clients: Clients) -> Variable | None:
    """Terms that are fixed, or smaller than the result, are added to each other first."""
    if value.fixed or not is_real(value) or _is_inner_link(value, clients):
        return None
    terms, full = terms_of(value, clients), spanned(value)
    if len(terms) < 3 or shown(value, clients) & (~0 if value.ndim else ANYWHERE):
        return None
    groups = _by_cost(terms)
    varying = groups.pop((False, full), [])
    cheap = _nested(groups, full)
    return total_of(varying + cheap) if len(varying) + len(cheap) < len(terms) else None


def _nested(groups: dict[tuple[bool, int], list[Term]], full: int) -> list[Term]:
    """One term for each group, with each small group inside one that covers it, if any does."""
    totals: dict[tuple[bool, int], Variable] = {}
    for key in sorted(groups, key=lambda key: (-key[1].bit_count(), key)):
        fixed, axes = key
        hosts = [k for k in totals if k[1] | axes == k[1] and (fixed if k[0] else k[1] != full)]
        if hosts:
            totals[hosts[-1]] = total_of([Term(totals[hosts[-1]], False), *groups[key]])
        else:
            totals[key] = total_of(groups[key])
    return [Term(total, False) for total in totals.values()]


@rewrite(Sum, stage=specialize, readers=True)
def split_sum(value: Variable, clients: Clients) -> Variable | None:
    """Terms that are fixed, or the same all along an axis, are summed apart."""
    x = value._0
    if type(x.op) not in _LINKS or len(clients[x]) > 1 or x.fixed or not is_real(x):
        return None
    terms, full = terms_of(x, clients), spanned(x)
    groups = _by_cost(terms)
    varying = groups.pop((False, full), [])
    if not groups or not varying or shown(value, clients) & ANYWHERE:
        return None
    if len(terms) == 2 and type(varying[0].variable.op) is not Mul:
        return None  # a residual, whose terms are best cancelled one by one
    totals = [Term(value.op(total_of(varying)), False)]
    for cheap, _ in _nested(groups, full):
        cheap = padded(cheap, x.ndim)
        count = product(x.lengths[axis] for axis in value.op.axes if cheap.type.shape[axis] == 1)
        totals.append(Term(repeated(value.op(cheap), count), False))
    return total_of(totals)
