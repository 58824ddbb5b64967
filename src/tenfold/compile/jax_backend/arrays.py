"""JAX's lowerings of views, indexing, reductions and the other primitives over whole arrays."""

from __future__ import annotations

from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tenfold.compile.jax_backend.tracing import LOWERINGS, Traced, lowers
from tenfold.ops.slicing import python_key

_OVER_AXES: dict[str, Any] = {
    "sum": jnp.sum,
    "prod": jnp.prod,
    "all": jnp.all,
    "any": jnp.any,
    "max": jnp.max,
    "min": jnp.min,
    "peak": lambda x, axes: jnp.max(x, axes, initial=-np.inf),
}


@lowers(*_OVER_AXES)
def _reduced(step: Traced, x: Any) -> Any:
    return _OVER_AXES[step.op.name](x, step.op.axes)


LOWERINGS.update(
    arg_extreme=lambda step, x: (jnp.argmax if step.op.largest else jnp.argmin)(x, step.op.axis),
    cumsum=lambda step, x: jnp.cumsum(x, step.op.axis),
    cumprod=lambda step, x: jnp.cumprod(x, step.op.axis),
    axis_length=lambda step, x: np.int64(x.shape[step.op.axis]),
    range=lambda step, n: jnp.arange(step.integer(n)),
    require=lambda step, left, right: np.True_,
    broadcast=lambda step, x, *lengths: jnp.broadcast_to(x, [*map(step.integer, lengths)]),
    reshape=lambda step, x, *lengths: jnp.reshape(x, [*map(step.integer, lengths)]),
    anchored=lambda step, x, *anchors: x,
    specify_shape=lambda step, x, *lengths: x,
    transpose=lambda step, x: step.op.reference(x),
    diagonal=lambda step, x: jnp.diagonal(x, axis1=-2, axis2=-1),
    windows=lambda step, x, width: step.op.reference(x, step.integer(width)),
    slice=lambda step, x, *bounds: x[(*_key(step, bounds), ...)],
    join=lambda step, *parts: jnp.concatenate(parts, step.op.axis),
    matmul=lambda step, a, b: jnp.matmul(a, b, precision="highest"),
)


def _key(step: Traced, bounds: Any) -> tuple[Any, ...]:
    return python_key(step.op.spec, [step.integer(bound) for bound in bounds])


@lowers("set_slice")
def _set_slice(step: Traced, x: Any, y: Any, *bounds: Any) -> Any:
    region = jnp.asarray(x).at[_key(step, bounds)]
    return region.add(y) if step.op.add else region.set(y)


def _checked_indices(step: Traced, x: Any, indices: Any) -> tuple[tuple[int, ...], bool]:
    """The shape of the indices, and whether they select anything at all."""
    shape = np.broadcast_shapes(*(index.shape for index in indices))
    if prod(shape):
        for index, length in zip(indices, x.shape):
            step.require_within(index, length)
    return shape, bool(prod(shape) and x.size)


@lowers("position")
def _position(step: Traced, index: Any, length: Any) -> Any:
    n = step.integer(length)
    step.require_within(index, n)
    return jnp.where(index < 0, index + n, index)


@lowers("gather")
def _gather(step: Traced, x: Any, *indices: Any) -> Any:
    shape, selects = _checked_indices(step, x, indices)
    return jnp.asarray(x)[indices] if selects else jnp.zeros(shape + x.shape[len(indices) :])


@lowers("scatter")
def _scatter(step: Traced, x: Any, y: Any, *indices: Any) -> Any:
    x = jnp.asarray(x)
    shape, selects = _checked_indices(step, x, indices)
    if not selects:
        return x
    if step.op.add:
        return x.at[indices].add(y)
    # XLA leaves open which of two writes to one place stands, so all but the last are sent astray.
    turn = jnp.arange(prod(shape)).reshape(shape)
    last = jnp.zeros(x.shape[: len(indices)], turn.dtype).at[indices].max(turn)
    first = jnp.where(last[indices] == turn, indices[0], len(x))
    return x.at[(first, *indices[1:])].set(y, mode="drop")


@lowers("recurrence")
def _recurrence(step: Traced, factors: Any, terms: Any) -> Any:
    def advance(before: Any, row: Any) -> Any:
        value = row[0] * before + row[1]
        return value, value

    factors, rows = (jnp.moveaxis(x, step.op.axis, 0) for x in (factors, terms))
    if len(rows) < 2:
        return terms
    later = jax.lax.scan(advance, rows[0], (factors[1:], rows[1:]))[1]
    return jnp.moveaxis(jnp.concatenate([rows[:1], later]), 0, step.op.axis)


def _paired(z: Any) -> Any:
    return jnp.stack([z.real, z.imag], -1)


def _complex(pairs: Any) -> Any:
    return jax.lax.complex(pairs[..., 0], pairs[..., 1])


@lowers("rfft")
def _rfft(step: Traced, x: Any) -> Any:
    return _paired(jnp.fft.rfftn(x, axes=range(-step.op.rank, 0)))


@lowers("irfft")
def _irfft(step: Traced, x: Any, n: Any) -> Any:
    rank = step.op.rank
    shape = (*x.shape[-rank - 1 : -2], step.integer(n))
    return jnp.fft.irfftn(_complex(x), shape, range(-rank, 0), "forward")


@lowers("fourier1d")
def _fourier(step: Traced, x: Any, roots: Any, n: Any) -> Any:
    match step.op.kind:
        case "from_real":
            return _paired(jnp.fft.rfft(x))
        case "to_real":
            return jnp.fft.irfft(_complex(x), step.integer(n), norm="forward")
        case "forward":
            return _paired(jnp.fft.fft(_complex(x)))
    return _paired(jnp.fft.ifft(_complex(x), norm="forward"))
