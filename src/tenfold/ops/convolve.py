"""Convolution along the last axis.

The op gives any run of the full convolution. That covers NumPy's three modes, and its own
derivatives, whichever operand turns out to be the longer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tenfold.graph.lengths import Length, Requirement, at_most, broadcast, larger, smaller
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import aligned
from tenfold.ops.join import join
from tenfold.ops.reduce import Sum
from tenfold.ops.shape import length_variable
from tenfold.ops.slicing import along, take_slice
from tenfold.ops.views import Windows, expand_dims, filled, specify_shape


def _overlap(n: Length, first: Length, total: Length) -> tuple[Length, Length, Length, Length]:
    """For `total` positions from `first` on: how many lie before an axis of length `n`, the start
    and stop of those within it, and how many lie after it."""
    start, stop = (smaller(larger(end, 0), n) for end in (first, first + total))
    before = smaller(larger(-first, 0), total)
    return before, start, stop, total - before - (stop - start)


def zero_extended(x: Variable, axis: int, first: Length, total: Length) -> Variable:
    """`total` elements along `axis` from position `first` on, with zeros beyond either end."""

    def with_length(n: Length) -> list[Length]:
        return [n if k == axis else own for k, own in enumerate(x.lengths)]

    before, start, stop, after = _overlap(x.lengths[axis], first, total)
    whole = (start, stop) == (0, x.lengths[axis])
    parts = [x if whole else take_slice(x, along(axis, slice(start, stop)))]
    parts[:0] = [] if before == 0 else [filled(with_length(before), 0, x.dtype)]
    parts += [] if after == 0 else [filled(with_length(after), 0, x.dtype)]
    return specify_shape(join(parts, axis), with_length(total))


def _reversed(x: Variable) -> Variable:
    return take_slice(x, along(x.ndim - 1, slice(None, None, -1)))


class Convolve1d(Primitive):
    """`out[i]` is the sum over `j` of `a[start + i - j] * b[j]`, for `i` below `size`.

    The inputs are `a` and `b`, whose leading axes broadcast, `start` and `size`.
    """

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        a, b, _, size = inputs
        needs += [Requirement(1, "<=", x.lengths[-1], "an operand is empty") for x in (a, b)]
        batch = broadcast([a.lengths[:-1], b.lengths[:-1]], needs)
        return ((a.type.dtype, [*batch, size.as_length]),)

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:2]

    def reference(self, a: Any, b: Any, start: Any, size: Any) -> Any:
        a, b = (a, b) if a.shape[-1] >= b.shape[-1] else (b, a)
        width = b.shape[-1]
        before, low, high, after = _overlap(
            a.shape[-1], int(start) - width + 1, int(size) + width - 1
        )
        padded = np.pad(a[..., low:high], [(0, 0)] * (a.ndim - 1) + [(before, after)])
        return np.einsum("...ij,...j->...i", sliding_window_view(padded, width, -1), b[..., ::-1])

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        a, b, start, _ = inputs
        return [
            convolve(
                cotangents[0], _reversed(y), y.lengths[-1] - 1 - start.as_length, x.lengths[-1]
            )
            for x, y in ((a, b), (b, a))
        ]

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        if inputs[2].ndim or inputs[3].ndim:
            return None
        return self(*aligned(node.inputs[:2], inputs[:2], node.outputs[0].ndim), *inputs[2:])

    def expand(self, a: Variable, b: Variable, start: Variable, size: Variable) -> Any:
        a, b = (b, a) if at_most(a.lengths[-1] + 1, b.lengths[-1]) else (a, b)
        width = b.lengths[-1]
        padded = zero_extended(
            a, a.ndim - 1, start.as_length - width + 1, size.as_length + width - 1
        )
        terms = Windows()(padded, length_variable(width)) * expand_dims(_reversed(b), [b.ndim - 1])
        return Sum((terms.ndim - 1,))(terms)


def convolve(a: Variable, b: Variable, start: Length, size: Length) -> Variable:
    """`size` elements of the full convolution of two arrays of one dtype, from `start` on."""
    result: Variable = Convolve1d()(a, b, length_variable(start), length_variable(size))
    return result
