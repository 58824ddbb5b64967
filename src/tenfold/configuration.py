"""The settings that users may change, and the environment variables that preset them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Config:
    """Process-wide settings. Use the one instance, `tenfold.config`.

    Attributes:
        floatX: The dtype of variables and Python floats that state none.
        mode: The mode of functions that state none: a name or a `Mode`.
        data_rules: Whether new functions and `sample` make use of structure in constant data.
        optimizer_verbose: Print each rewrite rule as it fires.
        on_unused_input: What `function` does about an input that nothing reads.
    """

    __slots__ = ("data_rules", "floatX", "mode", "on_unused_input", "optimizer_verbose")
    _CHOICES = {
        "data_rules": (True, False),
        "floatX": ("float32", "float64"),
        "on_unused_input": ("raise", "warn", "ignore"),
    }

    def __init__(self) -> None:
        self.floatX: str = os.environ.get("TENFOLD_FLOATX", "float64")
        self.mode: Any = os.environ.get("TENFOLD_MODE", "FAST_RUN")
        switch = os.environ.get("TENFOLD_DATA_RULES", "1")
        self.data_rules: Any = {"0": False, "1": True}.get(switch, switch)
        self.optimizer_verbose: bool = False
        self.on_unused_input: str = "raise"

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._CHOICES and value not in self._CHOICES[name]:
            raise ValueError(f"config.{name} must be one of {self._CHOICES[name]}, not {value!r}")
        super().__setattr__(name, value)

    @contextmanager
    def change_flags(self, **settings: Any) -> Iterator[None]:
        """Change settings within a `with` block or a decorated function."""
        before = {name: getattr(self, name) for name in settings}
        try:
            for name, value in settings.items():
                setattr(self, name, value)
            yield
        finally:
            for name, value in before.items():
                setattr(self, name, value)


config = Config()
