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
        checks = dict.fromkeys(self.copy(graph.checks))
        outputs = self.copy(graph.outputs)
        inputs = [self.final.get(variable, variable) for variable in graph.inputs]
        return Graph(inputs, outputs, [check for check in checks if check.owner])

    def copy(self, variables: Iterable[Variable]) -> list[Variable]:
        with within_pass():
            return [self._copy(variable) for variable in variables]

    def _copy(self, root: Variable) -> Variable:
        final, table = self.final, self._nodes
        waiting: dict[Apply, tuple[tuple[Any, ...], Sequence[Variable]]] = {}
        origins: list[Origin] = []  # what a rule builds comes from the line of what it replaces
        stack = [root]
        while stack:
            variable = stack[-1]
            if variable in final:
                stack.pop()
                continue
            node = variable._owner
            if node is None:
                final[variable] = self._leaf(variable)
                continue
            key, needed = waiting.get(node, (None, node._inputs))
            missing = [one for one in needed if one not in final]
            if missing:
                stack += missing[::-1]
                continue
            ready = [final[one] for one in needed]
            if key is not None:
                del waiting[node]
                origins.pop()
                results = table[key] = ready
            else:
                key = (node._op, *ready)
                if origins and node.origin is NOWHERE:
                    node.origin = origins[-1]
                if key not in table:
                    same = all(new is old for new, old in zip(ready, needed))
                    copy = node if same else node._op.remake(node, ready)
                    if origins:
                        copy.origin = origins[-1]
                    replacement = self.rewrite(copy) if self.rewrite else None
                    if replacement is not None:
                        if len(waiting) >= self.patience:
                            raise EndlessRewrite(copy)
                        table[key] = None
                        waiting[node] = key, replacement
                        origins.append(copy.origin)
                        if any(one._owner is node for one in replacement):
                            raise EndlessRewrite(copy)
                        continue
                    table[key] = copy._outputs
                    for old, output in zip(node._outputs, copy._outputs):
                        final[output] = output
                        output.name = old.name
                known = table[key]
                if known is None:
                    raise EndlessRewrite(node)
                results = list(known)
            for old, result in zip(node._outputs, results, strict=True):
                final.setdefault(old, result)
        return final[root]

    def _leaf(self, variable: Variable) -> Variable:
        if isinstance(variable, Constant):
            if getattr(variable.data, "size", 0) <= _LARGEST_MERGED_CONSTANT:
                variable = self._constants.setdefault(constant_key(variable), variable)
            self.final[variable] = variable
        return variable
