"""One turn of a kernel's loops, as scalar code.

Along unrolled axes a value is a NumPy array of IR values, in which each looped axis has length 1.
So broadcasting, slicing, joining and small products are NumPy's own, applied to instructions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tenfold.graph.lengths import Lengths
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ir.core import BITS, Value
from tenfold.ir.frame import Site
from tenfold.ir.math import EXPANSIONS
from tenfold.ir.scalars import INSTRUCTIONS, combined, converted, is_math
from tenfold.ir.vectorize import accumulate
from tenfold.lower import formulas, series  # noqa: F401  (they define math functions)
from tenfold.lower.scope import Scope
from tenfold.ops.accumulate import Accumulate, Cumprod, Cumsum
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.core import CoreOp, Matmul
from tenfold.ops.elementwise import Cast, Elementwise
from tenfold.ops.gather import Gather, Position, Scatter
from tenfold.ops.join import Join
from tenfold.ops.reduce import Reduce
from tenfold.ops.shape import AxisLength, Range
from tenfold.ops.slicing import OUT_OF_BOUNDS, WHOLE, SetSlice, Slice
from tenfold.ops.softmax import Peak
from tenfold.ops.views import Broadcast, Reshape
from tenfold.plan.access import written_block
from tenfold.plan.data import Buffer, Plan, Step
from tenfold.plan.layout import Layout
from tenfold.plan.spaces import Roles, Space, through, tile_shape

Tile = np.ndarray[Any, Any]
_PACKED_LANES = 4


def has_instructions(node: Apply) -> bool:
    op = node.op
    if not isinstance(op, Elementwise) or type(op) in (Cast, Position):
        return True
    built_in = type(op).__module__.startswith("tenfold.")
    return built_in and (op.name in INSTRUCTIONS or is_math(op.name))


def can_fail(node: Apply) -> bool:
    if node.op.name == "pow" and node.outputs[0].dtype[0] == "i":
        exponent = node.inputs[1]
        return not isinstance(exponent, Constant) or bool((exponent.data < 0).any())
    return type(node.op) in (Position, CheckAndRaise)


def fold_of(node: Apply) -> str:
    """The op by which a reduction, a product or an adding write combines its terms."""
    return "peak" if type(node.op) is Peak else getattr(node.op, "combine", "add")


def _tile(values: Sequence[Value], shape: Sequence[int]) -> Tile:
    tile = np.empty(len(values), object)
    tile[:] = values
    return tile.reshape(shape)


def _flat(tile: Tile, shape: tuple[int, ...]) -> Sequence[Any]:
    """The elements of a tile, broadcast to `shape`."""
    if tile.shape == shape or not shape or max(shape) == 1:
        return tile.ravel().tolist()  # type: ignore[no-any-return]
    return np.broadcast_to(tile, shape).ravel().tolist()  # type: ignore[no-any-return]


def _folded(combine: str, terms: Sequence[Value]) -> Value:
    chains = 1 + len(terms) // 8  # several short chains hide latency
    partial = [
        reduce(lambda x, y: combined(combine, x, y), terms[k::chains]) for k in range(chains)
    ]
    return reduce(lambda x, y: combined(combine, x, y), partial)


class Turn:
    """The values of a kernel's nodes at the loop indices `indices`."""

    def __init__(self, scope: Scope, plan: Plan, step: Step, indices: Sequence[Value]) -> None:
        self.scope, self.plan, self.step, self.indices = scope, plan, step, indices
        self.b = scope.b
        self.tiles: dict[Variable, tuple[Tile, Roles]] = {}
        self.loads: dict[tuple[Buffer, Value, int], Value] = {}
        self.starts: dict[Buffer, int] = {}
        self.inside = set(step.nodes)
        self.written = {plan.homes[x] for x in step.writes}
        loaded = (
            plan.layouts[x].root
            for node in step.nodes
            for x, roles in zip(node.inputs, plan.spaces[node].operands)
            if roles is not None or type(node.op) is Gather
        )
        self.overwritten = self.written & {
            plan.homes[x] for x in loaded if x.owner not in self.inside
        }
        self.late: list[tuple[Buffer, Value, Value, str | None]] = []

    def run(self) -> dict[Apply, Tile]:
        """Emit the turn. Gives the terms of each reduction that runs over a loop."""
        stored, terms = set(self.step.writes), {}
        contract, self.b.contract = self.b.contract, True
        for node in self.step.nodes:
            space = self.plan.spaces[node]
            operands = [
                None if r is None else self.read(x, r) for x, r in zip(node.inputs, space.operands)
            ]
            result = _rule(type(node.op))(self, node, space, *operands)
            if space.results is None:
                if result is not None:
                    terms[node] = result
                continue
            results = result if isinstance(result, list) else [result]
            for output, tile, roles in zip(node.outputs, results, space.results):
                self.tiles[output] = tile, roles
                if output in stored:
                    self.write(self.plan.layouts[output], roles, tile)
        for store in self.late:  # in place, so after every load
            self.store(*store)
        self.b.contract = contract
        return terms

    def read(self, variable: Variable, roles: Roles) -> Tile:
        layout = self.plan.layouts[variable]
        if layout.root.owner in self.inside:
            return self.viewed(variable)
        return self.loaded(layout, roles)

    def loaded(self, layout: Layout, roles: Roles) -> Tile:
        (root, offset, strides), start = layout, 0
        buffer = self.plan.homes[root]
        if self.step.domain and type(offset) is int and buffer not in self.written:
            # The caller adds this much, so that kernels which differ in it alone share code.
            start = self.starts.setdefault(buffer, 0 if isinstance(root, Constant) else offset)
        loads = [
            self.load(root, at, start) for at in self.positions(offset - start, strides, roles)
        ]
        return _tile(loads, tile_shape(roles))

    def viewed(self, variable: Variable) -> Tile:
        chain = []
        while variable not in self.tiles:
            chain.append(variable.node)
            variable = variable.args[0]
        tile, roles = self.tiles[variable]
        for view in reversed(chain):
            roles = through(view, roles) or ()
            shape, kind = tile_shape(roles), type(view.op)
            if kind is Slice:
                tile = tile[_key(view)]
            elif kind is Broadcast:
                tile = np.broadcast_to(tile, shape)
            elif kind is Reshape:
                tile = tile.reshape(shape)
            else:
                tile = view.op.reference(tile, *shape[len(shape) + 1 - len(view.inputs) :])
            self.tiles[view.outputs[0]] = tile, roles
        return tile

    def positions(self, offset: Any, strides: Lengths, roles: Roles) -> list[Value]:
        """The index in its buffer of each element of a tile."""
        length = self.scope.length
        start = length(offset)
        for role, axis in sorted((r, k) for k, r in enumerate(roles) if r >= 0):
            start = start + self.indices[role] * length(strides[axis])
        result = [start]
        for role, stride in zip(roles, strides):
            if role < ~1:
                step = length(stride)
                result = [at + step * k for at in result for k in range(~role)]
        return result

    def load(self, root: Variable, at: Value, start: int = 0) -> Value:
        if isinstance(root, Constant) and at.op == "constant":
            return self.b.constant(root.data.flat[at.setting], root.dtype)
        buffer, scope = self.plan.homes[root], self.scope
        if buffer in scope.registers:
            return scope.registers[buffer][at.setting]
        if (buffer, at, start) not in self.loads:
            stable = buffer not in self.written if self.step.domain else buffer in scope.steady
            pointer = scope.buffer(self.plan, buffer, start * (BITS[root.dtype] // 8))
            self.loads[buffer, at, start] = self.b.load(pointer, at, root.dtype, 1, stable)
        return self.loads[buffer, at, start]

    def write(self, layout: Layout, roles: Roles, tile: Tile, fold: str | None = None) -> None:
        positions = self.positions(layout.offset, layout.strides, roles)
        self.write_at(layout.root, positions, _flat(tile, tile_shape(roles)), fold)

    def write_at(
        self, root: Variable, positions: Sequence[Value], values: Sequence[Value], fold: str | None
    ) -> None:
        buffer = self.plan.homes[root]
        # A lane that is repeated after an overwrite has loaded new values, and may store nothing.
        mode = fold or ("update" if self.overwritten else None)
        for at, value in zip(positions, values):
            if buffer in self.overwritten:
                self.late.append((buffer, at, value, mode))
            else:
                self.store(buffer, at, value, mode)

    def store(self, buffer: Buffer, at: Value, value: Value, mode: str | None) -> None:
        b, scope = self.b, self.scope
        if buffer in scope.registers:
            scope.registers[buffer][at.setting] = value
        elif mode in (None, "update") or self.step.domain:
            b.store(scope.buffer(self.plan, buffer), at, value, mode if self.step.domain else None)
        else:
            accumulate(str(mode), b.offset(scope.buffer(self.plan, buffer), at, value.dtype), value)

    def elementwise(self, node: Apply, space: Space, *operands: Tile) -> Tile:
        op, b, shape = node.op, self.b, tile_shape(space.roles)
        rows = list(zip(*(_flat(tile, shape) for tile in operands)))
        if op.name in INSTRUCTIONS:
            values = [INSTRUCTIONS[op.name](b, *row) for row in rows]
        elif type(op) is Cast:
            values = [converted(b, x, op.dtype) for (x,) in rows]
        elif type(op) is Position:
            values = [self.position(node, *row) for row in rows]
        elif op.name == "pow" and node.outputs[0].dtype[0] != "f":
            site = Site(ValueError, "pow", "an integer cannot have a negative power", node.origin)
            for _, exponent in rows if can_fail(node) else ():
                self.scope.fail(exponent < 0, site)
            values = [b.math("integer_power", *row) for row in rows]
        elif op.name in EXPANSIONS and not self.step.domain:
            values = self.packed_math(op.name, rows)
        else:
            values = [b.math(op.name, *row) for row in rows]
        return _tile(values, shape)

    def packed_math(self, name: str, rows: Sequence[tuple[Value, ...]]) -> list[Value]:
        """With no loop to vectorize, the elements of a tile share vectors."""
        b, distinct = self.b, list(dict.fromkeys(rows))
        results: dict[tuple[Value, ...], Value] = {}
        lanes = max(
            _PACKED_LANES, min(256, self.scope.program.vector_bits) // BITS[rows[0][-1].dtype]
        )
        for start in range(0, len(distinct), lanes):
            group = distinct[start : start + lanes]
            padded = group + group[:1] * (lanes - len(group))
            vector = b.math(name, *(b.pack(column) for column in zip(*padded)))
            results.update((row, b.lane(vector, k)) for k, row in enumerate(group))
        return [results[row] for row in rows]

    def position(self, node: Apply, index: Value, length: Value) -> Value:
        b = self.b
        position = b.select(index < 0, index + length, index)
        outside = b.bitcast(position, "uint64") >= b.bitcast(length, "uint64")
        self.scope.fail(
            outside, Site(IndexError, "indexing", OUT_OF_BOUNDS, node.origin), index, length
        )
        return b.pin(position)

    def check(self, node: Apply, space: Space, value: Tile, *conditions: Tile) -> Tile:
        site = Site(node.op.exc_type, "check", node.op.msg, node.origin, formatted=False)
        for condition in conditions:
            self.scope.fail(~condition.item(), site)
        return value

    def range(self, node: Apply, space: Space) -> Tile:
        return _tile(self.positions(0, (1,), space.roles), tile_shape(space.roles))

    def axis_length(self, node: Apply, space: Space) -> Tile:
        return _tile([self.scope.length(node.inputs[0].lengths[node.op.axis])], ())

    def reduction(self, node: Apply, space: Space, x: Tile) -> Tile:
        kept = [axis for axis in range(x.ndim) if axis not in node.op.axes]
        shape = [x.shape[axis] for axis in kept]
        rows = x.transpose(*kept, *node.op.axes).reshape(int(np.prod(shape)), -1).tolist()
        return _tile([_folded(fold_of(node), row) for row in rows], shape)

    def matmul(self, node: Apply, space: Space, a: Tile, b: Tile) -> Tile:
        *batch, m, k, n = tile_shape(space.roles)
        shape = (*batch, m, n, k)
        pairs = zip(
            _flat(a[..., None, :], shape), _flat(b.swapaxes(-1, -2)[..., None, :, :], shape)
        )
        products = [combined("mul", x, y) for x, y in pairs]
        sums = [_folded("add", products[at : at + k]) for at in range(0, len(products), k)]
        return _tile(sums, shape[:-1])

    def core(self, node: Apply, space: Space, *operands: Tile) -> list[Tile]:
        results = [np.empty(tile_shape(roles), object) for roles in space.results or ()]
        batch = tile_shape(space.roles)
        cores = [x.shape[x.ndim - len(names) :] for x, names in zip(operands, node.op.core_axes[0])]
        items = [np.broadcast_to(x, batch + core) for x, core in zip(operands, cores)]
        for index in np.ndindex(batch):
            item = node.op.unrolled(self.b, *(x[(*index, ...)].copy() for x in items))
            for result, value in zip(results, item if len(results) > 1 else [item]):
                result[(*index, ...)] = value
        return results

    def join(self, node: Apply, space: Space, *parts: Tile) -> Tile:
        return np.concatenate(parts, node.op.axis)

    def running(self, node: Apply, space: Space, *operands: Tile) -> Tile:
        result = operands[-1].copy()
        rows, factors = (np.moveaxis(x, node.op.axis, -1) for x in (result, operands[0]))
        for *outer, k in np.ndindex(rows.shape):
            if k:
                here = (*outer, k)
                rows[here] = advanced(node, rows[(*outer, k - 1)], factors[here], rows[here])
        return result

    def selection(self, array: Variable, indices: Sequence[Tile], roles: Roles) -> list[Value]:
        """The index in its buffer of each element of `array[indices]`."""
        _, offset, strides = self.plan.layouts[array]
        shape, rest = tile_shape(roles), array.ndim - len(indices)
        inner = self.positions(offset, strides[len(indices) :], roles[len(roles) - rest :])
        steps = self.scope.lengths(strides[: len(indices)])
        rows = zip(*(_flat(index, shape[: len(shape) - rest]) for index in indices))
        starts = [_folded("add", [i * step for i, step in zip(row, steps)]) for row in rows]
        return [start + at for start in starts for at in inner]

    def gather(self, node: Apply, space: Space, source: Tile | None, *indices: Tile) -> Tile:
        shape = tile_shape(space.roles)
        if source is not None:
            return source[(*(index.data for index in node.inputs[1:]), ...)].reshape(shape)
        root = self.plan.layouts[node.inputs[0]].root
        return _tile(
            [self.load(root, at) for at in self.selection(node.inputs[0], indices, space.roles)],
            shape,
        )

    def scatter(self, node: Apply, space: Space, base: Tile | None, y: Tile, *indices: Tile) -> Any:
        output, values = node.outputs[0], _flat(y, tile_shape(space.roles))
        if base is None:
            positions = self.selection(output, indices, space.roles)
            return self.write_at(output, positions, values, "add" if node.op.add else None)
        return _rewritten(
            base, (*(index.data for index in node.inputs[2:]), ...), values, node.op.add
        )

    def set_slice(self, node: Apply, space: Space, base: Tile | None, y: Tile) -> Any:
        if base is None:
            region = self.plan.layouts[node.outputs[0]].sliced(node.op.runs(node))
            if not node.op.add or written_block(self.plan, node) is None:
                return self.write(region, space.roles, y, "add" if node.op.add else None)
            old = self.loaded(
                self.plan.layouts[node.inputs[0]].sliced(node.op.runs(node)), space.roles
            )
            sums = [combined("add", *pair) for pair in zip(old.flat, _flat(y, old.shape))]
            return self.write(region, space.roles, _tile(sums, old.shape))
        return _rewritten(base, _key(node), _flat(y, tile_shape(space.roles)), node.op.add)


def advanced(node: Apply, previous: Value, factor: Value, term: Value) -> Value:
    """One step of a running sum, product or recurrence."""
    if type(node.op) in (Cumsum, Cumprod):
        return combined("add" if type(node.op) is Cumsum else "mul", previous, term)
    return factor * previous + term


def _key(node: Apply) -> tuple[Any, ...]:
    """A static slice as an index into a tile."""
    key: list[Any] = []
    for entry, (start, step, size) in zip(node.op.spec, node.op.runs(node)):
        if entry == WHOLE or size is None:
            key.append(slice(None) if entry == WHOLE else start)
        else:
            stop = start + step * size
            key.append(slice(start, None if stop < 0 else stop, step))
    return (*key, ...)


def _rewritten(base: Tile, key: Any, values: Sequence[Value], add: bool) -> Tile:
    elements = base.ravel().tolist()
    for at, value in zip(np.arange(base.size).reshape(base.shape)[key].ravel().tolist(), values):
        old = elements[at]
        zero = old.op == "constant" and old.setting == 0
        elements[at] = combined("add", old, value) if add and not zero else value
    return _tile(elements, base.shape)


_RULES: dict[type, Callable[..., Any]] = {
    Elementwise: Turn.elementwise,
    CheckAndRaise: Turn.check,
    Range: Turn.range,
    AxisLength: Turn.axis_length,
    Reduce: Turn.reduction,
    Matmul: Turn.matmul,
    CoreOp: Turn.core,
    Join: Turn.join,
    Accumulate: Turn.running,
    Gather: Turn.gather,
    Scatter: Turn.scatter,
    SetSlice: Turn.set_slice,
}


def _rule(kind: type) -> Callable[..., Any]:
    return next(_RULES[base] for base in kind.__mro__ if base in _RULES)
