"""Basic indexing: reading a strided region, and writing one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tenfold.graph.lengths import Length, Requirement, larger, smaller, stretches, wrapped
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.elementwise import cast
from tenfold.ops.shape import length_variable
from tenfold.ops.views import View, aligned_to, batch_lengths, filled, is_ragged, spread, zeros_like

GIVEN = "?"  # a bound that is one of the node's inputs
WHOLE = (None, None, 1)
Bound: TypeAlias = int | str | None
# For each axis an integer, or a slice's start, stop and step, with Python's meaning.
Spec: TypeAlias = tuple[int | tuple[Bound, Bound, int], ...]


class Run(NamedTuple):
    """The positions `start + step * k` for k below `size`. A size of None drops the axis."""

    start: Length
    step: int
    size: Length | None


def runs(spec: Spec, x: Variable, bounds: Sequence[Variable]) -> list[Run]:
    """What `spec` selects on each axis. The start of an empty run may be anything."""
    given = (bound.as_length for bound in bounds)
    result = []
    for entry, n in zip(spec, x.lengths, strict=True):
        if entry == WHOLE:
            result.append(Run(0, 1, n))
        elif isinstance(entry, int):
            result.append(Run(entry if entry >= 0 else n + entry, 1, None))
        else:
            start, stop = (next(given) if isinstance(b, str) else b for b in entry[:2])
            step = entry[2]
            if step > 0:
                first = 0 if start is None else larger(wrapped(start, n), 0)
                span = (n if stop is None else smaller(wrapped(stop, n), n)) - first
            else:
                first = n - 1 if start is None else smaller(wrapped(start, n), n - 1)
                span = first - (-1 if stop is None else larger(wrapped(stop, n), -1))
            result.append(Run(first, step, larger((span + abs(step) - 1) // abs(step), 0)))
    return result


def _region(
    spec: Spec, x: Variable, bounds: Sequence[Variable], needs: list[Requirement]
) -> tuple[Length, ...]:
    for entry, n in zip(spec, x.lengths):
        if isinstance(entry, int):
            needs.append(Requirement(entry, "indexes", n, OUT_OF_BOUNDS))
    return tuple(run.size for run in runs(spec, x, bounds) if run.size is not None)


OUT_OF_BOUNDS = "index {} is out of bounds for an axis of length {}"


def python_key(spec: Spec, bounds: Sequence[Any]) -> tuple[Any, ...]:
    """`spec` as an index, with `bounds` (numbers or variables) in their places."""
    given = iter(bounds)
    return tuple(
        entry
        if isinstance(entry, int)
        else slice(*(next(given) if b == GIVEN else b for b in entry))
        for entry in spec
    )


@dataclass(frozen=True, eq=False, repr=False)
class Slice(View):
    """`x[spec]`. The inputs are `x` and the bounds that `spec` leaves open."""

    spec: Spec

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((inputs[0].type.dtype, _region(self.spec, inputs[0], inputs[1:], needs)),)

    def runs(self, node: Apply) -> list[Run]:
        return runs(self.spec, node.inputs[0], node.inputs[1:])

    def reference(self, x: Any, *bounds: Any) -> Any:
        return x[(*python_key(self.spec, bounds), ...)]

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        zeros = filled(inputs[0].lengths, 0, cotangents[0].dtype)
        return (SetSlice(self.spec, True)(zeros, cotangents[0], *inputs[1:]),)

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return None if is_ragged(inputs[1:]) else Slice((WHOLE,) * depth + self.spec)(*inputs)


@dataclass(frozen=True, eq=False, repr=False)
class SetSlice(Primitive):
    """`x` with `y` written into `x[spec]`, or added to it. The inputs are `x`, `y`, the bounds."""

    spec: Spec
    add: bool

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        x, y, *bounds = inputs
        stretches(y.lengths, _region(self.spec, x, bounds, needs), needs)
        return ((x.type.dtype, x.lengths),)

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:2]

    def runs(self, node: Apply) -> list[Run]:
        return runs(self.spec, node.inputs[0], node.inputs[2:])

    def reference(self, x: Any, y: Any, *bounds: Any) -> Any:
        result, key = np.array(x), python_key(self.spec, bounds)
        result[key] = result[key] + y if self.add else y
        return result

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        (g,), bounds = cotangents, inputs[2:]
        inside = Slice(self.spec)(g, *bounds)
        return g if self.add else self(g, zeros_like(inside), *bounds), inside

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        x, y, *bounds = inputs
        if is_ragged(bounds):
            return None
        x = spread(node.inputs[0], x, batch_lengths(node, inputs, depth))
        y = aligned_to(sum(isinstance(entry, tuple) for entry in self.spec), node.inputs[1], y)
        return SetSlice((WHOLE,) * depth + self.spec, self.add)(x, y, *bounds)


def parse(key: Sequence[Any], rank: int) -> tuple[Spec, list[Variable]]:
    """The spec and bounds of a key of integers, and of slices with integer steps.

    A slice's ends may be integers, length expressions or integer scalar variables.
    """
    bounds: list[Variable] = []

    def bound(end: Any) -> Bound:
        if end is None or type(end) is int:
            return end
        variable = length_variable(end)
        if isinstance(variable.as_length, int):
            return variable.as_length
        bounds.append(variable)
        return GIVEN

    spec = [
        (bound(k.start), bound(k.stop), int(1 if k.step is None else k.step))
        if isinstance(k, slice)
        else int(k)
        for k in key
    ]
    if any(isinstance(entry, tuple) and entry[2] == 0 for entry in spec):
        raise ValueError("a slice's step cannot be zero")
    if len(spec) > rank:
        raise IndexError(f"too many indices: {len(spec)} for {rank} axes")
    return (*spec, *[WHOLE] * (rank - len(spec))), bounds


def take_slice(x: Variable, key: Sequence[Any]) -> Variable:
    spec, bounds = parse(key, x.ndim)
    result: Variable = x if all(entry == WHOLE for entry in spec) else Slice(spec)(x, *bounds)
    return result


def set_slice(x: Variable, key: Sequence[Any], y: Any, add: bool = False) -> Variable:
    spec, bounds = parse(key, x.ndim)
    result: Variable = SetSlice(spec, add)(x, cast(y, x.dtype), *bounds)
    return result


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that applies `index` to one (non-negative) axis."""
    return (slice(None),) * axis + (index,)
