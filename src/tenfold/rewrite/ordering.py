"""Gathers and scatters at positions that a mask or a sort has found, which need less work."""

from __future__ import annotations

import numpy as np

from tenfold.graph.lengths import product
from tenfold.graph.nodes import Variable
from tenfold.ops.arithmetic import FloorDiv, Mod
from tenfold.ops.gather import Compress, Flatnonzero, Gather, Scatter, count_true, scatter
from tenfold.ops.shape import AxisLength, Range, iota
from tenfold.ops.sorting import Argsort, Sort
from tenfold.ops.views import Transpose, expand_dims, reshape, zeros_like
from tenfold.rewrite.folding import known_value
from tenfold.rewrite.registry import Clients, canonicalize, rewrite, specialize


def _is_read_once(positions: Variable, clients: Clients) -> bool:
    return sum(node is None or type(node.op) is not AxisLength for node in clients[positions]) == 1


@rewrite(Gather, Scatter, stage=canonicalize)
def flatten_under_mask(value: Variable) -> Variable | None:
    """A mask over several axes selects from them as one, with no division for each element."""
    first = 1 if type(value.op) is Gather else 2
    x, indices = value._0, value.args[first:]
    if len(indices) < 2 or type(indices[0].op) is not FloorDiv or type(indices[1].op) is not Mod:
        return None
    flat, width = indices[0].args
    source = flat
    while type(source.op) is FloorDiv:
        source = source._0
    if type(source.op) is not Flatnonzero or flat.fixed or indices[1].args != (flat, width):
        return None
    if width.ndim or width.as_length != x.lengths[1]:
        return None
    merged = reshape(x, [product(x.lengths[:2]), *x.lengths[2:]])
    result: Variable = value.op(merged, *value.args[1:first], flat, *indices[2:])
    return result if first == 1 else reshape(result, x.lengths)


@rewrite(Gather, stage=specialize, readers=True)
def select_without_positions(value: Variable, clients: Clients) -> Variable | None:
    """x[mask] copies what it keeps, if nothing else needs the positions."""
    x, positions = value._0, value._1
    if type(positions.op) is not Flatnonzero or x.ndim > 1 or positions.fixed:
        return None
    mask = positions._0
    if x.lengths[0] != product(mask.lengths) or not _is_read_once(positions, clients):
        return None
    result: Variable = Compress()(x, mask, count_true(mask))
    return result


def _counts_along(index: Variable, x: Variable, axis: int) -> bool:
    """Whether `index` is each element's own position on that axis of `x`."""
    if index.lengths != (x.lengths[axis], *[1] * (x.ndim - 1 - axis)):
        return False
    source = index._0 if type(index.op) is Transpose else index
    if (known := known_value(source)) is not None:
        return bool((known.ravel() == np.arange(known.size)).all())
    return type(source.op) is Range


@rewrite(Gather, stage=specialize, readers=True)
def sort_without_positions(value: Variable, clients: Clients) -> Variable | None:
    """x[argsort(x)] moves the values themselves, if nothing else needs their order."""
    order = value.args[-1]
    if type(order.op) is not Argsort or order._0 is not value._0:
        return None
    x, *own, _ = value.args
    if len(own) != x.ndim - 1 or not all(_counts_along(i, x, k) for k, i in enumerate(own)):
        return None
    return Sort()(x) if _is_read_once(order, clients) else None  # type: ignore[no-any-return]


@rewrite(Argsort, stage=canonicalize)
def ranks_by_scatter(value: Variable) -> Variable | None:
    """argsort(argsort(x)) undoes a permutation, which takes no second sort."""
    order = value._0
    if type(order.op) is not Argsort:
        return None
    own = [expand_dims(iota(n), range(1, order.ndim - k)) for k, n in enumerate(order.lengths)]
    return scatter(zeros_like(order), [*own[:-1], order], own[-1])
