"""The arithmetic in which JAX runs the formulas of `ops/special_formula.py`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from tenfold.ops.special_formula import Number, Step
from tenfold.ops.special_series import MOST_TERMS

Functions = Mapping[str, Callable[..., Any]]


@dataclass
class Lanes:
    """All elements advance together. Only the `active` ones keep a branch or a loop running.

    Attributes:
        ops: By the name of an op, its function of arrays.
        missing: By name, what stands in for SciPy where JAX has nothing. Each takes this first.
    """

    active: Any
    ops: Functions
    missing: Functions

    def whole(self, x: Number) -> Number:
        return jnp.broadcast_to(jnp.asarray(x, float), self.active.shape)

    def call(self, name: str, *operands: Number) -> Number:
        return self.ops[name](*(jnp.asarray(x, float) for x in operands))

    def scipy(self, name: str, *operands: Number) -> Number:
        if name in self.missing:
            return self.missing[name](self, *map(self.whole, operands))
        return getattr(jax.scipy.special, name)(*map(self.whole, operands))

    def equal(self, x: Number, y: Number) -> Number:
        return jnp.equal(x, y)

    def select(self, condition: Number, x: Number, y: Number) -> Number:
        return jnp.where(condition, x, y)

    def branch(self, condition: Number, x: Callable[[], Number], y: Callable[[], Number]) -> Number:
        return jnp.where(condition, self._side(condition, x), self._side(~condition, y))

    def _side(self, chosen: Number, side: Callable[[], Number]) -> Number:
        outer = self.active
        self.active = outer & chosen
        result = jax.lax.cond(
            self.active.any(), lambda: self.whole(side()), lambda: self.whole(jnp.nan)
        )
        self.active = outer
        return result

    def iterate(self, step: Step, state: Sequence[Number]) -> Sequence[Number]:
        def advance(carry: Any) -> Any:
            n, moving, state = carry
            following, settled = step(n, *state)
            state = [jnp.where(moving, new, old) for new, old in zip(following, state)]
            return n + 1, moving & ~settled, state

        _, moving, state = jax.lax.while_loop(
            lambda carry: (carry[0] < MOST_TERMS) & carry[1].any(),
            advance,
            (jnp.ones((), float), self.active, [*map(self.whole, state)]),
        )
        return [jnp.where(moving, jnp.nan, x) for x in state]
