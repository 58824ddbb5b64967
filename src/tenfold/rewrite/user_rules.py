"""Running users' `(fgraph, node)` rules, in sweeps over finished graphs until none fires.

No built-in rule runs in between, so a user's rule and one of ours cannot undo each other for ever.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.traversal import toposort
from tenfold.graph.types import TensorType
from tenfold.rewrite.driver import Replacements, RewriteError, Sweep, Watch, conformed
from tenfold.rewrite.registry import Rule

_MOST_ROUNDS = 100
_MOST_GROWTH = 50


class GraphView:
    """What a user's rule may ask of the graph that it runs in."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @property
    def inputs(self) -> list[Variable]:
        return list(self._graph.inputs)

    @property
    def outputs(self) -> list[Variable]:
        return list(self._graph.outputs)

    @cached_property
    def apply_nodes(self) -> set[Apply]:
        """The nodes that the outputs depend on."""
        return set(self._graph.nodes)

    @cached_property
    def clients(self) -> dict[Variable, list[tuple[Any, int]]]:
        """Each variable's readers as `(node, position)`, or `("output", position)`."""
        clients: dict[Variable, list[tuple[Any, int]]] = {x: [] for x in self._graph.inputs}
        for node in self._graph.nodes:
            for position, variable in enumerate(node.inputs):
                clients.setdefault(variable, []).append((node, position))
            clients.update((output, []) for output in node.outputs)
        for position, variable in enumerate(self._graph.outputs):
            clients.setdefault(variable, []).append(("output", position))
        return clients

    @property
    def variables(self) -> set[Variable]:
        """Every variable in the graph."""
        return set(self.clients)

    def toposort(self) -> list[Apply]:
        """The nodes, each after those that it reads."""
        return list(self._graph.nodes)


def substitute_for(new: Any, old: Variable) -> Variable:
    """`new`, with what was known of the lengths of `old`. Raises `TypeError` if it does not fit."""
    if not isinstance(new, Variable):
        raise TypeError(f"a replacement for {old!r} must be a Variable, not {type(new).__name__}")
    if isinstance(old.type, TensorType) and isinstance(new.type, TensorType):
        pairs = zip(new.type.shape, old.type.shape)
        if (new.dtype, new.ndim) == (old.dtype, old.ndim) and all(
            a == b or None in (a, b) for a, b in pairs
        ):
            return new if old.type.is_super(new.type) else conformed(new, old)
    elif old.type.is_super(new.type):
        return new
    raise TypeError(f"{new!r}, of type {new.type}, cannot replace {old!r}, of type {old.type}")


def apply_user_rules(graph: Graph, rules: Sequence[Rule], watch: Watch | None = None) -> Graph:
    """`graph` once none of `rules` fires on it, or on its inner graphs."""
    if not rules:
        return graph
    sweep, largest = Sweep((), watch=watch), _MOST_GROWTH * len(graph.nodes) + 1000
    for _ in range(_MOST_ROUNDS):
        view, names = GraphView(graph), {}
        replacements: Replacements = {}
        for node in graph.nodes:
            for rule in rules:
                if rule.tracks(node.op) and (results := _results(rule, view, node)):
                    replacements[node] = sweep.fired(rule.name, node, results)
                    names[rule.name] = node
                    break
            else:
                if isinstance(node.op, Nested):
                    inner = tuple(apply_user_rules(g, rules, watch) for g in node.op.graphs)
                    if any(new is not old for new, old in zip(inner, node.op.graphs)):
                        op = node.op.with_graphs(inner)
                        replacements[node] = op.apply(node.inputs, node.origin).outputs
        if not replacements:
            return graph
        graph = sweep.replaced(graph, replacements)
        if not names:
            return graph
        if len(graph.nodes) > largest:
            break
    raise RewriteError.of(" or ".join(names), next(iter(names.values())), "does not stop")


def _results(rule: Rule, view: GraphView, node: Apply) -> list[Variable] | None:
    try:
        given = rule.function(view, node)
    except Exception as error:
        raise RewriteError.of(rule.name, node, f"raised {error!r}") from error
    if given is None or given is False:
        return None
    if isinstance(given, Mapping) and set(given) <= set(node.outputs):
        given = [given.get(output) for output in node.outputs]
    if not isinstance(given, list | tuple) or len(given) != len(node.outputs):
        fault = f"returned {given!r}, not a list of {len(node.outputs)} variables"
        raise RewriteError.of(rule.name, node, fault)
    try:
        pairs = zip(given, node.outputs)
        results = [old if new is None else substitute_for(new, old) for new, old in pairs]
    except TypeError as error:
        raise RewriteError.of(rule.name, node, f"gave the wrong type ({error})") from error
    made = toposort(results, view.clients)
    for x in (*results, *(x for new in made for x in new.inputs)):
        if not (x.owner or x in view.clients or isinstance(x, Constant)):
            raise RewriteError.of(rule.name, node, f"needs {x!r}, which is not in the graph")
    return None if results == list(node.outputs) else results
