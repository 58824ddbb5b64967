"""Derivatives that only PyTensor knows, asked for one node at a time.

Our differentiation passes tensors alone. So a node that reads an opaque value, such as a sparse
matrix from a branch, is differentiated together with the nodes that made that value from tensors:
its region.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pytensor.gradient import grad
from pytensor.graph.basic import Apply as ForeignApply
from pytensor.graph.basic import Constant as ForeignConstant
from pytensor.graph.traversal import toposort

from tenfold.graph.types import TensorType
from tenfold.pymc.translate.values import own_type


def sources_of(variables: Sequence[Any]) -> list[Any]:
    """These variables, with what each opaque one is computed from in its place. No constants."""
    seen, sources, pending = set(), [], list(variables[::-1])
    while pending:
        variable = pending.pop()
        if variable in seen or isinstance(variable, ForeignConstant):
            continue
        seen.add(variable)
        if variable.owner and not isinstance(own_type(variable.type), TensorType):
            pending += variable.owner.inputs[::-1]
        else:
            sources.append(variable)
    return sources


def cut_loose(outputs: Sequence[Any], sources: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Copies of both, in which no source depends on another, so that derivatives are partial."""
    copies = {x: x.type() for x in sources}
    for node in toposort(outputs, blockers=sources):
        inputs = [copies.get(x, x) for x in node.inputs]
        copy = ForeignApply(node.op, inputs, [y.type() for y in node.outputs])
        copies = dict(zip(node.outputs, copy.outputs)) | copies
    return [copies[y] for y in outputs], [copies[x] for x in sources]


def pulled_back(seeds: Mapping[Any, Any], wanted: Sequence[Any]) -> list[Any]:
    """The cotangents of `wanted`, given those of outputs: None if zero, null if undefined."""
    options: Any = {"disconnected_inputs": "ignore", "return_disconnected": "none"}
    found: Any = grad(None, wanted, known_grads=seeds, null_gradients="return", **options)
    return list(found)
