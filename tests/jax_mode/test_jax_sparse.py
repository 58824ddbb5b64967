"""Sparse products on JAX."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sparse_cases import ARGUMENTS, VECTOR, A

import tenfold
import tenfold.sparse as ts
import tenfold.tensor as pt

pytest.importorskip("jax")


def test_a_product_and_both_gradients():
    a, v = ts.csr_dmatrix(), pt.dvector()
    slopes = pt.grad(((a @ v) ** 2).sum() / 2, [a, v])
    of_matrix, of_vector = tenfold.function([a, v], slopes, mode="JAX")(ARGUMENTS[0], VECTOR)
    assert_allclose(of_matrix.toarray(), (A != 0) * (A @ VECTOR)[:, None] * VECTOR)
    assert_allclose(of_vector, A.T @ A @ VECTOR)


def test_constant_patterns_of_any_size_may_be_combined():
    rng, weights = np.random.default_rng(0), pt.dvector()
    a, b = (sparse.random(300, 300, 0.004, "csr", random_state=rng) for _ in range(2))
    ours = ts.CSR(weights, a.indices, a.indptr, a.shape)
    total = ts.dense_from_sparse(ts.true_dot(ours, b) + ours.T)
    assert_allclose(tenfold.function([weights], total, "JAX")(a.data), (a @ b + a.T).toarray())
