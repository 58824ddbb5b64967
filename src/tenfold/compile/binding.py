"""Compiled code joined to one function's data and storage."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.compile.callbacks import run_python
from tenfold.compile.pipeline import Compilation, Compiled, cached_code
from tenfold.compile.setup import laid_out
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
