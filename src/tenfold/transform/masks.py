"""Masks, which keep a branch not taken out of a gradient.

A cotangent is zero outside its mask, but its `value` may hold anything there. The mask is applied
as late as possible, after the partials have been multiplied in, so that `0 * inf` never reaches a
sum. What comes out is an ordinary `switch`, so the next derivative is masked in the same way.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce as fold
from typing import NamedTuple

from tenfold.graph.nodes import Constant, Variable
from tenfold.ops.arithmetic import add
from tenfold.ops.logic import Invert, Switch, and_, invert, or_, switch
from tenfold.ops.views import broadcast_to, transpose


class Mask:
    """The positions within `parent` at which `condition` equals `sense`. None is everywhere."""

    __slots__ = ("condition", "parent", "sense", "variable")

    def __init__(self, parent: Mask | None, condition: Variable, sense: bool) -> None:
        self.parent, self.condition, self.sense = parent, condition, sense
        own = condition if sense else invert(condition)
        self.variable: Variable = own if parent is None else and_(parent.variable, own)

    def applied(self, value: Variable) -> Variable:
        """`value` with zeros outside the mask."""
        plain = self.parent is None and not self.sense
        result: Variable = (
            switch(self.condition, 0, value) if plain else switch(self.variable, value, 0)
        )
        return result


class Cotangent(NamedTuple):
    """`value` within `mask`, and zero outside. `clean` says that `value` already is."""

    value: Variable
    mask: Mask | None = None
    clean: bool = False

    def settled(self) -> Variable:
        return self.value if self.mask is None or self.clean else self.mask.applied(self.value)


class Masks:
    """The masks of one backward sweep, interned so that equal ones are known to be."""

    def __init__(self) -> None:
        self._masks: dict[tuple[Mask | None, Variable, bool], Mask] = {}
        self._scalars: dict[Variable, Variable] = {}

    def within(self, parent: Mask | None, condition: Variable, sense: bool = True) -> Mask:
        while isinstance(condition.op, Invert):
            condition, sense = condition.args[0], not sense
        if condition.ndim and all(length == 1 for length in condition.lengths):
            if condition not in self._scalars:
                self._scalars[condition] = transpose(condition, ())
            condition = self._scalars[condition]
        if parent is not None and parent.condition is condition and parent.sense == sense:
            return parent
        key = parent, condition, sense
        if key not in self._masks:
            self._masks[key] = Mask(*key)
        return self._masks[key]

    def either(self, masks: Iterable[Mask]) -> Mask:
        first, *others = dict.fromkeys(masks)
        if not others:
            return first
        return self.within(None, fold(or_, [mask.variable for mask in (first, *others)]))

    def lifted(self, value: Variable, mask: Mask | None) -> Cotangent:
        """The cotangent that a choosing op returned: its `switch` against zero joins the mask."""
        if isinstance(value.op, Switch):
            condition, when_true, when_false = value.args
            sense = _is_zero(when_false)
            if sense or _is_zero(when_true):
                inside = broadcast_to(when_true if sense else when_false, value.lengths)
                return Cotangent(inside, self.within(mask, condition, sense))
        return Cotangent(value, mask)

    def total(self, terms: Sequence[Cotangent], keep_mask: bool) -> Cotangent:
        """The sum of one variable's cotangents. Unlike masks are or-ed only if `keep_mask`."""
        if len(terms) == 1:
            return terms[0]
        groups: dict[Mask | None, Cotangent] = {}
        for term in terms:
            self._absorb(groups, term)
        if len(groups) == 1:
            return next(iter(groups.values()))
        value = fold(add, [group.settled() for group in groups.values()])
        masks = [mask for mask in groups if mask is not None]
        if keep_mask and len(masks) == len(groups):
            return Cotangent(value, self.either(masks), clean=True)
        return Cotangent(value)

    def _absorb(self, groups: dict[Mask | None, Cotangent], term: Cotangent) -> None:
        """Add `term` to the group of its mask. Two sides of one condition make a whole."""
        while True:
            value, mask, clean = term
            if mask in groups:
                earlier = groups[mask]
                groups[mask] = Cotangent(add(earlier.value, value), mask, clean and earlier.clean)
                return
            opposite = mask and self._masks.get((mask.parent, mask.condition, not mask.sense))
            if mask is None or opposite is None or opposite not in groups:
                groups[mask] = term
                return
            sides = value, groups.pop(opposite).value
            term = Cotangent(
                switch(mask.condition, *sides[:: 1 if mask.sense else -1]), mask.parent
            )


def _is_zero(x: Variable) -> bool:
    return isinstance(x, Constant) and not x.ndim and x.data == 0
