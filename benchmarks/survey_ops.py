"""Every public op and its gradient, at a small and a large size, beside NumPy or SciPy.

The cases are the rows of the tests' tables. NumPy has no gradients, so one is set against three
times NumPy's value: an op's gradient should cost about two more passes of the op's own kind.
"""

import warnings
from functools import partial

import numpy as np
import timing
from linalg_cases import CASES, SINGLE, operand
from op_tables import ROWS
from op_tables_runner import INTERVALS, is_differentiable, listed

import tenfold
import tenfold.tensor as pt

SMALL, ELEMENTS = 8, 20_000  # a length; and about the size of the largest array in a large case
SMALL_MATRIX, LARGE_MATRIX = 4, 100
GRADIENT_PASSES = 3


def times(build, reference, values, moving):
    """Our time and NumPy's for the value, and for the gradient in the arguments that move."""
    inputs = [pt.tensor(dtype=x.dtype.name, shape=shape) for x, shape in values]
    arrays = [x for x, _ in values]
    results = listed(build(*inputs))
    outputs = {"value": results}
    if wrt := [x for x, moves in zip(inputs, moving) if moves]:
        cost = sum((y * y).sum() for y in results if y.dtype[0] == "f")
        outputs["gradient"] = tenfold.grad(cost, wrt, disconnected_inputs="ignore")
    functions = [tenfold.function(inputs, ys, on_unused_input="ignore") for ys in outputs.values()]
    calls = [partial(function, *arrays) for function in (reference, *functions)]
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for call in calls:
            call()
        theirs, *ours = timing.seconds_per_call(*calls, batch=0.001, rounds=5)
    for what, own, passes in zip(outputs, ours, (1, GRADIENT_PASSES)):
        yield what, own, passes * theirs


def elements(row, n):
    """The size of the largest operand or result."""
    values = row.values("float64", n)
    return max(x.size for x in [*values, *row.expected(values)])


def table_row(row):
    moves = is_differentiable(row)
    power = max(1, round(np.log2(elements(row, 40) / elements(row, 20))))
    for n in (SMALL, round(ELEMENTS ** (1 / power))):
        values = row.values("float64", n)
        shapes = [x.type.shape for x in row.variables("float64")]
        moving = [moves and domain in INTERVALS for _, domain in row.specs()]
        for what, *pair in times(row.build, row.reference, list(zip(values, shapes)), moving):
            yield f"{what}, n={n}", *pair


def matrix_case(case):
    for n in (SMALL_MATRIX, LARGE_MATRIX):
        arrays = [operand(kind, n, seed) for seed, kind in enumerate(case.kinds)]
        values = [(x, (None,) * x.ndim) for x in arrays]
        for what, *pair in times(case.ours, case.theirs, values, [case.smooth] * len(arrays)):
            yield f"{what}, n={n}", *pair


def cases():
    found = {}
    for row in ROWS:
        if "float64" in row.dtypes and any("n" in shape for shape, _ in row.specs()):
            name = f"{row.name}({';'.join(row.arguments)})"
            found[name + "'" * sum(key.rstrip("'") == name for key in found)] = partial(
                table_row, row
            )
    matrices = CASES | SINGLE
    return found | {f"linalg.{name}": partial(matrix_case, case) for name, case in matrices.items()}
