"""How each family of ops lies in a kernel: the loops that it needs, and where it reads and writes.

A rule here sees one node and no neighbour, so nodes over the same lengths agree on their loops.
The registry names the rule for each op. A rule gives None for a node that suits no kernel.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, prod
from typing import NamedTuple

from tenfold import tuning
from tenfold.graph.lengths import Length, Lengths
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ops.gather import selected
from tenfold.ops.slicing import WHOLE, Slice
from tenfold.ops.views import Reshape, SpecifyShape, Transpose
from tenfold.plan.layout import is_view
from tenfold.plan.roles import UNIT, Role, Roles, aligned, nest, sliced, tile_shape, unrolled


class Space(NamedTuple):
    """One node's part in a kernel.

    Attributes:
        roles: For the axes that the node runs over.
        operands: The roles at which it reads each operand. None is any place in memory.
        results: The roles of each output, or None where it is complete only after the kernel.
        reduced: For a fold over a loop, the roles of the axes that remain.
        first_index: The position from which the operands are indices, if any are.
        operations: About how many it takes for each scalar that it runs over.
        by_blocks: Whether it is a `RowProduct`, which takes a block of turns at a time.
    """

    domain: Lengths
    roles: Roles
    operands: Sequence[Roles | None]
    results: Sequence[Roles] | None
    reduced: Roles | None = None
    first_index: int | None = None
    operations: int = 1
    by_blocks: bool = False

    @property
    def size(self) -> int:
        """Its scalar operations in one turn."""
        return prod(tile_shape(self.roles)) * self.operations

    @property
    def changes_base(self) -> bool:
        """Whether its result is its first operand, the *base*, with parts changed in memory."""
        return self.results is None and self.reduced is None


class RowProduct(NamedTuple):
    """A product with a vector, as a pass over the rows of `matrix` in the order of its memory.

    Attributes:
        position: That of the vector among the operands.
        sums: Whether the vector weights the rows, which are summed. If not, it meets each row.
    """

    matrix: Variable
    position: int
    sums: bool

    @property
    def width(self) -> int:
        return self.matrix.type.shape[1] or 0


def row_product(node: Apply) -> RowProduct:
    position = int(node.out.lengths[-1] == 1)
    matrix = node.inputs[1 - position]
    is_turned = matrix.op == Transpose((1, 0))
    return RowProduct(
        matrix.args[0] if is_turned else matrix, position, is_turned == bool(position)
    )


class Spaces:
    """The rules, for a loop's body or for any other graph."""

    def __init__(self, in_loop: bool) -> None:
        self.in_loop = in_loop
        self._splits: dict[Lengths, tuple[Lengths, Roles]] = {}
        self._elementwise: dict[object, Space] = {}  # most nodes are of a few such shapes

    def split(self, lengths: Lengths) -> tuple[Lengths, Roles]:
        """The domain and roles for an array of these lengths."""
        if lengths not in self._splits:
            self._splits[lengths] = nest(lengths, self._looped(lengths))
        return self._splits[lengths]

    def _looped(self, lengths: Lengths) -> list[bool]:
        has_long_axis = any(type(n) is not int or n >= tuning.LONG_AXIS for n in lengths)
        most = tuning.MEDIUM_AXIS if has_long_axis else tuning.SHORT_AXIS
        short = sorted((n, k) for k, n in enumerate(lengths) if type(n) is int and 0 < n <= most)
        if len(short) == len(lengths):
            if self._is_small([n for n, _ in short]):
                return [False] * len(lengths)
            short.pop()
        while prod(n for n, _ in short) > tuning.LARGEST_TILE:
            short.pop()
        return [(n, k) not in short for k, n in enumerate(lengths)]

    def _is_small(self, shape: Sequence[int]) -> bool:
        if self.in_loop:
            return prod(shape) <= tuning.SMALL_ARRAY_IN_LOOPS
        return prod(shape) <= tuning.SMALL_ARRAY and max(shape, default=1) <= tuning.SMALL_AXIS

    def elementwise(self, node: Apply) -> Space:
        operands, outputs = node.op.operands(node), node.outputs
        key = (len(outputs), outputs[0].lengths, *[x.lengths for x in operands])
        if key not in self._elementwise:
            domain, roles = self.split(outputs[0].lengths)
            read = [aligned(x, roles) for x in operands]
            self._elementwise[key] = Space(domain, roles, read, [roles] * len(outputs))
        return self._elementwise[key]

    def reduction(self, node: Apply) -> Space:
        domain, roles = self.split(node.inputs[0].lengths)
        return _folding(domain, roles, [roles], node.op.axes)

    def along_short_axis(self, node: Apply) -> Space | None:
        axis, (domain, roles) = node.op.axis, self.split(node.outputs[0].lengths)
        lengths = [x.lengths[axis] for x in node.inputs]
        if roles[axis].is_looped or not all(type(n) is int and n for n in lengths):
            return None
        operands = [(*roles[:axis], unrolled(n), *roles[axis + 1 :]) for n in lengths]
        return Space(domain, roles, operands, [roles])

    def gather(self, node: Apply) -> Space:
        (source, *indices), output = node.inputs, node.outputs[0]
        domain, roles = self.split(output.lengths)
        leading = roles[: output.ndim - source.ndim + len(indices)]
        read = None if domain else self._in_registers(source, indices)
        operands = [read, *(aligned(x, leading) for x in indices)]
        return Space(domain, roles, operands, [roles], first_index=1)

    def _in_registers(self, x: Variable, indices: Sequence[Variable]) -> Roles | None:
        domain, roles = self.split(x.lengths)
        return None if domain or not all(isinstance(i, Constant) for i in indices) else roles

    def scatter(self, node: Apply) -> Space:
        base, y, *indices = node.inputs
        lengths = selected(base, indices, [])
        count = len(lengths) - base.ndim + len(indices)
        domain, roles = self.split(lengths)
        if domain and not node.op.add:  # the last write stands, so indices run in C order
            domain, roles = nest(lengths, [k < count or r.is_looped for k, r in enumerate(roles)])
        read = None if domain else self._in_registers(base, indices)
        operands = [read, aligned(y, roles), *(aligned(x, roles[:count]) for x in indices)]
        return Space(domain, roles, operands, None if read is None else [read], first_index=2)

    def set_slice(self, node: Apply) -> Space:
        base, y = node.inputs[:2]
        domain, whole = self.split(base.lengths)
        roles = sliced(node, whole)
        if roles is not None:
            return Space(domain, roles, [whole, aligned(y, roles)], [whole])
        region = [run.size for run in node.op.runs(node) if run.size is not None]
        # The value has to fit, so its lengths serve where they are better known.
        given = (1,) * (len(region) - y.ndim) + y.type.shape
        domain, roles = self.split(
            tuple(own if n in (None, 1) else n for own, n in zip(region, given))
        )
        return Space(domain, roles, [None, aligned(y, roles)], None)

    def matmul(self, node: Apply) -> Space | None:
        (a, b), (*batch, m, n) = node.inputs, node.outputs[0].lengths
        k = a.lengths[-1] if type(a.lengths[-1]) is int else b.lengths[-2]
        lengths = (*batch, m, k, n)
        looped = self._small_product(node, lengths) or _thin_product(lengths) or _on_square(node)
        if looped is None:
            if a.dtype[0] == "f" and [m, k, n].count(1) < 2:  # too much for one turn
                return None if self.in_loop else _by_blocks(node)
            looped = self._looped(lengths)
        domain, roles = nest(lengths, looped)
        *outer, rows, inner, columns = roles
        operands = [aligned(a, (*outer, rows, inner)), aligned(b, (*outer, inner, columns))]
        return _folding(domain, roles, operands, [len(roles) - 2])

    def _small_product(self, node: Apply, lengths: Lengths) -> list[bool] | None:
        """Matrices that their neighbours hold as tiles: only batch axes are loops, as for those."""
        splits = [self.split(x.lengths) for x in (*node.inputs, node.out)]
        if max(map(_size, lengths[-3:])) > tuning.SHORT_AXIS:
            return None
        if any(role.is_looped for _, roles in splits for role in roles[-2:]):
            return None
        _, deepest = max(splits, key=lambda split: (len(split[0]), len(split[1])))
        _, output = splits[-1]
        chosen = [True] * (len(output) - len(deepest)) + [role.is_looped for role in deepest]
        return [on or role.is_looped for on, role in zip(chosen, output[:-2])] + [False] * 3

    def small_items(self, node: Apply) -> Space | None:
        """A core op whose every item is a tile."""
        values, names = [*node.inputs, *node.outputs], sum(node.op.core_axes, ())
        cores = [x.lengths[x.ndim - len(own) :] for x, own in zip(values, names)]
        if any(_size(n) > tuning.SHORT_AXIS for core in cores for n in core):
            return None
        batch = node.outputs[0].lengths[: node.op.batch_rank(node)]
        domain, roles = self.split((*batch, *max(cores, key=lambda core: prod(map(_size, core)))))
        if any(role.is_looped for role in roles[len(batch) :]):
            return None
        roles = roles[: len(batch)]
        each = [aligned(x, (*roles, *map(unrolled, core))) for x, core in zip(values, cores)]
        read, results = each[: len(node.inputs)], each[len(node.inputs) :]
        return Space(domain, roles, read, results, operations=2 * prod(tile_shape(read[0])))


def _size(length: Length) -> float:
    """A length that cannot be unrolled, being symbolic or 0, counts as longer than any."""
    return length if type(length) is int and length else inf


def _thin_product(lengths: Lengths) -> list[bool] | None:
    """One product with two short lengths, or of short rows and a vector: the third is the loop."""
    low, middle, high = sorted(map(_size, lengths[-3:]))
    thin = middle <= tuning.SHORT_AXIS or (low == 1 and middle <= tuning.LONGEST_ROW <= high)
    if not thin or any(n != 1 for n in lengths[:-3]):
        return None
    longest = max(range(len(lengths)), key=lambda axis: (_size(lengths[axis]), axis))
    return [axis == longest for axis in range(len(lengths))]


def _on_square(node: Apply) -> list[bool] | None:
    """The inner products of points in few dimensions, or their pullback. The loops are a square."""
    (a, b), result = node.inputs, node.out
    for short, square in ((0, b), (1, result), (2, a)) if result.ndim == 2 else ():
        (rows, columns), length = square.lengths, (*a.lengths, b.lengths[1])[short]
        fits = rows == columns != 0 and _size(rows) >= tuning.LONG_AXIS
        if fits and 1 < _size(length) <= tuning.SHORT_AXIS and _has_dense_rows(square):
            return [axis != short for axis in range(3)]
    return None


def _by_blocks(node: Apply) -> Space | None:
    """Both products of a matrix loop over its rows, so a value and its gradient read it once."""
    if node.out.ndim != 2 or 1 not in node.out.lengths:
        return None
    matrix, position, sums = product = row_product(node)
    rows = matrix.lengths[0]
    is_wide = tuning.LONGEST_ROW < product.width <= tuning.LONGEST_BLOCKED_ROW
    if not is_wide or _size(rows) * product.width < tuning.SMALLEST_BLOCKED:
        return None
    if rows == 0 or _size(rows) < tuning.LONG_AXIS or not _has_dense_rows(matrix):
        return None
    column, row = (Role(0), UNIT), (UNIT, Role(0))
    if not sums:
        return Space((rows,), column, [None, None], [column if position else row], by_blocks=True)
    read, kept = [None, column] if position else [row, None], tuple(map(unrolled, node.out.lengths))
    return Space((rows,), column, read, None, kept, by_blocks=True)


def _has_dense_rows(x: Variable) -> bool:
    while type(x.op) is SpecifyShape or (type(x.op) is Slice and x.op.spec[-1] == WHOLE):
        x = x.args[0]
    return not is_view(x) or type(x.op) is Reshape


def _folding(domain: Lengths, roles: Roles, read: Sequence[Roles], axes: Sequence[int]) -> Space:
    kept = tuple([role for axis, role in enumerate(roles) if axis not in axes])
    if any(roles[axis].is_looped for axis in axes):
        return Space(domain, roles, read, None, reduced=kept)
    return Space(domain, roles, read, [kept])
