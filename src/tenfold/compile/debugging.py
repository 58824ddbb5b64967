"""`DebugMode`: every rewrite and every step of the real plan, compared with the interpreter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.compile.binding import bind
from tenfold.compile.pipeline import Compilation
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Op
from tenfold.graph.traversal import graph_inputs
from tenfold.plan.data import Contract, Step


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


def debug_runner(compilation: Compilation) -> Callable[[Sequence[Any]], list[Any]]:
    firings: list[tuple[str, Apply, Sequence[Variable]]] = []
    compilation = replace(compilation, contract=Contract())
    graph, plan, setup = compilation.planned(lambda *firing: firings.append(firing))
    data, expected = compilation.fingerprint.data.arrays, {}  # type: ignore[var-annotated]

    def run(values: Sequence[Any]) -> list[Any]:
        for firing in firings:
            _check_rewrite(*firing, graph.inputs, [*values, *data])
        expected.clear()
        interpret(
            plan.graph,
            [*values, *arrays],
            lambda node, _, outputs: expected.update(zip(node.outputs, outputs)),
        )
        results: list[Any] = call(
            *(np.array(value, value.dtype.name, order="C") for value in values)
        )
        return results

    arrays = compilation.inquiry().run(setup)
    compiled = compilation.compiled(
        plan, setup, observer=lambda k, step: _Observer(k, step, expected)
    )
    call = bind(compilation, compiled, arrays, [None] * len(compilation.forms), {}, False).builtin(
        run
    )
    return run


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
        if not agree(after, before, improves=True):
            raise AssertionError(
                f"the rewrite rule {rule} changes the value of {node.op} (at {node.origin}): "
                f"{before} becomes {after}"
            )
