"""The type of sparse matrices, whose values are SciPy's, and the arrays that such a value holds.

No kernel sees a value of this type: `ops/sparse_parts.py` takes it apart first. SciPy's sparse
module is loaded only once there is a value.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np

from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.shared import SharedVariable
from tenfold.graph.types import TensorType, Type, as_array, tensor_type

FORMATS = "csr", "csc"
LARGEST_INDEX = 2**31 - 1


def scipy_sparse() -> Any:
    return import_module("scipy.sparse")


def is_scipy_sparse(value: Any) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(value))


class SparseVariable(Variable):
    """A symbolic sparse matrix. `tenfold.sparse` gives it its operators."""

    type: SparseTensorType

    @property
    def format(self) -> str:
        """ "csr" or "csc"."""
        return self.type.format


class SparseConstant(Constant, SparseVariable):
    """A sparse matrix whose value, `data`, is a copy that never changes."""

    def __init__(self, type: SparseTensorType, data: Any, name: str | None = None) -> None:
        super().__init__(type, type.filter(data).copy(), name)
        arrays: Any = *stored_arrays(self.data), *map(np.int64, self.data.shape)
        self.contents = [Constant(tensor_type(x.dtype.name, x.shape), x) for x in arrays]

    def __repr__(self) -> str:
        return f"<constant {self.type}>" if self.name is None else str(self.name)


class SparseSharedVariable(SharedVariable, SparseVariable):
    """A sparse matrix whose value lives between calls."""


class SparseTensorType(Type):
    """A matrix of one dtype, compressed by rows ("csr") or by columns ("csc").

    A length in `shape` is an integer, or None if unknown.
    """

    variable_class = SparseVariable
    constant_class = SparseConstant
    shared_class = SparseSharedVariable
    ndim = 2

    def __init__(
        self,
        format: str,
        dtype: Any,
        shape: Iterable[int | None] | None = None,
        name: str | None = None,
    ) -> None:
        if format not in FORMATS:
            raise ValueError(f'a sparse format is "csr" or "csc", not {format!r}')
        dense = TensorType(dtype, (None, None) if shape is None else shape)
        if dense.ndim != 2:
            raise ValueError(f"a sparse matrix has 2 axes, but the shape is {dense.shape}")
        self.format, self.dtype, self.shape, self.name = format, dense.dtype, dense.shape, name

    def clone(
        self,
        dtype: Any = None,
        shape: Iterable[int | None] | None = None,
        format: str | None = None,
    ) -> SparseTensorType:
        """This type, but for what is given."""
        return SparseTensorType(format or self.format, dtype or self.dtype, shape or self.shape)

    def __eq__(self, other: Any) -> bool:
        return self.is_super(other) and self.shape == other.shape

    def __hash__(self) -> int:
        return hash((self.format, self.dtype, self.shape))

    def __repr__(self) -> str:
        return f"{self.format} {tensor_type(self.dtype, self.shape)}"

    def is_super(self, other: Any) -> bool:
        """Whether every value of `other` is a value of this type."""
        return (
            type(other) is type(self)
            and (self.format, self.dtype) == (other.format, other.dtype)
            and self._admits(other.shape)
        )

    def _admits(self, shape: Any) -> bool:
        return self.shape[0] in (None, shape[0]) and self.shape[1] in (None, shape[1])

    def is_exactly(self, value: Any) -> bool:
        """Whether `value` is of this type as it stands."""
        return (
            is_scipy_sparse(value)
            and value.format == self.format
            and value.dtype == self.dtype
            and value.ndim == 2
            and self._admits(value.shape)
        )

    def filter(self, value: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        """`value` as a SciPy matrix or array of this format and dtype, copied only if need be."""
        if self.is_exactly(value):
            return value
        if strict:
            raise TypeError(f"expected exactly a sparse matrix of {self}, got {value!r}")
        value = value if is_scipy_sparse(value) else as_array(value)
        if value.ndim != 2 or not self._admits(value.shape):
            raise TypeError(f"expected a matrix of shape {self.shape}, got shape {value.shape}")
        if not is_scipy_sparse(value):
            value = scipy_sparse().coo_matrix(value)
        value = value.asformat(self.format)
        values = tensor_type(self.dtype, (None,)).filter(value.data, False, allow_downcast)
        return type(value)((values, value.indices, value.indptr), value.shape)


def stored_arrays(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, and the int32 indices and indptr, of a compressed matrix of SciPy's."""
    values, indices, indptr = matrix.data, matrix.indices, matrix.indptr
    if indices.itemsize != 4 or indptr.itemsize != 4:
        if max(*matrix.shape, len(values)) > LARGEST_INDEX:
            raise ValueError("a sparse matrix has fewer than 2**31 rows, columns and stored values")
        indices, indptr = indices.astype("int32"), indptr.astype("int32")
    if (count := indptr[-1]) != len(values):  # SciPy may keep spare room
        values, indices = values[:count], indices[:count]
    return values, indices, indptr
