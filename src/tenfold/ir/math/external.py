"""Calls to SciPy's special functions, through the C pointers of its Cython module."""

from __future__ import annotations

import re
from functools import cache

from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import Value


def scipy_call(b: CodeBuilder, name: str, *operands: Value) -> Value:
    """`scipy.special`'s function of that name, on float64 scalars."""
    skip_dispatch = b.constant(1, "int32")
    return b.call(_symbol(name, len(operands)), [*operands, skip_dispatch], "float64")


@cache
def _symbol(name: str, arity: int) -> str:
    """Cython numbers the versions of a function by type, and the numbers vary among releases."""
    from scipy.special import cython_special

    signature = f"double ({'double, ' * arity}int __pyx_skip_dispatch)"
    for key, capsule in cython_special.__pyx_capi__.items():
        if re.fullmatch(rf"(__pyx_fuse_\d+)?{name}", key) and f'"{signature}"' in repr(capsule):
            return f"special.{key}"
    raise ImportError(f"this release of SciPy exports no {name} with the signature {signature}")
