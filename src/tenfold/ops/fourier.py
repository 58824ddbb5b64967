"""Fourier transforms of real arrays, unscaled, over the last `rank` axes.

A spectrum is real too: it has one more axis, which holds the real and the imaginary part.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement, same
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import cast
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.views import expand_dims


def _multiplicity(n: Length, dtype: str) -> Variable:
    """How many frequencies of the whole spectrum each kept one stands for."""
    frequency = expand_dims(iota(n // 2 + 1), [1])
    return 1 + cast((frequency > 0) & (2 * frequency < length_variable(n)), dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Rfft(Primitive):
    """The spectrum, with the last axis's negative frequencies left out."""

    rank: int

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        *others, n = inputs[0].lengths
        return ((inputs[0].type.dtype, [*others, n // 2 + 1, 2]),)

    def reference(self, x: Any) -> Any:
        spectrum = np.fft.rfftn(x, axes=range(-self.rank, 0))
        return np.stack([spectrum.real, spectrum.imag], -1)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (g,), n = cotangents, inputs[0].lengths[-1]
        return (Irfft(self.rank)(g / _multiplicity(n, g.dtype), length_variable(n)),)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return self(*inputs)


@dataclass(frozen=True, eq=False, repr=False)
class Irfft(Primitive):
    """The signal with a given spectrum. The second input is the length of its last axis."""

    rank: int

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (*others, kept, parts), n = inputs[0].lengths, inputs[1].as_length
        same(kept, n // 2 + 1, needs)
        needs.append(Requirement(parts, "==", 2, "a spectrum's last axis has length 2, not {0}"))
        return ((inputs[0].type.dtype, [*others, n]),)

    def reference(self, x: Any, n: Any) -> Any:
        shape = (*x.shape[-self.rank - 1 : -2], int(n))
        return np.fft.irfftn(x[..., 0] + 1j * x[..., 1], shape, range(-self.rank, 0), "forward")

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (g,) = cotangents
        return (Rfft(self.rank)(g) * _multiplicity(inputs[1].as_length, g.dtype),)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return None if inputs[1].ndim else self(*inputs)
