"""`scan_checkpoints` gives some of `scan`'s rows, and its gradient in less memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.scan import scan_checkpoints, until

x, a, n = pt.dvector("x"), pt.dscalar("a"), pt.lscalar("n")


def test_values_and_gradients_for_any_number_of_steps():
    step = lambda y, level, a: [y * y, a * level + y]
    squares, levels = scan_checkpoints(step, x, [None, a], a, save_every_N=3, return_updates=False)
    f = tenfold.function([x, a], [squares, levels, *tenfold.grad(levels[-1], [x, a])])
    for count, kept in [(7, [2, 5, 6]), (6, [2, 5]), (1, [0])]:
        y, powers = np.arange(1.0, count + 1), np.arange(count)[::-1]
        every = [0.5 ** (t + 2) + y[: t + 1] @ 0.5 ** np.arange(t, -1, -1) for t in range(count)]
        slope = (count + 1) * 0.5**count + y @ (powers * 0.5 ** (powers - 1))
        for result, want in zip(
            f(y, 0.5), [y[kept] ** 2, np.take(every, kept), 0.5**powers, slope]
        ):
            assert_allclose(result, want)


def test_steps_without_a_sequence_update_shared_variables():
    calls = tenfold.shared(0)
    step = lambda power: (power * a, {calls: calls + 1})
    powers, updates = tenfold.scan.scan_checkpoints(step, outputs_info=a, n_steps=n, save_every_N=2)
    f = tenfold.function([a, n], powers, "FAST_COMPILE", updates=updates)
    assert (f(2.0, 5).tolist(), f(2.0, 0).tolist(), calls.get_value()) == ([8, 32, 64], [], 5)


def test_the_gradient_keeps_only_the_checkpoints():
    start = np.linspace(0, 1, 500)

    def measured(loop, **options):
        last = loop(lambda y: pt.sin(y) * a, outputs_info=x, n_steps=400, **options)[0][-1]
        f = tenfold.function([x, a], tenfold.grad(last.sum(), a), profile=True)
        return f(start, 1.1), f.profile.peak_bytes

    (want, every), (slope, some) = (
        measured(tenfold.scan),
        measured(scan_checkpoints, save_every_N=20),
    )
    assert_allclose(slope, want)
    assert some < every / 4


def test_what_it_cannot_do_is_refused():
    with pytest.raises(RuntimeError, match="no taps"):
        scan_checkpoints(pt.add, outputs_info={"initial": x, "taps": [-2, -1]}, n_steps=4)
    with pytest.raises(ValueError, match="until"):
        scan_checkpoints(lambda y: (y, until(y > 0)), x)
    with pytest.raises(ValueError, match="save_every_N"):
        scan_checkpoints(pt.exp, x, save_every_N=0)
    with pytest.raises((ValueError, AssertionError), match=r"3.*5|5.*3"):
        tenfold.function([x], scan_checkpoints(pt.exp, x, n_steps=5)[0], "FAST_COMPILE")(np.ones(3))
