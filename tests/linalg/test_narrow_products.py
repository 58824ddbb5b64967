"""A large matrix times a few columns or rows, which is not left to BLAS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.lower.routines.narrow import short_axis
from tenfold.plan.data import RoutineStep


def whole_numbers(*shape, dtype="float64"):
    """Their sums are exact in any order."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


def narrow_count(f):
    routines = [step.node for step in f.inspect()[1].steps if isinstance(step, RoutineStep)]
    return sum(short_axis(node) is not None for node in routines)


@pytest.mark.parametrize(("count", "dtype"), [(2, "float64"), (7, "float64"), (5, "float32")])
def test_any_layout_with_ragged_blocks(count, dtype):
    def program(a, v, w):
        return [a @ v, a.T @ w, v.T @ a.T, w.T @ a, w[1:] - 3 * (a[1:, 2:] @ v[2:])]

    values = [whole_numbers(*s, dtype=dtype) for s in [(2051, 517), (517, count), (2051, count)]]
    inputs = [pt.matrix(dtype=dtype) for _ in values]
    f = tenfold.function(inputs, program(*inputs))
    for ours, expected in zip(f(*values), program(*values), strict=True):
        assert_array_equal(ours, expected)
    assert narrow_count(f) == 5


def test_batches_of_any_lengths():
    a, v = pt.dtensor3(), pt.tensor(dtype="float64", shape=(None, 3))
    f = tenfold.function([a, v], a @ v)
    small = [(n, n) for n in range(10, 14)]  # after these, one variant takes all lengths
    for rows, inner in [*small, (9, 1), (0, 5), (5, 0), (1, 2), (13, 1100), (700, 300)]:
        x, y = whole_numbers(2, rows, inner), whole_numbers(inner, 3)
        assert_array_equal(f(x, y), x @ y)
    assert narrow_count(f) == 1
    x[1, -1, 4], y[7, 1] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        assert_allclose(f(x, y), np.einsum("bik,kj", x, y))
