"""Transposing, stacking and indexing sparse matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Variable
from tenfold.ops.elementwise import cast, common_dtype
from tenfold.ops.gather import Position, gather, scatter
from tenfold.ops.join import join
from tenfold.ops.logic import eq, switch
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.views import Diagonal, filled, reshape, specify_shape
from tenfold.sparse.compressed import Compressed, from_places, one_in_each_row, product
from tenfold.sparse.creation import integers, parts
from tenfold.tensor.conversion import as_tensor_variable, one_of
from tenfold.tensor.selecting import as_positions
from tenfold.tensor.shapes import broadcast_arrays

__all__ = ["diag", "hstack", "transpose", "vstack"]


def transpose(x: Any) -> Variable:
    """The transpose, in the other format. It moves no value."""
    return parts(x).T.variable()


def diag(x: Any) -> Variable:
    """The diagonal of a square matrix, as a dense vector."""
    a = parts(x)
    zeros, (rows, columns) = filled(a.shape[:1], 0, a.values.dtype), a.places()
    zeros = specify_shape(zeros, a.shape[1:])
    result = scatter(zeros, [rows], switch(eq(rows, columns), a.values, 0), add=True)
    return a.beside(result, Diagonal())


def stacked(blocks: Sequence[Compressed], axes: Sequence[int], format: Any, dtype: Any) -> Variable:
    """The blocks, each beyond the last along these axes: one, or both for a block diagonal."""
    if not blocks:
        raise ValueError("there are no sparse matrices to stack")
    format = one_of("format", format or "csc", ("csr", "csc"))
    dtype = dtype or common_dtype(*(block.values for block in blocks))
    shape = [0 if axis in axes else blocks[0].shape[axis] for axis in range(2)]
    places: list[list[Variable]] = [[], []]
    for block in blocks:
        for axis, (index, n) in enumerate(zip(block.places(), block.shape)):
            if axis in axes:
                places[axis].append(index + length_variable(shape[axis]))
                shape[axis] += n
            else:
                places[axis].append(index)
                shape[axis] = specify_shape(filled([n], 0, "bool"), [shape[axis]]).lengths[0]
    values = join([cast(block.values, dtype) for block in blocks])
    result = from_places(format, values, join(places[0]), join(places[1]), (shape[0], shape[1]))
    if len(axes) == 1 and any(block.unstored is not None for block in blocks):
        zeros = (filled(b.shape, 0, dtype) if b.unstored is None else b.unstored for b in blocks)
        result = result._replace(unstored=join(list(zeros), axes[0]))
    return result.variable()


def hstack(blocks: Sequence[Any], format: str | None = None, dtype: Any = None) -> Variable:
    """Sparse matrices side by side. The default format is "csc"."""
    return stacked([parts(x).as_stored() for x in blocks], [1], format, dtype)


def vstack(blocks: Sequence[Any], format: str | None = None, dtype: Any = None) -> Variable:
    """Sparse matrices one above another. The default format is "csc"."""
    return stacked([parts(x).as_stored() for x in blocks], [0], format, dtype)


def positions(index: Any, n: Length) -> Variable:
    """Checked int64 indices into an axis, counted from its start."""
    result: Variable = Position()(as_positions(index), length_variable(n))
    return result


def selection(key: Any, n: Length, dtype: str) -> Compressed:
    """The matrix by which a product selects the rows that a slice or a vector names."""
    chosen = iota(n)[key] if isinstance(key, slice) else positions(integers(key, "an index"), n)
    return one_in_each_row(filled(chosen.lengths, 1, dtype), chosen, n)


def _rows(a: Compressed, key: Any) -> Compressed:
    if isinstance(key, slice) and key.start is key.stop is key.step is None:
        return a
    chooser = selection(key, a.shape[0], a.values.dtype)
    result = product(chooser, a, a.format)._replace(unstored=a.unstored, drops_zeros=a.drops_zeros)
    return result.with_unstored(lambda zeros: gather(zeros, [chooser.indices]))


def index(x: Any, key: Any) -> Variable:
    """Slices or a vector give a sparse matrix, and two integers or two vectors dense entries."""
    a, keys = parts(x), key if isinstance(key, tuple) else (key,)
    if not 0 < len(keys) <= 2:
        raise IndexError(f"{len(keys)} indices do not suit the 2 axes of {x!r}")
    keys = tuple(k if isinstance(k, slice) else as_tensor_variable(k) for k in keys)
    if any(not isinstance(k, slice) and k.dtype == "bool" for k in keys):
        raise IndexError(f"a sparse matrix takes no mask; index {x!r} with its flatnonzero")
    rows, columns = (*keys, slice(None))[:2]
    if not isinstance(rows, slice) and not isinstance(columns, slice):
        rows, columns = broadcast_arrays(*map(positions, (rows, columns), a.shape))
        entries = reshape(a.at(rows.ravel(), columns.ravel()), rows.lengths)
        return a.beside(entries, lambda zeros: gather(zeros, [rows, columns]))
    if any(not isinstance(k, slice) and not k.ndim for k in keys):
        raise NotImplementedError(f"there are no sparse vectors; index {x!r} with i:i + 1, not i")
    return _rows(_rows(a, rows).T, columns).T.variable()
