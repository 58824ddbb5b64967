"""Native code on both sides of each size at which it changes its method."""

import numpy as np
import pytest
import scipy.linalg as sl
from linalg_cases import operand
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold import tuning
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
