"""A call that fails or is interrupted changes nothing, and the next call works."""

import signal
import threading
import time
from functools import partial

import numpy as np
import pytest
from isolation import each, isolated
from numpy.testing import assert_array_equal
from tenfold.raise_op import Assert

import tenfold
import tenfold.tensor as pt
from tenfold import function, shared

LONG = 400_000  # enough for threads
k = pt.lscalar("k")  # 0 for a good call


@tenfold.wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
def reciprocal(x):
    return np.array(1 / float(x))


def in_a_loop(fault):
    def step(turn, total):
        return total + fault(k * pt.eq(turn, 5), total + pt.ones(40))

    def looped(k, new):
        return tenfold.scan(step, pt.arange(9), new[0], return_updates=False)[-1]

    looped.__name__ = f"{fault.__name__} in a loop"
    return looped


def bad_index(k, new):
    return new[new.argmin() + k * 10**7]


def bad_index_in_a_thread(k, new):
    return pt.tanh(new[pt.arange(LONG) + k]).sum()


def bad_scatter(k, new):
    return pt.inc_subtensor(new[pt.arange(LONG) + k], 1.0).max()


def bad_lengths(k, new):
    return (new[:30] * pt.tanh(new[: 30 + k * (new.min() > -9)])).sum()


def failed_assertion(k, new):
    return Assert("no")(new[0], new.min() > 1e9 * k - 1e8)


def user_exception(k, new):
    return reciprocal((1 - k) * (1 + new[0] ** 2))


def refused_allocation(k, new):
    return (new[0] + pt.arange(1 + k * 2**44)).cumsum().max()  # beyond 47-bit addresses


def bad_parameter(k, new):
    return pt.random.shared_rng(seed=0).normal(0, new[0] ** 2 * (1 - 2 * k))[1]


def with_state(make_output):
    """A function that updates an array, a count and a generator, and a reader of those."""
    array, count, rng = shared(np.ones(LONG)), shared(0), pt.random.shared_rng(seed=1)
    after, noise = rng.uniform()
    new = array + noise
    f = function([k], make_output(k, new), updates={array: new, count: count + 1, rng: after})
    return f, lambda: (array.get_value(), count.get_value(), rng.get_value().bit_generator.state)


def assert_state_after(calls, state):
    numbers, level = np.random.default_rng(1), 1.0
    for _ in range(calls):
        level += numbers.uniform()
    assert_array_equal(state[0], level)
    assert state[1:] == (calls, numbers.bit_generator.state)


def check_failure(fault, error):
    f, state = with_state(fault)
    for calls in range(3):
        with pytest.raises(error):
            f(np.array(1))
        assert_state_after(calls, state())
        assert np.isfinite(f(np.array(0)))
    assert_state_after(3, state())


FAULTS = {
    bad_index: IndexError,
    bad_lengths: ValueError,
    failed_assertion: AssertionError,
    user_exception: ZeroDivisionError,
    refused_allocation: MemoryError,
}


@isolated
def test_a_failed_call_changes_nothing():
    faults = FAULTS | {in_a_loop(fault): error for fault, error in FAULTS.items()}
    faults |= {
        bad_index_in_a_thread: IndexError,
        bad_scatter: IndexError,
        bad_parameter: ValueError,
    }
    each(*(partial(check_failure, *pair) for pair in faults.items()))


def interrupt(call, *arguments):
    """The call would take far longer than the process is allowed, if it went on."""
    # Another Python thread sends the signal, so this also shows that the call releases the GIL.
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    began = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        call(*arguments)
    assert time.process_time() - began < 2 * 1.2  # two threads, and a second after the signal


def scalar_loop(k, new):
    step = lambda total: pt.cos(total)
    return tenfold.scan(step, outputs_info=new[0], n_steps=1 + k * 10**12, return_updates=False)[-1]


def vector_loop(k, new):
    trace = tenfold.scan(pt.tanh, outputs_info=new, n_steps=1 + k * 10**9, return_updates=False)
    return trace[-1].sum()


def square_kernel(k, new):
    part = new[: 1 + k * (LONG - 1)]
    return pt.tanh(part[:, None] * new).sum()


def check_interrupt(make_output):
    f, state = with_state(make_output)
    f(0)
    interrupt(f, 1)
    assert_state_after(1, state())
    f(0)
    assert_state_after(2, state())


@isolated(seconds=120)
def test_ctrl_c_stops_loops_kernels_and_compiles():
    def compile_():
        x = y = pt.dscalar("x")
        for _ in range(1500):
            y = pt.sin(y) + x
        f, expected = function([x], [y, tenfold.grad(y, x)]), 0.5
        interrupt(f, 0.5)
        for _ in range(1500):
            expected = np.sin(expected) + 0.5
        assert f(0.5)[0] == pytest.approx(expected)

    def kernel():
        x = pt.dvector("x")
        f = function([x], pt.tanh(x[:, None] * x).sum())
        f([1.0]), f([1.0, 2.0])
        interrupt(f, np.ones(200_000))
        assert f([2.0]) == pytest.approx(np.tanh(4))

    each(*(partial(check_interrupt, f) for f in (scalar_loop, vector_loop)), kernel, compile_)


@isolated(seconds=120)
def test_ctrl_c_stops_a_kernel_that_reads_the_updated_state():
    check_interrupt(square_kernel)


@isolated(seconds=120)
def test_ctrl_c_stops_a_kernel_whose_first_axis_is_short():
    x, y = pt.dvectors("x", "y")
    f = function([x, y], pt.tanh(x[:, None, None] * y[:, None] + y).sum())
    f([1.0], [1.0]), f([1.0, 2.0], [1.0, 2.0])
    interrupt(f, np.ones(2), np.ones(LONG))
    assert f([2.0], [1.0]) == pytest.approx(np.tanh(3))
