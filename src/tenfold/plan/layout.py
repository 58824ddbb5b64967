"""Where the elements of a value lie: every view is an offset and strides into its root."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tenfold.graph.lengths import Dim, Length, Lengths, Symbol, product
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.markers import Anchored
from tenfold.ops.slicing import Run, Slice
from tenfold.ops.views import Broadcast, Diagonal, Reshape, SpecifyShape, Transpose, Windows

VIEWS: set[Any] = {Slice, Transpose, Broadcast, Reshape, Diagonal, Windows, SpecifyShape, Anchored}


class Layout(NamedTuple):
    """In elements, from the start of the buffer of `root`."""

    root: Variable
    offset: Length
    strides: Lengths

    def sliced(self, runs: Sequence[Run]) -> Layout:
        offset, strides = self.offset, []
        for run, stride in zip(runs, self.strides):
            offset = offset + run.start * stride
            if run.size is not None:
                strides.append(stride * run.step)
        return Layout(self.root, offset, tuple(strides))


class BlasMatrix(NamedTuple):
    """A block of a dense matrix, whose rows, or else columns, are contiguous and `lead` apart."""

    by_rows: bool
    lead: Length


def dense_strides(lengths: Lengths, order: Sequence[int] | None = None) -> Lengths:
    """The strides of a contiguous array whose axes, slowest first, are `order`."""
    strides: list[Length] = [0] * len(lengths)
    step: Length = 1
    for axis in reversed(range(len(lengths)) if order is None else order):
        strides[axis] = step
        step = step * lengths[axis]
    return tuple(strides)


def own_axes(variable: Variable) -> list[int]:
    """The axes whose lengths are known only from the value itself: an input's, or by the data."""
    lengths = enumerate(variable.lengths)
    return [k for k, n in lengths if isinstance(n, Dim) and Symbol(variable, k) in n.terms]


def is_view(variable: Variable) -> bool:
    return type(variable.op) in VIEWS


class Layouts(dict[Variable, Layout]):
    """The layout of each value, derived when first asked. A root is in C order unless given."""

    def __missing__(self, variable: Variable) -> Layout:
        views = []
        while variable not in self and is_view(variable):
            views.append(variable)
            variable = variable.args[0]
        if variable not in self:
            self[variable] = Layout(variable, 0, dense_strides(variable.lengths))
        layout = self[variable]
        for view in reversed(views):
            layout = self[view] = _viewed(view.node, layout)
        return layout

    def root(self, variable: Variable) -> Variable:
        """The value whose memory it is. Most stay in registers, so no layout is made for them."""
        return self[variable].root if type(variable.op) in VIEWS else variable

    def contiguous(self, variable: Variable, axes: int | None = None) -> bool:
        """Whether its last `axes` axes, or all of them, are dense and in C order."""
        first = 0 if axes is None else variable.ndim - axes
        lengths, strides = variable.lengths[first:], self[variable].strides[first:]
        return all(n == 1 or a == b for n, a, b in zip(lengths, strides, dense_strides(lengths)))

    def covers(self, variable: Variable) -> bool:
        """Whether it is all of its root's memory, in order."""
        root, offset, _ = self[variable]
        if root is variable:
            return True
        whole = offset == 0 and product(variable.lengths) == product(root.lengths)
        return whole and self.contiguous(variable)

    def is_zeros(self, variable: Variable) -> bool:
        root = self.root(variable)
        return isinstance(root, Constant) and root.data.size == 1 and not any(root.data.tobytes())

    def for_blas(self, matrix: Variable) -> BlasMatrix | None:
        """Its last two axes as BLAS can read them where they lie, if it can."""
        rows, columns = zip(matrix.lengths[-2:], self[matrix].strides[-2:])
        for by_rows in (True, False):
            (count, lead), (length, step) = (rows, columns) if by_rows else (columns, rows)
            apart = lead == length or (type(lead) is int and type(length) is int and lead > length)
            if (length == 1 or step == 1) and (count == 1 or apart):
                return BlasMatrix(by_rows, length if count == 1 else lead)
        return None


def _viewed(node: Apply, layout: Layout) -> Layout:
    op, strides, lengths = node.op, layout.strides, node.outputs[0].lengths
    kind = type(op)
    if kind is Slice:
        return layout.sliced(op.runs(node))
    if kind is Transpose:
        strides = tuple([0 if axis is None else strides[axis] for axis in op.order])
    elif kind is Broadcast:
        own = [0 if n == 1 else stride for n, stride in zip(node.inputs[0].lengths, strides)]
        strides = (0,) * (len(lengths) - len(own)) + tuple(own)
    elif kind is Reshape:  # `copies` has made its input contiguous
        strides = dense_strides(lengths)
    elif kind is Diagonal:
        strides = (*strides[:-2], strides[-2] + strides[-1])
    elif kind is Windows:
        strides = (*strides, strides[-1])
    return Layout(layout.root, layout.offset, strides)
