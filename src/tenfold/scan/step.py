"""What a user's step function returns: outputs, updates and a stopping condition."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from tenfold.graph.named import fitted, plain, plain_pairs
from tenfold.graph.nodes import Variable
from tenfold.graph.shared import SharedVariable
from tenfold.ops.elementwise import cast
from tenfold.tensor import as_tensor_variable


class until:
    """Returned last by a step of `scan`: stop after the step in which `condition` holds."""

    def __init__(self, condition: Any) -> None:
        variable = as_tensor_variable(plain(condition))
        if variable.ndim:
            raise TypeError(f"until needs a scalar condition, but {variable!r} is {variable.type}")
        self.condition = cast(variable, "bool")


class Returned(NamedTuple):
    outputs: list[Variable]
    updates: dict[Variable, Any]
    stop: Variable | None


def as_value(x: Any) -> Variable:
    """A variable of any type as it is, and anything else as a tensor."""
    return x if isinstance(x, Variable) else as_tensor_variable(x)


def parse_step(returned: Any, starts: Sequence[Any] = ()) -> Returned:
    """Tell apart the outputs, then the updates, then the `until`, each of which may be missing.

    A named output loses its names, once its axes are in the order of its entry in `starts`.
    """
    several = isinstance(returned, list | tuple) and not _is_updates(returned)
    parts = list(returned) if several else [returned]
    stop = parts.pop().condition if parts and isinstance(parts[-1], until) else None
    updates = dict(plain_pairs(parts.pop())) if parts and _is_updates(parts[-1]) else {}
    if len(parts) == 1 and isinstance(parts[0], list | tuple):
        parts = list(parts[0])
    for part in parts:
        if part is None or isinstance(part, until | Mapping):
            raise ValueError(
                "a step of scan returns its outputs, then any updates, then any until(...), "
                f"but {part!r} came among the outputs"
            )
    for variable in updates:
        if not isinstance(variable, SharedVariable):
            raise TypeError(f"only a shared variable can be updated, and {variable!r} is not one")
    pairs = zip(chain(starts, repeat(None)), parts)
    return Returned([as_value(fitted(start, part)) for start, part in pairs], updates, stop)


def _is_updates(part: Any) -> bool:
    if not isinstance(part, list | tuple):
        return isinstance(part, Mapping)
    return all(
        isinstance(pair, list | tuple)
        and len(pair) == 2
        and isinstance(plain(pair[0]), SharedVariable)
        for pair in part
    )
