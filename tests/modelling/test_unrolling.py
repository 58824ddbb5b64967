"""PyTensor does not unroll the data that index a stack of scalars."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.testing import assert_allclose
from pytensor.graph.traversal import ancestors

import tenfold
from tenfold.pymc.density import Density, Start


def test_stacked_scalars_indexed_by_many_rows_stay_a_small_graph_on_both_routes():
    rng = np.random.default_rng(0)
    group, y, point = rng.integers(3, size=2000), rng.normal(size=2000), rng.normal(size=3)
    with pm.Model() as model:
        means = pt.stack([pm.Normal(f"mean_{k}") for k in range(3)])
        pm.Normal("y", means[group], 1, observed=y)
    assert max(len(x.owner.inputs) for x in ancestors([model.logp()]) if x.owner) < 20
    expected = np.bincount(group, y - point[group]) - point
    values = {f"mean_{k}": value for k, value in enumerate(point)}
    assert_allclose(model.compile_dlogp(mode="TENFOLD")(values), expected)
    density = Density(model, Start(model))
    assert_allclose(tenfold.function([density.position], density.gradient)(point), expected)
