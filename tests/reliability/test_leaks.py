"""Calls, failures and dropped functions leave the process's size flat."""

import gc
import mmap
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from isolation import each, isolated

import tenfold
import tenfold.tensor as pt
from tenfold import Out, function, shared

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads sizes from /proc")
x, i = pt.dvector("x"), pt.lscalar("i")


def size():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def assert_flat(work, count, allowed=1 << 20):
    for _ in range(count // 10):
        work()
    before = size()
    for _ in range(count):
        work()
    assert size() - before < allowed


@isolated
def test_a_million_calls():
    value, index, outside = np.ones(200), np.array(3), np.array(200)

    def plain():
        f = function([x, i], [pt.arange(i) * x[i], Out(x, borrow=True)])
        f(value, index)
        watched = value, value.dtype, None
        before = [*map(sys.getrefcount, watched)]
        assert_flat(lambda: f(value, index), 1_000_000)
        assert np.abs(np.subtract([*map(sys.getrefcount, watched)], before)).max() < 1000

    def with_updates():
        a, b = shared(np.ones(200)), shared(np.ones(200))
        f = function([i], a[i], updates={a: b[::-1], b: a + 1})
        assert_flat(lambda: f(index), 100_000)

    def through_python():
        double = tenfold.wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])(lambda v: 2 * v)
        f = function([x], double(x).sum())
        assert_flat(lambda: f([1.0] * 200), 3000)

    def failing():
        f = function([x, i], [x + 1, (x[0] + pt.arange(i)).cumsum()[x.argmax() + 500 - i]])

        def work():
            with pytest.raises(IndexError):
                f(value, outside)

        assert_flat(work, 3000)

    each(plain, with_updates, through_python, failing)


@isolated
def test_a_thousand_functions_dropped():
    numbers, value = np.random.default_rng(0), np.ones(2000)

    def from_the_cache():
        data = numbers.normal(size=2000)
        assert function([x], x * data)(value)[7] == data[7]

    def compiled_afresh():
        factor = numbers.normal()
        assert function([x], x * factor)(value)[7] == factor

    def nothing_holds_a_function_or_its_state():
        state = shared(np.ones(50))
        f = function([x], x.sum(), updates={state: state + 1})
        f(value)
        watched = weakref.ref(f), weakref.ref(state.get_value(borrow=True))
        del f, state
        gc.collect()
        assert [ref() for ref in watched] == [None, None]

    each(
        lambda: assert_flat(from_the_cache, 1000, 4 << 20),
        lambda: assert_flat(compiled_afresh, 150, 4 << 20),
        nothing_holds_a_function_or_its_state,
    )


@isolated
def test_scratch_of_changing_size():
    def build():
        f = function([x], (x.cumsum()[::-1].cumsum() * x.cumsum()).cumsum()[-1])
        for length in (300, 301):  # from here on, the length is symbolic
            f(np.ones(length))
        return f

    def check(f, length):
        value = np.linspace(0, 1, length)
        np.testing.assert_allclose(f(value), value.cumsum()[::-1].cumsum() @ value.cumsum())

    kept, numbers = build(), np.random.default_rng(0)
    each(
        lambda: assert_flat(lambda: check(kept, 10_000 + numbers.integers(20)), 2000, 4 << 20),
        lambda: assert_flat(lambda: check(build(), 50_000), 100, 4 << 20),
    )
