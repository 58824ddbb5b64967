"""Finding the one number that a variable is known to hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.graph.nodes import Constant, Variable
from tenfold.graph.traversal import toposort
from tenfold.ops.elementwise import Elementwise
from tenfold.ops.join import Join
from tenfold.ops.views import View
from tenfold.tensor.conversion import as_tensor_variable, known

__all__ = ["get_underlying_scalar_constant_value"]


class NotScalarConstantError(Exception):
    """A variable is not known to hold one number throughout."""


def _uniform(values: Any) -> np.ndarray | None:
    distinct = np.unique(values)
    return distinct.reshape(()) if distinct.size == 1 else None


def get_underlying_scalar_constant_value(
    v: Any,
    *,
    elemwise: bool = True,
    only_process_constants: bool = False,
    raise_not_constant: bool = True,
) -> Any:
    """The number in every element of `v`, as an array with no axes.

    It looks through views, joins, static lengths and, with `elemwise`, arithmetic; with
    `only_process_constants`, through nothing. Where there is no such number it raises
    `NotScalarConstantError`, or without `raise_not_constant` returns `v`.
    """
    variable = as_tensor_variable(v)
    found: dict[Variable, np.ndarray | None] = {}

    def number(x: Variable) -> np.ndarray | None:
        if isinstance(x, Constant):
            return _uniform(x.data)
        return np.array(known(x), x.dtype) if known(x) is not x else found.get(x)

    for node in [] if only_process_constants else toposort([variable]):
        if isinstance(node.op, View | Join) or (elemwise and isinstance(node.op, Elementwise)):
            numbers = [number(x) for x in node.op.operands(node)]
            if all(one is not None for one in numbers):
                computed = isinstance(node.op, Elementwise)
                found[node.out] = (
                    node.op.compute(node, numbers)[0] if computed else _uniform(numbers)
                )
    value = number(variable)
    if value is None and raise_not_constant:
        raise NotScalarConstantError(f"{variable!r} is not known to hold one number")
    return v if value is None else value
