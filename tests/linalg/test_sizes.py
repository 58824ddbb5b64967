"""Native code on both sides of each size at which it changes its method."""

import numpy as np
import pytest
import scipy.linalg as sl
from linalg_cases import operand
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold import tuning
from tenfold.ops.linalg.triangular import SolveHalf
from tenfold.tensor import linalg as tl

LARGEST = 220
SIZES = [200, 133, LARGEST, LARGEST + 1, *range(1, 30), 47, 48, 49]
FORMS = [{"lower": a, "trans": b, "unit_diagonal": c} for a, b, c in np.ndindex(2, 2, 2)]


@pytest.fixture(autouse=True)
def lapack_takes_over_early(monkeypatch, tmp_path):
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path))  # its key knows nothing of thresholds
    monkeypatch.setattr(tuning, "LARGEST_PANEL_MATRIX", LARGEST)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-4)])
def test_factor_inverse_and_vector_solves(dtype, tolerance):
    a, y = pt.matrix(dtype=dtype), pt.vector(dtype=dtype)
    inverse = tl.cho_solve((tl.cholesky(2 * a), True), pt.eye(a.shape[0], dtype=dtype))
    solves = [tl.solve_triangular(a, y, **form) for form in FORMS]
    f = tenfold.function([a, y], [tl.cholesky(a), inverse, *solves])
    for n in SIZES:
        x, b = operand("P", n), operand("v", n)
        expected = [np.linalg.cholesky(x), sl.inv(2 * x)]
        expected += [sl.solve_triangular(x, b, **form) for form in FORMS]
        results = f(x.astype(dtype), b.astype(dtype))
        for result, wanted in zip(results, expected, strict=True):
            assert_allclose(result, wanted, rtol=tolerance, atol=tolerance, err_msg=f"size {n}")
        assert_array_equal(results[1], results[1].T)


def test_a_failure_anywhere_gives_nan_and_the_other_triangle_is_unread():
    a = pt.dmatrix()
    f = tenfold.function([a], tl.cholesky(a))
    for n in (7, 8, 9, 10, 13, 26, LARGEST + 1):
        x = np.where(np.tri(n), operand("P", n), np.nan)
        assert np.isfinite(f(x)).all()
        for place, value in [((0, 0), 0), ((n // 2,) * 2, -1), ((-1, -1), 0), ((-2, 0), np.nan)]:
            broken = x.copy()
            broken[place] = value
            assert np.isnan(f(broken)).all()


@pytest.mark.parametrize(
    ("n", "columns", "dtype", "bits"),
    [(25, 24, "float64", 256), (163, 161, "float64", 512), (165, 194, "float32", 512)],
)
def test_solves_of_many_columns(n, columns, dtype, bits, monkeypatch):
    monkeypatch.setenv("TENFOLD_VECTOR_BITS", str(bits))
    x = operand("D", n).astype(dtype)
    given = np.random.default_rng(n).normal(size=(n, columns)).astype(dtype)
    a, b = pt.matrix(dtype=dtype), pt.matrix(dtype=dtype)
    f = tenfold.function([a, b], [tl.solve_triangular(a, b, **form) for form in FORMS])
    for result, form in zip(f(x, given), FORMS):
        wanted = sl.solve_triangular(x.astype("float64"), given, **form)
        assert_allclose(result, wanted, atol=200 * np.finfo(dtype).eps)


def half_solved(factor, b):
    """By the definition, as a product and two solves."""
    half = np.triu(np.triu(b) @ factor)
    inverse = np.linalg.inv(factor)
    return inverse.T @ (half + np.triu(half, 1).T) @ inverse


@pytest.mark.parametrize(("dtype", "bits"), [("float64", 512), ("float32", 128)])
def test_the_pullback_of_a_factor(dtype, bits, monkeypatch):
    monkeypatch.setenv("TENFOLD_VECTOR_BITS", str(bits))
    t, b = pt.tensor3(dtype=dtype), pt.tensor3(dtype=dtype)
    f = tenfold.function([t, b], SolveHalf()(t, b))
    for n in (3, 100, 0, *SIZES):
        factors, given = np.linalg.cholesky(operand("P", n, 0, (2,))), operand("M", n, 1, (2,))
        unread = np.where(np.tri(n), 0, np.nan)
        results = f((factors + unread).astype(dtype), (given + unread.T).astype(dtype))
        for result, factor, item in zip(results, factors, given):
            assert_allclose(result, half_solved(factor, item), atol=500 * np.finfo(dtype).eps)
            assert_allclose(np.triu(factor.T @ result - item), 0, atol=500 * np.finfo(dtype).eps)


def test_the_derivative_of_that_pullback():
    t, b = pt.dmatrix(), pt.dmatrix()
    factor, given, weights = np.linalg.cholesky(operand("P", 9)), *operand("M", 9, 0, (2,))
    gradients = tenfold.grad((SolveHalf()(t, b) * weights).sum(), [t, b])
    steps = 1e-6 * operand("M", 9, 1, (2,))
    ends = (half_solved(np.tril(factor + s * steps[0]), given + s * steps[1]) for s in (1, -1))
    change = (weights * np.subtract(*ends)).sum() / 2
    assert_allclose(
        (steps * tenfold.function([t, b], gradients)(factor, given)).sum(), change, 1e-7
    )
