"""Random generators as plain data: the whole state of NumPy's PCG64, in a vector of six words.

To the planner, to loops and to the commit point a generator is therefore an ordinary array.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.graph.shared import SharedVariable
from tenfold.graph.types import TensorType

# The low and high halves of the state and the increment, whether 32 bits are buffered, and those.
STATE_WORDS = 6
_WORD = 1 << 64


class RandomGeneratorVariable(Variable):
    """A symbolic generator. Each distribution is a method: `next_rng, x = rng.normal()`."""


class RandomGeneratorSharedVariable(SharedVariable, RandomGeneratorVariable):
    """A generator whose state lives between calls."""

    def get_value(self, borrow: bool = False, return_internal_type: bool = False) -> Any:
        """A new `numpy.random.Generator` in the present state."""
        return unpack(self._cell[0])

    def set_value(self, new_value: Any = None, borrow: bool = False, *, seed: Any = None) -> None:
        """Take the state of the generator `new_value`, or start again from `seed`."""
        if new_value is not None and seed is not None:
            raise ValueError("give either a generator or a seed, not both")
        super().set_value(np.random.default_rng(seed) if new_value is None else new_value)


class RandomGeneratorType(TensorType):
    """The type of a `numpy.random.Generator` over PCG64, which `default_rng` makes."""

    variable_class = RandomGeneratorVariable
    shared_class = RandomGeneratorSharedVariable

    def __init__(self) -> None:
        super().__init__("uint64", (STATE_WORDS,))

    def clone(self, dtype: Any = None, shape: Iterable[int | None] | None = None) -> TensorType:
        other = super().clone(dtype, shape)
        return self if (other.dtype, other.shape) == (self.dtype, self.shape) else other

    def is_super(self, other: Any) -> bool:
        # A state that went through a branch or a loop comes out as a plain vector.
        return (other.dtype, other.shape) == (self.dtype, self.shape)

    def __repr__(self) -> str:
        return "generator"

    def filter(self, value: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        """The state of a generator, as an array."""
        if isinstance(value, np.ndarray):
            return super().filter(value, strict=True)
        if not isinstance(value, np.random.Generator):
            raise TypeError(f"expected a numpy.random.Generator, got {type(value).__name__}")
        return pack(value)

    def export(self, value: Any) -> Any:
        """The generator that a caller receives for a state."""
        return unpack(value)


random_generator_type = RandomGeneratorType()


def pack(generator: Any) -> np.ndarray:
    state = generator.bit_generator.state
    if state["bit_generator"] != "PCG64":
        raise TypeError(
            f"generators over {state['bit_generator']} are not supported; "
            "use PCG64, as numpy.random.default_rng does"
        )
    words = [half for key in ("state", "inc") for half in divmod(state["state"][key], _WORD)[::-1]]
    return np.array([*words, state["has_uint32"], state["uinteger"]], "uint64")


def unpack(words: np.ndarray) -> Any:
    low, high, step_low, step_high, buffered, bits = words.tolist()
    source = np.random.PCG64(0)
    source.state = {
        "bit_generator": "PCG64",
        # An even increment, which only a forged state has, could make a sampler reject for ever.
        "state": {"state": high * _WORD + low, "inc": step_high * _WORD + step_low | 1},
        "has_uint32": buffered,
        "uinteger": bits,
    }
    return np.random.Generator(source)
