"""Operations on sparse matrices, written for Tenfold or PyTensor, and what NumPy says of each."""

import numpy as np
from scipy import sparse

_rng = np.random.default_rng(0)
A, B = (_rng.uniform(0.2, 0.9, (5, 5)) * (_rng.random((5, 5)) < 0.45) for _ in range(2))
A[3] = 0
DENSE, VECTOR = _rng.normal(size=(5, 5)), _rng.normal(size=5)
ROWS, COLUMNS = [4, 0, -1, 2], [1, 1, 1, -2]


def stored(function, x):
    with np.errstate(all="ignore"):
        return np.where(x != 0, function(x), 0)


# Each takes the module, a CSR and a CSC matrix, a dense matrix and a vector. Beside it is the same
# for arrays. In these the gradient in a sparse matrix is that of the dense formula.
REGULAR = {
    "transpose": (lambda s, a, b, d, v: a.T, lambda a, b, d, v: a.T),
    "col_scale": (lambda s, a, b, d, v: s.col_scale(a, v), lambda a, b, d, v: a * v),
    "row_scale": (lambda s, a, b, d, v: s.row_scale(b, v), lambda a, b, d, v: b * v[:, None]),
    "diag": (lambda s, a, b, d, v: s.diag(b), lambda a, b, d, v: np.diag(b)),
    "hstack": (lambda s, a, b, d, v: s.hstack([a, b], "csr"), lambda a, b, d, v: np.c_[a, b]),
    "vstack": (lambda s, a, b, d, v: s.vstack([a, b]), lambda a, b, d, v: np.r_[a, b]),
    "total": (lambda s, a, b, d, v: s.sp_sum(a), lambda a, b, d, v: a.sum()),
    "column_sums": (lambda s, a, b, d, v: s.sp_sum(a, 0), lambda a, b, d, v: a.sum(0)),
    "row_sums": (lambda s, a, b, d, v: b.sum(1), lambda a, b, d, v: b.sum(1)),
    "add": (lambda s, a, b, d, v: a + b, lambda a, b, d, v: a + b),
    "multiply": (lambda s, a, b, d, v: b * a, lambda a, b, d, v: a * b),
    "by_matrix": (lambda s, a, b, d, v: s.multiply(d, a), lambda a, b, d, v: a * d),
    "by_vector": (lambda s, a, b, d, v: b * v, lambda a, b, d, v: b * v),
    "by_scalar": (lambda s, a, b, d, v: a * v[0], lambda a, b, d, v: a * v[0]),
    "dot": (lambda s, a, b, d, v: s.dot(a, d), lambda a, b, d, v: a @ d),
    "dot_on_the_left": (lambda s, a, b, d, v: s.dot(d, a), lambda a, b, d, v: d @ a),
    "dot_of_both": (lambda s, a, b, d, v: s.dot(a, b), lambda a, b, d, v: a @ b),
    "true_dot": (lambda s, a, b, d, v: s.true_dot(b, a), lambda a, b, d, v: b @ a),
    "rows": (lambda s, a, b, d, v: a[[4, 0, 2]], lambda a, b, d, v: a[[4, 0, 2]]),
    "entries": (
        lambda s, a, b, d, v: b[[4, 0, 2], [1, 1, 3]],
        lambda a, b, d, v: b[[4, 0, 2], [1, 1, 3]],
    ),
}
STRUCTURED = {
    "dense": (lambda s, a, b, d, v: s.dense_from_sparse(b), lambda a, b, d, v: b),
    "add_dense": (lambda s, a, b, d, v: a + d, lambda a, b, d, v: a + d),
    "structured_dot": (lambda s, a, b, d, v: s.structured_dot(b, d), lambda a, b, d, v: b @ d),
    "on_the_left": (lambda s, a, b, d, v: s.structured_dot(d, b), lambda a, b, d, v: d @ b),
    "of_both": (lambda s, a, b, d, v: s.structured_dot(a, b), lambda a, b, d, v: a @ b),
    "sparse_grad": (lambda s, a, b, d, v: s.sp_sum(a, 1, True), lambda a, b, d, v: a.sum(1)),
    "sqr": (lambda s, a, b, d, v: s.sqr(a), lambda a, b, d, v: a**2),
    "sqrt": (lambda s, a, b, d, v: s.sqrt(b), lambda a, b, d, v: stored(np.sqrt, b)),
    "exp": (lambda s, a, b, d, v: s.structured_exp(a), lambda a, b, d, v: stored(np.exp, a)),
    "log": (lambda s, a, b, d, v: s.structured_log(a), lambda a, b, d, v: stored(np.log, a)),
    "square_diagonal": (lambda s, a, b, d, v: s.square_diagonal(v), lambda a, b, d, v: np.diag(v)),
}
VALUES_ONLY = {
    "subtract": (lambda s, a, b, d, v: s.subtract(a, b), lambda a, b, d, v: a - b),
    "from_dense": (lambda s, a, b, d, v: s.subtract(d, a), lambda a, b, d, v: d - a),
    "vector": (lambda s, a, b, d, v: s.dot(a, v) + s.dot(v, b), lambda a, b, d, v: a @ v + v @ b),
    "true_dense": (lambda s, a, b, d, v: s.true_dot(a, d), lambda a, b, d, v: a @ d),
    "sampling": (lambda s, a, b, d, v: s.sampling_dot(d, d.T, b), lambda a, b, d, v: b * (d @ d)),
    "ones": (lambda s, a, b, d, v: s.sp_ones_like(a * b), lambda a, b, d, v: a * b != 0),
    "cancelled": (lambda s, a, b, d, v: s.structured_exp(a - a), lambda a, b, d, v: 0 * a),
    "zeros": (lambda s, a, b, d, v: s.sp_zeros_like(b), lambda a, b, d, v: 0 * b),
    "slices": (lambda s, a, b, d, v: a[1:, ::-2], lambda a, b, d, v: a[1:, ::-2]),
    "entry": (lambda s, a, b, d, v: b[-1, 1], lambda a, b, d, v: b[-1, 1]),
    "repeats": (lambda s, a, b, d, v: a[ROWS, COLUMNS], lambda a, b, d, v: a[ROWS, COLUMNS]),
    "less": (lambda s, a, b, d, v: a < b.T, lambda a, b, d, v: a < b.T),
    "at_most": (lambda s, a, b, d, v: a <= d, lambda a, b, d, v: a <= d),
    "cast": (lambda s, a, b, d, v: s.cast(a * 9.0, "int32"), lambda a, b, d, v: np.trunc(a * 9)),
    "clean": (lambda s, a, b, d, v: s.clean(b), lambda a, b, d, v: b),
    "shape": (lambda s, a, b, d, v: s.csm_shape(a[1:]), lambda a, b, d, v: [4, 5]),
}
CASES = REGULAR | STRUCTURED | VALUES_ONLY
ARRAYS = A, B, DENSE, VECTOR
ARGUMENTS = sparse.csr_matrix(A), sparse.csc_matrix(B), DENSE, VECTOR


def as_dense(value):
    return value.toarray() if sparse.issparse(value) else value


def differences(cost, arrays, position, step=1e-6):
    """The gradient of `cost(*arrays)` in one of them."""
    result = np.zeros(arrays[position].shape)
    for index in np.ndindex(result.shape):
        for sign in (1, -1):
            moved = [x.copy() for x in arrays]
            moved[position][index] += sign * step
            result[index] += sign * cost(*moved) / (2 * step)
    return result
