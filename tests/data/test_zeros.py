"""Products with constant matrices that are mostly zeros, and products of which little is read."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plan_counts import op_names
from scipy import sparse

import tenfold
import tenfold.sparse as ts
import tenfold.tensor as pt

N, M = 603, 50


def dummies(rng):
    return np.eye(M)[rng.integers(M, size=N)]


def banded(rng):
    matrix = np.zeros((N, M))
    matrix[np.arange(N)[:, None], rng.integers(12, size=(N, 1)) * 4 + range(3)] = rng.random((N, 3))
    return matrix


def scattered(rng):
    matrix = rng.normal(size=(N, M)) * (rng.random((N, M)) < 0.06)
    matrix[:, 7] = 0
    return matrix


def ragged(rng):
    matrix = np.sign(scattered(rng)) ** 2
    matrix[:, 3] = 1
    return sparse.csc_array(matrix)


MATRICES = {
    "dummies": (dummies, "is an index"),
    "weighted": (lambda rng: dummies(rng) * rng.integers(-1, 3, (N, 1)), "is an index"),
    "banded": (banded, "rows of the same pattern"),
    "wide": (lambda rng: sparse.csr_array(banded(rng).T), "columns of the same pattern"),
    "scattered": (scattered, "slices"),
    "ones with a long column": (ragged, "slices"),
    "diagonals": (lambda rng: sum(np.eye(90, 80, k) * k for k in (-12, 1, 3)), "3 diagonals"),
    "mixed": (lambda rng: np.c_[scattered(rng), rng.normal(size=(N, 3))], "beside 3 full columns"),
}


def value_and_gradient(matrix, shape, dtype="float64"):
    x = pt.tensor(dtype=dtype, shape=shape)
    product = ts.dot(matrix, x) if sparse.issparse(matrix) else pt.as_tensor(matrix) @ x
    return tenfold.function([x], [product, pt.grad(pt.sin(product).sum(), x)])


def check(f, matrix, x, tolerance=1e-12):
    product, slope = f(x)
    assert_allclose(product, matrix @ x, tolerance, tolerance)
    assert_allclose(slope, matrix.T @ np.cos(matrix @ x), tolerance, tolerance)


@pytest.mark.parametrize("kind", MATRICES)
def test_each_structure_is_found_and_gives_the_product(kind):
    make, finding = MATRICES[kind]
    for seed in (0, 1):  # the second may find the first's code
        rng = np.random.default_rng(seed)
        matrix = make(rng)
        f = value_and_gradient(matrix, matrix.shape[1:])
        check(f, matrix, rng.normal(size=matrix.shape[1]))
    assert finding in " ".join(tenfold.explain(f).findings)
    assert kind == "mixed" or "matmul" not in op_names(f)


@pytest.mark.parametrize("shape", [(M + 3, 5), (2, M + 3, 2)])
def test_matrices_and_stacks_as_the_other_factor(shape):
    rng = np.random.default_rng(0)
    matrix = MATRICES["mixed"][0](rng).astype("float32")
    f = value_and_gradient(matrix, shape, "float32")
    check(f, matrix, rng.normal(size=shape).astype("float32"), 1e-3)
    assert "sparse_product" in op_names(f)


def test_a_matrix_on_the_right_and_one_too_wide_for_narrow_indices():
    rng = np.random.default_rng(0)
    wide = sparse.random(40, 70_000, 2e-4, "csr", random_state=rng)
    x, y, hot = pt.dvector(), pt.dvector(), dummies(rng)
    outputs = [ts.dot(wide, x), ts.dot(y[:40], wide), y @ hot, y[:M] @ hot.T]
    a, b = rng.normal(size=70_000), rng.normal(size=N)
    expected = [wide @ a, b[:40] @ wide, b @ hot, b[:M] @ hot.T]
    for result, want in zip(tenfold.function([x, y], outputs)(a, b), expected):
        assert_allclose(result, want, atol=1e-12)


@pytest.mark.parametrize("kind", ["weighted", "banded", "scattered", "diagonals"])
def test_what_is_not_finite_reaches_the_rows_that_read_it(kind):
    rng = np.random.default_rng(0)
    matrix = MATRICES[kind][0](rng)
    x = rng.normal(size=matrix.shape[1])
    x[0] = np.inf
    matrix[5, np.argmax(matrix[5] != 0)] = np.nan
    with np.errstate(invalid="ignore"):
        expected = sparse.csr_array(matrix) @ x
    assert_allclose(value_and_gradient(matrix, x.shape)(x)[0], expected, atol=1e-12)


def test_a_matrix_with_no_zeros_is_left_alone():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(N, M))
    f = value_and_gradient(matrix, (M,))
    check(f, matrix, rng.normal(size=M))
    assert not tenfold.explain(f).findings


@pytest.mark.parametrize("static", [True, False])
def test_only_the_entries_that_are_read_are_computed(static):
    rng = np.random.default_rng(0)
    left, right, offsets = rng.normal(size=(120, 5)), rng.normal(size=(90, 5)), rng.normal(size=90)
    seen = rng.random((120, 90)) < 0.06
    u, v = (pt.tensor(shape=x.shape if static else (None, None)) for x in (left, right))
    whole = pt.tanh(u @ v.T + offsets) if static else u @ v.T
    cost = pt.sin(whole[seen]).sum()
    f = tenfold.function([u, v], [cost, *pt.grad(cost, [u, v])])
    fit = np.tanh(left @ right.T + offsets) if static else left @ right.T
    weights = seen * np.cos(fit) * (1 - static * fit**2)
    expected = [np.sin(fit[seen]).sum(), weights @ right, weights.T @ left]
    for result, want in zip(f(left, right), expected):
        assert_allclose(result, want, atol=1e-12)
    assert "matmul" not in op_names(f) and "sampled_product" in op_names(f)


def test_picked_rows_count_from_the_end_and_are_checked():
    rng = np.random.default_rng(0)
    table, (i, j) = rng.normal(size=(30, 9)), rng.integers(-30, 30, (2, 500))
    u = pt.tensor(shape=(30, 9))
    cost = ((u[i] * (2 * u)[j]).sum(1) ** 2).sum() / 2
    fit, expected = 2 * (table[i] * table[j]).sum(1, keepdims=True), np.zeros((30, 9))
    np.add.at(expected, np.r_[i, j], 2 * np.r_[fit * table[j], fit * table[i]])
    assert_allclose(tenfold.function([u], pt.grad(cost, u))(table), expected)
    with pytest.raises(IndexError, match="30"):
        tenfold.function([u], (u[i + 1] * u[j]).sum(1))(table)


def test_an_entry_that_a_switch_leaves_out_gives_no_nan():
    rng = np.random.default_rng(0)
    left, right = rng.random((120, 5)), rng.random((90, 5))
    left[0] = -1
    i, j = rng.integers(90, size=(2, 600))
    u, v = pt.tensor(shape=left.shape), pt.tensor(shape=right.shape)
    cost = pt.switch(i > 0, (pt.sqrt(u) @ v.T)[i, j], 0).sum()
    slopes = tenfold.function([u, v], pt.grad(cost, [u, v]))(left, right)
    expected = np.zeros(right.shape)
    np.add.at(expected, j[i > 0], np.sqrt(left[i[i > 0]]))
    assert np.isfinite(slopes[0]).all()
    assert_allclose(slopes[1], expected)


def test_rows_in_runs_with_some_shorter_than_others():
    rng = np.random.default_rng(0)
    matrix = banded(rng)
    matrix = matrix[np.argsort((matrix != 0).argmax(1))]
    matrix[:, [2, 5]], matrix[-3:] = 0, 0
    for given in (matrix, sparse.csr_array(matrix.T)):
        f = value_and_gradient(given, given.shape[1:])
        check(f, given, rng.normal(size=given.shape[1]))
        assert op_names(f).count("run_product") == 2


@pytest.mark.parametrize("kind", ["index", "dummies", "banded"])
def test_sums_take_their_rows_in_runs_and_pointwise_results_keep_their_order(kind):
    rng = np.random.default_rng(0)
    make = banded if kind == "banded" else dummies
    matrix, y = np.concatenate([make(rng) for _ in range(7)]), rng.normal(size=7 * N)
    x, point = pt.tensor(shape=(M,)), rng.normal(size=M)
    terms = pt.sin(y * (x[matrix.argmax(1) - M] if kind == "index" else matrix @ x))
    outputs = [terms.sum(), pt.grad(terms.sum(), x), terms]
    angles = y * (matrix @ point)
    expected = [np.sin(angles).sum(), matrix.T @ (y * np.cos(angles)), np.sin(angles)]
    for count in (2, 3):
        f = tenfold.function([x], outputs[:count])
        for result, want in zip(f(point), expected):
            assert_allclose(result, want, atol=1e-11)
        assert op_names(f).count("run_product") == (2 if count == 2 else 0)
