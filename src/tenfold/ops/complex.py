"""Making complex numbers and taking them apart. The real part is a cast.

The cotangent of `x + iy` is `d/dx - i d/dy`. With that, the chain rule of a holomorphic op needs no
conjugate, and a real operand takes the real part of its cotangent.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Result
from tenfold.ops.elementwise import Elementwise, Partials, floating, real_dtype


class Imag(Elementwise):
    """The imaginary part of a complex operand."""

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((real_dtype(inputs[0].dtype), inputs[0].lengths),)

    def reference(self, z: Any) -> Any:
        return z.imag.copy()

    def partials(self, z: Variable, out: Variable) -> Partials:
        return (-1j,)


class Complex(Elementwise):
    """The complex number with these real and imaginary parts."""

    arity = 2

    def working_dtype(self, dtype: str) -> str:
        if dtype[0] == "c":
            raise TypeError(f"the parts of a complex number are real, not {dtype}")
        return floating(dtype)

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        ((dtype, lengths),) = super().infer(inputs, needs)
        return (("complex64" if dtype == "float32" else "complex128", lengths),)

    def reference(self, real: Any, imag: Any) -> Any:
        # `real + 1j * imag` would make NaN of an infinite part.
        result = np.empty(np.broadcast(real, imag).shape, np.promote_types(real.dtype, "complex64"))
        result.real, result.imag = real, imag
        return result

    def partials(self, real: Variable, imag: Variable, out: Variable) -> Partials:
        return 1, 1j
