"""The op tables on JAX, many rows to a compile."""

import linalg_cases
import numpy as np
import op_tables
import primitive_cases
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt

# Those that run our own formulas are compared in test_jax_special.py.
BY_FORMULA = {
    "j0", "j1", "jv", "iv", "ive", "kv", "kve", "kn", "betaincinv", "gammal", "gammau",
}  # fmt: skip
LENGTH_FROM_DATA = {
    "arange", "bincount", "compress", "flatnonzero", "masks", "nonzero", "nonzero_values", "pad",
    "repeat", "unique", "where",
}  # fmt: skip
NO_JAX_FACTORIZATION = {"schur", "qz", "ordqz", "riccati"}

# JAX's own functions of the same names take seconds to compile.
SLOW_TO_COMPILE = {"gammaincinv", "gammainccinv", "hyp2f1"}

LEFT_OUT = BY_FORMULA | LENGTH_FROM_DATA | SLOW_TO_COMPILE
ROWS = [row for row in op_tables.ROWS if row.name not in LEFT_OUT]
INTEGER_ROWS = [row for row in ROWS if "float64" not in row.dtypes and "int64" in row.dtypes]


@pytest.mark.parametrize(
    "rows",
    op_tables.in_groups([row for row in ROWS if "float64" in row.dtypes], 30),
    ids=lambda rows: rows[0].name,
)
def test_values(rows):
    op_tables.check_values(rows, "float64", "JAX", lengths=(5,))


def test_functions_of_integers():
    op_tables.check_values(INTEGER_ROWS, "int64", "JAX", lengths=(5,))


def agrees_with_the_interpreter(inputs, outputs, values):
    results = tenfold.function(inputs, outputs, mode="JAX")(*values)
    expected = primitive_cases.interpreted(inputs, outputs)(*values)
    for position, (result, want) in enumerate(zip(results, expected, strict=True)):
        assert_allclose(result, want, 1e-9, 1e-11, err_msg=f"output {position}", strict=True)


def test_gradients_of_the_core_primitives():
    inputs = primitive_cases.inputs()
    cost = sum(pt.sin(case(*inputs)).sum() for case in primitive_cases.CASES.values())
    agrees_with_the_interpreter(inputs, tenfold.grad(cost, inputs), primitive_cases.point())


def test_batched_linear_algebra():
    values = {kind: linalg_cases.operand(kind, 3, batch=(2,)) for kind in "vBTWPDGSM"}
    inputs = {kind: pt.tensor(kind, dtype="float64", shape=x.shape) for kind, x in values.items()}
    outputs = [
        abs(output)  # the sign of a vector of a basis is arbitrary
        for name, case in linalg_cases.CASES.items()
        if name not in NO_JAX_FACTORIZATION and "norm" not in name
        for output in linalg_cases.listed(case.ours(*(inputs[kind] for kind in case.kinds)))
    ]
    agrees_with_the_interpreter(list(inputs.values()), outputs, list(values.values()))


def test_edges_at_which_xla_differs_from_numpy():
    n, x, where = pt.lvector("n"), pt.dvector("x"), pt.lvector("where")
    outputs = [7 // n, 7 % n, x // 0.0, pt.set_subtensor(x[where], n), x[where[:0]], x.argmax()]
    outputs.append(pt.linalg.cholesky(pt.diag(n * 1.0)))
    values = [np.array([0, -2, 3]), np.array([1.0, np.nan, -1.0]), np.array([0, -3, 0])]
    agrees_with_the_interpreter([n, x, where], outputs, values)
