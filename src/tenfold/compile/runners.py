"""The modes that run from Python: the interpreter, JAX, and the two for debugging."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenfold.compile.debugging import debug_runner
from tenfold.compile.pipeline import Compilation
from tenfold.graph.interpreter import interpret
from tenfold.graph.nodes import Apply
from tenfold.graph.op import failure

Runner = Callable[[Sequence[Any]], list[Any]]


def python_runner(compilation: Compilation) -> Runner:
    mode = compilation.mode
    if mode.linker == "debug":
        return debug_runner(compilation)
    graph = compilation.rewritten()
    if mode.linker == "jax":
        from tenfold.compile.jax_backend import runner

        return runner(graph)
    if mode.linker != "nanguard":
        return lambda values: interpret(graph, values)
    tests = {
        "a NaN": getattr(mode, "nan_is_error", True) and np.isnan,
        "an infinity": getattr(mode, "inf_is_error", False) and np.isinf,
        "a value above 1e10": getattr(mode, "big_is_error", False) and (lambda x: abs(x) > 1e10),
    }

    def faults(value: Any) -> list[str]:
        inexact = isinstance(value, np.ndarray) and value.dtype.kind in "fc"
        return [what for what, test in tests.items() if inexact and test and test(value).any()]

    def watch(node: Apply, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        for what in (what for output in outputs for what in faults(output)):
            raise AssertionError(
                failure(getattr(node.op, "title", str(node.op)), f"gave {what}", node.origin)
            )

    def guarded(values: Sequence[Any]) -> list[Any]:
        for variable, value in zip(graph.inputs, values):
            for what in faults(value):
                raise AssertionError(f"the input {variable!r} holds {what}")
        return interpret(graph, values, watch)

    return guarded
