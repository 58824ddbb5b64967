"""Logarithms far out in a tail, and slopes where zero meets infinity, against mpmath.

Each formula is written once, as a user would write it, and runs on both libraries.
"""

from types import SimpleNamespace

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold import gradient


def briefly(function):
    """Special functions are slow at the precision that 1 - p needs, and a tail does not need it."""
    return mp.workdps(90)(function)


def by_smaller_tail(lower, upper):
    def chance(*arguments):
        rest = briefly(upper)(*arguments)
        return 1 - rest if rest < 0.5 else briefly(lower)(*arguments)

    return chance


def erfc(x):
    return 1 - mp.erf(x) if abs(x) < 1 else 2 - erfc(-x) if x < 0 else briefly(mp.erfc)(x)


EXACT = SimpleNamespace(
    **{name: getattr(mp, name) for name in ("exp", "log", "log1p", "tanh", "cosh", "sinh", "sqrt")},
    erf=lambda x: 1 - erfc(x),
    erfc=erfc,
    gamma=briefly(mp.gamma),
    arctan=mp.atan,
    pi=mp.pi,
    sigmoid=mp.sigmoid,
    softplus=lambda x: mp.log1p(mp.exp(x)),
    log1mexp=lambda x: mp.log(-mp.expm1(x)),
    gammainc=by_smaller_tail(
        lambda a, x: mp.gammainc(a, 0, x, regularized=True),
        lambda a, x: mp.gammainc(a, x, mp.inf, regularized=True),
    ),
    betainc=lambda a, b, x: by_smaller_tail(
        lambda x, _: mp.betainc(a, b, 0, x, regularized=True),
        lambda _, y: mp.betainc(b, a, 0, y, regularized=True),
    )(x, 1 - x),
    i0=briefly(lambda x: mp.besseli(0, x)),
    i1=briefly(lambda x: mp.besseli(1, x)),
    iv=briefly(mp.besseli),
    kv=briefly(mp.besselk),
)


def normal(m, x):
    return 0.5 * (1 + m.erf(x / 2**0.5))


def student(m, x):
    root = m.sqrt(x**2 + 3)
    return m.betainc(1.5, 1.5, (x + root) / (2 * root))


def between(m, upper, lower):
    return upper + m.log1mexp(lower - upper)


BOTH, WIDE = [-45, -9, -0.7, 0, 0.4, 9, 45], [-800, -45, -0.7, 0, 0.4, 45, 800]
HUGE = [-1e17, -1e9, -2, 0, 3, 1e9, 1e17]
FORMULAS = {
    "normal": (lambda m, x: m.log(normal(m, x)), BOTH),
    "normal, upper": (lambda m, x: m.log(1 - normal(m, x)), BOTH),
    "normal, by log1p": (lambda m, x: m.log1p(-0.5 * m.erfc(x)), BOTH),
    "normal, spread out": (lambda m, x: m.log(0.5 - m.erf(x) / 2), BOTH),
    "normal, from its log": (lambda m, x: m.log1mexp(m.log(normal(m, x))), BOTH),
    "normal, interval": (lambda m, x: m.log(normal(m, x + 1) - normal(m, x)), BOTH),
    "normal, interval of logs": (
        lambda m, x: between(m, m.log(normal(m, x + 1)), m.log(normal(m, x))),
        BOTH,
    ),
    "half normal": (lambda m, x: m.log1p(-m.erfc(x)), [1e-30, 0.3, 9, 20]),
    "half normal, upper": (lambda m, x: m.log1mexp(m.log1p(-m.erfc(x))), [1e-30, 0.3, 9, 30]),
    "erfc": (lambda m, x: m.log(m.erfc(x)), [-30, -1e-20, 0, 1e-20, 30]),
    "logistic, interval": (lambda m, x: m.log(m.sigmoid(x + 1) - m.sigmoid(x)), WIDE),
    "logistic, interval of logs": (
        lambda m, x: between(m, -m.softplus(-x - 1), -m.softplus(-x)),
        WIDE,
    ),
    "logistic, by tanh": (lambda m, x: m.log((1 - m.tanh(x)) / 2), WIDE),
    "logistic, squared": (lambda m, x: m.log(m.sigmoid(x) ** 2 * m.sigmoid(-x)), WIDE),
    "log1p of tanh": (lambda m, x: m.log1p(m.tanh(x)), [-400, -20, -1e-20, 1e-20, 3]),
    "cloglog": (lambda m, x: m.log(1 - m.exp(-m.exp(x))), [-800, -45, -0.7, 0, 4, 7]),
    "cloglog, upper": (lambda m, x: m.log(1 - (1 - m.exp(-m.exp(x)))), [-800, -45, 0, 4, 7]),
    "loglog, upper": (lambda m, x: m.log1mexp(-m.exp(-x)), [-7, -4, 0, 45, 800]),
    "cauchy": (lambda m, x: m.log(0.5 + m.arctan(x) / m.pi), [-1e17, -1e9, -2, 0, 3]),
    "gamma": (lambda m, x: m.log(m.gammainc(200, x)), [1e-3, 150, 260, 900]),
    "gamma, upper": (lambda m, x: m.log(1 - m.gammainc(2.5, x)), [1e-30, 2, 900]),
    "gamma, in its shape": (lambda m, x: m.log1mexp(m.log(m.gammainc(x, 900))), [0.5, 30, 800]),
    "gamma, interval": (lambda m, x: m.log(m.gammainc(3, 2 * x) - m.gammainc(3, x)), [1e-9, 900]),
    "beta, upper": (lambda m, x: m.log(1 - m.betainc(2, 700, x)), [1e-20, 1e-3, 0.7]),
    "student": (lambda m, x: m.log(student(m, x)), HUGE),
    "student, upper": (lambda m, x: m.log1mexp(m.log(student(m, x))), HUGE),
    "sine of a slope": (lambda m, x: m.log(1 - x / m.sqrt(2 + x * x)), HUGE[2:]),
    "quadratic root": (lambda m, x: -x + m.sqrt(x * x - 4), [-1e9, 3, 1e9, 1e17]),
    "share": (lambda m, x: m.log(1 - 3 / (x * x + 3)), [1e-12, 2, 1e12]),
    "erf of a small exponential": (lambda m, x: m.log(m.erf(m.exp(x))), [-800, -45, -3, 0]),
    "tanh of a small exponential": (lambda m, x: m.log(m.tanh(3 * m.exp(x))), [-800, -45, -3]),
    "power of a complement": (lambda m, x: m.log1mexp(2 * m.log1p(-m.exp(x))), [-800, -45, -1]),
    "gamma function": (lambda m, x: m.log(m.gamma(x)), [-1.5, 0.3, 200]),
    "softplus": (lambda m, x: m.log(m.softplus(x)), WIDE),
    "cosh": (lambda m, x: m.log(m.cosh(x)) + 1, WIDE),
    "sinh": (lambda m, x: m.log(m.sinh(x)), [1e-20, 2, 800]),
    "bessel": (lambda m, x: m.log(m.i0(x) * x) + m.log(m.i1(x)), [0.5, 900, 1e12]),
    "bessel, of any order": (lambda m, x: m.log(m.iv(300, x)) + m.log(m.kv(2.5, x)), [0.5, 1e4]),
    "bell times a factor": (lambda m, x: m.log(x * m.exp(-x * x) / (1 + x) / 3), [0.5, 40]),
    "two negative factors": (lambda m, x: m.log(x * m.exp(x) * (x - 1)), [-800, -2, 800]),
    "power": (lambda m, x: m.log((x * x + 1) ** (-x)), [-300, 2, 300]),
    "mixture": (
        lambda m, x: m.log(m.sigmoid(x) * m.exp(-x * x) + (1 - m.sigmoid(x)) * normal(m, x)),
        BOTH,
    ),
}


def exact_slope(formula, x, order):
    step = mp.mpf("1e-25") * (min(abs(x), 1) or 1)
    values = [formula(EXACT, x + k * step) for k in (-1, 0, 1)]
    rises = [values[1], (values[2] - values[0]) / 2, values[2] - 2 * values[1] + values[0]]
    return float(rises[order] / step**order)


@pytest.mark.parametrize("name", FORMULAS)
def test_value_and_slope_are_right_far_out(name):
    formula, points = FORMULAS[name]
    x = pt.dvector("x")
    y = formula(pt, x)
    with mp.workdps(1000):
        expected = [[exact_slope(formula, mp.mpf(p), order) for p in points] for order in (0, 1)]
    for mode in ("FAST_RUN", "FAST_COMPILE"):
        found = tenfold.function([x], [y, tenfold.grad(y.sum(), x)], mode=mode)(points)
        assert_allclose(found[0], expected[0], rtol=1e-11, atol=1e-300)
        assert_allclose(found[1], expected[1], rtol=1e-7, atol=1e-300)


@pytest.mark.parametrize(
    "name", ["normal", "cloglog", "logistic, interval", "cosh", "sine of a slope", "softplus"]
)
def test_stable_forms_are_smooth_where_their_branches_meet(name):
    formula, points = FORMULAS[name][0], [-1, -0.3, 0, 0.5]
    x = pt.dvector("x")
    curvature = tenfold.grad(tenfold.grad(formula(pt, x).sum(), x).sum(), x)
    with mp.workdps(100):
        expected = [exact_slope(formula, mp.mpf(p), 2) for p in points]
    assert_allclose(curvature.eval({x: points}), expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: pt.log(-x * pt.exp(x)),
        lambda x: pt.log(pt.sigmoid(x) - pt.sigmoid(x + 1)),
        lambda x: pt.log(pt.erfc(x + 1) - pt.erfc(x)),
        lambda x: pt.log((-x) ** (x + 1)),
        lambda x: pt.log(pt.prod(pt.stack([x, -x, x]))),
        lambda x: pt.log(1 - pt.exp(x)),
        lambda x: pt.log1mexp(pt.log1mexp(x)),
    ],
)
def test_logarithm_of_a_negative_number_stays_nan(formula):
    x = pt.dscalar("x")
    assert np.isnan(formula(x).eval({x: 2.0}))


def test_logarithm_of_a_product_of_many_factors_of_either_sign():
    x, values = pt.dvector("x"), np.r_[np.full(400, 1e-3), -2, -4]
    assert_allclose(pt.log(x.prod()).eval({x: values}), 400 * np.log(1e-3) + np.log(8))
    chances = pt.log(pt.cumprod(1 - pt.sigmoid(x)))
    assert_allclose(chances.eval({x: [500.0, 600.0]}), [-500, -1100])


@pytest.mark.parametrize("link", [pt.sigmoid, lambda x: normal(pt, x)], ids=["logit", "probit"])
@pytest.mark.parametrize("padded", [True, False])
def test_ordered_classes_written_by_hand(link, padded):
    eta, cuts, classes = pt.dvector("eta"), np.array([-1.0, 0.5, 2.0]), np.tile(np.arange(4), 3)
    below = link(cuts - eta[:, None])
    if padded:
        ends = pt.zeros_like(below[:, :1])
        chances = pt.diff(pt.concatenate([ends, below, ends + 1], axis=1), axis=1)
    else:
        inner = below[:, 1:] - below[:, :-1]
        chances = pt.concatenate([below[:, :1], inner, 1 - below[:, -1:]], axis=1)
    y = pt.log(chances[np.arange(12), classes])
    points = np.repeat([-45.0, 0.3, 45.0], 4)

    def exact(k):
        cdf = mp.sigmoid if link is pt.sigmoid else lambda x: normal(EXACT, x)
        return lambda _, x: mp.log(np.diff([0, *(cdf(c - x) for c in cuts.tolist()), 1])[k])

    with mp.workdps(600):
        pairs = list(zip(classes, map(mp.mpf, points)))
        expected = [[exact_slope(exact(k), x, order) for k, x in pairs] for order in (0, 1)]
    found = tenfold.function([eta], [y, tenfold.grad(y.sum(), eta)])(points)
    assert_allclose(found, expected, rtol=1e-9, atol=1e-15)


# Zero times infinity. In each case the first element of the data adds a constant to the cost.

POWERS = [
    lambda d, a, b: (d / b) ** a,
    lambda d, a, b: pt.sqrt(d * b) * a,
    lambda d, a, b: pt.sqrt(pt.square(d / a) + pt.square(d * b)),
    lambda d, a, b: pt.sqrt(pt.stack([d, 2 * d], axis=1) @ pt.stack([a, b])),
    lambda d, a, b: pt.abs(d * b) ** a,
    lambda d, a, b: pt.exp(a * pt.log(d * b)),
    lambda d, a, b: pt.sigmoid(a * (pt.log(d) - b)),
    lambda d, a, b: pt.gammaincc(a, b / d),
    lambda d, a, b: 1 / (1 + (b / d) ** a),
]
LIMITS = [
    lambda d, a, b: pt.sigmoid((d - a) / b),
    lambda d, a, b: pt.log(normal(pt, (d - a) / b)),
    lambda d, a, b: pt.exp(-pt.square((d - a) / b)),
    lambda d, a, b: pt.arctan(b * (d - a)),
    lambda d, a, b: pt.tanh(d * a * b),
    lambda d, a, b: pt.log1mexp(-((d / b) ** a)),
    lambda d, a, b: pt.gammainc(a, d * b),
    lambda d, a, b: pt.special.softmax(pt.stack([(a - d) / b, 0 * a + pt.ones(d.shape)]), axis=0)[
        0
    ],
]


@pytest.mark.parametrize("frozen", [True, False], ids=["constant", "input"])
@pytest.mark.parametrize(
    ("formula", "edge"), [(f, 0.0) for f in POWERS] + [(f, np.inf) for f in LIMITS]
)
def test_data_at_zero_or_infinity_give_nothing_to_the_slope(formula, edge, frozen):
    a, b, d = pt.dscalar("a"), pt.dscalar("b"), pt.dvector("d")

    def slopes(data):
        cost = formula(pt.constant(data) if frozen else d, a, b).sum()
        f = tenfold.function([a, b, d], tenfold.grad(cost, [a, b]), on_unused_input="ignore")
        return f(0.6, 1.3, data)

    assert_allclose(slopes(np.array([edge, 0.5, 2.0])), slopes(np.array([0.5, 2.0])), rtol=1e-12)


def test_distances_between_parameters_have_a_slope_although_the_diagonal_is_zero():
    x, points = pt.dmatrix("x"), np.array([[0.0, 0.0], [3.0, 4.0]])
    distances = pt.sqrt(((x[:, None] - x) ** 2).sum(-1))
    assert_allclose(tenfold.grad(distances.sum(), x).eval({x: points}), [[-1.2, -1.6], [1.2, 1.6]])


def test_elements_that_no_index_names_give_nothing_to_the_slope():
    x = pt.dvector("x")
    cost = pt.log(x)[[1, 2, 2]].sum() + pt.sqrt(x)[1:].sum()
    assert_allclose(tenfold.grad(cost, x).eval({x: [0.0, 1.0, 4.0]}), [0, 1.5, 0.75])


def test_slopes_stay_finite_where_an_exponential_leaves_the_range():
    x = pt.dvector("x")
    cost = (pt.exp(-pt.exp(x)) + pt.sqrt(pt.exp(-x * x) * x)).sum()
    assert tenfold.grad(cost, x).eval({x: [800.0]}).tolist() == [0]


def test_a_true_infinite_slope_stays_and_so_does_curvature_at_zero():
    x, c = pt.dscalar("x"), pt.dscalar("c")
    assert tenfold.grad(pt.sqrt(x * c), x).eval({x: 0.0, c: 2.0}) == np.inf
    smooth = pt.sqrt(c + x * x)
    assert gradient.hessian(smooth, x).eval({x: 0.0, c: 4.0}) == 0.5
    assert tenfold.pushforward(smooth, [x, c], [1.0, 1.0]).eval({x: 0.0, c: 4.0}) == 0.25


@pytest.mark.parametrize("missing", [False, True])
def test_rows_of_a_large_matrix_that_a_mask_leaves_out_may_be_missing(missing):
    X, w, seen = pt.dmatrix("X"), pt.dvector("w"), np.arange(2000) % 7 > 0
    cost = pt.switch(seen, pt.tanh(X @ w), 0).sum()
    rows, weights = np.random.default_rng(0).normal(size=(2000, 20)), np.full(20, 0.1)
    expected = rows[seen].T @ (1 - np.tanh(rows[seen] @ weights) ** 2)
    rows[7, 3] = np.nan if missing else 1
    assert_allclose(tenfold.grad(cost, w).eval({X: rows, w: weights}), expected)
