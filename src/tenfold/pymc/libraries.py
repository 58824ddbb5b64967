"""What decides a model's density besides the model: the libraries' code, and their settings.

Their own code is known by the files that it came from. Anybody else's may read whatever it likes,
so no key can cover it.
"""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, lru_cache
from types import FunctionType
from typing import Any

import pymc
import pytensor
from pymc import initial_point
from pymc.distributions import distribution, shape_utils, truncated
from pymc.logprob import abstract, rewriting
from pytensor.graph.rewriting.db import RewriteDatabase

_PACKAGES = frozenset({"pymc", "pytensor", "numpy", "scipy", "builtins", "tenfold"})
_FOLDERS = tuple(os.path.dirname(x.__file__ or "") + os.sep for x in (pymc, pytensor))
_INSTALLED = tuple(sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib"))
_FLAGS = ("floatX", "cast_policy", "optimizer_including", "optimizer_excluding")
# The generic functions by which PyMC finds a distribution's code.
_GENERIC = (
    *(abstract._logprob, abstract._logcdf, abstract._logccdf, abstract._icdf),
    *(distribution._support_point, shape_utils._change_dist_size, truncated._truncated),
)


def is_library_class(kind: type) -> bool:
    """A class that is made while a model is built, as that of a `CustomDist` is, does not count."""
    home = sys.modules.get(kind.__module__)
    is_listed = getattr(home, kind.__qualname__, None) is kind
    return is_listed and kind.__module__.partition(".")[0] in _PACKAGES


def is_library_function(function: FunctionType) -> bool:
    """By its code, since a wrapper takes the name of what it wraps. Its closure may be anyone's."""
    return function.__code__.co_filename.startswith(_FOLDERS)


def surroundings() -> tuple[Any, ...] | None:
    """Their present state, or None if the user has put code of their own into PyMC's."""
    rewrites = _rewrites()
    if rewrites is None or not all(
        _is_untouched(*generic.registry.items()) for generic in _GENERIC
    ):
        return None
    return _files(), rewrites, [getattr(pytensor.config, flag) for flag in _FLAGS]


@cache
def _files() -> tuple[Any, ...]:
    """A release's number would miss an edit to a checkout."""
    count = sizes = times = 0
    folders = list(_FOLDERS)
    for folder in folders:
        for entry in os.scandir(folder):
            if entry.name.endswith(".py"):
                status = entry.stat()
                count, sizes, times = count + 1, sizes + status.st_size, times + status.st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir():
                folders.append(entry.path)
    return pymc.__version__, pytensor.__version__, count, sizes, times


@lru_cache(maxsize=len(_GENERIC))
def _is_untouched(*registered: tuple[type, Any]) -> bool:
    """Whether the libraries' ops have only the libraries' code. A subclass of a distribution that
    keeps its op replaces that op's code for everyone."""
    return all(
        type(function) is FunctionType and is_library_function(function)
        for kind, outer in registered
        if is_library_class(kind)
        for function in _with_enclosed(outer)
    )


def _with_enclosed(function: Any) -> Iterator[Any]:
    yield function
    for cell in getattr(function, "__closure__", None) or ():
        inner = getattr(cell.cell_contents, "__func__", cell.cell_contents)
        if callable(inner) and not isinstance(inner, type):
            yield inner


def _rewrites() -> list[str] | None:
    """Those that derive densities and initial values. Installed packages may add some."""
    names = []
    databases = [rewriting.logprob_rewrites_db, initial_point.initial_point_rewrites_db]
    for database in databases:
        for name in sorted(database._names):
            for item in database.__db__[name]:
                if isinstance(item, RewriteDatabase):
                    databases.append(item)
                    continue
                home = sys.modules.get(getattr(item, "fn", type(item)).__module__)
                path = getattr(home, "__file__", None) or ""
                if not path.startswith(_FOLDERS + _INSTALLED):
                    return None
                names.append(
                    name if path.startswith(_FOLDERS) else f"{name} {os.stat(path)[6:9:2]}"
                )
    return names
