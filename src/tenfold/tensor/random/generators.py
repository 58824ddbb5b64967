"""The ways to get a symbolic generator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.graph.generator import RandomGeneratorSharedVariable, random_generator_type
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op
from tenfold.tensor.conversion import as_tensor_variable

_UNSET: Any = object()


def rng(name: str | None = None) -> Variable:
    """An input that takes a `numpy.random.Generator`. A call never advances the one it is given."""
    return random_generator_type(name)


def shared_rng(
    value: Any = None, *, seed: Any = _UNSET, name: str | None = None, borrow: bool = False
) -> RandomGeneratorSharedVariable:
    """A generator that lives between calls, from a copy of the generator `value` or from `seed`.

    It advances only through a function's `updates`. `seed=None` asks the operating system.
    """
    if (value is None) == (seed is _UNSET):
        raise ValueError("give either a generator or a seed")
    generator = np.random.default_rng(seed) if value is None else value
    return RandomGeneratorSharedVariable(random_generator_type, generator, name)


class Seeded(Op):
    """A new generator. No two of these ops are equal, so unseeded ones are never merged."""

    def make_node(self, *seed: Any) -> Apply:
        return Apply(self, seed, [random_generator_type()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        output_storage[0][0] = np.random.default_rng(*(seed.tolist() for seed in inputs))


def default_rng(seed: Any = None) -> Variable:
    """The generator that NumPy makes of `seed`, which may be symbolic, anew at each call."""
    given = [] if seed is None else [as_tensor_variable(seed)]
    if any("int" not in x.dtype or x.ndim > 1 for x in given):
        raise TypeError(f"a seed is an integer or a vector of them, not {given[0].type}")
    result: Variable = Seeded()(*given)
    return result
