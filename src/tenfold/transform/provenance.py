"""Crediting the nodes that a rule builds to the user's line that the rule was applied to."""

from __future__ import annotations

from collections.abc import Iterable

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.origin import Origin


def stamp(variable: Variable, origin: Origin, stamped: set[Apply]) -> None:
    """Give `origin` to the nodes behind `variable` that are not in `stamped`, and add them."""
    stack = [variable]
    while stack:
        node = stack.pop()._owner
        if node is not None and node not in stamped:
            stamped.add(node)
            node.origin = origin
            stack += node.op.operands(node)  # lengths lead to old nodes anywhere in the graph


def owners(variables: Iterable[Variable | None]) -> list[Apply]:
    return [x.node for x in variables if x is not None and x.owner is not None]
