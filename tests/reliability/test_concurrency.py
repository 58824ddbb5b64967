"""Threads and processes."""

import hashlib
import multiprocessing
import operator
import os
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from isolation import each, isolated, needs_posix, run
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold import function, shared
from tenfold.native.runtime import thread_count

x = pt.dvector("x")
LARGE = np.linspace(-1, 1, 400_003)


def together(work, count=6):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def many_threads_call_one_function():
    i = pt.lscalar("i")
    f = function([x, i], pt.exp(x).cumsum()[i] + pt.tanh(x).sum())

    def work(k):
        value = LARGE[: (50, 5000, None)[k % 3]] + k
        expected = np.exp(value).sum() + np.tanh(value).sum()
        for _ in range(20):
            assert_allclose(f(value, np.array(-1)), expected, rtol=1e-10)
            with pytest.raises(IndexError, match=str(10**7 + k)):
                f(value, np.array(10**7 + k))

    together(work)


def many_threads_compile():
    def work(k):
        cost = (pt.exp(x / (k + 2)) * x).sum()
        result = function([x], tenfold.grad(cost, x))(LARGE[:99])
        assert_allclose(result, np.exp(LARGE[:99] / (k + 2)) * (1 + LARGE[:99] / (k + 2)))

    together(work)


def updates_do_not_interleave():
    array, count = shared(np.zeros(200_000)), shared(0)
    f = function(
        [], [count, array.min(), array.max()], updates={array: array + 1, count: count + 1}
    )
    seen = together(lambda _: [tuple(map(int, f())) for _ in range(20)])
    assert sorted(sum(seen, [])) == [(k, k, k) for k in range(120)]  # noqa: RUF017


def each_thread_gets_its_own_exception():
    @tenfold.wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])
    def refuse(value):
        raise KeyError(int(value[0]))

    f = function([x], refuse(x + 1))

    def work(k):
        for _ in range(50):
            with pytest.raises(KeyError, match=str(k + 1)):
                f(np.full(3, float(k)))

    together(work)


@isolated
def test_threads():
    sys.setswitchinterval(1e-4)
    each(
        many_threads_call_one_function,
        many_threads_compile,
        updates_do_not_interleave,
        each_thread_gets_its_own_exception,
    )


def in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=lambda: (signal.alarm(10), work()))
    child.start()
    child.join()
    assert child.exitcode == 0


@needs_posix
@isolated
def test_fork():
    count = shared(0)
    f, expected = function([x], pt.exp(x).sum(), updates={count: count + 1}), np.exp(LARGE).sum()

    def work():
        assert_allclose(f(LARGE), expected)
        assert_allclose(function([x], pt.exp(2 * x).sum())(LARGE / 2), expected)

    f(LARGE)
    in_a_fork(work)
    assert count.get_value() == 1
    work()


def test_spawn(monkeypatch):
    monkeypatch.delenv("TENFOLD_NUM_THREADS", raising=False)
    f, expected = function([x], pt.exp(x).sum()), np.exp(LARGE).sum()
    assert_allclose(f(LARGE), expected)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_allclose(pool.submit(operator.call, f, LARGE).result(), expected)
        assert pool.submit(thread_count).result() == 1


@needs_posix
@isolated
def test_a_fork_while_another_thread_is_in_a_call_with_updates():
    inside, forked, parent, count = threading.Event(), threading.Event(), os.getpid(), shared(0)

    @tenfold.wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])
    def pause(value):
        inside.set()
        if os.getpid() == parent:
            forked.wait()
        return value

    f = function([x], pause(x) + 1, updates={count: count + 1})
    threading.Thread(target=f, args=([1.0],), daemon=True).start()
    inside.wait()
    in_a_fork(lambda: assert_array_equal(f([1.0]), [2]))


def print_digest():
    m, i = pt.dmatrix("m"), pt.lvector("i")
    numbers = np.random.default_rng(0)
    value, matrix = numbers.normal(size=400_003), numbers.normal(size=(1201, 333))
    picks = numbers.integers(0, 50, len(value))
    outputs = [pt.exp(x).sum(), pt.zeros(50)[i].inc(pt.tanh(x)), pt.exp(m).sum(0), pt.exp(m).sum(1)]
    outputs += [pt.zeros(50)[i].set(x), pt.logsumexp(x.astype("float32")), pt.tanh(x)]
    f = function([x, m, i], outputs)
    for cut in (None, -7, -7):
        results = f(value[:cut], matrix[:cut], picks[:cut])
        assert_allclose(results[1], np.bincount(picks[:cut], np.tanh(value[:cut])), rtol=1e-9)
        print(hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest())


def test_results_do_not_depend_on_the_number_of_threads():
    digests = {run(print_digest, environment={"TENFOLD_NUM_THREADS": count}) for count in "123"}
    assert len(digests) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@isolated(environment={"TENFOLD_NUM_THREADS": "3"})
def test_small_calls_start_no_thread_and_idle_threads_sleep():
    def threads():
        return set(os.listdir("/proc/self/task"))

    f, before = function([x], pt.exp(x).sum()), threads()
    for n in (10, 100, 1000):
        f(LARGE[:n])
    assert threads() == before
    for _ in range(5):
        f(LARGE)
    assert len(threads() - before) == 2
    time.sleep(0.1)
    began = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - began < 0.03
    assert_allclose(f(LARGE), np.exp(LARGE).sum())
