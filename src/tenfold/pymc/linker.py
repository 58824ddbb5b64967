"""The PyTensor mode "TENFOLD": no rewriting on PyTensor's side, and one native call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import pytensor
from pytensor.compile.mode import Mode, optdb, predefined_modes, register_mode
from pytensor.graph.rewriting.basic import GraphRewriter
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.link.basic import Container, Linker

from tenfold.compile.cells import CellFunction
from tenfold.graph.nodes import Variable
from tenfold.graph.passes import collection_paused
from tenfold.pymc.derivatives import differentiate_again, note_gradients
from tenfold.pymc.translate import Translation
from tenfold.pymc.translate.values import (
    Conversion,
    exporter,
    has_named_dimensions,
    importer,
    own_type,
    plain,
)
from tenfold.pymc.trusted import trust_functions_of

# The rewrites by which PyMC says what a failed parameter check should do.
_CHECK_POLICIES = {
    "local_check_parameter_to_ninf_switch": "minus_infinity",
    "local_remove_check_parameter": "ignore",
}


class Prepare(GraphRewriter):
    """Lowers named dimensions, if there are any, and notes what PyMC wants of failed checks.

    The linker cannot see the mode, so the note goes on the nodes, whose tags alone survive both
    `Function.copy` and pickling.
    """

    def apply(self, fgraph: Any) -> None:
        if has_named_dimensions(fgraph.variables):
            optdb.query(RewriteDatabaseQuery(["lower_xtensor"])).rewrite(fgraph)
        mode: Any = pytensor.config.mode  # while it rewrites, that of the function
        requested = mode.provided_optimizer.include
        for rewrite, policy in _CHECK_POLICIES.items():
            if rewrite in requested:
                for node in fgraph.apply_nodes:
                    node.tag.tenfold_checks = policy


class TenfoldLinker(Linker):
    """Translates a whole graph, and runs it as one function of Tenfold's."""

    required_rewrites = ()
    # Should a user ask for PyTensor's rewrites too, those that plan memory or loops stay out.
    incompatible_rewrites = (
        *("inplace", "fusion", "cxx_only", "BlasOpt", "py_only"),
        *("scan_save_mem", "scan_save_mem_prealloc", "scan_save_mem_no_prealloc"),
        *("scan_inner_graph", "ofg_inner_graph", "optimize_inner_graph"),
    )
    fgraph: Any = None

    def __init__(self) -> None:
        super().__init__(allow_gc=False)

    def __repr__(self) -> str:
        return "TenfoldLinker()"

    def accept(self, fgraph: Any, no_recycling: Any = None, profile: Any = None) -> TenfoldLinker:
        linker = copy(self)
        linker.fgraph = fgraph
        return linker

    @collection_paused()
    def make_thunk(self, input_storage: Any = None, **_: Any) -> tuple[Any, list[Any], list[Any]]:
        fgraph = self.fgraph
        storage = input_storage or [[None] for _ in fgraph.inputs]
        inputs = [own_type(x.type)(x.name) for x in fgraph.inputs]
        notes = (vars(node.tag).get("tenfold_checks") for node in fgraph.apply_nodes)
        checks = next(filter(None, notes), "raise")
        unlisted: dict[Any, Variable] = {}  # shared variables that ops read by themselves

        def hidden(x: Any) -> Variable:
            return unlisted.setdefault(x, own_type(x.type)(x.name))

        translation = Translation(dict(zip(fgraph.inputs, inputs)), checks, hidden=hidden)
        differentiate_again(translation, fgraph.outputs)
        outputs = translation(fgraph.outputs)
        outputs = [plain(output) for output in outputs]

        importers = [importer(x.type) for x in fgraph.inputs]
        exporters = [exporter(y.type) for y in fgraph.outputs]
        cells = [[None] if convert else cell for convert, cell in zip(importers, storage)]
        shared = [x for x, foreign in zip(inputs, fgraph.inputs) if hasattr(foreign, "get_value")]
        cells += [x.container.storage for x in unlisted]
        more = list(unlisted.values())
        function = CellFunction(inputs + more, outputs, cells, shared_like=shared + more)
        if any(importers) or any(exporters):
            incoming: list[Any] = [row for row in zip(importers, storage, cells) if row[0]]
            outgoing = [(k, convert) for k, convert in enumerate(exporters) if convert]
            thunk: Any = partial(_converting_call, function, incoming, outgoing)
        else:
            thunk = partial(function)  # it takes attributes, and adds no Python frame
            thunk.takes_arguments = function
        vars(thunk).update(tenfold_function=function, allow_gc=False, storage_map={})
        return (
            thunk,
            [Container(x, cell) for x, cell in zip(fgraph.inputs, storage)],
            [Container(y, [None], readonly=True) for y in fgraph.outputs],
        )


def _converting_call(
    call: Callable[[], list[Any]],
    incoming: Sequence[tuple[Conversion, list[Any], list[Any]]],
    outgoing: Sequence[tuple[int, Conversion]],
) -> list[Any]:
    for convert, source, cell in incoming:
        cell[0] = convert(source[0])
    results = call()
    for position, convert in outgoing:
        results[position] = convert(results[position])
    return results


TENFOLD = Mode(TenfoldLinker(), RewriteDatabaseQuery([], extra_rewrites=[(Prepare(), 0)]))
if "TENFOLD" not in predefined_modes:
    register_mode("TENFOLD", TENFOLD)
    note_gradients()
    trust_functions_of(TenfoldLinker)
