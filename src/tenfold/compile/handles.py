"""Values that are no tensors, as integers that native code passes from one Python step to the next.

The objects lie in a table, which belongs to one call on one thread and goes when that call ends.
Each place that makes one keeps its latest two, so a table's size is bounded however long a loop
runs. Two are enough, because a loop's next state always comes from a place in its own body.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from threading import get_ident
from typing import Any

import numpy as np

from tenfold.control.branch import Branch
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Op
from tenfold.graph.types import TensorType, Type


def is_opaque(variable: Variable) -> bool:
    return not isinstance(variable.type, TensorType)


class HandleType(TensorType):
    def __init__(self, hidden: Type) -> None:
        super().__init__("int64", ())
        self.hidden = hidden

    def __repr__(self) -> str:
        return repr(self.hidden)


class _Table(dict[int, Any]):
    """Objects by handle. The place `k` gives out the handles `2k` and `2k + 1` in turn."""

    def __init__(self, constants: Mapping[int, Any]) -> None:
        super().__init__(constants)
        self._odd: set[int] = set()

    def put(self, place: int, value: Any) -> np.ndarray:
        self._odd ^= {place}
        handle = 2 * place + (place in self._odd)
        self[handle] = value
        return np.array(handle, "int64")


class Handles:
    """Those of one build of `graph`. Its inputs are the first places."""

    def __init__(self, graph: Graph) -> None:
        self._inputs = [k for k, x in enumerate(graph.inputs) if is_opaque(x)]
        self._outputs = [k for k, x in enumerate(graph.outputs) if is_opaque(x)]
        self.cross_the_boundary = bool(self._inputs or self._outputs)
        self.places = count(len(graph.inputs))
        self._are_used = self.cross_the_boundary
        self._constants: dict[int, Any] = {}
        self._updates: dict[int, list[Any]] = {}
        self._tables: dict[int, _Table] = {}  # by thread

    def hide(self, graph: Graph) -> Graph:
        """The graph with a handle for each opaque value, in loops and branches too."""
        new = {x: HandleType(x.type)(x.name) for x in graph.inputs if is_opaque(x)}

        def now(x: Variable) -> Variable:
            if isinstance(x, Constant) and is_opaque(x) and x not in new:
                new[x] = Constant(HandleType(x.type), handle := 2 * next(self.places))
                self._constants[handle] = x.data
            return new.get(x, x)

        for node in graph.nodes:
            op, inputs = self._hiding(node), [now(x) for x in node.inputs]
            if op is not node.op or any(a is not b for a, b in zip(inputs, node.inputs)):
                for old, output in zip(node.outputs, op.remake(node, inputs).outputs):
                    new[old], output.name = output, old.name
        hidden = Graph(*(map(now, xs) for xs in (graph.inputs, graph.outputs, graph.checks)))
        return hidden if new else graph

    def _hiding(self, node: Apply) -> Op:
        op: Any = node.op
        if type(op) in (Loop, Branch):
            graphs = [self.hide(graph) for graph in op.graphs]
            if any(a is not b for a, b in zip(graphs, op.graphs)):
                op = op.with_graphs([self._renewing(graphs[0], op)] if type(op) is Loop else graphs)
        elif any(map(is_opaque, node.inputs + node.outputs)):
            op, self._are_used = _ByHandle(node, self), True
        return op  # type: ignore[no-any-return]

    def _renewing(self, body: Graph, loop: Loop) -> Graph:
        """A state may outlast the place that made it, unless it gets a new handle at each step."""
        outputs = list(body.outputs)
        for k, (state, new) in enumerate(zip(body.inputs[: loop.n_states], outputs)):
            is_safe = new is state or type(new.op) is _ByHandle
            if type(state.type) is HandleType and not is_safe:
                kind = state.type.hidden
                node = Apply(_Carry(), [kind()], [kind()])
                outputs[k] = _ByHandle(node, self).remake(node, [new]).out
        return Graph(body.inputs, outputs, body.checks)

    def table(self) -> _Table:
        """This thread's. Calls from C open none, so theirs is reused, and goes with the code."""
        if get_ident() not in self._tables:
            self._tables[get_ident()] = _Table(self._constants)
        return self._tables[get_ident()]

    def stand_in_cells(self, updates: Mapping[int, list[Any]]) -> dict[int, list[Any]]:
        """The cells for native code to update. One for a handle holds the true cell beside it."""
        self._updates = {k: [None, updates[k]] for k in self._outputs if k in updates}
        return {**updates, **self._updates}

    def around(self, run: Callable[..., Any], single: bool = False) -> Callable[..., Any]:
        """`run`, with a table of its own, and objects where it takes and gives handles."""

        def call(*values: Any, **keywords: Any) -> Any:
            thread = get_ident()
            outer = self._tables.pop(thread, None)  # an op may call the function that it is in
            try:
                table = self.table()
                given = [table.put(k, x) if k in self._inputs else x for k, x in enumerate(values)]
                results = [run(*given, **keywords)] if single else run(*given, **keywords)
            finally:
                self._tables.pop(thread, None)
                if outer is not None:
                    self._tables[thread] = outer
            for k in self._outputs:
                if k in self._updates:
                    handle, cell = self._updates[k]
                    cell[0] = table[int(handle)]
                else:
                    results[k] = table[int(results[k])]
            return results[0] if single else results

        return call if self._are_used else run


class _ByHandle(Op):
    """The op of `node`, with handles for its opaque inputs and outputs."""

    def __init__(self, node: Apply, handles: Handles) -> None:
        self.node, self.handles = node, handles
        self.places = [next(handles.places) if is_opaque(x) else None for x in node.outputs]

    def __repr__(self) -> str:
        return str(self.node.op)

    def remake(self, node: Apply, inputs: Sequence[Variable]) -> Apply:
        types = [HandleType(x.type) if is_opaque(x) else x.type for x in node.outputs]
        return Apply(self, inputs, [kind() for kind in types], origin=node.origin)

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        table, own = self.handles.table(), self.node
        pairs = zip(own.inputs, inputs)
        values = [table[int(value)] if is_opaque(x) else value for x, value in pairs]
        results = zip(self.places, own.op.compute(own, values))
        return [x if place is None else table.put(place, x) for place, x in results]


class _Carry(Op):
    def __repr__(self) -> str:
        return "carry"

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        return list(inputs)
