"""PyTensor's factorizations and matrix equations need no Python, on either route."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from linalg_cases import operand
from numpy.testing import assert_allclose
from pymc_checks import PYTHON, agree

import tenfold
from tenfold.plan.data import PythonStep
from tenfold.pymc.density import Density
from tenfold.pymc.starts import Start

la = pt.linalg


@pytest.mark.parametrize("batch", [(), (2,)])
def test_values(batch):
    a, b, tall = (pt.tensor(dtype="float64", shape=(None,) * (2 + len(batch))) for _ in range(3))
    given = {a: operand("M", 4, 0, batch), b: operand("P", 4, 1, batch)}
    given[tall] = operand("T", 4, 2, batch)
    outputs = [*la.qr(tall), *la.qr(tall, "economic", pivoting=True), la.qr(tall, "r")]
    outputs += [*la.lu(a), *la.lu(a, p_indices=True), *la.lu_factor(a), la.lu_factor(0 * a)[0]]
    outputs += [*la.schur(a, sort="lhp"), *la.qz(a, b), *la.ordqz(a, b, "iuc"), *la.eig(a)]
    outputs += [la.solve_sylvester(a, b, a), la.solve_discrete_are(a, b, b, b)]
    if not batch:
        outputs += [la.solve_discrete_lyapunov(a / 5, b), la.lu_solve(la.lu_factor(a), b)]
        outputs += [*la.lstsq(tall, tall**2, -1), la.tensorinv(a, 1), *la.qr(a, "raw")]
        outputs += [pt.einsum("ij,jk,lk,ll->i", a, b, tall[:4], b)]
    if hasattr(la, "sqrtm"):
        outputs += [la.sqrtm(b)]
    if hasattr(la, "tridiagonal_lu_factor"):
        factors = la.tridiagonal_lu_factor(a)
        outputs += [*factors, la.tridiagonal_lu_solve(factors, b, b_ndim=2, transposed=True)]
    agree(given, outputs, native=not batch, reference=PYTHON)


def python_steps(f):
    return [step.node for step in f.inspect()[1].steps if isinstance(step, PythonStep)]


def test_a_model_is_native_on_both_routes():
    series = np.random.default_rng(0).normal(size=(4, 3))
    with pm.Model() as model:
        a, sd = pm.Normal("a", 0, 0.2, shape=(3, 3)), pm.Normal("sd", 1, shape=3)
        start = la.solve_discrete_lyapunov(a, pt.diag(sd**2))
        pm.MvNormal("first", np.zeros(3), start, observed=series[0])
        drift = la.expm(a) + la.solve_continuous_lyapunov(a - np.eye(3), start) + la.qr(a)[0]
        pm.Normal("rest", pt.einsum("ti,ij,j->tj", series[:-1], drift, sd), observed=series[1:])
    point = np.random.default_rng(1).normal(0.1, 0.2, size=12)
    mode = model.logp_dlogp_function(mode="TENFOLD", ravel_inputs=True)._pytensor_function
    density = Density(model, Start(model))
    sampler = tenfold.function([density.position], [density.value, density.gradient])
    logp = pytensor.function(model.value_vars, model.logp(), mode=PYTHON)
    at = lambda x: logp(x[:9].reshape(3, 3), x[9:])
    slopes = [(at(point + step) - at(point - step)) / 2e-6 for step in 1e-6 * np.eye(12)]
    for f, own in [(mode, mode.vm.tenfold_function), (sampler, sampler)]:
        value, gradient = f(point)
        assert_allclose(value, at(point))
        assert_allclose(gradient, slopes, 1e-5)
        assert python_steps(own) == []
