"""A graph that can be edited, over nodes that cannot.

A replacement rebuilds what lies downstream of it, and the graph remembers which new variable took
each old one's place, so that variables found before an edit can still be named after it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tenfold import aliases
from tenfold.editing.replacing import cloned, validated
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.traversal import ancestors, graph_inputs, toposort
from tenfold.rewrite.user_rules import GraphView, substitute_for

_CALLBACKS = ("on_import", "on_change_input", "on_prune", "orderings")


class ReplaceValidate:
    """For `attach_feature`. It adds nothing, since every replacement is validated anyway."""


class _Clients(dict[Variable, list[tuple[Any, int]]]):
    """Answers too for a variable that was rebuilt since it was found."""

    latest: Callable[[Variable], Variable]

    def __missing__(self, variable: Variable) -> list[tuple[Any, int]]:
        if (successor := self.latest(variable)) not in self:
            raise KeyError(variable)
        return self[successor]


class _Nodes(set[Apply]):
    """Holds too a node that was rebuilt since it was found."""

    latest: Callable[[Variable], Variable]

    def __contains__(self, node: Any) -> bool:
        owners = (self.latest(x).owner for x in getattr(node, "outputs", ()))
        return any(map(super().__contains__, owners))


class FunctionGraph:
    """`outputs` as a function of `inputs`, with the readers of each variable at hand.

    Args:
        inputs: By default, every variable without an owner that is not a constant.
        clone: Work on a copy of the nodes, and with `copy_inputs` of the inputs too.
        features: Each is passed to `attach_feature`.
        memo: A dictionary that is filled with the copy of each variable and node.

    Attributes:
        inputs, outputs: Lists of variables.
    """

    def __init__(
        self,
        inputs: Sequence[Variable] | None = None,
        outputs: Sequence[Variable] | None = None,
        clone: bool = True,
        copy_inputs: bool = True,
        *,
        features: Iterable[Any] | None = None,
        memo: dict[Any, Any] | None = None,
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
            if memo is not None:
                memo.update(copies)
        self._checks: list[Variable] = []  # computed only for the errors that they may raise
        self._successors: dict[Variable, Variable] = {}
        self._viewed: tuple[list[Variable], GraphView, _Clients, _Nodes] | None = None
        for feature in features or ():
            self.attach_feature(feature)

    dprint = aliases.dprint

    @property
    def _graph(self) -> Graph:
        return Graph(self.inputs, self.outputs, self._checks)

    @_graph.setter
    def _graph(self, graph: Graph) -> None:
        self.outputs, self._checks = list(graph.outputs), list(graph.checks)

    def _views(self) -> tuple[GraphView, _Clients, _Nodes]:
        ends = self.inputs + self.outputs + self._checks
        if self._viewed is None or self._viewed[0] != ends:
            view = GraphView(self._graph)
            clients, nodes = _Clients(view.clients), _Nodes(view.apply_nodes)
            clients.latest = nodes.latest = self._latest
            self._viewed = ends, view, clients, nodes
        return self._viewed[1:]

    @property
    def clients(self) -> dict[Variable, list[tuple[Any, int]]]:
        """Each variable's readers as `(node, position)`, or `("output", position)`."""
        return self._views()[1]

    @property
    def apply_nodes(self) -> set[Apply]:
        """The nodes that the outputs depend on."""
        return self._views()[2]

    @property
    def variables(self) -> set[Variable]:
        """Every variable in the graph."""
        return self._views()[0].variables

    def toposort(self) -> list[Apply]:
        """The nodes, each after those that it reads."""
        return self._views()[0].toposort()

    def attach_feature(self, feature: Any) -> None:
        """Call the feature's `on_attach`. One that wants to follow edits of nodes is refused."""
        if wanted := [name for name in _CALLBACKS if hasattr(feature, name)]:
            raise TypeError(
                f"{type(feature).__name__}.{wanted[0]} would never be called: nodes are not edited"
            )
        if hasattr(feature, "on_attach"):
            feature.on_attach(self)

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
        before = self.inputs, self._graph, dict(self._successors)
        try:
            for old, new in pairs:
                self._replace(old, validated([(old, new)])[old], import_missing)
        except Exception as error:
            self.inputs, self._graph, self._successors = before
            if reason is not None:
                error.add_note(f"The reason for the replacement was: {reason}")
            raise

    replace_validate, replace_all_validate = replace, replace_all

    def _replace(self, old: Variable, new: Variable, import_missing: bool) -> None:
        present = self.clients
        while old not in present and old in self._successors:
            old = self._successors[old]
        if old not in present:
            return
        cited = [x for x in ancestors([new], present) if x in self._successors]
        stale = {x: y for x in cited if (y := self._latest(x)) is not x}
        new = _rebuilt([new], stale).get(new, new)
        if import_missing:
            self.inputs = self.inputs + _missing([new], self.inputs)
        self._require_inputs([new], self.inputs)
        copies = _rebuilt(self.outputs + self._checks, {old: new})
        self._checks = [copies.get(x, x) for x in self._checks]
        self.outputs = [copies.get(x, x) for x in self.outputs]
        del copies[old]
        self._successors.update(copies)

    def _latest(self, variable: Variable) -> Variable:
        present = self.clients
        while variable not in present and variable in self._successors:
            variable = self._successors[variable]
        return variable

    @staticmethod
    def _require_inputs(roots: Sequence[Variable], inputs: Sequence[Variable]) -> None:
        if missing := _missing(roots, inputs):
            raise ValueError(f"{missing[0]!r} is needed, but is not among the graph's inputs")

    def clone(self) -> FunctionGraph:
        """A copy with its own inputs and nodes."""
        return FunctionGraph(self.inputs, self.outputs)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_viewed": None, "_successors": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_checks": [], **state, "_viewed": None})

    def __contains__(self, item: Variable | Apply) -> bool:
        if isinstance(item, Apply):
            return item in self.apply_nodes
        return self._latest(item) in self.clients

    def __repr__(self) -> str:
        return f"FunctionGraph({', '.join(repr(x.owner or x) for x in self.outputs)})"


def edited(graph: Graph, edit: Callable[[FunctionGraph], Any]) -> Graph:
    """What `edit` makes of a closed graph, or `graph` itself if it changes nothing."""
    fgraph = FunctionGraph(graph.inputs, graph.outputs, clone=False)
    fgraph._graph = graph
    edit(fgraph)
    if tuple(fgraph.inputs) != graph.inputs or len(fgraph.outputs) != len(graph.outputs):
        raise ValueError("a rewrite must keep the graph's inputs and the number of its outputs")
    fgraph._require_inputs(fgraph.outputs, fgraph.inputs)
    fgraph.outputs = [*map(substitute_for, fgraph.outputs, graph.outputs)]
    result = fgraph._graph
    return graph if (result.outputs, result.checks) == (graph.outputs, graph.checks) else result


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
