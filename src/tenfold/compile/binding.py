"""Compiled code joined to one function's data and storage. It costs a copy of some of the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenfold import tuning
from tenfold.compile import cache
from tenfold.compile.build import Build
from tenfold.compile.callbacks import run_python
from tenfold.compile.handles import native_dtype
from tenfold.graph.op import failure
from tenfold.native.executable import Executable, FrameLayout, Port
from tenfold.native.runtime import runtime


class Storage(NamedTuple):
    """Where a call's values are, other than its arguments and results. A cell is a list of one.

    Attributes:
        inputs: The cell of each input that is no argument, by position.
        updates: The cell of each output that is no result, by position.
        single: Whether the one result is returned bare.
    """

    inputs: Mapping[int, list[Any]] = {}
    updates: Mapping[int, list[Any]] = {}
    single: bool = False


def bind(
    build: Build, storage: Storage, from_python: bool = True, clocks: np.ndarray | None = None
) -> Executable:
    """A build can be bound once. `clocks` takes the times of the steps, if it keeps those."""
    job, compiled, interface = build.job, build.compiled, build.compiled.interface
    inputs, outputs = [], []
    for k, (x, (shape, fortran, value)) in enumerate(zip(job.graph.inputs, job.forms)):
        shape, cell = shape[::-1] if fortran else shape, storage.inputs.get(k)
        inputs.append(
            Port(
                native_dtype(x),
                shape,
                interface.inputs[k],
                cell,
                fortran,
                compiled.written[k],
                value,
            )
        )
    for k, (x, (slot, kind, source)) in enumerate(zip(job.graph.outputs, interface.outputs)):
        shape, cell = compiled.shapes[k], storage.updates.get(k)
        outputs.append(Port(native_dtype(x), shape, slot, cell, kind=kind, source=source))
    preset = {slot: _laid_out(x.data, range(x.ndim)) for slot, x in interface.constants.items()}
    preset.update(
        zip(interface.inputs[len(inputs) :], map(_laid_out, build.arrays, compiled.orders))
    )
    del build.arrays  # or the data would be held in two layouts
    if clocks is not None:
        preset[interface.clocks] = clocks

    def explain(number: int, first: int, second: int) -> BaseException:
        site = interface.sites[number]
        if site.formatted:
            return site.error(failure(site.title, site.message.format(first, second), site.origin))
        error = site.error(site.message)
        error.add_note(failure(site.title, "raised this", site.origin))
        return error

    return Executable(
        runtime(lambda make: cache.fetched(cache.key("runtime"), make)),
        compiled.code,
        FrameLayout(interface.slots, interface.arena, interface.heap, interface.brief, preset),
        inputs,
        outputs,
        storage.single,
        lambda number, words: run_python(interface.calls[number], words),
        explain,
        from_python,
    )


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
