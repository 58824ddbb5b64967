"""JAX's lowerings of the elementwise primitives."""

from __future__ import annotations

from collections.abc import Callable
from math import log
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy import special

from tenfold.compile.jax_backend.tracing import LOWERINGS, Traced, lowers
from tenfold.graph.nodes import Constant

_LIKE_NUMPY = """add square sqrt abs sign maximum minimum mod isnan isinf invert left_shift
    right_shift exp exp2 expm1 log log2 log10 log1p pow tanh sin cos tan arcsin arccos arctan
    arctan2 sinh cosh arcsinh arccosh arctanh logaddexp imag"""
_LIKE_SCIPY = """erf erfc erfcx erfinv erfcinv ndtri_exp owens_t gamma gammaln digamma gammainc
    gammaincc gammaincinv gammainccinv betainc hyp2f1 i0 i1 poch"""

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name in _LIKE_NUMPY.split()},
    # Older versions of JAX lack some, and those are then refused like any other missing op.
    **{name: getattr(special, name) for name in _LIKE_SCIPY.split() if hasattr(special, name)},
    "sub": jnp.subtract,
    "mul": jnp.multiply,
    "neg": jnp.negative,
    "true_div": jnp.true_divide,
    "lt": jnp.less,
    "le": jnp.less_equal,
    "gt": jnp.greater,
    "ge": jnp.greater_equal,
    "eq": jnp.equal,
    "neq": jnp.not_equal,
    "and": jnp.bitwise_and,
    "or": jnp.bitwise_or,
    "xor": jnp.bitwise_xor,
    "switch": jnp.where,
    "complex": lambda real, imag: jax.lax.complex(*jnp.broadcast_arrays(real, imag)),
    "log1p_unit": jnp.log1p,
    "rounded": lambda x: x,
    "sigmoid": jax.nn.sigmoid,
    "softplus": jax.nn.softplus,
    "log1mexp": lambda x: jnp.where(x < -log(2), jnp.log1p(-jnp.exp(x)), jnp.log(-jnp.expm1(x))),
    "tri_gamma": lambda x: special.polygamma(1, x),
    "polygamma": lambda order, x: special.polygamma(order.astype("int32"), x),
    "gammainc_da": lambda a, x: jax.lax.igamma_grad_a(*jnp.broadcast_arrays(a, x)),
}


def _log_tail(name: str, upper: bool, along: int | None) -> Callable[..., Any]:
    """JAX has no log forms, so these underflow where its plain functions do."""

    def tail(*operands: Any) -> Any:
        if name == "gammainc":
            return jnp.log((special.gammaincc if upper else special.gammainc)(*operands))
        lower = special.betainc(*operands)
        return jnp.log1p(-lower) if upper else jnp.log(lower)

    return tail if along is None else jnp.vectorize(jax.grad(tail, along))


for _name, _slopes in (("gammainc", {"_da": 0, "_dx": 1}), ("betainc", {"_dx": 2})):
    for _suffix, _along in {"": None, **_slopes}.items():
        _FUNCTIONS[f"log_{_name}{_suffix}"] = _log_tail(_name, False, _along)
        _FUNCTIONS[f"log_{_name}c{_suffix}"] = _log_tail(_name, True, _along)


def _lowering(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda step, *operands: function(*operands)


LOWERINGS.update({name: _lowering(function) for name, function in _FUNCTIONS.items()})


@lowers("floor", "ceil", "trunc", "rint")
def _rounded(step: Traced, x: Any) -> Any:
    return getattr(jnp, step.op.name)(x) if x.dtype.kind in "fc" else x


@lowers("floor_div")
def _floor_div(step: Traced, x: Any, y: Any) -> Any:
    by_zero = jnp.true_divide(x, y) if x.dtype.kind == "f" else 0  # as NumPy has it
    return jnp.where(y == 0, by_zero, jnp.floor_divide(x, y))


@lowers("cast")
def _cast(step: Traced, x: Any) -> Any:
    return jnp.asarray(x) if step.op.dtype[0] in "bc" else jnp.real(x)  # the walk converts results


@lowers("ive", "ive_dx", "log_ive", "log_ive_dx")
def _scaled_bessel(step: Traced, v: Any, x: Any) -> Any:
    """Rules make these of `i0` and `i1`. JAX has no other order."""
    order = step.node.inputs[0]
    if not isinstance(order, Constant) or order.ndim or order.data not in (0, 1):
        raise step.unsupported("JAX lacks this order")
    scaled = special.i1e if order.data else special.i0e
    if step.op.name.endswith("_dx"):
        slope = jnp.vectorize(jax.grad(scaled))(x)
        return slope if step.op.name == "ive_dx" else slope / scaled(x)
    return scaled(x) if step.op.name == "ive" else jnp.log(scaled(x))
