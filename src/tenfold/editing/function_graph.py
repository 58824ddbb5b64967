"""A graph that can be edited, over nodes that cannot.

A replacement rebuilds what lies downstream of it, and the graph remembers which new variable took
each old one's place, so that variables found before an edit can still be named after it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tenfold.editing.replacing import cloned, validated
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.traversal import graph_inputs, toposort
from tenfold.rewrite.user_rules import GraphView


class FunctionGraph:
    """`outputs` as a function of `inputs`, with the readers of each variable at hand.

    Args:
        inputs: By default, every variable without an owner that is not a constant.
        clone: Work on a copy of the nodes, and with `copy_inputs` of the inputs too.

    Attributes:
        inputs, outputs: Lists of variables.
    """

    def __init__(
        self,
        inputs: Sequence[Variable] | None = None,
        outputs: Sequence[Variable] | None = None,
        clone: bool = True,
        copy_inputs: bool = True,
    ) -> None:
        if outputs is None:
            raise ValueError("a FunctionGraph needs outputs")
        if inputs is None:
            inputs = [x for x in graph_inputs(outputs) if not isinstance(x, Constant)]
        self.inputs, self.outputs = list(inputs), list(outputs)
        for variable in self.inputs + self.outputs:
            if not isinstance(variable, Variable):
                raise TypeError(f"a FunctionGraph holds variables, not {type(variable).__name__}")
        fresh = {x: x.clone() for x in self.inputs if clone and (copy_inputs or x.owner)}
        if not clone and (computed := [x for x in self.inputs if x.owner]):
            raise ValueError(f"the input {computed[0]!r} has an owner, so it needs clone=True")
        self._require_inputs(self.outputs, self.inputs)
        if clone:
            copies = cloned(self.outputs, fresh)
            self.inputs = [copies.get(x, x) for x in self.inputs]
            self.outputs = [copies.get(x, x) for x in self.outputs]
        self._successors: dict[Variable, Variable] = {}
        self._viewed: tuple[list[Variable], GraphView] | None = None

    @property
    def _view(self) -> GraphView:
        if self._viewed is None or self._viewed[0] != self.inputs + self.outputs:
            self._viewed = self.inputs + self.outputs, GraphView(Graph(self.inputs, self.outputs))
        return self._viewed[1]

    @property
    def clients(self) -> dict[Variable, list[tuple[Any, int]]]:
        """Each variable's readers as `(node, position)`, or `("output", position)`."""
        return self._view.clients

    @property
    def apply_nodes(self) -> set[Apply]:
        """The nodes that the outputs depend on."""
        return self._view.apply_nodes

    @property
    def variables(self) -> set[Variable]:
        """Every variable in the graph."""
        return self._view.variables

    def toposort(self) -> list[Apply]:
        """The nodes, each after those that it reads."""
        return self._view.toposort()

    def replace(
        self, var: Variable, new_var: Any, reason: Any = None, import_missing: bool = False
    ) -> None:
        """Make every reader of `var` read `new_var`. If that is refused, nothing changes.

        Args:
            reason: Named in the error, if there is one.
            import_missing: Add the inputs that `new_var` needs, instead of refusing.
        """
        self.replace_all([(var, new_var)], reason, import_missing)

    def replace_all(
        self,
        pairs: Iterable[tuple[Variable, Any]],
        reason: Any = None,
        import_missing: bool = False,
    ) -> None:
        """Make each replacement in turn. If any is refused, nothing changes."""
        before = self.inputs, self.outputs, dict(self._successors)
        try:
            for old, new in pairs:
                self._replace(old, validated([(old, new)])[old], import_missing)
        except Exception as error:
            self.inputs, self.outputs, self._successors = before
            if reason is not None:
                error.add_note(f"The reason for the replacement was: {reason}")
            raise

    def _replace(self, old: Variable, new: Variable, import_missing: bool) -> None:
        present = self.clients
        while old not in present and old in self._successors:
            old = self._successors[old]
        if old not in present:
            return
        stale = {x: y for x in self._successors if (y := self._latest(x)) is not x}
        new = _rebuilt([new], stale).get(new, new)
        if import_missing:
            self.inputs = self.inputs + _missing([new], self.inputs)
        self._require_inputs([new], self.inputs)
        copies = _rebuilt(self.outputs, {old: new})
        self.outputs = [copies.get(x, x) for x in self.outputs]
        del copies[old]
        self._successors.update(copies)

    def _latest(self, variable: Variable) -> Variable:
        while variable not in self.clients and variable in self._successors:
            variable = self._successors[variable]
        return variable

    @staticmethod
    def _require_inputs(roots: Sequence[Variable], inputs: Sequence[Variable]) -> None:
        if missing := _missing(roots, inputs):
            raise ValueError(f"{missing[0]!r} is needed, but is not among the graph's inputs")

    def clone(self) -> FunctionGraph:
        """A copy with its own inputs and nodes."""
        return FunctionGraph(self.inputs, self.outputs)

    def __contains__(self, item: Variable | Apply) -> bool:
        return item in (self.apply_nodes if isinstance(item, Apply) else self.clients)

    def __repr__(self) -> str:
        return f"FunctionGraph({', '.join(repr(x.owner or x) for x in self.outputs)})"


def _missing(roots: Sequence[Variable], inputs: Sequence[Variable]) -> list[Variable]:
    known = set(inputs)
    return [x for x in graph_inputs(roots, known) if x not in known and not isinstance(x, Constant)]


def _rebuilt(roots: Sequence[Variable], changes: dict[Variable, Variable]) -> dict[Any, Variable]:
    """`changes`, and the new variable for each one downstream of them."""
    copies = dict(changes)
    for node in toposort(roots, changes):
        if any(x in copies for x in node.inputs):
            copy = node.op.remake(node, [copies.get(x, x) for x in node.inputs])
            for old, new in zip(node.outputs, copy.outputs):
                new.name = old.name
                copies.setdefault(old, new)
    return copies
