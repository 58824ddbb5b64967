"""What decides a model's density besides the model: the libraries' code, and their settings.

Their own code is known by the files that it came from. Anybody else's may read whatever it likes,
so no key can cover it.
"""

from __future__ import annotations

import os
import sys
import sysconfig
from functools import cache, lru_cache
from types import FunctionType
from typing import Any

import numpy as np
import pymc
import pytensor
import scipy.special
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


def package_of(kind: type) -> str:
    """Whose code it is. That decides whether a cache may be used, and never what an op means."""
    return kind.__module__.partition(".")[0]


def is_library_class(kind: type) -> bool:
    """A class that is made while a model is built, as that of a `CustomDist` is, does not count."""
    home = sys.modules.get(kind.__module__)
    is_listed = getattr(home, kind.__qualname__, None) is kind
    return is_listed and package_of(kind) in _PACKAGES


def is_library_function(function: FunctionType) -> bool:
    """By its code, since a wrapper takes the name of what it wraps. Its closure may be anyone's."""
    return function.__code__.co_filename.startswith(_FOLDERS)


def is_library_ufunc(ufunc: np.ufunc) -> bool:
    return any(getattr(home, ufunc.__name__, None) is ufunc for home in (np, scipy.special))


def surroundings() -> tuple[Any, ...] | None:
    """Their present state, or None if the user has put code of their own into PyMC's."""
    names, paths = _rewrites()
    for generic in _GENERIC:
        paths |= _registered(*generic.registry.items())
    # What other installed packages add is known by their files too.
    added = sorted(path for path in paths if not path.startswith(_FOLDERS))
    if not all(path.startswith(_INSTALLED) and os.path.isfile(path) for path in added):
        return None
    stamps = [(path, os.stat(path).st_mtime_ns) for path in added]
    return _files(), names, stamps, [getattr(pytensor.config, flag) for flag in _FLAGS]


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
def _registered(*pairs: tuple[type, Any]) -> frozenset[str]:
    """The files of the code for the libraries' ops.

    A subclass of a distribution that keeps its op replaces that op's code for everyone.
    """
    outer = [function for kind, function in pairs if is_library_class(kind)]
    cells = (cell.cell_contents for x in outer for cell in getattr(x, "__closure__", None) or ())
    inner = [x for x in cells if callable(x) and not isinstance(x, type)]
    return frozenset(map(_file_of, outer + inner))


def _file_of(code: Any) -> str:
    """That of a function or of a class. Empty if it has none."""
    if isinstance(code, type):
        return getattr(sys.modules.get(code.__module__), "__file__", None) or ""
    compiled = getattr(getattr(code, "__func__", code), "__code__", None)
    return compiled.co_filename if compiled else ""


def _rewrites() -> tuple[list[str], set[str]]:
    """The names and the files of those that derive densities and initial values."""
    names, paths = [], set()
    databases = [rewriting.logprob_rewrites_db, initial_point.initial_point_rewrites_db]
    for database in databases:
        for name in sorted(database._names):
            names.append(name)
            for item in database.__db__[name]:
                if isinstance(item, RewriteDatabase):
                    databases.append(item)
                else:
                    paths.add(_file_of(getattr(item, "fn", type(item))))
    return names, paths
