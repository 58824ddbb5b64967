"""Code stays inside its arrays at every vector width, and rests on no one CPU."""

import ctypes
import multiprocessing
import os
import signal
import struct

import guard_pages
import llvmlite.binding as llvm
import numpy as np
import pytest
import random_programs
from isolation import isolated, needs_posix
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.lower.entry import lower
from tenfold.native.boundary import boundary_functions
from tenfold.native.emit import Module
from tenfold.native.jit import assemble
from tenfold.native.pool import pool_functions
from tenfold.native.target import Target

PROGRAMS = int(os.environ.get("GUARDED_PROGRAMS", 4))


def vector_edges(xp, x, m, i):
    gathered = xp.tanh(x[i]).sum()
    return [
        x[::-1] * 2,
        xp.exp(x[1:]) - x[:-1],
        x[::2] + 1,
        m[:, 0] * m[:, 1] - m[:, 2],
        x @ m,
        x > 0,
        gathered,
    ]


@needs_posix
@pytest.mark.parametrize(("bits", "at_end"), [(128, True), (256, True), (512, True), (512, False)])
@isolated
def test_programs_against_guard_pages(bits, at_end):
    os.environ["TENFOLD_VECTOR_BITS"] = str(bits)
    guard_pages.install(at_end)
    probe, edge = np.ones(5), 40 if at_end else -1
    reader = multiprocessing.get_context("fork").Process(
        target=read, args=(probe.ctypes.data + edge,)
    )
    reader.start()
    reader.join()
    assert reader.exitcode in (-signal.SIGSEGV, -signal.SIGBUS), "the guard is not there"

    inputs = pt.dvector(), pt.tensor(shape=(None, 3)), pt.lvector()
    f, numbers = tenfold.function(inputs, vector_edges(pt, *inputs)), np.random.default_rng(0)
    for n in (37, *range(1, 70), 512):
        values = numbers.normal(size=n), numbers.normal(size=(n, 3)), np.arange(n) - 1
        for result, expected in zip(f(*values), vector_edges(np, *values)):
            assert_allclose(result, expected, atol=1e-12)
    first = 10_000 * (bits + at_end)
    for seed in range(first, first + PROGRAMS):
        print("seed", seed, flush=True)
        report = random_programs.report(seed)
        assert report is None, report


def read(address):
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)
    ctypes.string_at(address, 1)


ARM64, X86_64 = 183, 62  # ELF's numbers for machines
TARGETS = {
    "linux-arm64": (Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", 256), ".2d"),
    "macos-arm64": (Target("arm64-apple-darwin", "apple-m1", "+neon", 256), ".2d"),
    "avx512": (Target("x86_64-unknown-linux-gnu", "skylake-avx512", "", 512), "zmm"),
}


@isolated
def test_code_for_other_machines_is_emitted_and_verified():
    x, m, i = pt.dvector(), pt.dmatrix(), pt.lvector()
    trace = tenfold.scan(lambda a, s: s / 2 + a, x, pt.zeros(()), return_updates=False)
    cost = pt.softplus(m @ x).sum() + pt.gammaln(x[i]).sum()
    outputs = [cost, tenfold.grad(cost, x), trace, i // 7, pt.exp(x.astype("float32")), x.argmax()]
    plan = tenfold.function([x, m, i], outputs).inspect()[1]
    for name, (target, register) in TARGETS.items():
        entry, _ = lower(plan, target.vector_bits)
        module = Module([entry, *pool_functions(), *boundary_functions()], target=target)
        parsed = llvm.parse_assembly(f'target triple = "{target.triple}"\n{module.text}')
        parsed.verify()
        image = assemble(module, target).image
        if name == "macos-arm64":
            assert struct.unpack_from("<II", image) == (0xFEEDFACF, 0x0100000C)
        else:
            assert struct.unpack_from("<H", image, 18)[0] == (X86_64 if name == "avx512" else ARM64)
        small, _ = lower(tenfold.function([x], x * x + 1).inspect()[1], target.vector_bits)
        text = f'target triple = "{target.triple}"\n{Module([small], target=target).text}'
        assert register in target.machine(1).emit_assembly(llvm.parse_assembly(text)), name
