"""One turn of a kernel's loops, as scalar code: its stages in order, and their loads and stores.

Along unrolled axes a value is a *tile*: a NumPy array of IR values, in which each looped axis has
length 1. Each element is loaded once, and a store in place waits until every load is done.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.graph.lengths import Length, Lengths
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.ir.core import Value
from tenfold.ir.vectorize import accumulate
from tenfold.lower.scope import Scope
from tenfold.ops.slicing import WHOLE, Slice
from tenfold.ops.views import Broadcast, Reshape
from tenfold.plan.data import Above, KernelStep, Plan
from tenfold.plan.layout import Layout
from tenfold.plan.memory import Buffer, width
from tenfold.plan.roles import SQUARE, Roles, through, tile_shape

Tile = np.ndarray[Any, Any]
# For each product that runs by blocks, the array by which its rows pass to or from the turns.
Staged = Mapping[Apply, Value]
NOTHING_STAGED: Staged = {}


def tile_of(values: Sequence[Value], shape: Sequence[int]) -> Tile:
    return np.fromiter(values, object, len(values)).reshape(shape)


def elements(tile: Tile, shape: tuple[int, ...]) -> list[Value]:
    """Those of a tile that is broadcast to `shape`."""
    if tile.shape != shape and max(shape, default=1) > 1:
        tile = np.broadcast_to(tile, shape)
    flat: list[Value] = tile.ravel().tolist()
    return flat


def slice_key(node: Apply) -> tuple[Any, ...]:
    """A static slice as an index into a tile."""
    key: list[Any] = []
    for entry, (start, step, size) in zip(node.op.spec, node.op.runs(node)):
        if entry == WHOLE or size is None:
            key.append(slice(None) if entry == WHOLE else start)
        else:
            stop = start + step * size
            key.append(slice(start, None if stop < 0 else stop, step))
    return (*key, ...)


class Turn:
    """The values of a kernel's nodes at the loop indices `indices`."""

    def __init__(
        self,
        scope: Scope,
        plan: Plan,
        step: KernelStep,
        indices: Sequence[Value],
        staged: Staged = NOTHING_STAGED,
        above: Above | None = None,
        fetches: bool = False,
    ) -> None:
        self.scope, self.b, self.plan, self.step, self.indices = scope, scope.b, plan, step, indices
        self.staged, self._above = staged, above
        self._fetched: set[Value] | None = set() if fetches else None
        self._tiles: dict[Variable, tuple[Tile, Roles]] = {}  # of what the kernel computes
        self._loads: dict[tuple[Buffer, Value, int], Value] = {}
        self._starts: dict[Buffer, int] = {}
        self._written = {plan.homes[x] for x in step.writes}
        self._overwritten = self._written & {
            plan.home(x.value) for x in step.loads if not x.is_base
        }
        self._late: list[tuple[Buffer, Value, Value, str | None]] = []

    def run(self) -> dict[Apply, Tile]:
        """Emit the turn. Gives the terms of each fold that runs over a loop."""
        stored, terms = self._above.writes if self._above else set(self.step.writes), {}
        contract, self.b.contract = self.b.contract, True
        for stage in self.step.stages:
            node, space = stage.node, stage.space
            tiles = stage.form.emit(self, stage, *map(self._operand, stage.reads, space.operands))
            if space.reduced is not None:
                (terms[node],) = tiles
            for output, tile, roles in zip(node.outputs, tiles, space.results or ()):
                self._tiles[output] = self._known(output, roles, tile), roles
                if output in stored:
                    self.write(self.plan.layouts[output], roles, self._tiles[output][0])
        for store in self._late:
            self._store(*store)
        self.b.contract = contract
        return terms

    def _operand(self, variable: Variable, roles: Roles | None) -> Tile | None:
        if roles is None:
            return None
        if variable in self._tiles:
            return self._tiles[variable][0]
        if isinstance(variable, Constant) and not roles:
            return tile_of([self.b.constant(variable.data.item(), variable.dtype)], ())
        layout = self.plan.layouts[variable]
        if layout.root in self._tiles:
            return self._viewed(variable)
        return self._known(variable, roles, self.read(layout, roles))

    def _known(self, variable: Variable, roles: Roles, tile: Tile) -> Tile:
        """A constant in place of the tile, where there is one. Pruning drops what led to it."""
        if self._above is None or variable not in self._above.known or roles != SQUARE:
            return tile
        return tile_of([self.b.constant(self._above.known[variable], variable.dtype)], (1, 1))

    def _viewed(self, variable: Variable) -> Tile:
        views = []
        while variable not in self._tiles:
            views.append(variable.node)
            variable = variable.args[0]
        tile, roles = self._tiles[variable]
        for view in reversed(views):
            roles = through(view, roles) or ()
            shape, kind = tile_shape(roles), type(view.op)
            if kind is Slice:
                tile = tile[slice_key(view)]
            elif kind is Broadcast:
                tile = np.broadcast_to(tile, shape)
            elif kind is Reshape:
                tile = tile.reshape(shape)
            else:  # any inputs after the first state the last lengths
                tile = view.op.reference(tile, *shape[len(shape) + 1 - len(view.inputs) :])
            self._tiles[view.out] = tile, roles
        return tile

    def positions(self, offset: Length, strides: Lengths, roles: Roles) -> list[Value]:
        """The index in its buffer of each element of a tile."""
        length = self.scope.length
        start = length(offset)
        for loop, axis in sorted([(r.loop, k) for k, r in enumerate(roles) if r.loop is not None]):
            start = start + self.indices[loop] * length(strides[axis])
        result = [start]
        for role, stride in zip(roles, strides):
            if role.scalars > 1:
                step = length(stride)
                result = [at + step * k for at in result for k in range(role.scalars)]
        return result

    def read(self, layout: Layout, roles: Roles) -> Tile:
        (root, offset, strides), start = layout, 0
        buffer = self.plan.homes[root]
        if self.step.domain and type(offset) is int and buffer not in self._written:
            # The caller adds this much, so that kernels which differ in it alone share code.
            start = self._starts.setdefault(buffer, 0 if isinstance(root, Constant) else offset)
        positions = self.positions(offset - start, strides, roles)
        self._ask_ahead(layout, roles, positions, start)
        return tile_of([self.load(root, at, start) for at in positions], tile_shape(roles))

    def _ask_ahead(self, layout: Layout, roles: Roles, places: Sequence[Value], start: int) -> None:
        """Fetch what a later turn will need: further along the one loop, or in the next row."""
        if self._fetched is None:
            return
        strides = {r.loop: n for r, n in zip(roles, layout.strides) if r.loop is not None}
        if len(strides) < len(self.indices):
            return
        b, buffer, dtype = self.b, self.plan.homes[layout.root], layout.root.dtype
        distance = self.scope.length(strides.get(len(strides) - 2, tuning.FETCH_DISTANCE))
        pointer = self.scope.buffer(self.plan, buffer, start * width(dtype))
        for address in (b.offset(pointer, at + distance, dtype) for at in places):
            if address not in self._fetched:
                self._fetched.add(address)
                b.prefetch(address)

    def load(self, root: Variable, at: Value, start: int = 0) -> Value:
        if isinstance(root, Constant) and at.op == "constant":
            return self.b.constant(root.data.flat[at.setting], root.dtype)
        buffer, scope = self.plan.homes[root], self.scope
        if buffer in scope.registers:
            return scope.registers[buffer][at.setting]
        if (buffer, at, start) not in self._loads:
            stable = buffer not in self._written if self.step.domain else buffer in scope.steady
            pointer = scope.buffer(self.plan, buffer, start * width(root.dtype))
            self._loads[buffer, at, start] = self.b.load(pointer, at, root.dtype, 1, stable)
        return self._loads[buffer, at, start]

    def write(self, layout: Layout, roles: Roles, tile: Tile, fold: str | None = None) -> None:
        positions = self.positions(layout.offset, layout.strides, roles)
        self._ask_ahead(layout, roles, positions, 0)
        self.write_at(layout.root, positions, elements(tile, tile_shape(roles)), fold)

    def write_at(
        self, root: Variable, positions: Sequence[Value], values: Sequence[Value], fold: str | None
    ) -> None:
        """Store the values, or with `fold` combine them with what is there."""
        buffer = self.plan.homes[root]
        for at, value in zip(positions, values):
            if buffer in self._overwritten:
                self._late.append((buffer, at, value, fold))
            else:
                self._store(buffer, at, value, fold)

    def _store(self, buffer: Buffer, at: Value, value: Value, fold: str | None) -> None:
        if buffer in self.scope.registers:
            self.scope.registers[buffer][at.setting] = value
            return
        b, pointer = self.b, self.scope.buffer(self.plan, buffer)
        if self.step.domain:
            # A lane that is repeated after an overwrite has loaded new values: it may not store.
            b.store(pointer, at, value, fold or ("update" if self._overwritten else None))
        elif fold:
            accumulate(fold, b.offset(pointer, at, value.dtype), value)
        else:
            b.store(pointer, at, value)
