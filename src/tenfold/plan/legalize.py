"""The last changes to a graph, after which each node can run as it stands.

Each rule takes a node and its new inputs, and gives its new output, or None to keep it. The
registry names the rule for each op. The cost is one pass.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenfold import tuning
from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Length, at_most, product
from tenfold.graph.nodes import Apply, Constant, Variable, constant, literal
from tenfold.ops.arithmetic import Mul, Sub
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import Position
from tenfold.ops.shape import Range, Require, length_variable
from tenfold.ops.views import Reshape, Transpose, transpose
from tenfold.plan.entries import NO_ENTRY, Registry
from tenfold.plan.ops import MatmulAdd
from tenfold.plan.spaces import Spaces


def legalize(graph: Graph, registry: Registry, in_loop: bool = False) -> Graph:
    legalizer = Legalizer(graph, Spaces(in_loop))
    new = legalizer.new
    for node in graph.nodes:
        inputs = [new.get(x, x) for x in node.inputs]
        rule = registry.get(type(node.op), NO_ENTRY).legalize
        if rule and (result := rule(legalizer, node, inputs)) is not None:
            _inherit(result, node, inputs)
            new[node.outputs[0]] = result
        elif tuple(inputs) != node.inputs:
            new.update(zip(node.outputs, node.op.remake(node, inputs).outputs))
    if not new:
        return graph  # whose order of nodes is known already
    checks = [new.get(x, x) for x in graph.checks if type(x.op) is not Require]
    return Graph(graph.inputs, [new.get(x, x) for x in graph.outputs], checks + legalizer.checks)


class Legalizer:
    """The rules, and what they gather: each value's replacement, and checks to become roots."""

    def __init__(self, graph: Graph, spaces: Spaces) -> None:
        self.graph, self.spaces = graph, spaces
        self.new: dict[Variable, Variable] = {}
        self.checks: list[Variable] = []
        self._positions: dict[tuple[Variable, Length], Variable] = {}

    def requirement(self, node: Apply, inputs: list[Variable]) -> Variable:
        """It raises or is true, so no buffer holds its value."""
        self.checks.append(node.op.remake(node, inputs).out)
        return literal(True, "bool")

    def check(self, node: Apply, inputs: list[Variable]) -> Variable:
        self.checks.append(node.op.remake(node, [literal(True, "bool"), *inputs[1:]]).out)
        return inputs[0]

    def sum_in_double(self, node: Apply, inputs: list[Variable]) -> Variable | None:
        if inputs[0].dtype != "float32":
            return None
        return cast(node.op(cast(inputs[0], "float64")), "float32")

    def outer_product(self, node: Apply, inputs: list[Variable]) -> Variable | None:
        a, b = inputs
        return a * b if a.lengths[-1] == 1 == b.lengths[-2] else None

    def checked_indices(self, node: Apply, inputs: list[Variable], first: int) -> Variable | None:
        """The operands from `first` on become positions that are known to be in range."""
        pairs = zip(inputs[first:], inputs[0].lengths)
        checked = [*inputs[:first], *(self._position(index, n, node) for index, n in pairs)]
        return None if checked == inputs else node.op.remake(node, checked).out

    def _position(self, index: Variable, length: Length, user: Apply) -> Variable:
        if type(index.op) is Range and at_most(index.lengths[0], length):
            return index
        source = index
        while type(source.op) in (Reshape, Transpose):
            source = source.args[0]
        limit = getattr(source.op, "index_limit", None)
        if limit and source.op.built_in and at_most(limit(source.node), length):
            return index
        if isinstance(index, Constant) and type(length) is int:
            data = index.data
            if ((-length <= data) & (data < length)).all():
                return constant(np.where(data < 0, data + length, data))
        if (index, length) not in self._positions:
            node = Position().apply([index, length_variable(length)], user.origin)
            self._positions[index, length] = _narrowed(node.out, length)
        return self._positions[index, length]

    def added_product(self, node: Apply, inputs: list[Variable]) -> Variable | None:
        """`c + alpha * dot(a, b)` as one node, if the product goes to BLAS and has no other use."""
        output, subtracts = node.outputs[0], type(node.op) is Sub
        if output.ndim not in (1, 2) or output.dtype[0] != "f":
            return None
        for side in (1,) if subtracts else (1, 0):
            term, c = node.inputs[side], node.inputs[1 - side]
            path, alpha = [term], None
            if type(term.op) is Mul and 0 in (term.args[0].ndim, term.args[1].ndim):
                alpha, scaled = sorted(term.args, key=lambda x: x.ndim)
                path.append(scaled)
            order: Sequence[int | None] = (0, 1)
            if type(path[-1].op) is Transpose and path[-1].op.order in ((0,), (1,)):
                order = (0, None) if path[-1].op.order == (0,) else (None, 0)
                path.append(path[-1].args[0])
            if self._is_lone_blas_product(path) and term.lengths == c.lengths and not c.fixed:
                alpha = literal(1, output.dtype) if alpha is None else alpha
                a, b, c, alpha = (self.new.get(x, x) for x in (*path[-1].args, c, alpha))
                total = MatmulAdd()(a, b, transpose(c, order), -alpha if subtracts else alpha)
                return transpose(total, [k for k, axis in enumerate(order) if axis is not None])
        return None

    def _is_lone_blas_product(self, path: Sequence[Variable]) -> bool:
        product = path[-1]
        if type(product.op) is not Matmul or product.ndim != 2 or product.fixed:
            return False
        fuses = self.spaces.matmul(product.node) is not None
        return not fuses and all(len(self.graph.clients[x]) == 1 for x in path)


def _narrowed(position: Variable, length: Length) -> Variable:
    """Positions that are data are read by every call, so they take as few bytes as hold them."""
    count = product(position.lengths)
    if position.fixed and type(length) is type(count) is int and count >= tuning.NARROWED_INDICES:
        return cast(
            position, np.min_scalar_type(length - 1).name if 0 < length <= 2**32 else "int64"
        )
    return position


def _inherit(result: Variable, node: Apply, inputs: Sequence[Variable]) -> None:
    """Give the nodes just made for `node` its line."""
    while result.owner and result not in inputs:
        result.owner.origin = node.origin
        if type(result.op) is MatmulAdd:
            return
        result = result.args[0]
