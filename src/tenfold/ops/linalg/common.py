"""What the matrix ops share: their base classes, and masks of triangles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.origin import here
from tenfold.graph.types import tensor_type
from tenfold.ops.core import CoreOp, matmul
from tenfold.ops.elementwise import as_variable, cast, common_dtype, floating
from tenfold.ops.logic import eq, switch
from tenfold.ops.shape import iota
from tenfold.ops.views import Diagonal, expand_dims, swap_last


class MatrixOp(CoreOp):
    """A core op on operands of one floating dtype, whose `item` computes one item of the batch."""

    item: Any
    core_op = property(lambda self: self)  # for users' rules: it is its own `Blockwise`

    def make_node(self, *inputs: Any) -> Apply:
        return self.apply(promoted(*inputs), here())

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        if self.reference is not None:
            return super().compute(node, inputs)
        operands = list(zip(inputs, self.core_axes[0]))
        batch = np.broadcast_shapes(*(x.shape[: x.ndim - len(axes)] for x, axes in operands))
        named = {axis: n for x, axes in operands for axis, n in zip(axes[::-1], x.shape[::-1])}
        named |= self.derived_lengths(named, [])
        results = [
            np.zeros((*batch, *(named[axis] for axis in axes)), output.dtype)
            for output, axes in zip(node.outputs, self.core_axes[1])
        ]
        if not any(result.size for result in results):
            return results
        stacks = [np.broadcast_to(x, batch + x.shape[x.ndim - len(axes) :]) for x, axes in operands]
        with np.errstate(all="ignore"):
            for index in np.ndindex(batch):
                parts = self.item(*(stack[index] for stack in stacks))
                for result, part in zip(results, parts if len(results) > 1 else [parts]):
                    result[index] = part
        return results

    reference: Any = None


class Expanded(MatrixOp):
    """An op that is computed as its expansion, by the interpreter too."""

    name = "composite"

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        operands = [tensor_type(x.dtype.name, x.shape)() for x in inputs]
        return interpret(Graph(operands, [self.expand(*operands)]), inputs)


def promoted(*operands: Any) -> list[Variable]:
    """The operands as variables of the floating dtype that holds them all."""
    variables = [as_variable(x) for x in operands]
    dtype = floating(common_dtype(*variables))
    return [cast(x, dtype) for x in variables]


def complex_dtype(dtype: str) -> str:
    return np.promote_types(dtype, "complex64").name


def lapack(name: str, x: Any) -> Any:
    """SciPy's wrapper of a LAPACK routine, for the dtype of `x`."""
    from scipy.linalg import get_lapack_funcs

    return get_lapack_funcs(name, (x,))


def grid(rows: Length, columns: Length) -> tuple[Variable, Variable]:
    """The row and the column of each element of a matrix, ready to broadcast."""
    return expand_dims(iota(rows), [1]), iota(columns)


def identity(n: Length, dtype: str) -> Variable:
    return cast(eq(*grid(n, n)), dtype)


def triangle(x: Variable, lower: bool, strict: bool = False) -> Variable:
    """One triangle of `x`, with zeros in the other. A strict one leaves out the diagonal."""
    row, column = grid(*x.lengths[-2:])
    first, second = (row, column) if lower else (column, row)
    result: Variable = switch(first > second if strict else first >= second, x, 0)
    return result


def lower_half(x: Variable) -> Variable:
    """The lower triangle with its diagonal halved: a symmetric `x` is this plus its transpose."""
    row, column = grid(*x.lengths[-2:])
    result: Variable = switch(row > column, x, switch(eq(row, column), 0.5 * x, 0))
    return result


def folded(x: Variable) -> Variable:
    """The cotangent of a lower triangle, given that of the symmetric matrix that it stands for."""
    return lower_half(x + swap_last(x))


def mirrored(x: Variable) -> Variable:
    """The symmetric matrix that has the lower triangle of `x`."""
    row, column = grid(*x.lengths[-2:])
    result: Variable = switch(row >= column, x, swap_last(x))
    return result


def diagonal(x: Variable) -> Variable:
    result: Variable = Diagonal()(x)
    return result


def as_column(x: Variable) -> Variable:
    return expand_dims(x, [x.ndim])


def as_row(x: Variable) -> Variable:
    return expand_dims(x, [x.ndim - 1])


def as_scale(x: Variable) -> Variable:
    """One number for each matrix of a batch, ready to multiply them."""
    return expand_dims(x, [x.ndim, x.ndim + 1]) if x.ndim else x


def chain(first: Variable, *others: Variable) -> Variable:
    """The product of matrices, from left to right."""
    for other in others:
        first = matmul(first, other)
    return first
