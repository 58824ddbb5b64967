"""Scalar types and ops, from which to build a `Composite`.

A scalar is a tensor with no axes, so these are the tensor functions under their scalar names.
"""

from __future__ import annotations

from typing import Any

from tenfold.extend.elementwise import Composite
from tenfold.graph.nodes import Variable, constant
from tenfold.graph.types import TensorType, dtype_name, tensor_type
from tenfold.ops.arithmetic import absolute as abs
from tenfold.ops.arithmetic import (
    add,
    ceil,
    floor,
    maximum,
    minimum,
    mod,
    mul,
    neg,
    sign,
    sqrt,
    sub,
    true_div,
    trunc,
)
from tenfold.ops.arithmetic import floor_div as int_div
from tenfold.ops.arithmetic import square as sqr
from tenfold.ops.elementwise import as_operand, cast
from tenfold.ops.exponential import (
    exp,
    exp2,
    expm1,
    log,
    log1mexp,
    log1p,
    log2,
    log10,
    sigmoid,
    softplus,
    tanh,
)
from tenfold.ops.exponential import power as pow
from tenfold.ops.logic import and_, eq, ge, gt, invert, isinf, isnan, le, lt, neq, or_, switch, xor
from tenfold.ops.special import erf, erfc, erfcx, erfinv, gamma, gammaln, psi
from tenfold.ops.trigonometric import (
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    cos,
    cosh,
    sin,
    sinh,
    tan,
)
from tenfold.tensor.shapes import identity

__all__ = [
    "Composite", "ScalarType", "abs", "add", "and_", "arccos", "arccosh", "arcsin", "arcsinh",
    "arctan", "arctan2", "arctanh", "as_scalar", "bool", "cast", "ceil", "complex64", "complex128",
    "constant", "cos", "cosh", "eq", "erf", "erfc", "erfcx", "erfinv", "exp", "exp2", "expm1",
    "float32", "float64", "floor", "gamma", "gammaln", "ge", "get_scalar_type", "gt", "identity",
    "int8", "int16", "int32", "int64", "int_div", "invert", "isinf", "isnan", "le", "log",
    "log1mexp", "log1p", "log2", "log10", "lt", "maximum", "minimum", "mod", "mul", "neg", "neq",
    "or_", "pow", "psi", "sigmoid", "sign", "sin", "sinh", "softplus", "sqr", "sqrt", "sub",
    "switch", "tan", "tanh", "true_div", "trunc", "uint8", "uint16", "uint32", "uint64", "xor",
]  # fmt: skip


class _AnyScalarType(type):
    def __instancecheck__(cls, subject: Any) -> Any:
        return isinstance(subject, TensorType) and not subject.ndim


class ScalarType(metaclass=_AnyScalarType):
    """The type of one number of `dtype`, which is a `TensorType` with no axes."""

    def __new__(cls, dtype: Any) -> Any:
        return get_scalar_type(dtype)


def get_scalar_type(dtype: Any) -> TensorType:
    """The type of one number of `dtype`."""
    return tensor_type(dtype_name(dtype), ())


def as_scalar(x: Any) -> Variable:
    """A number or a variable with no axes, as a variable."""
    scalar = as_operand(x)
    if scalar.ndim:
        raise TypeError(f"{scalar!r} is {scalar.type}, not a scalar")
    return scalar


bool = get_scalar_type("bool")
int8, int16, int32, int64 = (get_scalar_type(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (get_scalar_type(f"uint{bits}") for bits in (8, 16, 32, 64))
float32, float64 = get_scalar_type("float32"), get_scalar_type("float64")
complex64, complex128 = get_scalar_type("complex64"), get_scalar_type("complex128")
