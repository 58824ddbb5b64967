"""A parameter that many draws share is prepared once, and never written out for each."""

from __future__ import annotations

from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.accumulate import Cumprod, Cumsum
from tenfold.ops.random import Draw
from tenfold.ops.views import Broadcast, broadcast_to
from tenfold.rewrite.broadcasting import padded
from tenfold.rewrite.registry import Results, canonicalize, rewrite


def _before_stretching(x: Variable, kept: int | None) -> Variable:
    """What `x` is a broadcast of, stretched along the axis `kept` alone; or else `x`."""
    if type(x.op) is not Broadcast:
        return x
    inner = padded(x._0, x.ndim)
    lengths = tuple(x.lengths[k] if k == kept else n for k, n in enumerate(inner.lengths))
    if lengths == x.lengths:
        return x
    return inner if lengths == inner.lengths else broadcast_to(inner, lengths)


@rewrite(Cumsum, Cumprod, stage=canonicalize)
def accumulate_before_broadcast(value: Variable) -> Variable | None:
    """Equal rows have equal running sums."""
    rows = _before_stretching(value._0, value.op.axis)
    return None if rows is value._0 else value.op(rows)  # type: ignore[no-any-return]


@rewrite(Draw, stage=canonicalize)
def strip_broadcast_parameters(node: Apply) -> Results:
    """Parameters are broadcast to the lengths of the draws anyway."""
    parameters, lengths = node.op.split(node.inputs)
    pairs = zip(parameters, node.op.sampler.kinds)
    bare = [_before_stretching(x, x.ndim - 1 if kind.isupper() else None) for x, kind in pairs]
    if all(new is old for new, old in zip(bare, parameters)):
        return None
    return node.op(node.inputs[0], *bare, *lengths)  # type: ignore[no-any-return]
