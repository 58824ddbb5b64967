"""The unrolled forms, run on NumPy's scalars, against the ops' LAPACK references."""

from types import SimpleNamespace

import numpy as np
import pytest
from linalg_cases import listed, operand
from numpy.testing import assert_allclose

from tenfold.graph.nodes import constant
from tenfold.ops.linalg.general import Exchange, Lu
from tenfold.ops.linalg.triangular import Cholesky, CholeskyInverse, SolveHalf, SolveTriangular

SCALARS = SimpleNamespace(
    sqrt=np.sqrt,
    select=lambda condition, x, y: x if condition else y,
    constant=lambda value, dtype: np.dtype(dtype).type(value),
)
B, PIVOTS = operand("B", 4), np.array([2, 3, 9, 0], "int32")
CASES = [
    (Cholesky(), [operand("P", 4)]),
    (Cholesky(), [np.diag([1.0, -1, 1])]),
    (Cholesky(), [np.diag([0.0, 1, 1])]),
    (Cholesky(), [np.ones((2, 2))]),
    (CholeskyInverse(), [operand("D", 4)]),
    (SolveHalf(), [operand("D", 4), operand("M", 4)]),
    (Lu(), [operand("M", 4)]),
    (Lu(), [np.array([[0.0, 0, 0], [1, 2, 4], [3, 1, 2]])]),
    *((Exchange(backward), [PIVOTS, B]) for backward in (False, True)),
    *((SolveTriangular(*map(bool, how)), [operand("D", 4), B]) for how in np.ndindex(2, 2, 2)),
]


@pytest.mark.parametrize(("op", "arrays"), CASES, ids=[str(op) for op, _ in CASES])
def test_unrolled_form_matches_lapack(op, arrays):
    boxed = [np.fromiter(x.flat, object).reshape(x.shape) for x in arrays]
    with np.errstate(all="ignore"):
        results = listed(op.unrolled(SCALARS, *boxed))
    expected = op.compute(op.make_node(*map(constant, arrays)), arrays)
    for result, wanted in zip(results, expected, strict=True):
        assert_allclose(result.astype(wanted.dtype), wanted, atol=1e-13)
