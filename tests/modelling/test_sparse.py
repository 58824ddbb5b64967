"""PyTensor's sparse ops, translated."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc_checks import UNREWRITTEN, InPython, performed, translated
from pytensor.sparse.linalg import block_diag
from scipy import linalg, sparse, stats
from sparse_cases import ARGUMENTS, ARRAYS, CASES, REGULAR, STRUCTURED, A, B, as_dense

import tenfold
from tenfold.graph.interpreter import interpret
from tenfold.pymc import sample

RING = np.roll(np.eye(5), 1, 0) + np.roll(np.eye(5), -1, 0)
POINT = np.array([0.3, -1.0, 0.5, 2.0, 0.1])
HOLDERS = {
    "constant": lambda: ps.as_sparse_variable(sparse.csr_matrix(RING)),
    "shared": lambda: pytensor.shared(sparse.csr_matrix(RING)),
    "computed": lambda: ps.csr_from_dense(pt.as_tensor(RING)),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_car_prior_is_the_normal_with_its_precision(holder):
    x, precision = pt.dvector(), 1.5 * (2 * np.eye(5) - 0.6 * RING)
    logp = pm.logp(pm.CAR.dist(np.zeros(5), HOLDERS[holder](), alpha=0.6, tau=1.5), x).sum()
    compiled = pytensor.function([x], [logp, pt.grad(logp, x)], mode="TENFOLD")
    (value, gradient), (at_zero, _) = compiled(POINT), compiled(np.zeros(5))
    normal = stats.multivariate_normal(cov=np.linalg.inv(precision))
    # PyMC leaves out a constant.
    assert_allclose(value - at_zero, normal.logpdf(POINT) - normal.logpdf(np.zeros(5)))
    assert_allclose(gradient, -precision @ POINT)


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("product", [ps.dot, ps.structured_dot])
def test_products_and_their_gradients(holder, product):
    x = pt.dmatrix()
    y = product(HOLDERS[holder](), x)
    compiled = pytensor.function([x], [y, pt.grad((y**2).sum(), x)], mode="TENFOLD")
    given = np.stack([POINT, POINT**2], 1)
    value, gradient = compiled(given)
    assert_allclose(value, RING @ given)
    assert_allclose(gradient, 2 * RING.T @ RING @ given)


def test_a_model_with_a_sparse_design_is_sampled():
    with pm.Model():
        weights = pm.Normal("weights", shape=5)
        column = weights[:, None]  # PyTensor 2 has no gradient for a sparse product with a vector
        pm.Normal("y", ps.dot(HOLDERS["constant"](), column)[:, 0], 1, observed=POINT)
        trace = sample(400, tune=200, chains=2, random_seed=1, quiet=True)
    expected = np.linalg.solve(RING.T @ RING + np.eye(5), RING.T @ POINT)
    assert_allclose(trace.posterior["weights"].mean(("chain", "draw")), expected, atol=0.15)


def inputs():
    return [ps.csr_dmatrix("a"), ps.csc_dmatrix("b"), pt.dmatrix("d"), pt.dvector("v")]


def values_of(given, outputs):
    graph = translated(given, outputs)
    assert performed(graph) == []
    return [as_dense(result) for result in interpret(graph, ARGUMENTS)]


@pytest.mark.parametrize("name", CASES)
def test_each_op_is_translated(name):
    (build, plain), given = CASES[name], inputs()
    assert_allclose(values_of(given, [build(ps, *given)])[0], plain(*ARRAYS), atol=1e-14)


def test_the_ops_that_only_pytensor_has():
    a, b, d, v = given = inputs()
    outputs = [block_diag(a, d), ps.structured_add_s_v(a, v), ps.add_s_s_data(a, a), ps.eq(a, b.T)]
    d, v = ARRAYS[2:]
    expected = [linalg.block_diag(A, d), A + (A != 0) * v, 2 * A, A == B.T]
    for result, want in zip(values_of(given, outputs), expected):
        assert_allclose(result, want)


@pytest.mark.parametrize("name", REGULAR | STRUCTURED)
def test_pytensors_gradients_are_translated(name):
    if name == "by_scalar" and pytensor.__version__.startswith("2."):
        pytest.skip("PyTensor 2 has no gradient in a scalar factor")
    given = inputs()
    result = CASES[name][0](ps, *given)
    result = ps.dense_from_sparse(result) if hasattr(result.type, "format") else result
    slopes = pt.grad(pt.sin(result).sum(), given, disconnected_inputs="ignore")
    expected = pytensor.function(given, slopes, mode=UNREWRITTEN, on_unused_input="ignore")
    for found, want in zip(values_of(given, slopes), expected(*ARGUMENTS)):
        assert_allclose(found, as_dense(want), atol=1e-14)


def test_our_gradient_in_a_dense_matrix_reaches_its_zeros_where_pytensors_does():
    x, column = pt.dmatrix(), POINT[:, None]
    costs = [
        f(ps.csr_from_dense(x), pt.as_tensor(column)).sum() for f in (ps.dot, ps.structured_dot)
    ]
    f = pytensor.function([x], [*costs, *(pt.grad(cost, x) for cost in costs)], mode="TENFOLD")
    assert_allclose(f(RING)[2:], [np.ones((5, 1)) * POINT, RING * POINT])


def test_group_effects_from_stacked_data_follow_set_data():
    groups = np.arange(40) % 5
    dummies = lambda groups: sparse.csr_matrix(np.eye(5)[groups])
    with pm.Model() as model:
        blocks = [pm.Data("intercepts", dummies(groups)), pm.Data("slopes", dummies(groups) * 2)]
        effects = pm.Normal("effects", shape=10)
        mean = ps.structured_dot(ps.hstack(blocks, format="csr"), effects[:, None]).squeeze()
        pm.Normal("y", pm.Deterministic("mean", mean), 1, observed=np.sin(groups))
        slope = model.compile_dlogp(mode="TENFOLD")
        for order in (groups, groups[::-1]):
            blocks[0].set_value(dummies(order))
            design, point = np.c_[np.eye(5)[order], 2 * np.eye(5)[groups]], np.r_[POINT, POINT]
            expected = design.T @ (np.sin(groups) - design @ point) - point
            assert_allclose(slope({"effects": point}), expected)
        draws = sample(5, tune=5, chains=1, random_seed=1, quiet=True).posterior
    assert_allclose(draws["mean"], draws["effects"].values @ design.T)
    assert not tenfold.explain(slope.f).python_ops


def test_a_derivative_passes_through_a_loop_and_an_op_that_runs_in_python():
    scale, start = pt.dscalar(), pt.as_tensor(POINT[:, None])
    data, *pattern = ps.csm_properties(HOLDERS["constant"]())
    scaled = lambda s: ps.CSR(data * s, *pattern)
    step = lambda y, s: pt.specify_shape(ps.structured_dot(scaled(s), y), (5, 1))
    rows = pytensor.scan(step, None, [start], [scale], 2, return_updates=False)
    cost = ps.csm_data(InPython()(scaled(scale)).T).sum() + rows[-1].sum()
    f = pytensor.function([scale], [cost, pt.grad(cost, scale)], mode="TENFOLD")
    twice = (RING @ RING @ POINT).sum()
    assert_allclose(f(3), [30 + 9 * twice, 10 + 6 * twice])


def test_a_car_prior_is_drawn():
    prior = pm.CAR.dist(np.zeros(5), sparse.csr_matrix(RING), 0.5, 1.0)
    ours, theirs = (
        pm.draw(prior, 3, random_seed=1, mode=mode) for mode in ("TENFOLD", UNREWRITTEN)
    )
    assert_allclose(ours, theirs)
