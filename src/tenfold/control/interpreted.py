"""A whole graph as one Python op, for values that native code cannot hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Apply
from tenfold.graph.op import Op
from tenfold.graph.types import TensorType


class Interpreted(Op):
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.itypes = [x.type for x in graph.inputs]
        self.otypes = [x.type for x in graph.outputs]

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        return interpret(self.graph, inputs)


def holds_only_tensors(graph: Graph) -> bool:
    values = (*graph.inputs, *(x for node in graph.nodes for x in (*node.inputs, *node.outputs)))
    inner = (g for node in graph.nodes for g in getattr(node.op, "graphs", ()))
    return all(isinstance(x.type, TensorType) for x in values) and all(
        map(holds_only_tensors, inner)
    )


def of_tensors(graph: Graph) -> Graph:
    """The graph, whose inputs and outputs are tensors, with any other values hidden."""
    if holds_only_tensors(graph):
        return graph
    return Graph(graph.inputs, Interpreted(graph)(*graph.inputs, return_list=True))
