"""Leaving the number of rows out of a model's code, for runs too short to repay a compile.

The request and the data alone decide this, never the cache or an earlier run, so a seed always
gives the same draws. Shared data are left out before the translation, whose result then serves any
rows. Constants have their lengths all over PyMC's graph, so they are taken out afterwards: each
such model is translated anew, and comes to the same graph.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant as ForeignConstant
from pytensor.graph.traversal import graph_inputs

from tenfold import tuning
from tenfold.data.constants import is_hidden, is_uniform
from tenfold.data.rulers import Ruled, Ruler
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.types import TensorType
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.views import filled
from tenfold.pymc.identity import Datum, ModelKey
from tenfold.pymc.translate.values import own_type


def is_short(key: ModelKey, tune: int, draws: int) -> bool:
    """A run that does not tune is a trial of a longer one, and gets that one's code."""
    arrays = [datum.array for datum in key.data if datum.array.ndim]
    rows = max((max(len(x), x.size // tuning.ELEMENTS_IN_ROW) for x in arrays), default=0)
    iterations = tune + draws
    return (
        tune > 1
        and iterations <= tuning.SHORT_RUN_DRAWS
        and iterations * rows <= tuning.SHORT_RUN_ROWS
    )


class OpenRows:
    """Inputs for the shared data that go by rows. With `wanted` false there are none.

    Attributes:
        arrays: A copy of the value of each input.
        frozen: The rest of the data, whose values a translation may hold.
        description: All that a translation can tell of the data.
        constant_rows: The lengths that `with_constants_open` is to leave open.
    """

    def __init__(self, model: Any, key: ModelKey, wanted: bool) -> None:
        observed = (model.rvs_to_values[x] for x in model.observed_RVs if wanted)
        constants = (x.data for x in observed if isinstance(x, ForeignConstant))
        self.constant_rows = {_rows(x) for x in constants if isinstance(x, np.ndarray)} - {0}
        free = [x for x in key.data if wanted and not x.is_prior and _may_change_length(x)]
        lengths = dict.fromkeys(_rows(datum.array) for datum in free)
        self._rulers = {n: Ruler() for n in lengths if n and n not in self.constant_rows}
        self.arrays: dict[Variable, np.ndarray] = _arrays_of(self._rulers)
        self._stand_ins: dict[int, Variable] = {}
        self.frozen: list[Datum] = []
        self.description = [self._admit(datum) for datum in key.data]

    def _admit(self, datum: Datum) -> str:
        array, numbers = datum.array, {n: f"rows {k}" for k, n in enumerate(self._rulers)}
        if not datum.is_prior and _may_change_length(datum):
            if (
                not array.ndim and array.dtype == "int64" and int(array) in numbers
            ):  # of a dimension
                length = self._rulers[int(array)].lengths[0]
                self._stand_ins[id(datum.shared.container)] = length_variable(length)
                return numbers[int(array)]
            if _rows(array) in numbers:
                pairs, rows = zip(array.shape, datum.shared.type.shape), len(array)
                axes = [
                    self._rulers[n] if (n, stated) == (rows, None) else n for n, stated in pairs
                ]
                variable = Ruled.along(array.dtype.name, axes)
                self._stand_ins[id(datum.shared.container)] = variable
                self.arrays[variable] = array.copy()
                return str([n if type(n) is int else numbers[rows] for n in axes])
        self.frozen.append(datum)
        return datum.digest

    def stand_ins(self, outputs: Sequence[Any]) -> dict[Any, Variable]:
        """For the shared variables in PyTensor's graphs, which may be copies of the model's."""
        leaves = graph_inputs(outputs) if self._stand_ins else ()
        found = ((x, self._stand_ins.get(id(getattr(x, "container", None)))) for x in leaves)
        return {x: own for x, own in found if own is not None}


def with_constants_open(graph: Graph, rows: Collection[int]) -> tuple[Graph, list[np.ndarray]]:
    """The graph with further inputs for its constants of these lengths, and their arrays.

    Given those arrays it computes what it did, so a number that equals a length by chance, or one
    that follows from a length and stays, costs no more than a compile.
    """
    rulers = {n: Ruler() for n in _in_order(graph, rows)}
    arrays = _arrays_of(rulers)
    changes: dict[Variable, Variable] = {}
    for x in _constants(graph):
        array, axes = x.data, [rulers.get(n, n) for n in x.data.shape]
        if not array.ndim and x.dtype == "int64" and int(array) in rulers:
            changes[x] = length_variable(rulers[int(array)].lengths[0])
        elif array.size and not rulers.keys().isdisjoint(array.shape):
            variable = Ruled.along(x.dtype, axes)
            if is_hidden(array):
                changes[x], arrays[variable] = variable, array
            elif is_uniform(array):
                changes[x] = filled(variable.lengths, array.flat[0].item(), x.dtype)
            elif x.dtype == "int64" and np.array_equal(array, np.arange(len(array))):
                changes[x] = iota(variable.lengths[0])
    return Graph([*graph.inputs, *arrays], substitute(graph.outputs, changes)), [*arrays.values()]


def _in_order(graph: Graph, rows: Collection[int]) -> list[int]:
    """As the graph meets them, which is the same for other data where their sizes' order is not."""
    return [*dict.fromkeys(n for x in _constants(graph) for n in x.data.shape if n in rows)]


def _constants(graph: Graph) -> Iterable[Constant]:
    return (x for x in graph.clients if isinstance(x, Constant) and type(x.type) is TensorType)


def _arrays_of(rulers: dict[int, Ruler]) -> dict[Variable, np.ndarray]:
    return {ruler: np.zeros(n, bool) for n, ruler in rulers.items()}


def _rows(array: np.ndarray) -> int:
    """Zero for an array that is so short that its length is worth knowing."""
    return len(array) if array.size and array.ndim and len(array) > tuning.LARGEST_LITERAL else 0


def _may_change_length(datum: Datum) -> bool:
    kind = None if datum.shared is None else own_type(datum.shared.type)
    if type(kind) is not TensorType or kind.dtype != datum.array.dtype:
        return False
    return not kind.shape or kind.shape[0] is None
