"""Sparse matrices leave no step to Python, on both routes."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
from numpy.testing import assert_allclose
from scipy import sparse, stats

import tenfold
import tenfold.pymc
from tenfold.compile import pointer
from tenfold.plan.data import KernelStep, PythonStep

RING = np.roll(np.eye(30), 1, 0) + np.roll(np.eye(30), -1, 0)
POINT = np.sin(np.arange(30.0))


def test_the_mode_finds_the_eigenvalues_of_a_car_prior_once():
    x, alpha = pt.dvector(), pt.dscalar()
    logp = pm.logp(pm.CAR.dist(np.zeros(30), sparse.csr_matrix(RING), alpha, 1.5), x).sum()
    f = pytensor.function([x, alpha], [logp, pt.grad(logp, x)], mode="TENFOLD")
    precisions = [1.5 * (2 * np.eye(30) - a * RING) for a in (0.6, 0.2)]
    densities = [stats.multivariate_normal(cov=np.linalg.inv(p)).logpdf(POINT) for p in precisions]
    (first, gradient), (second, _) = f(POINT, 0.6), f(POINT, 0.2)
    assert_allclose(first - second, densities[0] - densities[1])  # PyMC leaves out a constant
    assert_allclose(gradient, -precisions[0] @ POINT)
    report = tenfold.explain(f)
    assert report.kernels and not report.python_ops and "eigh" not in str(report)


def test_the_sampler_runs_no_python(monkeypatch):
    builds, build = [], pointer.Build
    monkeypatch.setattr(pointer, "Build", lambda job: builds.append(build(job)) or builds[-1])
    with pm.Model():
        pm.CAR("field", np.zeros(30), sparse.csr_matrix(RING), pm.Beta("alpha", 2, 2), 1.5)
        tenfold.pymc.sample(5, tune=5, chains=2, random_seed=0, quiet=True)
    steps = [step for each in builds for step in each.inspect()[1].steps]
    assert any(type(step) is KernelStep for step in steps)
    assert not any(type(step) is PythonStep for step in steps)


def test_a_sparse_matrix_is_an_argument_a_result_and_a_shared_state():
    given, x = ps.csr_dmatrix(), pt.dmatrix()
    state = pytensor.shared(sparse.csr_matrix(RING))
    outputs = [pt.exp(ps.structured_dot(state, x)), given + given]
    f = pytensor.function([given, x], outputs, updates={state: state + given}, mode="TENFOLD")
    for k in range(3):
        dense, doubled = f(sparse.eye(30, format="csr"), POINT[:, None])
        assert_allclose(dense[:, 0], np.exp(RING @ POINT + k * POINT))
        assert_allclose(doubled.toarray(), 2 * np.eye(30))
    assert not tenfold.explain(f).python_ops


def test_a_loop_reads_a_sparse_matrix_and_stays_native():
    matrix, x = ps.csr_dmatrix(), pt.tensor(shape=(30, 1))
    step = lambda y, m: pt.specify_shape(pt.tanh(ps.structured_dot(m, y)), (30, 1))
    rows = pytensor.scan(step, None, [x], [matrix], 2, return_updates=False)
    f = pytensor.function([matrix, x], rows[-1, :, 0], mode="TENFOLD")
    expected = np.tanh(RING @ np.tanh(RING @ POINT))
    assert_allclose(f(sparse.csr_matrix(RING), POINT[:, None]), expected)
    (loop,) = [step for step in tenfold.explain(f).steps if step.kind == "loop"]
    assert loop.inner[0].kernels and not tenfold.explain(f).python_ops
