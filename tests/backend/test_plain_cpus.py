"""Code rests on no instruction that a CPU may lack, and on no call that LLVM makes up."""

import ctypes
import math
import mmap
import re
from fractions import Fraction

import llvmlite.binding as llvm
import numpy as np
import pytest
from isolation import isolated, needs_posix
from math_kernels import PLAIN_CPU
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.ir import scalars
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.core import BITS
from tenfold.native import target
from tenfold.native.boundary import boundary_functions
from tenfold.native.emit import Module
from tenfold.native.jit import Library, assemble
from tenfold.native.pool import pool_functions
from tenfold.native.target import Target

DTYPES = pytest.mark.parametrize("dtype", ["float32", "float64"])
ROUNDINGS = "floor", "ceil", "trunc", "rint"


def on_plain_cpu(body, *operands):
    """`body` over arrays of one dtype, four lanes at a time."""
    given = np.array([np.resize(x, -(-x.size // 4) * 4) for x in operands])
    results, n = np.empty_like(given[0]), given.shape[1]
    b = CodeBuilder("f", ["ptr", "ptr"], exported=True)
    source, out = b.parameters
    with b.loop(0, n, step=4) as loop:
        rows = [b.load(source, loop.index + n * k, given.dtype.name, 4) for k in range(len(given))]
        b.store(out, loop.index, body(b, *rows))
    b.finish()
    library = Library(assemble([b.function], PLAIN_CPU))
    call = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(library["f"])
    call(given.ctypes.data, results.ctypes.data)
    return results[: operands[0].size]


@DTYPES
@pytest.mark.parametrize("op", ROUNDINGS)
def test_rounding_needs_no_instruction_of_its_own(op, dtype):
    limits = np.finfo(dtype)
    whole = 2.0**limits.nmant
    x = np.array([0, 0.3, 0.5, 1, 1.5, 2.5, whole / 2 + 0.5, whole, 2 * whole, np.inf], dtype)
    x = np.concatenate([x, np.nextafter(x, 0), np.nextafter(x, np.inf)])
    x = np.concatenate([x, -x, np.array([np.nan], dtype)])
    result, expected = on_plain_cpu(lambda b, x: b.unary(op, x), x), getattr(np, op)(x)
    assert_array_equal(result, expected)
    assert_array_equal(np.signbit(result[:-1]), np.signbit(expected[:-1]))


@DTYPES
def test_fma_gives_the_error_of_a_product_exactly_and_keeps_its_edges(dtype):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(2, 200)) * 10.0 ** rng.integers(-9, 9, (2, 200))).astype(dtype)
    errors = on_plain_cpu(CodeBuilder.fma, x, y, -(x * y))
    for a, b, product, error in np.array([x, y, x * y, errors]).T.tolist():
        assert Fraction(a) * Fraction(b) == Fraction(product) + Fraction(error)

    edges = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan], dtype)
    x, y, z = (axis.ravel() for axis in np.meshgrid(edges, edges, edges))
    x[x == 1] = np.finfo(dtype).max  # whose upper half overflows
    with np.errstate(invalid="ignore"):
        expected = x * y + z
    result, zeros = on_plain_cpu(CodeBuilder.fma, x, y, z), expected == 0
    assert_array_equal(result, expected)
    assert_array_equal(np.signbit(result[zeros]), np.signbit(expected[zeros]))


def every_instruction(lanes):
    """Those that a CPU might lack: arithmetic on floats, division of integers, and each cast."""
    b = CodeBuilder(f"every{lanes}", ["ptr"], exported=True)
    (memory,) = b.parameters
    results = [b.mulhi(b.load(memory, 0, "uint64"), 3)]
    numbers = [dtype for dtype in BITS if dtype not in ("ptr", "bool")]
    for dtype in numbers:
        x, y = b.load(memory, 0, dtype, lanes), b.load(memory, 64, dtype, lanes)
        results += [x * y, scalars.mod(b, x, y), *(b.cast(x, other) for other in numbers)]
        if dtype[0] == "f":
            results += [b.unary(op, x) for op in ("sqrt", "abs", *ROUNDINGS)]
            results += [b.fma(x, y, x), b.muladd(x, y, y), b.copysign(x, y), x / y]
    for k, result in enumerate(results):
        b.store(b.offset(memory, 64 * k), 0, result)
    b.call("puts", [b.stack("uint8", 1 << 20)], "int32")  # a stack that some systems probe
    b.finish()
    return b.function


@pytest.mark.parametrize(
    "machine",
    [
        Target("x86_64-unknown-linux-musl", "x86-64", "-fma,-sse4.1", 128),
        Target("x86_64-apple-darwin", "nehalem", "-fma,+sse4.1", 128),
        Target("x86_64-unknown-linux-gnu", "sandybridge", "-fma,+sse4.1", 128),
        Target("x86_64-unknown-linux-gnu", "haswell", "+fma,+sse4.1", 256),
        Target("aarch64-unknown-linux-gnu", "generic", "+neon", 128),
        Target("arm64-apple-darwin", "apple-m1", "+neon", 128),
    ],
    ids=lambda machine: machine.cpu,
)
@pytest.mark.parametrize("effort", [0, 1])
def test_llvm_calls_nothing_that_the_module_does_not_define(machine, effort):
    functions = [*map(every_instruction, (1, 4)), *pool_functions(), *boundary_functions()]
    text = f'target triple = "{machine.triple}"\n{Module(functions, target=machine).text}'
    assembly = machine.machine(effort).emit_assembly(llvm.parse_assembly(text))
    called = set(re.findall(r"^\t(?:callq|jmp|bl|b)\t([^*\s]+)", assembly, re.MULTILINE))
    assert len(called) > 5
    assert called <= set(re.findall(r"^(\S+):", assembly, re.MULTILINE))


@needs_posix
@isolated(gigabytes=8)
def test_code_loads_where_the_next_free_page_is_gigabytes_from_all_others():
    b = CodeBuilder("f", ["float64"], exported=True)
    b.finish(b.call("cos", [b.unary("floor", b.fma(*b.parameters, 1.5, 0.25))], "float64"))
    code, kept = assemble([b.function], PLAIN_CPU), []

    def reserve(size):
        """Addresses that take no memory."""
        kept.append(mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ))
        return np.frombuffer(kept[-1], "uint8").ctypes.data

    Library(code)  # so that LLVM has what memory it needs for itself
    gap, wall = reserve(mmap.PAGESIZE), reserve(3 << 30)
    while (gap > wall) == (reserve(mmap.PAGESIZE) > wall) and len(kept) < 50_000:
        pass  # every other gap on that side of the wall
    kept[0].close()
    library = Library(code)
    assert ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(library["f"])(2.0) == math.cos(3)


@isolated
def test_a_plain_cpu_runs_a_whole_function():
    target._host = lambda: PLAIN_CPU
    x, point = pt.dvector(), np.linspace(0.1, 9, 100)
    cost = (pt.exp(x) * pt.floor(x) + pt.log(x) * pt.sin(x)).sum()
    slope = np.exp(point) * np.floor(point) + np.sin(point) / point + np.log(point) * np.cos(point)
    assert_allclose(tenfold.function([x], tenfold.grad(cost, x))(point), slope, rtol=1e-13)
