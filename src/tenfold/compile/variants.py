"""The variants of one function, each compiled at the first call that needs it.

The first is for the lengths and layouts of the first call. A length that then changes is left
symbolic in the next, and after four comes one that takes anything.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tenfold.compile.binding import bind
from tenfold.compile.fingerprint import Fingerprint
from tenfold.compile.mode import Mode
from tenfold.compile.pipeline import Compilation
from tenfold.compile.profiling import Profile
from tenfold.compile.runners import python_runner
from tenfold.compile.specialize import Form, general_forms, length_inputs
from tenfold.control.interpreted import holds_only_tensors
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.graph.passes import collection_paused
from tenfold.graph.types import TensorType
from tenfold.native.locks import new_lock
from tenfold.plan.data import Contract, Plan

MOST_SPECIAL_VARIANTS = 4


class Variant(NamedTuple):
    """`run` takes every input, converted already. `written` are those that it overwrites."""

    forms: tuple[Form, ...]
    run: Callable[..., Any]
    written: Sequence[bool]


class Variants:
    """Args:
    cells: Where each input is stored, or None for an argument.
    update_cells: Where each output that is an update goes.
    steady: The inputs that rarely change, on whose values code may depend if they are lengths.
    """

    def __init__(
        self,
        graph: Graph,
        contract: Contract,
        mode: Mode,
        cells: Sequence[list[Any] | None],
        update_cells: Mapping[int, list[Any]],
        steady: Collection[Variable],
        single: bool,
        profile: Profile | None = None,
    ) -> None:
        self.graph, self.contract, self.mode, self.single = graph, contract, mode, single
        self.cells, self.update_cells, self.profile = cells, update_cells, profile
        self.made: list[Variant] = []
        self._lengths = length_inputs(graph, steady)
        self._lock = new_lock()

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.graph)

    @cached_property
    def native(self) -> bool:
        """Native code holds only tensors, so a graph with other values is interpreted."""
        plain = self.fingerprint.digest is not None
        return self.mode.linker == "native" and (plain or holds_only_tensors(self.graph))

    def compilation(self, forms: Sequence[Form]) -> Compilation:
        return Compilation(self.graph, self.fingerprint, forms, self.contract, self.mode)

    def inspect(self) -> tuple[Graph, Plan | None]:
        compilation = self.compilation(
            self.made[-1].forms if self.made else general_forms(self.graph)
        )
        with collection_paused():
            return compilation.planned()[:2] if self.native else (compilation.rewritten(), None)

    def run(self, values: list[Any], on_compile: Callable[[Any], None]) -> Any:
        """Call on values of the inputs' types. `on_compile` is given each new executable."""
        inputs = self.graph.inputs
        seen = [
            Form.of(value, x in self._lengths) if isinstance(x.type, TensorType) else Form(())
            for x, value in zip(inputs, values)
        ]
        with self._lock:
            variant = self._choose(seen)
            if variant is None:
                with collection_paused():
                    variant = self._compile(self._next_forms(seen), on_compile)
                self.made.append(variant)
        if self.native:
            for k, form in enumerate(variant.forms):
                value = values[k]
                if variant.written[k] and not self._expendable(k, values):
                    value = value.copy("K")
                value = np.asarray(value, order="F" if form.fortran else "C")
                values[k] = (
                    value.view(inputs[k].dtype)
                    if value.dtype.char != np.dtype(inputs[k].dtype).char
                    else value
                )
        return variant.run(*values)

    def _expendable(self, k: int, values: Sequence[Any]) -> bool:
        others = (value for position, value in enumerate(values) if position != k)
        alone = not any(np.may_share_memory(values[k], other) for other in others)
        return k in self.contract.mutable and values[k].flags.writeable and alone

    def _choose(self, seen: Sequence[Form]) -> Variant | None:
        copying = None  # a variant for another layout serves, at the price of a copy
        for variant in self.made:
            if all(map(Form.admits, variant.forms, seen)):
                if all(a.fortran == b.fortran for a, b in zip(variant.forms, seen)):
                    return variant
                copying = variant
        return copying if len(self.made) >= MOST_SPECIAL_VARIANTS or not self.native else None

    def _next_forms(self, seen: Sequence[Form]) -> tuple[Form, ...]:
        if self.mode.linker == "jax":  # JAX needs every length
            return tuple(form._replace(fortran=False) for form in seen)
        if len(self.made) >= MOST_SPECIAL_VARIANTS or not self.native:
            return general_forms(self.graph)
        forms = map(Form.widened, self.made[-1].forms, seen) if self.made else seen
        # An update is written in C order, so its variable is read so too.
        changing = {*self.contract.updates.values(), *self.contract.mutable}
        return tuple(
            form._replace(fortran=False) if k in changing else form for k, form in enumerate(forms)
        )

    def _compile(self, forms: tuple[Form, ...], on_compile: Callable[[Any], None]) -> Variant:
        compilation = self.compilation(forms)
        if not self.native:
            return Variant(forms, self._delivering(python_runner(compilation)), ())
        clocks = None
        if self.profile is None:
            compiled, arrays = compilation.fetch()
        else:
            _, plan, setup = compilation.planned()
            compiled, arrays = (
                compilation.compiled(plan, setup, clocked=True),
                compilation.inquiry().run(setup),
            )
            clocks = self.profile.track(plan, compilation.seconds)
        executable = bind(
            compilation, compiled, arrays, self.cells, self.update_cells, self.single, clocks=clocks
        )
        on_compile(executable)
        return Variant(forms, executable.builtin(_unsuited, direct=True), compiled.written)

    def _delivering(self, runner: Callable[[Sequence[Any]], list[Any]]) -> Callable[..., Any]:
        """A runner in Python, with the manners of native code."""
        update_cells, single = self.update_cells, self.single

        def run(*values: Any) -> Any:
            outputs = [
                np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in runner(values)
            ]
            for position, cell in update_cells.items():
                cell[0] = outputs[position]
            return outputs[0] if single else outputs[: len(outputs) - len(update_cells)]

        return run


def _unsuited(*values: Any) -> None:
    raise RuntimeError(
        "converted arguments do not suit the code compiled for them: a fault in Tenfold"
    )
