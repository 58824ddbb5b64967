"""Changing graphs by hand: walking them, replacing variables, and rewrites of one's own."""

from tenfold.editing.comparing import equal_computations
from tenfold.editing.databases import (
    EquilibriumDB,
    RewriteDatabase,
    RewriteDatabaseQuery,
    SequenceDB,
)
from tenfold.editing.function_graph import FunctionGraph, ReplaceValidate
from tenfold.editing.patterns import PatternNodeRewriter, SubstitutionNodeRewriter
from tenfold.editing.replacing import clone, clone_replace, graph_replace
from tenfold.editing.rewriters import (
    EquilibriumGraphRewriter,
    GraphRewriter,
    MergeOptimizer,
    NodeRewriter,
    SequentialGraphRewriter,
    WalkingGraphRewriter,
    copy_stack_trace,
    dfs_rewriter,
    graph_rewriter,
    in2out,
    node_rewriter,
    out2in,
)
from tenfold.editing.rewriting import rewrite_graph
from tenfold.editing.table import (
    optdb,
    register_canonicalize,
    register_specialize,
    register_stabilize,
)
from tenfold.editing.walking import (
    applys_between,
    explicit_graph_inputs,
    get_var_by_name,
    truncated_graph_inputs,
    variable_depends_on,
    vars_between,
    walk,
)
from tenfold.graph.op_patterns import OpPattern, blockwise_of

__all__ = [
    "EquilibriumDB", "EquilibriumGraphRewriter", "FunctionGraph", "GraphRewriter", "MergeOptimizer",
    "NodeRewriter", "OpPattern", "PatternNodeRewriter", "ReplaceValidate", "RewriteDatabase",
    "RewriteDatabaseQuery", "SequenceDB", "SequentialGraphRewriter", "SubstitutionNodeRewriter",
    "WalkingGraphRewriter", "applys_between", "blockwise_of", "clone", "clone_replace",
    "copy_stack_trace", "dfs_rewriter", "equal_computations", "explicit_graph_inputs",
    "get_var_by_name", "graph_replace", "graph_rewriter", "in2out", "node_rewriter", "optdb",
    "out2in", "register_canonicalize", "register_specialize", "register_stabilize", "rewrite_graph",
    "truncated_graph_inputs", "variable_depends_on", "vars_between", "walk",
]  # fmt: skip
