"""Whatever happens to the cache costs at most a recompile."""

import importlib
import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from isolation import each, isolated
from numpy.testing import assert_allclose
from tenfold.tensor.rewriting.basic import register_canonicalize

import tenfold
import tenfold.tensor as pt
from tenfold import function
from tenfold.compile import build, cache
from tenfold.extend import ElementwiseOp
from tenfold.graph import Apply, Op, node_rewriter
from tenfold.native import target
from tenfold.rewrite.registry import RULES

x, VALUE = pt.dvector("x"), np.arange(1.0, 30)


def compiles(factor=2):
    """Whether a new function had to be compiled. Its result is checked either way."""
    made, assemble = [], build.assemble
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "assemble", lambda *args: made.append(1) or assemble(*args))
        assert_allclose(function([x], factor * pt.sqrt(x))(VALUE), factor * np.sqrt(VALUE))
    return bool(made)


def entries():
    return sorted(cache.folder().glob("*.entry"))


def forked(work, count=1):
    children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return [child.exitcode for child in children]


def damaged_entries():
    assert compiles(3)
    (other,) = entries()
    assert compiles() and not compiles()
    (entry,) = set(entries()) - {other}
    good = entry.read_bytes()
    middle = len(good) // 2
    flipped = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
    for bad in (b"", good[:20], good[:-1], good + b"\0", flipped, other.read_bytes()):
        entry.write_bytes(bad)
        assert compiles() and not compiles()
    entry.unlink()
    entry.mkdir()
    assert compiles()


def a_writer_killed_midway():
    def work():
        os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        compiles()

    assert forked(work) == [-signal.SIGKILL]
    assert compiles() and not compiles()


def a_full_disk():
    resource = importlib.import_module("resource")

    def work():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        assert compiles() and compiles()

    assert forked(work) == [0]
    assert not list(cache.folder().iterdir()), "failed writes are left behind"
    assert compiles() and not compiles()


def a_folder_that_cannot_be_written():
    cache.folder().mkdir(mode=0o500)
    assert compiles()
    blocked = cache.folder().with_name("file")  # no folder can be made here, even by root
    blocked.write_text("")
    os.environ["TENFOLD_CACHE_DIR"] = str(blocked / "cache")
    assert compiles() and compiles()


def many_processes():
    assert forked(lambda: [compiles(factor) for factor in (2, 3)], 4) == [0] * 4
    assert len(entries()) == 2 and not compiles(2) and not compiles(3)


def privacy():
    compiles()
    (entry,) = entries()
    assert not (cache.folder().stat().st_mode | entry.stat().st_mode) & 0o077
    entry.chmod(0o666)
    assert compiles()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert compiles()


def bounded_size_and_clearing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "LARGEST_SIZE", 100_000)
        for number in range(300):
            cache.store(cache.key(number), bytes(2000))
        assert 20_000 < sum(entry.stat().st_size for entry in entries()) < 150_000
        (cache.folder() / "notes.txt").write_text("not the cache's")
        patch.setattr(sys, "argv", ["tenfold", "clear-cache"])
        runpy.run_module("tenfold", run_name="__main__")
    assert [path.name for path in cache.folder().iterdir()] == ["notes.txt"]


def the_key_covers_the_compiler_and_the_cpu():
    compiles()
    host, read = target.host(), Path.read_bytes
    changes = [
        (cache, "LLVM_VERSION", (1, 0, 0)),
        (cache, "host", lambda: host._replace(features="")),
        (Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == "vectorize.py")),
    ]
    for change in changes:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(*change)
            cache._compiler.cache_clear()
            assert compiles()
    cache._compiler.cache_clear()
    assert not compiles()


def users_ops_and_rules_defined_again():
    for factor in (2, 3):

        class Native(ElementwiseOp):
            scale = factor

            def expression(self, x):
                return self.scale * x

        class InPython(Op):
            __props__ = ()

            def make_node(self, x):
                return Apply(self, [x], [x.type()])

            def perform(self, node, inputs, output_storage, factor=factor):
                output_storage[0][0] = factor * inputs[0]

        @node_rewriter([pt.sqrt])
        def scale_instead(fgraph, node, factor=factor):
            return [factor * node.inputs[0]]

        for op in (Native(), InPython(), tenfold.OpFromGraph([x], [factor * x])):
            assert_allclose(function([x], op(x))(VALUE), factor * VALUE)
        compiles()
        register_canonicalize(scale_instead)
        try:
            assert_allclose(function([x], 2 * pt.sqrt(x))(VALUE), 2 * factor * VALUE)
        finally:
            del RULES["scale_instead"]


@isolated
def test_the_cache(tmp_path):
    def in_a_new_folder(case):
        def run():
            os.environ["TENFOLD_CACHE_DIR"] = os.path.join(tempfile.mkdtemp(dir=tmp_path), "cache")
            case()

        run.__name__ = case.__name__
        return run

    compiles(5)  # loads the code that all functions share
    cases = [
        damaged_entries,
        a_folder_that_cannot_be_written,
        bounded_size_and_clearing,
        the_key_covers_the_compiler_and_the_cpu,
        users_ops_and_rules_defined_again,
    ]
    if os.name == "posix":
        cases += [a_writer_killed_midway, a_full_disk, many_processes, privacy]
    each(*map(in_a_new_folder, cases))
