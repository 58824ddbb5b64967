"""Walks over graphs. All are iterative, deterministic and linear in the size of the graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from tenfold import aliases
from tenfold.graph.nodes import Apply, Variable

__getattr__ = aliases.resolver(__name__)


def toposort(outputs: Iterable[Variable], blockers: Collection[Variable] = ()) -> list[Apply]:
    """The nodes that compute `outputs`, each after its inputs, not looking behind `blockers`."""
    order: list[Apply] = []
    seen: set[Apply] = set()
    stack: list[tuple[Apply | None, Iterator[Variable]]] = [(None, iter(outputs))]
    while stack:
        node, rest = stack[-1]
        for variable in rest:
            owner = variable._owner
            if owner is not None and owner not in seen and variable not in blockers:
                seen.add(owner)
                stack.append((owner, iter(owner._inputs)))
                break
        else:
            stack.pop()
            if node is not None:
                order.append(node)
    return order


def io_toposort(inputs: Iterable[Variable], outputs: Iterable[Variable]) -> list[Apply]:
    """The nodes between `inputs` and `outputs`, each after those that it reads."""
    return toposort(outputs, set(inputs))


def ancestors(
    graphs: Iterable[Variable], blockers: Iterable[Variable] | None = None
) -> Iterator[Variable]:
    """`graphs` and every variable that they depend on, not looking behind `blockers`."""
    blocked, seen = set(blockers or ()), set()
    stack = list(graphs)[::-1]
    while stack:
        variable = stack.pop()
        if variable not in seen:
            seen.add(variable)
            yield variable
            if variable not in blocked:
                stack += variable.args[::-1]


def graph_inputs(
    graphs: Iterable[Variable], blockers: Iterable[Variable] | None = None
) -> Iterator[Variable]:
    """The variables without an owner that `graphs` depend on, constants included."""
    return (variable for variable in ancestors(graphs, blockers) if variable.owner is None)
