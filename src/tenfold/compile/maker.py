"""`Function.maker`: a function's parts, for those who look inside."""

from __future__ import annotations

from functools import cached_property

from tenfold.compile.definition import Definition
from tenfold.compile.io import In, Out
from tenfold.compile.mode import Mode
from tenfold.editing.function_graph import FunctionGraph
from tenfold.rewrite import Selection, optimize


class Maker:
    """What a function was made of. Changing any of it does not change the function.

    Attributes:
        inputs: An `In` for each argument, and then for each shared variable.
        outputs: An `Out` for each result.
        mode: The function's `Mode`.
    """

    def __init__(self, definition: Definition, mode: Mode, selection: Selection) -> None:
        self._graph, self._selection, self.mode = definition.graph, selection, mode
        self.inputs = [*definition.arguments, *map(In, definition.shared)]
        self.outputs = [*map(Out, definition.graph.outputs, definition.borrowed)]

    @cached_property
    def fgraph(self) -> FunctionGraph:
        """The results and then the updates, after the function's rewrites, for any lengths.

        It is over the function's own inputs. Ops such as `softplus` and `solve` are still whole.
        """
        graph = optimize(self._graph, self._selection, expand=False)
        return FunctionGraph(graph.inputs, graph.outputs, clone=False)
