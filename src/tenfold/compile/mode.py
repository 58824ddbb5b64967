"""Modes: which rewrites a function gets, and what runs it."""

from __future__ import annotations

from copy import copy
from typing import Any, Self

from tenfold.configuration import config
from tenfold.editing.databases import RewriteDatabaseQuery
from tenfold.editing.rewriters import GraphRewriter, NodeRewriter
from tenfold.editing.table import optdb, selection_of
from tenfold.rewrite import Selection

__all__ = ["FAST_COMPILE", "FAST_RUN", "Mode", "get_default_mode", "get_mode", "optdb"]

_LINKERS = {
    **{name: name for name in ("native", "py", "jax", "debug", "nanguard", "monitor")},
    **dict.fromkeys(("auto", "numba", "c", "c|py", "c|py_nogc", "cvm", "cvm_nogc"), "native"),
    **dict.fromkeys(("vm", "vm_nogc"), "py"),
}
_OPTIMIZERS = {
    **dict.fromkeys(("fast_run", "o4", "unsafe"), ("fast_run",)),
    **dict.fromkeys(("fast_compile", "stabilize", "o1"), ("fast_compile",)),
    **dict.fromkeys(("None", "merge", "minimum_compile"), ()),
    "o2": ("fast_compile", "fusion"),
    "o3": ("fast_compile", "specialize", "fusion"),
}


class Mode:
    """How a function is compiled.

    Args:
        linker: What runs it: "native" (the default), "py" for NumPy, "jax", "debug" or
            "nanguard". The names of PyTensor's C and Numba linkers mean "native".
        optimizer: The rewrites: "fast_run", "fast_compile", or None for only merging and folding.
            Or a `RewriteDatabaseQuery`, or one rewriter to run alone.
    """

    def __init__(self, linker: str | None = None, optimizer: Any = "fast_run") -> None:
        if linker is not None and linker not in _LINKERS:
            raise ValueError(f"unknown linker {linker!r}; use one of {', '.join(_LINKERS)}")
        self.linker = _LINKERS[linker or "native"]
        if isinstance(optimizer, RewriteDatabaseQuery | GraphRewriter | NodeRewriter):
            optimizer = selection_of(optimizer)
        elif not isinstance(optimizer, Selection):
            name = "fast_run" if optimizer == "default" else str(optimizer)
            if name not in _OPTIMIZERS:
                choices = ", ".join(_OPTIMIZERS)
                raise ValueError(f"unknown optimizer {optimizer!r}; use one of {choices}")
            optimizer = Selection().including(*_OPTIMIZERS[name])
        self.selection: Selection = optimizer

    @property
    def optimizer(self) -> Selection:
        """The chosen rewrites, in a form that another `Mode` accepts."""
        return self.selection

    def including(self, *tags: str) -> Self:
        """A mode that also uses the rewrites with these tags or names."""
        return self._selecting(self.selection.including(*tags))

    def excluding(self, *tags: str) -> Self:
        """A mode without the rewrites that have these tags or names."""
        return self._selecting(self.selection.excluding(*tags))

    def requiring(self, *tags: str) -> Self:
        """A mode with only those of its rewrites that have all these tags."""
        return self._selecting(self.selection.requiring(*tags))

    def register(self, *rewrites: Any) -> Self:
        """A mode that also runs these rewriters, each perhaps paired with its position."""
        extra = selection_of(RewriteDatabaseQuery([], extra_rewrites=rewrites)).extra
        return self._selecting(self.selection.adding(*extra))

    def settled(self) -> Self:
        """This mode under the settings and the users' rules of this moment, for good."""
        return self._selecting(self.selection.configured().closed())

    def _selecting(self, selection: Selection) -> Self:
        mode = copy(self)
        mode.selection = selection
        return mode

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.linker, self.selection))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(linker={self.linker!r}, rewrites={self.selection.key!r})"


FAST_RUN = Mode()
FAST_COMPILE = Mode("py", "fast_compile")

_MODES = {
    **dict.fromkeys(("FAST_RUN", "MODE", "NUMBA", "C", "CVM", "TENFOLD"), FAST_RUN),
    **dict.fromkeys(("DEBUGMODE", "DEBUG_MODE"), Mode("debug")),
    "FAST_COMPILE": FAST_COMPILE,
    "JAX": Mode("jax"),
    "NANGUARDMODE": Mode("nanguard"),
}


def get_mode(orig_string: Mode | str | None = None) -> Mode:
    """The mode with this name, such as "FAST_RUN". None means `config.mode`."""
    mode = config.mode if orig_string is None else orig_string
    if isinstance(mode, Mode):
        return mode
    if not isinstance(mode, str):
        raise TypeError(f"a mode is a name or a Mode, not {type(mode).__name__}")
    if mode.upper() not in _MODES:
        choices = "FAST_RUN, FAST_COMPILE, JAX, DebugMode or NanGuardMode"
        raise ValueError(f"unknown mode {mode!r}; use {choices}")
    return _MODES[mode.upper()]


def get_default_mode() -> Mode:
    """The mode that `config.mode` names."""
    return get_mode(None)
