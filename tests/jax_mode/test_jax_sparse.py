"""Sparse products on JAX."""

import pytest
from numpy.testing import assert_allclose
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
