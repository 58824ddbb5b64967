"""Additions by an index that is data, which need only how often it names each place.

The mask of a gradient crosses a gather as such an addition, which would cost as much as the
gradient's own.
"""

from __future__ import annotations

from tenfold import tuning
from tenfold.control.branch import choose
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import Cast, cast
from tenfold.ops.gather import Scatter
from tenfold.ops.logic import And, switch
from tenfold.ops.reduce import All, reduce
from tenfold.ops.views import Broadcast, filled
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import is_real, size
from tenfold.rewrite.registry import Clients


@data_rule(Scatter)
def scatter_by_counts(value: Variable, clients: Clients) -> Variable | None:
    """Each place gains its count times a number, or times a mask that is true throughout."""
    x, y, *indices = value.args
    y = y._0 if type(y.op) is Broadcast else y
    if not value.op.add or y.fixed or not is_real(x) or value.node.requirements:
        return None
    if not all(index.fixed for index in indices) or size(x) >= max(map(size, indices)):
        return None
    counts = value.op(filled(x.lengths, 0, "float64"), filled((), 1, "float64"), *indices)
    if not y.ndim:
        return x + cast(switch(counts > 0, counts * y, 0), x.dtype)
    if type(y.op) is not Cast or y._0.dtype != "bool" or size(y) < tuning.COUNTED_MASK:
        return None
    mask, guards = _unguarded(y._0)
    added = value.op(filled(x.lengths, 0, x.dtype), cast(mask, x.dtype), *indices)
    if not mask.fixed:
        counts = cast(counts, x.dtype)
        (added,) = choose(reduce(All, mask), [counts, mask, *indices], [counts], [added])
    for guard in guards:
        added = switch(guard, added, 0)
    return x + added


def _unguarded(mask: Variable) -> tuple[Variable, list[Variable]]:
    """A mask without its scalar conditions, which are known only after the pass, and those."""
    guards = []
    while type(mask.op) is And and not min(x.ndim for x in mask.args):
        guard, mask = sorted(mask.args, key=lambda x: x.ndim)
        guards.append(guard)
    return mask, guards
