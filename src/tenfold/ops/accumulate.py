"""Running sums and products, and the product whose derivative needs them.

No derivative here divides by an element, so all are right at zeros, to any order.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.graph.lengths import Requirement, at_most, product, same
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import is_inexact
from tenfold.ops.join import join
from tenfold.ops.logic import eq, isinf, switch
from tenfold.ops.reduce import Reduce
from tenfold.ops.slicing import along, set_slice, take_slice
from tenfold.ops.views import batch_lengths, filled, reshape, spread, transpose


@dataclass(frozen=True, eq=False, repr=False)
class Accumulate(Primitive):
    """An op whose result at each position along `axis` follows from the one before."""

    axis: int

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        pairs = zip(inputs[0].lengths, inputs[-1].lengths, strict=True)
        return ((inputs[0].type.dtype, [same(a, b, needs) for a, b in pairs]),)

    def flipped(self, x: Variable) -> Variable:
        return take_slice(x, along(self.axis, slice(None, None, -1)))

    def delayed(self, x: Variable, first: int) -> Variable:
        """`x` moved one place along the axis, with `first` in front."""
        earlier = take_slice(x, along(self.axis, slice(None, -1)))
        return set_slice(
            filled(x.lengths, first, x.dtype), along(self.axis, slice(1, None)), earlier
        )

    def backward(self, factors: Variable, cotangent: Variable) -> Variable:
        """The cotangent of each running value, when each is the one before times its factor."""
        later_factors = self.delayed(self.flipped(factors), 0)
        return self.flipped(Recurrence(self.axis)(later_factors, self.flipped(cotangent)))

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        batch = batch_lengths(node, inputs, depth)
        operands = (spread(was, x, batch) for was, x in zip(node.inputs, inputs))
        return replace(self, axis=depth + self.axis)(*operands)


class Cumsum(Accumulate):
    mode = "add"  # for users' rules

    def reference(self, x: Any) -> Any:
        return np.add.accumulate(x, self.axis, x.dtype)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Sequence[Any]) -> Cotangents:
        return (self.flipped(self(self.flipped(cotangents[0]))),)


class Cumprod(Accumulate):
    mode = "mul"

    def reference(self, x: Any) -> Any:
        return np.multiply.accumulate(x, self.axis, x.dtype)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        return (self.backward(inputs[0], cotangents[0]) * self.delayed(outputs[0], 1),)


class Recurrence(Accumulate):
    """`out[k] = factors[k] * out[k - 1] + terms[k]`, and `out[0] = terms[0]`."""

    def reference(self, factors: Any, terms: Any) -> Any:
        result = np.array(terms)
        rows, weights = np.moveaxis(result, self.axis, 0), np.moveaxis(factors, self.axis, 0)
        for k in range(1, len(rows)):
            rows[k] += weights[k] * rows[k - 1]
        return result

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        carried = self.backward(inputs[0], cotangents[0])
        return carried * self.delayed(outputs[0], 0), carried


class Prod(Reduce):
    """Floats are multiplied in order: a part of a product may overflow where the whole does not."""

    combine = "mul"

    def reference(self, x: Any) -> Any:
        return np.multiply.reduce(x, self.axes, x.dtype)

    def _moved(self, x: Variable) -> tuple[list[int], Variable]:
        """The order that puts the reduced axes last, and `x` with those merged into one."""
        order = [*(k for k in range(x.ndim) if k not in self.axes), *self.axes]
        moved, rank = transpose(x, order), x.ndim - len(self.axes)
        return order, reshape(moved, [*moved.lengths[:rank], product(moved.lengths[rank:])])

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (x,) = inputs
        order, rows = self._moved(x)
        running = Cumprod(rows.ndim - 1)
        before = running.delayed(running(rows), 1)
        after = running.flipped(running.delayed(running(running.flipped(rows)), 1))
        others = before * switch(eq(before, 0) & isinf(after), 0, after)
        others = reshape(others, [x.lengths[k] for k in order])
        return (self.kept(cotangents[0]) * transpose(others, np.argsort(order).tolist()),)

    def expand(self, x: Variable) -> Variable | None:
        if not is_inexact(x.dtype):
            return None
        axis, rows = self.axes[0], x
        if len(self.axes) > 1:
            axis, rows = x.ndim - len(self.axes), self._moved(x)[1]
        running = Cumprod(axis)(rows)
        if not at_most(1, rows.lengths[axis]):
            ones = filled([1 if k == axis else n for k, n in enumerate(rows.lengths)], 1, x.dtype)
            running = join([ones, take_slice(running, along(axis, slice(-1, None)))], axis)
        return take_slice(running, along(axis, -1))
