"""Raising an exception when a condition fails."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.graph.origin import here
from tenfold.ops.elementwise import as_variable, cast
from tenfold.ops.reduce import All, reduce


@dataclass(frozen=True, eq=False, repr=False)
class CheckAndRaise(Primitive, public="op"):
    """Called with a value and scalar conditions: the value, unless one is false.

    Attributes:
        exc_type: The class of the exception to raise.
        msg: Its message.
    """

    exc_type: type[Exception]
    msg: str = ""

    view_map = {0: [0]}
    title = "check"

    def make_node(self, *inputs: Any) -> Apply:
        value, *conditions = map(as_variable, inputs)
        for condition in conditions:
            if condition.ndim:
                raise ValueError(f"a condition is a scalar, but {condition!r} is {condition.type}")
        return self.apply([value, *(cast(condition, "bool") for condition in conditions)], here())

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return ((inputs[0].type.dtype, inputs[0].lengths),)

    def reference(self, value: Any, *conditions: Any) -> Any:
        if not all(conditions):
            raise self.exc_type(self.msg)
        return value

    def pullback(self, inputs: Any, outputs: Any, cotangents: Sequence[Any]) -> Cotangents:
        return [*cotangents, *[None] * (len(inputs) - 1)]

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        return self(inputs[0], *(reduce(All, condition) for condition in inputs[1:]))
