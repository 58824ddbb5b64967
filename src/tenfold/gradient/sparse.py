"""Gradients in sparse variables, which are taken in the tensors that those are made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.graph.frozen import substitute
from tenfold.graph.nodes import Variable
from tenfold.graph.sparse import SparseVariable
from tenfold.graph.types import TensorType
from tenfold.ops.gather import scatter
from tenfold.ops.markers import Anchored
from tenfold.ops.sparse_parts import Part
from tenfold.sparse.compressed import Compressed, from_dense


class OpenedMatrices:
    """The variables of a backward pass, with a matrix's values in place of each sparse one.

    Attributes:
        unstored: The unstored part of each sparse input, whose gradient is wanted too.
    """

    def __init__(
        self,
        outputs: Sequence[Variable],
        inputs: Sequence[Variable],
        blockers: Sequence[Variable],
        known: Sequence[Variable],
    ) -> None:
        for output in outputs:
            if isinstance(output, SparseVariable):
                raise TypeError(f"{output!r} is sparse; differentiate its csm_data or toarray()")
        groups = [list(group) for group in (outputs, inputs, blockers, known)]
        opened = set()
        for group in groups[1:3]:
            for k in range(len(group)):
                if isinstance(x := group[k], SparseVariable) and x not in opened:
                    _replace(groups, x, _with_own_parts(x))
                    opened.add(group[k])
        self.outputs, self._given, blocked, self.known = groups
        self.inputs = [x.args[0] if isinstance(x, SparseVariable) else x for x in self._given]
        self.unstored = [x.args[-1] for x in self._given if isinstance(x, SparseVariable)]
        self.blockers = [x for x in blocked if not isinstance(x, SparseVariable)]
        self.blockers += [x.args[k] for x in blocked if x not in self.blockers for k in (0, -1)]

    def gradients(self, of_inputs: Sequence[Any], of_unstored: Sequence[Any]) -> list[Any]:
        others = iter(of_unstored)
        return [
            _gradient(x, g, next(others)) if isinstance(x, SparseVariable) else g
            for x, g in zip(self._given, of_inputs)
        ]


def _with_own_parts(x: Variable) -> Variable:
    """An equal matrix, whose values and unstored part nothing else reads."""
    values, unstored = (Anchored()(Part(name)(x), name=repr(x)) for name in ("values", "unstored"))
    return Compressed.of(x)._replace(values=values, unstored=unstored).variable()


def _replace(groups: list[list[Variable]], old: Variable, new: Variable) -> None:
    copies = iter(substitute([x for group in groups for x in group], {old: new}))
    for group in groups:
        group[:] = [next(copies) for _ in group]


def _gradient(x: Variable, stored: Any, unstored: Any) -> Any:
    if stored is None or not isinstance(stored.type, TensorType):
        return stored
    a = Compressed.of(x)._replace(values=stored, unstored=None, drops_zeros=False)
    if unstored is not None:
        a = from_dense(a.format, scatter(unstored, a.places(), stored))
    return a.variable()
