"""What a kernel does with each axis of a value: loop over it, or unroll it.

A kernel is a nest of loops, its *domain*, whose innermost is vectorized. Short static axes are no
loops: along them a value is a *tile* of separate scalars. A value passes between two nodes in
registers exactly when their domains are equal and they give its axes the same roles.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tenfold import tuning
from tenfold.graph.lengths import Length, Lengths, product
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.slicing import WHOLE, Slice
from tenfold.ops.views import Broadcast, Reshape, SpecifyShape, Transpose


class Role(NamedTuple):
    """The number of the loop that runs along an axis, or None; and its scalars in one turn."""

    loop: int | None
    scalars: int = 1

    @property
    def is_looped(self) -> bool:
        return self.loop is not None


Roles = tuple[Role, ...]
UNIT = Role(None)
SQUARE = Role(0), Role(1)  # of a matrix whose rows and columns are the two loops


def unrolled(length: Length) -> Role:
    assert isinstance(length, int), "only a static axis is unrolled"
    return Role(None, length)


@lru_cache(maxsize=1024)
def tile_shape(roles: Roles) -> tuple[int, ...]:
    return tuple(role.scalars for role in roles)


def nest(lengths: Lengths, looped: Sequence[bool]) -> tuple[Lengths, Roles]:
    """The domain that loops over the chosen axes, but for those of length 1, and the roles."""
    domain: list[Length] = []
    roles = []
    for length, chosen in zip(lengths, looped, strict=True):
        if chosen and length != 1:
            roles.append(Role(len(domain)))
            domain.append(length)
        else:
            roles.append(unrolled(length))
    return tuple(domain), tuple(roles)


def aligned(operand: Variable, roles: Roles) -> Roles:
    """The roles of an operand that broadcasts against axes with these roles."""
    own = roles[len(roles) - operand.ndim :]
    return tuple([UNIT if n == 1 else role for n, role in zip(operand.lengths, own)])


def sliced(node: Apply, roles: Roles) -> Roles | None:
    """The roles of a region, if it cuts only unrolled axes, at static places."""
    result = []
    for entry, run, role in zip(node.op.spec, node.op.runs(node), roles):
        if entry == WHOLE:
            result.append(role)
        elif role.is_looped or type(run.start) is not int or run.size == 0:
            return None
        elif run.size is not None:
            if type(run.size) is not int:
                return None
            result.append(unrolled(run.size))
    return tuple(result)


def through(view: Apply, roles: Roles) -> Roles | None:
    """The roles of a view of a value in registers, or None if the view needs memory."""
    kind, before, after = type(view.op), view.inputs[0].lengths, view.outputs[0].lengths
    if kind is SpecifyShape:
        return roles
    if kind is Slice:
        return sliced(view, roles)
    if kind is Transpose:
        if any(role != UNIT and k not in view.op.order for k, role in enumerate(roles)):
            return None
        return tuple([UNIT if axis is None else roles[axis] for axis in view.op.order])
    if kind is Broadcast:
        padded = (UNIT,) * (len(after) - len(roles)) + roles
        result = [_added(n) if role == UNIT else role for role, n in zip(padded, after)]
    else:  # the others rearrange the last axes, which must come after every loop
        kept = max((axis + 1 for axis, role in enumerate(roles) if role.is_looped), default=0)
        if kind is Reshape:  # where a loop is empty, the rest may differ in size
            fits = after[:kept] == before[:kept] and product(after[kept:]) == product(before[kept:])
        else:
            fits = kept < min(len(before), len(after))
        result = [*roles[:kept], *map(_added, after[kept:])] if fits else [None]
    return None if None in result else tuple(filter(None, result))


def _added(length: Length) -> Role | None:
    short = type(length) is int and 0 < length <= tuning.LONGEST_VIEW_AXIS
    return unrolled(length) if short else None
