"""Native functions that stand between nutpie and a model's pointers.

nutpie gives up its draws only all at once, and takes no mass matrix from outside. A `Tap` takes
each draw as it is made, and a `Metric` reaches nutpie through a `Lens`. Neither runs Python in a
leapfrog step. Each serves one chain.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Procedure, Value
from tenfold.native.jit import Library, assemble
from tenfold.native.structures import Fields, filled

_TAP = np.dtype([("rows", "P"), ("count", "i8"), ("room", "i8"), ("when_full", "P")])
_LENS = np.dtype(
    [(name, "P") for name in ("density", "data", "primer", "origin", "outer", "inner", "scratch")]
    + [("rank", "i8"), ("is_primed", "i8")]
)


class Metric(NamedTuple):
    """An inverse mass matrix `L @ L.T`.

    `L = diag(scales) @ (I + directions.T @ diag(stretches - 1) @ directions)`, and the rows of
    `directions` are orthonormal. There may be none.
    """

    scales: np.ndarray
    directions: np.ndarray
    stretches: np.ndarray


class Tap:
    """Stands in for the function that records a draw, and keeps the positions.

    When a draw finds no room, `when_full` gets those before it. The chain waits meanwhile.
    """

    def __init__(self, room: int, size: int, when_full: Callable[[np.ndarray], None]) -> None:
        rows = self._rows = np.empty((room, size))
        self._callback = ctypes.CFUNCTYPE(None)(lambda: when_full(rows.copy()))
        callback = ctypes.cast(self._callback, ctypes.c_void_p).value
        self._state = filled(_TAP, rows=rows.ctypes.data, room=room, when_full=callback)
        self._code = _library()
        self.address, self.data = self._code["tap"], self._state.ctypes.data

    def rest(self) -> np.ndarray:
        """The positions that `when_full` has not had, once the chain has ended."""
        return self._rows[: int(self._state["count"])]


class Lens:
    """A density on which nutpie, left no time to adapt, moves under `metric`.

    nutpie's first variances are the reciprocals of the first gradient that it sees. So after
    `prime`, one call answers with the gradient that gives the scales. The rest of the metric is a
    linear change of coordinates, which leaves `origin` in its place.
    """

    def __init__(self, density: Any, metric: Metric, origin: np.ndarray) -> None:
        scales, directions, stretches = metric
        self._density = density
        arrays = {
            "primer": scales**-2.0,
            "origin": origin,
            "outer": directions * scales * (stretches - 1)[:, None],
            "inner": directions / scales,
            "scratch": np.empty(origin.size + len(stretches)),
        }
        self._arrays = {name: np.ascontiguousarray(x, "float64") for name, x in arrays.items()}
        addresses = {name: x.ctypes.data for name, x in self._arrays.items()}
        self._state = filled(
            _LENS, density=density.address, data=density.data, rank=len(stretches), **addresses
        )
        self._code = _library()
        self.address, self.data = self._code["lens"], self._state.ctypes.data

    def prime(self) -> None:
        self._state["is_primed"] = 1

    def positions(self, seen: np.ndarray) -> np.ndarray:
        """The model's own, from rows in nutpie's coordinates."""
        origin, outer, inner = (self._arrays[name] for name in ("origin", "outer", "inner"))
        return seen + (seen - origin) @ inner.T @ outer


@cache
def _library() -> Library:
    """Threads that come together may each make one, so a user holds on to the one it got."""
    return Library(assemble([_tap(), _lens()]))


def _at(array: Value, index: Value) -> Value:
    return array.builder.load(array, index, "float64")


def _copy(b: CodeBuilder, n: Value, source: Value, target: Value) -> None:
    with b.loop(0, n) as loop:
        b.store(target, loop.index, _at(source, loop.index))


def _tap() -> Procedure:
    b = CodeBuilder("tap", ["int64", "int64", "ptr", "ptr", "ptr"], exported=True)
    n, _, x, _, state = b.parameters
    tap = Fields(_TAP, state)
    with b.when(tap.count.eq(tap.room)):
        b.call(tap.when_full, [])
        tap.count = 0
    _copy(b, n, x, b.offset(tap.rows, tap.count * n, "float64"))
    tap.count = tap.count + 1
    b.finish(b.value(0))
    return b.function


def _lens() -> Procedure:
    b = CodeBuilder("lens", ["int64", "ptr", "ptr", "ptr", "ptr"], exported=True)
    n, seen, gradient, value, state = b.parameters
    lens = Fields(_LENS, state)
    x, origin, outer, inner, rank = lens.scratch, lens.origin, lens.outer, lens.inner, lens.rank
    weights = b.offset(x, n, "float64")

    def add_product(target: Value, left: Value, right: Value, vector: Callable[..., Value]) -> None:
        """`target += left.T @ (right @ vector)`."""
        with b.loop(0, rank) as row:
            with b.loop(0, n, [b.constant(0.0, "float64")]) as column:
                term = _at(right, row.index * n + column.index) * vector(column.index)
                column.next(column.carried[0] + term)
            b.store(weights, row.index, column.results[0])
        with b.loop(0, rank) as row, b.loop(0, n) as column:
            term = _at(left, row.index * n + column.index) * _at(weights, row.index)
            b.store(target, column.index, _at(target, column.index) + term)

    _copy(b, n, seen, x)
    add_product(x, outer, inner, lambda k: _at(seen, k) - _at(origin, k))
    status = b.cast(b.call(lens.density, [n, x, gradient, value, lens.data], "int32"), "int64")
    add_product(gradient, inner, outer, lambda k: _at(gradient, k))
    with b.when(lens.is_primed.ne(0)):
        _copy(b, n, lens.primer, gradient)
        lens.is_primed = 0
    b.finish(status)
    return b.function
