"""PyTensor's rewriter classes. Each becomes a `Rule`, which the one driver runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from tenfold.editing.function_graph import FunctionGraph, edited
from tenfold.graph.builder import Builder
from tenfold.graph.nodes import Apply
from tenfold.graph.op import Op
from tenfold.graph.op_patterns import checked_name, names
from tenfold.rewrite.driver import RewriteError
from tenfold.rewrite.registry import Rule
from tenfold.rewrite.user_rules import MOST_ROUNDS, apply_user_rules


class GraphRewriter:
    """A rewrite of a whole `FunctionGraph`. Subclasses define `apply`."""

    def apply(self, fgraph: FunctionGraph) -> Any:
        """Change `fgraph`, through its `replace` or `replace_all`."""
        raise NotImplementedError(f"{type(self).__name__} defines no apply")

    def add_requirements(self, fgraph: FunctionGraph) -> None:
        """Attach the features that `apply` needs."""

    def rewrite(self, fgraph: FunctionGraph, *args: Any, **kwargs: Any) -> Any:
        """`add_requirements`, and then `apply`."""
        self.add_requirements(fgraph)
        return self.apply(fgraph, *args, **kwargs)

    def __call__(self, fgraph: FunctionGraph) -> Any:
        return self.rewrite(fgraph)


class NodeRewriter:
    """A rewrite of one node at a time. Subclasses define `transform`, and perhaps `tracks`."""

    def transform(self, fgraph: Any, node: Apply) -> Any:
        """The node's new outputs, or None or False to leave it."""
        raise NotImplementedError(f"{type(self).__name__} defines no transform")

    def tracks(self) -> Sequence[Any] | None:
        """The ops, classes of ops or patterns that it is tried on. None means all."""
        return None

    def rewrite(self, fgraph: FunctionGraph) -> None:
        """Apply it all over `fgraph` and its inner graphs, until it fires no more."""
        fgraph._graph = apply_user_rules(fgraph._graph, [as_rule(self)])

    def __repr__(self) -> str:
        return name_of(self)


def name_of(rewriter: Any) -> str:
    given = getattr(rewriter, "__name__", None) or getattr(rewriter, "name", None)
    return str(given or type(rewriter).__name__)


def as_rule(
    rewriter: Any, name: str | None = None, tags: Iterable[str] = (), position: float = 0
) -> Rule:
    make = partial(Rule, name or name_of(rewriter), by_user=True, position=position)
    if isinstance(rewriter, GraphRewriter):
        whole = partial(edited, edit=rewriter.rewrite)
        return make(whole, (), tuple(tags), whole=True, source=rewriter)
    if not isinstance(rewriter, NodeRewriter):
        raise TypeError(f"expected a rewriter, such as node_rewriter makes, not {rewriter!r}")
    tracks = rewriter.tracks()
    roots = (Op,) if tracks is None else tuple(map(checked_name, tracks))
    return make(rewriter.transform, roots, tuple(tags), source=rewriter)


class _OnGraph(GraphRewriter):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__, self.__doc__ = function, name_of(function), function.__doc__

    def apply(self, fgraph: FunctionGraph, *args: Any, **kwargs: Any) -> Any:
        return self.function(fgraph, *args, **kwargs)


class _OnNode(NodeRewriter):
    def __init__(self, function: Callable[..., Any], tracks: Sequence[Any] | None) -> None:
        self.fn, self.__name__, self.__doc__ = function, name_of(function), function.__doc__
        self._tracks = None if tracks is None else [*map(checked_name, tracks)]

    def transform(self, fgraph: Any, node: Apply, enforce_tracks: bool = True) -> Any:
        checks = enforce_tracks and self._tracks is not None
        if checks and not any(names(name, node) for name in self._tracks or ()):
            return None
        return self.fn(fgraph, node)

    def tracks(self) -> Sequence[Any] | None:
        return self._tracks


def graph_rewriter(f: Callable[..., Any]) -> GraphRewriter:
    """Make a rewriter of a function that changes the `FunctionGraph` that it is given."""
    return _OnGraph(f)


def node_rewriter(tracks: Sequence[Any] | None) -> Callable[[Any], NodeRewriter]:
    """Make a rule of a function `(fgraph, node)` that returns the node's new outputs, or None.

    Args:
        tracks: The ops, classes of ops or patterns that it is tried on. None means all.
    """
    return lambda function: _OnNode(function, tracks)


class MergeOptimizer(GraphRewriter):
    """Makes one node of those that apply the same op to the same inputs."""

    def apply(self, fgraph: FunctionGraph) -> None:
        """Merge the nodes of `fgraph`."""
        fgraph._graph = Builder().graph(fgraph._graph)


class SequentialGraphRewriter(GraphRewriter):
    """Runs rewriters one after another. They are given singly, or as one list."""

    def __init__(self, *rewrites: Any) -> None:
        listed = len(rewrites) == 1 and isinstance(rewrites[0], list | tuple)
        self.rewriters = list(rewrites[0] if listed else rewrites)

    def apply(self, fgraph: FunctionGraph) -> None:
        """Run each on `fgraph`."""
        for rewriter in self.rewriters:
            rewriter.rewrite(fgraph)


class WalkingGraphRewriter(GraphRewriter):
    """Tries a node rewriter, or the first that fires of a list, on every node.

    Args:
        order: Checked, but a sweep shows each rule the graph as it was before that sweep.
        ignore_newtrees: Make one sweep, so that no rule is tried on what a rule made.
    """

    def __init__(
        self, node_rewriter: Any, order: str = "in_to_out", ignore_newtrees: bool = False
    ) -> None:
        if order not in ("in_to_out", "out_to_in", "dfs"):
            raise ValueError(f'order is "in_to_out", "out_to_in" or "dfs", not {order!r}')
        given = node_rewriter if isinstance(node_rewriter, list | tuple) else [node_rewriter]
        self._rules, self._once = [*map(as_rule, given)], ignore_newtrees
        if whole := [rule.name for rule in self._rules if rule.whole]:
            raise TypeError(f"{whole[0]} rewrites graphs, so it cannot be tried on nodes")
        self.__name__ = " or ".join(rule.name for rule in self._rules)

    def apply(self, fgraph: FunctionGraph) -> None:
        """Sweep over `fgraph`."""
        fgraph._graph = apply_user_rules(fgraph._graph, self._rules, once=self._once, inner=False)


def in2out(*node_rewriters: Any, name: str | None = None, **options: Any) -> GraphRewriter:
    """A `WalkingGraphRewriter` of these node rewriters."""
    rewriter = WalkingGraphRewriter(node_rewriters, **options)
    rewriter.__name__ = name or rewriter.__name__
    return rewriter


out2in = dfs_rewriter = in2out


class EquilibriumGraphRewriter(GraphRewriter):
    """Runs node and graph rewriters in turn until none changes the graph.

    Args:
        max_use_ratio, ignore_newtrees: Without effect. Rules that never stop are an error.
        final_rewriters, cleanup_rewriters: Graph rewriters that end each round.
    """

    def __init__(
        self,
        rewriters: Iterable[Any],
        *,
        ignore_newtrees: bool = True,
        max_use_ratio: float | None = None,
        final_rewriters: Iterable[Any] | None = None,
        cleanup_rewriters: Iterable[Any] | None = None,
    ) -> None:
        self._rules = [*map(as_rule, rewriters)]
        self._last = [*map(as_rule, [*(final_rewriters or ()), *(cleanup_rewriters or ())])]

    def apply(self, fgraph: FunctionGraph) -> None:
        """Rewrite `fgraph` to a fixed point."""
        on_nodes = [rule for rule in self._rules if not rule.whole]
        on_graphs = [rule for rule in self._rules if rule.whole] + self._last
        for _ in range(MOST_ROUNDS):
            fgraph._graph = before = apply_user_rules(fgraph._graph, on_nodes, inner=False)
            for rule in on_graphs:
                rule.source.rewrite(fgraph)
            if not on_graphs or fgraph._graph == before:
                return
        listed = " or ".join(rule.name for rule in on_graphs)
        raise RewriteError(f"the rewrite rule {listed} does not stop")


def copy_stack_trace(from_var: Any, to_var: Any) -> Any:
    """Returns `to_var`. What a rule builds gets the source line of the node that it replaces."""
    return to_var
