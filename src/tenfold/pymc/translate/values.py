"""What PyTensor's types and values are to Tenfold.

Tensors and scalars are tensors, and a generator is its state. Anything else is opaque to the rules
on tensors: a sparse matrix, which has a type of ours, or a value that only PyTensor can read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.scalar import ScalarType
from pytensor.tensor import TensorType as ForeignTensorType

from tenfold import sparse
from tenfold.graph.generator import STATE_WORDS, pack, random_generator_type, unpack
from tenfold.graph.lengths import Dim, Lengths
from tenfold.graph.nodes import Constant, Variable, literal
from tenfold.graph.sparse import FORMATS, SparseConstant, SparseTensorType, SparseVariable
from tenfold.graph.types import DTYPES, TensorType, Type, tensor_type
from tenfold.ops.elementwise import Elementwise, cast
from tenfold.ops.shape import length_variable
from tenfold.ops.sparse_parts import sparse_lengths, without_parts
from tenfold.ops.views import SpecifyShape, expand_dims, specify_shape
from tenfold.pymc.translate.classes import classes_named

Conversion = Callable[[Any], Any]
_DENSE = ("TensorType", "DenseTensorType", "XTensorType")
_GENERATORS = ("RandomGeneratorType", "XRandomGeneratorType")
_SPARSE = "pytensor.sparse.SparseTensorType"
_NAMES: dict[type, str] = {}


@dataclass(frozen=True)
class OpaqueType(Type):
    """A type of PyTensor's whose values only its own ops can read."""

    foreign: Any

    def filter(self, value: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        return value

    def __repr__(self) -> str:
        return str(self.foreign)


def _listed_as(foreign: Any) -> str:
    """A subclass is not listed: the type of sparse matrices derives from `TensorType`."""
    kind = type(foreign)
    if kind not in _NAMES:
        _NAMES[kind] = classes_named([*_DENSE, *_GENERATORS, _SPARSE]).get(kind, "")
    return _NAMES[kind]


def own_type(foreign: Any) -> Type:
    """Our type for one of PyTensor's."""
    if _listed_as(foreign) in _DENSE and foreign.dtype in DTYPES:
        return tensor_type(foreign.dtype, foreign.shape)
    if _is_scalar(foreign):
        return tensor_type(foreign.dtype, ())
    if _listed_as(foreign) in _GENERATORS:
        return random_generator_type
    if _listed_as(foreign) == _SPARSE and foreign.format in FORMATS and foreign.dtype in DTYPES:
        return SparseTensorType(foreign.format, foreign.dtype, foreign.shape)
    return OpaqueType(foreign)


def importer(foreign: Any) -> Conversion | None:
    """What turns PyTensor's values of this type into ours, where they differ."""
    if _listed_as(foreign) in _GENERATORS:
        return pack
    return np.asarray if _is_scalar(foreign) else None


def exporter(foreign: Any) -> Conversion | None:
    """What turns our values into PyTensor's of this type, where they differ."""
    if _listed_as(foreign) in _GENERATORS:
        return unpack
    return _item if _is_scalar(foreign) else None


def _is_scalar(foreign: Any) -> bool:
    return type(foreign) is ScalarType and foreign.dtype in DTYPES


def _item(array: Any) -> Any:
    return array[()]


def own_constant(foreign: Any, value: Any) -> Variable:
    """A constant for a value of PyTensor's type `foreign`, with all its lengths static."""
    kind = own_type(foreign)
    if type(kind) is SparseTensorType:
        return SparseConstant(kind.clone(shape=value.shape), value)
    if type(kind) is not TensorType:
        return Constant(kind, value)
    array = np.asarray(value, kind.dtype)
    if not array.ndim:
        return literal(array.item(), kind.dtype)
    return Constant(tensor_type(kind.dtype, array.shape), array)


def conformed(value: Variable, foreign: Any) -> Variable:
    """`value` with the dtype, rank and static lengths of a type of PyTensor's.

    An imaginary part is kept: PyTensor 2 declares all eigenvectors real, and gives complex ones.
    """
    kind = own_type(foreign)
    if type(kind) is SparseTensorType and value.dtype != kind.dtype:
        return without_parts([sparse.cast(value, kind.dtype)], [value])[0]
    if value.type is not kind and type(kind) is TensorType:
        if value.dtype[0] != "c" or kind.dtype[0] == "c":
            value = cast(value, kind.dtype)
        if isinstance(foreign, ForeignTensorType) and value.type.shape != kind.shape:
            value = expand_dims(value, range(kind.ndim - value.ndim))
            pairs = list(zip(kind.shape, value.lengths, strict=True))
            if any(want is not None and not isinstance(have, int) for want, have in pairs):
                value = specify_shape(value, [have if n is None else n for n, have in pairs])
    return settled(value)


def settled(value: Variable) -> Variable:
    """A constant in place of a scalar that is known already: it may decide a length."""
    node = value._owner
    if node is None or value.type.ndim:
        return value
    if isinstance(value._as_length, int):
        return literal(value._as_length, "int64")
    if isinstance(node.op, Elementwise) and all(isinstance(x, Constant) for x in node.inputs):
        (result,) = node.op.compute(node, [x.data for x in node.inputs])
        return literal(result.item(), value.dtype)
    return value


def has_named_dimensions(variables: Iterable[Any]) -> bool:
    """Whether PyTensor has to lower a graph of these variables before it can be translated."""
    return any(_listed_as(x.type) == "XTensorType" for x in variables)


def plain(variable: Variable) -> Variable:
    """A generator's state as an ordinary vector, which a function returns as it is."""
    if variable.type != random_generator_type:
        return variable
    state: Variable = SpecifyShape()(variable, literal(STATE_WORDS, "int64"))
    return state


def lengths_alone(variable: Variable) -> Lengths:
    """Its lengths, with no tie to the nodes that compute it: PyMC asks for the shapes of variables
    that cannot be drawn."""
    lengths = variable.lengths
    if isinstance(variable, SparseVariable):
        scalars = without_parts([*map(length_variable, sparse_lengths(variable))], [variable])
        lengths = tuple(scalar.as_length for scalar in scalars)
    return tuple(Dim(n.terms, n.offset) if isinstance(n, Dim) else n for n in lengths)


def is_opaque(variable: Variable) -> bool:
    return not isinstance(variable.type, TensorType)


def known(variable: Variable) -> Any:
    """The number that a variable of one element is known to hold, or None."""
    if isinstance(variable, Constant):
        return variable.data.item() if variable.data.size == 1 else None
    length = variable._as_length
    return length if isinstance(length, int) else None
