"""The pass that turns a loop of scalar code into one of vectors.

The body is emitted once. If the trip count is no multiple of the lane count, the last vector is
moved back to end at the last element, so no access ever leaves the arrays, and the lanes that it
repeats are kept from counting twice. Only a loop that may be shorter than one vector has a scalar
copy too.

The loop must be straight-line code, but for `if` blocks that return. Its turns may meet only in
carried values that start at the identity of their fold, and in stores whose mode says so: "update"
for every store of a loop that overwrites what it loads, or the name of the fold by which it adds.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS, Block, Value
from tenfold.ir.scalars import combined, identity

_CACHE_LINE = 64  # bytes

_INDEX_STEPS = ("offset", "pin", "select", "lt", "add", "mul", "cast")


def vectorize(
    b: CodeBuilder, lanes: int, folds: Sequence[str] = (), fewest: int = 0, whole: bool = False
) -> Sequence[Value]:
    """Replace the loop that was just built, and give its results.

    The trip count is known to be at least `fewest`, and with `whole` a multiple of `lanes`.
    """
    loop = b.block.body.pop()
    start, stop = loop.args[:2]
    if lanes == 1 or fewest >= lanes:
        return _vector_loop(b, loop, lanes, folds, whole)
    with b.when(stop - start >= lanes) as branch:
        branch.give(*_vector_loop(b, loop, lanes, folds, whole))
        branch.otherwise()
        branch.give(*_vector_loop(b, loop, 1, folds, True))
    return branch.results


def _vector_loop(
    b: CodeBuilder, loop: Value, lanes: int, folds: Sequence[str], whole: bool
) -> Sequence[Value]:
    start, stop, _, *initial = loop.args

    def run(first: Value, end: Value, carried: Sequence[Value], mask: Value | None) -> Any:
        with b.loop(first, end, carried, lanes) as inner:
            body = _Widening(b, loop.blocks[0], lanes, inner.index, inner.carried, mask)
            inner.next(*body.emit())
        return inner.results

    carried = [b.splat(x, lanes) for x in initial]
    if whole or lanes == 1:
        results = run(start, stop, carried, None)
    else:  # a loop around it runs the whole vectors, and then the last one if there is a rest
        rest = (stop - start) & (lanes - 1)
        with b.loop(0, b.select(rest.eq(0), 1, b.value(2)), carried) as phase:
            last = phase.index.eq(1)
            mask = _ramp(b, lanes) >= b.select(last, lanes - rest, 0)
            first, end = b.select(last, stop - lanes, start), b.select(last, stop, stop - rest)
            after = run(first, end, phase.carried, mask)
            phase.next(*(b.select(mask, new, old) for new, old in zip(after, phase.carried)))
        results = phase.results
    return [across_lanes(fold, x) for fold, x in zip(folds, results, strict=True)]


def _ramp(b: CodeBuilder, lanes: int) -> Value:
    return b.pack([b.value(k) for k in range(lanes)])


def across_lanes(fold: str, x: Value) -> Value:
    while x.lanes > 1:
        half = x.lanes // 2
        low, high = (x.builder.shuffle(x, x, range(k, k + half)) for k in (0, half))
        x = combined(fold, low, high)
    return x


def accumulate(fold: str, address: Value, x: Value) -> None:
    """Fold `x` into the memory at `address`."""
    b = x.builder
    b.store(address, 0, combined(fold, b.load(address, 0, x.dtype, x.lanes), x))


class _Widening:
    """The vector form of a loop's body. `mask` holds in the lanes that repeat no earlier turn.

    Each scalar of the old body is the same in all lanes, or affine in the lane, or a vector.
    """

    def __init__(
        self,
        b: CodeBuilder,
        block: Block,
        lanes: int,
        index: Value,
        carried: Sequence[Value],
        mask: Value | None,
    ) -> None:
        self.b, self.block, self.lanes, self.mask = b, block, lanes, mask
        # The first lane and the step between lanes. A pointer's step is in elements.
        self.affine: dict[Value, tuple[Value, Value]] = {block.parameters[0]: (index, b.value(1))}
        self.vectors: dict[Value, Value] = dict(zip(block.parameters[1:], carried))
        self.loaded = {_displaced(v.args[0]) for v in block.body if v.op == "load" and v.setting}
        # A call takes the registers that would hold each lane's index from a gather to a scatter.
        self.spills = lanes > 1 and any(v.op == "math" for v in block.body)

    def emit(self) -> list[Value]:
        for value in self.block.body:
            getattr(self, "on_" + value.op, self.on_arithmetic)(value)
        return [self.vector(x) for x in self.block.yields]

    def form(self, value: Value) -> tuple[Value, Value] | None:
        """The first lane and the step of an affine value. One from outside has the step 0."""
        return self.affine.get(value) if value.block is self.block else (value, self.b.value(0))

    def vector(self, value: Value) -> Value:
        if value not in self.vectors:
            first, step = self.affine.get(value) or (value, self.b.value(0))
            uniform = self.lanes == 1 or _is(step, 0)
            ramped = first if uniform else _ramp(self.b, self.lanes) * step + first
            self.vectors[value] = self.b.splat(ramped, self.lanes)
        return self.vectors[value]

    def lane(self, value: Value, k: int, afresh: bool = False) -> Value:
        """One lane, by scalar arithmetic where that spares taking it out of a vector.

        With `afresh` its loads are made again, which costs less than spilling them.
        """
        b, form, lane = self.b, self.form(value), partial(self.lane, k=k, afresh=afresh)
        if value.op == "offset" and value.block is self.block:
            pointer, index = value.args
            return b.offset(lane(pointer), lane(index), f"uint{8 * value.setting}")
        if form:
            return form[0] if _is(form[1], 0) else form[0] + form[1] * k
        if value.op in ("add", "mul") and any(map(self.form, value.args)):
            return b.binary(value.op, *map(lane, value.args))
        if value.op == "cast" and value.args[0].op == "load":
            return b.cast(lane(value.args[0]), value.dtype)
        if value.op == "load" and value.setting and self.form(value.args[0]):
            return b.load(lane(value.args[0]), 0, value.dtype, stable=not afresh)
        return b.lane(self.vectors[value], k)

    def recomputed(self, value: Value, k: int, depth: int = 8) -> Value:
        """One lane of an address, with the check of a loaded index done again in scalars."""
        b, args = self.b, value.args
        is_step = value.op in _INDEX_STEPS and not any(arg.dtype[0] == "f" for arg in args)
        if not (depth and is_step) or self.lanes == 1 or self.form(value):
            return self.lane(value, k)
        scalars = tuple([self.recomputed(arg, k, depth - 1) for arg in args])
        if value.op == "offset":
            return b.offset(scalars[0], scalars[1], f"uint{8 * value.setting}")
        if value.op == "pin":
            return b.pin(scalars[0])
        return b.pure(value.op, scalars, value.dtype, 1, value.setting)

    def on_arithmetic(self, value: Value) -> None:
        b, op = self.b, value.op
        if value.dtype == "int64" and op in ("add", "sub", "mul"):
            left, right = map(self.form, value.args)
            if left and right and (op != "mul" or _is(left[1], 0) or _is(right[1], 0)):
                if op == "mul":
                    step = left[0] * right[1] if _is(left[1], 0) else left[1] * right[0]
                else:
                    step = b.binary(op, left[1], right[1])
                self.affine[value] = b.binary(op, left[0], right[0]), step
                return
        args = tuple([self.vector(arg) for arg in value.args])
        self.vectors[value] = b.pure(op, args, value.dtype, self.lanes, value.setting)

    def on_pin(self, value: Value) -> None:
        self.vectors[value] = self.b.pin(self.vector(value.args[0]))

    def on_offset(self, value: Value) -> None:
        pointer, index = map(self.form, value.args)
        if pointer and index:
            first = self.b.offset(pointer[0], index[0], f"uint{8 * value.setting}")
            self.affine[value] = first, pointer[1] + index[1]

    def on_load(self, value: Value) -> None:
        b, (address,), stable = self.b, value.args, bool(value.setting)
        form = self.form(address)
        if form and _is(form[1], 0):
            self.affine[value] = b.load(form[0], 0, value.dtype, 1, stable), form[1]
        elif form and _is(form[1], 1):
            self.vectors[value] = b.load(form[0], 0, value.dtype, self.lanes, stable)
        elif form and stable and _is(form[1], -1):
            backward = b.load(form[0], 1 - self.lanes, value.dtype, self.lanes, True)
            self.vectors[value] = b.shuffle(backward, backward, range(self.lanes)[::-1])
        elif form and stable and BITS[value.dtype] == 64 and self.paired(address):
            self.vectors[value] = self.load_column(address, value.dtype)
        else:
            places = [self.lane(address, k) for k in range(self.lanes)]
            self.vectors[value] = b.pack([b.load(at, 0, value.dtype, 1, stable) for at in places])

    def paired(self, address: Value) -> bool:
        row, column = _displaced(address)
        return self.lanes > 2 and (row, column ^ 1) in self.loaded

    def load_column(self, address: Value, dtype: str) -> Value:
        """A column whose neighbour is loaded too: both come from one load in each row."""
        b, (row, column) = self.b, _displaced(address)
        halves = []
        for first in (0, 1):
            rows = range(first, self.lanes, 2)
            parts = [b.load(self.lane(row, k), column & ~1, dtype, 2, True) for k in rows]
            while len(parts) > 1:
                pairs = zip(parts[::2], parts[1::2])
                parts = [b.shuffle(x, y, range(2 * x.lanes)) for x, y in pairs]
            halves.append(parts[0])
        picks = [(k & 1) * self.lanes + (k & ~1) + (column & 1) for k in range(self.lanes)]
        return b.shuffle(halves[0], halves[1], picks)

    def on_prefetch(self, value: Value) -> None:
        """One for each cache line, of those that follow one another."""
        form = self.form(address := value.args[0])
        if form and _is(form[1], 1):
            for at in range(0, self.lanes * address.setting, _CACHE_LINE):
                self.b.prefetch(self.b.offset(form[0], at))

    def on_store(self, value: Value) -> None:
        b, address, mode = self.b, value.args[0], value.setting
        x, form = self.vector(value.args[1]), self.form(address)
        folds = mode not in (None, "update")
        if folds and self.mask is not None:
            x = b.select(self.mask, x, identity(mode, x.dtype))
        targets: Iterable[tuple[Value, Value]]
        if form and _is(form[1], 1):
            targets = [(form[0], x)]
        else:
            # Zen adds to integers in memory ten times slower at addresses taken out of a vector.
            is_count = folds and x.dtype[0] != "f"
            place = self.recomputed if is_count else partial(self.lane, afresh=self.spills)
            targets = ((place(address, k), b.lane(x, k)) for k in range(self.lanes))
            if not self.spills:  # so every index is loaded ahead of the first store
                targets = list(targets)
        for k, (at, part) in enumerate(targets):
            if folds:
                accumulate(mode, at, part)
                continue
            if mode and self.mask is not None:
                fresh = self.mask if part.lanes > 1 else b.lane(self.mask, k)
                part = b.select(fresh, part, b.load(at, 0, x.dtype, part.lanes))
            b.store(at, 0, part)

    def on_if(self, value: Value) -> None:
        """A failure: it reports the values of one lane that fails."""
        b, failing, (*stores, ending) = self.b, self.vector(value.args[0]), value.blocks[0].body
        details = {store.args[0]: store.args[1] for store in stores}
        varying = {x: self.vector(x) for x in details.values() if x.block is self.block}
        with b.when(b.any(failing)):
            for address, detail in details.items():
                if detail in varying:
                    lanes = b.select(failing, varying[detail], identity("maximum", "int64"))
                    detail = across_lanes("maximum", lanes)
                b.store(address, 0, detail)
            b.finish(*ending.args)


def _is(value: Value, number: int) -> bool:
    return value.op == "constant" and value.setting == number


def _displaced(address: Value) -> tuple[Value, int]:
    """An address, as another and a constant number of elements beyond it."""
    if address.op == "offset" and address.args[1].op == "constant":
        return address.args[0], address.args[1].setting
    return address, 0
