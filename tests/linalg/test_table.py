import numpy as np
import pytest
from linalg_cases import CASES, NATIVE, SINGLE, listed, operand
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt

ALL = CASES | SINGLE


def variables(arrays):
    return [pt.tensor(dtype=x.dtype, shape=(None,) * x.ndim) for x in arrays]


def operands(case, n, batch=()):
    return [operand(kind, n, seed, batch) for seed, kind in enumerate(case.kinds)]


def assert_all_close(results, expected, tolerance=1e-9, name=""):
    for result, wanted in zip(listed(results), listed(expected), strict=True):
        assert np.shape(result) == np.shape(wanted), name
        assert_allclose(result, wanted, rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", ALL)
def test_value(name):
    arrays = operands(ALL[name], 4)
    inputs = variables(arrays)
    f = tenfold.function(inputs, listed(ALL[name].ours(*inputs)), mode="FAST_COMPILE")
    assert_all_close(f(*arrays), ALL[name].theirs(*arrays))


@pytest.mark.parametrize("name", CASES)
def test_batch_axes_broadcast(name):
    case = CASES[name]
    arrays = operands(case, 3)[:-1] + operands(case, 3, (2,))[-1:]
    inputs = variables(arrays)
    results = tenfold.function(inputs, listed(case.ours(*inputs)), mode="FAST_COMPILE")(*arrays)
    for k, last in enumerate(arrays[-1]):
        assert_all_close([result[k] for result in results], case.theirs(*arrays[:-1], last))


@pytest.mark.parametrize("name", [name for name, case in ALL.items() if case.smooth])
def test_gradient_against_finite_differences(name):
    case, rng = ALL[name], np.random.default_rng(0)
    arrays = operands(case, 4, (2,) if name in CASES else ())
    inputs = variables(arrays)
    outputs = [x for x in listed(case.ours(*inputs)) if x.dtype == "float64"]
    cost = sum(pt.sum(pt.tanh(x + 0.3)) for x in outputs)
    f = tenfold.function(inputs, [cost, *tenfold.grad(cost, inputs)], mode="FAST_COMPILE")
    gradients = f(*arrays)[1:]
    for k, gradient in enumerate(gradients):
        step = 1e-6 * rng.normal(size=arrays[k].shape)
        ahead, behind = (f(*arrays[:k], arrays[k] + s, *arrays[k + 1 :])[0] for s in (step, -step))
        assert_allclose(np.sum(gradient * step), (ahead - behind) / 2, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize(
    ("n", "batch", "dtype"),
    [(1, (), "float64"), (3, (9,), "float64"), (13, (2,), "float64"), (12, (), "float32")],
)
def test_native_code_is_right_and_spares_its_inputs(n, batch, dtype):
    kinds = sorted({(kind, k) for case in NATIVE.values() for k, kind in enumerate(case.kinds)})
    arrays = {(kind, k): operand(kind, n, k, batch).astype(dtype) for kind, k in kinds}
    inputs = dict(zip(arrays, variables(arrays.values())))
    picks = {
        name: [(kind, k) for k, kind in enumerate(case.kinds)] for name, case in NATIVE.items()
    }
    outputs = {name: listed(NATIVE[name].ours(*map(inputs.get, picks[name]))) for name in NATIVE}
    f = tenfold.function([*inputs.values()], [x for group in outputs.values() for x in group])
    given = [x.copy(order="F" if k % 2 else "C") for k, x in enumerate(arrays.values())]
    results = iter(f(*given))
    for name, case in NATIVE.items():
        group = [next(results) for _ in outputs[name]]
        assert {x.dtype.name for x in group} <= {dtype, "int32"}, name
        for index in np.ndindex(batch):
            expected = case.theirs(*(arrays[pick][index].astype(float) for pick in picks[name]))
            tolerance = 1e-9 if dtype == "float64" else 1e-3
            assert_all_close([x[index] for x in group], expected, tolerance, name)
    for after, before in zip(given, arrays.values()):
        assert_array_equal(after, before)
