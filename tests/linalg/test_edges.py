import numpy as np
import pytest
import scipy.linalg as sl
from linalg_cases import operand
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.tensor import linalg as tl

MODES = ["FAST_COMPILE", None]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("n", [3, 12])
def test_failure_is_nan_and_stays_in_its_own_item(n, mode):
    stack = operand("P", n, batch=(5,))
    stack[1, 1, 1], stack[2, 2, 0], stack[3] = -1, np.nan, 0
    a = pt.dtensor3()
    outputs = [tl.cholesky(a), *tl.eigh(a), *tl.slogdet(a), tl.det(a), tl.inv(a)]
    factor, values, vectors, sign, logdet, det, inverse = tenfold.function([a], outputs, mode=mode)(
        stack
    )
    assert np.isnan(factor[1:4]).all()
    assert_allclose(factor[::4], np.linalg.cholesky(stack[::4]))
    assert np.isnan(values[2]).all()
    assert np.isnan(vectors[2]).all()
    assert_allclose(vectors[::4], np.linalg.eigh(stack[::4])[1], atol=1e-10)
    assert (sign[3], logdet[3], det[3]) == (0, -np.inf, 0)
    assert not np.isfinite(inverse[3]).any()


@pytest.mark.parametrize("mode", MODES)
def test_empty_matrices(mode):
    a, b = pt.dmatrix(), pt.dmatrix()
    outputs = [tl.cholesky(a), tl.solve(a, b), tl.inv(a), *tl.eigh(a), tl.det(a), tl.slogdet(a)[1]]
    *arrays, det, logdet = tenfold.function([a, b], outputs, mode=mode)(np.eye(0), np.ones((0, 2)))
    assert [x.shape for x in arrays] == [(0, 0), (0, 2), (0, 0), (0,), (0, 0)]
    assert (det, logdet) == (1, 0)


def test_lengths_may_change_between_calls():
    a, b = pt.dmatrix(), pt.dvector()
    f = tenfold.function([a, b], [tl.solve(a, b), tl.cholesky(a), tl.eigvalsh(a)])
    for n in (9, 10, 1, 0, 2):
        x, y = operand("P", n), operand("v", n)
        expected = np.linalg.solve(x, y), np.linalg.cholesky(x), np.linalg.eigvalsh(x)
        for result, wanted in zip(f(x, y), expected):
            assert_allclose(result, wanted)


def test_a_value_that_is_both_operands_is_not_overwritten():
    a, x = pt.dmatrix(), operand("D", 12)
    twice = 2 * a
    result = tenfold.function([a], tl.solve_triangular(twice, twice, lower=True))(x)
    assert_allclose(result, sl.solve_triangular(x, x, lower=True), atol=1e-12)


def test_only_the_stated_triangle_is_read():
    x, y = operand("P", 4), operand("v", 4)
    upper = np.where(np.tri(4, k=-1), np.nan, x)
    for assume_a in ("pos", "sym", "her"):
        assert_allclose(tl.solve(upper, y, assume_a=assume_a).eval(), sl.solve(x, y))
        assert_allclose(tl.solve(upper.T, y, assume_a=assume_a, lower=True).eval(), sl.solve(x, y))
    assert_allclose(tl.eigh(upper, UPLO="U")[0].eval(), sl.eigvalsh(x))


def test_complex_matrices():
    z, y = operand("D", 3) + 1j * operand("S", 3), operand("B", 3)
    h = z @ z.conj().T
    pairs = [
        (tl.cholesky(h, lower=False), sl.cholesky(h)),
        (tl.cho_solve((tl.cholesky(h), True), y), sl.solve(h, y)),
        (tl.solve(h, y, assume_a="pos"), sl.solve(h, y)),
        (tl.solve_triangular(z, y, trans="C"), sl.solve_triangular(z, y, trans="C")),
        (tl.det(z), sl.det(z)),
        (tl.slogdet(z)[0], np.linalg.slogdet(z)[0]),
        (tl.eigvalsh(h, lower=False), sl.eigvalsh(h)),
        (tl.norm(z), sl.norm(z)),
    ]
    results = tenfold.function([], [ours for ours, _ in pairs], mode="FAST_COMPILE")()
    for result, (_, expected) in zip(results, pairs):
        assert_allclose(result, expected)


def test_integers_and_lists_are_taken():
    assert_allclose(tl.solve([[2, 0], [1, 1]], [2, 3]).eval(), [1, 2])
    assert tl.block_diag([[1]], [[2, 3]]).eval().tolist() == [[1, 0, 0], [0, 2, 3]]
    assert_array_equal(tl.pivot_to_permutation([2, 2, 2], inverse=True).eval(), [2, 0, 1])


def test_log_of_a_determinant_does_not_overflow():
    a = pt.dmatrix()
    f = tenfold.function(
        [a],
        [
            pt.log(tl.det(a)),
            pt.log(abs(tl.det(-a))),
            pt.sign(tl.det(-1 / (a + 1 - np.eye(3)) * np.eye(3))),
        ],
    )
    assert_allclose(f(1e200 * np.eye(3)), [600 * np.log(10), 600 * np.log(10), -1])


def test_second_derivative_through_a_cholesky_factor():
    t, x = pt.dscalar(), operand("P", 5)
    first = tenfold.grad(2 * pt.log(pt.diagonal(tl.cholesky(x + t * np.eye(5)))).sum(), t)
    second = tenfold.function([t], tenfold.grad(first, t))(0.5)
    assert_allclose(second, -np.sum((sl.eigvalsh(x) + 0.5) ** -2))


def test_bad_arguments_are_explained():
    a = pt.dmatrix("a")
    with pytest.raises(TypeError, match=r"matrix.*mean"):
        tl.cholesky(pt.dvector("mean"))
    with pytest.raises(ValueError, match="assume_a"):
        tl.solve(a, a, assume_a="sparse")
    with pytest.raises(ValueError, match="2 and 3"):
        tenfold.function([a], tl.det(a))(np.ones((2, 3)))
    with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
        tenfold.function([a], tl.cholesky(a, on_error="raise"))(-np.eye(2))
