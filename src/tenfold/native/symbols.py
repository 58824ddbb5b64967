"""The addresses, in this process, of the C symbols that generated code names."""

from __future__ import annotations

import ctypes
import importlib
from functools import cache
from typing import Any

import numpy as np

from tenfold.native import system

_CYTHON_MODULES = {
    "blas": "scipy.linalg.cython_blas",
    "lapack": "scipy.linalg.cython_lapack",
    "special": "scipy.special.cython_special",
}
_INTEGERS = {"int": "int32", "int32_t": "int32", "int64_t": "int64", "npy_int64": "int64"}
# In NumPy's `PyArray_ArrFuncs`, whose layout is fixed for all of NumPy 2: the quick sort of values,
# and the stable sort of positions.
_SORT_SLOTS = {"sort": 33, "argsort": 38}
_GET_ARRAY_FUNCTIONS = 365  # in NumPy's C API
_Pointers = ctypes.POINTER(ctypes.c_void_p)
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def capsule_address(capsule: Any) -> int:
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


@cache
def fortran_integer() -> str:
    """The dtype of the integers, and of the logicals, that SciPy's BLAS and LAPACK take."""
    capsule = importlib.import_module(_CYTHON_MODULES["blas"]).__pyx_capi__["dscal"]
    return integer_in_signature(_capsule_name(capsule).decode())


def integer_in_signature(signature: str) -> str:
    """The dtype that a C function's first parameter points to."""
    name = signature.partition("(")[2].partition("*")[0].strip()
    if name not in _INTEGERS:
        raise ImportError(f"SciPy's BLAS takes an integer of unknown width: {signature}")
    return _INTEGERS[name]


class _Ufunc(ctypes.Structure):
    """NumPy's `PyUFuncObject`, as far as its inner loops and the argument that each is given."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("fft", _Pointers),
        ("fft_data", _Pointers),
    )


def _sorter(slot: int, dtype: str) -> int:
    get = ctypes.PYFUNCTYPE(_Pointers, ctypes.py_object)(
        address_of(f"numpy.{_GET_ARRAY_FUNCTIONS}")
    )
    if not (address := get(np.dtype(dtype))[slot]):
        raise ImportError(f"NumPy {np.__version__} exports no C function that sorts {dtype}")
    return int(address)


def _fourier_loop(field: str, name: str, *, dtype: str) -> int:
    ufunc = getattr(importlib.import_module("numpy.fft._pocketfft_umath"), name)
    fields = _Ufunc.from_address(id(ufunc))
    if fields.counts[:3] != [2, 1, 3] or not fields.fft:
        raise ImportError(f"NumPy {np.__version__} exports no C loop for {name}")
    number = [types[1] for types in ufunc.types].index(np.dtype(dtype).char)
    pointers = getattr(fields, field)
    # A symbol cannot be null. A loop that has no argument of its own reads none.
    return int(pointers[number] or id(ufunc)) if pointers else id(ufunc)


@cache
def address_of(symbol: str) -> int:
    """Resolve a name as `CodeBuilder.call` describes them."""
    prefix, _, name = symbol.rpartition(".")
    if prefix in _SORT_SLOTS:
        return _sorter(_SORT_SLOTS[prefix], name)
    if prefix.startswith("fft"):
        return _fourier_loop(*prefix.split("."), dtype=name)
    if prefix in _CYTHON_MODULES:
        return capsule_address(importlib.import_module(_CYTHON_MODULES[prefix]).__pyx_capi__[name])
    if prefix == "numpy":
        table = capsule_address(importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API)
        return int(ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[int(name)])
    path = importlib.import_module("numpy.random._generator").__file__ if prefix else None
    return system.c_address(name, path)
