"""Variables whose value lives between calls."""

from __future__ import annotations

import itertools
from copy import deepcopy
from typing import Any

from tenfold.graph.nodes import Variable
from tenfold.graph.types import Type

serials = itertools.count()  # lets a loop tell the generators made in its step from earlier ones


class SharedVariable(Variable):
    """A variable that holds a value, which functions read and may update. Made by `shared`.

    Attributes:
        default_update: The update of functions that state none for this variable.
    """

    default_update: Variable | None = None
    serial = -1

    def __init__(
        self,
        type: Type,
        value: Any,
        name: str | None = None,
        strict: bool = False,
        allow_downcast: bool | None = None,
        borrow: bool = False,
    ) -> None:
        super().__init__(type, name)
        self.serial = next(serials)
        self._strict = strict
        self._allow_downcast = allow_downcast
        self._cell: list[Any] = [None]  # native code reads and replaces its one item
        self.set_value(value, borrow)

    def get_value(self, borrow: bool = False, return_internal_type: bool = False) -> Any:
        """A copy of the value, or with `borrow` the value itself."""
        return self._cell[0] if borrow else deepcopy(self._cell[0])

    def set_value(self, new_value: Any, borrow: bool = False) -> None:
        """Store a copy of `new_value`, or with `borrow` perhaps the value itself."""
        try:
            value = self.type.filter(new_value, self._strict, self._allow_downcast)
        except (TypeError, ValueError) as error:
            raise TypeError(f"bad value for the shared variable {self!r}: {error}") from None
        self._cell[0] = value if borrow else deepcopy(value)
