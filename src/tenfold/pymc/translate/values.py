"""What PyTensor's types and values are to Tenfold.

Tensors and scalars are tensors, a generator is its state, and anything else is opaque.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.scalar import ScalarType
from pytensor.tensor.random.type import RandomGeneratorType

from tenfold.graph.generator import STATE_WORDS, pack, random_generator_type, unpack
from tenfold.graph.lengths import Dim, Lengths
from tenfold.graph.nodes import Constant, Variable, literal
from tenfold.graph.types import DTYPES, TensorType, Type, tensor_type
from tenfold.ops.views import SpecifyShape

Conversion = Callable[[Any], Any]
_DENSE = ("TensorType", "DenseTensorType", "XTensorType")


@dataclass(frozen=True)
class OpaqueType(Type):
    """A type of PyTensor's whose values only its own ops can read."""

    foreign: Any

    def filter(self, value: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        return value

    def __repr__(self) -> str:
        return str(self.foreign)


def own_type(foreign: Any) -> Type:
    """Our type for one of PyTensor's."""
    if type(foreign).__name__ in _DENSE and foreign.dtype in DTYPES:
        return tensor_type(foreign.dtype, foreign.shape)
    if isinstance(foreign, ScalarType) and foreign.dtype in DTYPES:
        return tensor_type(foreign.dtype, ())
    if isinstance(foreign, RandomGeneratorType):
        return random_generator_type
    return OpaqueType(foreign)


def importer(foreign: Any) -> Conversion | None:
    """What turns PyTensor's values of this type into ours, where they differ."""
    if isinstance(foreign, RandomGeneratorType):
        return pack
    return np.asarray if _is_scalar(foreign) else None


def exporter(foreign: Any) -> Conversion | None:
    """What turns our values into PyTensor's of this type, where they differ."""
    if isinstance(foreign, RandomGeneratorType):
        return unpack
    return _item if _is_scalar(foreign) else None


def _is_scalar(foreign: Any) -> bool:
    return isinstance(foreign, ScalarType) and foreign.dtype in DTYPES


def _item(array: Any) -> Any:
    return array[()]


def own_constant(foreign: Any, value: Any) -> Variable:
    """A constant for a value of PyTensor's type `foreign`, with all its lengths static."""
    kind = own_type(foreign)
    if type(kind) is not TensorType:
        return Constant(kind, value)
    array = np.asarray(value, kind.dtype)
    if not array.ndim:
        return literal(array.item(), kind.dtype)
    return Constant(tensor_type(kind.dtype, array.shape), array)


def has_named_dimensions(variables: Iterable[Any]) -> bool:
    """Whether PyTensor has to lower a graph of these variables before it can be translated."""
    return any(kind.__name__ == "XTensorType" for kind in {type(x.type) for x in variables})


def plain(variable: Variable) -> Variable:
    """A generator's state as an ordinary vector, which a function returns as it is."""
    if variable.type != random_generator_type:
        return variable
    state: Variable = SpecifyShape()(variable, literal(STATE_WORDS, "int64"))
    return state


def lengths_alone(variable: Variable) -> Lengths:
    """Its lengths, with no tie to the nodes that compute it: PyMC asks for the shapes of variables
    that cannot be drawn."""
    return tuple(Dim(n.terms, n.offset) if isinstance(n, Dim) else n for n in variable.lengths)


def is_opaque(variable: Variable) -> bool:
    return type(variable.type) is OpaqueType


def known(variable: Variable) -> Any:
    """The number that a variable of one element is known to hold, or None."""
    if isinstance(variable, Constant):
        return variable.data.item() if variable.data.size == 1 else None
    length = variable._as_length
    return length if isinstance(length, int) else None
