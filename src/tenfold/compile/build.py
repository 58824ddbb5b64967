"""The one path from a user's graph to machine code, and the way round it by the cache.

Everything that runs native code, or says how it runs, reads a `Build`. A hit in the cache skips
every pass, so it has no plan. One is made if somebody asks, and must lower to the very same code.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tenfold.compile import cache, entries
from tenfold.compile.fingerprint import Fingerprint
from tenfold.compile.handles import Handles
from tenfold.compile.specialize import Form, checked, specialized
from tenfold.configuration import config
from tenfold.control.branch import Fail
from tenfold.data.questions import Inquiry
from tenfold.data.settling import settle
from tenfold.data.setup import split
from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import evaluate
from tenfold.graph.nodes import Variable
from tenfold.graph.op import Op
from tenfold.graph.passes import collection_paused, within_pass
from tenfold.graph.verify import verify
from tenfold.ir.expand import standard_functions
from tenfold.lower.entry import lower
from tenfold.lower.interface import Interface
from tenfold.lower.registry import REGISTRY
from tenfold.native.emit import Module
from tenfold.native.executable import Port
from tenfold.native.jit import Code, assemble
from tenfold.native.target import host
from tenfold.plan.data import Contract, Plan, Step
from tenfold.plan.legalize import legalize
from tenfold.plan.planner import Options, make_plan
from tenfold.rewrite import Selection, optimize
from tenfold.rewrite.driver import Watch


class Job(NamedTuple):
    """One variant of one function: all that its compile reads, but for settings and the CPU."""

    graph: Graph
    fingerprint: Fingerprint
    forms: tuple[Form, ...]
    contract: Contract
    selection: Selection

    def inquiry(self) -> Inquiry:
        return Inquiry(self.fingerprint.data.variables, self.fingerprint.data.arrays)


@dataclass
class Instruments:
    """How a build is watched.

    Attributes:
        watch: Told of each rewrite. The graph is then verified after each pass, too.
        observer: Gives an op for each step, which the code calls with what that step wrote.
        clocked: Whether the code adds up the time of each step.
        seconds: The time that each pass took.
    """

    watch: Watch | None = None
    observer: Callable[[int, Step], Op] | None = None
    clocked: bool = False
    seconds: dict[str, float] = field(default_factory=dict)
    _began: float = field(default_factory=time.perf_counter)

    def passed(self, stage: str, graph: Graph | None = None) -> None:
        """Note that a pass has ended, and what it gave."""
        ended = time.perf_counter()
        self.seconds[stage], self._began = ended - self._began, ended
        if self.watch and graph:
            verify(graph)


class Planned(NamedTuple):
    """The rewritten graph, and its plan, whose last inputs are the outputs of `setup`."""

    graph: Graph
    plan: Plan
    setup: Graph


class Compiled(NamedTuple):
    """All that binding needs, and what the cache holds. It names no data and no user's line.

    Attributes:
        digest: That of all from which LLVM made `code`.
        orders: For each array from `setup`, the order of its axes in memory.
        inputs, outputs: Those of the user's graph, as yet with no cells.
    """

    code: Code
    digest: str
    interface: Interface
    setup: Graph
    orders: list[list[int]]
    inputs: list[Port]
    outputs: list[Port]


@within_pass()
def rewritten(job: Job, instruments: Instruments, hiding: bool = False) -> Graph:
    """The optimized graph. With `hiding`, further inputs stand for the data."""
    data = job.fingerprint.data
    extra = data.variables if hiding else ()
    graph = specialized(checked(job.graph), job.forms, data.replacements(hiding), extra)
    instruments.passed("specialize", graph)
    graph = optimize(graph, job.selection, settle if hiding else None, instruments.watch)
    instruments.passed("rewrite", graph)
    return graph


@within_pass()
def planned(job: Job, inquiry: Inquiry, handles: Handles, instruments: Instruments) -> Planned:
    with inquiry.answering():
        graph = rewritten(job, instruments, hiding=True)
    tensors = graph if job.fingerprint.digest else handles.hide(graph)
    rest, setup = split(legalize(tensors, REGISTRY), inquiry)
    instruments.passed("legalize", rest)
    options = Options(REGISTRY, job.selection.enabled("fusion"), job.selection.enabled("inplace"))
    data = dict(zip(rest.inputs[len(job.forms) :], setup.outputs))
    plan = make_plan(rest, job.contract, options, data)
    plan.findings = inquiry.findings
    instruments.passed("plan", plan.graph)
    return Planned(graph, plan, setup)


class Build:
    """The code for a job. With `instruments` every pass runs, whatever the cache holds.

    Attributes:
        arrays: What the set-up program gave, until binding takes them.
        handles: The values that are no tensors.
    """

    @collection_paused()
    def __init__(self, job: Job, instruments: Instruments | None = None) -> None:
        job = job._replace(selection=job.selection.closed())
        self.job, self.handles = job, Handles(job.graph)
        self._floatX, self._vector_bits = config.floatX, host().vector_bits
        self._planned: Planned | None = None
        found = None if instruments else self._looked_up()
        if isinstance(found, entries.Hit):
            self.compiled: Compiled = found.contents
            self.arrays: list[Any] = found.inquiry.run(self.compiled.setup)
        else:
            self._compile(found, instruments)

    def _looked_up(self) -> entries.Hit | str | None:
        """The entry, or else the name for one. None if the passes have to run every time."""
        job, digest = self.job, self.job.fingerprint.digest
        # Nothing can tell what a user's rule does, or what it reads.
        if digest is None or config.optimizer_verbose or job.selection.extra:
            return None
        rules = job.selection.key, [rule.name for rule in job.selection.rules]
        key = cache.key(digest, job.forms, job.contract, rules, self._floatX)
        return entries.find(key, job.fingerprint)

    def _compile(self, name: str | None, given: Instruments | None) -> None:
        job, inquiry, instruments = self.job, self.job.inquiry(), given or Instruments()
        graph, plan, setup = self._planned = planned(job, inquiry, self.handles, instruments)
        self.arrays = inquiry.run(setup)
        module, digest, interface = self._lowered(plan, instruments)
        instruments.passed("lower")
        # Where the passes can never be spared, LLVM's part can, under its own input.
        emit = lambda: assemble(module)
        code = emit() if name or given else cache.fetched(cache.key("code", digest), emit)
        instruments.passed("emit")
        orders = [_axes_by_stride(plan, x) for x in plan.graph.inputs[len(job.forms) :]]
        ports = _ports(job, plan, interface)
        self.compiled = Compiled(code, digest, interface, setup, orders, *ports)
        if name:
            entries.keep(name, job.fingerprint, inquiry.transcript(), self.compiled, _quotes(graph))

    @within_pass()
    def _lowered(self, plan: Plan, instruments: Instruments) -> tuple[Module, str, Interface]:
        entry, interface = lower(plan, self._vector_bits, instruments.clocked, instruments.observer)
        module = Module([entry], standard_functions(self._vector_bits))
        # Over inputs of their own, so that storing these nodes does not store the graph.
        interface.calls = [n.op.remake(n, [x.clone() for x in n.inputs]) for n in interface.calls]
        return (
            module,
            hashlib.sha256(f"{module.quick} {module.text}".encode()).hexdigest(),
            interface,
        )

    @collection_paused()
    def inspect(self) -> tuple[Graph, Plan]:
        """The rewritten graph and the plan of this very code."""
        if self._planned is None:
            job = self.job
            with config.change_flags(floatX=self._floatX):
                again = planned(job, job.inquiry(), self.handles, Instruments())
                if self._lowered(again.plan, Instruments())[1] != self.compiled.digest:
                    raise RuntimeError("the compiler has changed since this function was compiled")
            self._planned = again
        return self._planned.graph, self._planned.plan


def _axes_by_stride(plan: Plan, data: Variable) -> list[int]:
    strides = [evaluate(n, lambda _: 1 << 20) for n in plan.layouts[data].strides]  # any rows do
    return sorted(range(data.ndim), key=strides.__getitem__, reverse=True)


def _ports(job: Job, plan: Plan, interface: Interface) -> tuple[list[Port], list[Port]]:
    written = {plan.homes[x] for step in plan.steps for x in step.writes}
    inputs = [
        Port(x.dtype, x.type.shape, slot, None, form.fortran, plan.homes[x] in written, form.value)
        for x, form, slot in zip(plan.graph.inputs, job.forms, interface.inputs)
    ]
    outputs = [
        Port(x.dtype, x.type.shape, result.slot, kind=result.kind, source=result.source)
        for x, result in zip(plan.graph.outputs, interface.outputs)
    ]
    return inputs, outputs


def _quotes(graph: Graph) -> bool:
    """Whether a branch raises what its compile caught, in words that may be the user's."""
    inner = (g for node in graph.nodes for g in getattr(node.op, "graphs", ()))
    return any(type(node.op) is Fail for node in graph.nodes) or any(map(_quotes, inner))
