"""Options for one input or output of a function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tenfold.graph.nodes import Variable


@dataclass(eq=False)
class In:
    """An input of `function`, with options.

    Attributes:
        variable: The input.
        name: Its keyword, if not the variable's name.
        value: Its default, which makes the argument optional.
        update: An expression that replaces the default after each call.
        mutable: The function may overwrite the argument.
        strict: Refuse an argument that is not already an array of the right dtype.
        allow_downcast: Convert an argument to the input's dtype even if that loses precision.
        borrow: Accepted for PyTensor's sake. Arguments are never copied without need.
    """

    variable: Variable
    name: str | None = None
    value: Any = None
    update: Variable | None = None
    mutable: bool | None = None
    strict: bool = False
    allow_downcast: bool | None = None
    borrow: bool | None = None


@dataclass(eq=False)
class Out:
    """An output of `function`, with options.

    Attributes:
        variable: The output.
        borrow: The result may share memory with an argument or a shared value.
    """

    variable: Variable
    borrow: bool = False
