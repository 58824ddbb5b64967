"""Batching where items keep their own paths: `vectorize_graph`, and `Blockwise`'s derivative."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenfold.control import closure
from tenfold.control.lazy import deferred
from tenfold.control.ragged import packed
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.traversal import toposort
from tenfold.ops.elementwise import cast
from tenfold.ops.sparse_parts import without_parts
from tenfold.ops.views import expand_dims, transpose
from tenfold.transform.backprop import backpropagate
from tenfold.transform.batching import batch_graph
from tenfold.transform.blockwise import Blockwise
from tenfold.transform.rules import PULLBACKS


def batch_paths(
    outputs: Sequence[Variable], replace: Mapping[Variable, Variable], depth: int
) -> list[Variable]:
    """`batch_graph`, for items that may take other branches, or have other lengths on the way.

    Branches are made lazy first, or all items would run what only some may. What depends on no
    replacement keeps its identity.
    """
    reached = closure.dependents(outputs, replace)
    edge = (x for node in toposort(outputs, replace) for x in node.inputs if x not in reached)
    keep = {*replace, *edge, *(x for x in outputs if x not in reached)}
    batched = [old for old, new in replace.items() if new.ndim > old.ndim]
    return batch_graph(packed(deferred(outputs, keep), batched, keep), replace, depth)


def _blockwise_pullback(node: Apply, cotangents: Any, wanted: Sequence[bool]) -> list[Any]:
    items, core = node.op.core(node.inputs)
    given = [None if g is None else y.type() for y, g in zip(core.outputs, cotangents)]
    wrt = [item for item, want in zip(items, wanted) if want]
    results = backpropagate(core.outputs, given, wrt, return_null=True)
    depth = node.outputs[0].ndim - core.outputs[0].ndim
    pairs = zip([*items, *core.outputs, *given], [*node.inputs, *node.outputs, *cotangents])
    replace = {
        item: expand_dims(x, range(depth + item.ndim - x.ndim)) if x.ndim > item.ndim else x
        for item, x in pairs
        if item is not None
    }
    found = {item: g for item, g in zip(wrt, results) if g is not None}
    batched = dict(zip(found, batch_paths(list(found.values()), replace, depth)))
    return [batched.get(item) for item in items]


PULLBACKS[Blockwise] = _blockwise_pullback


def vectorize_graph(outputs: Any, replace: Mapping[Variable, Variable]) -> Any:
    """`outputs`, a variable or a list, with variables replaced by ones that have more axes.

    The new axes come first, and broadcast against each other as NumPy's do. Each result is the
    old output for every item of the batch, and has the batch axes of what it depends on.
    """
    olds = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    replace = {old: _checked(old, new) for old, new in replace.items()}
    olds = without_parts(olds, replace)  # the values of a sparse matrix can have a batch
    depths = {old: new.ndim - old.ndim for old, new in replace.items()}
    depth = max(depths.values(), default=0)
    padded = {
        old: expand_dims(new, range(depth - depths[old])) if depths[old] else new
        for old, new in replace.items()
    }
    results = batch_paths(olds, padded, depth)
    if set(depths.values()) - {0, depth}:
        for node in toposort(olds, replace):
            deepest = max((depths.get(x, 0) for x in node.inputs), default=0)
            for output in node.outputs:
                depths.setdefault(output, deepest)
        results = [
            transpose(new, range(depth - depths[old], new.ndim)) if new.ndim > old.ndim else new
            for old, new in zip(olds, results)
        ]
    return results if isinstance(outputs, list | tuple) else results[0]


def _checked(old: Any, new: Any) -> Variable:
    if not (isinstance(old, Variable) and isinstance(new, Variable)):
        raise ValueError(f"vectorize_graph replaces variables by variables, not {old!r} by {new!r}")
    if new.ndim < old.ndim:
        raise ValueError(f"{old!r} has {old.ndim} axes, but its replacement has only {new.ndim}")
    if new.dtype == old.dtype:
        return new
    if not np.can_cast(new.dtype, old.dtype):
        raise TypeError(f"{old!r} is {old.dtype}, which cannot hold a replacement of {new.dtype}")
    return cast(new, old.dtype)
