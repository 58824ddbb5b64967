"""A function of one vector behind a C pointer, for samplers. Only its Python steps take the GIL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from tenfold.compile.binding import BoundCode, Storage
from tenfold.compile.build import Build, Job
from tenfold.compile.fingerprint import Fingerprint
from tenfold.compile.mode import FAST_RUN
from tenfold.compile.specialize import general_forms
from tenfold.data.rulers import is_open, shape_of
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Variable
from tenfold.native.executable import Executable
from tenfold.plan.data import Contract
from tenfold.rewrite import Selection


class CFunction(NamedTuple):
    """Call `address` with `data` as its last argument, while this object lives."""

    address: int
    data: int
    code: BoundCode
    executable: Executable

    def last_error(self) -> BaseException | None:
        return self.executable.last_error()

    @property
    def wakes_blas(self) -> bool:
        """Whether it makes long calls to BLAS or LAPACK that a team cannot share."""
        return self.code.build.compiled.interface.wakes_blas

    @property
    def enters_python(self) -> bool:
        return bool(self.code.build.compiled.interface.calls)

    @property
    def may_call_blas(self) -> bool:
        symbols = self.code.build.compiled.code.symbols
        return self.enters_python or any(name.startswith(("blas.", "lapack.")) for name in symbols)

    @contextmanager
    def on_threads(self, count: int) -> Iterator[CFunction]:
        """The same function with a team of `count` threads, its caller's among them.

        A team divides large products itself, so hold BLAS to one thread meanwhile.
        """
        if count == 1 or self.code.build.compiled.interface.brief:
            yield self
            return
        with self.executable.runtime.team(count) as team:
            twin = self.executable.with_team(team)
            yield self._replace(data=twin.table.ctypes.data, executable=twin)


def c_function(
    x: Variable,
    outputs: Sequence[Variable],
    expand: bool = False,
    selection: Selection | None = None,
    data: Mapping[Variable, np.ndarray] | None = None,
    live: Mapping[Variable, np.ndarray] | None = None,
) -> CFunction:
    """`int f(size_t n, const double *x, double *gradient, double *value, const void *data)`.

    It returns 0; or a positive status if a check failed or an output is not finite; or a negative
    one if Python raised or memory ran out. With `expand` it is `int f(size_t n, size_t m,
    const double *x, double *out, const void *data)`, whose one output may hold anything.
    Any number of threads may call it, and it uses no others but through `on_threads`.
    `data` has the arrays for rulers and ruled inputs, which the code then does not depend on.
    `live` has arrays in C order for other inputs. Each call reads what they hold at the time.
    """
    for variable in (x, *outputs):
        is_known = all(type(n) is int or is_open(n) for n in variable.lengths)
        if variable.dtype != "float64" or not is_known:
            raise TypeError(f"a C function needs float64 of static shape, not {variable.type}")
    data, live = data or {}, live or {}
    for variable, array in {**data, **live}.items():
        if (array.dtype, array.shape) != (variable.dtype, shape_of(variable, data)):
            raise ValueError(f"data of the shape {array.shape} do not suit {variable.lengths}")
    graph = Graph([x, *live, *data], outputs)
    contract = Contract(given=frozenset(range(len(outputs))), divides_blas=True)
    selection = selection or FAST_RUN.selection.configured()
    fingerprint = Fingerprint(graph, list(data.values()))
    job = Job(graph, fingerprint, general_forms(graph)[: 1 + len(live)], contract, selection)
    storage = Storage(places=dict(enumerate(live.values(), 1)))
    code = BoundCode(Build(job), storage, from_python=False)
    address = code.executable.runtime.library["expand" if expand else "evaluate"]
    return CFunction(address, code.executable.table.ctypes.data, code, code.executable)
