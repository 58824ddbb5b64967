"""JAX's lowerings of the matrix primitives. Each is written for one item of the batch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg

from tenfold.compile.jax_backend import tridiagonal
from tenfold.compile.jax_backend.tracing import Traced, lowers
from tenfold.ops.linalg.orthogonal import NO_LEAST_SQUARES


def _hermitian(a: Any) -> Any:
    """The matrix that the lower triangle stands for. JAX's derivatives read both triangles."""
    return jnp.tril(a) + jnp.tril(a, -1).conj().T


def _cholesky(step: Traced, a: Any) -> Any:
    factor = jnp.linalg.cholesky(_hermitian(a), symmetrize_input=False)
    return jnp.where(jnp.isnan(factor).any(), jnp.nan, factor)


def _solve_triangular(step: Traced, a: Any, b: Any) -> Any:
    op = step.op
    return linalg.solve_triangular(a, b, int(op.transposed), op.lower, op.unit)


def _solve_half(step: Traced, t: Any, b: Any) -> Any:
    solve = partial(linalg.solve_triangular, t, trans=1, lower=True)
    return solve(solve(_hermitian((jnp.triu(b) @ jnp.tril(t)).T)).T)


def _lu(step: Traced, a: Any) -> Any:
    packed, pivots = linalg.lu_factor(a.T)
    return packed.T, pivots


def _exchange(step: Traced, pivots: Any, b: Any) -> Any:
    rows = jnp.arange(len(b), dtype=pivots.dtype)
    swaps = jnp.where((rows < pivots) & (pivots < len(b)), pivots, rows)
    order = jax.lax.linalg.lu_pivots_to_permutation(swaps, len(b))
    return b[jnp.argsort(order) if step.op.backward else order]


def _eigh(step: Traced, a: Any) -> Any:
    whole = _hermitian(a)
    return tuple(jnp.linalg.eigh(whole)) if step.op.vectors else jnp.linalg.eigvalsh(whole)


def _svd(step: Traced, a: Any) -> Any:
    parts = jnp.linalg.svd(a, step.op.full, step.op.vectors)
    return tuple(parts) if step.op.vectors else parts


def _qr(step: Traced, a: Any) -> Any:
    if step.op.mode == "raw":
        order = linalg.qr(a, mode="r", pivoting=True)[1:] if step.op.pivoting else ()
        packed, weights = jnp.linalg.qr(a[:, order[0]] if order else a, "raw")
        return packed.T, weights, jnp.triu(packed.T[: len(weights)]), *order
    parts = linalg.qr(a, mode=step.op.mode, pivoting=step.op.pivoting)
    return tuple(parts) if len(parts) > 1 else parts[0]


def _schur(step: Traced, a: Any) -> Any:
    if step.op.sort is not None:
        raise step.unsupported("JAX cannot sort a Schur form")
    return tuple(linalg.schur(a))


def _sqrtm(step: Traced, a: Any) -> Any:
    root = linalg.sqrtm(a)
    if a.dtype.kind == "c":
        return root
    rounding = jnp.finfo(a.dtype).eps ** 0.5 * abs(root).max()
    return jnp.where(abs(root.imag).max() <= rounding, root.real, jnp.nan)


def _discrete_lyapunov(step: Traced, a: Any, q: Any) -> Any:
    system = jnp.eye(a.size, dtype=a.dtype) - jnp.kron(a, a.conj())
    return jnp.linalg.solve(system, q.ravel()).reshape(q.shape)


def _real_eig(step: Traced, a: Any) -> Any:
    values, vectors = jnp.linalg.eig(a)
    return values.real, values.imag, vectors.real, vectors.imag


def _triangular_sylvester(step: Traced, a: Any, b: Any, q: Any) -> Any:
    a, b = (x.T if odd else x for x, odd in zip((a, b), step.op.settings))
    return linalg.solve_sylvester(a, b, q)


def _least_squares(step: Traced, a: Any, b: Any, cutoff: Any) -> Any:
    x, squares, rank, values = jnp.linalg.lstsq(a, b, cutoff)
    rows, columns = a.shape
    return x, jnp.where((rank == columns) & (rows > columns), squares, 0), rank, values


_ITEMS: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky,
    "cholesky_inverse": lambda step, t: linalg.cho_solve((t, True), jnp.eye(len(t), dtype=t.dtype)),
    "solve_triangular": _solve_triangular,
    "solve_half": _solve_half,
    "lu": _lu,
    "exchange": _exchange,
    "eigh": _eigh,
    "eig": lambda step, a: tuple(jnp.linalg.eig(a)),
    "real_eig": _real_eig,
    "svd": _svd,
    "pinv": lambda step, a: jnp.linalg.pinv(a, 1e-15, step.op.hermitian),
    "qr": _qr,
    "schur": _schur,
    "expm": lambda step, a: linalg.expm(a),
    "sqrtm": _sqrtm,
    "sylvester": lambda step, a, b, q: linalg.solve_sylvester(a, b, q),
    "triangular_sylvester": _triangular_sylvester,
    "tridiagonal_lu": lambda step, *diagonals: tridiagonal.factor(*diagonals),
    "tridiagonal_lu_solve": lambda step, *xs: tridiagonal.solve_factored(step.op.transposed, *xs),
    "solve_tridiagonal": lambda step, *operands: tridiagonal.solve(*operands),
    "least_squares": _least_squares,
    "discrete_lyapunov": _discrete_lyapunov,
}


@lowers(*_ITEMS)
def _batched(step: Traced, *operands: Any) -> Any:
    if step.op.name == "least_squares":
        step.require(jnp.isfinite(operands[0]).all(), np.linalg.LinAlgError, NO_LEAST_SQUARES)
    item = partial(_ITEMS[step.op.name], step)
    return jnp.vectorize(item, signature=step.op.signature)(*operands)
