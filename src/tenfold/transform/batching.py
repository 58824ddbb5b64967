"""Batching: a graph rebuilt over inputs that have gained leading axes.

Each primitive states its own `batch` rule. A node with none takes the general route, which repeats
the op over the batch. Values that depend on no batched input are left as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.traversal import toposort
from tenfold.transform.blockwise import repeated
from tenfold.transform.provenance import owners, stamp

# The rules of ops that hold graphs, which modules above this one state.
BATCH_RULES: dict[type, Callable[[Apply, Sequence[Variable], int], Any]] = {}


def batch_graph(
    outputs: Sequence[Variable], replace: Mapping[Variable, Variable], depth: int
) -> list[Variable]:
    """`outputs` over replacements, each of which has either no new leading axes or `depth`.

    So has each result. Its batch axes may have length 1 where it does not vary along them.
    """
    new = dict(replace)
    order = toposort(outputs, replace)
    stamped = {*order, *owners([*replace, *replace.values()])}
    for node in order:
        if not any(x in new for x in node.inputs):
            continue
        inputs = [new.get(x, x) for x in node.inputs]
        if all(x.ndim == was.ndim for was, x in zip(node.inputs, inputs)):
            results = node.op.remake(node, inputs).outputs
        else:
            rule = BATCH_RULES.get(type(node.op)) or getattr(node.op, "batch", repeated)
            if (results := rule(node, inputs, depth)) is None:
                results = repeated(node, inputs, depth)
        results = [results] if isinstance(results, Variable) else results
        for old, result in zip(node.outputs, results, strict=True):
            new.setdefault(old, result)
            stamp(result, node.origin, stamped)
    return [new.get(output, output) for output in outputs]
