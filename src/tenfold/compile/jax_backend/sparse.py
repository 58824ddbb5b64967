"""JAX's lowerings of the primitives on sparse matrices, as gathers and sums over segments."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from tenfold.compile.jax_backend.tracing import Traced, lowers


def _runs(indptr: Any, count: int) -> Any:
    return jnp.searchsorted(indptr, jnp.arange(count), side="right") - 1


@lowers("decompress")
def _decompress(step: Traced, indptr: Any, count: Any) -> Any:
    return _runs(indptr, step.integer(count))


@lowers("sparse_product")
def _sparse_product(step: Traced, values: Any, rows: Any, columns: Any, x: Any, *shape: Any) -> Any:
    n_rows = step.integer(shape[0])
    if not len(values):
        return jnp.zeros((n_rows, x.shape[1]))
    rows = _runs(rows, len(values)) if step.op.format == "csr" else rows
    columns = _runs(columns, len(values)) if step.op.format == "csc" else columns
    step.require_within(rows, n_rows)
    step.require_within(columns, len(x))
    return jax.ops.segment_sum(values[:, None] * jnp.asarray(x)[columns], rows, n_rows)


@lowers("sampled_product")
def _sampled_product(step: Traced, rows: Any, columns: Any, a: Any, b: Any) -> Any:
    step.require_within(rows, len(a))
    step.require_within(columns, len(b))
    return (jnp.asarray(a)[rows] * jnp.asarray(b)[columns]).sum(1)
