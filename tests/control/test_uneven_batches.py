"""Batches whose items take other paths, or have other lengths on the way."""

import numpy as np
import pytest
from control_checks import MODES, scan
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold import ifelse
from tenfold.extend import Blockwise
from tenfold.graph import vectorize_graph
from tenfold.scan import until

TABLE = np.array([1.0, 3.0, 2.0, 5.0])


def doubled(x):
    return scan(lambda y: (2 * y, until(2 * y > 20)), outputs_info=[x], n_steps=30)


def doublings(x):
    return x * 2.0 ** np.arange(1, np.floor(np.log2(20 / x)) + 2)


def guarded_step(x, k, table):
    return scan(lambda y: ifelse(k < 4, (y * table)[k], -y), outputs_info=[x], n_steps=3)[-1]


# Each takes a float, an integer and a vector: in Tenfold, and then in NumPy.
PROGRAMS = {
    "last before a stop": (lambda x, k, t: doubled(x)[-1], lambda x, k, t: doublings(x)[-1]),
    "mean before a stop": (
        lambda x, k, t: pt.sin(doubled(x)).mean(),
        lambda x, k, t: np.sin(doublings(x)).mean(),
    ),
    "number of steps": (
        lambda x, k, t: x * doubled(x).shape[0],
        lambda x, k, t: x * len(doublings(x)),
    ),
    "given number of steps": (
        lambda x, k, t: scan(lambda y: y * t, outputs_info=[x * t], n_steps=k).sum(0),
        lambda x, k, t: sum(x * t ** (j + 2) for j in range(k)),
    ),
    "even axis of an uneven value": (
        lambda x, k, t: x + pt.ones(pt.outer(t[:k], t).shape[1]),
        lambda x, k, t: x + np.ones(4),
    ),
    "stop inside a loop": (
        lambda x, k, t: scan(lambda y: doubled(y)[-1] / 9, outputs_info=[x], n_steps=2)[-1],
        lambda x, k, t: doublings(doublings(x)[-1] / 9)[-1] / 9,
    ),
    "slice": (lambda x, k, t: (x * t[:k]).sum(), lambda x, k, t: (x * t[:k]).sum()),
    "write to a slice": (
        lambda x, k, t: t[k:].set(x),
        lambda x, k, t: np.where(np.arange(4) < k, t, x),
    ),
    "range": (lambda x, k, t: (x ** pt.arange(k)).sum(), lambda x, k, t: (x ** np.arange(k)).sum()),
    "mask": (lambda x, k, t: (x * t[t < x]).sum(), lambda x, k, t: (x * t[t < x]).sum()),
    "guarded index": (
        lambda x, k, t: ifelse(k < 4, x * t[k], -x),
        lambda x, k, t: x * t[k] if k < 4 else -x,
    ),
    "guarded root": (
        lambda x, k, t: ifelse(x > 2, pt.sqrt(x - 2), x),
        lambda x, k, t: np.sqrt(x - 2) if x > 2 else x,
    ),
    "guarded index inside a loop": (
        guarded_step,
        lambda x, k, t: x * t[k] ** 3 if k < 4 else -x,
    ),
    "sides of other lengths": (
        lambda x, k, t: (ifelse(x > 2, t[1:], t) * x).sum(),
        lambda x, k, t: ((t[1:] if x > 2 else t) * x).sum(),
    ),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_each_item_has_its_own_value_and_gradient(name, mode):
    program, expected = PROGRAMS[name]
    x, k, table, xs, ks = pt.dscalar(), pt.lscalar(), pt.dvector(), pt.dvector(), pt.lvector()
    y, replace = program(x, k, table), {x: xs, k: ks}
    values, slopes = vectorize_graph([y, tenfold.grad(y.sum(), x)], replace)
    outputs = [values, slopes, tenfold.grad(values.sum(), xs)]
    f = tenfold.function([xs, ks, table], outputs, mode=mode, on_unused_input="ignore")
    points, counts, step = [1.1, 3.1, 7.1], [1, 6, 3], 1e-6
    here, up, down = (
        np.array([expected(a + shift, b, TABLE) for a, b in zip(points, counts)])
        for shift in (0, step, -step)
    )
    values, slopes, backward = f(points, counts, TABLE)
    assert_allclose(values, here)
    slope = (up - down).reshape(3, -1).sum(1) / (2 * step)
    assert_allclose([np.broadcast_to(slopes, 3), backward], [slope, slope], rtol=1e-6, atol=1e-8)


def test_derivative_of_a_blockwise_graph_follows_each_item():
    x, xs = pt.dscalar(), pt.dvector()
    op = Blockwise(tenfold.OpFromGraph([x], [doubled(x)[-1]]), "()->()")
    assert tenfold.grad(op(xs).sum(), xs).eval({xs: [1.0, 3.0, 7.0]}).tolist() == [32, 8, 4]


def test_two_batch_axes_and_an_empty_batch():
    x, xs = pt.dscalar(), pt.dmatrix()
    f = tenfold.function([xs], vectorize_graph(doubled(x)[-1], {x: xs}))
    assert f([[1.0, 3.0], [7.0, 11.0]]).tolist() == [[32, 24], [28, 22]]
    assert f(np.zeros((0, 2))).shape == (0, 2)
    assert "0 Python calls" in str(tenfold.explain(f))


def test_results_of_other_lengths_are_an_error():
    x, xs = pt.dscalar(), pt.dvector()
    f = tenfold.function([xs], vectorize_graph(doubled(x), {x: xs}))
    assert f([7.0, 8.0]).tolist() == [[14, 28], [16, 32]]
    with pytest.raises(ValueError, match="an item has shape"):
        f([1.0, 7.0])
