"""Reads and writes of a part of an array, however indexing happened to spell them.

`x[:, j].set(y)` is built as a scatter between two transposes, and `x[i, 2:5].set(y)` as a scatter
into a slice that is then written back. Here each is one `Write` to `x` itself, whose cost and whose
derivative's cost are those of the part. Recognizing one takes constant time.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from tenfold import tuning
from tenfold.graph.lengths import Length, Lengths, at_most, broadcast, product, smaller
from tenfold.graph.nodes import Apply, Variable, literal
from tenfold.ops.arithmetic import minimum
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import Gather, Position, Scatter, scatter, selected
from tenfold.ops.logic import Switch, and_, eq, invert, switch
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.slicing import WHOLE, SetSlice, Slice, Spec, python_key, runs
from tenfold.ops.views import Transpose, expand_dims, reshape, transpose

_EXACT_IN_FLOAT32 = 2**24


def is_little(part: Lengths, whole: Lengths) -> bool:
    """Whether a part is far cheaper to copy than its array. An unknown count of picks is few."""

    def size(lengths: Lengths) -> int:
        unknown = tuning.UNKNOWN_LENGTH_IN_COST
        return prod(n if isinstance(n, int) else unknown if n in whole else 1 for n in lengths)

    return size(whole) > max(tuning.SMALL_ARRAY_IN_LOOPS, tuning.LITTLE_PART * size(part))


class Part(NamedTuple):
    """Elements of `whole`: a slice whose bounds are `operands`, or with no `spec` their picks.

    Attributes:
        repeats: Whether it may name one element twice.
    """

    whole: Variable
    spec: Spec | None
    operands: Sequence[Variable]
    repeats: bool = False

    @property
    def lengths(self) -> Lengths:
        if self.spec is None:
            return selected(self.whole, self.operands, [])
        sizes = (run.size for run in runs(self.spec, self.whole, self.operands))
        return tuple(size for size in sizes if size is not None)

    @property
    def is_little(self) -> bool:
        return is_little(self.lengths, self.whole.lengths)

    def of(self, x: Variable) -> Variable:
        """The same part of an array like the whole."""
        op = Gather() if self.spec is None else Slice(self.spec)
        return op(x, *self.operands)  # type: ignore[no-any-return]

    def put(self, x: Variable, y: Any, add: bool = False) -> Variable:
        if self.spec is None:
            return scatter(x, self.operands, y, add)
        return SetSlice(self.spec, add)(x, cast(y, x.dtype), *self.operands)  # type: ignore[no-any-return]

    def window(self) -> Part | None:
        """Picks that cover the slice `x[k:k + n]`, and are as many even where an end cuts it."""
        if self.spec is None or any(entry != WHOLE for entry in self.spec[1:]):
            return None
        key, n = (
            python_key(self.spec, [x.as_length for x in self.operands])[0],
            self.whole.lengths[0],
        )
        if isinstance(key, int) or key.step != 1 or key.start is None or key.stop is None:
            return None
        if not at_most(key.start, key.stop):
            return None
        start = length_variable(runs(self.spec, self.whole, self.operands)[0].start)
        picks = minimum(start + iota(smaller(key.stop - key.start, n)), length_variable(n - 1))
        return Part(self.whole, None, [picks], repeats=True)


def writes_little(node: Apply) -> bool:
    if type(node.op) not in (Scatter, SetSlice):
        return False
    spec = node.op.spec if type(node.op) is SetSlice else None
    return Part(node.inputs[0], spec, node.inputs[2:]).is_little


class Write(NamedTuple):
    """`value` is put in a part, or added to it, unless there is a scalar `condition` that fails."""

    part: Part
    value: Variable
    add: bool
    condition: Variable | None = None

    def built(self) -> Variable:
        """The result, as one write to the whole itself."""
        part, value, add, condition = self
        if condition is not None:  # adding -0.0 changes nothing, not even the sign of a zero
            idle = literal(-0.0, value.dtype) if add else part.of(part.whole)
            value = switch(condition, value, idle)
        return part.put(part.whole, value, add)

    def pullback(self, g: Variable) -> tuple[Variable, Variable]:
        """The cotangent of the whole, and that of the value if the condition holds."""
        part, _, add, condition = self
        inside = own = part.of(g)
        if add:
            return g, inside
        if part.repeats:
            g, stands = _last_writes(part, g)
            own = switch(stands, inside, 0)
        return part.put(g, 0 if condition is None else switch(condition, 0, inside)), own


def _last_writes(part: Part, scratch: Variable) -> tuple[Variable, Variable]:
    """Which picks no later one covers, found by numbering them in a part that is cleared anyway."""
    lengths = broadcast([index.lengths for index in part.operands], [])
    units = (1,) * (scratch.ndim - len(part.operands))
    turn, stands = reshape(iota(product(lengths)), lengths + units), literal(True, "bool")
    narrow = scratch.dtype in ("float32", "complex64")
    for digit in (turn // _EXACT_IN_FLOAT32, turn % _EXACT_IN_FLOAT32) if narrow else (turn,):
        mark = cast(digit, scratch.dtype)
        scratch = part.put(scratch, mark)
        stands = and_(stands, eq(part.of(scratch), mark))
    return scratch, stands


def viewed(x: Variable) -> Variable:
    """The array of which `x` is made by slicing and by permuting axes."""
    while type(x.op) is Slice or _permutes(x):
        x = x._0
    return x


def _permutes(x: Variable) -> bool:
    return type(x.op) is Transpose and x.ndim == x._0.ndim and None not in x.op.order


def as_read(x: Variable) -> Part | None:
    """The part that `x` is, if it is a slice or a gather."""
    if type(x.op) is Slice:
        return Part(x._0, x.op.spec, x.args[1:])
    return _picked(viewed(x._0), x._0, x.args[1:]) if type(x.op) is Gather else None


def as_write(x: Variable) -> Write | None:
    """The write whose result `x` is, if it is one."""
    if type(x.op) is Switch:
        return _conditional(x)
    if (write := _through_views(x)) is not None or type(x.op) is not SetSlice:
        return write
    return Write(Part(x._0, x.op.spec, x.args[2:]), x._1, x.op.add)


def _conditional(x: Variable) -> Write | None:
    condition, *sides = x.args
    if condition.ndim > sides[0].ndim or any(n != 1 for n in condition.lengths):
        return None
    for new, old in (sides, sides[::-1]):
        write = None if type(new.op) is Switch else as_write(new)
        if write and write.part.whole is old and old.dtype == x.dtype:
            holds = cast(transpose(condition, ()), "bool")
            return write._replace(condition=holds if new is sides[0] else invert(holds))
    return None


def _through_views(x: Variable) -> Write | None:
    """A scatter into a view of an array, and the steps that put that view back."""
    sliced = type(x.op) is SetSlice and not x.op.add
    turned = x._1 if sliced else x
    inner = turned._0 if _permutes(turned) else turned
    if type(inner.op) is not Scatter:
        return None
    whole = inner._0
    if inner is not turned:
        if not _permutes(whole) or [whole.op.order[k] for k in turned.op.order] != [
            *range(whole.ndim)
        ]:
            return None
        whole = whole._0
    if sliced:
        if whole.op != Slice(x.op.spec) or whole.args != (x._0, *x.args[2:]):
            return None
        whole = x._0
    return Write(_picked(whole, inner._0, inner.args[2:]), inner._1, inner.op.add)


def _picked(whole: Variable, view: Variable, indices: Sequence[Variable]) -> Part:
    """`view[indices]`, as picks from the array behind the view."""
    repeats = any(n != 1 for index in indices for n in index.lengths)
    if view is whole:
        return Part(whole, None, indices, repeats)
    free = [iota(n) for n in view.lengths[len(indices) :]]
    # For each axis its positions, and which of the axes that no index names they run along.
    axes: list[tuple[Variable, int | None]] = [(index, None) for index in indices]
    axes += zip(free, range(len(free)))
    while view is not whole:
        if type(view.op) is Slice:
            axes = _before_slice(view, axes)
        else:
            axes = [axes[view.op.order.index(k)] for k in range(view.ndim)]
        view = view._0
    while free and axes[-1][0] is free[-1]:  # whole rows need no index
        del axes[-1], free[-1]
    ends = [len(free) if place is None else len(free) - 1 - place for _, place in axes]
    picks = [expand_dims(x, range(x.ndim, x.ndim + end)) for (x, _), end in zip(axes, ends)]
    return Part(whole, None, picks, repeats)


def _before_slice(
    view: Variable, axes: Sequence[tuple[Variable, int | None]]
) -> list[tuple[Variable, int | None]]:
    kept = iter(axes)
    found: list[tuple[Variable, int | None]] = []
    for entry, (start, step, size) in zip(view.op.spec, view.op.runs(view.node)):
        if size is None:
            found.append((literal(entry, "int64"), None))
        else:
            found.append(next(kept) if entry == WHOLE else _shifted(*next(kept), start, step, size))
    return found


def _shifted(
    index: Variable, place: int | None, start: Length, step: int, size: Length
) -> tuple[Variable, int | None]:
    position = Position()(index, length_variable(size)) if place is None else index
    return length_variable(start) + step * position, place
