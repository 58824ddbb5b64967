"""Running a function of PyMC's with some of its helpers exchanged, under every name that it has.

Libraries bind PyMC's functions to names of their own as they are imported, so replacing a module's
attribute would miss them. The function object itself is therefore made to call ours. Its own code
runs in a copy, over a namespace of its own, so other callers of the helpers see no change.
"""

from __future__ import annotations

import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, FunctionType, SimpleNamespace
from typing import Any

_HERE = os.path.dirname(__file__) + os.sep
_originals: dict[FunctionType, FunctionType] = {}  # a copy of each redirected function


class LeftToPyMC(Exception):
    """Why a call has to run as PyMC wrote it."""


def _forward(*args: Any, _target: Callable[..., Any], **kwargs: Any) -> Any:
    return _target(*args, **kwargs)


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    former = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, former)


@contextmanager
def redirected(function: Any, target: Callable[..., Any]) -> Iterator[None]:
    """Within the block, `function` calls `target`. It keeps its signature and its documentation."""
    original = _originals.setdefault(function, _copy(function, function.__globals__))
    function.__signature__ = inspect.signature(original)
    function.__kwdefaults__ = {**(original.__kwdefaults__ or {}), "_target": target}
    function.__code__ = _forward.__code__
    try:
        yield
    finally:
        function.__code__, function.__kwdefaults__ = original.__code__, original.__kwdefaults__
        del function.__signature__


def rebound(function: Any, **helpers: Any) -> Callable[..., Any]:
    """PyMC's own code for `function`, in which these global names have these values.

    The other functions of its module, when it calls them, see those values too.
    """
    module = function.__globals__
    if missing := helpers.keys() - module.keys():
        raise LeftToPyMC(f"this release of PyMC has no {min(missing)} in {module['__name__']}")
    namespace = {**module, "warnings": SimpleNamespace(**vars(warnings) | {"warn": _warn})}
    for name, item in module.items():
        if type(item) is FunctionType and item.__globals__ is module:
            namespace[name] = _copy(item, namespace)
    namespace.update(helpers)
    return _copy(function, namespace)


def _copy(function: FunctionType, namespace: dict[str, Any]) -> FunctionType:
    own = _originals.get(function, function)
    copy = FunctionType(own.__code__, namespace, own.__name__, own.__defaults__, own.__closure__)
    copy.__kwdefaults__, copy.__annotations__ = own.__kwdefaults__, own.__annotations__
    return copy


def _warn(message: Any, category: Any = None, stacklevel: int = 1, **options: Any) -> None:
    """A warning that PyMC means for its caller goes past our frames."""
    frame: FrameType | None = sys._getframe(stacklevel)
    while frame and frame.f_code.co_filename.startswith(_HERE):
        frame, stacklevel = frame.f_back, stacklevel + 1
    warnings.warn(message, category, stacklevel + 1, **options)
