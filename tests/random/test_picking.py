"""Draws of positions cost what their algorithms need, and keep their streams."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plan_counts import heavy_work
from scipy import stats

import tenfold
import tenfold.tensor as pt
from tenfold.ops.picking import Earliest, Shuffled

MODES = ["FAST_RUN", "FAST_COMPILE"]


def seeded():
    return pt.random.shared_rng(seed=0)


def exchanged(pivots, n):
    order = np.arange(n)
    for place, pivot in enumerate(pivots):
        if pivot > place:
            order[[place, pivot]] = order[[pivot, place]]
    return order[: len(pivots)]


@pytest.mark.parametrize("mode", MODES)
def test_a_partial_shuffle_is_the_start_of_a_whole_one(mode):
    pivots, numbers = pt.lmatrix(), np.random.default_rng(0)
    f = tenfold.function([pivots], Shuffled()(pivots), mode)
    for k, n in [(0, 3), (1, 2), (7, 7), (7, 12), (300, 400), (300, 5000)]:
        given = numbers.integers(-2, n, (6, k))
        assert_array_equal(f(given), [exchanged(row, n) for row in given])


@pytest.mark.parametrize("mode", MODES)
def test_the_earliest_are_the_start_of_a_stable_sort(mode):
    times, k, numbers = pt.dmatrix(), pt.lscalar(), np.random.default_rng(0)
    f = tenfold.function([times, k], Earliest()(times, pt.arange(k)), mode)
    given = numbers.choice([*range(20), np.inf, np.nan], (9, 60))
    order = np.argsort(np.nan_to_num(given, nan=99, posinf=99), kind="stable")
    for count in (0, 1, 2, 3, 17, 59, 60):
        assert_array_equal(f(given, count), order[:, :count])
    with pytest.raises(ValueError, match="too few items"):
        f(given, 61)


def test_a_few_of_very_many():
    n = pt.lscalar()
    f = tenfold.function([n], seeded().choice(n, size=(5, 10), replace=False)[1])
    pivots = np.random.default_rng(0).integers(np.arange(50), 80)
    assert_array_equal(f(80).ravel(), exchanged(pivots, 80))
    picks = f(10**15).ravel()
    assert len(set(picks)) == 50 and stats.kstest(picks / 10**15, "uniform").pvalue > 1e-3
    with pytest.raises(ValueError, match="as many"):
        f(49)


def test_weighted_picks_are_the_first_to_arrive():
    p, weights = pt.dvector(), np.arange(1.0, 501)
    f = tenfold.function([p], seeded().choice(p.shape[0], size=20, replace=False, p=p)[1])
    arrivals = np.random.default_rng(0).exponential(size=500) / weights
    assert_array_equal(f(weights), arrivals.argsort()[:20])
    assert tenfold.explain(f).python_ops == []
    for wrong, message in [(-weights, "not negative"), (weights * (weights < 20), "as many")]:
        with pytest.raises(ValueError, match=message):
            f(wrong)


def test_probabilities_that_rows_share_are_summed_once():
    p, rows = pt.dvector(), pt.lscalar()
    draws = seeded().categorical(pt.broadcast_to(p, (rows, p.shape[0])))[1]
    f, shares = tenfold.function([p, rows], draws), np.random.default_rng(0).random(300)
    for n in (1, 2, 3, 4, 5, 200):
        weights = np.arange(1.0, n + 1) % 3
        expected = np.searchsorted(weights.cumsum(), shares * weights.sum(), "right")
        assert_array_equal(f(weights, 300), expected)
    assert heavy_work(f.inspect()[1], 5000, unknown=100) == []
    with pytest.raises(ValueError, match="not negative"):
        f(-weights, 300)


def test_single_trials_give_numpy_s_stream():
    p = np.tile([0, 1, 0.5, 1e-3, 0.3, 0.7, 0.999], 300)
    n = np.arange(p.size) % 5 // 3 + 1
    assert_array_equal(seeded().binomial(n, p)[1].eval(), np.random.default_rng(0).binomial(n, p))
