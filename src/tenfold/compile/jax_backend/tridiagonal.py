"""Tridiagonal systems in JAX, as scans over the rows, with LAPACK's pivots."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp


def factor(below: Any, middle: Any, above: Any) -> tuple[Any, ...]:
    """The multipliers, the three diagonals of the upper factor, and pivots that count from 1."""
    n = len(middle)
    if n < 2:
        return below, middle, above, above, jnp.ones(n, "int32")

    def eliminate(row: Any, following: Any) -> Any:
        row = jnp.pad(row, (0, 1))
        swaps = abs(row[0]) < abs(following[0])
        top, bottom = jnp.where(swaps, following, row), jnp.where(swaps, row, following)
        multiplier = bottom[0] / jnp.where(top[0] == 0, 1, top[0])
        return (bottom - multiplier * top)[1:], (multiplier, top, swaps)

    rows = jnp.stack([below, middle[1:], jnp.pad(above[1:], (0, 1))], 1)
    first = jnp.stack([middle[0], above[0]])
    last, (multipliers, upper, swaps) = jax.lax.scan(eliminate, first, rows)
    pivots = jnp.arange(1, n + 1) + jnp.pad(swaps, (0, 1))
    return multipliers, jnp.append(upper[:, 0], last[0]), upper[:, 1], upper[:-1, 2], pivots


def solve_factored(transposed: bool, *operands: Any) -> Any:
    multipliers, middle, above, second, pivots, b = operands
    n = len(middle)

    def eliminate(row: Any, step: Any) -> Any:
        following, multiplier, swaps = step
        top, bottom = jnp.where(swaps, following, row), jnp.where(swaps, row, following)
        return bottom - multiplier * top, top

    def substitute(later: Any, step: Any) -> Any:
        y, (own, near, far) = step
        x = (y - near * later[0] - far * later[1]) / own
        return (x, later[0]), x

    def solved(b: Any) -> Any:
        last, rows = jax.lax.scan(eliminate, b[0], (b[1:], multipliers, swaps))
        y, zeros = jnp.concatenate([rows, last[None]]), jnp.zeros_like(last)
        return jax.lax.scan(substitute, (zeros, zeros), (y, diagonals), reverse=True)[1]

    if not b.size:
        return b
    swaps = pivots[:-1] != jnp.arange(1, n)
    diagonals = [jnp.pad(x, (0, n - len(x))) for x in (middle, above, second)]
    return jax.vjp(solved, b)[1](b)[0] if transposed else solved(b)


def solve(below: Any, middle: Any, above: Any, b: Any) -> Any:
    factors = factor(below, middle, above)
    return jnp.where((factors[1] == 0).any(), jnp.nan, solve_factored(False, *factors, b))
