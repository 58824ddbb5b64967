"""Which sampler runs, and what becomes of each argument of `pm.sample`."""

import inspect
import logging
from unittest import mock

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from pymc.sampling import mcmc
from pymc.step_methods.arraystep import ArrayStepShared
from pymc.step_methods.compound import Competence
from pytensor.compile.ops import wrap_py
from scipy import stats

from tenfold.pymc import arguments, request, sample, sampling
from tenfold.pymc.versions import PYMC_5

BRIEF = {"draws": 20, "tune": 20, "chains": 1, "random_seed": 1, "progressbar": False}
BRIEF["compute_convergence_checks"] = False
SEEN = np.array([0.1, 0.3, 0.4])


def line():
    with pm.Model() as model:
        slope, noise = pm.Normal("slope"), pm.HalfNormal("noise")
        pm.Normal("response", slope * np.arange(3), noise, observed=SEEN)
    return model


@pytest.fixture(scope="module")
def model():
    return line()


@pytest.fixture
def pymc_sample(monkeypatch, caplog):
    """Stands in for PyMC's own `sample`, and keeps the keywords that it gets."""
    caplog.set_level(logging.INFO, "pymc")
    monkeypatch.setattr(sampling, "pymc_sample", spy := mock.Mock())
    return spy


def names(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name for p in parameters if p.kind is not p.VAR_KEYWORD}


def test_every_parameter_of_pymc_has_been_decided():
    tables = arguments.FOLLOWED, arguments.RESTRICTED, arguments.NESTED
    for name in names(mcmc.sample):
        assert sum(name in table for table in tables) == 1, name


def test_every_parameter_of_nutpie_has_been_decided():
    followed = {"compiled_model", "cores", "save_warmup", "zarr_store"}
    passed_on = {"sampler", "adaptation", "low_rank_modified_mass_matrix", "transform_adapt"}
    passed_on.add("store_unconstrained")
    assert names(nutpie.sample) <= followed | passed_on | set(request.REFUSED)


def test_every_default_of_pymc_may_be_stated(model):
    defaults = {name: p.default for name, p in inspect.signature(mcmc.sample).parameters.items()}
    del defaults["kwargs"]
    defaults |= BRIEF | {"model": model, "nuts_sampler": "nutpie"}
    assert sample(**defaults).posterior.attrs["backend"] == "tenfold"


def test_a_parameter_of_a_later_pymc_is_left_to_it(model, pymc_sample, monkeypatch, caplog):
    monkeypatch.setattr(arguments, "_KEYWORDS", arguments._KEYWORDS | {"thin"})
    sample(model=model, thin=2)
    assert pymc_sample.call_args.kwargs["thin"] == 2 and "thin" in caplog.text


@pytest.mark.parametrize(
    ("given", "named", "passed"),
    [
        ({"callback": print}, "callback", None),
        ({"init": "adapt_full", "n_init": 5}, "init", None),
        ({"keep_warning_stat": True}, "keep_warning_stat", None),
        ({"return_inferencedata": False}, "return_inferencedata", None),
        ({"nuts_sampler": "pymc"}, "nuts_sampler", None),
        ({"nuts_sampler": "numpyro", "nuts": {"chain_method": "vectorized"}}, "numpyro", None),
        ({"idata_kwargs": {"sample_dims": ["chain", "draw"]}}, "sample_dims", None),
        ({"compile_kwargs": {"profile": True}}, "profile", None),
        ({"compile_kwargs": {"mode": "FAST_COMPILE"}}, "another mode", None),
        ({"nuts": {"step_scale": 0.1}}, "step_scale", None),
        ({"Emax": 9, "target_accept": 0.9}, "Emax", {"nuts": {"Emax": 9, "target_accept": 0.9}}),
        ({"nuts_sampler_kwargs": {"t0": 5}}, "t0", {"nuts": {"t0": 5}}),
        ({"nuts_sampler": "nutpie", "callback": print}, "callback", {"nuts_sampler": "pymc"}),
        ({"nuts_sampler": "nutpie", "nuts": {"backend": "jax"}}, "backend", None),
    ],
)
def test_what_only_pymc_follows_goes_there(given, named, passed, model, pymc_sample, caplog):
    assert sample(model=model, **given) is pymc_sample.return_value
    assert "leaves the sampling to PyMC" in caplog.text and named in caplog.text
    for name, value in (passed or given).items():
        assert pymc_sample.call_args.kwargs[name] == value


@pytest.mark.skipif(PYMC_5, reason="PyMC 5 gives nutpie no compile_kwargs")
def test_an_option_of_nutpies_compiler_reaches_it(model, pymc_sample):
    sample(model=model, compile_kwargs={"default_initialization_strategy": "prior"})
    assert pymc_sample.call_args.kwargs["nuts_sampler"] == "nutpie"


def test_quiet_gives_no_reason(model, pymc_sample, caplog):
    sample(model=model, callback=print, quiet=True)
    assert pymc_sample.called and not caplog.text


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"target_acept": 0.9}, "no option target_acept. Did you mean target_accept"),
        ({"target_acept": 0.9, "callback": print}, "no option target_acept"),
        ({"metropolis": {"scaling": 2}}, "no option metropolis"),
        ({"nuts": {"target_acept": 0.9}}, "target_acept"),
        ({"nuts": {"target_acept": 0.9}, "init": "advi"}, "no option target_acept"),
        (
            {"nuts": {"mindepth": 2}, "callback": print},
            "callback was given, has no option mindepth",
        ),
        ({"idata_kwargs": {"log_likelyhood": True}}, "idata_kwargs has no option log_likelyhood"),
        ({"compile_kwargs": {"mood": "TENFOLD"}}, "compile_kwargs has no option mood"),
        ({"nuts": 0.9}, "nuts is a dictionary"),
        ({"nuts": {"num_tune": 5}}, "cannot hold num_tune"),
        ({"nuts": {"init_mean": np.zeros(2)}}, "init_mean: give initvals"),
        ({"nuts": {"adaptation": "dense"}}, "adaptation holds 'dense'"),
        ({"nuts": {"adaptation": "low_rank", "transform_adapt": True}}, "two adaptations"),
        ({"nuts": {"zarr_store": "a/folder"}}, "zarr_store is one of"),
        ({"nuts": {"target_accept": 0.9}, "target_accept": 0.7}, "target_accept was given twice"),
        ({"nuts": {"maxdepth": 3}, "max_treedepth": 4}, "max_treedepth was given twice"),
        ({"backend": "tenfold", "compile_kwargs": {"mode": "NUMBA"}}, "both given"),
        ({"progressbar": "joined"}, "progressbar is True, False or one of"),
        ({"progressbar_theme": 3}, "progressbar_theme"),
        ({"mp_ctx": "spoon"}, "mp_ctx holds 'spoon'"),
        ({"random_seed": -1}, "random_seed"),
        ({"jitter_max_retries": -1}, "jitter_max_retries"),
        ({"blas_cores": "all"}, "blas_cores"),
        ({"initvals": {"response": SEEN}}, "initvals holds 'response'"),
        ({"idata_kwargs": {"log_likelihood": ["slope"]}}, "log_likelihood holds 'slope'"),
        ({"idata_kwargs": {"log_prior": True}, "var_names": ["slope"]}, "the draws of noise"),
    ],
)
def test_the_rest_is_refused_by_name(given, message, model, pymc_sample):
    with pytest.raises((TypeError, ValueError), match=message):
        sample(model=model, **BRIEF | given)
    assert not pymc_sample.called


def test_the_log_prior_and_a_zarr_store_keep_native_nuts(model, tmp_path):
    (tmp_path / "notes.txt").write_text("kept")
    nuts = {"zarr_store": nutpie.zarr_store.LocalStore(tmp_path), "save_warmup": True, "cores": 1}
    trace = sample(model=model, idata_kwargs={"log_prior": ["slope"]}, nuts=nuts, **BRIEF)
    assert trace.posterior.attrs["backend"] == "tenfold" and list(trace.log_prior) == ["slope"]
    assert_allclose(trace.log_prior["slope"], stats.norm.logpdf(trace.posterior["slope"]))
    for group in ("posterior", "warmup_posterior"):
        stored = xarray.open_zarr(tmp_path, group=group, consolidated=False, chunks=None)
        assert_array_equal(stored["noise"], trace[group]["noise"])
    assert (tmp_path / "notes.txt").read_text() == "kept"


class Sevens(ArrayStepShared):
    """The step method of another library. It bids for variables by their name."""

    name = "sevens"
    stats_dtypes_shapes = {}

    def __init__(self, vars, rng=None, value=7, **_):
        super().__init__(vars, {}, rng=rng)
        self.value = value

    def astep(self, position):
        return position._replace(data=np.full_like(position.data, self.value)), [{}]

    @staticmethod
    def competence(var):
        return Competence.IDEAL if var.name == "slope" else Competence.INCOMPATIBLE


def test_a_registered_step_method_gets_its_variable_and_its_options(model, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "pymc")
    owner = pm if PYMC_5 else mcmc
    monkeypatch.setattr(owner, "STEP_METHODS", [*owner.STEP_METHODS, Sevens])
    trace = sample(model=model, sevens={"value": 8}, max_treedepth=1, **BRIEF)
    assert "the step method of slope is Sevens" in caplog.text
    assert_array_equal(trace.posterior["slope"], 8)
    assert trace.posterior["noise"].std() > 0 and trace.sample_stats["tree_depth"].max() == 1


TERMS = {
    "smooth": pt.tanh,
    "steps": pt.floor,
    "undefined": pytensor.gradient.undefined_grad,
    "python": wrap_py([pt.dscalar], [pt.dscalar])(lambda x: np.asarray(np.sin(x))),
    "python_integer": wrap_py([pt.dscalar], [pt.lscalar])(lambda x: np.asarray(x > 0, "int64")),
    "bessel_order": lambda x: pt.jv(x**2, 2.0),
}


@pytest.mark.parametrize("name", TERMS)
def test_nuts_runs_where_pymc_would_choose_it(name, pymc_sample):
    with pm.Model() as model:
        pm.Normal("y", TERMS[name](pm.Normal("x")), 1, observed=0.5)
    _, assigned = mcmc.assign_step_methods(model)
    sample(model=model, **BRIEF)
    assert pymc_sample.called == (list(assigned) != [pm.NUTS])
