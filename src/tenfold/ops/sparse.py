"""The primitives from which sparse matrices are composed. All their operands are dense.

A matrix is its stored values and two index vectors, `rows` and `columns`. In the format "coo" both
name a place for each value. In "csr" `rows` is *compressed*: it holds where each row's values
begin, and at last where all end. In "csc" `columns` is. Indices need no order and may repeat, and
values at one place add up. None counts from the end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement, product, same
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.graph.sparse import scipy_sparse
from tenfold.ops.elementwise import Stepwise, cast
from tenfold.ops.shape import length_variable, sizes
from tenfold.ops.views import is_ragged, reshape, transpose

TRANSPOSED_FORMAT = {"csr": "csc", "csc": "csr", "coo": "coo"}
BAD_INDEX = "an index of a sparse matrix lies outside its shape"
BAD_INDPTR = "the indptr of a sparse matrix must rise from 0 to the number of its stored values"


def _check_indices(indices: Any, length: Any) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < length:
        raise IndexError(BAD_INDEX)


def decompressed(indptr: Any, most: Any) -> np.ndarray:
    """The run that each value lies in. There are at most `most` values."""
    counts = np.diff(indptr)
    if indptr[0] or indptr[-1] > most or (counts < 0).any():
        raise ValueError(BAD_INDPTR)
    return np.repeat(np.arange(len(counts)), counts)


def as_scipy(format: str, values: Any, rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    """A checked COO array. Values beyond the end that a compressed index states are left out."""
    rows = decompressed(rows, len(values)) if format == "csr" else rows
    columns = decompressed(columns, len(values)) if format == "csc" else columns
    count = min(len(rows), len(columns))
    places = rows[:count], columns[:count]
    for indices, length in zip(places, shape):
        _check_indices(indices, length)
    return scipy_sparse().coo_array((values[:count], places), shape=shape)


class Decompress(Primitive):
    """From a compressed index and the number of values, the int64 index of each value."""

    title = "sparse matrix"

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return (("int64", sizes(inputs[1:], needs)),)

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:1]

    def reference(self, indptr: Any, count: Any) -> Any:
        if indptr[-1] != count:
            raise ValueError(BAD_INDPTR)
        return decompressed(indptr, count)


def decompress(indptr: Variable, count: Any) -> Variable:
    result: Variable = Decompress()(indptr, length_variable(count))
    return result


class SortedPattern(Primitive):
    """The sorted CSR pattern of some places, given as `rows, columns, n_columns, n_rows`.

    The outputs are where each place falls among the distinct ones, the columns of those, padded
    with zeros, and their compressed rows.
    """

    title = "sparse matrix"

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        count = same(inputs[0].lengths[0], inputs[1].lengths[0], needs)
        (n_rows,) = sizes(inputs[3:], needs)
        return ("int64", (count,)), ("int32", (count,)), ("int32", (n_rows + 1,))

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:3]

    def reference(self, rows: Any, columns: Any, n_columns: Any, n_rows: Any) -> Any:
        _check_indices(rows, n_rows)
        _check_indices(columns, n_columns)
        keys, places = np.unique(rows * n_columns + columns, return_inverse=True)
        indptr = np.searchsorted(keys, np.arange(n_rows + 1) * n_columns)
        return places, np.pad(keys % max(n_columns, 1), (0, len(rows) - len(keys))), indptr


class StoredCount(Stepwise):
    """An int64 scalar that counts stored values. Where data alone decide it, it becomes static."""

    def reference(self, count: Any) -> Any:
        return count

    def expand(self, count: Variable) -> Variable:
        return count


@dataclass(frozen=True, eq=False, repr=False)
class SparseProduct(Primitive):
    """A sparse matrix times a dense one: `values, rows, columns, x, n_rows, n_columns`.

    Only stored values meet `x`, so an infinity in it reaches only the rows that read it.
    """

    format: str
    title = "sparse dot"

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        values, rows, columns, x, *shape = inputs
        lengths = sizes(shape, needs)
        message = "a sparse matrix of {} columns cannot multiply {} rows"
        needs.append(Requirement(lengths[1], "==", x.lengths[0], message))
        for index, length, compressed in zip((rows, columns), lengths, ("csr", "csc")):
            wanted = length + 1 if self.format == compressed else values.lengths[0]
            same(index.lengths[0], wanted, needs)
        return ((x.dtype, (lengths[0], x.lengths[1])),)

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:4]

    def reference(self, values: Any, rows: Any, columns: Any, x: Any, *shape: Any) -> Any:
        return as_scipy(self.format, values, rows, columns, (int(shape[0]), len(x))).tocsr() @ x

    def selective_pullback(
        self, inputs: Sequence[Variable], outputs: Any, cotangents: Any, wanted: Sequence[bool]
    ) -> Cotangents:
        (values, rows, columns, x, n_rows, n_columns), (g,) = inputs, cotangents
        results: list[Variable | None] = [None] * 4
        if wanted[0]:
            results[0] = sampled_product(*coordinates(self.format, values, rows, columns), g, x)
        if wanted[3]:
            transposed = SparseProduct(TRANSPOSED_FORMAT[self.format])
            results[3] = transposed(values, columns, rows, g, n_columns, n_rows)
        return results

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        values, rows, columns, x, *shape = inputs
        if any(part.ndim > 1 for part in (values, rows, columns)) or is_ragged(shape):
            return None
        return sparse_product(self.format, values, rows, columns, x, [n.as_length for n in shape])


def sparse_product(
    format: str,
    values: Variable,
    rows: Variable,
    columns: Variable,
    x: Variable,
    shape: Sequence[Length],
) -> Variable:
    """The product with a matrix of the same dtype, or with a stack of them."""
    depth, lengths = x.ndim - 2, [length_variable(n) for n in shape]
    others = (*x.lengths[:depth], x.lengths[-1])
    wide = reshape(
        transpose(x, [depth, *range(depth), depth + 1]), [x.lengths[-2], product(others)]
    )
    result = SparseProduct(format)(values, rows, columns, wide, *lengths)
    stacked = reshape(result, [result.lengths[0], *others])
    return transpose(stacked, [*range(1, depth + 1), 0, depth + 1])


def coordinates(
    format: str, values: Variable, rows: Variable, columns: Variable
) -> tuple[Variable, Variable]:
    """The int64 row and column of each value."""
    return (
        decompress(rows, values.lengths[0]) if format == "csr" else cast(rows, "int64"),
        decompress(columns, values.lengths[0]) if format == "csc" else cast(columns, "int64"),
    )


class SampledProduct(Primitive):
    """`(a @ b.T)[rows, columns]` without the other entries, from `rows, columns, a, b`."""

    title = "sampled dot"

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        rows, columns, a, b = inputs
        same(a.lengths[1], b.lengths[1], needs)
        return ((a.dtype, (same(rows.lengths[0], columns.lengths[0], needs),)),)

    def reference(self, rows: Any, columns: Any, a: Any, b: Any) -> Any:
        _check_indices(rows, len(a))
        _check_indices(columns, len(b))
        return np.einsum("ek,ek->e", a[rows], b[columns])

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (rows, columns, a, b), (g,) = inputs, cotangents
        shape = a.lengths[0], b.lengths[0]
        return (
            None,
            None,
            sparse_product("coo", g, rows, columns, b, shape),
            sparse_product("coo", g, columns, rows, a, shape[::-1]),
        )


def sampled_product(rows: Variable, columns: Variable, a: Variable, b: Variable) -> Variable:
    result: Variable = SampledProduct()(rows, columns, a, b)
    return result
