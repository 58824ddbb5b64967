"""Gaussian processes and crossed effects: their values, their passes, and their threads."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymc_checks import UNREWRITTEN

import tenfold
from tenfold.native import pool
from tenfold.native.runtime import Runtime
from tenfold.pymc import chains, sample
from tenfold.pymc.density import Density, Start


def exact(rng):
    t = rng.uniform(0, 9, (100, 1))
    kernel = pm.gp.cov.Matern32(1, pm.LogNormal("length")) + pm.gp.cov.Periodic(1, 1.0, 2.0)
    process = pm.gp.Marginal(cov_func=kernel)
    process.marginal_likelihood("y", t, np.sin(t[:, 0]), pm.Gamma("noise", 2, 2))


def latent(rng):
    kernel = pm.gp.cov.Matern52(2, pm.Gamma("length", 2, 10))
    field = pm.gp.Latent(cov_func=kernel).prior("field", rng.random((100, 2)))
    pm.Poisson("y", pm.math.exp(field), observed=rng.poisson(2, 100))


def surface(rng):
    kernel = pm.gp.cov.Matern52(2, pm.LogNormal("length", -1, 0.3))
    field = pm.gp.HSGP(m=[7, 8], c=1.5, cov_func=kernel).prior("field", rng.random((1000, 2)))
    pm.Bernoulli("y", logit_p=field, observed=rng.integers(2, size=1000))


def crossed(rng, rows=20_000):
    reader, book = rng.integers(900, size=(2, rows))  # too many levels for runs of rows
    taste = pm.Normal("taste", shape=900) * pm.HalfNormal("spread")
    eta = taste[reader] + pm.Normal("merit", shape=900)[book] * rng.normal(size=rows)
    pm.Poisson("y", pm.math.exp(eta), observed=rng.poisson(2, rows))


def long_steps(function):
    """The routines of cubic cost, and the kernels over all the rows or all pairs of points."""
    names = []
    for step in function.inspect()[1].steps:
        if step.kind == "kernel" and np.prod(step.domain) >= 1000:
            names.append("half" if step.above else "kernel")
        elif step.kind == "routine" and 1 not in step.node.out.type.shape:
            names.append(step.node.op.name)
    return names


@pytest.mark.parametrize(
    ("build", "passes"),
    [
        (exact, ["half", "cholesky", "cholesky_inverse", "half"]),
        (latent, ["half", "cholesky", "kernel", "solve_half", "half"]),
        (surface, ["kernel"]),
        (crossed, ["kernel"]),
    ],
)
def test_values_on_both_routes_and_passes(build, passes):
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        build(rng)
    values = [model.rvs_to_values[variable] for variable in model.free_RVs]
    point = [rng.uniform(-0.3, 0.3, x.type.shape) for x in values]
    steps = [1e-6 * rng.normal(size=x.shape) for x in point]
    logp = model.logp()
    plain = pytensor.function(values, logp, mode=UNREWRITTEN)
    ends = (plain(*(x + sign * step for x, step in zip(point, steps))) for sign in (1, -1))
    change, step = np.subtract(*ends) / 2, np.hstack(steps)

    density = Density(model, Start(model))
    sampler = tenfold.function([density.position], [density.value, density.gradient])
    mode = pytensor.function(values, [logp, *pytensor.grad(logp, values)], mode="TENFOLD")
    for value, *gradient in (sampler(np.hstack(point)), mode(*point)):
        assert_allclose(value, plain(*point), 1e-9)
        assert_allclose(np.hstack(gradient) @ step, change, 1e-5)
    assert long_steps(sampler) == passes


def test_spare_cores_change_no_draw(monkeypatch):
    monkeypatch.setattr(chains, "usable_cores", lambda: 6)
    teams, team = [], Runtime.team

    @contextmanager
    def noted(self, threads):
        with team(self, threads) as state:
            teams.append(state)
            yield state

    monkeypatch.setattr(Runtime, "team", noted)
    with pm.Model() as model:
        crossed(np.random.default_rng(0))
    short = {"draws": 3, "tune": 3, "chains": 2, "max_treedepth": 3, "quiet": True}
    alone, shared = (sample(model=model, cores=n, random_seed=1, **short) for n in (2, 5))
    assert_array_equal(alone.posterior["taste"], shared.posterior["taste"])
    assert [state[pool.STARTED] for state in teams] == [1, 1]


@pytest.mark.parametrize(
    ("cores", "count", "wakes_blas", "blas_threads", "team"),
    [
        (4, 4, False, 1, 1),
        (2, 4, False, 1, 1),
        (7, 2, False, 3, 3),
        (64, 2, False, 32, 4),  # the machine has only eight
        (8, 2, True, 4, 1),
        (8, 2, True, None, 1),
        (8, 2, True, 1, 4),
    ],
)
def test_threads_never_outnumber_cores(cores, count, wakes_blas, blas_threads, team, monkeypatch):
    monkeypatch.setattr(chains, "usable_cores", lambda: 8)
    pointers = SimpleNamespace(density=SimpleNamespace(wakes_blas=wakes_blas))
    assert chains.Program(None, {}, blas_threads).team_size(pointers, cores, count) == team
