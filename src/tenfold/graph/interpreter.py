"""The reference interpreter: each node through NumPy, in order.

It serves constant folding, set-up programs, `FAST_COMPILE` and the tests. Values are dropped after
their last read, and results may alias the arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Symbol, evaluate
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import failure

Watcher = Callable[[Apply, Sequence[Any], Sequence[Any]], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def interpret(
    graph: Graph,
    arguments: Sequence[Any],
    watch: Watcher | None = None,
    ahead: Watcher | None = None,
) -> list[Any]:
    """The graph's outputs.

    Args:
        watch: Sees each node, inner ones too, with its inputs and outputs.
        ahead: Sees each outer node before it runs, with None for each output.
    """
    before = _watcher.set(watch or _watcher.get())
    try:
        return _interpret(graph, arguments, _watcher.get(), ahead)
    finally:
        _watcher.reset(before)


def _interpret(
    graph: Graph, arguments: Sequence[Any], watch: Watcher | None, ahead: Watcher | None
) -> list[Any]:
    values: dict[Variable, Any] = dict(zip(graph.inputs, arguments, strict=True))
    facts: dict[Symbol, int] = {}
    for variable, value in values.items():
        _learn(variable, value, facts)
    last_reader = {variable: node for node in graph.nodes for variable in node.inputs}
    kept = set(graph.outputs)
    for node in graph.nodes:
        inputs = [v.data if isinstance(v, Constant) else values[v] for v in node.inputs]
        if ahead:
            ahead(node, inputs, [None] * len(node.outputs))
        outputs = run_node(node, inputs, facts)
        if watch:
            watch(node, inputs, outputs)
        for variable, value in zip(node.outputs, outputs):
            values[variable] = value
            _learn(variable, value, facts)
        for variable in node.inputs:
            if last_reader[variable] is node and variable not in kept:
                values.pop(variable, None)
    return [v.data if isinstance(v, Constant) else values[v] for v in graph.outputs]


def run_node(node: Apply, inputs: Sequence[Any], facts: Mapping[Symbol, int]) -> list[Any]:
    """One node's outputs, given the values of the symbols in its requirements."""
    for need in node.requirements:
        left, right = (evaluate(side, facts.__getitem__) for side in (need.left, need.right))
        node.op.unsettled([need._replace(left=left, right=right)], node.origin)
    return run_unchecked(node, inputs)


def run_unchecked(node: Apply, inputs: Sequence[Any]) -> list[Any]:
    """One node's outputs, where its requirements are known to hold."""
    try:
        results: list[Any] = node.op.compute(node, inputs)
    except Exception as error:
        error.add_note(failure(getattr(node.op, "title", str(node.op)), "raised this", node.origin))
        raise
    return results


def _learn(variable: Variable, value: Any, facts: dict[Symbol, int]) -> None:
    for axis, static in enumerate(variable.type.shape):
        if static is None:
            facts[Symbol(variable, axis)] = value.shape[axis]
    if not variable.ndim and "int" in variable.dtype:
        facts[Symbol(variable, None)] = int(value)
