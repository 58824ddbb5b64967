"""Special functions and their slopes at huge, tiny, negative, whole and infinite arguments."""

import itertools

import numpy as np
import pytest
import scipy.special as sp
from mpmath import mp
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt

INF = np.inf
SIZES = [1e-200, 1e-9, 0.5, 3, 11.5, 13, 200.5, 1e15]
PAIRS = list(itertools.product(SIZES, SIZES))


def results(function, rows, mode=None, dtype="float64"):
    x, y = pt.vector(dtype=dtype), pt.vector(dtype=dtype)
    value = function(x, y)
    assert value.dtype == dtype
    outputs = [value, *tenfold.grad(value.sum(), [x, y])]
    return np.array(tenfold.function([x, y], outputs, mode=mode)(*np.array(rows, dtype).T)).T


def exact_betaln(a, b):
    value = mp.re(mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b))
    return value, mp.digamma(a) - mp.digamma(a + b), mp.digamma(b) - mp.digamma(a + b)


def exact_poch(z, m):
    value = mp.rf(z, m)
    return value, value * (mp.digamma(z + m) - mp.digamma(z)), value * mp.digamma(z + m)


def expected(exact, rows, digits=250):
    with mp.workdps(digits):
        return np.array([exact(*map(mp.mpf, row)) for row in rows], float)


@pytest.mark.parametrize("mode", [None, "FAST_COMPILE"])
def test_betaln_keeps_its_digits(mode):
    rows = [*PAIRS, (1e18, 0.5), (1e200, 2.5), (-2.5, 1e15), (-2.5, -0.25), (-1e9 - 0.5, 2)]
    found = results(pt.special.betaln, rows, mode)
    assert_allclose(found, expected(exact_betaln, rows), rtol=1e-12)


def test_betaln_keeps_its_digits_in_float32():
    rows = [(1e9, 2.5), (0.5, 2.0**100), (11.5, 2.0**-20), (30, 40)]
    found = results(pt.special.betaln, rows, dtype="float32")
    assert_allclose(found, expected(exact_betaln, rows), rtol=1e-5)


def test_beta_at_poles_and_infinities():
    rows = [(-3, 2), (-3, 3), (1, -2), (-1, 0.5), (0, 2), (-2.5, 0.5), (-2.5, 1.25), (1e15, 2.5)]
    assert_allclose(results(pt.special.beta, rows)[:, 0], sp.beta(*np.array(rows).T), rtol=1e-13)
    found = results(pt.special.betaln, [(INF, 2), (2, INF), (np.nan, 2), (2, np.nan)])
    assert_allclose(found[:, 0], [-INF, -INF, np.nan, np.nan])


@pytest.mark.parametrize("mode", [None, "FAST_COMPILE"])
def test_rising_factorial(mode):
    rows = [*itertools.product([0.75, 3.25, 200.5, 1e15, -2.25], [0.5, 1, 5, -2.5]), (1e200, 1)]
    assert_allclose(results(pt.special.poch, rows, mode), expected(exact_poch, rows), rtol=1e-11)
    # These are polynomials in z, or the reciprocal of one.
    rows = [(-3, 2), (-3, 5), (0, 1), (0, 0), (-3, -1), (1e-200, -1), (-1e15, 2)]
    wanted = [(6, -5), (0, -6), (0, 1), (1, 0), (-1 / 4, -1 / 16), (-1, -1), (1e30, -2e15)]
    assert_allclose(results(pt.special.poch, rows, mode)[:, :2], wanted, rtol=1e-13)


@pytest.mark.parametrize(
    ("function", "limits", "rows"),
    [
        (pt.gammal, lambda x: (0, x), [(200, 1), (180, 20), (0.5, 1e-200), (3.5, 800), (500, 0.5)]),
        (pt.gammau, lambda x: (x,), [(200.5, 1500), (150.5, 1400), (0.5, 1e-200), (3.5, 2)]),
    ],
    ids=["gammal", "gammau"],
)
def test_incomplete_gamma_is_finite_where_its_factors_are_not(function, limits, rows):
    def exact(a, x):
        density = x ** (a - 1) * mp.exp(-x) * (1 if function is pt.gammal else -1)
        return mp.gammainc(a, *limits(x)), mp.diff(lambda a: mp.gammainc(a, *limits(x)), a), density

    assert_allclose(results(function, rows), expected(exact, rows, 25), rtol=1e-11)


def test_incomplete_gamma_at_the_ends():
    rows, whole = [(1, 0), (3, 0), (3, INF)], [2, 2 * sp.digamma(3), 0]
    assert_allclose(results(pt.gammal, rows), [(0, 0, 1), (0, 0, 0), whole])
    assert_allclose(results(pt.gammau, rows), [(1, sp.digamma(1), -1), whole, (0, 0, 0)])


def test_owens_t_of_a_narrow_wedge_and_far_out():
    def exact(h, a):
        integral = mp.quad(lambda t: mp.exp(-h * h * t * t / 2) / (1 + t * t), [0, a / 10, a])
        return mp.exp(-h * h / 2) * integral / (2 * mp.pi)

    rows = list(itertools.product([0, -6, 25], [1e-9, -3e-6, 1e-3, 0.5, 3]))
    assert_allclose(results(pt.owens_t, rows)[:, 0], expected(exact, rows, 20), rtol=1e-10)


def test_slopes_of_scaled_bessel_functions_do_not_cancel_far_out():
    x = pt.dvector()
    slopes = [tenfold.grad(f(v, x).sum(), x) for f, v in [(pt.ive, 0), (pt.ive, 2.5), (pt.kve, 1)]]
    at = np.array([1e12, 1e100])
    leading = -0.5 * at**-1.5 / np.sqrt(2 * np.pi)
    assert_allclose(tenfold.function([x], slopes)(at), [leading, leading, np.pi * leading], 1e-10)


def test_slope_of_the_incomplete_beta_function_beside_a_huge_shape():
    # In that limit, b * x has a gamma distribution.
    found = results(lambda b, x: pt.betainc(3.5, b, x), [(1e15, 2e-15)])
    density = 2**2.5 * np.exp(-2) / sp.gamma(3.5)
    assert_allclose(found, [[sp.gammainc(3.5, 2), 2e-15 * density, 1e15 * density]], rtol=1e-10)


def test_scaled_bessel_functions_of_pymc_are_right_far_out_in_the_mode():
    dist_math = pytest.importorskip("pymc.distributions.dist_math")
    import pytensor

    import tenfold.pymc  # noqa: F401  (registers the mode)

    x, at = pytensor.tensor.dvector(), np.array([-3e9, 0.5, 1e3, 1e12])
    found = pytensor.function([x], [dist_math.i0e(x), dist_math.i1e(x)], mode="TENFOLD")(at)
    assert_allclose(found, [sp.i0e(at), sp.i1e(at)], rtol=1e-13)
