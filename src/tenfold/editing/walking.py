"""The walks over graphs that only users ask for. Each is iterative, and linear in the graph."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from tenfold.graph.frozen import Nested
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.shared import SharedVariable
from tenfold.graph.traversal import ancestors, graph_inputs, toposort


def explicit_graph_inputs(graph: Variable | Iterable[Variable]) -> Iterator[Variable]:
    """The inputs that a function of `graph` must be given: neither constants nor shared."""
    roots = [graph] if isinstance(graph, Variable) else graph
    return (x for x in graph_inputs(roots) if not isinstance(x, Constant | SharedVariable))


def walk(
    nodes: Iterable[Any],
    expand: Callable[[Any], Iterable[Any] | None],
    bfs: bool = True,
    return_children: bool = False,
) -> Iterator[Any]:
    """`nodes`, and all that is reached from them, each once.

    Args:
        expand: Gives an item's children, or None.
        bfs: Go breadth first. Otherwise depth first, from the last child.
        return_children: Give each item paired with its children.
    """
    waiting, seen = deque(nodes), set()
    while waiting:
        item = waiting.popleft() if bfs else waiting.pop()
        if item not in seen:
            seen.add(item)
            children = expand(item)
            yield (item, children) if return_children else item
            waiting.extend(children or ())


def vars_between(ins: Iterable[Variable], outs: Iterable[Variable]) -> Iterator[Variable]:
    """`outs`, and every input and output of the nodes that compute them from `ins`."""
    ends = set(ins)
    around = lambda x: () if x in ends or x.owner is None else x.args + x.owner.outputs
    return walk(outs, around, bfs=False)


def applys_between(ins: Iterable[Variable], outs: Iterable[Variable]) -> Iterator[Apply]:
    """The nodes that compute `outs` from `ins`, each before those that it reads."""
    return reversed(toposort(outs, set(ins)))


def variable_depends_on(variable: Variable, depends_on: Variable | Collection[Variable]) -> bool:
    """Whether `variable` is one of `depends_on`, or is computed from one."""
    sought = {depends_on} if isinstance(depends_on, Variable) else set(depends_on)
    return not sought.isdisjoint(ancestors([variable]))


def truncated_graph_inputs(
    outputs: Iterable[Variable], ancestors_to_include: Collection[Variable] | None = None
) -> list[Variable]:
    """The inputs of the least graph that computes `outputs` and reads `ancestors_to_include`.

    They are those ancestors, and the last values on each path that depend on none of them.
    """
    roots, marked = list(outputs), set(ancestors_to_include or ())
    if not marked:
        return list(dict.fromkeys(roots))
    downstream: set[Variable] = set()
    for node in toposort(roots):
        if any(x in marked or x in downstream for x in node.inputs):
            downstream.update(node.outputs)
    reached = walk(roots, lambda x: x.args if x in downstream else None, bfs=False)
    return [x for x in reached if x in marked or x not in downstream]


def get_var_by_name(graphs: Iterable[Variable], target_var_id: str) -> tuple[Variable, ...]:
    """The variables of this name in `graphs`, and in the bodies of their loops and branches."""

    def behind(x: Variable) -> list[Variable]:
        bodies = x.op.graphs if isinstance(x.op, Nested) else ()
        return [*x.args, *(output for body in bodies for output in body.outputs)]

    return tuple(x for x in walk(graphs, behind) if x.name == target_var_id)
