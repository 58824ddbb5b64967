"""PyTensor's `assume` picks the same cheap steps as ours, on both routes."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc_checks import all_nodes

import tenfold
import tenfold.pymc
from tenfold.pymc.density import Density, Start

assume = pytest.importorskip("pytensor.assumptions.specify").assume

Y, AT = np.array([0.5, -1.25]), 0.3

# Matrices of one parameter, in expressions that do not show their structure.
FAMILIES = {
    "diagonal": lambda m, t: m.exp(t) * np.diag([1.0, 2]) + m.sin(t * np.eye(2)),
    "lower_triangular": lambda m, t: np.eye(2) + m.sin(t * np.tri(2)),
    "upper_triangular": lambda m, t: np.eye(2) + m.sin(t * np.tri(2).T),
    "symmetric": lambda m, t: m.cos(t * np.array([[1.0, 4], [4, 9]])),
    "positive_definite": lambda m, t: m.exp(-t * np.array([[0.0, 1], [1, 0]])),
    "orthogonal": lambda m, t: m.cos(t + np.pi / 2 * np.array([[0, 1], [-1, 0]])),
}


def cost(m, a):
    return m.linalg.solve(a, Y)[0] + m.linalg.inv(a).sum() + m.log(abs(m.linalg.det(a)))


def factorizations(function):
    return {node.op.name for node in all_nodes(function.inspect()[0])} & {"lu", "cholesky"}


@pytest.mark.parametrize("fact", FAMILIES)
def test_both_routes(fact):
    with pm.Model() as model:
        matrix = assume(FAMILIES[fact](pt, pm.Flat("t")), **{fact: True})
        pm.Potential("p", cost(pt, matrix))
    below, value, above = (cost(np, FAMILIES[fact](np, AT + h)) for h in (-1e-6, 0, 1e-6))
    density, logp, (t,) = Density(model, Start(model)), model.logp(), model.value_vars
    sampler = tenfold.function([density.position], [density.value, density.gradient])
    mode = pytensor.function([t], [logp, pytensor.grad(logp, t)], mode="TENFOLD")
    for results in (sampler([AT]), mode(AT)):
        assert_allclose(np.hstack(results), [value, (above - below) / 2e-6], rtol=1e-6)
    expected = {"symmetric": {"lu"}, "positive_definite": {"cholesky"}}.get(fact, set())
    assert factorizations(sampler) == factorizations(mode.vm.tenfold_function) == expected
    with tenfold.pymc.install():
        by_pymc = model.compile_dlogp()
    assert_allclose(by_pymc({"t": AT}), (above - below) / 2e-6, rtol=1e-6)
    assert factorizations(by_pymc.f.vm.tenfold_function) == expected


def test_a_stated_covariance_beside_data():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 30))
    gaps = (x[:, None] - x) ** 2

    def covariance(m, t):
        return m.exp(-gaps * m.exp(t))

    def density(m, k, t):
        k = k + t**2 * m.eye(30)
        return -0.5 * (y @ m.linalg.inv(k) @ y + m.linalg.slogdet(k)[1])

    with pm.Model() as model:
        t = pm.Flat("t")
        pm.Potential("p", density(pt, assume(covariance(pt, t), positive_definite=True), t))
    below, value, above = (
        density(np, covariance(np, t), t) for t in AT + np.array([-1e-6, 0, 1e-6])
    )
    found = Density(model, Start(model))
    sampler = tenfold.function([found.position], [found.value, found.gradient])
    assert_allclose(np.hstack(sampler([AT])), [value, (above - below) / 2e-6], rtol=1e-6)
    assert factorizations(sampler) == {"cholesky"}
