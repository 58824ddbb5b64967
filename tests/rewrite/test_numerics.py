"""Rewritten graphs are right where the formula as written overflows, cancels or gives NaN."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt

inf, nan = np.inf, np.nan
MODES = pytest.mark.parametrize("mode", ["FAST_COMPILE", "FAST_RUN"])


def logistic(xp, x):
    return 1 / (1 + xp.exp(-x))


FORMULAS = [
    (lambda xp, x: xp.log(1 + x), [1e-20, -1e-18]),
    (lambda xp, x: xp.exp(x) - 1, [1e-20, -1e-18]),
    (lambda xp, x: xp.log(xp.exp(x) + 1), [-50, 900]),
    (lambda xp, x: xp.log(1 - xp.exp(x)), [-1e-20, -50]),
    (lambda xp, x: xp.log(xp.exp(x) - 1), [1e-20, 900]),
    (lambda xp, x: xp.log(logistic(xp, x)), [-900, 50]),
    (lambda xp, x: xp.log(1 - logistic(xp, x)), [900, -50]),
    (lambda xp, x: 1 - logistic(xp, x), [50, -5]),
    (lambda xp, x: xp.exp(x) / (1 + xp.exp(x)), [-50, 30]),
    (lambda xp, x: xp.log(xp.exp(x) + xp.exp(2 * x)), [-900, 900]),
    (lambda xp, x: xp.log(xp.exp(2 * x) - xp.exp(x)), [900, 1e-3]),
    (lambda xp, x: xp.log(xp.erfc(x)), [40, -1]),
    (lambda xp, x: xp.log(0.5 * (1 + xp.erf(x))), [-20, 1]),
]


@MODES
def test_values_and_gradients_match_arbitrary_precision(mode):
    inputs = [pt.tensor(shape=(2,)) for _ in FORMULAS]
    values = [formula(pt, x) for (formula, _), x in zip(FORMULAS, inputs)]
    slopes = [tenfold.grad(value.sum(), x) for value, x in zip(values, inputs)]
    f = tenfold.function(inputs, values + slopes, mode=mode)
    results = f(*(np.array(points, "float64") for _, points in FORMULAS))
    with mp.workdps(500):
        for k, (formula, points) in enumerate(FORMULAS):
            exact = [formula(mp, mp.mpf(p)) for p in points]
            step = mp.mpf("1e-60")
            slope = [(formula(mp, p + step) - y) / step for p, y in zip(points, exact)]
            assert_allclose(results[k], np.array(exact, float), rtol=1e-12, err_msg=f"value {k}")
            got = results[len(FORMULAS) + k]
            assert_allclose(got, np.array(slope, float), rtol=1e-9, err_msg=f"slope {k}")


@MODES
def test_gradients_written_before_any_stabilization(mode):
    x, y = pt.dvector(), pt.tensor(dtype="bool", shape=(None,))
    p, e = pt.sigmoid(x), pt.exp(x)
    bernoulli = (pt.switch(y, 1, 0) / p - pt.switch(y, 0, 1) / (1 - p)) * p * (1 - p)
    outputs = [1 / p * p * (1 - p), 1 / (1 + e) * e, bernoulli, pt.switch(y, 0.0, 1.0) / x * e]
    f = tenfold.function([x, y], outputs, mode=mode)
    results = f(np.array([-900.0, 900.0, 0.0]), np.array([True, False, True]))
    assert_array_equal(results[:3], [[1, 0, 0.5], [0, 1, 0.5], [1, -1, 0.5]])
    assert results[3][2] == 0


@MODES
def test_domains_and_infinities_survive(mode):
    x, y = pt.dvector(), pt.dvector()
    outputs = [
        pt.exp(pt.log(x)),
        pt.sqrt(x) ** 2,
        pt.log(pt.exp(x) + pt.exp(y)),
        (y / pt.sqrt(x)) ** 2,
        pt.log1mexp(pt.log1mexp(x)),
    ]
    a, b = np.array([-2.0, 0.0, 3.0, -inf, inf]), np.array([1.0, 1.0, nan, -inf, inf])
    with np.errstate(all="ignore"):
        rooted = np.where(a < 0, nan, a)
        wanted = [rooted, rooted, np.logaddexp(a, b), b**2 / rooted, np.where(a > 0, nan, a)]
    assert_allclose(tenfold.function([x, y], outputs, mode=mode)(a, b), wanted, rtol=1e-14)


def test_log_of_a_mean_of_exponentials_does_not_overflow():
    x = pt.dvector()
    y = pt.log(pt.exp(x).mean())
    f = tenfold.function([x], [y, tenfold.grad(y, x)], mode="FAST_COMPILE")
    assert_allclose(np.hstack(f([900.0, 900.0])), [900, 0.5, 0.5])


def test_quotient_that_is_rounded_or_returned_is_exact():
    x, s = pt.dvector(), pt.dscalar()
    f = tenfold.function([x, s], [pt.floor((x + 49) / s), x / 49, (2 * x / s).astype("int64")])
    steps = np.arange(40)
    assert_array_equal(f(49.0 * steps, 49.0), [steps + 1, steps, 2 * steps])


def test_guard_over_no_data_adds_nothing():
    x, s = pt.dvector(), pt.dscalar()
    f = tenfold.function([x, s], pt.switch(s > 0, x, -inf).sum(), mode="FAST_COMPILE")
    assert [f([], -1.0), f([1.0, 2.0], -1.0), f([1.0, 2.0], 1.0)] == [0, -inf, 3]


def test_long_product_that_is_rescaled_as_it_goes_stays_in_range():
    x, s = pt.tensor(shape=(20,)), pt.dscalar()
    y = x
    for _ in range(40):
        y = y * x / s
    assert_allclose(tenfold.function([x, s], y.sum())(np.full(20, 1e10), 1e10), 2e11)


@MODES
def test_power_of_a_scaled_exponential_keeps_signs_and_zeros(mode):
    u, y, data = pt.tensor(shape=(3,)), pt.dscalar(), np.array([-2.0, 0.0, 3.0])
    f = tenfold.function([u, y], (data / pt.exp(u)) ** y, mode=mode)
    alone = pt.diag((data / pt.exp(u)) ** y).sum(0)  # behind a sum, where the rule may apply
    summed = tenfold.function([u, y], alone, mode=mode)
    point = np.array([0.5, -1.0, 2.0])
    for exponent in (0.0, 3.0, 0.5, -2.0):
        with np.errstate(all="ignore"):
            wanted = (data / np.exp(point)) ** exponent
        assert_allclose([f(point, exponent), summed(point, exponent)], [wanted] * 2, rtol=1e-14)


def test_input_that_cancels_while_stabilizing_has_a_zero_gradient():
    x, y = pt.dvector(), pt.dscalar()
    costs = [(x * y / y).sum(), (x + y - y).sum(), pt.special.softmax(x + y)[0]]
    f = tenfold.function([x, y], [tenfold.grad(c, y) for c in costs], on_unused_input="ignore")
    assert_allclose(f([1.0, 2.0], 3.0), 0, atol=1e-15)


def test_an_infinite_factor_of_scattered_values_spares_the_other_places():
    scale, values = pt.dscalar("scale"), pt.dvector("values")
    places = np.arange(16) % 2
    f = tenfold.function([scale, values], pt.ones(4)[places].inc(scale * values))
    assert f(np.inf, np.ones(16)).tolist() == [np.inf, np.inf, 1, 1]
    assert f(2.0, np.ones(16)).tolist() == [17, 17, 1, 1]
