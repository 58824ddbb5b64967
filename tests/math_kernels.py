"""Run the entries of `ir.math` over arrays, at a chosen lane count, and measure their error."""

import ctypes
from functools import cache

import numpy as np
from mpmath import mp

from tenfold.graph.op import Primitive
from tenfold.ir.builder import CodeBuilder
from tenfold.native.jit import Library, assemble
from tenfold.native.target import host
from tenfold.ops import special, trigonometric  # noqa: F401  (they register their ops)

# A CPU without FMA or rounding instructions, whose code this one can run: on x86-64, the oldest.
PLAIN_CPU = host()._replace(cpu="generic", features="-fma,-sse4.1", vector_bits=128)


def op_named(name):
    return Primitive.by_name[name]()


@cache
def _library(name, dtype, lanes, target):
    b = CodeBuilder("kernel", ["ptr", "ptr", "int64"], exported=True)
    given, results, n = b.parameters
    with b.loop(0, n, step=lanes) as loop:
        rows = range(op_named(name).arity)
        operands = [b.load(given, loop.index + n * row, dtype, lanes) for row in rows]
        b.store(results, loop.index, b.math(name, *operands))
    b.finish()
    return Library(assemble([b.function], target))


def native(name, operands, dtype="float64", lanes=8, target=None):
    operands = np.broadcast_arrays(*[np.asarray(x, dtype) for x in operands])
    count = operands[0].size
    given = np.array([np.resize(x, -(-count // lanes) * lanes) for x in operands])
    results = np.empty_like(given[0])
    kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    kernel = kind(_library(name, dtype, lanes, target)["kernel"])
    kernel(given.ctypes.data, results.ctypes.data, results.size)
    return results[:count].reshape(operands[0].shape)


def ulp_errors(got, exact, operands, floor=0.0):
    """Each result's distance from `exact`, in units of the last place of that or of `floor`."""
    errors, floors = [], np.broadcast_to(floor, got.shape)
    with mp.workdps(45), np.errstate(over="ignore"):
        for result, least, *point in zip(got, floors, *operands):
            wanted = exact(*[mp.mpf(float(x)) for x in point])
            rounded = got.dtype.type(float(wanted))
            if not (np.isfinite(rounded) and np.isfinite(result)):
                errors.append(0 if result == rounded else np.inf)
                continue
            size = max(abs(rounded), got.dtype.type(least))
            unit = max(size - np.nextafter(size, 0), np.finfo(got.dtype).smallest_subnormal)
            errors.append(float(abs(wanted - float(result)) / float(unit)))
    return np.array(errors)
