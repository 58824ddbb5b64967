"""The op tables, on the interpreter and in the default mode."""

import numpy as np
import pytest
from op_tables import ROWS, check_derivatives, check_values, differentiable_rows
from op_tables_runner import check_batched, expression

import tenfold.gradient
import tenfold.tensor as pt
from tenfold.aliases import SECOND_SPELLINGS
from tenfold.tensor.inputs import CONSTRUCTORS

# What builds no graph, and so is tested in test_arguments.py.
NOT_OPS = {"TensorConstant", "TensorLike", "TensorType", "TensorVariable", "tensor", *CONSTRUCTORS}
NOT_OPS |= {"get_underlying_scalar_constant_value", "get_vector_length"}
NOT_OPS |= {"e", "euler_gamma", "inf", "nan", "newaxis", "pi"}


def test_every_public_function_has_a_row_and_a_docstring():
    modules = {"fft": pt.fft, "signal": pt.signal, "special": pt.special}
    public = {name: getattr(pt, name) for name in pt.__all__}
    for name in {"linalg", "random", *modules, *NOT_OPS, *SECOND_SPELLINGS}:
        del public[name]
    for prefix, module in modules.items():
        public |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    assert not set(public) - {row.name for row in ROWS}
    assert not [name for name, function in public.items() if not function.__doc__]


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_interpreted_values(row):
    first, *others = row.dtypes
    check_values([row], first, "FAST_COMPILE", layouts=("C", "F", "strided"))
    check_values([row], first, "FAST_COMPILE", [row.least], static=row.least)
    for dtype in others:
        check_values([row], dtype, "FAST_COMPILE", [9])


@pytest.mark.parametrize("row", differentiable_rows(), ids=repr)
def test_interpreted_derivatives(row):
    check_derivatives([row], "FAST_COMPILE")


def test_the_checks_catch_a_wrong_value_and_a_wrong_derivative():
    with pytest.raises(AssertionError, match="Not equal"):
        check_values([expression("wrong", "n", pt.exp, np.expm1)], "float64", "FAST_COMPILE")
    halved = expression("wrong", "n", lambda x: x * tenfold.gradient.zero_grad(x), np.square)
    with pytest.raises(AssertionError, match="derivative 1"):
        check_derivatives([halved], "FAST_COMPILE")


# Where the data decide the length of a result, the items of a batch may not stack.
RAGGED = {"arange", "masks", "nonzero_values", "unique"}


@pytest.mark.parametrize(
    "row", [row for row in differentiable_rows() if row.name not in RAGGED], ids=repr
)
def test_interpreted_batches(row):
    check_batched(row, "FAST_COMPILE")
