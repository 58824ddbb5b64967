"""Node rewriters that are stated as data, not written as functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.editing.rewriters import NodeRewriter
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op_patterns import checked_name, names
from tenfold.graph.types import TensorType
from tenfold.ops.elementwise import as_variable, cast


class SubstitutionNodeRewriter(NodeRewriter):
    """Applies `op2` wherever `op1` is applied, to the same inputs."""

    def __init__(self, op1: Any, op2: Any) -> None:
        self.op1, self.op2, self.__name__ = checked_name(op1), op2, f"{op1} -> {op2}"

    def tracks(self) -> Sequence[Any]:
        """`op1` alone."""
        return [self.op1]

    def transform(self, fgraph: Any, node: Apply) -> Any:
        """The outputs of `op2`."""
        if not names(self.op1, node):
            return False
        results = self.op2(*node.inputs)
        return [results] if isinstance(results, Variable) else list(results)


class PatternNodeRewriter(NodeRewriter):
    """Replaces what matches one pattern by another, as in `(log, (exp, "x"))` to `"x"`.

    A pattern is a tuple of an op and a pattern for each input; text, which names any variable, the
    same one each time; a number or a variable; or `{"pattern": ..., "constraint": test}`. A match
    is left alone if its replacement would have other axes.

    Args:
        out_pattern: A pattern, or a function of `(fgraph, node, bound)` that gives a variable or
            None. `bound` holds the variable for each name.
        allow_multiple_clients: Match even where something else reads a value inside the pattern.
        allow_cast: Cast a replacement of another dtype, instead of leaving the match alone.
    """

    def __init__(
        self,
        in_pattern: Any,
        out_pattern: Any,
        allow_multiple_clients: bool = False,
        name: str | None = None,
        *,
        allow_cast: bool = True,
    ) -> None:
        root = in_pattern["pattern"] if isinstance(in_pattern, dict) else in_pattern
        if not isinstance(root, list | tuple) or not root:
            raise TypeError(f"a pattern to find is a tuple that starts with an op, not {root!r}")
        if unbound := _names_in(out_pattern, False) - _names_in(in_pattern, True):
            raise ValueError(f"the replacement uses {min(unbound)!r}, which the pattern lacks")
        self.in_pattern, self.out_pattern, self._root = in_pattern, out_pattern, root[0]
        self.allow_multiple_clients, self.allow_cast = allow_multiple_clients, allow_cast
        self.__name__ = name or f"{in_pattern} -> {out_pattern}"

    def tracks(self) -> Sequence[Any]:
        """The op at the pattern's root."""
        return [self._root]

    def transform(self, fgraph: Any, node: Apply) -> Any:
        """The replacement, if the node matches."""
        bound: dict[str, Variable] = {}
        inside: list[Variable] = []
        old = node.outputs[0]
        if not _matches(self.in_pattern, old, bound, inside):
            return False
        if not self.allow_multiple_clients and any(len(fgraph.clients[x]) > 1 for x in inside[1:]):
            return False
        if callable(self.out_pattern):
            new = self.out_pattern(fgraph, node, bound)
            if new is None or new is False:
                return False
        else:
            new = _built(self.out_pattern, bound)
        new = as_variable(new)
        if self.allow_cast and isinstance(old.type, TensorType):
            new = cast(new, old.dtype)
        # An input that the pattern drops may have been what the others were broadcast to.
        stretched = any(a == 1 != b for a, b in zip(new.type.shape, old.type.shape))
        return (new.dtype, new.ndim) == (old.dtype, old.ndim) and not stretched and [new]


def _names_in(pattern: Any, to_find: bool) -> set[str]:
    if isinstance(pattern, dict):
        return _names_in(pattern["pattern"], to_find)
    if isinstance(pattern, list | tuple):
        if to_find:
            checked_name(pattern[0])
        return set().union(*(_names_in(part, to_find) for part in pattern[1:]))
    return {pattern} if isinstance(pattern, str) else set()


def _matches(pattern: Any, x: Variable, bound: dict[str, Variable], inside: list[Variable]) -> bool:
    if isinstance(pattern, str):
        return bound.setdefault(pattern, x) is x
    if isinstance(pattern, dict):
        test = pattern.get("constraint", lambda _: True)
        return _matches(pattern["pattern"], x, bound, inside) and bool(test(x))
    if isinstance(pattern, list | tuple):
        op, *parts = pattern
        if x.owner is None or len(x.owner.outputs) > 1 or len(x.args) != len(parts):
            return False
        inside.append(x)
        pairs = zip(parts, x.args)
        return names(op, x.owner) and all(_matches(*pair, bound, inside) for pair in pairs)
    if isinstance(pattern, Variable) and not isinstance(pattern, Constant):
        return pattern is x
    value = pattern.data if isinstance(pattern, Constant) else pattern
    return isinstance(x, Constant) and np.array_equal(x.data, value)


def _built(pattern: Any, bound: dict[str, Variable]) -> Any:
    if isinstance(pattern, list | tuple):
        return pattern[0](*(_built(part, bound) for part in pattern[1:]))
    return bound[pattern] if isinstance(pattern, str) else pattern
