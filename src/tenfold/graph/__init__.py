"""Typed, immutable graphs: their nodes, lengths, traversal and copying."""

from tenfold import aliases
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Op
from tenfold.graph.traversal import ancestors, graph_inputs
from tenfold.graph.types import Type

__all__ = ["Apply", "Constant", "Op", "Type", "Variable", "ancestors", "graph_inputs"]

__getattr__ = aliases.resolver(__name__)
