"""The cotangent of a trace of which only the last row was read, as that row alone.

It then seeds the final state, and no step adds a row of zeros. The cost is linear in the nodes that
built the cotangent.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.traversal import toposort
from tenfold.ops.arithmetic import Add
from tenfold.ops.logic import And, Invert, Neq, Or, Switch
from tenfold.ops.slicing import GIVEN, WHOLE, SetSlice, take_slice
from tenfold.ops.views import Broadcast, Reshape, broadcast_to

_POINTWISE = (Add, Switch, Neq, And, Or, Invert)  # of which sums and their masks are made


def last_row(g: Variable, loop: Apply) -> Variable | None:
    """The row of `g` that the last step of `loop` wrote, if `g` is zero in all the others."""
    ends = [0] if loop.op.reverse else [-1, g.lengths[0] - 1]
    if loop.op.until:  # the front end cuts off the rows not reached
        cut = SetSlice(((None, GIVEN, 1), *[WHOLE] * (g.ndim - 1)), True)
        if g.op != cut or not _is_zero(g._0) or g._2.as_length != loop.outputs[-1].as_length:
            return None
        g, ends = g._1, [-1]
        if type(g.op) is Reshape and g._0.ndim == g.ndim and g._0.lengths[1:] == g.lengths[1:]:
            g = g._0
    return _row(g, ends) if _is_zero_elsewhere(g, ends) else None


def _is_zero(x: Variable) -> bool:
    x = x._0 if type(x.op) is Broadcast else x
    return isinstance(x, Constant) and not x.ndim and bool(x.data == 0)


def _writes_end(x: Variable, ends: Sequence[object]) -> bool:
    return type(x.op) is SetSlice and x.op.spec[0] in ends


def _is_zero_elsewhere(g: Variable, ends: Sequence[object]) -> bool:
    pending = [g]
    while pending:
        x = pending.pop()
        if _is_zero(x):
            continue
        if x.ndim != g.ndim or (x.lengths[0] == 1) != (g.lengths[0] == 1):
            return False
        if _writes_end(x, ends):
            pending.append(x._0)
        elif type(x.op) in (Add, Switch):
            pending += x.args[-2:]
        else:
            return False
    return True


def _row(g: Variable, ends: Sequence[object]) -> Variable:
    rows: dict[Variable, Variable] = {}
    pending, seen = [g], set()
    while pending:
        x = pending.pop()
        if x in seen:
            continue
        seen.add(x)
        if x.ndim < g.ndim:
            rows[x] = x
        elif type(x.op) in _POINTWISE or _writes_end(x, ends):
            pending += x.args[:1] if type(x.op) is SetSlice else x.args
        elif _is_zero(x):
            rows[x] = broadcast_to(x._0, x.lengths[1:])
        else:
            rows[x] = take_slice(x, ends[:1])
    for node in toposort([g], {x for one in seen for x in one.args if x not in seen} | set(rows)):
        op, (first, *others) = node.op, node.inputs
        if type(op) is not SetSlice:
            rows[node.out] = op(*(rows[x] for x in node.inputs))
        elif any(entry != WHOLE for entry in op.spec[1:]):
            rows[node.out] = SetSlice(op.spec[1:], op.add)(rows[first], *others)
        else:
            value = broadcast_to(others[0], rows[first].lengths)
            rows[node.out] = rows[first] + value if op.add and not _is_zero(rows[first]) else value
    return rows[g]
