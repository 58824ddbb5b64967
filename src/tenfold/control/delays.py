"""The earlier values of a recurrent output, as states of a loop.

The states number at most the taps and a constant, however far back a tap looks. Nearby values move
from state to state. Far ones wait in a ring: one array, in which each step replaces the oldest row.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenfold.graph.nodes import Variable, literal
from tenfold.ops.gather import gather, scatter
from tenfold.ops.logic import eq, switch
from tenfold.ops.slicing import take_slice
from tenfold.ops.views import specify_shape

MOST_IDLE_STATES = 32  # that no tap reads; each is a register, and a copy at every step


class Delays(NamedTuple):
    """A state for each of `held`, which are negative and ascending, after the ring's if any.

    The ring's two states are its rows, and the position of the oldest.
    """

    initial: list[Variable]
    states: list[Variable]
    held: Sequence[int]

    @classmethod
    def of(cls, rows: Variable, taps: Sequence[int]) -> Delays:
        """The states for `taps`, given the values before the first step, oldest first."""
        depth = -min(taps)
        ringed = depth - len(taps) > MOST_IDLE_STATES
        held = sorted({*taps, -1}) if ringed else range(-depth, 0)
        initial = [take_slice(rows, [depth + tap]) for tap in held]
        states = [x.type(rows.name and f"{rows.name}[t{tap}]") for x, tap in zip(initial, held)]
        ring = []
        if ringed:
            first = specify_shape(take_slice(rows, [slice(depth)]), (depth, *rows.lengths[1:]))
            ring = [first, literal(0, "int64")]
        return cls(ring + initial, [x.type() for x in ring] + states, held)

    @property
    def ringed(self) -> bool:
        return len(self.states) > len(self.held)

    @property
    def values(self) -> dict[int, Variable]:
        """Within a step, the earlier value at each tap."""
        return dict(zip(self.held, self.states[-len(self.held) :]))

    def advanced(self, newest: Variable) -> list[Variable]:
        """The states after a step that gave `newest`."""
        values = self.values | {0: newest}
        if not self.ringed:
            return [values[tap + 1] for tap in self.held]
        ring, oldest = self.states[:2]
        # A negative position counts from the end, which closes the ring.
        later = [
            values[tap + 1] if tap + 1 in values else gather(ring, [oldest + (tap + 1)])
            for tap in self.held
        ]
        following = switch(eq(oldest + 1, -self.held[0]), 0, oldest + 1)
        return [scatter(ring, [oldest], newest), following, *later]
