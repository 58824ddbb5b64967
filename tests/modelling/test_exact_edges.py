"""A datum at the very edge of a density's support or step counts as written, on both routes."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.pymc
from tenfold.pymc.density import Density, Start

SEEN = np.arange(10.0, 50.0)  # it ends at the width, and 49 * (1 / 49) is less than 1


def through_the_mode(model):
    function = model.logp_dlogp_function(ravel_inputs=True, mode="TENFOLD")
    function.set_extra_values({})
    return function


def through_sample(model):
    density = Density(model, Start(model))
    return tenfold.function([density.position], [density.value, density.gradient])


@pytest.mark.parametrize("route", [through_the_mode, through_sample])
def test_steps_and_edges_at_the_width(route):
    def terms(xp, width):
        steps = xp.where(SEEN / width < 1, 0.0, -100.0) + xp.floor(49 * SEEN / width)
        return steps + xp.sqrt(1 - (SEEN / width) ** 2)

    with pm.Model() as model:
        pm.Potential("terms", terms(pt, pm.Flat("width")).sum())
    value, _ = route(model)(np.array([49.0]))
    assert_allclose(value, terms(np, 49.0).sum(), rtol=1e-14)
