"""A graph used as one op, which may state its own derivative."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tenfold.control import closure
from tenfold.control.adjoint import graph_pullback
from tenfold.control.lazy import deferred_graph
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.interpreter import interpret
from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Cotangents, Op, Result
from tenfold.graph.origin import Origin, here
from tenfold.graph.shared import SharedVariable
from tenfold.graph.traversal import graph_inputs
from tenfold.ops.elementwise import as_variable, cast, is_inexact
from tenfold.ops.undefined import is_null
from tenfold.ops.views import zeros_like
from tenfold.transform.rules import PULLBACKS, statement, users_pullback


@dataclass(frozen=True, eq=False, repr=False)
class Inlined(Nested):
    """`body` applied to the inputs. Compiling replaces the node by the body's own nodes.

    Attributes:
        backward: The stated derivative, if any: a graph of the inputs, the outputs and their
            cotangents that gives the cotangents of the inputs at the positions `connected`.
    """

    body: Graph
    backward: Graph | None = None
    connected: tuple[int, ...] = ()

    foldable = False
    title = "OpFromGraph"

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return (self.body,)

    def with_graphs(self, graphs: Sequence[Graph]) -> Inlined:
        return Inlined(graphs[0], self.backward, self.connected)

    def apply(self, inputs: Sequence[Variable], origin: Origin) -> Apply:
        """The node, of an op whose body knows the static lengths of these inputs."""
        closure.check_operands(self.title, self.body, [(operand, 0) for operand in inputs])
        pairs = zip(self.body.inputs, inputs)
        body = self.body.retyped([closure.fitted_type(p, x.type.shape) for p, x in pairs])
        return Nested.apply(self if body is self.body else self.with_graphs([body]), inputs, origin)

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        facts = closure.bind(self.body.inputs, inputs, needs)
        return [(closure.kind(x), closure.outer_lengths(x, facts)) for x in self.body.outputs]

    def reference(self, *inputs: Any) -> Any:
        return interpret(self.body, inputs)

    def expand(self, *inputs: Any, **_: Any) -> Any:
        outputs = closure.guarded(*self.body.inline(inputs))
        return outputs[0] if len(outputs) == 1 else outputs


def _inlined_pullback(node: Apply, cotangents: Any, wanted: Sequence[bool]) -> Cotangents:
    op, inputs, outputs = node.op, node.inputs, node.outputs
    if op.backward is None:
        return graph_pullback(op.body, inputs, cotangents, wanted)
    given = [
        _cotangent_like(zeros_like(output) if g is None else g, output)
        for output, g in zip(outputs, cotangents)
    ]
    stated = dict(zip(op.connected, op.backward.inline([*inputs, *outputs, *given])[0]))
    return [stated.get(position) for position in range(len(inputs))]


PULLBACKS[Inlined] = _inlined_pullback


def _cotangent_like(value: Variable, output: Variable) -> Variable:
    return cast(value, output.dtype if is_inexact(output.dtype) else "float64")


class Packaged(Op):
    """A user's graph as an op, which its nodes know only as `Inlined`.

    A subclass's own derivative is stated on that node. One that defines any of `_OWN_WAYS` means
    something else than the graph, so its nodes hold the op itself, and run through `perform`.
    """

    _OWN_WAYS = ("perform", "connection_pattern", "pushforward", "R_op")
    _stating = False  # while its derivative is built, which may apply this very op

    def _inlined(self, inputs: Sequence[Any]) -> Apply:
        """The graph's node, whose operands begin with `inputs`."""
        raise NotImplementedError

    def make_node(self, *inputs: Any) -> Apply:
        node, kind = self._inlined(inputs), type(self)
        if all(getattr(kind, way, None) is getattr(Packaged, way, None) for way in self._OWN_WAYS):
            if statement(self)[0] is Packaged:
                return node
            if not self._stating and (stated := self._stated(node.inputs[: len(inputs)])):
                return stated
        return Apply(self, node.inputs, [output.type() for output in node.outputs])

    def _stated(self, inputs: Sequence[Variable]) -> Apply | None:
        """The graph's node with the subclass's derivative, unless a part of that is undefined."""
        results: list[Any] = []

        def derivative(*arguments: Any) -> list[Any]:
            results.extend(users_pullback(self, *arguments))
            return results

        parameters = [x.type() for x in inputs]
        op = OpFromGraph(parameters, self._inlined(parameters).outputs, pullback=derivative)
        self._stating = True
        try:
            node = op.make_node(*inputs)
        finally:
            self._stating = False
        return None if any(map(is_null, results)) else node

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        """Compute the graph's outputs, through NumPy."""
        body = deferred_graph(self._inlined(node.inputs).op.body)
        for cell, result in zip(output_storage, interpret(body, inputs)):
            cell[0] = result

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> list[Any]:
        """Each input's cotangent, by the graph or by the derivative that was given with it."""
        node, given = self._inlined(inputs), [g if _is_tensor(g) else None for g in cotangents]
        return list(_inlined_pullback(node, given, [True] * len(node.inputs)))[: len(inputs)]


class OpFromGraph(Packaged):
    """An op that computes `outputs` from `inputs`. Shared variables may be read as well.

    It costs nothing in a compiled function, which inlines it. A subclass may define `pullback`,
    and `perform`, which makes it an op in Python.

    Args:
        pullback: A function of `(inputs, outputs, cotangents)`, or an `OpFromGraph` of all those
            in a row, that gives each input's cotangent in place of the true derivative. Forward
            mode follows from it. Or a list with one such function for each input, giving that
            input's cotangent alone, in which None keeps the true derivative.
        lop_overrides: An older name for `pullback`.
        strict: Refuse shared variables that are not among the inputs.
        inline, connection_pattern, on_unused_input: Accepted, and without effect.
    """

    def __init__(
        self,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable],
        *,
        inline: bool = False,
        pullback: Any = None,
        lop_overrides: Any = None,
        connection_pattern: Any = None,
        strict: bool = False,
        name: str | None = None,
        on_unused_input: str | None = None,
    ) -> None:
        if not isinstance(inputs, list | tuple) or not isinstance(outputs, list | tuple):
            raise TypeError("OpFromGraph takes a list of inputs and a list of outputs")
        for variable in inputs:
            if not isinstance(variable, Variable) or isinstance(variable, Constant):
                raise TypeError(f"an input of OpFromGraph is a variable, not {variable!r}")
        if len(set(inputs)) < len(inputs):
            raise ValueError("OpFromGraph was given one input twice")
        self.name = name
        self.inner_inputs = list(inputs)
        self.inner_outputs = [as_variable(output) for output in outputs]
        self._strict = strict
        self._override = lop_overrides if pullback is None else pullback
        body, self._captured = self._closed(self.inner_inputs, self.inner_outputs)
        self._op = Inlined(body)

    def __repr__(self) -> str:
        return self.name or type(self).__name__

    def make_node(self, *inputs: Any) -> Apply:
        if len(inputs) != len(self.inner_inputs):
            raise TypeError(f"{self} takes {len(self.inner_inputs)} inputs, got {len(inputs)}")
        return super().make_node(*inputs)

    def _inlined(self, inputs: Sequence[Any]) -> Apply:
        if self._override is not None:
            override, self._override = self._override, None  # it may apply this very op
            try:
                self._state_derivative(override)
                override = None
            finally:
                self._override = override
        operands = [
            cast(x, parameter.dtype) if type(x) in (int, float) and is_inexact(parameter.dtype)
            else as_variable(x)
            for x, parameter in zip(inputs, self.inner_inputs)
        ]  # fmt: skip
        captured = inputs[len(operands) :] or self._captured  # a node's inputs end with its own
        return self._op.apply([*operands, *captured], here())

    def _closed(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable]
    ) -> tuple[Graph, list[Variable]]:
        known = set(inputs)
        free = [leaf for leaf in graph_inputs(outputs, known) if leaf not in known]
        for leaf in free:
            if not leaf.fixed and (self._strict or not isinstance(leaf, SharedVariable)):
                raise ValueError(f"{self} reads {leaf!r}, which is not among its inputs")
        parameters = [variable.type(variable.name) for variable in inputs]
        return closure.enclose(
            parameters, free, closure.rebuilt(outputs, dict(zip(inputs, parameters)))
        )

    def _state_derivative(self, override: Any) -> None:
        inputs, outputs = ([x.type() for x in xs] for xs in (self.inner_inputs, self.inner_outputs))
        given = [_cotangent_like(output, output).type() for output in outputs]
        if isinstance(override, OpFromGraph):
            results = override(*inputs, *outputs, *given, return_list=True)
        elif isinstance(override, list | tuple):
            body = self._op.body
            true = graph_pullback(
                body, [*inputs, *self._captured], given, [True] * len(body.inputs)
            )
            results = [
                true[k] if each is None else each(inputs, outputs, given)
                for k, each in enumerate(override)
            ]
        else:
            results = override(inputs, outputs, given)
        results = list(results) if isinstance(results, list | tuple) else [results]
        if len(results) != len(inputs):
            raise ValueError(
                f"the pullback of {self} must give {len(inputs)} cotangents, not {len(results)}"
            )
        stated = {k: as_variable(g) for k, g in enumerate(results) if _is_tensor(g)}
        backward, more = self._closed([*inputs, *outputs, *given], list(stated.values()))
        # Both graphs take what either captures.
        body, split = self._op.body, len(inputs) + len(outputs) + len(given)
        head, tail = backward.inputs[: len(inputs)], backward.inputs[len(inputs) : split]
        unread = [variable.type() for variable in self._captured]
        self._op = Inlined(
            Graph([*body.inputs, *(variable.type() for variable in more)], body.outputs),
            Graph([*head, *unread, *backward.inputs[split:], *tail], backward.outputs),
            tuple(stated),
        )
        self._captured = self._captured + more


def _is_tensor(cotangent: Any) -> bool:
    """False for None, and for the marker of a disconnected input."""
    return cotangent is not None and getattr(cotangent, "dtype", None) != "object"
