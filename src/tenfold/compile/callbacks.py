"""The Python side of a call from native code to an op that has no native code."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from itertools import count
from types import SimpleNamespace
from typing import Any

import numpy as np

from tenfold.control.loop import Loop
from tenfold.graph.interpreter import run_unchecked
from tenfold.graph.nodes import Apply
from tenfold.graph.op import Primitive, failure
from tenfold.native import system
from tenfold.transform.blockwise import Blockwise

_HOSTS = Loop, Blockwise  # our ops that run others, which may be a user's
_malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(system.c_address("malloc"))


def _array(address: int, dtype: str, shape: Sequence[int], strides: Sequence[int] | None) -> Any:
    kind = np.dtype(dtype)
    if 0 in shape:
        return np.empty(shape, kind)
    steps = None if strides is None else tuple(stride * kind.itemsize for stride in strides)
    described = {
        "data": (address, False),
        "shape": tuple(shape),
        "typestr": kind.str,
        "strides": steps,
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=described))


def run_python(node: Apply, words: Any) -> None:
    """Run a node on the arrays that `lower.standalone.lower_python_call` describes."""
    places: Iterator[int] = count()

    def take(n: int) -> list[int]:
        return [words[next(places)] for _ in range(n)]

    inputs = [_array(take(1)[0], x.dtype, take(x.ndim), take(x.ndim)) for x in node.inputs]
    op = node.op
    if Primitive.by_name.get(getattr(op, "name", "")) is not type(op) or type(op) in _HOSTS:
        inputs = [x.copy() for x in inputs]  # a user's op may keep what it is given, or change it
    results, later = run_unchecked(node, inputs), []
    for output, result in zip(node.outputs, results):
        at = next(places)
        shape = take(output.ndim)
        if not words[at]:
            later.append((at, result))
        elif tuple(shape) != result.shape:
            message = f"gave an output of shape {result.shape} where {tuple(shape)} was promised"
            raise ValueError(failure(str(node.op), message, node.origin))
        else:
            _array(words[at], output.dtype, shape, None)[...] = result
    for at, result in later:
        address = _malloc(result.nbytes + 1)
        if not address:
            raise MemoryError(f"no memory for an output of {node.op}")
        _array(address, result.dtype.name, result.shape, None)[...] = result
        for k, word in enumerate((address, *result.shape)):
            words[at + k] = word
