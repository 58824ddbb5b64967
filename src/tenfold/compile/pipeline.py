"""The path of a graph, from the user's form to machine code, and the way round it by the cache."""

from __future__ import annotations

import io
import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tenfold.compile import cache
from tenfold.compile.fingerprint import Fingerprint
from tenfold.compile.mode import Mode
from tenfold.compile.setup import Constants, SetUp
from tenfold.compile.specialize import Form, checked, specialized
from tenfold.configuration import config
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.origin import NOWHERE, Origin
from tenfold.graph.passes import within_pass
from tenfold.ir.expand import standard_functions
from tenfold.ir.frame import Interface
from tenfold.lower.entry import ABILITIES, lower
from tenfold.native.emit import Module
from tenfold.native.jit import Code, assemble
from tenfold.native.target import host
from tenfold.ops.views import filled
from tenfold.plan.data import Contract, Plan
from tenfold.plan.legalize import legalize
from tenfold.plan.planner import Options, make_plan
from tenfold.rewrite import optimize
from tenfold.rewrite.driver import Watch


class Compiled(NamedTuple):
    """All that binding needs, and what the cache holds. It names no data and no user's line.

    Attributes:
        orders: For each array from `setup`, the order of its axes in memory.
        written: The inputs that the code overwrites.
        shapes: The static lengths of each output.
    """

    code: Code
    interface: Interface
    setup: SetUp
    orders: list[list[int]]
    written: list[bool]
    shapes: list[tuple[int | None, ...]]


@dataclass
class Compilation:
    """One variant of one function on its way through the passes."""

    graph: Graph
    fingerprint: Fingerprint
    forms: Sequence[Form]
    contract: Contract
    mode: Mode
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - began

    @within_pass()
    def rewritten(self, constants: Constants | None = None, watch: Watch | None = None) -> Graph:
        """The optimized graph. Given `constants`, their variables stand for the data."""
        changes: dict[Variable, Variable] = {
            x: filled(x.lengths, x.data.flat[0].item(), x.dtype) for x in self.fingerprint.uniform
        }
        if constants:
            changes.update(
                {x: constants.variables[k] for x, k in self.fingerprint.stand_ins.items()}
            )
        with self.timed("specialize"):
            graph = specialized(
                checked(self.graph), self.forms, changes, constants.variables if constants else ()
            )
        with self.timed("rewrite"):
            return optimize(
                graph, self.mode.selection, constants.settle if constants else None, watch
            )

    @within_pass()
    def planned(self, watch: Watch | None = None) -> tuple[Graph, Plan, SetUp]:
        constants, selection = Constants(self.fingerprint.data), self.mode.selection
        graph = self.rewritten(constants, watch)
        with self.timed("plan"):
            main, movable, setup = constants.split(legalize(graph))
            options = Options(ABILITIES, selection.enabled("fusion"), selection.enabled("inplace"))
            return graph, make_plan(main, self.contract, options, frozenset(movable)), setup

    def compiled(
        self, plan: Plan, setup: SetUp, reuse: bool = False, **instruments: Any
    ) -> Compiled:
        """Machine code for a plan. With `reuse`, LLVM's part is cached under its own input."""
        with self.timed("lower"):
            entry, interface = lower(plan, host().vector_bits, **instruments)
            module = Module([entry], standard_functions(host().vector_bits))
        with self.timed("emit"):
            code = cached_code(module.text, lambda: assemble(module)) if reuse else assemble(module)
        arguments, extra = (
            plan.graph.inputs[: len(self.forms)],
            plan.graph.inputs[len(self.forms) :],
        )
        strides: list[Any] = [plan.layouts[x].strides for x in extra]  # static, as data are
        orders = [sorted(range(len(own)), key=own.__getitem__, reverse=True) for own in strides]
        targets = {plan.homes[x] for step in plan.steps for x in step.writes}
        written = [plan.homes[x] in targets for x in arguments]
        interface.calls = [_detached(node) for node in interface.calls]
        return Compiled(
            code, interface, setup, orders, written, [x.type.shape for x in plan.graph.outputs]
        )

    def fetch(self) -> tuple[Compiled, list[Any]]:
        """The code and its set-up arrays, from the cache if it has them."""
        digest, data, selection = (
            self.fingerprint.digest,
            self.fingerprint.data,
            self.mode.selection,
        )
        name = None
        if digest and not selection.has_user_rules and not config.optimizer_verbose:
            name = cache.key(digest, self.forms, self.contract, selection.key, config.floatX)
            if (stored := cache.load(name)) is not None:
                compiled: Compiled = _Reader(stored, self.fingerprint.origins).load()
                if (arrays := compiled.setup.run(data)) is not None:
                    return compiled, arrays
        _, plan, setup = self.planned()
        arrays = setup.run(data)
        assert arrays is not None
        compiled = self.compiled(plan, setup, reuse=name is None)
        if name:
            cache.store(name, _written(compiled, self.fingerprint.origins))
        return compiled, arrays


def cached_code(identity: str, make: Any) -> Code:
    name = cache.key("code", identity)
    stored = cache.load(name)
    code: Code = make() if stored is None else pickle.loads(stored)
    if stored is None:
        cache.store(name, pickle.dumps(code))
    return code


def _detached(node: Apply) -> Apply:
    """The node over inputs of its own, so that keeping it does not keep the graph."""
    copy: Apply = node.op.remake(node, [x.clone() for x in node.inputs])
    return copy


def _written(compiled: Compiled, origins: Sequence[Origin]) -> bytes:
    """The pickle, in which a line is the number of one of the user's nodes."""
    numbers = {origin: k for k, origin in enumerate(origins)}

    class Writer(pickle.Pickler):
        def persistent_id(self, obj: Any) -> int | None:
            return numbers.get(obj, -1) if type(obj) is Origin else None

    stream = io.BytesIO()
    Writer(stream).dump(compiled)
    return stream.getvalue()


class _Reader(pickle.Unpickler):
    def __init__(self, stored: bytes, origins: Sequence[Origin]) -> None:
        super().__init__(io.BytesIO(stored))
        self.origins = origins

    def persistent_load(self, number: int) -> Origin:
        return self.origins[number] if number >= 0 else NOWHERE
