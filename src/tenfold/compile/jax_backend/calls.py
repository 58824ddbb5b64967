"""The two ways into a traced graph: a plain function, and a jitted one that raises errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from tenfold.compile.jax_backend import (  # noqa: F401
    arrays,
    control,
    draws,
    linalg,
    ordering,
    pointwise,
    sparse,
    special,
)
from tenfold.compile.jax_backend.tracing import (
    Failure,
    Trace,
    UnknownLength,
    as_jax,
    is_integer_scalar,
)
from tenfold.graph.frozen import Graph
from tenfold.graph.generator import random_generator_type
from tenfold.graph.nodes import Variable
from tenfold.graph.traversal import ancestors


def plain(graph: Graph) -> Callable[..., list[Any]]:
    def function(*arguments: Any) -> list[Any]:
        values = [_argument(x, value) for x, value in zip(graph.inputs, arguments, strict=True)]
        results = Trace([], exported=True).run(graph, values)
        return [as_jax(result, y.dtype) for y, result in zip(graph.outputs, results)]

    return function


def _argument(variable: Variable, value: Any) -> Any:
    if is_integer_scalar(variable) and isinstance(value, int | np.integer | np.ndarray):
        return variable.type.filter(value)  # known now, so it may serve as a length
    if variable.type == random_generator_type:
        value = draws.as_state(value)
    array = as_jax(value, variable.dtype)
    stated = variable.type.shape
    if array.ndim != len(stated) or any(a not in (None, b) for a, b in zip(stated, array.shape)):
        raise TypeError(f"{variable!r} is {variable.type}, but its value has shape {array.shape}")
    return array


class Jitted:
    """Runs a graph on NumPy arrays, in 64-bit mode and with its checks.

    It is jitted once for each value of the integer inputs that turn out to decide lengths.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._static: list[int] = []
        self._failures: list[Failure] = []
        self._jitted = jax.jit(self._traced, static_argnums=0)

    def _traced(self, known: tuple[tuple[int, int], ...], arguments: list[Any]) -> Any:
        for position, value in known:
            arguments[position] = np.asarray(value, self._graph.inputs[position].dtype)
        trace = Trace(self._failures)
        results = trace.run(self._graph, arguments)
        return [as_jax(r, y.dtype) for y, r in zip(self._graph.outputs, results)], trace.status

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        while True:
            known = tuple((position, int(arguments[position])) for position in self._static)
            try:
                with jax.enable_x64(True):
                    results, status = self._jitted(known, list(arguments))
                    if status:
                        kind, message = self._failures[int(status) - 1]
                        raise kind(message)
                    return [np.array(result) for result in results]
            except UnknownLength as error:
                if not self._widen(error.suspects):
                    raise

    def _widen(self, suspects: Sequence[Variable]) -> bool:
        """Treat the integer inputs behind `suspects` as static, unless they already are."""
        behind = set(ancestors(suspects))
        more = [
            position
            for position, x in enumerate(self._graph.inputs)
            if is_integer_scalar(x) and x in behind and position not in self._static
        ]
        self._static = self._static + more
        return bool(more)
