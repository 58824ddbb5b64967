"""Running rewrites on a graph by hand, and registering rules of one's own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from tenfold.editing.function_graph import FunctionGraph
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op
from tenfold.rewrite import Selection, optimize
from tenfold.rewrite.registry import RULES, Rule, canonicalize, specialize, stabilize
from tenfold.rewrite.user_rules import apply_user_rules

# They keep values, but forget how the user asked for something to be differentiated.
_CHANGE_DERIVATIVES = ("remove_marker", "inline_graph")


class NodeRewriter:
    """A user's rule. Made by `node_rewriter`."""

    def __init__(self, function: Callable[..., Any], tracks: Sequence[type | Op] | None) -> None:
        roots = (Op,) if tracks is None else tuple(tracks)
        for root in roots:
            if not issubclass(root if isinstance(root, type) else type(root), Op):
                raise TypeError(f"a rule tracks ops or classes of ops, not {root!r}")
        self.__name__ = getattr(function, "__name__", repr(function))
        self.__doc__ = function.__doc__
        self.rule = Rule(self.__name__, function, roots, (), by_user=True)

    def transform(self, fgraph: Any, node: Apply) -> Any:
        """What the rule makes of one node: new outputs, or None."""
        return self.rule.function(fgraph, node) if self.rule.tracks(node.op) else None

    def rewrite(self, fgraph: FunctionGraph) -> None:
        """Apply the rule all over `fgraph`, until it fires no more."""
        graph = apply_user_rules(Graph(fgraph.inputs, fgraph.outputs), [self.rule])
        fgraph.outputs = list(graph.outputs)

    def __repr__(self) -> str:
        return self.__name__


def node_rewriter(tracks: Sequence[type | Op] | None) -> Callable[[Any], NodeRewriter]:
    """Make a rule of a function `(fgraph, node)` that returns the node's new outputs, or None.

    Args:
        tracks: The ops, or classes of ops, that it is tried on. None means all.
    """
    return lambda function: NodeRewriter(function, tracks)


def _register(stage: str, rewriter: Any, tags: Iterable[str], name: str | None) -> Any:
    if isinstance(rewriter, str):
        return lambda given: _register(stage, given, (rewriter, *tags), name)
    if not isinstance(rewriter, NodeRewriter):
        raise TypeError(f"only what node_rewriter makes can be registered, not {rewriter!r}")
    name = name or rewriter.__name__
    known = RULES.get(name)
    if known and not known.by_user:
        raise ValueError(f"a built-in rule is named {name} already")
    # The same function gains a stage; another of that name, as in a notebook, takes its place.
    earlier = known.tags if known and known.function is rewriter.rule.function else ()
    RULES[name] = replace(rewriter.rule, name=name, tags=(*earlier, stage, *tags))
    return rewriter


def register_canonicalize(node_rewriter: Any, *tags: str, name: str | None = None) -> Any:
    """Run a rule wherever `canonicalize` runs. Its name and `tags` select it too."""
    return _register(canonicalize, node_rewriter, tags, name)


def register_stabilize(node_rewriter: Any, *tags: str, name: str | None = None) -> Any:
    """Run a rule wherever `stabilize` runs. Its name and `tags` select it too."""
    return _register(stabilize, node_rewriter, tags, name)


def register_specialize(node_rewriter: Any, *tags: str, name: str | None = None) -> Any:
    """Run a rule wherever `specialize` runs. Its name and `tags` select it too."""
    return _register(specialize, node_rewriter, tags, name)


def rewrite_graph(
    graph: Variable | Sequence[Variable] | FunctionGraph,
    include: Sequence[str] = (canonicalize,),
    custom_rewrite: Any = None,
    clone: bool = False,
    exclude: Sequence[str] = (),
) -> Any:
    """A rewritten graph over the same inputs, which can still be differentiated.

    Args:
        graph: A variable, several, or a `FunctionGraph`, which is changed in place.
        include, exclude: Tags, or names of rules.
        custom_rewrite: A rule from `node_rewriter`, to apply afterwards.
        clone: Leave a `FunctionGraph` as it is, and return a copy. Variables never change.
    """
    include, exclude = ([t] if isinstance(t, str) else t for t in (include, exclude))
    selection = Selection().excluding(*_CHANGE_DERIVATIVES).including(*include).excluding(*exclude)
    if isinstance(graph, FunctionGraph):
        fgraph = graph.clone() if clone else graph
    else:
        outputs = [graph] if isinstance(graph, Variable) else graph
        fgraph = FunctionGraph(None, outputs, clone=False)
    closed = Graph(fgraph.inputs, fgraph.outputs)
    fgraph.outputs = list(optimize(closed, selection, expand=False).outputs)
    if custom_rewrite is not None:
        custom_rewrite.rewrite(fgraph)
    if isinstance(graph, FunctionGraph):
        return fgraph
    return fgraph.outputs[0] if isinstance(graph, Variable) else fgraph.outputs
