"""A product with a vector and its pullback are one pass over blocks of rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plan_counts import counts
from scipy.special import expit

import tenfold
import tenfold.tensor as pt
from tenfold.lower.effort import effort_of


def logistic(eta, b):
    loss = pt.softplus(eta).sum()
    return [loss, tenfold.grad(loss, b)]


def expected(design, b):
    design, b = design.astype("float64"), b.astype("float64")
    return np.logaddexp(0, design @ b).sum(), expit(design @ b) @ design


def drawn(rows, columns, dtype="float64"):
    rng = np.random.default_rng([rows, columns])
    return rng.normal(size=(rows, columns)).astype(dtype), rng.normal(size=columns).astype(dtype)


def passes(f):
    """The steps that read a matrix with more than one row and column."""
    is_matrix = lambda x: x.ndim == 2 and 1 not in x.type.shape
    return [step.kind for step in f.inspect()[1].steps if any(map(is_matrix, step.reads))]


@pytest.mark.parametrize(
    ("rows", "columns", "dtype", "bits"),
    [
        (131, 33, "float64", 512),
        (1003, 47, "float32", 512),
        (64, 64, "float32", 128),
        (9001, 40, "float64", 256),
        (203, 2501, "float64", 128),
    ],
)
def test_value_and_gradient_read_the_matrix_once(rows, columns, dtype, bits, monkeypatch):
    monkeypatch.setenv("TENFOLD_VECTOR_BITS", str(bits))
    design, point = drawn(rows, columns, dtype)
    b = pt.vector(dtype=dtype)
    f = tenfold.function([b], logistic(design @ b, b))
    for result, wanted in zip(f(point), expected(design, point)):
        assert_allclose(result, wanted, atol=rows * 100 * np.finfo(dtype).eps)
    assert passes(f) == ["kernel"]
    assert counts(f, smallest=max(rows, columns + 1) * design.itemsize).buffers == 0


def test_any_number_of_rows_and_any_layout():
    x, b = pt.matrix(shape=(None, 45)), pt.vector(shape=(45,))
    f = tenfold.function([x, b], logistic(x @ b, b))
    for rows in (300, 301, 0, 1, 7, 8, 9, 255, 256, 257, 511, 512, 513, 20_001):
        design, point = drawn(rows, 45)
        for given in (design, np.asfortranarray(design)) if rows == 513 else (design,):
            for result, wanted in zip(f(given, point[::-1]), expected(design, point[::-1])):
                assert_allclose(result, wanted, 1e-11, 1e-11)


def test_vector_on_the_left_of_some_rows_and_two_matrices():
    (first, point), (second, other) = drawn(400, 50), drawn(200, 70)
    x, b = pt.matrix(shape=first.shape), pt.vector(shape=(100,))
    eta = b[::2] @ x[::2].T + second @ other * b[1]
    f = tenfold.function([x, b], [eta, pt.tanh(eta) @ x[::2], pt.tanh(eta) @ second])
    wanted = first[::2] @ point + second @ other * point[0]
    results = f(first, np.repeat(point, 2))
    for result, value in zip(
        results, [wanted, *(np.tanh(wanted) @ m for m in (first[::2], second))]
    ):
        assert_allclose(result, value, 1e-11, 1e-11)


def test_an_infinite_entry_counts_once_and_stays_in_its_row():
    design, point = drawn(150, 35)
    design[149, 30] = design[3, 34] = np.inf
    x, b, w = pt.dmatrix(), pt.dvector(), pt.dvector()
    weights = np.linspace(1, 2, 150)
    results = tenfold.function([x, b, w], [x @ b, w @ x])(design, point, weights)
    assert_allclose(results[0], (design * point).sum(1), 1e-11, 1e-11)
    assert_allclose(results[1], (design.T * weights).sum(1), 1e-11, 1e-11)


def test_basis_functions_of_constant_points_are_computed_once():
    places, frequencies = np.linspace(0, 1, 3000), np.arange(400.0)
    b = pt.vector(shape=(400,))
    basis = pt.sin(pt.constant(places)[:, None] * frequencies)
    f = tenfold.function([b], logistic(basis @ b, b))
    point = np.cos(frequencies) / 20
    for result, wanted in zip(f(point), expected(np.sin(np.outer(places, frequencies)), point)):
        assert_allclose(result, wanted, 1e-10, 1e-10)
    assert passes(f) == ["kernel"]
    assert not any(n.op.name == "sin" for step in f.inspect()[1].steps for n in step.nodes)


def test_many_long_columns_are_asked_for_ahead():
    design, point = drawn(60_001, 12)
    b = pt.vector(shape=(12,))
    f = tenfold.function([b], [*logistic(design @ b, b), design @ b])
    for result, wanted in zip(f(point), [*expected(design, point), design @ point]):
        assert_allclose(result, wanted, 1e-10, 1e-10)
    plan = f.inspect()[1]
    assert [effort_of(plan, s).outruns_memory for s in plan.steps if getattr(s, "domain", ())] == [
        1
    ]
