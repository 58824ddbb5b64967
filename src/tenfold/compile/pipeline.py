"""The path of a graph, from the user's form to machine code, and the way round it by the cache."""

from __future__ import annotations

import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tenfold.compile import cache, entries
from tenfold.compile.fingerprint import Fingerprint
from tenfold.compile.mode import Mode
from tenfold.compile.specialize import Form, checked, specialized
from tenfold.configuration import config
from tenfold.control.branch import Fail
from tenfold.data.questions import Inquiry
from tenfold.data.settling import settle
from tenfold.data.setup import split
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply
from tenfold.graph.passes import within_pass
from tenfold.ir.expand import standard_functions
from tenfold.ir.frame import Interface
from tenfold.lower.entry import ABILITIES, lower
from tenfold.native.emit import Module
from tenfold.native.jit import Code, assemble
from tenfold.native.target import host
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
    setup: Graph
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

    def inquiry(self) -> Inquiry:
        return Inquiry(self.fingerprint.data.variables, self.fingerprint.data.arrays)

    @within_pass()
    def rewritten(self, hiding: bool = False, watch: Watch | None = None) -> Graph:
        """The optimized graph. With `hiding`, further inputs stand for the data."""
        data = self.fingerprint.data
        with self.timed("specialize"):
            extra = data.variables if hiding else ()
            graph = specialized(checked(self.graph), self.forms, data.replacements(hiding), extra)
        with self.timed("rewrite"):
            return optimize(graph, self.mode.selection, settle if hiding else None, watch)

    @within_pass()
    def planned(
        self, watch: Watch | None = None, inquiry: Inquiry | None = None
    ) -> tuple[Graph, Plan, Graph]:
        inquiry, selection = inquiry or self.inquiry(), self.mode.selection
        with inquiry.answering():
            graph = self.rewritten(True, watch)
        with self.timed("plan"):
            main, setup = split(legalize(graph), inquiry)
            options = Options(ABILITIES, selection.enabled("fusion"), selection.enabled("inplace"))
            movable = frozenset(main.inputs[len(self.forms) :])
            return graph, make_plan(main, self.contract, options, movable), setup

    def compiled(
        self, plan: Plan, setup: Graph, reuse: bool = False, **instruments: Any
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
        fingerprint, selection = self.fingerprint, self.mode.selection
        name = None
        if fingerprint.digest and not selection.has_user_rules and not config.optimizer_verbose:
            rules = selection.key, [rule.name for rule in selection.rules]
            key = cache.key(fingerprint.digest, self.forms, self.contract, rules, config.floatX)
            found = entries.find(key, fingerprint)
            if isinstance(found, entries.Hit):
                return found.contents, found.inquiry.run(found.contents.setup)
            name = found
        inquiry = self.inquiry()
        graph, plan, setup = self.planned(inquiry=inquiry)
        arrays = inquiry.run(setup)
        compiled = self.compiled(plan, setup, reuse=name is None)
        if name:
            entries.keep(name, fingerprint, inquiry.transcript(), compiled, _quotes_an_error(graph))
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


def _quotes_an_error(graph: Graph) -> bool:
    """Whether a branch raises what its compile caught, in words that may be the user's."""
    inner = (g for node in graph.nodes for g in getattr(node.op, "graphs", ()))
    return any(type(x.op) is Fail for x in graph.checks) or any(map(_quotes_an_error, inner))
