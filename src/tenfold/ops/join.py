"""Joining arrays along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement, same
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import cast, common_dtype
from tenfold.ops.slicing import along, take_slice
from tenfold.ops.views import batch_lengths, expand_dims, specify_shape, spread

_MOST_SUMMED = 8  # parts of unknown length whose starts are written out


@dataclass(frozen=True, eq=False, repr=False)
class Join(Primitive):
    """Parts of one dtype and rank, end to end along `axis`. Their other axes do not broadcast."""

    axis: int

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        lengths = list(inputs[0].lengths)
        for part in inputs[1:]:
            if part.ndim != len(lengths):
                raise TypeError(f"cannot join arrays of {len(lengths)} and of {part.ndim} axes")
            for k, n in enumerate(part.lengths):
                lengths[k] = lengths[k] + n if k == self.axis else same(lengths[k], n, needs)
        return ((inputs[0].type.dtype, lengths),)

    def starts(self, parts: Sequence[Variable]) -> list[Length]:
        """Where each part begins, and then where the last ends."""
        starts: list[Length] = [0]
        for part in parts:
            starts.append(starts[-1] + part.lengths[self.axis])
        return starts

    def reference(self, *parts: Any) -> Any:
        return np.concatenate(parts, self.axis)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        if len(inputs) > _MOST_SUMMED and any(x.type.shape[self.axis] is None for x in inputs):
            # By halves, since the start of each part would otherwise sum all the lengths before it.
            halves = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
            shares = self.pullback([self(*half) for half in halves], outputs, cotangents)
            return [g for half, x in zip(halves, shares) for g in self.pullback(half, outputs, [x])]
        starts = self.starts(inputs)
        return [
            specify_shape(take_slice(cotangents[0], along(self.axis, slice(a, b))), part.lengths)
            for part, a, b in zip(inputs, starts, starts[1:])
        ]

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        batch = batch_lengths(node, inputs, depth)
        parts = (spread(was, part, batch) for was, part in zip(node.inputs, inputs))
        return Join(depth + self.axis)(*parts)


def join(parts: Sequence[Variable], axis: int = 0) -> Variable:
    """`parts` joined along a non-negative axis, in their promoted dtype."""
    if len(parts) == 1:
        return parts[0]
    dtype = common_dtype(*{part.dtype: part for part in parts}.values())
    result: Variable = Join(axis)(*(cast(part, dtype) for part in parts))
    return result


def stack(parts: Sequence[Variable], axis: int = 0) -> Variable:
    return join([expand_dims(part, [axis]) for part in parts], axis)
