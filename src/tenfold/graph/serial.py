"""The stored form of graphs, which pickling uses.

Everything is stored as a call of `restore(version, kind, *fields)`. Primitives are named by their
`name` and settings, never by their classes, so stored graphs outlive any rearrangement of the code.
Only this module's name, `restore`, and the fields below are fixed. A variable stores the nodes that
it needs in order, so nothing recurses, and variables pickled together keep their identities.
"""

from __future__ import annotations

import copyreg
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from tenfold.graph.frozen import Graph
from tenfold.graph.generator import RandomGeneratorType
from tenfold.graph.nodes import Apply, Constant, Variable, constant_of
from tenfold.graph.op import Primitive
from tenfold.graph.origin import Origin
from tenfold.graph.shared import SharedVariable
from tenfold.graph.sparse import SparseTensorType
from tenfold.graph.traversal import toposort
from tenfold.graph.types import TensorType

VERSION = 1
_DERIVED = ("_hash", "settings", "_core_nodes")  # what primitives work out and keep
RESTORERS: dict[str, Callable[..., Any]] = {}
_LATE_RESTORERS = {  # loaded only once they are needed
    "function": "tenfold.compile.function",
    "named": "tenfold.xtensor",
    "named_generator": "tenfold.xtensor",
}


def restore(version: int, kind: str, *fields: Any) -> Any:
    if version > VERSION:
        raise ValueError(
            f"this was stored in format {version}, by a newer Tenfold; "
            f"this one reads formats up to {VERSION}"
        )
    if kind not in RESTORERS:
        import_module(_LATE_RESTORERS[kind])
    return RESTORERS[kind](*fields)


def stored(kind: str, *fields: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns for an object that `RESTORERS[kind]` makes from `fields`."""
    return restore, (VERSION, kind, *fields)


def _mentions(variables: Iterable[Variable]) -> list[Any]:
    return [(x.owner, x.index) if x.owner else x for x in variables]


def _mentioned(mentions: Iterable[Any]) -> list[Variable]:
    return [x[0].outputs[x[1]] if isinstance(x, tuple) else x for x in mentions]


def _notes(variable: Variable) -> tuple[Any, Any]:
    return variable.name, variable._tag and vars(variable._tag)


def _noted(variable: Variable, notes: tuple[Any, Any]) -> Variable:
    variable.name = notes[0]
    if notes[1]:
        vars(variable.tag).update(notes[1])
    return variable


def _store_variable(self: Variable) -> Any:
    if self.owner:
        return stored("output", toposort([self]), self.index)
    if isinstance(self, Constant):
        return stored("constant", self.type, self.data, _notes(self))
    if isinstance(self, SharedVariable):
        options = self._strict, self._allow_downcast
        # The default update depends on the variable itself, so it is set afterwards, as state.
        state = None if self.default_update is None else {"default_update": self.default_update}
        return (*stored("shared", self.type, self._cell[0], options, _notes(self)), state)
    return stored("input", self.type, _notes(self))


def _restore_shared(kind: Any, value: Any, options: tuple[Any, Any], notes: Any) -> Variable:
    variable = getattr(kind, "shared_class", SharedVariable)(kind, value)
    variable._strict, variable._allow_downcast = options
    return _noted(variable, notes)


def _store_node(node: Apply) -> Any:
    types = None if not node.op.opaque else [x.type for x in node.outputs]
    notes = [_notes(x) for x in node.outputs]
    return stored("node", node.op, _mentions(node.inputs), types, notes, node.origin)


def _restore_node(op: Any, inputs: Any, types: Any, notes: Any, origin: Origin) -> Apply:
    if types is None:
        node: Apply = op.apply(_mentioned(inputs), origin)
    else:
        node = Apply(op, _mentioned(inputs), [kind() for kind in types], origin=origin)
    for output, note in zip(node.outputs, notes):
        _noted(output, note)
    return node


def _store_primitive(self: Primitive) -> Any:
    if not self.built_in:
        state = {key: value for key, value in vars(self).items() if key not in _DERIVED}
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]
    return stored("primitive", self.name, self.settings)


def _store_graph(graph: Graph) -> Any:
    return stored(
        "graph", graph.inputs, graph.nodes, _mentions(graph.outputs), _mentions(graph.checks)
    )


RESTORERS.update(
    origin=Origin,
    tensor_type=TensorType,
    sparse_type=SparseTensorType,
    generator_type=RandomGeneratorType,
    input=lambda kind, notes: _noted(kind(), notes),
    constant=lambda kind, data, notes: _noted(constant_of(kind, data), notes),
    shared=_restore_shared,
    output=lambda nodes, index: nodes[-1].outputs[index],
    node=_restore_node,
    primitive=lambda name, settings: Primitive.by_name[name](*settings),
    graph=lambda inputs, _, outputs, checks: Graph(inputs, _mentioned(outputs), _mentioned(checks)),
)
copyreg.pickle(Origin, lambda origin: stored("origin", origin.file, origin.line))
copyreg.pickle(TensorType, lambda kind: stored("tensor_type", kind.dtype, kind.shape))
copyreg.pickle(
    SparseTensorType, lambda kind: stored("sparse_type", kind.format, kind.dtype, kind.shape)
)
copyreg.pickle(RandomGeneratorType, lambda _: stored("generator_type"))
copyreg.pickle(Apply, _store_node)
copyreg.pickle(Graph, _store_graph)
# `copyreg` matches classes exactly, and these two have subclasses without end.
Variable.__reduce__ = _store_variable  # type: ignore[method-assign, assignment]
Primitive.__reduce__ = _store_primitive  # type: ignore[method-assign, assignment]
