"""The assembly for ARM64, which LLVM emits on any host: whole vectors, and little else."""

import ctypes
import re
from collections import Counter

import llvmlite.binding as llvm
import numpy as np
import pytest
from scipy.special import erfc

import tenfold
import tenfold.tensor as pt
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.expand import math_function, standard_functions
from tenfold.ir.math import EXPANSIONS
from tenfold.lower import row_blocks
from tenfold.lower.entry import lower
from tenfold.lower.routines import fft, narrow, panel_tiles
from tenfold.native import jit
from tenfold.native.emit import Module
from tenfold.native.target import Target, host

NEON = Target.of("aarch64-unknown-linux-gnu", "neoverse-n1", {"neon": True})
APPLE = Target.of("arm64-apple-darwin", "apple-m1", {})
RUNTIME = standard_functions(NEON.vector_bits)
ON_ONE_LANE = re.compile(r"^(f(?!mov)\w+|[su]cvtf)\t(\w+, )?[ds]\d")


def assembly(function, provided=()):
    text = f'target triple = "{NEON.triple}"\n{Module([function], provided, NEON).text}'
    lines = NEON.machine(1).emit_assembly(llvm.parse_assembly(text)).splitlines()
    return [line.strip() for line in lines if re.match(r"\t[a-z]|\.LBB", line)]


def counts(lines):
    return Counter(line.split()[0] for line in lines)


def busiest_loop(lines):
    """Of those that hold no other, the one with the most instructions on vectors."""
    loops = []
    for end, line in enumerate(lines):
        label = f"{line.split()[-1]}:"
        starts = [k for k in range(end) if lines[k].startswith(".LBB")]
        if starts and lines[starts[-1]].startswith(label):
            loops.append(lines[starts[-1] + 1 : end + 1])
    return max(loops, key=lambda loop: sum(line.startswith("f") for line in loop))


def test_a_vector_is_a_pair_of_registers_and_sve_must_be_reported():
    assert (NEON.vector_bits, NEON.features, NEON.lacking) == (256, "+neon,-sve", set())
    assert APPLE.vector_bits == 256
    assert Target.of(NEON.triple, "neoverse-v1", {"sve": True}).features == "+sve"
    assert Target.of("x86_64-pc-linux-gnu", "nehalem", {"avx2": False}).vector_bits == 128


@pytest.mark.parametrize(("dtype", "lanes"), [("float64", 4), ("float32", 8)])
def test_math_functions_work_on_whole_vectors_and_load_their_constants(dtype, lanes):
    for name in EXPANSIONS:
        arity = 1 + (name in ("pow", "arctan2"))
        lines = assembly(math_function(name, (dtype,) * arity, lanes))
        allowed = ("fcmp", "fcvt") if counts(lines)["blr"] else ()  # rare lanes, in the C library
        scalar = [line for line in lines if ON_ONE_LANE.match(line)]
        assert [line for line in scalar if line.split()[0] not in allowed] == [], name
        assert counts(lines)["movk"] <= len(lines) / 25, name


def test_exp_is_mostly_arithmetic():
    lines = assembly(math_function("exp", ("float64",), 4))
    assert len(lines) < 80 and counts(lines)["fmax"] == counts(lines)["fmin"] == 2


@pytest.mark.parametrize(
    ("dtype", "program", "instruction", "longest"),
    [
        ("float64", lambda x, y: (x * y).sum(), "fmla", 22),
        ("float64", lambda x, y: x.max(), "fmax", 18),
        ("float64", pt.minimum, "fmin", 26),
        ("float64", lambda x, y: pt.floor(x), "frintm", 22),
        ("float64", lambda x, y: pt.sqrt(x), "fsqrt", 22),
        ("float64", lambda x, y: x.astype("int64"), "fcvtzs", 60),
        ("int64", lambda x, y: x * y, "scvtf", 36),
        ("uint8", lambda x, y: x * y, "scvtf", 46),
        ("bool", lambda x, y: x * y, "fmul", 50),
    ],
)
def test_a_long_kernel_has_eight_registers_in_flight(dtype, program, instruction, longest):
    x, y = (pt.tensor(dtype=each, shape=(4096,)) for each in (dtype, "float64"))
    plan = tenfold.function([x, y], program(x, y), on_unused_input="ignore").inspect()[1]
    loop = busiest_loop(assembly(lower(plan, NEON.vector_bits)[0], RUNTIME))
    assert sum(line.startswith(f"{instruction}\tv") for line in loop) == 8
    assert len(loop) <= longest and not any(map(ON_ONE_LANE.match, loop))


@pytest.mark.parametrize(
    ("routine", "products"),
    [
        (lambda: panel_tiles._subtract(panel_tiles.Shape("float64", 256)), 24),
        (lambda: panel_tiles._subtract(panel_tiles.Shape("float32", 256)), 24),
        (lambda: narrow._product("float64", 4, True, False), 16),
        (lambda: narrow._product("float64", 8, False, False), 24),
        (lambda: row_blocks._dots("float64", NEON.vector_bits, False), 16),
        (lambda: row_blocks._weighted_sum("float64", NEON.vector_bits, False), 16),
    ],
)
def test_the_sums_of_a_tile_stay_in_registers(routine, products):
    loop = busiest_loop(assembly(routine()))
    assert counts(loop)["fmla"] + counts(loop)["fmls"] == products
    assert not [line for line in loop if re.search(r"\bq\d+, \[sp", line)]


def test_a_fourier_pass_fuses_its_products():
    loop = busiest_loop(assembly(fft._passes(512, "float64", 4)[0]))
    found = counts(loop)
    assert found["fmla"] + found["fmls"] == found["fmul"] > 0 == found["fneg"]
    assert not any(map(ON_ONE_LANE.match, loop))


@pytest.mark.skipif(not host().is_arm, reason="needs ARM64, or tools/arm64")
@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("machine", [APPLE, host()], ids=["mach-o", "own"])
def test_the_table_of_constants_is_found_in_each_object_format(machine, quick, monkeypatch):
    monkeypatch.setattr(jit, "host", lambda: machine)
    b = CodeBuilder("f", ["ptr"], exported=True)
    x = b.load(*b.parameters, 0, "float64", 8)
    b.store(*b.parameters, 0, b.math("log", b.math("erfc", x * 1.2345)) + b.cast(x > 0, "float64"))
    b.finish()
    module, values = Module([b.function], target=machine), np.linspace(-2, 5, 8)
    module.quick, expected = quick, np.log(erfc(values * 1.2345)) + (values > 0)
    library = jit.Library(jit.assemble(module, machine))
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library["f"])(values.ctypes.data)
    np.testing.assert_allclose(values, expected, rtol=1e-13)
