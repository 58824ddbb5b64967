"""Seeing through chains of single-element updates, such as a Python loop of `set_subtensor` makes.

The links of a chain share one record of where each position was first written, so a question about
any link costs constant time, however long the chain is.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from tenfold.graph.nodes import Variable
from tenfold.ops.slicing import WHOLE, SetSlice, Spec


@dataclass
class _Chain:
    base: Variable
    axes: tuple[int, ...]
    length: int = 0
    first_write: dict[Spec, int] = field(default_factory=dict)


_LINKS: WeakKeyDictionary[Variable, tuple[_Chain, int]] = WeakKeyDictionary()


def _indexed_axes(spec: Spec) -> tuple[int, ...]:
    """The axes with an index counted from the start, if all the others are whole."""
    axes = tuple(axis for axis, entry in enumerate(spec) if entry != WHOLE)
    return axes if all(isinstance(k := spec[axis], int) and k >= 0 for axis in axes) else ()


def beneath(x: Variable, spec: Spec) -> Variable:
    """`x`, or the array that its chain of updates began with, if none of them wrote to `spec`."""
    axes, unseen, link = _indexed_axes(spec), [], x
    while axes and link not in _LINKS and type(link.op) is SetSlice:
        if _indexed_axes(link.op.spec) != axes:
            break
        unseen.append(link)
        link = link._0
    for link in reversed(unseen):
        chain, place = _LINKS.get(link._0, (None, 0))
        if chain is None or chain.axes != axes or chain.length != place:
            chain = _Chain(link._0, axes)
        chain.length += 1
        chain.first_write.setdefault(link.op.spec, chain.length)
        _LINKS[link] = chain, chain.length
    chain, place = _LINKS.get(x, (None, 0))
    if chain is None or chain.axes != axes or chain.first_write.get(spec, place + 1) <= place:
        return x
    return chain.base
