"""Arrays that a rule makes from data, by a NumPy function that the set-up program runs once.

A derived array reads the data alone, and holds the graph of its subjects as a setting. No later
rule can reach into that, so the function sees the very bits that the rule's questions saw.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.op import Primitive, Result
from tenfold.graph.traversal import graph_inputs

Layout = tuple[str, tuple[int, ...]]  # a dtype and a static shape


@dataclass(frozen=True, eq=False, repr=False)
class Derived(Primitive):
    """`function(*subjects, *options)`, whose results have the dtypes and shapes in `results`."""

    function: Callable[..., Any]
    subjects: Graph
    options: tuple[Hashable, ...]
    results: tuple[Layout, ...]

    def __repr__(self) -> str:
        return f"derived{{{self.function.__name__}}}"

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return self.results

    def reference(self, *data: Any) -> list[Any]:
        return self.of(interpret(self.subjects, data))

    def of(self, subjects: Sequence[Any]) -> list[Any]:
        """The results, from the values of the subjects."""
        made = self.function(*subjects, *self.options)
        made = list(made) if isinstance(made, list | tuple) else [made]
        if [x.shape for x in made] != [shape for _, shape in self.results]:
            raise RuntimeError(f"{self} gave the shapes {[x.shape for x in made]}")
        return [x.astype(dtype, copy=False) for x, (dtype, _) in zip(made, self.results)]


def derive(
    function: Callable[..., Any],
    subjects: Sequence[Variable],
    results: Sequence[tuple[str, Sequence[Any]]],
    *options: Hashable,
) -> list[Variable]:
    """Fixed variables for what `function(*values of the subjects, *options)` returns.

    The function is pure, and defined at the top of a module. It returns an array, or a tuple of
    them, with the static shapes in `results`, and they are cast to the dtypes there. It runs once
    for each set of data, however many questions and other derived arrays read its results.
    """
    data = [x for x in graph_inputs(subjects) if not isinstance(x, Constant)]
    layouts = tuple((dtype, tuple(shape)) for dtype, shape in results)
    made: list[Variable] = Derived(function, Graph(data, subjects), options, layouts)(
        *data, return_list=True
    )
    return made
