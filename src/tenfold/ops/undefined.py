"""What a derivative rule returns where there is no derivative: disconnected, or undefined."""

from __future__ import annotations

from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.graph.types import Type


class NullTypeGradError(TypeError):
    """A gradient was asked for that is undefined, or that an op does not implement."""


class DisconnectedType(Type):
    """The type of a cotangent that is zero because the cost does not depend on the value."""

    def filter(self, value: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        raise TypeError("a disconnected gradient is a marker, and has no value")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return "DisconnectedType"


class NullType(Type):
    """The type of a cotangent that does not exist, for the reason `why_null`."""

    def __init__(self, why_null: str = "(no explanation given)") -> None:
        self.why_null = why_null

    def filter(self, value: Any, strict: bool = False, allow_downcast: bool | None = None) -> Any:
        raise TypeError(f"an undefined gradient has no value: {self.why_null}")

    def __repr__(self) -> str:
        return "NullType"


disconnected_type = DisconnectedType()


def is_null(value: Any) -> bool:
    return isinstance(value, Variable) and isinstance(value.type, NullType)


def grad_undefined(op: Any, x_pos: int, x: Variable, comment: str = "") -> Variable:
    """What `pullback` returns for an input in which the op has no derivative.

    `grad` raises `NullTypeGradError` if a gradient that was asked for depends on it.
    """
    return _null(op, x_pos, x, "is mathematically undefined", comment)


def grad_not_implemented(op: Any, x_pos: int, x: Variable, comment: str = "") -> Variable:
    """What `pullback` returns for an input whose derivative exists but has not been written.

    `grad` raises `NullTypeGradError` if a gradient that was asked for depends on it.
    """
    return _null(op, x_pos, x, "is not implemented", comment)


def _null(op: Any, position: int, x: Variable, state: str, comment: str) -> Variable:
    why = f"the derivative of {op} in its input {position} ({x!r}) {state}. {comment}"
    return NullType(why.strip())()
