"""The NumPy-like surface: symbolic arrays, and the functions that build graphs of them."""

# ruff: noqa: F403

from numpy import e, euler_gamma, inf, nan, newaxis, pi

from tenfold import aliases
from tenfold.graph.nodes import Constant as TensorConstant
from tenfold.graph.nodes import Variable as TensorVariable
from tenfold.graph.types import TensorType
from tenfold.tensor import (
    batching,
    complexes,
    constants,
    conversion,
    creation,
    diagonals,
    einstein,
    fft,
    indexing,
    inputs,
    joining,
    operators,
    ordering,
    padding,
    pointwise,
    primitives,
    products,
    reductions,
    repeating,
    selecting,
    shapes,
    signal,
    special,
)  # fmt: skip
from tenfold.tensor.batching import *
from tenfold.tensor.complexes import *
from tenfold.tensor.constants import *
from tenfold.tensor.conversion import *
from tenfold.tensor.creation import *
from tenfold.tensor.diagonals import *
from tenfold.tensor.einstein import *
from tenfold.tensor.indexing import *
from tenfold.tensor.inputs import tensor
from tenfold.tensor.joining import *
from tenfold.tensor.ordering import *
from tenfold.tensor.padding import *
from tenfold.tensor.pointwise import *
from tenfold.tensor.primitives import *
from tenfold.tensor.products import *
from tenfold.tensor.reductions import *
from tenfold.tensor.repeating import *
from tenfold.tensor.selecting import *
from tenfold.tensor.shapes import *

_SUBJECTS = (
    batching, complexes, constants, conversion, creation, diagonals, einstein, indexing, joining,
    ordering, padding, pointwise, primitives, products, reductions, repeating, selecting, shapes,
)  # fmt: skip

__all__ = [
    "TensorConstant", "TensorType", "TensorVariable", "e", "euler_gamma", "fft", "inf", "linalg",
    "nan", "newaxis", "pi", "random", "signal", "special", "tensor",
]  # fmt: skip
__all__ += [name for subject in _SUBJECTS for name in subject.__all__]
__all__ += [*inputs.CONSTRUCTORS, *aliases.SECOND_SPELLINGS]

globals().update(inputs.CONSTRUCTORS)
globals().update({second: globals()[first] for second, first in aliases.SECOND_SPELLINGS.items()})
operators.bind(globals())
__getattr__ = aliases.resolver(__name__)

from tenfold.tensor import linalg, random  # noqa: E402  (they use the operators as they load)
