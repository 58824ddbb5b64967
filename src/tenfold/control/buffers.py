"""The arrays of which a loop's step reads or writes only parts, as its derivative sees them.

A *buffer* is a state whose next value is a chain of writes to it, and a *table* is an invariant
that is read at places that change. The cotangent of either is changed part by part. If the backward
loop needs a buffer's values, it starts from the final ones and puts back what each step overwrote.
So a derivative's time and memory are those of the parts. The analysis is linear in the body.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from tenfold import tuning
from tenfold.control import closure
from tenfold.control.loop import Loop
from tenfold.graph.nodes import Variable
from tenfold.graph.traversal import ancestors
from tenfold.ops.gather import Gather
from tenfold.ops.parts import Part, Write, as_read, as_write, viewed
from tenfold.ops.slicing import Slice
from tenfold.ops.views import SpecifyShape, specify_shape


class Undoing(NamedTuple):
    """How a step is taken back, from the buffer `after` it.

    Attributes:
        restored: What stands for each link of the chain, down to the state itself.
        overwritten: The values to record at each step.
        places: The operands that say where those belong.
    """

    after: Variable
    restored: dict[Variable, Variable]
    overwritten: list[Variable]
    places: list[Variable]


class Buffers:
    """Those of one loop over `inputs`.

    Attributes:
        accesses: Each value of the body that reads or writes a part of a buffer or a table.
        tables: The invariants among those.
        undoings: For each buffer, unless a step overwrites more of it than another does.
    """

    def __init__(self, op: Loop, inputs: Sequence[Variable]) -> None:
        body, self._facts = op.body, op.facts(inputs, [])
        states, items, invariants = op.split_operands(body.inputs)
        self._varying = closure.dependents(body.outputs, [*states, *items])
        self.accesses: dict[Variable, Part | Write] = {}
        self.undoings: dict[Variable, Undoing] = {}
        self.tables: list[Variable] = []
        links: set[Variable] = set()
        for state, new in zip(states, body.outputs):
            if chain := self._chain(state, new):
                links.update(chain, [state])
                self.accesses |= {link: write for link, write in chain.items() if write}
                if undoing := self._undoing(state, chain):
                    self.undoings[state] = undoing
        for x in (node.outputs[0] for node in body.nodes if type(node.op) in (Slice, Gather)):
            whole = x._0 if type(x.op) is Slice else viewed(x._0)
            is_table = whole in invariants and not self._varying.isdisjoint(x.args[1:])
            if (is_table or whole in links) and (part := as_read(x)):
                self.accesses[x] = part
                self.tables += [whole] * (is_table and whole not in self.tables)

    def _chain(self, state: Variable, link: Variable) -> dict[Variable, Write | None]:
        """The values that a buffer takes in a step, the last first. Empty for any other state."""
        chain: dict[Variable, Write | None] = {}
        while (write := as_write(link)) or type(link.op) is SpecifyShape:
            chain[link] = write
            link = write.part.whole if write else link._0
        places = [x for write in chain.values() if write for x in write.part.operands]
        # A small state that is written at fixed places stays in registers, and is recorded whole.
        is_large = prod(n or 1 for n in state.type.shape) > tuning.SMALL_ARRAY_IN_LOOPS
        if link is not state or not any(chain.values()):
            return {}
        return (
            chain
            if is_large or not self._varying.isdisjoint(ancestors(places, self._varying))
            else {}
        )

    def _undoing(self, state: Variable, chain: dict[Variable, Write | None]) -> Undoing | None:
        undoing = Undoing(current := state.type(), {}, [], [])
        for link, write in chain.items():
            undoing.restored[link] = current
            if write:
                if (saved := self._saved(write)) is None:
                    return None
                part, old = saved
                undoing.overwritten.append(old)
                undoing.places.extend(part.operands)
                current = part.put(current, old)
        undoing.restored[state] = current
        return undoing

    def _saved(self, write: Write) -> tuple[Part, Variable] | None:
        """A part that covers what is written, and its old values, in one shape at all steps."""
        part, value = write.part, write.value
        old = part.of(part.whole)
        if not self.is_even(old):  # but a slice has to fit what is written to it
            given = (1,) * (old.ndim - value.ndim) + value.lengths
            old = specify_shape(old, [own if n == 1 else n for own, n in zip(old.lengths, given)])
        if not self.is_even(old) and (window := part.window()):
            part, old = window, window.of(window.whole)
        return (part, old) if all(map(self.is_even, [old, *part.operands])) else None

    def is_even(self, x: Variable) -> bool:
        """Whether a value has the same lengths at every step."""
        return None not in closure.outer_lengths(x, self._facts)

    def recorded(self, storable: set[Variable]) -> set[Variable]:
        """`storable`, with what undoing needs, and short reads, in place of whole buffers."""
        links = {link for undoing in self.undoings.values() for link in undoing.restored}
        places = [x for undoing in self.undoings.values() for x in undoing.places]
        # A place that was found from a buffer's old values cannot be found from its new ones.
        found = closure.dependents(places, self.undoings).intersection(places)
        # What is computed from a recorded read leaves the backward loop, for vector code.
        reads = {
            x
            for x, part in self.accesses.items()
            if type(x.op) is Gather and isinstance(part, Part) and part.whole in links
            if self.is_even(x) and all(None not in index.type.shape for index in x.args[1:])
            if prod(n or 1 for n in x.type.shape) <= tuning.SMALL_ARRAY_IN_LOOPS
        }
        olds = {x for undoing in self.undoings.values() for x in undoing.overwritten}
        return (storable - links) | found | reads | olds
