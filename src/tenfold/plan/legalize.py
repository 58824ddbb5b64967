"""The last changes to a graph, after which each node can run as it stands.

Indices get their checks, checks become roots, a product that is added to something becomes one
BLAS call, and a copy goes wherever an op needs contiguous memory that it would not have.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Length, at_most
from tenfold.graph.nodes import Apply, Constant, Variable, constant, literal
from tenfold.ops.arithmetic import Add, Mul, Sub
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import Gather, Position, Scatter
from tenfold.ops.reduce import Sum
from tenfold.ops.shape import Range, Require, length_variable
from tenfold.ops.views import Transpose, transpose
from tenfold.plan.ops import MatmulAdd
from tenfold.plan.spaces import Spaces


def legalize(graph: Graph, small: int = 16) -> Graph:
    return _Legalizer(graph, Spaces(small)).run()


class _Legalizer:
    def __init__(self, graph: Graph, spaces: Spaces) -> None:
        self.graph = graph
        self.spaces = spaces
        self.new: dict[Variable, Variable] = {}
        self.checks: list[Variable] = []
        self.positions: dict[tuple[Variable, Length], Variable] = {}

    def run(self) -> Graph:
        new = self.new
        for node in self.graph.nodes:
            inputs = [new.get(x, x) for x in node.inputs]
            result = self.replacement(node, inputs)
            if result is not None:
                _inherit(result, node, inputs)
                new[node.outputs[0]] = result
            elif any(a is not b for a, b in zip(inputs, node.inputs)):
                new.update(zip(node.outputs, node.op.remake(node, inputs).outputs))
        checks = [new.get(x, x) for x in self.graph.checks if type(x.op) is not Require]
        outputs = [new.get(x, x) for x in self.graph.outputs]
        return Graph(self.graph.inputs, outputs, checks + self.checks)

    def replacement(self, node: Apply, inputs: list[Variable]) -> Variable | None:
        """A node's new output, or None to keep the node over `inputs`, which this may change."""
        kind = type(node.op)
        if kind is Gather or kind is Scatter:
            first = 1 + (kind is Scatter)
            for axis, index in enumerate(inputs[first:]):
                inputs[first + axis] = self.position(index, inputs[0].lengths[axis], node)
        elif kind is Sum and inputs[0].dtype == "float32":
            return cast(node.op(cast(inputs[0], "float64")), "float32")
        elif kind is Matmul and inputs[0].lengths[-1] == 1 == inputs[1].lengths[-2]:
            return inputs[0] * inputs[1]
        elif kind is Add or kind is Sub:
            return self.accumulated(node)
        elif kind is Require:  # it raises or is true, so no buffer holds its value
            self.checks.append(node.op.remake(node, inputs).out)
            return literal(True, "bool")
        elif isinstance(node.op, CheckAndRaise):
            self.checks.append(node.op.remake(node, [literal(True, "bool"), *inputs[1:]]).out)
            return inputs[0]
        return None

    def position(self, index: Variable, length: Length, user: Apply) -> Variable:
        if isinstance(index.op, Range) and at_most(index.lengths[0], length):
            return index
        if isinstance(index, Constant) and type(length) is int:
            data = index.data
            if ((-length <= data) & (data < length)).all():
                return constant(np.where(data < 0, data + length, data))
        if (index, length) not in self.positions:
            node = Position().apply([index, length_variable(length)], user.origin)
            self.positions[index, length] = node.out
        return self.positions[index, length]

    def accumulated(self, node: Apply) -> Variable | None:
        """`c + alpha * dot(a, b)` as one node, if the product goes to BLAS and has no other use."""
        output = node.outputs[0]
        if output.ndim not in (1, 2) or output.dtype[0] != "f":
            return None
        for side in (1,) if type(node.op) is Sub else (1, 0):
            term, c = node.inputs[side], node.inputs[1 - side]
            alpha: Variable = literal(1, output.dtype)
            if not term.lengths == c.lengths == output.lengths or c.fixed:
                continue
            path = [term]
            if type(term.op) is Mul and min(x.ndim for x in term.args) == 0:
                alpha, term = sorted(term.args, key=lambda x: x.ndim)
                path.append(term)
            order: Sequence[int | None] = (0, 1)
            if type(term.op) is Transpose and term.op.order in ((0,), (1,)):
                order = (0, None) if term.op.order == (0,) else (None, 0)
                term = term.args[0]
                path.append(term)
            if type(term.op) is not Matmul or term.ndim != 2 or term.fixed:
                continue
            if self.spaces.of(term.node) or any(len(self.graph.clients[x]) > 1 for x in path):
                continue
            a, b, c, alpha = (self.new.get(x, x) for x in (*term.args, c, alpha))
            total = MatmulAdd()(
                a, b, transpose(c, order), -alpha if type(node.op) is Sub else alpha
            )
            return transpose(total, [k for k, axis in enumerate(order) if axis is not None])
        return None


def _inherit(result: Variable, node: Apply, inputs: Sequence[Variable]) -> None:
    """Give the nodes just made for `node` its line."""
    while result.owner and result not in inputs:
        result.owner.origin = node.origin
        if isinstance(result.op, MatmulAdd):
            return
        result = result.args[0]
