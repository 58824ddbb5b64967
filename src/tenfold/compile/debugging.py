"""How the modes for finding faults run. All interpret the whole graph, on every call.

`DebugMode` compares every rewrite, and every step of a real plan, with the interpreter.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenfold.compile.binding import BoundCode, Storage
from tenfold.compile.build import Build, Instruments, Job
from tenfold.compile.mode import Mode
from tenfold.editing.function_graph import FunctionGraph
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Op, failure
from tenfold.graph.traversal import graph_inputs
from tenfold.plan.data import Contract, Step

Runner = Callable[[Sequence[Any]], list[Any]]


def agree(found: Any, expected: Any, improves: bool = False) -> bool:
    """Whether two arrays are equal but for rounding. A rule that `improves` may mend overflow."""
    if found.shape != expected.shape or found.dtype != expected.dtype:
        return False
    if expected.dtype.kind not in "fc":
        return bool((found == expected).all())
    finite, tolerance = np.isfinite(expected), np.finfo(expected.dtype).eps ** 0.4
    scale = max(np.abs(expected[finite]).max(initial=0), 1e-3)
    close = np.isclose(found, expected, tolerance, tolerance * scale, equal_nan=True)
    return bool((close | ~finite).all() if improves else close.all())


class _Observer(Op):
    """Native code calls this after a step, with what the step wrote."""

    def __init__(self, number: int, step: Step, expected: dict[Variable, Any]) -> None:
        self.number, self.step, self.expected = number, step, expected

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        for variable, found in zip(self.step.writes, inputs):
            if not agree(found, self.expected[variable]):
                raise AssertionError(
                    f"step {self.number}, a {self.step.kind}, differs from the reference in "
                    f"{variable.op} (at {variable.node.origin}): "
                    f"{found} for {self.expected[variable]}"
                )
        return []


def debug_runner(job: Job) -> tuple[Runner, Build]:
    firings: list[tuple[str, Apply, Sequence[Variable]]] = []
    expected: dict[Variable, Any] = {}
    instruments = Instruments(
        lambda *firing: firings.append(firing), lambda k, step: _Observer(k, step, expected)
    )
    build = Build(job._replace(contract=Contract()), instruments)
    (graph, plan), arrays = build.inspect(), build.arrays
    code = BoundCode(build, Storage())

    def expect(*values: Any) -> list[Any]:
        note = lambda node, _, outputs: expected.update(zip(node.outputs, outputs))
        return interpret(plan.graph, [*values, *arrays], note)

    def run(values: Sequence[Any]) -> list[Any]:
        for firing in firings:
            _check_rewrite(*firing, graph.inputs, [*values, *job.fingerprint.data.arrays])
        build.handles.around(expect)(*values)
        return list(code.run(*values))

    return run, build


def _check_rewrite(
    rule: str,
    node: Apply,
    results: Sequence[Variable],
    inputs: Sequence[Variable],
    values: Sequence[Any],
) -> None:
    both = [*node.outputs, *results]
    if any(x not in inputs and not isinstance(x, Constant) for x in graph_inputs(both)):
        return  # within a loop or a branch, which is compared as a whole
    computed = interpret(Graph(inputs, both), values)
    for before, after in zip(computed, computed[len(results) :]):
        if isinstance(before, np.ndarray) and not agree(after, before, improves=True):
            raise AssertionError(
                f"the rewrite rule {rule} changes the value of {node.op} (at {node.origin}): "
                f"{before} becomes {after}"
            )


def monitor_runner(graph: Graph, mode: Mode) -> Runner:
    fgraph = FunctionGraph(graph.inputs, graph.outputs, clone=False)
    positions = {node: k for k, node in enumerate(graph.nodes)}

    def tell(hook: str, node: Apply, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        if node in positions and (function := getattr(mode, hook, None)):
            cells = SimpleNamespace(inputs=[[x] for x in inputs], outputs=[[y] for y in outputs])
            function(fgraph, positions[node], node, cells)

    after, ahead = partial(tell, "post_func"), partial(tell, "pre_func")
    return lambda values: interpret(graph, values, after, ahead)


def nan_guard_runner(graph: Graph, mode: Mode) -> Runner:
    tests = {
        "a NaN": getattr(mode, "nan_is_error", True) and np.isnan,
        "an infinity": getattr(mode, "inf_is_error", False) and np.isinf,
        "a value above 1e10": getattr(mode, "big_is_error", False) and (lambda x: abs(x) > 1e10),
    }

    def fault(value: Any) -> str | None:
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "fc":
            return None
        return next((what for what, test in tests.items() if test and test(value).any()), None)

    def watch(node: Apply, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        if what := next(filter(None, map(fault, outputs)), None):
            title = getattr(node.op, "title", str(node.op))
            raise AssertionError(failure(title, f"gave {what}", node.origin))

    def run(values: Sequence[Any]) -> list[Any]:
        for variable, value in zip(graph.inputs, values):
            if what := fault(value):
                raise AssertionError(f"the input {variable!r} holds {what}")
        return interpret(graph, values, watch)

    return run
