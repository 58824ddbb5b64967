"""JAX's lowerings of sorting, searching and masks."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from tenfold.compile.jax_backend.tracing import LOWERINGS, Traced, lowers

LOWERINGS.update(
    sort=lambda step, x: jnp.sort(x),
    argsort=lambda step, x: jnp.argsort(x, stable=True),
    true_positions=lambda step, mask, count: jnp.flatnonzero(mask, size=step.integer(count)),
)


@lowers("compress")
def _compress(step: Traced, x: Any, mask: Any, count: Any) -> Any:
    return jnp.asarray(x)[jnp.flatnonzero(mask, size=step.integer(count))]


@lowers("order_rows")
def _order_rows(step: Traced, x: Any) -> Any:
    if not x.size:
        return jnp.broadcast_to(jnp.arange(x.shape[-2]), x.shape[:-1])
    return jnp.lexsort(jnp.moveaxis(x, -1, 0)[::-1])


@lowers("searchsorted", "search_each")
def _searchsorted(step: Traced, table: Any, values: Any) -> Any:
    def search(row: Any, value: Any) -> Any:
        return jnp.searchsorted(row, value, step.op.side)

    return jnp.vectorize(search, signature=step.op.signature)(table, values)


@lowers("earliest")
def _earliest(step: Traced, times: Any, ranks: Any) -> Any:
    order = jnp.argsort(jnp.fmin(times, jnp.inf), stable=True)[..., : ranks.shape[-1]]
    return order + jnp.zeros(ranks.shape, order.dtype)


@lowers("shuffled")
def _shuffled(step: Traced, pivots: Any) -> Any:
    def exchange(table: Any, pair: Any) -> Any:
        return table.at[pair].set(table[pair[::-1]]), None

    def item(row: Any) -> Any:
        # Only the places that are named take part, each as its first slot among them all.
        own = jnp.arange(len(row), dtype=row.dtype)
        pairs = jnp.stack([own, jnp.maximum(own, row)], 1)
        places = jnp.sort(pairs.ravel())
        slots = jnp.searchsorted(places, pairs)
        return jax.lax.scan(exchange, places, slots)[0][slots[:, 0]]

    return jnp.vectorize(item, signature=step.op.signature)(pivots) if pivots.size else pivots
