"""Draws whose generators advance by themselves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.tensor.random.generators import shared_rng
from tenfold.tensor.random.source import DISTRIBUTIONS


class RandomStream:
    """Has each distribution as a method, whose draws are new at every call of a function."""

    def __init__(self, seed: Any = None) -> None:
        self._seed = seed
        self._seeds = np.random.SeedSequence(seed)
        self.state_updates: list[tuple[Any, Variable]] = []

    def __getattr__(self, name: str) -> Callable[..., Variable]:
        if name not in DISTRIBUTIONS:
            raise AttributeError(f"there is no distribution named {name}")
        return partial(self.gen, DISTRIBUTIONS[name])

    def gen(self, op: Callable[..., Any], *args: Any, **kwargs: Any) -> Variable:
        """Draws from the distribution `op`, on a shared generator of their own."""
        rng = shared_rng(seed=self._seeds.spawn(1)[0])
        next_rng, draws = op(*args, **kwargs, rng=rng, return_next_rng=True)
        rng.default_update = next_rng
        self.state_updates.append((rng, next_rng))
        return draws  # type: ignore[no-any-return]

    def updates(self) -> list[tuple[Any, Variable]]:
        """Each generator, with its next state."""
        return list(self.state_updates)

    def seed(self, seed: Any = None) -> None:
        """Start every generator again, from `seed` or else from the stream's first seed."""
        self._seeds = np.random.SeedSequence(self._seed if seed is None else seed)
        for rng, _ in self.state_updates:
            rng.set_value(seed=self._seeds.spawn(1)[0])
