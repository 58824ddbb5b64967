"""A rule registered with Tenfold serves both routes, even for a model that is compiled already."""

import numpy as np
import pymc as pm
from numpy.testing import assert_allclose
from tenfold.graph.rewriting.basic import SubstitutionNodeRewriter

import tenfold.tensor as pt
from tenfold.compile import optdb
from tenfold.pymc import sample


def test_both_routes_follow_the_rules_of_the_moment(forget_registered_rules):
    with pm.Model() as model:
        bent = pm.Deterministic("bent", pm.math.tanh(pm.Normal("a")))

    def results():
        posterior = sample(5, tune=5, chains=1, model=model, quiet=True, random_seed=1).posterior
        (value,) = model.replace_rvs_by_values([bent])
        f = model.compile_fn(value, mode="TENFOLD")
        return posterior["a"].values[0, -1], posterior["bent"].values[0, -1], f

    a, recorded, f = results()
    assert_allclose([recorded, f({"a": a})], np.tanh(a))
    optdb["specialize"].register("false", SubstitutionNodeRewriter(pt.tanh, pt.sin), "fast_run")
    a, recorded, f = results()
    assert_allclose([recorded, f({"a": a})], np.sin(a))
