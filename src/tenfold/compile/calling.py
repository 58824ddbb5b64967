"""Calls from Python into one build's code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from tenfold.compile.binding import Storage, bind
from tenfold.compile.build import Build
from tenfold.compile.handles import native_dtype


class NativeCall:
    """A build, bound.

    Attributes:
        run: Takes every input, as a value of its type and of lengths that the variant admits.
    """

    def __init__(self, build: Build, storage: Storage, clocks: np.ndarray | None = None) -> None:
        self.build = build
        stand_ins = build.handles.stand_in_cells(storage.updates)
        self.executable = bind(build, storage._replace(updates=stand_ins), clocks=clocks)
        self._dtypes = [np.dtype(native_dtype(x)) for x in build.job.graph.inputs]
        self._direct = self.executable.builtin(_unsuited, direct=True)
        updates = {k: (stand_ins[k], cell) for k, cell in storage.updates.items()}
        self.run = build.handles.around(self._run, storage.single, updates)

    def shortcut(self, fallback: Callable[..., Any]) -> Callable[..., Any]:
        """A callable that takes arguments which need no conversion, and leaves all others."""
        handles = self.build.handles
        if handles.cross_the_boundary:
            return fallback
        return handles.around(self.executable.builtin(fallback))

    def _run(self, *values: Any) -> Any:
        given = []
        for k, (value, form) in enumerate(zip(values, self.build.job.forms)):
            if self.build.compiled.written[k] and not self._is_expendable(k, values):
                value = value.copy("K")
            value = np.asarray(value, order="F" if form.fortran else "C")
            dtype = self._dtypes[k]  # C's `long` and `long long` are equal, but not to the boundary
            given.append(value if value.dtype.char == dtype.char else value.view(dtype))
        return self._direct(*given)

    def _is_expendable(self, k: int, values: Sequence[Any]) -> bool:
        if k not in self.build.job.contract.mutable or not values[k].flags.writeable:
            return False
        return not any(np.may_share_memory(values[k], x) for j, x in enumerate(values) if j != k)


def _unsuited(*values: Any) -> NoReturn:
    raise RuntimeError("converted arguments do not suit their code: a fault in Tenfold")
