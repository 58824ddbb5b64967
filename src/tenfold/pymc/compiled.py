"""A model compiled for one request, by the shortest way that is sound.

The model's key is taken anew each time. It leads to the graphs that this `Model` had last, or to
those on disk, or else PyMC builds its density. The graphs and the data then lead to the code as any
function's do, so the facts that code assumes of data are always checked against the present data.
"""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tenfold.compile import cache
from tenfold.compile.fingerprint import Fingerprint
from tenfold.compile.mode import FAST_RUN
from tenfold.configuration import config
from tenfold.data.rulers import is_open, shape_of
from tenfold.graph.frozen import Graph
from tenfold.graph.op import Primitive
from tenfold.graph.passes import collection_paused
from tenfold.ops.views import specify_shape
from tenfold.pymc.chains import Program
from tenfold.pymc.density import Density, Field, Unsuited, flattened
from tenfold.pymc.identity import ModelKey
from tenfold.pymc.inspection import log_python_steps
from tenfold.pymc.libraries import surroundings
from tenfold.pymc.nuts import Pointers
from tenfold.pymc.open_rows import OpenRows, is_short, with_constants_open
from tenfold.pymc.request import Request
from tenfold.pymc.starts import Start
from tenfold.pymc.steps import other_step_method_for
from tenfold.pymc.stored import Shelf
from tenfold.rewrite.registry import RULES

_NEEDS_LENGTHS = "needs lengths"  # stands for the graphs of a model whose rows cannot be left open


class CompiledModel(NamedTuple):
    """`start` is the first chain's, and `fields` lay out a recorded draw."""

    start: Start
    program: Program
    pointers: Pointers
    fields: list[Field]


class _Graphs(NamedTuple):
    """All that is needed of PyMC's graphs. It does not hold the model.

    Attributes:
        start: The initial values.
        model: From the position and the open data to the gradient, the log density, and the value
            of each of `names`.
        arrays: Those for its last inputs, which were constants.
    """

    start: Graph
    model: Graph
    names: list[str]
    arrays: list[np.ndarray]


class _Kept(NamedTuple):
    """A model's latest compile. `binding` is all that its pointers depend on beyond the graphs."""

    name: str | None
    graphs: _Graphs
    binding: tuple[Any, ...]
    pointers: Pointers


_kept: WeakKeyDictionary[Any, _Kept] = WeakKeyDictionary()

# Keys stand for the code that is loaded, so its files are read now, before anyone can edit them.
cache.key(surroundings())


@collection_paused()
def compiled(model: Any, request: Request) -> CompiledModel:
    """Raises `Unsuited` for a model that native NUTS cannot take."""
    key = ModelKey(model, request.initvals[0], request.var_names, request.transformed)
    if is_short(key, request.tune, request.draws):
        found = _Compile(model, request, key, OpenRows(model, key, True)).result()
        if found is not None:
            return found
    found = _Compile(model, request, key, OpenRows(model, key, False)).result()
    assert found is not None
    return found


class _Compile:
    def __init__(self, model: Any, request: Request, key: ModelKey, rows: OpenRows) -> None:
        self.model, self.request, self.key, self.rows = model, request, key, rows
        parts = rows.description, sorted(rows.constant_rows)
        self.shelf = Shelf(key, rows.frozen, "sampler", parts)

    def result(self) -> CompiledModel | None:
        """None if the model needs the lengths that `rows` leaves open."""
        kept = _kept.get(self.model)
        kept = kept if kept and kept.name == self.shelf.name else None
        graphs = kept.graphs if kept else self.shelf.load()
        if graphs == _NEEDS_LENGTHS:
            return None
        if graphs is not None:
            start = Start(self.model, self.request.initvals[0], graphs.start)
            found = self._bound(start, graphs, kept)
            if not found.pointers.density.enters_python:
                self._keep(graphs, found)
                return found
        return self._afresh()

    def _afresh(self) -> CompiledModel | None:
        model, request, rows = self.model, self.request, self.rows
        start = Start(model, request.initvals[0])
        density = Density(model, start, rows.stand_ins)
        values = density.recorded(request.var_names, request.transformed)
        outputs = [density.gradient, density.value, *values.values()]
        graph = Graph([density.position, *rows.arrays], outputs)
        if rows.arrays and not _suits_any_rows(graph):
            self.shelf.store(_NEEDS_LENGTHS)
            return None
        if reason := other_step_method_for(model, graph):
            raise Unsuited(reason)
        arrays: list[np.ndarray] = []
        lengths = rows.constant_rows.difference(density.position.lengths, *start.shapes)
        if lengths and not graph.nesting and _suits_any_rows(graph):
            graph, arrays = with_constants_open(graph, lengths)
        graphs = _Graphs(start.graph, graph, list(values), arrays)
        is_plain = self.shelf.name and Fingerprint(graph).digest and Fingerprint(start.graph).digest
        if is_plain:
            self.shelf.store(graphs)  # as they are now, since a compile may change a node's line
        found = self._bound(start, graphs, None)
        if found.pointers.density.enters_python:  # each run says so, from a density of its own
            log_python_steps(density, found.pointers.density)
            self.shelf.store(None)
        elif is_plain:
            self._keep(graphs, found)
        return found

    def _keep(self, graphs: _Graphs, found: CompiledModel) -> None:
        binding = self._binding(found.program)
        _kept[self.model] = _Kept(self.shelf.name, graphs, binding, found.pointers)

    def _binding(self, program: Program) -> tuple[Any, ...]:
        return self.key.digest, program.selection, [*RULES.values()], config.optimizer_verbose

    def _bound(self, start: Start, graphs: _Graphs, kept: _Kept | None) -> CompiledModel:
        (position, *inputs), (gradient, value, *values) = graphs.model.inputs, graphs.model.outputs
        data = dict(zip(inputs, [*self.rows.arrays.values(), *graphs.arrays], strict=True))
        fields = [Field(name, shape_of(x, data), x.dtype) for name, x in zip(graphs.names, values)]
        if None in gradient.type.shape:
            gradient = specify_shape(gradient, position.lengths)
        graph = Graph(graphs.model.inputs, [gradient, value, flattened(values or [position])])
        selection = FAST_RUN.selection.configured()
        selection = selection.excluding("data") if data else selection  # those rules count rows
        request = self.request
        program = Program(
            graph, request.settings, request.blas_threads, selection, [*data.values()]
        )
        if kept and kept.binding == self._binding(program):
            return CompiledModel(start, program, kept.pointers, fields)
        return CompiledModel(start, program, program.compiled(), fields)


def _suits_any_rows(graph: Graph) -> bool:
    """Whether every op has a translation without them, and the trace a shape that follows."""
    lengths = (n for x in graph.outputs for n in x.lengths)
    return all(type(n) is int or is_open(n) for n in lengths) and all(
        isinstance(node.op, Primitive) for node in graph.nodes
    )
