"""The stage of rules that look at constant data, between the early sweeps and the late one.

Each rule has a turn of its own, in the order of registration. It reads the finished outermost
graph, in stable forms and with composites whole, and its results meet the early rules before the
next turn. A graph without data costs nothing, and a rule that does not fire one scan of the nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Op
from tenfold.rewrite.driver import Replacements, RewriteError, Sweep
from tenfold.rewrite.registry import Clients, Rule, data, rewrite

_Function = TypeVar("_Function", bound=Callable[..., Any])


def data_rule(*roots: type[Op]) -> Callable[[_Function], _Function]:
    """Register a rule with the tag "data".

    With `roots` it takes a node's output and the graph's clients, like any rule with readers.
    Without, it takes the graph and gives a dictionary from variables to their equivalents, each of
    which may read the variables that come before its own.
    """
    return rewrite(*roots, stage=data, readers=True)


def is_data_rule(rule: Rule) -> bool:
    return rule.tags == (data,) and not rule.by_user


def apply_data_rules(graph: Graph, rules: Sequence[Rule], sweep: Sweep) -> Graph:
    """The graph after each rule's turn. `sweep` holds the rules that their results meet."""
    if not any(x.fixed for x in graph.inputs):
        return graph
    for rule in rules:
        turn = _by_node if rule.roots else _at_once
        if replacements := turn(graph, rule, sweep):
            graph = sweep.replaced(graph, replacements)
    return graph


def _by_node(graph: Graph, rule: Rule, sweep: Sweep) -> Replacements:
    nodes = [x for x in graph.nodes if issubclass(type(x._op), rule.roots) and not x._op.opaque]
    clients = Clients(graph.clients if nodes else {})
    replacements: Replacements = {}
    for node in nodes:
        subject = node.outputs[0] if len(node.outputs) == 1 else node
        if results := sweep.tried(rule.name, node, rule.function, subject, clients):
            replacements[node] = results
    return replacements


def _at_once(graph: Graph, rule: Rule, sweep: Sweep) -> Replacements:
    try:
        changes: dict[Variable, Variable] = rule.function(graph)
    except Exception as error:
        raise RewriteError(f"the rewrite rule {rule.name} raised {error!r}") from error
    nodes = (node for node in graph.nodes if node.outputs[0] in changes) if changes else ()
    return {node: sweep.accepted(rule.name, node, changes[node.out]) for node in nodes}
