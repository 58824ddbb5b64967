"""JAX's lowerings of the primitives on sparse matrices, as gathers and sums over segments."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tenfold.compile.jax_backend.tracing import Traced, lowers
from tenfold.ops.sparse import BAD_INDEX, BAD_INDPTR


def _runs(step: Traced, indptr: Any, count: int) -> Any:
    """The run that each value lies in. Those beyond the end get the number of runs."""
    rises = (indptr[0] == 0) & (indptr[-1] <= count) & (indptr[:-1] <= indptr[1:]).all()
    step.require(rises, ValueError, BAD_INDPTR)
    return jnp.searchsorted(indptr, jnp.arange(count), side="right") - 1


def _require_within(step: Traced, indices: Any, length: Any, stored: Any = np.True_) -> None:
    step.require((((indices >= 0) & (indices < length)) | ~stored).all(), IndexError, BAD_INDEX)


@lowers("decompress")
def _decompress(step: Traced, indptr: Any, count: Any) -> Any:
    step.require(indptr[-1] == count, ValueError, BAD_INDPTR)
    return _runs(step, indptr, step.integer(count))


@lowers("sorted_pattern")
def _sorted_pattern(step: Traced, rows: Any, columns: Any, n_columns: Any, n_rows: Any) -> Any:
    n = step.integer(n_rows)
    if not len(rows):
        return rows, columns, jnp.zeros(n + 1)
    _require_within(step, rows, n)
    _require_within(step, columns, n_columns)
    order = jnp.lexsort((columns, rows))
    rows, columns = jnp.asarray(rows)[order], jnp.asarray(columns)[order]
    is_new = jnp.append(True, (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1]))
    slots, blank = jnp.cumsum(is_new) - 1, jnp.zeros_like(columns)
    counts = jax.ops.segment_sum(is_new.astype(slots.dtype), rows + 1, n + 1)
    return blank.at[order].set(slots), blank.at[slots].set(columns), jnp.cumsum(counts)


@lowers("sparse_product")
def _sparse_product(step: Traced, values: Any, rows: Any, columns: Any, x: Any, *shape: Any) -> Any:
    n_rows, count, stored = step.integer(shape[0]), len(values), np.True_
    if step.op.format == "csr":
        rows, stored = _runs(step, rows, count), jnp.arange(count) < rows[-1]
    if step.op.format == "csc":
        columns, stored = _runs(step, columns, count), jnp.arange(count) < columns[-1]
    _require_within(step, rows, n_rows, stored)
    _require_within(step, columns, len(x), stored)
    if not (count and len(x)):
        return jnp.zeros((n_rows, x.shape[1]))
    terms = values[:, None] * jnp.asarray(x)[columns]
    return jax.ops.segment_sum(terms, jnp.where(stored, rows, n_rows), n_rows)


@lowers("sampled_product")
def _sampled_product(step: Traced, rows: Any, columns: Any, a: Any, b: Any) -> Any:
    _require_within(step, rows, len(a))
    _require_within(step, columns, len(b))
    if not (len(a) and len(b)):
        return jnp.zeros(len(rows))
    return (jnp.asarray(a)[rows] * jnp.asarray(b)[columns]).sum(1)
