"""SciPy's methods and options, each of which is honoured or refused by name."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any


class Unsupported(ValueError):
    """A method or an option that SciPy may have, and that we do not."""


def positive_count(name: str, value: Any) -> int:
    if not isinstance(value, Real) or not (isinstance(value, Integral) or value % 1 == 0):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < 1:  # type: ignore[operator]
        raise ValueError(f"{name} must be at least 1, not {value!r}")
    return min(int(value), 2**40)  # type: ignore[call-overload]  # so products of counts fit int64


class Options:
    """The `optimizer_kwargs` of one call, with those under the key "options" among them."""

    def __init__(self, title: str, method: Any, methods: Collection[str], given: Any) -> None:
        spelled = {name.lower(): name for name in methods}
        if not isinstance(method, str) or method.lower() not in spelled:
            raise Unsupported(f"{title} has no method {method!r}; it has {', '.join(methods)}")
        if not isinstance(given, Mapping | None):
            raise TypeError(f"optimizer_kwargs must be a dict, not {given!r}")
        self.title, self.method = title, spelled[method.lower()]
        merged = dict(given or {})
        merged |= merged.pop("options", None) or {}
        self._left = {name: value for name, value in merged.items() if value is not None}
        if not self._left.get("disp"):
            self._left.pop("disp", None)
        self._asked: list[str] = []

    def take(self, *names: str) -> Any:
        """The first of these that was given, or None."""
        self._asked += names
        values = [self._left.pop(name) for name in names if name in self._left]
        return values[0] if values else None

    def tolerance(self, *names: str, default: Any = None) -> Any:
        if (value := self.take(*names)) is None:
            return default
        if not isinstance(value, Real) or not 0 <= float(value) < inf:
            raise ValueError(f"{self.title}: {names[0]} must be a number from 0 up, not {value!r}")
        return float(value)

    def count(self, *names: str, default: Any = None) -> Any:
        value = self.take(*names)
        return default if value is None else positive_count(f"{self.title}: {names[0]}", value)

    def finish(self) -> None:
        """Refuse what nobody has taken."""
        if self._left:
            raise Unsupported(
                f"{self.title} with method {self.method!r} does not take "
                f"{', '.join(map(repr, self._left))}; it takes {', '.join(self._asked)}"
            )
