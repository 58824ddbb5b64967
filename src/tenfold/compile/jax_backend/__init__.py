"""Graphs on JAX, graphs as JAX functions, and JAX functions in graphs. JAX loads at first use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tenfold.compile.definition import define
from tenfold.compile.mode import FAST_RUN
from tenfold.control.lazy import deferred_graph
from tenfold.graph.nodes import Variable
from tenfold.rewrite import optimize

__all__ = ["to_jax", "wrap_jax"]


def to_jax(inputs: Sequence[Variable], outputs: Any) -> Callable[..., Any]:
    """`outputs`, a variable or a list, as a plain JAX function of `inputs`.

    It works under `jax.jit`, `jax.vmap` and `jax.grad`, at the precision that JAX is set to.
    Shared variables keep the values that they have now. Lengths are checked when it is traced,
    but values never are: assertions pass, and an index out of range is clamped or dropped.
    A generator among the inputs takes a key of JAX's, a NumPy generator, or a state that an
    earlier call returned.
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


def wrap_jax(jax_function: Callable[..., Any] | None = None, *, allow_eval: bool = True) -> Any:
    """A decorator that makes a JAX function take and return variables, with JAX's derivatives.

    Arguments and results may be any trees of JAX's. Leaves that are no variables reach the function
    as they are. It computes in 64-bit mode.

    Args:
        allow_eval: Whether a shape that is not static may be taken from the present values of
            shared variables. The results' lengths are then left open.
    """
    if jax_function is None:
        return partial(wrap_jax, allow_eval=allow_eval)
    applied = _needing_jax("wrapped").applied

    @wraps(jax_function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return applied(jax_function, (args, kwargs), allow_eval)

    return wrapper


def jax_calls() -> Any:
    return _needing_jax("calls")


def _needing_jax(module: str) -> Any:
    if find_spec("jax") is None:
        raise ImportError('this needs JAX, which is optional: pip install "tenfold[jax]"')
    return import_module(f"tenfold.compile.jax_backend.{module}")
