"""Additions of one number by an index that is data. No call then needs to read the index."""

from __future__ import annotations

from tenfold.graph.nodes import Variable
from tenfold.ops.gather import Scatter
from tenfold.ops.logic import switch
from tenfold.ops.views import Broadcast, filled
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import is_real, size
from tenfold.rewrite.registry import Clients


@data_rule(Scatter)
def scatter_by_counts(value: Variable, clients: Clients) -> Variable | None:
    """Each place gains the number times its count. A gradient's masks cross a gather this way."""
    x, y, *indices = value.args
    y = y._0 if type(y.op) is Broadcast else y
    if not value.op.add or y.ndim or y.fixed or not is_real(x) or value.node.requirements:
        return None
    if not all(index.fixed for index in indices) or size(x) >= max(map(size, indices)):
        return None
    counts = value.op(filled(x.lengths, 0, "float64"), filled((), 1, "float64"), *indices)
    return x + switch(counts > 0, counts * y, 0)
