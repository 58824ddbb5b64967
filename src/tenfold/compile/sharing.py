"""Making shared variables from users' values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tenfold import sparse
from tenfold.configuration import config
from tenfold.graph.generator import RandomGeneratorType
from tenfold.graph.nodes import Variable
from tenfold.graph.shared import SharedVariable
from tenfold.graph.sparse import is_scipy_sparse
from tenfold.graph.types import TensorType, as_array


def shared(
    value: Any,
    name: str | None = None,
    strict: bool = False,
    allow_downcast: bool | None = None,
    borrow: bool = False,
    shape: Iterable[int | None] | None = None,
) -> SharedVariable:
    """A variable that holds a copy of `value`: numbers, a sparse matrix or a NumPy generator.

    Later values must have the same dtype and rank. They may have other lengths, unless `shape`
    fixes them. With `borrow`, an array is kept without a copy.
    """
    if isinstance(value, Variable):
        raise TypeError(f"a shared variable holds a value, but {value!r} is symbolic")
    if isinstance(value, np.random.Generator):
        generator: SharedVariable = RandomGeneratorType.shared_class(
            RandomGeneratorType(), value, name
        )
        return generator
    if is_scipy_sparse(value):
        return sparse.shared(value, name, strict, allow_downcast, borrow, shape=shape)
    array = as_array(value)
    if type(value) is float:
        array = array.astype(config.floatX)
    kind = TensorType(array.dtype, (None,) * array.ndim if shape is None else shape)
    return SharedVariable(
        kind, array.astype(kind.dtype, copy=False), name, strict, allow_downcast, borrow
    )
