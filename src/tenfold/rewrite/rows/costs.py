"""A rough measure of the work that one row of a value takes, in calls to `exp` or its like."""

from __future__ import annotations

from tenfold import tuning
from tenfold.ops.absorbing import AbsorbingMul
from tenfold.ops.arithmetic import Sqrt
from tenfold.ops.elementwise import Floating
from tenfold.ops.exponential import Pow
from tenfold.ops.softmax import Normalizing
from tenfold.ops.special_base import Special
from tenfold.rewrite.rows.axes import Along, Rows


class Costs:
    """Tells which values are worth computing on fewer rows, though that takes a loop of its own."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._calls: dict[Along, frozenset[Along]] = {}  # those behind each cheap value
        self._costly: set[Along] = set()

    def is_costly(self, item: Along) -> bool:
        for x in self.rows.walk(item, self._calls, lambda x: x.variable.fixed):
            sources = [] if x.variable.fixed else self.rows.sources(x)
            behind = frozenset([x] if calls(x) else []).union(*(self._calls[y] for y in sources))
            if sum(map(calls, behind)) >= tuning.COSTLY_CALLS or self._costly.intersection(sources):
                self._costly.add(x)
                behind = frozenset()
            self._calls[x] = behind
        return item in self._costly


def calls(item: Along) -> int:
    op = item.variable.op
    if item.variable.fixed or type(op) in (Sqrt, AbsorbingMul):
        return 0
    if isinstance(op, Special | Normalizing):
        return tuning.COSTLY_CALLS
    return int(isinstance(op, Floating | Pow))
