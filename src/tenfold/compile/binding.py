"""Compiled code joined to one function's data and storage."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.compile.callbacks import run_python
from tenfold.compile.pipeline import Compilation, Compiled, cached_code
from tenfold.graph.op import failure
from tenfold.native.executable import Executable, Layout, Port
from tenfold.native.runtime import runtime


def bind(
    compilation: Compilation,
    compiled: Compiled,
    arrays: Sequence[Any],
    cells: Sequence[list[Any] | None],
    update_cells: Mapping[int, list[Any]],
    single: bool,
    from_python: bool = True,
    clocks: Any = None,
) -> Executable:
    """`cells` has one entry for each input, None for an argument; `update_cells` is by output."""
    graph, interface = compilation.graph, compiled.interface
    inputs = [
        Port(
            x.dtype,
            form.shape[:: -1 if form.fortran else 1],
            slot,
            cell,
            form.fortran,
            written,
            form.value,
        )
        for x, form, slot, cell, written in zip(
            graph.inputs, compilation.forms, interface.inputs, cells, compiled.written
        )
    ]
    outputs = [
        Port(
            x.dtype, shape, result.slot, update_cells.get(k), kind=result.kind, source=result.source
        )
        for k, (x, shape, result) in enumerate(
            zip(graph.outputs, compiled.shapes, interface.outputs)
        )
    ]
    preset = {slot: laid_out(x.data, range(x.ndim)) for slot, x in interface.constants.items()}
    preset.update(zip(interface.inputs[len(inputs) :], map(laid_out, arrays, compiled.orders)))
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
        runtime(lambda make: cached_code("runtime", make)),
        compiled.code,
        Layout(interface.slots, interface.arena, interface.heap, interface.brief, preset),
        inputs,
        outputs,
        single,
        lambda number, words: run_python(interface.calls[number], words),
        explain,
        from_python,
    )


def laid_out(array: Any, order: Sequence[int]) -> np.ndarray[Any, Any]:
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
