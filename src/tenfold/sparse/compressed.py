"""A sparse matrix as the tensors that it is made of, and the operations on its pattern.

Where the indices are constants so is all that follows from them, and the set-up program does that
work once. Otherwise each operation is linear in the stored values, the rows and the columns.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Variable
from tenfold.ops.accumulate import Cumsum
from tenfold.ops.elementwise import cast, is_inexact
from tenfold.ops.gather import Flatnonzero, gather, scatter
from tenfold.ops.join import join
from tenfold.ops.logic import eq, neq, switch
from tenfold.ops.markers import DisconnectedGrad
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.sparse import (
    TRANSPOSED_FORMAT,
    SortedPattern,
    StoredCount,
    coordinates,
    decompress,
    sparse_product,
)
from tenfold.ops.sparse_parts import Assemble, Beside, Part, sparse_lengths
from tenfold.ops.views import filled, specify_shape, swap_last

Shape = tuple[Length, Length]


class Compressed(NamedTuple):
    """`unstored` and `drops_zeros` are as in `ops/sparse_parts.py`. None needs no derivative."""

    format: str
    values: Variable
    indices: Variable
    indptr: Variable
    shape: Shape
    unstored: Variable | None = None
    drops_zeros: bool = False

    @classmethod
    def of(cls, x: Variable) -> Compressed:
        values, indices, indptr = (Part(name)(x) for name in ("values", "indices", "indptr"))
        is_assembled = type(x.op) is Assemble
        has_unstored = is_inexact(x.dtype) and not x.fixed
        unstored = Part("unstored")(x) if has_unstored else None
        drops_zeros = is_assembled and x.op.drops_zeros
        return cls(x.format, values, indices, indptr, sparse_lengths(x), unstored, drops_zeros)

    def variable(self) -> Variable:
        lengths, unstored = map(length_variable, self.shape), self.unstored
        last = [] if unstored is None else [cast(unstored, self.values.dtype)]
        op = Assemble(self.format, self.drops_zeros)
        result: Variable = op(self.values, self.indices, self.indptr, *lengths, *last)
        return result

    @property
    def T(self) -> Compressed:
        turned = self._replace(format=TRANSPOSED_FORMAT[self.format], shape=self.shape[::-1])
        return turned.with_unstored(swap_last)

    @property
    def rows_and_columns(self) -> tuple[Variable, Variable]:
        """As a `SparseProduct` takes them, with one compressed."""
        return (self.indptr, self.indices) if self.format == "csr" else (self.indices, self.indptr)

    def places(self) -> tuple[Variable, Variable]:
        """The row and the column of each value."""
        return coordinates(self.format, self.values, *self.rows_and_columns)

    def with_unstored(self, change: Callable[[Variable], Variable]) -> Compressed:
        return self if self.unstored is None else self._replace(unstored=change(self.unstored))

    def structured(self) -> Compressed:
        """The same matrix, with a derivative in its stored values alone."""
        return self._replace(unstored=None)

    def dense(self) -> Variable:
        zeros = filled(self.shape, 0, self.values.dtype)
        return scatter(zeros, self.places(), self.values, add=True)

    def beside(self, result: Variable, linear: Callable[[Variable], Variable]) -> Variable:
        """`result`, which is `linear` of this matrix, with that derivative off the pattern too."""
        if self.unstored is None:
            return result
        marked: Variable = Beside()(result, cast(linear(self.unstored), result.dtype))
        return marked

    def times(self, x: Variable) -> Variable:
        """The product with a dense matrix, or a stack of them, whose dtype holds the values."""
        values = cast(self.values, x.dtype)
        result = sparse_product(self.format, values, *self.rows_and_columns, x, self.shape)
        return self.beside(result, lambda zeros: zeros @ as_given(x))

    def nonzeros(self) -> Compressed:
        """Without the stored values that are zero."""
        mask = neq(self.values, 0)
        kept = Flatnonzero()(mask)
        indptr = gather(_starts(mask), [self.indptr])
        values, indices = gather(self.values, [kept]), gather(self.indices, [kept])
        return self._replace(values=values, indices=indices, indptr=indptr, drops_zeros=False)

    def as_stored(self) -> Compressed:
        """With just the values that count as stored, for a reader that can tell."""
        return self.nonzeros() if self.drops_zeros else self

    def sorted_as(self, format: str) -> Compressed:
        """In that format, with sorted indices and no repeats."""
        result = from_places(format, self.values, *self.places(), self.shape)
        return result._replace(unstored=self.unstored, drops_zeros=self.drops_zeros)

    def at(self, rows: Variable, columns: Variable) -> Variable:
        """The entries at these places, which are int64 vectors that do not count from the end."""
        both = [join(pair) for pair in zip(self.places(), (rows, columns))]
        slots, pattern = _pattern("csr", *both, self.shape)  # type: ignore[call-arg, arg-type]
        own, asked = _split(slots, [self.values, rows])
        return gather(_summed(pattern, own, self.values), [asked])


def as_given(x: Variable) -> Variable:
    """A factor of an unstored part. That is zero, so the product gives the factor no gradient."""
    result: Variable = DisconnectedGrad()(x)
    return result


def _starts(counts: Variable) -> Variable:
    """The indptr of runs of these lengths."""
    return join([filled([1], 0, "int32"), Cumsum(0)(cast(counts, "int32"))])


def _pattern(
    format: str, rows: Variable, columns: Variable, shape: Shape
) -> tuple[Variable, Compressed]:
    """Where each place falls among the distinct ones, and the matrix of zeros that stores those."""
    step = 1 if format == "csr" else -1
    lengths = map(length_variable, shape[::-step])
    slots, indices, indptr = SortedPattern()(*(rows, columns)[::step], *lengths)
    count = StoredCount()(cast(indptr[-1], "int64"))
    indices = specify_shape(indices[:count], [count])
    return slots, Compressed(format, filled([count], 0, "bool"), indices, indptr, shape)


def _summed(pattern: Compressed, slots: Variable, values: Variable) -> Variable:
    return scatter(filled(pattern.values.lengths, 0, values.dtype), [slots], values, add=True)


def _split(joined: Variable, parts: Sequence[Variable]) -> tuple[Variable, Variable]:
    count = length_variable(parts[0].lengths[0])
    first, second = map(specify_shape, (joined[:count], joined[count:]), (x.lengths for x in parts))
    return first, second


def from_places(
    format: str, values: Variable, rows: Variable, columns: Variable, shape: Shape
) -> Compressed:
    """The matrix with these values at these int64 places. Those at one place add up."""
    slots, pattern = _pattern(format, rows, columns, shape)
    return pattern._replace(values=_summed(pattern, slots, values))


def from_dense(format: str, x: Variable) -> Compressed:
    if format == "csc":
        return from_dense("csr", swap_last(x)).T
    mask, shape = neq(x, 0), (x.lengths[0], x.lengths[1])
    flat = Flatnonzero()(mask)
    indices = cast(flat % length_variable(shape[1]), "int32")
    unstored = switch(eq(x, 0), x, 0) if is_inexact(x.dtype) and not x.fixed else None
    indptr = _starts(cast(mask, "int64").sum(1))
    return Compressed(format, gather(x.ravel(), [flat]), indices, indptr, shape, unstored)


def on_both_patterns(op: Any, a: Compressed, b: Compressed) -> Compressed:
    """An elementwise op that maps two zeros to zero, of matrices of one shape."""
    shape: Any = specify_shape(filled(b.shape, 0, "bool"), a.shape).lengths
    rows, columns = (join(pair) for pair in zip(a.places(), b.places()))
    slots, pattern = _pattern(a.format, rows, columns, shape)
    pairs = zip(_split(slots, [a.values, b.values]), (a, b))
    values = op(*(_summed(pattern, own, side.values) for own, side in pairs))
    return pattern._replace(values=values, drops_zeros=True)


def product(a: Compressed, b: Compressed, format: str) -> Compressed:
    """The sparse product. Time and memory go with the number of its terms."""
    b = b if b.format == "csr" else b.sorted_as("csr")
    rows, inner = a.places()
    starts = cast(specify_shape(b.indptr, [a.shape[1] + 1]), "int64")
    first = gather(starts, [inner])
    bounds = join([filled([1], 0, "int64"), Cumsum(0)(gather(starts, [inner + 1]) - first)])
    count = StoredCount()(bounds[-1])
    left = decompress(bounds, count)
    right = iota(count) + gather(first, [left]) - gather(bounds, [left])
    values = gather(a.values, [left]) * gather(b.values, [right])
    columns = cast(gather(b.indices, [right]), "int64")
    return from_places(format, values, gather(rows, [left]), columns, (a.shape[0], b.shape[1]))


def one_in_each_row(values: Variable, columns: Variable, n_columns: Length) -> Compressed:
    indptr = cast(iota(values.lengths[0] + 1), "int32")
    return Compressed("csr", values, cast(columns, "int32"), indptr, (values.lengths[0], n_columns))
