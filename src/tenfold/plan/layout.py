"""Where the elements of a value lie: every view is an offset and strides into its root."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenfold.graph.lengths import Dim, Length, Lengths, Symbol, product
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.slicing import Run, Slice
from tenfold.ops.views import Broadcast, Diagonal, Reshape, Transpose, View, Windows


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
    return View in type(variable.op).__mro__


class Layouts:
    """The layout of each value, derived once. A root is in C order unless it is `placed`."""

    def __init__(self, placed: dict[Variable, Layout] | None = None) -> None:
        self._known: dict[Variable, Layout] = dict(placed or {})

    def __getitem__(self, variable: Variable) -> Layout:
        known, chain = self._known, []
        while variable not in known and is_view(variable):
            chain.append(variable)
            variable = variable.args[0]
        layout = known.get(variable)
        if layout is None:
            layout = known[variable] = Layout(variable, 0, dense_strides(variable.lengths))
        for view in reversed(chain):
            layout = known[view] = _viewed(view.node, layout)
        return layout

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
    elif kind is Reshape:  # its input is contiguous: see `legalize`
        strides = dense_strides(lengths)
    elif kind is Diagonal:
        strides = (*strides[:-2], strides[-2] + strides[-1])
    elif kind is Windows:
        strides = (*strides, strides[-1])
    return Layout(layout.root, layout.offset, strides)
