"""Sparse matrices as arguments, results and state; in loops, branches and pickles; and refusals."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sparse_cases import DENSE, VECTOR, A, B

import tenfold
import tenfold.sparse as ts
import tenfold.tensor as pt
from tenfold.gradient import NullTypeGradError
from tenfold.graph import vectorize_graph


def test_any_form_of_a_matrix_is_an_argument():
    a, v = ts.csr_dmatrix("a"), pt.dvector("v")
    f = tenfold.function([v, a], {"twice": 2 * a, "product": a @ v})
    wide = sparse.csr_array(A)
    wide.indices, wide.indptr = wide.indices.astype("int64"), wide.indptr.astype("int64")
    for given in (
        sparse.csr_matrix(A),
        wide,
        sparse.coo_array(A),
        sparse.csc_matrix(A),
        A.tolist(),
    ):
        for result in (f(VECTOR, given), f(a=given, v=list(VECTOR))):
            assert_allclose(result["product"], A @ VECTOR)
            assert_array_equal(result["twice"].toarray(), 2 * A)
            assert isinstance(result["twice"], sparse.sparray) == isinstance(given, sparse.sparray)
    assert_array_equal(f(VECTOR, sparse.eye(2, 5, dtype="int8"))["product"], VECTOR[:2])


def test_a_result_shares_no_memory_with_an_argument():
    a, given = ts.csc_dmatrix(), sparse.csc_matrix(A)
    result = tenfold.function([a], a)(given)
    result.data[:], result.indices[:] = 0, 0
    assert_array_equal(given.toarray(), A)


def test_shared_matrices_are_read_set_updated_and_pickled():
    state, total, step = tenfold.shared(sparse.csr_matrix(A)), tenfold.shared(0.0), ts.csc_dmatrix()
    updates = {state: state + step, total: total + state.sum()}
    f = tenfold.function([step], state @ VECTOR, updates=updates)
    for k in range(3):
        assert_allclose(f(sparse.csc_matrix(B)), (A + k * B) @ VECTOR)
    assert_allclose(total.get_value(), 3 * (A + B).sum())
    state.set_value(sparse.eye(5))
    copy = pickle.loads(pickle.dumps(f))
    with pytest.raises(ValueError, match=r"4.*5|5.*4"):
        f(sparse.eye(4, format="csc"))
    assert_array_equal(state.get_value().toarray(), np.eye(5))
    assert_allclose([copy(B), copy(B)], [VECTOR, VECTOR + B @ VECTOR])


def test_graphs_are_pickled_and_any_matrix_in_them_can_be_replaced():
    a, other, fixed = ts.csr_dmatrix(), ts.csr_dmatrix(), ts.as_sparse(sparse.csr_array(B))
    middle = a + fixed
    a, other, middle, y = pickle.loads(pickle.dumps([a, other, middle, pt.dot(middle, VECTOR)]))
    assert_allclose(y.eval({a: A}), (A + B) @ VECTOR)
    for f in (tenfold.function([middle], y), tenfold.function([other], y, givens={middle: other})):
        assert_allclose(f(A), A @ VECTOR)


def test_loops_and_branches_read_a_matrix_natively_and_differentiably():
    scale, given = pt.dscalar(), ts.csr_dmatrix()
    matrix = given * scale
    rows = tenfold.scan(
        lambda x, m: m @ x, None, [pt.as_tensor(VECTOR)], [matrix], 2, return_updates=False
    )
    cost = rows[-1].sum() + tenfold.ifelse(scale > 0, (matrix @ VECTOR).sum(), scale)
    f = tenfold.function([given, scale], [cost, pt.grad(cost, scale)])
    once, twice = (A @ VECTOR).sum(), (A @ A @ VECTOR).sum()
    assert_allclose(f(A, 3), [9 * twice + 3 * once, 6 * twice + once])
    assert not tenfold.explain(f).python_ops


def test_a_branch_between_matrices_says_what_it_costs():
    scale, given = pt.dscalar(), ts.csr_dmatrix()
    total = tenfold.ifelse(scale > 0, given * scale, given).sum()
    f = tenfold.function([given, scale], total)
    assert_allclose([f(A, 2), f(A, -2)], [2 * A.sum(), A.sum()])
    assert tenfold.explain(f).python_ops
    with pytest.raises(NullTypeGradError, match="pass its csm_data"):
        pt.grad(total, scale)


def test_a_matrix_as_the_state_of_a_loop():
    given = ts.csr_dmatrix()
    last = tenfold.scan(lambda m: m @ given, None, [given], None, 2, return_updates=False)
    assert_allclose(last.eval({given: A}).toarray(), A @ A @ A)


def test_the_values_of_a_matrix_can_have_a_batch():
    scale, scales = pt.dscalar(), pt.dvector()
    batch = vectorize_graph(ts.multiply(sparse.csr_array(A), scale) @ VECTOR, {scale: scales})
    assert_allclose(batch.eval({scales: [1, 2]}), np.outer([1, 2], A @ VECTOR))


def test_dense_operands_on_the_left():
    a, shared = ts.csr_dmatrix(), tenfold.shared(DENSE)
    outputs = [DENSE * a, shared @ a, shared - a, pt.dot(VECTOR, a), a.shape, a.size]
    expected = [DENSE * A, DENSE @ A, DENSE - A, VECTOR @ A, (5, 5), np.count_nonzero(A)]
    first, *others = tenfold.function([a], outputs, mode="FAST_COMPILE")(A)
    for result, want in zip([first.toarray(), *others], expected):
        assert_allclose(result, want)


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_corrupt_indices_raise(format):
    a, v = ts.matrix(format, dtype="float64"), pt.dvector()
    f = tenfold.function([a, v], a @ v)
    for field, value, error in [
        ("indices", 5, IndexError),
        ("indices", -1, IndexError),
        ("indptr", 99, ValueError),
    ]:
        matrix = sparse.csr_array(A).asformat(format)
        getattr(matrix, field)[1] = value
        with pytest.raises(error, match="sparse matrix"):
            f(matrix, VECTOR)


def test_a_matrix_is_checked_as_it_is_made():
    indices, indptr = pt.lvector(), pt.lvector()
    f = tenfold.function([indices, indptr], ts.CSR([1.0, 2.0], indices, indptr, (2, 3)))
    assert_array_equal(f([2, 0], [0, 1, 2]).toarray(), [[0, 0, 1], [2, 0, 0]])
    with pytest.raises(IndexError, match="outside its shape"):
        f([2**32, 0], [0, 1, 2])
    with pytest.raises(ValueError, match="must rise"):
        f([2, 0], [0, 3, 2])


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (pt.exp, TypeError, "a is sparse"),
        (lambda a: pt.cast(a, "float32"), TypeError, "a is sparse"),
        (pt.mean, TypeError, "expected a tensor, but a is"),
        (lambda a: ts.dot(DENSE, pt.dmatrix()), TypeError, "must be sparse"),
        (lambda a: ts.sp_sum(pt.dmatrix("d")), TypeError, "but d is float64"),
        (lambda a: ts.matrix("bsr"), ValueError, "sparse format"),
        (lambda a: a[0], NotImplementedError, "no sparse vectors"),
        (lambda a: a + sparse.eye(4), ValueError, "4"),
        (lambda a: a @ np.ones(4), ValueError, "5 columns cannot multiply 4 rows"),
        (lambda a: ts.CSR([1.0], [0.5], [0, 1], (1, 1)), TypeError, "must hold integers"),
        (lambda a: a.T.eval({a: sparse.eye(4)}), TypeError, r"input 0, a.*shape \(5, 5\)"),
        (lambda a: a.T.eval({a: sparse.eye(5) * 1j}), TypeError, "imaginary"),
    ],
)
def test_refusals(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt(ts.csr_matrix("a", "float64", (5, 5)))
