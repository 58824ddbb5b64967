"""nutpie's adaptations, under each name that one of its releases has for them."""

import sys

import numpy as np
import pymc as pm
import pytest
from long_fits import QUIET, assert_right, regression
from numpy.testing import assert_allclose

from tenfold.pymc import sample
from tenfold.pymc.kernel import estimate_metric


def test_a_low_rank_metric_takes_short_trajectories():
    options = QUIET | {"model": regression(), "tune": 400, "chains": 1}
    trace = sample(nuts={"adaptation": "low_rank", "mass_matrix_gamma": 1e-6}, **options)
    assert_right(trace.posterior)
    assert (
        trace.sample_stats["n_steps"].mean() < sample(**options).sample_stats["n_steps"].mean() / 3
    )
    older = {"low_rank_modified_mass_matrix": True, "mass_matrix_gamma": 1e-6}
    assert sample(nuts=older, **options).posterior.equals(trace.posterior)


def test_the_metric_of_a_normal_is_its_covariance():
    generator = np.random.default_rng(0)
    factor = generator.normal(size=(4, 4)) * [[0.01], [1], [5], [100]]
    x = generator.normal(size=(30, 4)) @ factor.T
    gradients = -np.linalg.solve(factor @ factor.T, x.T).T
    settings = {"adaptation": "low_rank", "mass_matrix_eigval_cutoff": 1 + 1e-9}
    scales, directions, stretches = estimate_metric(x, gradients, settings)
    root = scales[:, None] * (np.eye(4) + directions.T * (stretches - 1) @ directions)
    assert_allclose(root @ root.T, factor @ factor.T, rtol=1e-4)


def test_a_flow_runs_on_the_native_density_and_goes_on_from_a_checkpoint(tmp_path):
    jax = pytest.importorskip("jax")
    pytest.importorskip("flowjax")
    with pm.Model() as model:
        pm.Potential("wall", pm.math.switch(pm.Normal("x", [0, 3], [1, 0.01])[0] > 0, 0, -np.inf))
    # Training a network takes many seconds, so this flow only shifts and scales.
    settings = {"adaptation": "flow", "transform_adapt": {"num_layers": 0, "num_diag_windows": 1}}
    options = QUIET | {"tune": 60, "chains": 1, "initvals": {"x": [1.5, 3]}, "nuts": settings}
    precision = jax.config.jax_enable_x64
    sample(200, model=model, checkpoint=tmp_path, **options)
    trace = sample(600, model=model, checkpoint=tmp_path, **options)
    x = trace.posterior["x"].values[0]
    assert_allclose(x.mean(0), [(2 / np.pi) ** 0.5, 3], atol=0.25)
    assert_allclose(x.std(0), [(1 - 2 / np.pi) ** 0.5, 0.01], rtol=0.3)
    assert trace.sample_stats["n_steps"].mean() < 20 and jax.config.jax_enable_x64 == precision
    with pytest.raises(TypeError, match="transform_adapt has no option layers"):
        sample(model=model, nuts={"transform_adapt": {"layers": 2}})


def test_a_flow_without_its_packages_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie.transform_adapter", None)
    with pytest.raises(ImportError, match=r"tenfold\[flows\]"):
        sample(model=regression(), nuts={"transform_adapt": True})
