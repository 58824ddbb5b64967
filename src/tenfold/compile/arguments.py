"""From a caller's arguments to the values of all inputs, for a call that needs converting."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from tenfold.compile.definition import Definition
from tenfold.graph.named import in_order

MISSING: Any = object()


class ArgumentReader:
    """`cells` holds the default of each argument, and then the value of each other input."""

    def __init__(
        self, definition: Definition, name: str | None, others: Sequence[list[Any]]
    ) -> None:
        self._inputs, self._declared = definition.graph.inputs, definition.arguments
        self.title = "the function" if name is None else f"the function {name!r}"
        self.listing = ", ".join(a.name or repr(a.variable) for a in self._declared)
        self._places: dict[str, int | None] = {}
        self.cells = []
        for k, a in enumerate(self._declared):
            self.cells.append([MISSING if a.value is None else self._converted(k, a.value)])
            if (keyword := a.name or a.variable.name) is not None:
                self._places[keyword] = None if keyword in self._places else k
        self.cells += others

    def values(self, given: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
        count = len(self._declared)
        if len(given) > count:
            raise self._miscounted(f"got {len(given)}")
        values = [*given, *[MISSING] * (count - len(given))]
        for keyword, value in keywords.items():
            k = self._places.get(keyword)
            if k is None:
                problem = "several inputs" if keyword in self._places else "no input"
                raise TypeError(
                    f"{self.title} has {problem} named {keyword!r}; its inputs are {self.listing}"
                )
            if values[k] is not MISSING:
                raise TypeError(f"{self.title} got two values for {keyword!r}")
            values[k] = value
        for k, (value, (default,)) in enumerate(zip(values, self.cells)):
            if value is MISSING and default is MISSING:
                raise self._miscounted(f"and got none for {self._declared[k].variable!r}")
            values[k] = deepcopy(default) if value is MISSING else self._converted(k, value)
        return values + [self._converted(k, x) for k, (x,) in enumerate(self.cells[count:], count)]

    def _converted(self, k: int, value: Any) -> Any:
        variable, declared = self._inputs[k], self._declared
        options = (declared[k].strict, declared[k].allow_downcast) if k < len(declared) else ()
        try:
            return variable.type.filter(in_order(value, variable), *options)
        except (TypeError, ValueError) as error:
            message = f"bad value for input {k}, {variable!r}, of {self.title}: {error}"
            raise TypeError(message) from None

    def _miscounted(self, got: str) -> TypeError:
        count = len(self._declared)
        return TypeError(f"{self.title} takes {count} arguments ({self.listing}), {got}")
