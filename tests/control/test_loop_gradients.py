"""First and second derivatives through loops, against finite differences of NumPy's loops."""

import numpy as np
import pytest
import scipy.special
from control_checks import check_derivatives, normal, scan
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.gradient import NullTypeGradError
from tenfold.scan import until


def accumulate(step, rows, state):
    return np.array([state := step(row, state) for row in rows])


def test_scalar_recurrence_over_part_of_a_sequence():
    def cost(xp, run, y, p):
        return xp.log(run(lambda y, v: 1 + p[0] * y**2 + p[1] * v, y, p[0] ** 2)).sum()

    check_derivatives(
        lambda y, p: cost(pt, lambda f, y, v: scan(f, y, v, n_steps=5), y, p),
        lambda y, p: cost(np, accumulate, y[:5], p),
        [normal(7), np.array([0.3, 0.6])],
    )


def test_forward_algorithm():
    def cost(logsumexp, run, emit, move):
        alphas = run(lambda e, a: e + logsumexp(a[:, None] + move, axis=0), emit[1:], emit[0])
        return logsumexp(alphas[-1])

    check_derivatives(
        lambda *xs: cost(pt.logsumexp, scan, *xs),
        lambda *xs: cost(scipy.special.logsumexp, accumulate, *xs),
        [normal(6, 3), normal(3, 3)],
    )


@pytest.mark.parametrize("batch", [(), (2,)])
def test_recurrent_network_with_large_weights(batch):
    def cost(xp, run, x, h, u, w):
        return (run(lambda x, h: xp.tanh(x @ u + h @ w), x, h) ** 2).sum()

    check_derivatives(
        lambda *xs: cost(pt, scan, *xs),
        lambda *xs: cost(np, accumulate, *xs),
        [normal(4, *batch, 2), normal(*batch, 9), normal(2, 9), normal(9, 9) / 3],
        second=False,
    )


def test_taps_several_states_and_backwards():
    def step(xp, now, ahead, old, recent, other, count):
        return xp.sin(old * now) + recent * other, other * 0.5 + ahead, count + 1, recent * count

    def symbolic(x, first):
        a, _, _, c = scan(
            lambda *xs: step(pt, *xs),
            {"input": x, "taps": [0, 1]},
            [{"initial": first, "taps": [-2, -1]}, first[0], 0, None],
            go_backwards=True,
        )
        return a[-1] + (c**2).sum()

    def reference(x, first):
        (old, recent), other, count, total = first, first[0], 0, 0
        for t in reversed(range(len(x) - 1)):
            new, other, count, c = step(np, x[t], x[t + 1], old, recent, other, count)
            old, recent, total = recent, new, total + c**2
        return recent + total

    check_derivatives(symbolic, reference, [normal(5), normal(2)])


def test_loop_that_stops_early():
    def symbolic(x, rate):
        trace = scan(lambda x, s: (s * rate + x**2, until(s > 3)), x, rate)
        return pt.sin(trace).sum() + trace[-1]

    def reference(x, rate):
        trace = accumulate(lambda x, s: s * rate + x**2, x, rate)
        trace = trace[: np.argmax(trace > 3) + 2]
        assert len(trace) < len(x)
        return np.sin(trace).sum() + trace[-1]

    check_derivatives(symbolic, reference, [normal(9), 1.3])


def test_nested_loops_and_a_branch():
    def cost(xp, run, choose, x, w):
        def outer(row, h):
            inner = run(lambda v, s: choose(v > 0, xp.sin(s * w), s * v), row, h)
            return inner.sum() * 0.3 + w

        return run(outer, x, w).sum()

    check_derivatives(
        lambda *xs: cost(pt, scan, tenfold.ifelse, *xs),
        lambda *xs: cost(np, accumulate, np.where, *xs),
        [normal(3, 4), 0.7],
    )


def test_map_with_indexing():
    index = np.array([2, 0, 2, 1])
    check_derivatives(
        lambda table: scan(lambda k: pt.exp(table[k]).sum() * k, index).sum(),
        lambda table: (np.exp(table[index]).sum(axis=1) * index).sum(),
        [normal(3, 2)],
    )


def test_third_derivative_forward_mode_and_no_steps():
    x, n = pt.dscalar(), pt.lscalar()
    total = scan(lambda s: s * x, None, x, n_steps=n).sum()
    third = tenfold.grad(tenfold.grad(tenfold.grad(total, x), x), x)
    f = tenfold.function([x, n], [third, tenfold.gradient.pushforward(total, x, pt.ones_like(x))])
    assert_allclose(f(2.0, 3), [6 + 24 * 2, 2 * 2 + 3 * 4 + 4 * 8])  # x**2 + x**3 + x**4
    assert_allclose(f(2.0, 0), [0, 0])


def test_truncated_gradient():
    x = pt.dvector()
    trace = scan(lambda x, s: 2 * s + x, x, 0.0, truncate_gradient=2)
    f = tenfold.function([x], [trace, tenfold.grad(trace[-1], x)])
    assert_allclose(f([1, 1, 1, 1]), [[1, 3, 7, 15], [0, 0, 2, 1]])
    assert_allclose(f([1]), [[1], [1]])


def test_only_the_paths_asked_for_need_a_derivative():
    class Opaque(tenfold.graph.Op):
        itypes = otypes = [pt.dscalar]

        def perform(self, node, inputs, storage):
            storage[0][0] = inputs[0] * 3

    x, w = pt.dvector(), pt.dscalar()
    cost = scan(lambda x, s: s + w * Opaque()(x), x, 0.0)[-1]
    assert tenfold.function([x, w], tenfold.grad(cost, w), on_unused_input="ignore")([1, 2], 5) == 9
    with pytest.raises(NullTypeGradError):
        tenfold.grad(cost, x)


def test_gradient_holds_the_draws_fixed():
    def step(level, generator):
        generator, noise = generator.normal()
        return level + scale * noise, generator

    scale, generator = pt.dscalar(), tenfold.shared(np.random.default_rng(3))
    last = scan(step, None, [0.0, generator], n_steps=4)[0][-1]
    total = np.random.default_rng(3).normal(size=4).sum()
    assert_allclose(
        tenfold.function([scale], [last, tenfold.grad(last, scale)])(2), [2 * total, total]
    )
