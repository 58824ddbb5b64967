"""The copies that a graph needs whatever its order, each with its reason.

Some ops need contiguous operands, each output needs memory of its own, and each part of a join is
a copy into the join's memory. A copy is an elementwise node, so one that follows a fused producer
is only that producer's store.
"""

from __future__ import annotations

from tenfold.control.branch import Branch
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.origin import NOWHERE
from tenfold.ops.core import CoreOp, Matmul
from tenfold.ops.gather import Scatter
from tenfold.ops.join import Join
from tenfold.ops.shape import Require
from tenfold.ops.slicing import SetSlice
from tenfold.ops.views import Reshape
from tenfold.plan.data import Abilities, Contract
from tenfold.plan.layout import Layouts, is_view, own_axes
from tenfold.plan.ops import Copy, MatmulAdd
from tenfold.plan.spaces import Space, Spaces


def is_zeros(variable: Variable, layouts: Layouts) -> bool:
    root = layouts[variable].root
    return isinstance(root, Constant) and root.data.size == 1 and not any(root.data.tobytes())


class Copier:
    """Rebuilds a graph with its copies, and notes how each node runs."""

    def __init__(self, contract: Contract, abilities: Abilities) -> None:
        self.contract = contract
        self.abilities = abilities
        self.layouts = Layouts()
        self.kinds: dict[Apply, str] = {}
        self.spaces: dict[Apply, Space] = {}
        self.parts: dict[Variable, Variable] = {}
        self.reasons: dict[Variable, str] = {}
        self._spaces = Spaces(contract.small)
        self._dense: dict[Variable, Variable] = {}

    def run(self, graph: Graph) -> Graph:
        new: dict[Variable, Variable] = {}
        for node in graph.nodes:
            inputs = [new.get(x, x) for x in node.inputs]
            kind = self.classify(node)
            if kind not in ("python", "require"):
                inputs = self.prepared(node, kind, inputs)
            copy = node
            if any(a is not b for a, b in zip(inputs, node.inputs)):
                copy = node.op.remake(node, inputs)
                new.update(zip(node.outputs, copy.outputs))
                self.kinds[copy] = self.kinds.pop(node)
                if node in self.spaces:
                    del self.spaces[node]
                    self.spaces[copy] = self._spaces.of(copy)  # type: ignore[assignment]
            if kind == "join":
                self.parts.update(dict.fromkeys(inputs, copy.outputs[0]))
        outputs = self.separated([new.get(x, x) for x in graph.outputs])
        return Graph(graph.inputs, outputs, [new.get(x, x) for x in graph.checks])

    def classify(self, node: Apply) -> str:
        op = node.op
        if is_view(node.outputs[0]):
            kind = "view"
        elif type(op) is Require:
            kind = "require"
        elif type(op) is Branch:
            kind = "branch"
        elif type(op) is Loop:
            kind = "python" if any(map(own_axes, node.outputs)) else "loop"
        elif any(x.type.dtype[0] == "c" for x in (*node.inputs, *node.outputs)):
            kind = "python"
        elif (space := self._spaces.of(node)) and self.abilities.elementwise(node):
            self.spaces[node] = space
            kind = "kernel"
        elif type(op) is Join:
            kind = "join"
        else:
            kind = "routine" if self.abilities.routine(node) else "python"
        self.kinds[node] = kind
        return kind

    def copy(self, variable: Variable, reason: str, user: Apply | None) -> Variable:
        maker = variable.owner or user
        node = Copy().apply([variable], maker.origin if maker else NOWHERE)
        self.classify(node)
        self.reasons[node.out] = reason
        return node.out

    def dense(self, variable: Variable, user: Apply, axes: int | None = None) -> Variable:
        if self.layouts.contiguous(variable, axes):
            return variable
        if variable not in self._dense:
            reason = f"{user.op.title} needs contiguous memory"
            self._dense[variable] = self.copy(variable, reason, user)
        return self._dense[variable]

    def prepared(self, node: Apply, kind: str, inputs: list[Variable]) -> list[Variable]:
        op = node.op
        if kind == "join":
            return [self.copy(x, "it is a part of a join", node) for x in inputs]
        if kind in ("view", "kernel"):
            writes = type(op) in (Scatter, SetSlice) and self.spaces[node].results is None
            if type(op) is Reshape or (writes and not is_zeros(inputs[0], self.layouts)):
                inputs[0] = self.dense(inputs[0], node)
            return inputs
        for k in range(len(op.operands(node))):
            axes = None
            if type(op) in (Matmul, MatmulAdd) and k < 2 and self.suits_blas(inputs[k]):
                continue
            if isinstance(op, CoreOp):
                axes = len(op.core_axes[0][k])
            elif kind == "loop" and 0 < k - op.n_states <= op.n_sequences:
                axes = inputs[k].ndim - 1
            inputs[k] = self.dense(inputs[k], node, axes)
        return inputs

    def suits_blas(self, matrix: Variable) -> bool:
        """Whether it is a block of rows, or of columns, of a dense matrix."""
        (m, n), (down, across) = matrix.lengths[-2:], self.layouts[matrix].strides[-2:]
        return any(
            (length == 1 or unit == 1)
            and (
                other == 1
                or lead == length
                or (type(lead) is int is type(length) and lead > length)
            )
            for length, unit, other, lead in ((n, across, m, down), (m, down, n, across))
        )

    def separated(self, outputs: list[Variable]) -> list[Variable]:
        """The outputs, each the whole of a buffer that nothing else holds. Updates choose first."""
        taken: set[Variable] = set()
        for position in sorted(range(len(outputs)), key=lambda k: k not in self.contract.updates):
            output = outputs[position]
            root = self.layouts[output].root
            lent = position in self.contract.borrowed and not isinstance(root, Constant)
            if not self.layouts.covers(output):
                reason = "an output is a view of other memory"
            elif root.owner is None and not lent:
                reason = "an output may not share memory with an input, constant or shared value"
            elif root in taken:
                reason = "two outputs may not share memory"
            elif own_axes(root) and root.owner and position in (self.contract.given or ()):
                reason = "its size is not known before it is made"
            else:
                reason = ""
            if reason:
                root = outputs[position] = self.copy(output, reason, None)
            taken.add(root)
        return outputs
