"""Random draws on JAX, whose generator is counter-based, so that all elements draw at once.

A draw takes its key from the generator's state, and adds the increment to that. The result is
again a state of PCG64, so one generator may pass between the modes. The stream is not NumPy's.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import random
from jax.scipy import special

from tenfold.compile.jax_backend.samplers import DRAWS
from tenfold.compile.jax_backend.special import OPS, on_arrays
from tenfold.compile.jax_backend.tracing import Traced, lowers
from tenfold.graph.generator import STATE_WORDS, pack
from tenfold.ops.random import SUM_TOLERANCE


def as_state(value: Any) -> Any:
    """The state for a NumPy generator, a key of JAX's, or a state."""
    if isinstance(value, np.random.Generator):
        return pack(value)
    if jnp.shape(value) == (STATE_WORDS,):
        return value
    return jnp.pad(random.bits(value, (4,)), (0, STATE_WORDS - 4))


def _advanced(state: Any) -> tuple[Any, Any]:
    """The next state, and the key. Outside 64-bit mode, each word has only its lower half."""
    state = jnp.asarray(state)
    low = state[0] + (state[2] | 1)
    high = state[1] + (low < state[0])
    words = jnp.stack([low, high])
    data = jax.lax.bitcast_convert_type(low ^ high, "uint32") if low.itemsize == 8 else words
    return state.at[:2].set(words), random.wrap_key_data(data, impl="threefry2x32")


def _allowed(step: Traced, parameters: Any) -> Any:
    allows = step.op.sampler.allows
    if step.op.method == "multinomial":
        n, p = parameters
        slack = max(SUM_TOLERANCE, 8 * jnp.finfo(p.dtype).eps)
        return allows(n[..., None], p).all(-1) & (p[..., :-1].sum(-1) <= 1 + slack)
    return allows(*parameters)


def _categories(key: Any, running: Any, shape: tuple[int, ...]) -> Any:
    search = lambda row, target: jnp.searchsorted(row, target, "right")
    targets = random.uniform(key, shape, running.dtype) * running[..., -1]
    return jnp.vectorize(search, signature="(n),()->()")(running[..., :-1], targets)


@lowers("draw", "draw_where")
def _draw(step: Traced, *inputs: Any) -> Any:
    op, (given, lengths) = step.op, step.op.split(inputs)
    shape, kinds = tuple(map(step.integer, lengths)), op.sampler.kinds
    if 0 in shape:
        return inputs[0], jnp.zeros(shape + (given[-1].shape[-1:] if kinds[-1].isupper() else ()))
    state, key = _advanced(inputs[0])
    parameters = [jnp.asarray(x) for x in given]
    wanted = parameters.pop() if op.name == "draw_where" else np.True_
    if op.method == "standard_cauchy":
        return state, jnp.where(wanted, random.cauchy(key, shape), 0)
    if op.method == "categorical":
        return state, _categories(key, parameters[0], shape)
    parameters = [
        jnp.broadcast_to(x, shape + x.shape[x.ndim - kind.isupper() :])
        for x, kind in zip(parameters, kinds)
    ]
    allowed = _allowed(step, parameters)
    step.require((allowed | ~wanted).all(), ValueError, op.complaint)
    # The check raises only after the call, and outside its domain a sampler might never stop.
    where = lambda x: allowed[(..., *[None] * (x.ndim - allowed.ndim))]
    draws = DRAWS[op.method](key, *(jnp.where(where(x), x, 1) for x in parameters))
    draws = jnp.where(where(draws), draws, jnp.nan if kinds[-1] == "f" else -1)
    return state, jnp.where(wanted, draws, 0)


def _searched(m: Any, share: Any, first: Any, ratio: Any, slope: Any) -> Any:
    def step(k: Any, count: Any, rest: Any, term: Any) -> Any:
        going = (rest >= term) & (term > first * 2.0**-60)
        return [count + going, rest - term, term * ((ratio + slope * (k - 1)) / k)], ~going

    return m.iterate(step, [0.0, share, first])[0]


_count_quantile = on_arrays(_searched)
lowers("count_quantile")(lambda step, *operands: _count_quantile(*operands))


@lowers("truncated_quantile")
def _truncated_quantile(step: Traced, low: Any, high: Any, share: Any) -> Any:
    upto, before = (special.log_ndtr(x, series_order=10) for x in (high, low))
    level = upto + jnp.log(jnp.exp(before - upto) - jnp.expm1(before - upto) * share)
    return jnp.where(jnp.isinf(upto), high, OPS["ndtri_exp"](jnp.minimum(level, 0)))
