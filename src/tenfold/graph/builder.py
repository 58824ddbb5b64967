"""The one way in which passes copy a graph: merging equal nodes and applying rules as they go.

Every variable that a builder returns is final: its inputs are final, no equal node exists, and no
rule applies to it. The work is one rule lookup for each distinct node, with no recursion.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tenfold.graph.frozen import Graph, constant_key
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.origin import NOWHERE, Origin
from tenfold.graph.passes import within_pass

# Given a node over final inputs, equivalent outputs built with ordinary functions, or None.
Rewrite = Callable[[Apply], Sequence[Variable] | None]

_LARGEST_MERGED_CONSTANT = 4096  # larger ones are told apart by identity, to spare hashing them


class EndlessRewrite(RuntimeError):
    """Rewriting a node led back to that node, or went on without end."""

    def __init__(self, node: Apply) -> None:
        super().__init__(f"rewriting {node.op} (at {node.origin}) does not stop")
        self.node = node


class Builder:
    """Copies graphs, with `changes` replaced by variables that count as final."""

    def __init__(
        self,
        rewrite: Rewrite | None = None,
        changes: Mapping[Variable, Variable] | None = None,
        patience: int = 200_000,
    ) -> None:
        self.rewrite = rewrite
        self.final: dict[Variable, Variable] = {new: new for new in (changes or {}).values()}
        self.final.update(changes or {})
        self.patience = patience  # the most rewrites that may wait on one another
        self._nodes: dict[tuple[Any, ...], Sequence[Variable] | None] = {}
        self._constants: dict[Any, Constant] = {}

    def graph(self, graph: Graph) -> Graph:
        """The copy of a closed graph. Checks that came to be constants are dropped."""
        if not any(variable._owner for variable in self.final):  # so every node is still needed
            self.copy([node._outputs[0] for node in graph.nodes])  # in order, each is met once
        checks = dict.fromkeys(self.copy(graph.checks))
        outputs = self.copy(graph.outputs)
        inputs = [self.final.get(variable, variable) for variable in graph.inputs]
        return Graph(inputs, outputs, [check for check in checks if check.owner])

    def copy(self, variables: Iterable[Variable]) -> list[Variable]:
        roots = list(variables)
        with within_pass():
            self._copy(roots[::-1])
        return [self.final[root] for root in roots]

    def _copy(self, stack: list[Variable]) -> None:
        final, table, look_up = self.final, self._nodes, self.final.get
        waiting: dict[Apply, tuple[tuple[Any, ...], Sequence[Variable]]] = {}
        origins: list[Origin] = []  # what a rule builds comes from the line of what it replaces
        while stack:
            variable = stack.pop()
            if variable in final:
                continue
            node = variable._owner
            if node is None:
                final[variable] = self._leaf(variable)
                continue
            needed = waiting[node][1] if node in waiting else node._inputs
            ready: Any = tuple(map(look_up, needed))
            if None in ready:
                stack.append(variable)
                stack += [one for one in reversed(needed) if one not in final]
                continue
            if node in waiting:
                results = table[waiting.pop(node)[0]] = ready
                origins.pop()
            else:
                key = (node._op.token or node._op, *ready)
                if origins and node.origin is NOWHERE:
                    node.origin = origins[-1]
                results = table.get(key)
                if results is None:
                    if key in table or len(waiting) > self.patience:
                        raise EndlessRewrite(node)
                    copy = node if ready == needed else node._op.remake(node, ready)
                    if origins:
                        copy.origin = origins[-1]
                    if self.rewrite and (replacement := self.rewrite(copy)) is not None:
                        if any(one._owner is node for one in replacement):
                            raise EndlessRewrite(copy)
                        table[key], waiting[node] = None, (key, replacement)
                        origins.append(copy.origin)
                        stack.append(variable)
                        continue
                    results = table[key] = copy._outputs
                    for output in results:
                        final[output], output.name = output, node._outputs[output.index].name
                    if copy is node:
                        continue
            for old in node._outputs:
                final.setdefault(old, results[old.index])

    def _leaf(self, variable: Variable) -> Variable:
        if isinstance(variable, Constant):
            if getattr(variable.data, "size", 0) <= _LARGEST_MERGED_CONSTANT:
                variable = self._constants.setdefault(constant_key(variable), variable)
            self.final[variable] = variable
        return variable
