"""Looking for a better form of f(x) behind the ops that only move, join or choose elements.

Any elementwise function passes through those. A search has one budget of nodes, so it is bounded.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenfold.graph.nodes import Constant, Variable, constant
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.gather import Gather
from tenfold.ops.join import Join
from tenfold.ops.logic import Switch
from tenfold.ops.slicing import Slice
from tenfold.ops.views import Broadcast, Reshape, SpecifyShape, Transpose, broadcast_to

Form = Callable[[Variable], Variable | None]

MOVING = frozenset([Transpose, Slice, Gather, Reshape, Broadcast, SpecifyShape, CheckAndRaise])
SELECTING = MOVING | {Switch, Join}
_MOST_NODES = 96
_MOST_PARTS = 16


def moved_like(moved: Variable, operand: Variable) -> Variable:
    """What `moved` does to its first operand, done to another."""
    result: Variable = moved.op(broadcast_to(operand, moved._0.lengths), *moved.args[1:])
    return result


def computed(function: Callable[[Any], Any], x: Constant) -> Variable:
    """A NumPy function of a constant."""
    with np.errstate(all="ignore"):
        return constant(function(x.data), dtype=x.dtype)


class Search:
    def __init__(self) -> None:
        self._left = _MOST_NODES

    def spent(self) -> bool:
        """Pay for one node, and say whether the budget has run out."""
        self._left -= 1
        return self._left < 0

    def behind(self, x: Variable, better: Form, plain: Form) -> Any:
        """The function of a selection, if some part has a `better` form and the rest a `plain`."""
        if type(x.op) in MOVING:
            return None if (form := better(x._0)) is None else moved_like(x, form)
        head, parts = (x.args[:1], x.args[1:]) if type(x.op) is Switch else ((), x.args)
        if len(parts) > _MOST_PARTS:
            return None
        forms = [better(part) for part in parts]
        if all(form is None for form in forms):
            return None
        forms = [plain(part) if form is None else form for form, part in zip(forms, parts)]
        if any(form is None for form in forms):
            return None
        return x.op(*head, *map(broadcast_to, forms, [part.lengths for part in parts]))
