"""A plain Python function as an op."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from tenfold.graph.nodes import Apply, Variable, constant_of
from tenfold.graph.op import Op
from tenfold.graph.types import Type


class FromFunctionOp(Op):
    """The op that `wrap_py` makes."""

    __props__ = ("function", "itypes", "otypes")
    itypes: Sequence[Type]
    otypes: Sequence[Type]

    def __init__(
        self,
        function: Callable[..., Any],
        itypes: Sequence[Type],
        otypes: Sequence[Type],
        infer_shape: Callable[..., Any] | None,
    ) -> None:
        self.function, self.itypes, self.otypes = function, tuple(itypes), tuple(otypes)
        self.infer_shape = infer_shape
        self.__doc__ = function.__doc__

    def __repr__(self) -> str:
        return f"wrap_py{{{getattr(self.function, '__name__', type(self.function).__name__)}}}"

    def make_node(self, *inputs: Any) -> Apply:
        if len(inputs) != len(self.itypes):
            raise TypeError(f"{self} takes {len(self.itypes)} inputs, got {len(inputs)}")
        pairs = zip(self.itypes, inputs)
        return super().make_node(
            *(x if isinstance(x, Variable) else constant_of(t, x) for t, x in pairs)
        )

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        results = self.function(*inputs)
        results = results if isinstance(results, list | tuple) else [results]
        if len(results) != len(output_storage):
            raise ValueError(f"{self} must give {len(output_storage)} outputs, not {len(results)}")
        for cell, result in zip(output_storage, results):
            cell[0] = result

    def __reduce__(self) -> Any:
        # As a decorator it takes over the function's name, under which pickle would look for that.
        path = f"{self.function.__module__}:{getattr(self.function, '__qualname__', '<unnamed>')}"
        if "<" not in path and pkgutil.resolve_name(path) is self:
            return pkgutil.resolve_name, (path,)
        return type(self), (self.function, self.itypes, self.otypes, self.infer_shape)


def wrap_py(
    itypes: Any, otypes: Any, infer_shape: Callable[..., Any] | None = None
) -> Callable[[Callable[..., Any]], Op]:
    """A decorator that turns a function of NumPy arrays into an op with no derivative.

    The function must not change its arguments.

    Args:
        itypes, otypes: The types of its arguments and of its results, each a list or one type.
        infer_shape: A function of `(node, input_shapes)` that gives the shape of each result.
    """
    lists = [
        list(kinds) if isinstance(kinds, list | tuple) else [kinds] for kinds in (itypes, otypes)
    ]
    for role, kinds in zip(("itypes", "otypes"), lists):
        if not all(isinstance(kind, Type) for kind in kinds):
            raise TypeError(f"{role} must hold types, such as tensor.dvector, not {kinds}")
    if infer_shape is not None and not callable(infer_shape):
        raise TypeError(f"infer_shape must be a function, not a {type(infer_shape).__name__}")
    return lambda function: FromFunctionOp(function, lists[0], lists[1], infer_shape)
