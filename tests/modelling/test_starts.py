"""Starts that fail, errors that name the model's variable, and a first run on a fresh machine."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from pymc.exceptions import SamplingError
from pymc.logprob.utils import ParameterValueError
from pytensor.link.vm import VMLinker

from tenfold.pymc import install, sample
from tenfold.pymc.versions import PYMC_5

BRIEF = {"draws": 100, "tune": 100, "chains": 1, "random_seed": 1, "quiet": True}
both_samplers = pytest.mark.parametrize("sampler", ["nutpie", "pymc"])


def text_of(caught):
    return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", [])])


def test_a_first_guess_that_overflows_is_replaced():
    """The guess is 100 / (100 + 100), in int8. That at `count` depends on it."""
    hundred = pytensor.tensor.constant(100, dtype="int8")
    with pm.Model():
        share = pm.CustomDist(
            "share",
            logp=lambda x: pm.logp(pm.Beta.dist(100.0, 100.0), x),
            support_point=lambda rv, size: (hundred / (hundred + hundred)).astype("float64"),
            transform=pm.distributions.transforms.logodds,
        )
        pm.Normal("count", 10 * share, 1)
        pm.Binomial("y", 800, share, observed=100)
        means = sample(**BRIEF).posterior.mean()
    assert_allclose([means["share"], means["count"] / 10], 0.2, atol=0.04)


def test_an_initial_value_of_the_users_is_never_replaced():
    with pm.Model(), pytest.raises(SamplingError, match="the log density of scale is"):
        pm.HalfNormal("scale")
        sample(initvals={"scale": -1.0}, **BRIEF)


def test_the_starts_of_all_chains_have_one_shape():
    with pm.Model(coords={"site": range(3)}), pytest.raises(ValueError, match="gives x the diff"):
        pm.Normal("x", dims="site")
        sample(initvals=[None, {"x": np.zeros(2)}], **BRIEF | {"chains": 2})


@both_samplers
@pytest.mark.parametrize(
    ("likelihood", "constraint"),
    [
        (lambda x: pm.Normal("y", 0, x, observed=[0.1, 0.5]), "sigma > 0"),
        (lambda x: pm.Binomial("y", 5, x, observed=2), "0 <= p <= 1"),
    ],
)
def test_a_failing_start_names_the_broken_constraint(likelihood, constraint, sampler):
    with pm.Model(), pytest.raises(SamplingError) as caught:
        likelihood(pm.Normal("x", -5, 0.1))
        sample(nuts_sampler=sampler, **BRIEF)
    assert "the log density of y is -inf, as its parameters break" in text_of(caught)
    assert constraint in text_of(caught)


def test_a_gradient_that_is_not_finite_names_its_variable():
    with pm.Model(), pytest.raises(SamplingError, match="failed: the gradient in root is not"):
        pm.Normal("y", pm.Normal("other") + pm.Normal("root") ** 0.5, observed=1.0)
        sample(init="adapt_diag", **BRIEF)


def test_the_mode_names_the_constraint_where_pymc_does(capsys):
    with install(), pm.Model() as model:
        scale = pm.Normal("scale", -5)
        pm.Normal("y", 0, scale, observed=0.5)
        model.debug()
        with pytest.raises(ParameterValueError, match="sigma > 0"):
            pm.logp(model["y"], 0.5).eval({scale: -1.0})
    assert "constraints: sigma > 0" in capsys.readouterr().out


MISFITS = {
    "response": lambda dose, x: pm.Normal("response", x * dose, 1, observed=np.ones(5)),
    "latent": lambda dose, x: pm.Normal("latent", dose, np.ones(5)),
    "effect": lambda dose, x: pm.Deterministic("effect", x * dose + np.ones(5)),
    "penalty": lambda dose, x: pm.Potential("penalty", (x * dose)[np.array([0, 4])]),
}


@both_samplers
@pytest.mark.parametrize("name", MISFITS)
def test_data_of_a_wrong_length_are_named_with_the_variable_that_reads_them(name, sampler):
    with pm.Model():
        pm.Data("unrelated", np.ones(2))
        MISFITS[name](pm.Data("dose", np.ones(5)), pm.Normal("x"))
        pm.set_data({"dose": np.ones(3)})
        with pytest.raises((ValueError, IndexError, AssertionError)) as caught:
            sample(nuts_sampler=sampler, **BRIEF)
    assert f"variable {name}; the data dose have the shape (3,)" in text_of(caught)
    assert "unrelated" not in text_of(caught)


def test_uninstalling_restores_the_linker():
    before = VMLinker.make_all
    with install():
        assert VMLinker.make_all is not before
    assert VMLinker.make_all is before


MODELLER = """
import pathlib, sys

# Another worker wins the race for ArviZ's daily stamp: it has just moved the same temporary file.
replace = pathlib.Path.replace
def beaten(path, target):
    pathlib.Path.replace = replace
    replace(path, target)
    print("lost the race")
    return replace(path, target)
pathlib.Path.replace = lambda *paths: (beaten if "daily_w" in str(paths[0]) else replace)(*paths)

import tenfold.pymc, pymc as pm, pytensor

compiler = pytensor.config.cxx
def refuse(event, arguments):
    if event == "subprocess.Popen" and compiler and compiler in str(arguments[1]):
        raise SystemExit(f"a C compiler was called: {arguments[1]}")
sys.addaudithook(refuse)

with tenfold.pymc.install():
    assert "nutpie" not in sys.modules and ("arviz" in sys.modules) == tenfold.pymc.PYMC_5

brief = {"tune": 5, "chains": 1, "quiet": True, "compute_convergence_checks": False}
with pm.Model() as model:
    scale = pm.Truncated("scale", pm.Exponential.dist(1), upper=5, initval="prior")
    pm.Normal("y", pm.Normal("mean"), scale, observed=[0.1, 0.5, 1.2])
    tenfold.pymc.sample(5, nuts_sampler="pymc", **brief)
with tenfold.pymc.install(), model:
    pm.find_MAP(progressbar=False)
    model.eval_rv_shapes()
    pm.fit(5, progressbar=False).sample(5)
    pm.sample_prior_predictive(5)
    pm.sample_posterior_predictive(pm.sample(5, **brief), progressbar=False)
"""


def test_a_first_session_on_a_fresh_machine_calls_no_c_compiler(tmp_path):
    fresh = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "PYTENSOR_FLAGS": ""}
    run = subprocess.run(
        [sys.executable, "-c", MODELLER], env=os.environ | fresh, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert not list(tmp_path.rglob("*.so"))
    assert ("lost the race" in run.stdout) == PYMC_5  # a later ArviZ has no stamp
