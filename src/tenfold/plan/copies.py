"""The copies that a graph needs whatever its order, each with its reason.

Some ops need contiguous operands, each output needs memory of its own, and each part of a join is
a copy into the join's memory. A copy is an elementwise node, so one that follows a fused producer
is only that producer's store. The cost is one pass.
"""

from __future__ import annotations

from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.origin import NOWHERE
from tenfold.ops.core import CoreOp
from tenfold.ops.views import Reshape
from tenfold.plan.classify import classify
from tenfold.plan.data import BranchStep, Contract, JoinStep, LoneStep, LoopStep, RoutineStep, Stage
from tenfold.plan.entries import Registry
from tenfold.plan.layout import Layouts, own_axes
from tenfold.plan.ops import Copy
from tenfold.plan.overwrites import endangered_views
from tenfold.plan.spaces import Spaces, row_product


class Copier:
    """Rebuilds a graph with its copies, as `graph`, and notes in `work` how each node runs."""

    def __init__(self, graph: Graph, contract: Contract, registry: Registry) -> None:
        self.contract, self.registry = contract, registry
        self.layouts = Layouts()
        self.work: dict[Apply, Stage | LoneStep | None] = {}
        self.parts: dict[Variable, Variable] = {}
        self.reasons: dict[Variable, str] = {}
        self._spaces = Spaces(contract.in_loop)
        self._dense_copies: dict[Variable, Variable] = {}
        self.graph = self._rebuilt(graph)

    def _rebuilt(self, graph: Graph) -> Graph:
        new: dict[Variable, Variable] = {}
        endangered = endangered_views(graph, self.contract, self.layouts)
        for old in graph.nodes:
            node, work = old, classify(old, self.registry, self._spaces)
            inputs = [new.get(x, x) for x in old.inputs]
            for k in endangered.get(old, ()):
                inputs[k] = self._copy(inputs[k], "its array is about to be written in place", old)
            self._prepare(old, work, inputs)
            if tuple(inputs) != old.inputs:
                node = old.op.remake(old, inputs)
                work = classify(node, self.registry, self._spaces)
                new.update(zip(old.outputs, node.outputs))
            self.work[node] = work
            if isinstance(work, JoinStep):
                self.parts.update(dict.fromkeys(inputs, node.out))
        outputs = self._separated([new.get(x, x) for x in graph.outputs])
        if not self.reasons:
            return graph  # whose order of nodes is known already
        return Graph(graph.inputs, outputs, [new.get(x, x) for x in graph.checks])

    def _prepare(self, node: Apply, work: Stage | LoneStep | None, inputs: list[Variable]) -> None:
        """Replace the inputs that the node cannot take where they lie."""
        op = node.op
        match work:
            case Stage():
                if work.space.changes_base and not self.layouts.is_zeros(inputs[0]):
                    inputs[0] = self._dense(inputs[0], node)
                elif work.space.by_blocks and work.space.results:
                    vector = row_product(node).position
                    inputs[vector] = self._dense(inputs[vector], node)
            case None if type(op) is Reshape:
                inputs[0] = self._dense(inputs[0], node)
            case JoinStep():
                inputs[:] = [self._copy(x, "it is a part of a join", node) for x in inputs]
            case RoutineStep():
                for k, x in enumerate(inputs[: len(work.reads)]):
                    if k >= work.routine.strided or not self.layouts.for_blas(x):
                        core = len(op.core_axes[0][k]) if isinstance(op, CoreOp) else None
                        inputs[k] = self._dense(x, node, core)
            case LoopStep():  # it takes a sequence row by row
                _, sequences, _ = op.split_operands(range(1, len(inputs)))
                for k, x in enumerate(inputs):
                    inputs[k] = self._dense(x, node, x.ndim - (k in sequences))
            case BranchStep():
                inputs[:] = [self._dense(x, node) for x in inputs]

    def _copy(self, variable: Variable, reason: str, user: Apply | None) -> Variable:
        maker = variable.owner or user
        node = Copy().apply([variable], maker.origin if maker else NOWHERE)
        self.work[node] = classify(node, self.registry, self._spaces)
        self.reasons[node.out] = reason
        return node.out

    def _dense(self, variable: Variable, user: Apply, axes: int | None = None) -> Variable:
        if self.layouts.contiguous(variable, axes):
            return variable
        if variable not in self._dense_copies:
            reason = f"{user.op.title} needs contiguous memory"
            self._dense_copies[variable] = self._copy(variable, reason, user)
        return self._dense_copies[variable]

    def _separated(self, outputs: list[Variable]) -> list[Variable]:
        """The outputs, each the whole of a buffer that nothing else holds. Updates choose first."""
        taken: set[Variable] = set()
        for position in sorted(range(len(outputs)), key=lambda k: k not in self.contract.updates):
            if reason := self._why_separate(outputs[position], position, taken):
                outputs[position] = self._copy(outputs[position], reason, None)
            taken.add(self.layouts.root(outputs[position]))
        return outputs

    def _why_separate(self, output: Variable, position: int, taken: set[Variable]) -> str | None:
        root = self.layouts.root(output)
        lent = position in self.contract.borrowed and not isinstance(root, Constant)
        if not self.layouts.covers(output):
            return "an output is a view of other memory"
        if root.owner is None and not lent:
            return "an output may not share memory with an input, constant or shared value"
        if root in taken:
            return "two outputs may not share memory"
        if own_axes(root) and root.owner and position in (self.contract.given or ()):
            return "its size is not known before it is made"
        return None
