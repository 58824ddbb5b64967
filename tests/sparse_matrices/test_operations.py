"""Each operation on sparse matrices, against NumPy and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sparse_cases import (
    ARGUMENTS,
    ARRAYS,
    CASES,
    DENSE,
    REGULAR,
    STRUCTURED,
    VECTOR,
    A,
    B,
    as_dense,
    differences,
    stored,
)

import tenfold
import tenfold.sparse as ts
import tenfold.tensor as pt


def inputs():
    return [ts.csr_dmatrix("a"), ts.csc_dmatrix("b"), pt.dmatrix("d"), pt.dvector("v")]


def interpreted(inputs, outputs):
    return tenfold.function(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "FAST_RUN"])
def test_values(mode):
    given = inputs()
    outputs = [ours(ts, *given) for ours, _ in CASES.values()]
    f = tenfold.function(given, outputs, mode)
    for (name, (_, plain)), output, result in zip(CASES.items(), outputs, f(*ARGUMENTS)):
        assert_allclose(as_dense(result), plain(*ARRAYS), atol=1e-14, err_msg=name)
        assert getattr(result, "format", None) == getattr(output.type, "format", None)
        assert result.dtype == output.dtype
    assert mode != "FAST_RUN" or not tenfold.explain(f).python_ops


def test_constants_are_combined_ahead_of_the_call():
    a, b, v = ts.as_sparse(ARGUMENTS[0]), ts.as_sparse(ARGUMENTS[1]), pt.dvector()
    f = tenfold.function([v], ts.hstack([a + b, ts.structured_dot(a, b)]).T @ v)
    assert_allclose(f(VECTOR), VECTOR @ np.c_[A + B, A @ B])
    assert "sorted_pattern" not in str(tenfold.explain(f))


@pytest.mark.parametrize("name", REGULAR | STRUCTURED)
def test_gradients(name):
    (ours, plain), given = CASES[name], inputs()
    result = ours(ts, *given)
    weights = np.random.default_rng(1).normal(size=np.shape(plain(*ARRAYS)))
    if isinstance(result, ts.SparseVariable):
        result = ts.dot(result, np.eye(weights.shape[1]))
    slopes = tenfold.grad((result * weights).sum(), given, disconnected_inputs="ignore")
    assert [g.format for g in slopes[:2]] == ["csr", "csc"]
    for k, found in enumerate(interpreted(given, slopes)(*ARGUMENTS)):
        expected = differences(lambda *x: (plain(*x) * weights).sum(), ARRAYS, k)
        expected = np.where((ARRAYS[k] != 0) | (name in REGULAR), expected, 0)
        assert_allclose(as_dense(found), expected, atol=1e-7)


def test_functions_of_the_stored_values():
    names = "abs sign sin tan arcsin arctan sinh tanh arcsinh arctanh ceil floor trunc rint expm1"
    a = ts.csr_dmatrix()
    pairs = [(getattr(ts, name)(a), getattr(np, name)) for name in [*names.split(), "log1p"]]
    pairs += [
        (ts.structured_sigmoid(a), special.expit),
        (ts.structured_add(a, 2), lambda x: x + 2),
        (ts.structured_pow(a, -1), lambda x: 1 / x),
        (ts.structured_minimum(a, 0.5), lambda x: np.minimum(x, 0.5)),
        (ts.structured_maximum(a, 0.5), lambda x: np.maximum(x, 0.5)),
        (a / 3, lambda x: x / 3),
    ]
    results = interpreted([a], [output for output, _ in pairs])(A)
    for result, (_, function) in zip(results, pairs):
        assert_allclose(result.toarray(), stored(function, A))


def test_a_dense_matrix_keeps_its_gradient_where_it_is_zero():
    x = pt.dmatrix()
    costs = [
        (product(ts.csc_from_dense(x), DENSE)).sum() for product in (ts.dot, ts.structured_dot)
    ]
    regular, structured = interpreted([x], [tenfold.grad(cost, x) for cost in costs])(A)
    assert_allclose(regular, np.ones((5, 5)) @ DENSE.T)
    assert_allclose(structured, regular * (A != 0))


@pytest.mark.parametrize("make", [ts.CSR, ts.CSC])
def test_unsorted_and_repeated_indices_with_two_derivatives(make):
    data, v, values = pt.dvector(), pt.dvector(), np.arange(1.0, 6)
    matrix = make(data, [2, 0, 2, 1, 0], [0, 3, 3, 5], (3, 3))
    basis = np.zeros((5, 3, 3))
    basis[range(5), [0, 0, 0, 2, 2], [2, 0, 2, 1, 0]] = 1
    jacobian = (basis if make is ts.CSR else basis.mT) @ VECTOR[:3]
    cost = ((matrix @ v) ** 2).sum() / 2
    outputs = [ts.csm_data(matrix), pt.grad(cost, data), pt.hessian(cost, data)]
    outputs.append(tenfold.pushforward(matrix @ v, data, data))
    same, slope, curvature, moved = tenfold.function([data, v], outputs)(values, VECTOR[:3])
    assert_array_equal(same, values)
    assert_allclose(slope, jacobian @ jacobian.T @ values)
    assert_allclose(curvature, jacobian @ jacobian.T)
    assert_allclose(moved, values @ jacobian)


def test_gradients_in_a_computed_matrix_and_in_what_lies_on_both_sides():
    scale = pt.dscalar()
    matrix = ts.as_sparse(ARGUMENTS[0]) * scale
    middle = matrix @ VECTOR
    cost = middle.sum() + scale
    slopes = pt.grad(cost, [scale, matrix, middle])
    slopes += [pt.grad(cost, [scale, middle])[0], pt.grad(cost, scale, consider_constant=[matrix])]
    of_scale, of_matrix, of_middle, again, blocked = interpreted([scale], slopes)(2)
    assert_allclose([of_scale, again, blocked], [*2 * [(A @ VECTOR).sum() + 1], 1])
    assert_allclose(of_matrix.toarray(), (A != 0) * VECTOR)
    assert_array_equal(of_middle, np.ones(5))


def test_sampling_dot_and_its_gradient():
    x, y = pt.dmatrix(), pt.dmatrix()
    cost = ts.sqr(ts.sampling_dot(x, y, ARGUMENTS[0])).sum()
    f = tenfold.function([x, y], pt.grad(cost, [x, y]))
    for width in (3, 70):  # in registers, and in a loop
        left, right = np.random.default_rng(0).normal(size=(2, 5, width))
        weights = 2 * A**2 * (left @ right.T)
        assert_allclose(f(left, right), [weights @ right, weights.T @ left])


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_products_with_stacks_and_with_nothing(dtype):
    a, x = ts.csr_matrix(dtype=dtype), pt.tensor3(dtype=dtype)
    f = tenfold.function([a, x], [a @ x, x.mT @ a.T])
    rng = np.random.default_rng(0)
    for rows, columns, width in [(4, 6, 7), (0, 6, 1), (3, 0, 2), (4, 6, 0)]:
        matrix = sparse.random(
            rows, columns, 0.4, "csr", dtype, 0, lambda n: rng.integers(9, size=n)
        )
        stack = rng.integers(9, size=(2, columns, width)).astype(dtype)
        left, right = f(matrix, stack)
        assert_array_equal(left, matrix.toarray() @ stack, strict=True)
        assert_array_equal(right, left.mT)


def test_a_matrix_that_could_never_be_dense():
    n, a, v = 10**6, ts.csr_dmatrix(), pt.dvector()
    matrix = sparse.csr_array(([2.0, 3.0], ([5, n - 1], [n - 1, 0])), shape=(n, n))
    cost = ((a + a.T) @ v).sum()
    value, slope = tenfold.function([a, v], [cost, pt.grad(cost, a)])(matrix, np.ones(n))
    assert value == 10 and slope.data.tolist() == [2, 2]
