"""Closed graphs: what passes read and write, and what loops and branches hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Primitive
from tenfold.graph.origin import Origin
from tenfold.graph.traversal import toposort
from tenfold.graph.types import Type

DEEPEST_NESTING = 32  # passes recurse into inner graphs, and only there


class Graph:
    """`outputs` as a function of `inputs`, which have no owners. Its other leaves are constants.

    `checks` are values that nobody reads, computed for the errors that they may raise. Two graphs
    of the same structure are equal, whatever their variables are called.
    """

    def __init__(
        self,
        inputs: Iterable[Variable],
        outputs: Iterable[Variable],
        checks: Iterable[Variable] = (),
    ) -> None:
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)
        self.checks = tuple(checks)
        self.settled: Any = None  # a sweep's note of the rules that none of its nodes answers to

    @cached_property
    def nodes(self) -> list[Apply]:
        return toposort(self.checks + self.outputs)

    @cached_property
    def nesting(self) -> int:
        """How many graphs deep its loops and branches go."""
        inner = (
            g for node in self.nodes if Nested in type(node.op).__mro__ for g in node.op.graphs
        )
        return max((1 + graph.nesting for graph in inner), default=0)

    @cached_property
    def clients(self) -> dict[Variable, list[Apply | None]]:
        """The readers of each variable that has any, once for each read. None is the caller."""
        clients: dict[Variable, list[Apply | None]] = {}
        for node in self.nodes:
            for variable in node._inputs:
                clients.setdefault(variable, []).append(node)
        for variable in self.outputs:
            clients.setdefault(variable, []).append(None)
        return clients

    @cached_property
    def structure(self) -> tuple[Any, ...]:
        numbers: dict[Variable, int] = {variable: k for k, variable in enumerate(self.inputs)}

        def mention(variables: Iterable[Variable]) -> tuple[Any, ...]:
            return tuple(
                constant_key(v) if isinstance(v, Constant) else numbers[v] for v in variables
            )

        steps = []
        for node in self.nodes:
            steps.append((node.op, mention(node.inputs)))
            for output in node.outputs:
                numbers[output] = len(numbers)
        types = tuple(variable.type for variable in self.inputs)
        return types, tuple(steps), mention(self.outputs), mention(self.checks)

    @cached_property
    def _hash(self) -> int:
        return hash(self.structure)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Graph) and self.structure == other.structure)

    def __repr__(self) -> str:
        return f"<graph of {len(self.nodes)} nodes>"

    def inline(self, arguments: Sequence[Variable]) -> tuple[list[Variable], list[Variable]]:
        """The outputs and the checks, rebuilt over `arguments`."""
        roots = substitute(
            self.checks + self.outputs, dict(zip(self.inputs, arguments, strict=True))
        )
        return roots[len(self.checks) :], roots[: len(self.checks)]

    def retyped(self, types: Sequence[Type]) -> Graph:
        """The same graph over inputs of other lengths."""
        if all(old.type == new for old, new in zip(self.inputs, types, strict=True)):
            return self
        inputs = [new(old.name) for old, new in zip(self.inputs, types)]
        return Graph(inputs, *self.inline(inputs))


class Nested(Primitive):
    """A primitive that holds closed graphs, such as a loop or a branch."""

    @property
    def graphs(self) -> tuple[Graph, ...]:
        raise NotImplementedError

    def with_graphs(self, graphs: Sequence[Graph]) -> Nested:
        """The same op over equivalent graphs."""
        raise NotImplementedError

    def apply(self, inputs: Sequence[Variable], origin: Origin) -> Apply:
        if any(graph.nesting >= DEEPEST_NESTING for graph in self.graphs):
            raise ValueError(
                f"loops and branches nest at most {DEEPEST_NESTING} deep (at {origin})"
            )
        return super().apply(inputs, origin)

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        """The results as the inner graphs give them, since they need not be arrays."""
        return list(self.reference(*inputs))


def constant_key(variable: Constant) -> Any:
    """Equal for constants that hold the same bits."""
    data = variable.data
    return (variable.type, data.tobytes()) if isinstance(data, np.ndarray) else variable


def substitute(outputs: Sequence[Variable], changes: Mapping[Variable, Variable]) -> list[Variable]:
    """`outputs` with all that lies downstream of `changes` rebuilt. Nothing is merged."""
    new = dict(changes)
    for node in toposort(outputs, changes):
        if any(variable in new for variable in node._inputs):
            copy = node.op.remake(node, [new.get(variable, variable) for variable in node._inputs])
            for old, output in zip(node._outputs, copy._outputs):
                output.name = old.name
                new.setdefault(old, output)
    return [new.get(output, output) for output in outputs]
