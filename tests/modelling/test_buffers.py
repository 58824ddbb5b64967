"""A loop that writes a buffer costs what it touches, on both of PyMC's routes."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from plan_counts import heavy_work
from pymc_checks import PYTHON

import tenfold
from tenfold.pymc.density import Density
from tenfold.pymc.starts import Start

DAYS, KERNEL = 12, np.array([0.2, 0.5, 0.3])
STEPS = {
    "picks": lambda t, r, past: past[t + 3].set(r * (past[t + pt.arange(3)] @ KERNEL)),
    "window": lambda t, r, past: past[t + 3].set(r * (past[t : t + 3] @ KERNEL)),
    "spread": lambda t, r, past: past[t + 3 : t + 6].inc(r * past[t + 2] * KERNEL),
}


def model_of(step):
    with pm.Model() as model:
        growth = pt.exp(pm.Normal("growth", 0, 0.1, shape=DAYS))
        seeded = pt.zeros(1000)[:3].set(pm.LogNormal("seed", 3, 0.5))
        filled = pytensor.scan(step, [pt.arange(DAYS), growth], [seeded], return_updates=False)
        pm.Poisson("cases", filled[-1][3 : 3 + DAYS], observed=np.arange(DAYS) + 10)
    return model


def check_loops(plan):
    bodies = [body for step in plan.steps for body in step.inner if step.kind == "loop"]
    assert [heavy_work(body, 250) for body in bodies] == [[], []]
    assert max(x.size for x in plan.homes.values() if isinstance(x.size, int)) <= 8000


@pytest.mark.parametrize("name", STEPS)
def test_both_routes(name):
    model, position = model_of(STEPS[name]), np.linspace(-0.1, 2, DAYS + 1)
    inputs, logp = model.value_vars, model.logp()
    plain = pytensor.function(inputs, logp, mode=PYTHON)
    direction = np.cos(np.arange(DAYS + 1))
    points = (position + h * direction for h in (1e-6, -1e-6))
    up, down = (plain(point[:-1], point[-1]) for point in points)

    slopes = pt.concatenate([g.ravel() for g in pytensor.grad(logp, inputs)])
    by_mode = pytensor.function(inputs, [logp, slopes], mode="TENFOLD")
    density = Density(model, Start(model))
    by_sampler = tenfold.function([density.position], [density.value, density.gradient])
    for value, gradient in (by_mode(position[:-1], position[-1]), by_sampler(position)):
        assert_allclose(value, (up + down) / 2)
        assert_allclose(gradient @ direction, (up - down) / 2e-6, rtol=1e-5)
    check_loops(by_mode.vm.tenfold_function.inspect()[1])
    check_loops(by_sampler.inspect()[1])
