"""The parts of complex numbers. Each function takes real numbers too."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.ops.complex import Complex, Imag
from tenfold.ops.elementwise import cast, real_dtype
from tenfold.ops.trigonometric import arctan2, cos, sin
from tenfold.tensor.conversion import as_tensor_variable, promoted
from tenfold.tensor.creation import zeros_like

__all__ = ["angle", "complex", "complex_from_polar", "conj", "imag", "real"]


def complex(real: Any, imag: Any) -> Variable:
    """The complex numbers with these parts."""
    result: Variable = Complex()(real, imag)
    return result


def complex_from_polar(abs: Any, angle: Any) -> Variable:
    """The complex numbers of these sizes, at these angles from the positive real axis."""
    size, angle, _ = promoted(abs, angle, 1.0)
    return complex(size * cos(angle), size * sin(angle))


def real(z: Any) -> Variable:
    """The real part."""
    z = as_tensor_variable(z)
    return cast(z, real_dtype(z.dtype))


def imag(z: Any) -> Variable:
    """The imaginary part."""
    z = as_tensor_variable(z)
    return Imag()(z) if z.dtype[0] == "c" else zeros_like(z)


def conj(x: Any) -> Variable:
    """The complex conjugate."""
    z = as_tensor_variable(x)
    return complex(real(z), -imag(z)) if z.dtype[0] == "c" else z


def angle(z: Any) -> Variable:
    """The angle from the positive real axis, between minus pi and pi."""
    result: Variable = arctan2(imag(z), real(z))
    return result
