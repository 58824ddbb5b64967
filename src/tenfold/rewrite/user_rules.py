"""Running users' `(fgraph, node)` rules, in sweeps over finished graphs until none fires.

No built-in rule runs in between, so a user's rule and one of ours cannot undo each other for ever.
Those rules see the graph both as it was written and as it was simplified. A rule on a whole graph
runs once, on whichever of the two its position says.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.traversal import toposort
from tenfold.graph.types import TensorType
from tenfold.rewrite.driver import Replacements, RewriteError, Sweep, Watch, conformed
from tenfold.rewrite.registry import POSITIONS, Rule, canonicalize, specialize

MOST_ROUNDS = 100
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

    def __contains__(self, item: Variable | Apply) -> bool:
        return item in (self.apply_nodes if isinstance(item, Apply) else self.clients)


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


def before_simplifying(graph: Graph, rules: Sequence[Rule], watch: Watch | None) -> Graph:
    graph = _wholly(graph, [r for r in rules if r.position < POSITIONS[canonicalize]])
    early = [r for r in rules if not r.whole and r.position < POSITIONS[specialize]]
    return apply_user_rules(graph, early, watch)


def after_simplifying(graph: Graph, rules: Sequence[Rule], watch: Watch | None) -> Graph:
    first, last = POSITIONS[canonicalize], POSITIONS[specialize]
    graph = _wholly(graph, [r for r in rules if first <= r.position < last])
    graph = apply_user_rules(graph, [r for r in rules if not r.whole], watch)
    return _wholly(graph, [r for r in rules if last <= r.position])


def _wholly(graph: Graph, rules: Sequence[Rule]) -> Graph:
    for rule in sorted((r for r in rules if r.whole), key=lambda r: (r.position, r.name)):
        graph = _inside_out(graph, rule)
    return graph


def _inside_out(graph: Graph, rule: Rule) -> Graph:
    inner = {node: _within(node, lambda g: _inside_out(g, rule)) for node in graph.nodes}
    if replacements := {node: results for node, results in inner.items() if results}:
        graph = Sweep(()).replaced(graph, replacements)
    try:
        result: Graph = rule.function(graph)
    except RewriteError:
        raise
    except Exception as error:
        raise RewriteError(f"the rewrite rule {rule.name} raised {error!r}") from error
    return result


def _within(node: Apply, rewrite: Callable[[Graph], Graph]) -> Sequence[Variable] | None:
    """The node's outputs once its inner graphs are rewritten, if that changes any."""
    if not isinstance(node.op, Nested):
        return None
    inner = tuple(map(rewrite, node.op.graphs))
    if all(new is old for new, old in zip(inner, node.op.graphs)):
        return None
    return node.op.with_graphs(inner).apply(node.inputs, node.origin).outputs


def apply_user_rules(
    graph: Graph,
    rules: Sequence[Rule],
    watch: Watch | None = None,
    once: bool = False,
    inner: bool = True,
) -> Graph:
    """`graph` when none of `rules` fires on it any more.

    Args:
        once: Stop after one sweep, so that no rule sees what another made.
        inner: Rewrite the bodies of loops and branches too.
    """
    if not rules:
        return graph
    sweep, largest = Sweep((), watch=watch), _MOST_GROWTH * len(graph.nodes) + 1000
    descend = lambda body: apply_user_rules(body, rules, watch, once)
    for _ in range(MOST_ROUNDS):
        view, names = GraphView(graph), {}
        replacements: Replacements = {}
        for node in graph.nodes:
            for rule in rules:
                if rule.tracks(node) and (results := _results(rule, view, node)):
                    replacements[node] = sweep.fired(rule.name, node, results)
                    names[rule.name] = node
                    break
            else:
                if inner and (outputs := _within(node, descend)):
                    replacements[node] = outputs
        if not replacements:
            return graph
        graph = sweep.replaced(graph, replacements)
        if once or not names:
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
