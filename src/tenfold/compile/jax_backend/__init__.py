"""Running a graph on JAX, or exporting it as a plain JAX function. JAX is imported at first use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tenfold.compile.definition import define
from tenfold.compile.mode import FAST_RUN
from tenfold.control.lazy import deferred_graph
from tenfold.graph.nodes import Variable
from tenfold.rewrite import optimize

__all__ = ["to_jax"]


def to_jax(inputs: Sequence[Variable], outputs: Any) -> Callable[..., Any]:
    """`outputs`, a variable or a list, as a plain JAX function of `inputs`.

    It works under `jax.jit`, `jax.vmap` and `jax.grad`, at the precision that JAX is set to.
    Shared variables keep the values that they have now. Lengths are checked when it is traced,
    but values never are: assertions pass, and an index out of range is clamped or dropped.
    """
    several = isinstance(outputs, list | tuple)
    definition = define(inputs, outputs if several else [outputs], None, None, True, "ignore")
    # Composites stay whole, since JAX would differentiate through the kinks of their expansions.
    graph = optimize(deferred_graph(definition.graph), FAST_RUN.selection, expand=False)
    function = jax_calls().plain(graph)
    state = [variable.get_value() for variable in definition.shared]

    def exported(*arguments: Any) -> Any:
        if len(arguments) != len(definition.arguments):
            raise TypeError(f"expected {len(definition.arguments)} arguments, got {len(arguments)}")
        results = function(*arguments, *state)[: len(definition.borrowed)]
        return results if several else results[0]

    return exported


def jax_calls() -> Any:
    """The module `calls`, which cannot be imported without JAX."""
    if find_spec("jax") is None:
        raise ImportError('this needs JAX, which is optional: pip install "tenfold[jax]"')
    return import_module("tenfold.compile.jax_backend.calls")
