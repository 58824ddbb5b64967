"""Derivatives of graphs, to any order."""

from tenfold.gradient.checking import GradientError, verify_grad
from tenfold.gradient.forward import Rop, pushforward
from tenfold.gradient.marking import (
    disconnected_grad,
    grad_clip,
    grad_scale,
    undefined_grad,
    zero_grad,
)
from tenfold.gradient.matrices import hessian, hessian_vector_product, jacobian
from tenfold.gradient.reverse import DisconnectedInputError, Lop, grad, pullback, subgraph_grad
from tenfold.ops.undefined import (
    DisconnectedType,
    NullType,
    NullTypeGradError,
    disconnected_type,
    grad_not_implemented,
    grad_undefined,
)

__all__ = [
    "DisconnectedInputError",
    "DisconnectedType",
    "GradientError",
    "Lop",
    "NullType",
    "NullTypeGradError",
    "Rop",
    "disconnected_grad",
    "disconnected_type",
    "grad",
    "grad_clip",
    "grad_not_implemented",
    "grad_scale",
    "grad_undefined",
    "hessian",
    "hessian_vector_product",
    "jacobian",
    "pullback",
    "pushforward",
    "subgraph_grad",
    "undefined_grad",
    "verify_grad",
    "zero_grad",
]
