"""How a node runs inside a kernel: which axes are loops, and which are unrolled.

A kernel is a nest of loops, its *domain*, whose innermost is vectorized. Short static axes are no
loops: along them a value is a *tile* of separate scalars. Each axis of a value has a *role*, which
is the number of its loop, or `~length` if it is unrolled. A value passes between two nodes in
registers exactly when their domains are equal and they give its axes the same roles.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, prod
from typing import Any, NamedTuple

from tenfold.graph.lengths import Length, Lengths, product
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.accumulate import Accumulate
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.core import CoreOp, Matmul
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.gather import Gather, Scatter, selected
from tenfold.ops.join import Join
from tenfold.ops.reduce import Reduce
from tenfold.ops.shape import AxisLength, Range
from tenfold.ops.slicing import WHOLE, SetSlice, Slice
from tenfold.ops.views import Broadcast, Reshape, SpecifyShape, Transpose

Roles = tuple[int, ...]
UNIT = ~1

_SHORT = 8  # the longest axis that is unrolled beside a loop
_MEDIUM, _LONG = 15, 64  # up to the first is unrolled too, beside an axis of at least the second
_TILE = 36  # the most scalars in such a tile
_ROW = 32  # the longest row of a matrix that a product with a vector unrolls


class Space(NamedTuple):
    """One node's part in a kernel.

    Attributes:
        roles: For the axes that the node runs over.
        operands: The roles at which it reads each operand. None is any place in memory.
        results: The roles of each output, or None where it is complete only after the kernel.
    """

    domain: Lengths
    roles: Roles
    operands: Sequence[Roles | None]
    results: Sequence[Roles] | None


def tile_shape(roles: Roles) -> tuple[int, ...]:
    return tuple([1 if role >= 0 else ~role for role in roles])


def _roles(lengths: Lengths, looped: Callable[[int], bool]) -> tuple[Lengths, Roles]:
    domain: list[Length] = []
    roles = []
    for axis, length in enumerate(lengths):
        if length != 1 and looped(axis):
            roles.append(len(domain))
            domain.append(length)
        else:
            roles.append(~length)  # type: ignore[operator]  # only static axes are unrolled
    return tuple(domain), tuple(roles)


def _aligned(operand: Variable, roles: Roles) -> Roles:
    """The roles of an operand that broadcasts against axes with these roles."""
    lengths = operand.lengths
    if not lengths:
        return ()
    return tuple([UNIT if n == 1 else r for n, r in zip(lengths, roles[-len(lengths) :])])


class Spaces:
    """Gives nodes their spaces. Values of at most `small` elements get no loop at all."""

    def __init__(self, small: int) -> None:
        self.small = small
        self._splits: dict[Lengths, tuple[Lengths, Roles]] = {}
        self._rules: dict[type, Any] = {}

    def split(self, lengths: Lengths) -> tuple[Lengths, Roles]:
        """The domain and roles for an array of these lengths."""
        if lengths not in self._splits:
            most = _MEDIUM if any(type(n) is not int or n >= _LONG for n in lengths) else _SHORT
            short = {k: n for k, n in enumerate(lengths) if type(n) is int and 0 < n <= most}
            if len(short) == len(lengths):
                longest = max(short.values(), default=1)
                tiny = prod(short.values()) <= self.small and (longest <= 6 or self.small > 16)
                if not tiny:
                    del short[max(short, key=lambda k: (short[k], k))]
            while len(short) < len(lengths) and prod(short.values()) > _TILE:
                del short[max(short, key=lambda k: (short[k], k))]
            self._splits[lengths] = _roles(lengths, lambda axis: axis not in short)
        return self._splits[lengths]

    def of(self, node: Apply) -> Space | None:
        """The node's space, or None if it cannot be part of a kernel."""
        kind = type(node.op)
        if kind not in self._rules:
            self._rules[kind] = next(
                (_RULES[base] for base in kind.__mro__ if base in _RULES), None
            )
        rule = self._rules[kind]
        return rule(self, node) if rule else None

    def _elementwise(self, node: Apply) -> Space:
        domain, roles = self.split(node.outputs[0].lengths)
        return Space(domain, roles, [_aligned(x, roles) for x in node.op.operands(node)], [roles])

    def _reduce(self, node: Apply) -> Space:
        domain, roles = self.split(node.inputs[0].lengths)
        kept = tuple([role for axis, role in enumerate(roles) if axis not in node.op.axes])
        whole = all(roles[axis] < 0 for axis in node.op.axes)
        return Space(domain, roles, [roles], [kept] if whole else None)

    def _along_short_axis(self, node: Apply) -> Space | None:
        axis, (domain, roles) = node.op.axis, self.split(node.outputs[0].lengths)
        lengths = [x.lengths[axis] for x in node.inputs]
        if roles[axis] >= 0 or not all(type(n) is int and n for n in lengths):
            return None
        operands = [(*roles[:axis], ~n, *roles[axis + 1 :]) for n in lengths]  # type: ignore[operator]
        return Space(domain, roles, operands, [roles])

    def _gather(self, node: Apply) -> Space:
        (source, *indices), output = node.inputs, node.outputs[0]
        domain, roles = self.split(output.lengths)
        leading = roles[: output.ndim - source.ndim + len(indices)]
        read = None if domain else self._in_registers(source, indices)
        return Space(domain, roles, [read, *(_aligned(x, leading) for x in indices)], [roles])

    def _in_registers(self, x: Variable, indices: Sequence[Variable]) -> Roles | None:
        domain, roles = self.split(x.lengths)
        return None if domain or not all(isinstance(i, Constant) for i in indices) else roles

    def _scatter(self, node: Apply) -> Space:
        base, y, *indices = node.inputs
        lengths = selected(base, indices, [])
        count = len(lengths) - base.ndim + len(indices)
        domain, roles = self.split(lengths)
        if domain and not node.op.add:  # the last write stands, so indices run in C order
            looped = [axis < count or role >= 0 for axis, role in enumerate(roles)]
            domain, roles = _roles(lengths, looped.__getitem__)
        read = None if domain else self._in_registers(base, indices)
        operands = [read, _aligned(y, roles), *(_aligned(x, roles[:count]) for x in indices)]
        return Space(domain, roles, operands, None if read is None else [read])

    def _set_slice(self, node: Apply) -> Space:
        base, y = node.inputs[:2]
        domain, whole = self.split(base.lengths)
        roles = _sliced(node, whole)
        if roles is not None:
            return Space(domain, roles, [whole, _aligned(y, roles)], [whole])
        domain, roles = self.split(tuple(r.size for r in node.op.runs(node) if r.size is not None))
        return Space(domain, roles, [None, _aligned(y, roles)], None)

    def _matmul(self, node: Apply) -> Space | None:
        (a, b), (*batch, m, n) = node.inputs, node.outputs[0].lengths
        k = a.lengths[-1] if type(a.lengths[-1]) is int else b.lengths[-2]
        lengths = (*batch, m, k, n)
        low, middle, high = sorted(x if type(x) is int and x else inf for x in (m, k, n))
        splits = [self.split(x.lengths) for x in (a, b, node.outputs[0])]
        if high <= _SHORT and all(role < 0 for _, roles in splits for role in roles[-2:]):
            looped = [r >= 0 for r in max(splits, key=lambda s: (len(s[0]), len(s[1])))[1][:-2]]
            looped = [True] * (len(batch) - len(looped)) + looped
            looped = [
                *(on or splits[2][1][k] >= 0 for k, on in enumerate(looped)),
                False,
                False,
                False,
            ]
        elif all(x == 1 for x in batch) and (
            middle <= _SHORT or (low == 1 and middle <= _ROW <= high)
        ):
            sizes = [x if type(x) is int and x else inf for x in lengths]
            longest = max(range(len(sizes)), key=lambda axis: (sizes[axis], axis))
            looped = [axis == longest for axis in range(len(sizes))]
        elif a.dtype[0] == "f" and middle > 1:
            return None
        else:
            looped = [role >= 0 for role in self.split(lengths)[1]]
        domain, roles = _roles(lengths, looped.__getitem__)
        *outer, rows, inner, columns = roles
        operands = [_aligned(a, (*outer, rows, inner)), _aligned(b, (*outer, inner, columns))]
        return Space(domain, roles, operands, [(*outer, rows, columns)] if inner < 0 else None)

    def _core(self, node: Apply) -> Space | None:
        if node.op.unrolled is None:
            return None
        ranks = [len(names) for side in node.op.core_axes for names in side]
        values = [*node.inputs, *node.outputs]
        cores = [x.lengths[x.ndim - rank :] for x, rank in zip(values, ranks)]
        if not all(type(n) is int and 0 < n <= _SHORT for core in cores for n in core):
            return None
        batch = node.outputs[0].lengths[: node.op.batch_rank(node)]
        domain, roles = self.split((*batch, *max(cores, key=prod)))  # type: ignore[arg-type]
        if any(role >= 0 for role in roles[len(batch) :]):
            return None
        roles = roles[: len(batch)]
        each = [_aligned(x, (*roles, *(~n for n in core))) for x, core in zip(values, cores)]  # type: ignore[operator]
        return Space(domain, roles, each[: len(node.inputs)], each[len(node.inputs) :])


_RULES: dict[type, Any] = {
    **dict.fromkeys((Elementwise, Range, AxisLength, CheckAndRaise), Spaces._elementwise),
    **dict.fromkeys((Join, Accumulate), Spaces._along_short_axis),
    Reduce: Spaces._reduce,
    Gather: Spaces._gather,
    Scatter: Spaces._scatter,
    SetSlice: Spaces._set_slice,
    Matmul: Spaces._matmul,
    CoreOp: Spaces._core,
}


def _sliced(node: Apply, roles: Roles) -> Roles | None:
    """The roles of a region that cuts only unrolled axes, at static places."""
    result = []
    for entry, run, role in zip(node.op.spec, node.op.runs(node), roles):
        if entry == WHOLE:
            result.append(role)
        elif role >= 0 or type(run.start) is not int or run.size == 0:
            return None
        elif run.size is not None:
            if type(run.size) is not int:
                return None
            result.append(~run.size)
    return tuple(result)


def through(view: Apply, roles: Roles) -> Roles | None:
    """The roles of a view of a value in registers, or None if the view needs memory."""
    kind, lengths = type(view.op), view.outputs[0].lengths
    if kind is Transpose:
        if any(role != UNIT and k not in view.op.order for k, role in enumerate(roles)):
            return None
        return tuple([UNIT if axis is None else roles[axis] for axis in view.op.order])
    if kind is Slice:
        return _sliced(view, roles)
    if kind is SpecifyShape:
        return roles
    if kind is Broadcast:
        kept = [r if r != UNIT else None for r in (UNIT,) * (len(lengths) - len(roles)) + roles]
    else:  # the view rearranges the last axes, or for a reshape all after the last loop
        looped = max((axis + 1 for axis, role in enumerate(roles) if role >= 0), default=0)
        before = view.inputs[0].lengths
        if kind is Reshape and (
            lengths[:looped] != before[:looped]
            or product(lengths[looped:]) != product(before[looped:])  # where a loop is empty
        ):
            return None
        if kind is not Reshape and looped > min(len(roles), len(lengths)) - 1:
            return None
        kept = [*roles[:looped], *[None] * (len(lengths) - looped)]
    if any(r is None and not (type(n) is int and 0 < n <= 64) for r, n in zip(kept, lengths)):
        return None
    return tuple([~n if r is None else r for r, n in zip(kept, lengths)])  # type: ignore[operator]
