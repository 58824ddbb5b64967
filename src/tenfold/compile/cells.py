"""A function whose inputs all lie in another library's storage cells."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from tenfold.compile.definition import Definition
from tenfold.compile.function import Function
from tenfold.compile.mode import get_mode
from tenfold.compile.variants import Variants
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable


class CellFunction(Function):
    """Each call reads the inputs from their lists of one item, and returns a list of outputs.

    The inputs in `shared_like` rarely change, so code may depend on those that are lengths.

    Attributes:
        on_compile: Called when there is a new variant.
    """

    on_compile: Callable[[], None] | None = None

    def __init__(
        self,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable],
        cells: Sequence[list[Any]],
        shared_like: Collection[Variable] = (),
    ) -> None:
        steady: Any = tuple(shared_like)
        definition = Definition(Graph(inputs, outputs), (), steady, (False,) * len(outputs), ())
        super().__init__(definition, "list", get_mode(None), cells=list(cells))

    def taking(self, count: int, fallback: Callable[..., Any]) -> Callable[..., Any]:
        """The present variants, as a function of the first `count` inputs, whose cells it leaves.

        Any other call goes to `fallback`, as does one that would need a value converted.
        """
        if isinstance(self._variants, Variants) and not any(self._exports):
            return self._variants.chained(fallback, count)
        return fallback

    def _adopt_variants(self) -> None:
        super()._adopt_variants()
        if self.on_compile:
            self.on_compile()
