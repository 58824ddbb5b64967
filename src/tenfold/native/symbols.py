"""The addresses, in this process, of the C symbols that generated code names."""

from __future__ import annotations

import ctypes
import importlib
from functools import cache
from typing import Any

_CYTHON_MODULES = {
    "blas": "scipy.linalg.cython_blas",
    "lapack": "scipy.linalg.cython_lapack",
    "special": "scipy.special.cython_special",
}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def capsule_address(capsule: Any) -> int:
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


@cache
def address_of(symbol: str) -> int:
    """Resolve a name as `CodeBuilder.call` describes them."""
    prefix, _, name = symbol.rpartition(".")
    if prefix in _CYTHON_MODULES:
        return capsule_address(importlib.import_module(_CYTHON_MODULES[prefix]).__pyx_capi__[name])
    if prefix == "numpy":
        table = capsule_address(importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API)
        return int(ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[int(name)])
    path = importlib.import_module("numpy.random._generator").__file__ if prefix else None
    return int(ctypes.cast(ctypes.CDLL(path)[name], ctypes.c_void_p).value or 0)
