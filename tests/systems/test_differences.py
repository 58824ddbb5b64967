"""What a port gets wrong. Each test holds on every system, and is part of the quick run on Wine."""

import ctypes
import io
import os
import sys
import threading
import time

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.compile import cache
from tenfold.ir.builder import CodeBuilder
from tenfold.native import system, target
from tenfold.native.emit import Module
from tenfold.native.jit import Library, assemble
from tenfold.native.runtime import runtime
from tenfold.native.target import Target

WINDOWS = Target(system.loadable("x86_64-pc-windows-msvc"), "haswell", "+fma,+sse4.1", 256)
x = pt.dvector("x")


def run(b, result=ctypes.c_int64):
    """Call an exported function that has no parameters."""
    library = Library(assemble([b.function]))
    return ctypes.CFUNCTYPE(result)(library[b.function.name])()


def deep(size):
    """Writes the far end of a large frame first, and then its length to the given address."""
    b = CodeBuilder("deep", ["ptr"])
    words = b.stack("int64", size // 8)
    b.atomic("xchg", words, size)
    b.store(b.parameters[0], 0, b.atomic("add", words, 0))
    b.finish(b.constant(0, "ptr"))
    return b.function


def test_a_frame_of_many_pages_on_a_new_stack():
    b, results = CodeBuilder("f", exported=True), []
    word = b.stack("int64")
    b.call(deep(300_000), [word])
    b.finish(b.load(word, 0, "int64"))
    library = Library(assemble([b.function]))
    call = ctypes.CFUNCTYPE(ctypes.c_int64)(library["f"])
    thread = threading.Thread(target=lambda: results.append(call()))
    thread.start()
    thread.join()
    assert results == [300_000]


def test_a_worker_has_megabytes_of_stack():
    b = CodeBuilder("f", exported=True)
    handle, word = b.stack("int64"), b.cell(b.value(0))
    with b.when(system.start_thread(b, handle, deep(6 << 20), word)):
        system.join_thread(b, b.load(handle, 0, "int64"))
    b.finish(b.load(word, 0, "int64"))
    assert run(b) == 6 << 20


def test_c_calls_back_a_function_whose_address_it_is_given():
    inner = CodeBuilder("weigh", ["int64", "float64"] * 5)  # more than Windows has registers for
    inner.finish(sum(inner.cast(x, "float64") * 10.0**k for k, x in enumerate(inner.parameters)))
    b = CodeBuilder("f", exported=True)
    b.finish(b.address(inner.function))
    library = Library(assemble([b.function]))
    address = ctypes.CFUNCTYPE(ctypes.c_void_p)(library["f"])()
    weigh = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_int64, ctypes.c_double] * 5)(address)
    assert weigh(*range(10)) == 9876543210


@pytest.mark.skipif("x86_64" not in target.host().triple, reason="needs the assembler for x86-64")
def test_code_for_windows_keeps_vectors_in_registers_and_probes_through_a_slot():
    add = CodeBuilder("add", [("float64", 4)] * 2)
    add.finish(add.parameters[0] + add.parameters[1])
    b = CodeBuilder("f", ["ptr"], exported=True)
    vector = b.load(*b.parameters, 0, "float64", 4)
    b.store(*b.parameters, 0, b.call(add.function, [vector, vector * vector]))
    b.call(deep(1 << 16), b.parameters)
    b.finish()
    module = Module([b.function], target=WINDOWS)
    text = f'target triple = "{WINDOWS.triple}"\n{module.text}'
    assembly = WINDOWS.machine(1).emit_assembly(llvm.parse_assembly(text))
    assert "vaddpd\t%ymm1, %ymm0, %ymm0" in assembly
    assert "callq\t__chkstk" in assembly and "\n__chkstk:" in assembly
    assert list(module.symbols) == ["__chkstk"]
    assert assemble(module, WINDOWS).image.startswith(b"\x7fELF")


def test_windows_on_arm_is_refused_by_name():
    with pytest.raises(NotImplementedError, match="a Python for x86-64"):
        system.loadable("aarch64-pc-windows-msvc")


def test_a_missing_symbol_is_named():
    with pytest.raises(ImportError, match="no_such_function"):
        system.c_address("no_such_function")


def test_a_refusal_of_executable_memory_is_an_error_and_no_crash(monkeypatch):
    def refuse():
        raise PermissionError("cannot allocate executable memory")

    monkeypatch.setattr(llvm, "check_jit_execution", refuse)
    target._initialize.cache_clear()
    b = CodeBuilder("f", exported=True)
    b.finish(b.value(1))
    with pytest.raises(PermissionError, match="executable"):
        run(b)


def test_the_clock_counts_nanoseconds():
    clock = ctypes.CFUNCTYPE(ctypes.c_int64)(runtime().library["clock"])
    times = [(time.perf_counter_ns(), clock(), time.perf_counter_ns())]
    time.sleep(0.02)
    times.append((time.perf_counter_ns(), clock(), time.perf_counter_ns()))
    (before, first, after), (before_next, second, after_next) = times
    assert 0.9 * (before_next - after) < second - first < 1.1 * (after_next - before)


def test_cores_and_caches():
    assert 1 <= system.usable_cores() <= os.cpu_count()
    assert all(1 <= level <= 4 and size >= 4096 for level, size in system.cache_sizes().items())


@pytest.mark.parametrize("kind", [np.intc, np.long, np.longlong, np.uintc, np.ulong, np.ulonglong])
def test_each_c_integer_type_is_taken_at_its_width(kind):
    values = np.array([np.iinfo(kind).max, 0, 7], kind)
    i, k = (pt.tensor(dtype=values.dtype.name, shape=shape) for shape in ((None,), ()))
    f = tenfold.function([i, k], pt.sort(i) - k)
    for _ in range(2):  # once as it compiles, and once through the boundary
        assert_array_equal(f(values, kind(0)), np.sort(values), strict=True)


def test_counts_are_drawn_beyond_32_bits():
    many, shares = 10**11, [0.25, 0.75]
    draws = {"poisson": [1e11], "binomial": [many, 0.5], "multinomial": [many, shares]}
    draws |= {"geometric": [1e-12], "negative_binomial": [1e11, 0.5], "integers": [0, many]}
    rngs = [pt.random.shared_rng(seed=3) for _ in draws]
    outputs = [getattr(rng, name)(*draws[name], size=4)[1] for rng, name in zip(rngs, draws)]
    for name, result in zip(draws, tenfold.function([], outputs)()):
        assert_array_equal(result, getattr(np.random.default_rng(3), name)(*draws[name], size=4))


@pytest.fixture
def entry(monkeypatch, tmp_path):
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path / "Zoë 缓存"))
    name = cache.key("held")
    cache.store(name, b"old")
    return name, cache.folder() / f"{name}.entry"


def test_an_entry_that_is_open_elsewhere_stays_whole(entry):
    name, path = entry
    with path.open("rb"):
        cache.store(name, b"new")
        assert cache.load(name) == (b"old" if system.WINDOWS else b"new")
        assert list(path.parent.iterdir()) == [path]
        assert cache.trim(0) == (0 if system.WINDOWS else 1)
    cache.store(name, b"new")
    assert cache.load(name) == b"new"


def test_an_entry_is_replaced_once_its_reader_lets_go(entry, monkeypatch):
    name, path = entry
    with path.open("rb") as reader:
        monkeypatch.setattr(system.time, "sleep", lambda _: reader.close())
        cache.store(name, b"new")
    assert cache.load(name) == b"new"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp932"])
def test_printing_to_a_console_that_is_not_utf8(encoding, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, newline="\n", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    y = pt.dvector("\N{SNOWMAN}")
    tenfold.dprint(pt.exp(y) + x)
    expected = "add [id A]\n |- exp [id B]\n |  `- \\u2603 [id C]\n `- x [id D]\n"
    assert stream.buffer.getvalue().decode(encoding) == expected

    sums = tenfold.scan(lambda a, s: s / 2 + a, x, pt.zeros(()), return_updates=False)
    with tenfold.config.change_flags(optimizer_verbose=True):
        f = tenfold.function([x, y], [sums, pt.log(1 + y)], profile=True)
        assert_allclose(f([2.0, 1.0], [0.0])[0], [2, 2])
    f.profile.summary()
    assert b"rewriting" in stream.buffer.getvalue()
    assert str(tenfold.explain(tenfold.function([x], sums))).isascii()
