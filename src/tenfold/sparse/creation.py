"""Making sparse variables, reading what they store, and converting to and from dense ones."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.sparse import (
    FORMATS,
    SparseConstant,
    SparseSharedVariable,
    SparseTensorType,
    SparseVariable,
    is_scipy_sparse,
)
from tenfold.ops import elementwise, views
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.join import stack
from tenfold.ops.logic import eq
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.sparse import BAD_INDEX, BAD_INDPTR
from tenfold.sparse.compressed import Compressed, from_dense, one_in_each_row
from tenfold.tensor.conversion import as_tensor_variable, entries, with_rank

__all__ = [
    "CSC", "CSR", "as_sparse", "as_sparse_or_tensor_variable", "as_sparse_variable", "cast",
    "clean", "csc_dmatrix", "csc_fmatrix", "csc_from_dense", "csc_matrix", "csm_data",
    "csm_indices", "csm_indptr", "csm_properties", "csm_shape", "csr_dmatrix", "csr_fmatrix",
    "csr_from_dense", "csr_matrix", "dense_from_sparse", "ensure_sorted_indices", "matrix",
    "remove0", "shared", "sp_ones_like", "sp_zeros_like", "square_diagonal",
]  # fmt: skip

csr_dmatrix, csc_dmatrix = (SparseTensorType(format, "float64") for format in FORMATS)
csr_fmatrix, csc_fmatrix = (SparseTensorType(format, "float32") for format in FORMATS)


def matrix(format: str, name: str | None = None, dtype: Any = None, shape: Any = None) -> Variable:
    """An input of the format "csr" or "csc". The default dtype is `config.floatX`."""
    result: Variable = SparseTensorType(format, dtype or "floatX", shape)(name)
    return result


def csr_matrix(name: str | None = None, dtype: Any = None, shape: Any = None) -> Variable:
    """An input that is compressed by rows."""
    return matrix("csr", name, dtype, shape)


def csc_matrix(name: str | None = None, dtype: Any = None, shape: Any = None) -> Variable:
    """An input that is compressed by columns."""
    return matrix("csc", name, dtype, shape)


def _format_of(value: Any) -> str:
    if not is_scipy_sparse(value):
        raise TypeError(f"expected a sparse matrix of SciPy's, got {type(value).__name__}")
    if value.ndim != 2:
        raise TypeError(f"a sparse matrix has 2 axes, but this has the shape {value.shape}")
    return "csc" if value.format == "csc" else "csr"


def shared(
    value: Any,
    name: str | None = None,
    strict: bool = False,
    allow_downcast: bool | None = None,
    borrow: bool = False,
    format: str | None = None,
    shape: Any = None,
) -> SparseSharedVariable:
    """A variable that holds a copy of a SciPy matrix. Later values may have other patterns."""
    own = _format_of(value)
    kind = SparseTensorType(format or own, value.dtype, shape)
    return SparseSharedVariable(kind, kind.filter(value), name, strict, allow_downcast, borrow)


def is_sparse(x: Any) -> bool:
    return isinstance(x, SparseVariable) or is_scipy_sparse(x)


def as_sparse_variable(x: Any, name: str | None = None) -> Variable:
    """`x` if it is a sparse variable, or else a constant. Formats other than CSC become CSR."""
    x = x.out if isinstance(x, Apply) else x
    if isinstance(x, SparseVariable):
        return x
    if isinstance(x, Variable):
        raise TypeError(f"expected a sparse matrix, but {x!r} is {x.type}")
    return SparseConstant(SparseTensorType(_format_of(x), x.dtype, x.shape), x, name)


as_sparse = as_sparse_variable


def as_sparse_or_tensor_variable(x: Any, name: str | None = None) -> Variable:
    """`x` as a sparse variable if it is sparse, and as a tensor otherwise."""
    x = x.out if isinstance(x, Apply) else x
    return as_sparse_variable(x, name) if is_sparse(x) else as_tensor_variable(x, name)


def parts(x: Any) -> Compressed:
    return Compressed.of(as_sparse_variable(x))


def with_shape(x: Variable, shape: Any) -> Variable:
    """`x`, required to have those of these lengths that are not None."""
    a = parts(x)
    lengths: Any = tuple(own if n is None else n for own, n in zip(a.shape, shape))
    fits = (eq(length_variable(own), length_variable(n)) for own, n in zip(a.shape, lengths))
    check = CheckAndRaise(ValueError, f"{x!r} must have the shape {shape}")
    return a._replace(values=check(a.values, *fits), shape=lengths).variable()


def vector(x: Any, role: str) -> Variable:
    x = as_tensor_variable(x)
    if x.ndim != 1:
        raise TypeError(f"{role} must be a vector, but {x!r} is {x.type}")
    return x


def integers(x: Any, role: str) -> Variable:
    x = vector(x, role)
    if "int" not in x.dtype and x.type.shape != (0,):  # an empty list is read as floats
        raise TypeError(f"{role} must hold integers, but {x!r} is {x.type}")
    return x


def compressed(format: str, data: Any, indices: Any, indptr: Any, shape: Any) -> Variable:
    if isinstance(shape, Variable):
        shape = views.specify_shape(integers(shape, "the shape"), [2])
    lengths: Any = tuple(length_variable(n).as_length for n in entries(shape))
    if len(lengths) != 2:
        raise ValueError(f"a sparse matrix has 2 axes, but its shape has {len(lengths)} entries")
    major, minor = lengths[:: 1 if format == "csr" else -1]
    values = vector(data, "the data")
    indices = views.specify_shape(integers(indices, "the indices"), values.lengths)
    indptr = views.specify_shape(integers(indptr, "indptr"), [major + 1])
    within = ((indices >= 0) & (indices < length_variable(minor))).all()
    ends = eq(indptr[0], 0) & eq(indptr[-1], length_variable(values.lengths[0]))
    indices = CheckAndRaise(IndexError, BAD_INDEX)(indices, within)
    indptr = CheckAndRaise(ValueError, BAD_INDPTR)(indptr, ends, (indptr[:-1] <= indptr[1:]).all())
    narrow = (elementwise.cast(x, "int32") for x in (indices, indptr))
    return Compressed(format, values, *narrow, lengths).variable()  # type: ignore[arg-type, call-arg]


def CSR(data: Any, indices: Any, indptr: Any, shape: Any) -> Variable:
    """The matrix whose row `i` has the `data` and columns from `indptr[i]` to `indptr[i + 1]`."""
    return compressed("csr", data, indices, indptr, shape)


def CSC(data: Any, indices: Any, indptr: Any, shape: Any) -> Variable:
    """The matrix whose column `j` has the `data` and rows from `indptr[j]` to `indptr[j + 1]`."""
    return compressed("csc", data, indices, indptr, shape)


def csm_properties(x: Any) -> list[Variable]:
    """The stored values, and the int32 vectors `indices`, `indptr` and `shape`."""
    a = parts(x).as_stored()
    shape = stack([elementwise.cast(length_variable(n), "int32") for n in a.shape])
    return [a.values, a.indices, a.indptr, shape]


def csm_data(x: Any) -> Variable:
    """The stored values."""
    return csm_properties(x)[0]


def csm_indices(x: Any) -> Variable:
    """The column of each stored value, or in the format "csc" its row."""
    return csm_properties(x)[1]


def csm_indptr(x: Any) -> Variable:
    """Where the values of each row begin, or in "csc" those of each column, and where all end."""
    return csm_properties(x)[2]


def csm_shape(x: Any) -> Variable:
    """The shape, as an int32 vector."""
    return csm_properties(x)[3]


def dense_from_sparse(x: Any) -> Variable:
    """The dense matrix. The gradient is structured."""
    return parts(x).dense() if is_sparse(x) else as_tensor_variable(x)


def _from_dense(format: str, x: Any) -> Variable:
    if is_sparse(x):
        return as_sparse_variable(x)
    x = as_tensor_variable(x)
    if x.ndim > 2:
        raise TypeError(f"a sparse matrix has 2 axes, but {x!r} is {x.type}")
    return from_dense(format, with_rank(x, 2)).variable()


def csr_from_dense(x: Any) -> Variable:
    """The nonzeros of a dense matrix, by rows. A vector is one row."""
    return _from_dense("csr", x)


def csc_from_dense(x: Any) -> Variable:
    """The nonzeros of a dense matrix, by columns. A vector is one row."""
    return _from_dense("csc", x)


def square_diagonal(diag: Any) -> Variable:
    """The CSC matrix with this vector on its diagonal."""
    values = vector(diag, "the diagonal")
    (n,) = values.lengths
    return one_in_each_row(values, iota(n), n).T.variable()


def sp_ones_like(x: Any) -> Variable:
    """The matrix with a 1 for each stored value."""
    a = parts(x).as_stored().structured()
    return a._replace(values=views.filled(a.values.lengths, 1, a.values.dtype)).variable()


def sp_zeros_like(x: Any) -> Variable:
    """The matrix of the same format, dtype and shape that stores nothing."""
    a = parts(x)
    values, indices = (views.filled([0], 0, dtype) for dtype in (a.values.dtype, "int32"))
    return Compressed(a.format, values, indices, views.zeros_like(a.indptr), a.shape).variable()


def cast(x: Any, dtype: Any) -> Variable:
    """The matrix with its values converted to `dtype`."""
    a = parts(x)
    return a._replace(values=elementwise.cast(a.values, dtype)).variable()


def remove0(x: Any) -> Variable:
    """The matrix without the stored values that are zero."""
    return parts(x)._replace(drops_zeros=True).variable()


def ensure_sorted_indices(x: Any) -> Variable:
    """The matrix with its indices in order. Values at one place are added up."""
    a = parts(x)
    return a.sorted_as(a.format).variable()


def clean(x: Any) -> Variable:
    """The matrix with its indices in order, and no stored zeros."""
    return remove0(ensure_sorted_indices(x))
