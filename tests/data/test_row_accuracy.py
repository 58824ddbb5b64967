"""Sums that come from means and triangular factors, against mpmath."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt

N, EPS = 1000, np.finfo(float).eps
numbers = np.random.default_rng(1)
NOISE, U, V = numbers.normal(size=(3, N))
ONES, GROUP = np.ones(N), numbers.integers(4, size=N)


def squares(cost, point):
    b = pt.tensor("b", shape=point.shape)
    f = tenfold.function([b], [total := cost(b), tenfold.grad(total, b)])
    return *f(point), " ".join(tenfold.explain(f).findings)


@mpmath.workdps(60)
def exactly(x, y, b):
    rows = [[*map(mpmath.mpf, row)] for row in x.tolist()]
    residuals = [value - mpmath.fdot(row, b.tolist()) for row, value in zip(rows, y.tolist())]
    slopes = [float(-2 * mpmath.fdot(column, residuals)) for column in zip(*rows)]
    return float(mpmath.fdot(residuals, residuals)), np.array(slopes)


STAMPS = 1.7e9 + 1e3 * U
REGRESSIONS = {
    "equal columns": ([ONES, U, U], 2 * U + NOISE, [0, 1e6 + 1, 1 - 1e6]),
    "nearly equal columns": ([ONES, U, U + 1e-9 * V], V + NOISE, [0, -1e9, 1e9]),
    "time stamps": ([ONES, STAMPS, V], 2e3 * U + NOISE, [-3.4e9, 2, 0.1]),
    "a near-perfect fit": ([ONES, U, V], 3 + U - V + 1e-9 * NOISE, [3, 1, -1]),
}


@pytest.mark.parametrize("case", REGRESSIONS)
def test_a_regression_errs_as_if_its_terms_were_rounded_once(case):
    columns, y, b = REGRESSIONS[case]
    x, b = np.column_stack(columns), np.array(b, float)
    value, slopes, findings = squares(lambda b: ((y - x @ b) ** 2).sum(), b)
    expected, expected_slopes = exactly(x, y, b)
    rounding = EPS * np.linalg.norm(abs(x) @ abs(b))  # X.T @ X would err by its square over EPS
    assert "triangular factor" in findings
    assert abs(value - expected) <= 2 * rounding * expected**0.5 < 1e-5 * expected
    assert (abs(slopes - expected_slopes) <= 4 * rounding * np.linalg.norm(x, axis=0)).all()


def test_a_large_mean_costs_no_digits():
    y, b = 1e12 + NOISE, 1e12 + np.array([0.01, -0.5, 0, 2])
    value, slopes, findings = squares(lambda b: ((y - b[GROUP]) ** 2).sum(), b)
    expected, expected_slopes = exactly(np.eye(4)[GROUP], y, b)
    assert "4 triangular factors" in findings
    assert_allclose(value, expected, 1e-14)
    assert_allclose(slopes, expected_slopes, 1e-13)


def test_missing_entries_under_a_mask_give_nothing():
    y, b = np.where(U > 1, np.nan, 5 + NOISE), np.array([5.0, 0.3])
    x, seen = np.column_stack([ONES, V]), U <= 1
    value, slopes, findings = squares(lambda b: pt.switch(seen, (y - x @ b) ** 2, 0).sum(), b)
    assert "triangular factors" in findings
    assert_allclose([value, *slopes], np.hstack(exactly(x[seen], y[seen], b)), 1e-13)


@pytest.mark.parametrize("entries", [[np.nan], [np.inf], [np.inf, -np.inf]])
@pytest.mark.parametrize("power", [1, 2])
def test_an_entry_that_is_not_finite_spoils_only_what_it_reaches(entries, power):
    y, b = NOISE.copy(), np.array([0.1, 0.2, 0.3, 0.4])
    y[np.flatnonzero(GROUP == 2)[: len(entries)]] = entries
    value, slopes, _ = squares(lambda b: ((y * b[GROUP] - 1) ** power).sum(), b)
    with np.errstate(invalid="ignore"):
        assert_allclose(value, ((y * b[GROUP] - 1) ** power).sum())
        assert_allclose(slopes, np.bincount(GROUP, power * y * (y * b[GROUP] - 1) ** (power - 1)))


def test_a_side_that_no_row_of_a_group_takes_gives_nothing():
    b, takes = np.array([-1.0, 2, 3, 4]), (GROUP > 0) & (U > 0)
    value, slopes, findings = squares(lambda b: pt.switch(takes, pt.sqrt(b[GROUP]), 1).sum(), b)
    counts = np.bincount(GROUP, takes)
    assert "in 4 groups" in findings
    assert_allclose(value, counts[1:] @ np.sqrt(b[1:]) + N - counts.sum())
    assert_allclose(slopes, counts / 2 / np.sqrt(abs(b)))
