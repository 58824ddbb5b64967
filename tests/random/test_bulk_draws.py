"""The vector samplers, against SciPy's distributions."""

from functools import partial
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tenfold
import tenfold.tensor as pt
from tenfold.compile.stacks import over_stacks
from tenfold.graph.builder import Builder
from tenfold.graph.frozen import Graph
from tenfold.graph.generator import pack, random_generator_type
from tenfold.graph.interpreter import interpret
from tenfold.ops.quantiles import TruncatedQuantile
from tenfold.ops.random import Draw
from tenfold.rewrite.bulk_draws import in_bulk

WIDTH, CALLS = 101, 400
# For each sampler: SciPy's distribution, parameters inside and beyond its range, and bad ones.
CASES = {
    "poisson": (stats.poisson, [(0.02,), (3.0,), (31.0,), (33.0,), (1e6,)], (-1.0,)),
    "negative_binomial": (
        stats.nbinom,
        [(0.05, 0.02), (5.0, 0.6), (1e9, 1 - 1e-8), (0.1, 0.001), (50.0, 0.3)],
        (1.0, 1.5),
    ),
    "binomial": (
        stats.binom,
        [(3, 0.5), (20, 0.97), (60, 0.45), (10**10, 1e-9), (1000, 0.4)],
        (-1, 0.5),
    ),
    "normal": (stats.norm, [(1.0, 2.0)], (0.0, -1.0)),
    "lognormal": (lambda m, s: stats.lognorm(s, scale=np.exp(m)), [(1.0, 0.5)], (0.0, -1.0)),
    "gamma": (
        lambda shape, scale: stats.gamma(shape, scale=scale),
        [(0.03, 1.0), (0.7, 3.0), (1.0, 0.5), (40.0, 2.0), (1e12, 1.0)],
        (1.0, -1.0),
    ),
    "standard_t": (stats.t, [(0.1,), (0.5,), (4.0,), (1e10,)], (0.0,)),
}


def bulk_graph(method, parameters, lengths):
    inputs = [pt.tensor(dtype=x.dtype.name, shape=x.shape) for x in parameters]
    state = random_generator_type()
    after, draws = Draw(method)(state, *inputs, *(pt.constant(n, dtype="int64") for n in lengths))
    graph = Builder(partial(in_bulk, 10**6)).graph(Graph([*inputs, state], [draws, after]))
    assert Draw(method) not in [node.op for node in graph.nodes]
    return graph


def drawn(graph, parameters):
    state = pack(np.random.default_rng(0))
    (draws,) = over_stacks(graph, CALLS, [x[None] for x in parameters], [state])
    assert_allclose(draws[0], interpret(graph, [*parameters, state])[0], 1e-9)
    return draws


@pytest.mark.parametrize("method", CASES)
def test_draws_have_their_distribution_and_their_errors(method):
    family, rows, bad = CASES[method]
    parameters = [np.array(column)[:, None] for column in zip(*rows)]
    graph = bulk_graph(method, parameters, [len(rows), WIDTH])
    draws, rng = drawn(graph, parameters), np.random.default_rng(1)
    for k, row in enumerate(rows):
        values, exact = draws[:, k].ravel(), family(*row)
        distinct, places = np.unique(values, return_inverse=True)
        shares = exact.cdf(distinct)[places]
        if values.dtype.kind == "i":
            shares -= exact.pmf(distinct)[places] * rng.random(values.size)
        assert stats.kstest(shares, "uniform", method="asymp").pvalue > 1e-3, row
        assert 0 < (shares > 0.9997).sum() < 30, row
        assert abs(np.corrcoef(shares[1:], shares[:-1])[0, 1]) < 0.02, row
    for array, value in zip(parameters, bad):
        array[-1] = value
    with pytest.raises(ValueError, match=f"{method} needs"):
        drawn(graph, parameters)


@pytest.mark.parametrize(
    ("method", "rows", "expected"),
    [
        ("binomial", [(0, 0.3), (7, 0), (7, 1), (2**62, 1), (2**62, 0)], [0, 0, 7, 2**62, 0]),
        ("poisson", [(0.0,)] * 5, [0] * 5),
        ("normal", [(inf, 1.0)], [inf]),
        ("gamma", [(0, 1), (2, 0), (nan, 1), (1, nan), (inf, 1)], [0, 0, nan, nan, inf]),
    ],
)
def test_certain_outcomes(method, rows, expected):
    parameters = [np.array(column)[:, None] for column in zip(*rows)]
    draws = drawn(bulk_graph(method, parameters, [len(rows), WIDTH]), parameters)
    assert_array_equal(draws, np.broadcast_to(np.array(expected)[:, None], draws.shape))


def test_few_categories_keep_their_stream():
    running = np.cumsum(np.random.default_rng(2).random((WIDTH, 4)) * [1, 0, 1, 2], axis=1)
    draws = drawn(bulk_graph("categorical", [running], [WIDTH]), [running])
    targets = np.random.default_rng(0).random((CALLS, WIDTH, 1)) * running[:, -1:]
    assert_array_equal(draws, (running[:, :-1] <= targets).sum(-1))


def test_the_truncated_quantile_near_and_far():
    ends = [(-inf, inf), (-1, 0.5), (-inf, -27), (-28.5, -28.4), (-40, -28), (-301, -300)]
    low, high = np.array([*ends, (-inf, -1e5), (-inf, -1e200)]).T[..., None]
    shares = np.array([1e-12, 0.01, 0.5, 0.999])
    inputs = [pt.dcol(), pt.dcol(), pt.dvector()]
    expected = stats.truncnorm.ppf(shares, low[:-1], high[:-1])
    for mode in ("FAST_RUN", "FAST_COMPILE"):
        found = tenfold.function(inputs, TruncatedQuantile()(*inputs), mode)(low, high, shares)
        assert_allclose(found[:-1], expected, 1e-11, 1e-14)
        assert_array_equal(found[-1], -1e200)
