"""Core ops, which have a gufunc signature and take batch axes; and the matrix product."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement, broadcast, product, same
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import cast, common_dtype
from tenfold.ops.views import expand_dims, reshape, swap_last

CoreAxes = tuple[tuple[str, ...], ...]


@lru_cache(maxsize=256)
def parse_signature(signature: str) -> tuple[CoreAxes, CoreAxes]:
    """The names of the core axes of each input, and of each output."""
    inputs, outputs = (
        tuple(tuple(re.findall(r"\w+", group)) for group in re.findall(r"\(([^)]*)\)", side))
        for side in signature.split("->")
    )
    return inputs, outputs


class CoreOp(Primitive):
    """An op on the last axes of its operands, repeated over the others, which broadcast.

    A subclass gives `signature`, such as "(m,m),(m,k)->(m,k)", and a `reference` that takes batch
    axes. It may give `unrolled(scalars, *operands)`: the same result for one small static item,
    from NumPy object arrays of scalars that support `+ - * /`, `abs`, comparisons, `& | ~`, with
    `scalars.sqrt`, `scalars.select`, `scalars.math(name, x)` and `scalars.constant(value, dtype)`.
    """

    signature: Any
    unrolled: Any = None
    # For each output, the operands whose buffer it may take over. Its routine must allow for that.
    may_overwrite: dict[int, list[int]] = {}

    @property
    def core_axes(self) -> tuple[CoreAxes, CoreAxes]:
        return parse_signature(self.signature)

    def output_dtypes(self, inputs: Sequence[Variable]) -> Sequence[str]:
        return [inputs[0].type.dtype] * len(self.core_axes[1])

    def derived_lengths(self, named: dict[str, Length], needs: list[Requirement]) -> dict[str, Any]:
        """The lengths of output axes that no input has. None depends on the data."""
        return {}

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        named: dict[str, Any] = {}
        batches = []
        for x, names in zip(inputs, self.core_axes[0], strict=True):
            split = x.ndim - len(names)
            if split < 0:
                raise TypeError(f"{self.title} needs {len(names)} axes or more; {x!r} has {x.ndim}")
            batches.append(x.lengths[:split])
            for name, length in zip(names, x.lengths[split:]):
                named[name] = same(named.get(name, length), length, needs)
        batch = broadcast(batches, needs)
        named |= self.derived_lengths(named, needs)
        return [
            (dtype, (*batch, *(named[name] for name in names)))
            for dtype, names in zip(self.output_dtypes(inputs), self.core_axes[1])
        ]

    def batch_rank(self, node: Apply) -> int:
        return node.outputs[0].ndim - len(self.core_axes[1][0])

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        padded = []
        for was, x, names in zip(node.inputs, inputs, self.core_axes[0]):
            missing = self.batch_rank(node) + len(names) - was.ndim if x.ndim > was.ndim else 0
            padded.append(expand_dims(x, range(depth, depth + missing)))
        return self(*padded)


class Matmul(CoreOp):
    """The matrix product, of operands of one dtype. Vectors take part as rows or columns."""

    signature = "(m,k),(k,n)->(m,n)"
    title = "dot"
    reference = np.matmul

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (a, b), (g,) = inputs, cotangents
        if a.ndim == 2 < b.ndim:
            return _over_all_rows(swap_last(g), swap_last(b)), matmul(swap_last(a), g)
        if b.ndim == 2 < a.ndim:
            return matmul(g, swap_last(b)), _over_all_rows(a, g)
        return matmul(g, swap_last(b)), matmul(swap_last(a), g)


def _over_all_rows(a: Variable, b: Variable) -> Variable:
    """The sum over the batch of `a.T @ b`, as one product rather than a stack of them."""
    rows = product(a.lengths[:-1])
    return matmul(swap_last(reshape(a, [rows, a.lengths[-1]])), reshape(b, [rows, b.lengths[-1]]))


def matmul(a: Variable, b: Variable) -> Variable:
    """The product of two arrays of two axes or more."""
    dtype = common_dtype(a, b)
    result: Variable = Matmul()(cast(a, dtype), cast(b, dtype))
    return result
