"""`Variable.eval`: a function compiled on demand, and kept with the variable."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tenfold.compile.function import function
from tenfold.graph.nodes import Variable
from tenfold.graph.traversal import ancestors


def evaluate(
    variable: Variable, inputs_to_values: Mapping[Any, Any] | None = None, **options: Any
) -> Any:
    """The variable's value, given those of its inputs, by variable or by name."""
    given = inputs_to_values or {}
    inputs = tuple(_named(variable, key) if isinstance(key, str) else key for key in given)
    if options:
        return function(inputs, variable, **options)(*given.values())
    functions = vars(variable).setdefault("_functions", {})
    if inputs not in functions:
        functions[inputs] = function(inputs, variable)
    return functions[inputs](*given.values())


def _named(root: Variable, name: str) -> Variable:
    found = [variable for variable in ancestors([root]) if variable.name == name]
    if len(found) != 1:
        raise ValueError(f"{len(found)} variables of the graph are named {name!r}; one must be")
    return found[0]
