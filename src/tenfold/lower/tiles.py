"""The code of each family of ops for one turn of a kernel.

Each function takes the turn, its stage, and a tile for each operand (None for one that it reaches
in memory), and gives a tile for each result. A fold over a loop gives this turn's terms, and a
write to its base gives nothing. Broadcasting, slicing and joining are NumPy's own, applied to
instructions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np

from tenfold import tuning
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Value
from tenfold.ir.math import MATH
from tenfold.ir.scalars import combined, converted
from tenfold.lower.interface import Failure
from tenfold.lower.turn import Tile, Turn, elements, slice_key, tile_of
from tenfold.ops.slicing import OUT_OF_BOUNDS, SetSlice
from tenfold.plan.data import Plan, Stage
from tenfold.plan.roles import Roles, tile_shape

# One step of a running op: from the previous result, a factor and a term.
Advance = Callable[[Value, Value, Value], Value]
Row = tuple[Value, ...]  # the operands of one scalar


def _rows(stage: Stage, operands: Sequence[Tile]) -> tuple[list[Row], tuple[int, ...]]:
    shape = tile_shape(stage.space.roles)
    return list(zip(*[elements(tile, shape) for tile in operands])), shape


def mapped(function: Callable[..., Value], turn: Turn, stage: Stage, *operands: Tile) -> list[Tile]:
    """`function(builder, *scalars)` at each position."""
    rows, shape = _rows(stage, operands)
    return [tile_of([function(turn.b, *row) for row in rows], shape)]


def cast(turn: Turn, stage: Stage, x: Tile) -> list[Tile]:
    return mapped(partial(converted, dtype=stage.node.op.dtype), turn, stage, x)


def math(name: str, turn: Turn, stage: Stage, *operands: Tile) -> list[Tile]:
    """A function of `ir.math`, with a result for each of the node's outputs."""
    rows, shape = _rows(stage, operands)
    call = partial(turn.b.math_results, name, len(stage.node.outputs))
    if MATH[name].vector and not turn.step.domain:
        results = _in_vectors(turn, call, rows)
    else:
        results = [call(*row) for row in rows]
    return [tile_of(column, shape) for column in zip(*results)]


def _in_vectors(turn: Turn, call: Callable[..., list[Value]], rows: list[Row]) -> list[list[Value]]:
    """With no loop to vectorize, the elements of a tile share vectors."""
    b, distinct, results = turn.b, list(dict.fromkeys(rows)), {}
    bits = min(tuning.PACKED_BITS, turn.scope.lowering.vector_bits)
    lanes = max(tuning.PACKED_LANES, bits // BITS[rows[0][-1].dtype])
    for start in range(0, len(distinct), lanes):
        group = distinct[start : start + lanes]
        padded = group + group[:1] * (lanes - len(group))
        vectors = call(*(b.pack(column) for column in zip(*padded)))
        results.update({row: [b.lane(x, k) for x in vectors] for k, row in enumerate(group)})
    return [results[row] for row in rows]


def power(turn: Turn, stage: Stage, base: Tile, exponent: Tile) -> list[Tile]:
    if stage.node.out.dtype[0] == "f":
        return math("pow", turn, stage, base, exponent)
    message = "an integer cannot have a negative power"
    for scalar in elements(exponent, tile_shape(stage.space.roles)) if stage.fallible else ():
        turn.scope.fail(scalar < 0, Failure(ValueError, "pow", message, stage.node.origin))
    return math("integer_power", turn, stage, base, exponent)


def power_can_fail(node: Apply) -> bool:
    if node.out.dtype[0] != "i":
        return False
    return not isinstance(node.inputs[1], Constant) or bool((node.inputs[1].data < 0).any())


def position(turn: Turn, stage: Stage, *operands: Tile) -> list[Tile]:
    def checked(b: CodeBuilder, index: Value, length: Value) -> Value:
        wrapped = b.select(index < 0, index + length, index)
        outside = b.bitcast(wrapped, "uint64") >= b.bitcast(length, "uint64")
        failure = Failure(IndexError, "indexing", OUT_OF_BOUNDS, stage.node.origin)
        turn.scope.fail(outside, failure, index, length)
        return b.pin(wrapped)

    return mapped(checked, turn, stage, *operands)


def check(turn: Turn, stage: Stage, value: Tile, *conditions: Tile) -> list[Tile]:
    op = stage.node.op
    failure = Failure(op.exc_type, op.title, op.msg, stage.node.origin, formatted=False)
    for condition in conditions:
        turn.scope.fail(~condition.item(), failure)
    return [value]


def counting(turn: Turn, stage: Stage) -> list[Tile]:
    return [tile_of(turn.positions(0, (1,), stage.space.roles), tile_shape(stage.space.roles))]


def axis_length(turn: Turn, stage: Stage) -> list[Tile]:
    return [tile_of([turn.scope.length(stage.node.inputs[0].lengths[stage.node.op.axis])], ())]


def _folded(fold: str, terms: Sequence[Value]) -> Value:
    chains, combine = 1 + len(terms) // tuning.TERMS_IN_CHAIN, partial(combined, fold)
    return reduce(combine, [reduce(combine, terms[k::chains]) for k in range(chains)])


def reduction(turn: Turn, stage: Stage, x: Tile) -> list[Tile]:
    axes = stage.node.op.axes
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    rows = x.transpose(*kept, *axes).reshape(prod(shape), -1).tolist()
    return [tile_of([_folded(stage.form.fold, row) for row in rows], shape)]


def matmul(turn: Turn, stage: Stage, a: Tile, b: Tile) -> list[Tile]:
    if stage.space.by_blocks:  # which `row_blocks` multiplies, before the turns or after them
        if stage.space.results is None:
            return [b if a is None else a]
        row = turn.b.load(turn.staged[stage.node], turn.indices[0], stage.node.out.dtype)
        return [tile_of([row], (1, 1))]
    *batch, m, k, n = tile_shape(stage.space.roles)
    shape = (*batch, m, n, k)
    left = elements(a[..., None, :], shape)
    right = elements(b.swapaxes(-1, -2)[..., None, :, :], shape)
    products = [combined("mul", x, y) for x, y in zip(left, right)]
    sums = [_folded("add", products[at : at + k]) for at in range(0, len(products), k)]
    return [tile_of(sums, shape[:-1])]


def by_item(turn: Turn, stage: Stage, *operands: Tile) -> list[Tile]:
    """A core op's method `unrolled`, on each item of its batch."""
    op, batch = stage.node.op, tile_shape(stage.space.roles)
    results = [np.empty(tile_shape(roles), object) for roles in stage.space.results or ()]
    cores = [x.shape[x.ndim - len(names) :] for x, names in zip(operands, op.core_axes[0])]
    items = [np.broadcast_to(x, batch + core) for x, core in zip(operands, cores)]
    for index in np.ndindex(batch):
        item = op.unrolled(turn.b, *(x[(*index, ...)].copy() for x in items))
        for result, value in zip(results, item if len(results) > 1 else [item]):
            result[(*index, ...)] = value
    return results


def join(turn: Turn, stage: Stage, *parts: Tile) -> list[Tile]:
    return [np.concatenate(parts, stage.node.op.axis)]


def running(advance: Advance, turn: Turn, stage: Stage, *operands: Tile) -> list[Tile]:
    result = operands[-1].copy()
    rows, factors = (np.moveaxis(x, stage.node.op.axis, -1) for x in (result, operands[0]))
    for *outer, k in np.ndindex(rows.shape):
        if k:
            here = (*outer, k)
            rows[here] = advance(rows[(*outer, k - 1)], factors[here], rows[here])
    return [result]


def _selection(turn: Turn, array: Variable, indices: Sequence[Tile], roles: Roles) -> list[Value]:
    """The index in its buffer of each element of `array[indices]`."""
    _, offset, strides = turn.plan.layouts[array]
    leading = len(roles) - array.ndim + len(indices)
    inner = turn.positions(offset, strides[len(indices) :], roles[leading:])
    steps = turn.scope.lengths(strides[: len(indices)])
    rows = zip(*(elements(index, tile_shape(roles[:leading])) for index in indices))
    widened = ([turn.b.cast(i, "int64") for i in row] for row in rows)
    starts = [_folded("add", [i * step for i, step in zip(row, steps)]) for row in widened]
    return [start + at for start in starts for at in inner]


def gather(turn: Turn, stage: Stage, source: Tile | None, *indices: Tile) -> list[Tile]:
    (array, *constants), roles = stage.reads, stage.space.roles
    if source is not None:
        return [source[(*(index.data for index in constants), ...)].reshape(tile_shape(roles))]
    root, positions = turn.plan.layouts.root(array), _selection(turn, array, indices, roles)
    return [tile_of([turn.load(root, at) for at in positions], tile_shape(roles))]


def scatter(turn: Turn, stage: Stage, base: Tile | None, y: Tile, *indices: Tile) -> list[Tile]:
    node, roles = stage.node, stage.space.roles
    if base is not None:
        return [_rewritten(stage, base, (*(index.data for index in node.inputs[2:]), ...), y)]
    positions, fold = _selection(turn, node.out, indices, roles), "add" if node.op.add else None
    turn.write_at(node.out, positions, elements(y, tile_shape(roles)), fold)
    return []


def set_slice(turn: Turn, stage: Stage, base: Tile | None, y: Tile) -> list[Tile]:
    node, roles, layouts = stage.node, stage.space.roles, turn.plan.layouts
    if base is not None:
        return [_rewritten(stage, base, slice_key(node), y)]
    runs, fold = node.op.runs(node), "add" if node.op.add else None
    if fold and uncopied_block(turn.plan, node):  # so the old elements are still in the base only
        old = turn.read(layouts[node.inputs[0]].sliced(runs), roles)
        sums = [combined(fold, *pair) for pair in zip(old.flat, elements(y, old.shape))]
        y, fold = tile_of(sums, old.shape), None
    turn.write(layouts[node.out].sliced(runs), roles, y, fold)
    return []


def _rewritten(stage: Stage, base: Tile, key: Any, y: Tile) -> Tile:
    result, places = base.ravel().tolist(), np.arange(base.size).reshape(base.shape)[key]
    for at, value in zip(places.ravel().tolist(), elements(y, tile_shape(stage.space.roles))):
        zero = result[at].op == "constant" and result[at].setting == 0
        result[at] = combined("add", result[at], value) if stage.node.op.add and not zero else value
    return tile_of(result, base.shape)


class Rows(NamedTuple):
    """`number` runs of `length` elements, `stride` apart, from the element `first`."""

    first: int
    number: int
    stride: int
    length: int


def uncopied_block(plan: Plan, node: Apply) -> Rows | None:
    """The region of a slice write that is not in place, if it is long static runs.

    Only what lies around such a region is copied from the base.
    """
    in_place = plan.home(node.inputs[0]) is plan.homes[node.out]
    if type(node.op) is not SetSlice or in_place or None in node.out.type.shape:
        return None
    runs = node.op.runs(node)
    _, first, strides = plan.layouts[node.out].sliced(runs)
    axes = list(zip((run.size for run in runs if run.size is not None), strides))
    match first, axes if len(axes) > 1 else [(1, 1), *axes]:
        case int(start), [(int(number), int(stride)), (int(length), 1)]:
            if number > 0 and stride >= 0 and length >= tuning.LONG_RUN:
                return Rows(start, number, max(stride, length), length)
    return None
