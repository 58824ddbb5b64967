"""Compiled code joined to one function's data and storage. It costs a copy of some of the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenfold import tuning
from tenfold.compile import cache
from tenfold.compile.build import Build
from tenfold.compile.callbacks import run_python
from tenfold.graph.op import failure
from tenfold.ir.frame import ALIAS, LENGTHS
from tenfold.lower.interface import Failure
from tenfold.native.executable import Executable, FrameLayout
from tenfold.native.runtime import runtime


class Storage(NamedTuple):
    """Where a call's values are, other than its arguments and results. A cell is a list of one.

    Attributes:
        inputs: The cell of each input that is no argument, by position.
        updates: The cell of each output that is no result, by position.
        single: Whether the one result is returned bare.
        silent: Whether None is returned, there being no result.
        lenient: The arguments that may be converted, by position.
        places: The array in which an input lies for calls from C, by position.
    """

    inputs: Mapping[int, list[Any]] = {}
    updates: Mapping[int, list[Any]] = {}
    single: bool = False
    silent: bool = False
    lenient: frozenset[int] = frozenset()
    places: Mapping[int, np.ndarray] = {}


class BoundCode:
    """A build, which can be bound only once. `clocks` takes the times of its steps."""

    def __init__(
        self, build: Build, storage: Storage, from_python: bool = True, clocks: Any = None
    ) -> None:
        self.build, self._single = build, storage.single
        code, _, interface, _, orders, inputs, outputs = build.compiled
        preset = {slot: _laid_out(x.data, range(x.ndim)) for slot, x in interface.constants.items()}
        preset.update(zip(interface.inputs[len(inputs) :], map(_laid_out, build.arrays, orders)))
        preset.update({interface.inputs[k]: array for k, array in storage.places.items()})
        places = zip(interface.inputs[len(inputs) :], build.arrays)
        lengths = {at + LENGTHS + k: n for at, x in places for k, n in enumerate(x.shape)}
        layout = FrameLayout(
            interface.slots, interface.arena, interface.heap, interface.brief, preset, lengths
        )
        del build.arrays  # or the data would be held in two layouts
        if clocks is not None:
            preset[interface.clocks] = clocks
        cells = build.handles.stand_in_cells(storage.updates)
        lent = {port.source for port in outputs if port.kind == ALIAS}  # these have to be arrays
        inputs = [
            port._replace(numbers=not (port.shape or port.exclusive or port.slot in lent))
            if k in storage.lenient and port.guard is None
            else port
            for k, port in enumerate(inputs)
        ]
        self.executable = Executable(
            runtime(lambda make: cache.fetched(cache.key("runtime"), make)),
            code,
            layout,
            [port._replace(cell=storage.inputs.get(k)) for k, port in enumerate(inputs)],
            [port._replace(cell=cells.get(k)) for k, port in enumerate(outputs)],
            storage.single,
            lambda number, words: run_python(interface.calls[number], words),
            lambda number, *details: _error(interface.sites[number], details),
            from_python,
            storage.silent,
        )
        self._direct = self.executable.builtin(_unsuited, len(inputs), direct=True)

    def run(self, *values: Any) -> Any:
        """Call on every input, as a value of its type and of lengths that the variant admits."""
        return self.build.handles.around(self._run, self._single)(*values)

    def _run(self, *values: Any) -> Any:
        given = []
        for k, (value, port) in enumerate(zip(values, self.build.compiled.inputs)):
            if port.exclusive and not self._is_expendable(k, values):
                value = value.copy("K")
            value = np.asarray(value, order="F" if port.fortran else "C")
            # To NumPy `long` and `long long` are equal, but the boundary takes only one of them.
            is_exact = value.dtype.char == np.dtype(port.dtype).char
            given.append(value if is_exact else value.view(port.dtype))
        return self._direct(*given)

    def _is_expendable(self, k: int, values: Sequence[Any]) -> bool:
        if k not in self.build.job.contract.mutable or not values[k].flags.writeable:
            return False
        return not any(np.may_share_memory(values[k], x) for j, x in enumerate(values) if j != k)


def _unsuited(*values: Any) -> None:
    raise RuntimeError("converted arguments do not suit their code: a fault in Tenfold")


def _error(site: Failure, details: Sequence[int]) -> BaseException:
    if site.formatted:
        return site.error(failure(site.title, site.message.format(*details), site.origin))
    error = site.error(site.message)
    error.add_note(failure(site.title, "raised this", site.origin))
    return error


def _laid_out(array: Any, order: Sequence[int]) -> np.ndarray:
    """The elements with these axes, slowest first, starting on a cache line if they are copied."""
    turned = array.transpose(order)
    if (
        turned.flags.c_contiguous
        and turned.flags.aligned
        and not tuning.SMALLEST_REALIGNED <= turned.nbytes <= tuning.LARGEST_REALIGNED
    ):
        return turned  # type: ignore[no-any-return]
    memory = np.empty(turned.nbytes + 64, "uint8")
    start = -memory.ctypes.data % 64
    result = memory[start : start + turned.nbytes].view(turned.dtype).reshape(turned.shape)
    if turned.flags.c_contiguous:
        result[...] = turned
    else:  # by blocks that stay in cache, which is several times quicker than a plain transpose
        block = max(64, tuning.TRANSPOSED_BLOCK * turned.shape[-1] // max(turned.size, 1))
        for at in range(0, turned.shape[-1], block):
            result[..., at : at + block] = turned[..., at : at + block]
    return result
