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
from tenfold.ops.fourier_plan import table
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.views import expand_dims, transpose


def _multiplicity(n: Length, dtype: str) -> Variable:
    """How many frequencies of the whole spectrum each kept one stands for."""
    frequency = expand_dims(iota(n // 2 + 1), [1])
    return 1 + cast((frequency > 0) & (2 * frequency < length_variable(n)), dtype)


def _nonempty(lengths: Sequence[Length]) -> list[Requirement]:
    return [Requirement(1, "<=", n, "a signal cannot have the length {1}") for n in lengths]


@dataclass(frozen=True, eq=False, repr=False)
class Fourier1d(Primitive):
    """One transform of each row: "from_real", "to_real", or complex and "forward" or "backward".

    The inputs are the rows, `fourier_plan.table` and the length of a signal. It serves expansions,
    which come after differentiation, and so has no derivative.
    """

    kind: str

    title = "fft"

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        x, n = inputs[0], inputs[2].as_length
        needs += _nonempty([n])
        if self.kind == "from_real":
            return ((x.dtype, [*x.lengths[:-1], n // 2 + 1, 2]),)
        return ((x.dtype, [*x.lengths[:-2], n] if self.kind == "to_real" else x.lengths),)

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:2]

    def reference(self, x: Any, roots: Any, n: Any) -> Any:
        if self.kind in ("from_real", "to_real"):
            return Rfft(1).reference(x) if self.kind == "from_real" else Irfft(1).reference(x, n)
        z = x[..., 0] + 1j * x[..., 1]
        z = np.fft.fft(z) if self.kind == "forward" else np.fft.ifft(z, norm="forward")
        return np.stack([z.real, z.imag], -1)


def _rows(kind: str, x: Variable, n: Length) -> Variable:
    result: Variable = Fourier1d(kind)(x, table(kind, n, x.dtype), length_variable(n))
    return result


def _other_axes(kind: str, spectrum: Variable, rank: int) -> Variable:
    """The complex transforms over the `rank - 1` axes before that of the frequencies."""
    last = spectrum.ndim - 2
    for axis in range(last - rank + 1, last):
        order = [{axis: last, last: axis}.get(k, k) for k in range(spectrum.ndim)]
        spectrum = transpose(_rows(kind, transpose(spectrum, order), spectrum.lengths[axis]), order)
    return spectrum


@dataclass(frozen=True, eq=False, repr=False)
class Rfft(Primitive):
    """The spectrum, with the last axis's negative frequencies left out."""

    rank: int

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        *others, n = inputs[0].lengths
        needs += _nonempty(inputs[0].lengths[-self.rank :])
        return ((inputs[0].type.dtype, [*others, n // 2 + 1, 2]),)

    def reference(self, x: Any) -> Any:
        spectrum = np.fft.rfftn(x, axes=range(-self.rank, 0))
        return np.stack([spectrum.real, spectrum.imag], -1)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (g,), n = cotangents, inputs[0].lengths[-1]
        return (Irfft(self.rank)(g * (1 / _multiplicity(n, g.dtype)), length_variable(n)),)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return self(*inputs)

    def expand(self, x: Variable) -> Any:
        return _other_axes("forward", _rows("from_real", x, x.lengths[-1]), self.rank)


@dataclass(frozen=True, eq=False, repr=False)
class Irfft(Primitive):
    """The signal with a given spectrum. The second input is the length of its last axis."""

    rank: int

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (*others, kept, parts), n = inputs[0].lengths, inputs[1].as_length
        needs += _nonempty([*others, n][-self.rank :])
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

    def expand(self, x: Variable, n: Variable) -> Any:
        return _rows("to_real", _other_axes("backward", x, self.rank), n.as_length)
