"""Changing graphs by hand: replacing variables, and running rewrites of one's own."""

from tenfold.editing.comparing import equal_computations, explicit_graph_inputs
from tenfold.editing.function_graph import FunctionGraph
from tenfold.editing.replacing import clone_replace, graph_replace
from tenfold.editing.rewriting import (
    node_rewriter,
    register_canonicalize,
    register_specialize,
    register_stabilize,
    rewrite_graph,
)

__all__ = [
    "FunctionGraph",
    "clone_replace",
    "equal_computations",
    "explicit_graph_inputs",
    "graph_replace",
    "node_rewriter",
    "register_canonicalize",
    "register_specialize",
    "register_stabilize",
    "rewrite_graph",
]
