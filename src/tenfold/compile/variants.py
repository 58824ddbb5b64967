"""The variants of one function, each compiled at the first call that needs it.

The first is for the lengths and layouts of the first call. A length that then changes is left
symbolic in the next, and the last takes anything. A call goes to the oldest variant that fits it,
so a function that has given a result for some arguments gives the same bits for them ever after.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from tenfold import tuning
from tenfold.compile.binding import BoundCode, Storage
from tenfold.compile.build import Build, Instruments, Job, planned, rewritten
from tenfold.compile.debugging import Runner, debug_runner, monitor_runner, nan_guard_runner
from tenfold.compile.fingerprint import Fingerprint
from tenfold.compile.handles import Handles, is_opaque
from tenfold.compile.jax_backend import jax_calls
from tenfold.compile.mode import Mode
from tenfold.compile.profiling import Profile
from tenfold.compile.specialize import Form, general_forms, length_inputs
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Variable
from tenfold.graph.passes import collection_paused
from tenfold.native.locks import new_lock
from tenfold.native.structures import FREE_THREADED
from tenfold.plan.data import Contract, Plan


class Variant(NamedTuple):
    """One way to run the function.

    Attributes:
        run: Takes every input, converted already.
        inspect: Gives the graph and the plan that run.
        direct: Its code, if that can take a caller's arguments as they are.
    """

    forms: tuple[Form, ...]
    run: Callable[..., Any]
    inspect: Callable[[], tuple[Graph, Plan | None]]
    direct: BoundCode | None = None


class Variants:
    """Code may depend on the value of an input in `steady` that is a length."""

    def __init__(
        self,
        graph: Graph,
        contract: Contract,
        mode: Mode,
        storage: Storage,
        steady: Collection[Variable],
        profile: Profile | None,
    ) -> None:
        self._graph, self._contract, self._mode = graph, contract, mode
        self._selection = mode.selection
        self._storage, self._profile = storage, profile
        self._lengths = length_inputs(graph, steady)
        # An update is written in C order, so its variable is read so too.
        changing = {*contract.updates.values(), *contract.mutable}
        self._in_c_order = changing if mode.linker == "native" else range(len(graph.inputs))
        self._made: list[Variant] = []
        self._latest: Variant | None = None  # of the calls that came through `run`
        self._fingerprint: Fingerprint | None = None
        self._lock = new_lock()

    def run(self, values: list[Any], on_compile: Callable[[], None]) -> Any:
        """Call on values of the inputs' types."""
        seen = [
            Form(()) if is_opaque(x) else Form.of(value, x in self._lengths, k in self._in_c_order)
            for k, (x, value) in enumerate(zip(self._graph.inputs, values))
        ]
        with self._lock:
            variant = self._fitting(seen)
            if variant is None:
                variant = self._compile(self._next_forms(seen))
                self._made.append(variant)
                on_compile()
        self._latest = variant
        return variant.run(*values)

    def chained(self, fallback: Callable[..., Any], count: int | None = None) -> Callable[..., Any]:
        """A callable that offers its arguments to each variant in turn, and then to `fallback`.

        With `count` it takes that many inputs, even if some have cells.
        """
        for code in filter(None, [variant.direct for variant in reversed(self._made)]):
            fallback = code.build.handles.around(code.executable.builtin(fallback, count))
        return fallback

    def ahead_of(self, locked: Callable[..., Any], callers: list[Any]) -> Callable[..., Any]:
        """`locked`, but for calls that never let go of the GIL, and meet no other `callers`."""
        if FREE_THREADED:
            return locked
        codes = [variant.direct for variant in self._made]
        brief = takewhile(lambda code: code and code.build.compiled.interface.brief, codes)
        for code in filter(None, [*brief][::-1]):
            locked = code.executable.builtin(locked, callers=callers)
        return locked

    @collection_paused()
    def inspect(self) -> tuple[Graph, Plan | None]:
        """Of the latest call's variant. Before any call, of the one that takes any lengths."""
        ran = (v for v in self._made if v.direct and v.direct.executable.took_last_call)
        if latest := next(ran, self._latest):
            return latest.inspect()
        job = self._job(general_forms(self._graph))
        if self._mode.linker not in ("native", "debug"):
            return rewritten(job, Instruments()), None
        return planned(job, job.inquiry(), Handles(self._graph), Instruments())[:2]

    def _fitting(self, seen: list[Form]) -> Variant | None:
        for number, variant in enumerate(self._made):
            # The last one serves any layout, at the price of a copy.
            same_layout = all(a.fortran == b.fortran for a, b in zip(variant.forms, seen))
            is_last = number >= tuning.MOST_SPECIAL_VARIANTS
            if (same_layout or is_last) and all(map(Form.admits, variant.forms, seen)):
                return variant
        return None

    def _next_forms(self, seen: list[Form]) -> tuple[Form, ...]:
        if self._mode.linker == "jax":  # JAX needs every length
            return tuple(seen)
        if self._mode.linker != "native" or len(self._made) >= tuning.MOST_SPECIAL_VARIANTS:
            return general_forms(self._graph)
        return tuple(map(Form.widened, self._made[-1].forms, seen) if self._made else seen)

    def _job(self, forms: tuple[Form, ...]) -> Job:
        self._fingerprint = self._fingerprint or Fingerprint(self._graph)
        return Job(self._graph, self._fingerprint, forms, self._contract, self._selection)

    @collection_paused()
    def _compile(self, forms: tuple[Form, ...]) -> Variant:
        job, linker = self._job(forms), self._mode.linker
        if linker == "native":
            instruments = Instruments(clocked=True)
            build = Build(job, instruments if self._profile else None)
            clocks = self._profile and self._profile.track(build.inspect()[1], instruments.seconds)
            code = BoundCode(build, self._storage, clocks=clocks)
            direct = None if build.handles.cross_the_boundary else code
            return Variant(forms, code.run, build.inspect, direct)
        if linker == "debug":
            runner, build = debug_runner(job)
            return Variant(forms, partial(_deliver, runner, self._storage), build.inspect)
        graph = rewritten(job, Instruments())
        if linker == "jax":
            runner = jax_calls().Jitted(graph)
        elif linker == "nanguard":
            runner = nan_guard_runner(graph, self._mode)
        elif linker == "monitor":
            runner = monitor_runner(graph, self._mode)
        else:
            runner = partial(interpret, graph)
        return Variant(forms, partial(_deliver, runner, self._storage), lambda: (graph, None))


def _deliver(runner: Runner, storage: Storage, *values: Any) -> Any:
    """Run from Python, with the manners of native code."""
    outputs = [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in runner(values)]
    for position, cell in storage.updates.items():
        cell[0] = outputs[position]
    return outputs[0] if storage.single else outputs[: len(outputs) - len(storage.updates)]
