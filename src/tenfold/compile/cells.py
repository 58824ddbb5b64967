"""A function whose inputs all lie in another library's storage cells."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tenfold.compile.definition import Definition
from tenfold.compile.function import Function
from tenfold.compile.mode import Mode, get_mode
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable


class Bound(NamedTuple):
    call: Function  # of no arguments
    function: Function


def bind_cells(
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    input_cells: Sequence[list[Any]],
    mode: Mode | str | None = None,
    shared_like: Collection[Variable] = (),
) -> Bound:
    """Each call reads the inputs from their lists of one item, and returns a list of outputs.

    The inputs in `shared_like` rarely change, so code may depend on those that are lengths.
    """
    steady: Any = tuple(shared_like)
    definition = Definition(Graph(inputs, outputs), (), steady, (False,) * len(outputs), ())
    function = Function(definition, "list", get_mode(mode), cells=list(input_cells))
    return Bound(function, function)
