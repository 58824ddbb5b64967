"""What every sweep does, whatever the mode: folding constants and known lengths.

Folding never makes a large array out of small ones, and never hides an error: a node that would
raise stays in the graph, and raises when it runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from tenfold.graph.lengths import symbol
from tenfold.graph.nodes import Apply, Constant, Variable, literal
from tenfold.graph.types import TensorType, tensor_type
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.shape import AxisLength, Require, length_variable
from tenfold.ops.slicing import SetSlice, Slice, parse, python_key
from tenfold.ops.views import Broadcast, broadcast_to

_LARGEST_FOLDED = 256  # elements, unless an operand is larger


def fold(node: Apply) -> Sequence[Variable] | None:
    """The node's outputs in terms of what is known already, or None."""
    output, kind = node._outputs[0], type(node._op)
    if type(output._as_length) is int:
        return [literal(output._as_length, "int64")]
    computes = kind is not Broadcast and not issubclass(kind, CheckAndRaise)  # it raises anything
    if output.fixed and computes and (values := _computed(node)):
        return values
    settle = _SETTLERS.get(kind)
    result = settle and settle(node)
    return None if result is None else [result]


def known_value(variable: Variable) -> Any:
    """The data of a constant or of a broadcast constant, or None."""
    if isinstance(variable, Constant):
        return variable.data
    if type(variable.op) is Broadcast and all(isinstance(x, Constant) for x in variable.args):
        return np.broadcast_to(variable._0.data, variable.type.shape)  # type: ignore[arg-type]
    return None


def as_constant(data: np.ndarray) -> Variable:
    """A variable that holds `data`: a broadcast scalar, if all its elements are the same."""
    if not data.ndim:
        return literal(data.item(), data.dtype.name)
    lazy = uniform(data)
    return Constant(tensor_type(data.dtype.name, data.shape), data) if lazy is None else lazy


def uniform(data: np.ndarray) -> Variable | None:
    """`data` as a broadcast scalar, if all its elements have the same bits."""
    if not data.size or data.flat[0] != data.flat[-1]:
        return None
    if data.tobytes() != data.flat[0].tobytes() * data.size:
        return None
    return broadcast_to(literal(data.flat[0].item(), data.dtype.name), data.shape)


def _computed(node: Apply) -> list[Variable] | None:
    values, limit = [], _LARGEST_FOLDED
    for variable in node._inputs:
        values.append(known_value(variable))
        if values[-1] is None:
            return None
        if isinstance(variable, Constant):
            limit = max(limit, getattr(variable.data, "size", 0))
    for variable in (*node._inputs, *node._outputs):
        if type(variable.type) is not TensorType:
            return None
        if prod(1 if n is None else n for n in variable.type.shape) > limit:
            return None
    try:
        results = node._op.compute(node, values)
    except (ArithmeticError, IndexError, ValueError):  # the node stays, and raises when it runs
        return None
    return [as_constant(result) for result in results]


def _root_length(node: Apply) -> Variable | None:
    length = node.out.as_length
    return None if length == symbol(node.inputs[0], node.op.axis) else length_variable(length)


def _met_requirement(node: Apply) -> Variable | None:
    return None if node.requirements else literal(True, "bool")


def _open_conditions(node: Apply) -> Variable | None:
    value, *conditions = node.inputs
    unsettled = [c for c in dict.fromkeys(conditions) if not (isinstance(c, Constant) and c.data)]
    if not unsettled:
        return value
    return node.op(value, *unsettled) if len(unsettled) < len(conditions) else None


def _constant_bounds(node: Apply) -> Variable | None:
    arrays = node.op.operands(node)
    bounds = node.inputs[len(arrays) :]
    if not any(isinstance(bound, Constant) for bound in bounds):
        return None
    spec, open_bounds = parse(python_key(node.op.spec, bounds), arrays[0].ndim)
    result: Variable = replace(node.op, spec=spec)(*arrays, *open_bounds)
    return result


_SETTLERS: dict[type, Callable[[Apply], Variable | None]] = {
    AxisLength: _root_length,
    Require: _met_requirement,
    CheckAndRaise: _open_conditions,
    Slice: _constant_bounds,
    SetSlice: _constant_bounds,
}
