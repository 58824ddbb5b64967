"""Running the compiler's rules on a graph by hand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.editing.databases import RewriteDatabaseQuery
from tenfold.editing.function_graph import FunctionGraph
from tenfold.editing.table import optdb
from tenfold.graph.named import Named, named_like
from tenfold.graph.nodes import Variable
from tenfold.rewrite.registry import canonicalize


def rewrite_graph(
    graph: Variable | Named | Sequence[Variable] | FunctionGraph,
    include: Sequence[str] = (canonicalize,),
    custom_rewrite: Any = None,
    clone: bool = False,
    exclude: Sequence[str] = (),
) -> Any:
    """A rewritten graph over the same inputs, which can still be differentiated.

    Args:
        graph: A variable, several, or a `FunctionGraph`, which is changed in place.
        include, exclude: Tags, or names of rules.
        custom_rewrite: A rewriter of your own, to apply afterwards.
        clone: Leave a `FunctionGraph` as it is, and return a copy. Variables never change.
    """
    if isinstance(graph, Named):
        values = rewrite_graph(graph.values, include, custom_rewrite, clone, exclude)
        return named_like(graph, values)
    rewriter = optdb.query(RewriteDatabaseQuery(include, exclude=exclude))
    if isinstance(graph, FunctionGraph):
        fgraph = graph.clone() if clone else graph
    else:
        outputs = [graph] if isinstance(graph, Variable) else graph
        fgraph = FunctionGraph(None, outputs, clone=False)
    rewriter.rewrite(fgraph)
    if custom_rewrite is not None:
        custom_rewrite.rewrite(fgraph)
    if isinstance(graph, FunctionGraph):
        return fgraph
    return fgraph.outputs[0] if isinstance(graph, Variable) else fgraph.outputs
