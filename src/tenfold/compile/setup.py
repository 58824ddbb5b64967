"""What depends on constants alone, computed once, by NumPy, when a function is bound.

Code is compiled for the types of its data, not their values, so the same model on new data is a
cache hit. The exception is a condition that comes out the same for every element, such as "no count
is negative". That is a *fact*: the code may assume it, and each binding checks it again.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.interpreter import interpret, run_node
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.traversal import toposort
from tenfold.graph.types import TensorType, tensor_type
from tenfold.ops.views import filled
from tenfold.plan.layout import is_view

_BLOCK = 1 << 14
_SMALL = 1 << 20  # elements. No larger array is made, unless the data are as large


class SetUp(NamedTuple):
    """From the data, the arrays that the code reads, followed by the conditions of the facts."""

    graph: Graph
    facts: tuple[bool, ...]

    def run(self, data: Sequence[Any]) -> list[Any] | None:
        """The arrays, or None if a fact does not hold of these data."""
        values = interpret(self.graph, data)
        count = len(values) - len(self.facts)
        holds = all((value == fact).all() for value, fact in zip(values[count:], self.facts))
        return values[:count] if holds else None


class Constants:
    """The data of one compile."""

    def __init__(self, data: Sequence[Any]) -> None:
        self.variables = [Variable(tensor_type(x.dtype.name, x.shape)) for x in data]
        for variable in self.variables:
            variable.fixed = True
        self._values: dict[Variable, Any] = dict(zip(self.variables, data))
        self._limit = max([_SMALL, *(2 * x.size for x in data)])
        self._facts: dict[Variable, bool] = {}

    def _suits(self, node: Apply) -> bool:
        if not node.outputs[0].fixed or node.requirements:
            return False
        return all(
            isinstance(x.type, TensorType)
            and None not in x.type.shape
            and (is_view(x) or prod(x.type.shape) <= self._limit)  # type: ignore[arg-type]
            for x in node.outputs
        )

    def settle(self, node: Apply) -> Sequence[Variable] | None:
        """The rewrite that turns a condition into a constant, where the data decide it."""
        output = node.outputs[0]
        if not output.fixed or output.dtype != "bool" or len(node.outputs) > 1 or is_view(output):
            return None
        values = self._values
        pending = toposort([output], values)
        if not all(map(self._suits, pending)):
            return None
        for step in pending:
            try:
                results = run_node(
                    step,
                    [x.data if isinstance(x, Constant) else values[x] for x in step.inputs],
                    {},
                )
            except Exception:  # not lost: the node stays, and raises this when it is bound or run
                return None
            values.update(zip(step.outputs, results))
        value = values[output]
        if not value.size or value.any() != value.all():
            return None
        self._facts[output] = bool(value.all())
        return [filled(output.lengths, self._facts[output], "bool")]

    def split(self, graph: Graph) -> tuple[Graph, list[Variable], SetUp]:
        """The graph with inputs in place of the data and of all that follows from them alone."""
        early: set[Variable] = set(self.variables)
        for node in graph.nodes:
            if self._suits(node) and all(
                x in early or isinstance(x, Constant) for x in node.inputs
            ):
                early.update(node.outputs)
        read = [x for node in graph.nodes if node.outputs[0] not in early for x in node.inputs]
        roots: dict[Variable, Variable] = {}
        for x in (*read, *graph.outputs):
            while x in early and is_view(x):  # a view costs nothing, and a broadcast stays lazy
                x = x.args[0]
            if x in early and x not in roots:
                roots[x] = x.clone() if x.owner else x
                roots[x].fixed = True
        checks = [x for x in graph.checks if x not in early]
        rebuilt = substitute(
            [*checks, *graph.outputs], {old: new for old, new in roots.items() if old.owner}
        )
        own = graph.inputs[: len(graph.inputs) - len(self.variables)]
        main = Graph([*own, *roots.values()], rebuilt[len(checks) :], rebuilt[: len(checks)])
        program = Graph(
            self.variables, [*roots, *self._facts], [x for x in graph.checks if x in early]
        )
        return main, list(roots.values()), SetUp(program, tuple(self._facts.values()))


def laid_out(array: Any, order: Sequence[int]) -> np.ndarray[Any, Any]:
    """The elements with these axes, slowest first, starting on a cache line if they are copied."""
    turned = array.transpose(order)
    if turned.flags.c_contiguous and turned.flags.aligned and not 256 <= turned.nbytes <= _SMALL:
        return turned  # type: ignore[no-any-return]
    memory = np.empty(turned.nbytes + 64, "uint8")
    start = -memory.ctypes.data % 64
    result = memory[start : start + turned.nbytes].view(turned.dtype).reshape(turned.shape)
    if turned.flags.c_contiguous:
        result[...] = turned
    else:  # by blocks that stay in cache, which is several times quicker than a plain transpose
        block = max(64, _BLOCK * turned.shape[-1] // max(turned.size, 1))
        for at in range(0, turned.shape[-1], block):
            result[..., at : at + block] = turned[..., at : at + block]
    return result
