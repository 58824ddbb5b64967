"""JAX's lowerings of the elementwise primitives."""

from __future__ import annotations

from collections.abc import Callable
from math import log
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy import special

from tenfold.compile.jax_backend.tracing import LOWERINGS, Traced, lowers

_LIKE_NUMPY = """add square sqrt abs sign maximum minimum mod isnan isinf invert left_shift
    right_shift exp exp2 expm1 log log2 log10 log1p pow tanh sin cos tan arcsin arccos arctan
    arctan2 sinh cosh arcsinh arccosh arctanh logaddexp imag"""
_LIKE_SCIPY = """erf erfc erfcx erfinv erfcinv ndtri_exp owens_t gamma gammaln digamma gammainc
    gammaincc gammaincinv gammainccinv betainc hyp2f1 i0 i1 poch"""

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name in _LIKE_NUMPY.split()},
    # Older versions of JAX lack some, for which `special.py` has formulas.
    **{name: getattr(special, name) for name in _LIKE_SCIPY.split() if hasattr(special, name)},
    "floor": jnp.floor,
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


def _lowering(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda step, *operands: function(*operands)


LOWERINGS.update({name: _lowering(function) for name, function in FUNCTIONS.items()})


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
