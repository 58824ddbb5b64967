"""The native loop over draws, against PyMC's own loop in Python."""

import _thread
import inspect
import logging
import threading
import tracemalloc
import warnings

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pymc import sample_posterior_predictive as bound_early
from pymc.sampling.forward import sample_prior_predictive as by_long_path
from pymc_checks import InPython
from scipy import stats

import tenfold.pymc
from tenfold.compile import build
from tenfold.native.executable import Executable
from tenfold.pymc import pointwise
from tenfold.pymc.trace import assembled
from tenfold.pymc.versions import PYMC_5

QUIET = {"progressbar": False}
ROWS = 20


def regression():
    rng = np.random.default_rng(0)
    with pm.Model(coords={"place": list("abc"), "row": np.arange(ROWS) + 10}) as model:
        x = pm.Data("x", rng.normal(size=ROWS), dims="row")
        place = pm.Data("where", rng.integers(3, size=ROWS), dims="row")
        effect = pm.Normal("effect", 0, pm.Data("spread", 2.0), dims="place")
        mean = pm.Deterministic("mean", effect[place] * x, dims="row")
        y = pm.Data("y", rng.normal(size=ROWS), dims="row")
        pm.Normal("obs", mean, pm.HalfNormal("noise"), observed=y, dims="row")
    return model


def posterior(model, draws=4):
    """With labels that are no plain range, and axes in an unusual order."""
    rng = np.random.default_rng(1)
    arrays = {
        "effect": (("place", "draw", "chain"), rng.normal(size=(3, draws, 2))),
        "noise": (("chain", "draw"), rng.uniform(0.5, 2, (2, draws))),
    }
    coords = {"chain": [3, 5], "draw": 2 * np.arange(draws), "place": list("abc")}
    data = {name: ("row", model[name].get_value()) for name in ("x", "where")}
    constant = xr.Dataset(data | {"spread": 2.0}, {"row": list(model.coords["row"])})
    return assembled({"posterior": xr.Dataset(arrays, coords), "constant_data": constant})


def datasets(result):
    if isinstance(result, xr.Dataset):
        return {"": result}
    if isinstance(result, dict):
        return {name: xr.DataArray(x).to_dataset(name="x") for name, x in result.items()}
    if PYMC_5:
        return {name: result[name] for name in result.groups()}
    return {name: group.to_dataset() for name, group in result.children.items()}


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    ours, theirs = datasets(ours), datasets(theirs)
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        xr.testing.assert_allclose(ours[name], expected, rtol=1e-9)
        assert dict(ours[name].dtypes) == dict(expected.dtypes)
        assert ours[name].attrs | {"created_at": 0} == expected.attrs | {"created_at": 0}


@pytest.fixture
def loops(monkeypatch):
    """The number of draws in each native loop."""
    counts, repeat = [], Executable.repeat
    monkeypatch.setattr(Executable, "repeat", lambda *args: (counts.append(args[1]), repeat(*args)))
    return counts


@pytest.fixture
def compare(loops):
    """Checks that a call on a new model gives PyMC's result and warnings, natively."""

    def check(call, make=regression):
        def run():
            with make() as model, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                result = call(model)
            return result, [(str(w.message), w.lineno) for w in caught if w.filename == __file__]

        theirs, their_warnings = run()
        loops.clear()
        with tenfold.pymc.install():
            ours, our_warnings = run()
        assert loops
        assert_same(ours, theirs)
        assert our_warnings == their_warnings
        return ours

    return check


def flattened(model):
    flat = posterior(model).posterior
    flat = flat if PYMC_5 else flat.to_dataset()
    return flat.stack(sample=("chain", "draw")).reset_index("sample", drop=True)


def on_new_data(model, **options):
    trace = posterior(model)
    new = {"x": [1.0, 2.0], "where": [2, 0], "y": [0.0, 0.0]}
    pm.set_data(new, coords={"row": [1, 2]})
    return pm.sample_posterior_predictive(trace, random_seed=1, **QUIET, **options)


def with_another_prior(model):
    trace = posterior(model)
    pm.set_data({"spread": 5.0})
    return pm.sample_posterior_predictive(trace, random_seed=1, **QUIET)


CALLS = {
    "likelihood": lambda m: pm.compute_log_likelihood(posterior(m), **QUIET),
    "log prior": lambda m: pm.stats.compute_log_prior(
        posterior(m), var_names=["noise"], extend_inferencedata=False, **QUIET
    ),
    "deterministics": lambda m: pm.compute_deterministics(posterior(m).posterior, **QUIET),
    "merged": lambda m: pm.compute_deterministics(
        posterior(m).posterior, merge_dataset=True, **QUIET
    ),
    "prior": lambda m: by_long_path(
        5, random_seed=1, idata_kwargs={"coords": {"place": [7, 8, 9]}}
    ),
    "prior as arrays": lambda m: pm.sample_prior_predictive(
        3, m, iter(["noise", "x"]), np.random.default_rng(1), False
    ),
    "predictive": lambda m: bound_early(posterior(m), random_seed=1, extend_inferencedata=True),
    "named": lambda m: pm.sample_posterior_predictive(
        posterior(m), var_names=["effect", "mean", "obs"], random_seed=2, **QUIET
    ),
    "as arrays": lambda m: pm.sample_posterior_predictive(
        flattened(m), sample_dims=["sample"], return_inferencedata=False, random_seed=1, **QUIET
    ),
    "predictions": lambda m: on_new_data(m, predictions=True, extend_inferencedata=True),
    "volatile": with_another_prior,
}
if not PYMC_5:
    CALLS["one sample axis"] = lambda m: pm.compute_log_likelihood(
        {"posterior": flattened(m)}, sample_dims=["sample"], extend_inferencedata=False, **QUIET
    )
    CALLS["extended"] = lambda m: pm.compute_deterministics(
        posterior(m), extend_dataset=True, backend=None, **QUIET
    )
    CALLS["resampled"] = lambda m: on_new_data(
        m, sample_vars=["noise", "obs"], freeze_vars="effect"
    )


@pytest.mark.parametrize("name", CALLS)
def test_results_are_pymcs(name, compare):
    compare(CALLS[name])


def awkward():
    """A missing value, a potential, a discrete variable, a Python step, and a learned length."""
    with pm.Model() as model, warnings.catch_warnings():
        warnings.simplefilter("ignore", pm.exceptions.ImputationWarning)
        a, k = pm.Normal("a"), pm.Poisson("k", 3.0)
        pm.Potential("penalty", -a)
        pm.Deterministic("kept", InPython()(a) * pt.arange(pm.Data("n", 3)))
        pm.Deterministic("order", pt.nonzero(pt.stack([a > 0, a <= 0]))[0])
        pm.Normal("obs", a + k, observed=np.array([1.0, np.nan, 2.0]))
    return model


def named_dimensions():
    import pymc.dims as pmd

    with pm.Model(coords={"i": range(2), "j": range(3)}) as model:
        a = pmd.Normal("a", dims="i")
        mean = pmd.Deterministic("mean", a * pmd.Data("x", np.arange(3.0), dims="j"))
        pmd.Normal("obs", mean, observed=pmd.as_xtensor(np.ones((3, 2)), dims=("j", "i")))
    return model


@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize("make", [awkward, named_dimensions])
def test_a_round_on_unusual_models(make, compare):
    def whole_round(model):
        prior = pm.sample_prior_predictive(3, random_seed=1).prior
        draws = (prior if PYMC_5 else prior.to_dataset())[[x.name for x in model.free_RVs]]
        names = [x.name for x in model.deterministics if x.name != "obs"]  # which has no seed
        computed = pm.compute_deterministics(draws, var_names=names, **QUIET)
        trace = assembled({"posterior": draws, "prior": computed})
        pm.compute_log_likelihood(trace, **QUIET)
        return pm.sample_posterior_predictive(
            trace, var_names=["obs"], random_seed=1, extend_inferencedata=True, **QUIET
        )

    compare(whole_round, make)


def test_rows_keep_their_order_where_data_repeat():
    rng = np.random.default_rng(0)
    place, y = rng.integers(3, size=3000), rng.poisson(2, 3000)
    trace = posterior(regression())
    with pm.Model() as model, tenfold.pymc.install():
        effect, noise = pm.Normal("effect", shape=3), pm.HalfNormal("noise")
        pm.NegativeBinomial("obs", mu=pt.exp(effect[place]), alpha=noise, observed=y)
        found = pm.compute_log_likelihood(trace, model=model, **QUIET).log_likelihood["obs"]
    mean = np.exp(trace.posterior["effect"].values.T[..., place])
    alpha = trace.posterior["noise"].values[..., None]
    assert_allclose(found, stats.nbinom.logpmf(y, alpha, alpha / (alpha + mean)), 1e-11)


def test_many_predictions_follow_their_own_draw_and_row_and_seed():
    trace, place = posterior(regression()), np.arange(90_000) % 3
    with pm.Model(), tenfold.pymc.install():
        mean = pt.exp(pm.Normal("effect", shape=3))[place]
        pm.HurdleGamma("obs", psi=0.75, mu=mean, sigma=mean, observed=np.ones(len(place)))
        first, again, other = (
            bound_early(trace, random_seed=seed, return_inferencedata=False, **QUIET)["obs"]
            for seed in (1, 1, 2)
        )
    expected = 0.75 * np.exp(trace.posterior["effect"].values.T)
    assert_allclose(first.reshape(2, 4, -1, 3).mean(2), expected, 0.03)
    assert_array_equal(first, again)
    assert_allclose((first == other).mean(), 0.25**2, 0.03)  # where both are 0


def test_changed_data_are_read_and_compile_nothing(monkeypatch):
    with regression() as model, tenfold.pymc.install():
        trace = posterior(model)
        pm.stats.compute_log_prior(trace, extend_inferencedata=False, **QUIET)
        monkeypatch.setattr(build, "assemble", None)
        pm.set_data({"spread": 7.0})
        found = pm.stats.compute_log_prior(trace, extend_inferencedata=False, **QUIET)
    assert_allclose(found["effect"], stats.norm.logpdf(trace.posterior["effect"].T, 0, 7))


@pytest.mark.filterwarnings("ignore:.*implicitly frozen")
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"compile_kwargs": {"mode": "FAST_COMPILE"}}, "another mode"),
        ({"compile_kwargs": {"name": "mine"}}, "the option name of compile_kwargs"),
        ({"trace": [{"effect": np.zeros(3), "noise": np.ones(())}]}, "the trace is a list"),
    ],
)
def test_what_pymc_keeps_is_logged(options, reason, caplog, loops):
    with regression() as model, tenfold.pymc.install(), caplog.at_level(logging.INFO, "pymc"):
        result = bound_early(**{"trace": posterior(model), **options}, var_names=["obs"], **QUIET)
    assert result.posterior_predictive["obs"].shape[2:] == (ROWS,)
    assert reason in caplog.text
    assert not loops


def test_bad_input_is_named():
    with regression() as model, tenfold.pymc.install():
        trace = posterior(model)
        with pytest.raises(TypeError, match=r"sample_prior_predictive.*'drawz'"):
            pm.sample_prior_predictive(drawz=3)
        with pytest.raises(ValueError, match="var_names must refer to observed_RVs"):
            pm.compute_log_likelihood(trace, var_names=["noise"])
        with pytest.raises(TypeError, match=r"the draws of effect have the shape \(\)"):
            pm.compute_deterministics(trace.posterior.isel(place=0), **QUIET)
        with pytest.raises(IndexError, match="test_over_draws"):
            pm.compute_deterministics(trace.posterior.isel(place=[0, 1]), **QUIET)
        trace.posterior["noise"].values[-1, -1] = -1
        with pytest.raises(ValueError, match="scale >= 0"):
            pm.sample_posterior_predictive(trace, **QUIET)
        found = pm.compute_log_likelihood(trace, **QUIET).log_likelihood["obs"]
    assert_array_equal(np.isneginf(found).all("row").values.ravel(), [False] * 7 + [True])


def test_a_density_is_built_once_and_never_found_for_another_model(monkeypatch):
    trace, y = posterior(regression()), np.linspace(0, 1, ROWS)
    noise = trace.posterior["noise"].values[..., None]

    def check(centre, observed):
        with pm.Model():
            pm.Normal("obs", pm.Data("centre", centre), pm.HalfNormal("noise"), observed=observed)
            found = pm.compute_log_likelihood(trace, extend_inferencedata=False, **QUIET)
        assert_allclose(found["obs"], stats.norm.logpdf(observed, centre, noise))

    cases = [(1.0, y), (2.0, y), (1.0, y**2)]
    with tenfold.pymc.install():
        for case in cases:
            check(*case)
        monkeypatch.setattr(pointwise, "transformed_conditional_logp", None)
        for case in cases:
            check(*case)


def test_uninstall_restores_the_functions(loops):
    before = inspect.signature(bound_early), bound_early.__code__, bound_early.__kwdefaults__
    with tenfold.pymc.install():
        assert inspect.signature(bound_early) == before[0]
    assert (
        inspect.signature(bound_early),
        bound_early.__code__,
        bound_early.__kwdefaults__,
    ) == before
    by_long_path(2, regression())
    assert not loops


def test_memory_is_that_of_the_result_and_the_model_stays_as_it_was():
    with regression() as model, tenfold.pymc.install():
        small, large = posterior(model), posterior(model, 20000)
        large["observed_data"] = xr.Dataset({"obs": 0.0})
        bound_early(small, **QUIET)
        tracemalloc.start()
        try:
            result = bound_early(large, **QUIET).posterior_predictive["obs"]
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 1.6 * result.nbytes
    assert len(np.unique(result)) == result.size  # no stretch of the loop repeats another's draws
    assert len(model.observed_RVs) == 1


def test_ctrl_c_stops_a_draw_that_would_take_days(monkeypatch):
    repeat = Executable.repeat

    def interrupted(*args):
        threading.Timer(0.05, _thread.interrupt_main).start()
        repeat(*args)

    monkeypatch.setattr(Executable, "repeat", interrupted)
    trace = posterior(regression())
    with pm.Model(), tenfold.pymc.install():
        first = pm.Normal("noise")
        steps = pytensor.scan(pt.cos, outputs_info=[first], n_steps=10**13, return_updates=False)
        pm.Normal("obs", steps[-1], observed=0.0)
        with pytest.raises(KeyboardInterrupt):
            bound_early(trace, **QUIET)


def test_sample_computes_its_log_likelihood_natively(loops):
    options = {"tune": 5, "chains": 1, "compute_convergence_checks": False, **QUIET}
    wanted = {"log_likelihood": True}
    trace = tenfold.pymc.sample(6, model=regression(), idata_kwargs=wanted, **options)
    draws, y = trace.posterior, trace.observed_data["obs"].values
    expected = stats.norm.logpdf(y, draws["mean"], draws["noise"].values[..., None])
    assert_allclose(trace.log_likelihood["obs"], expected)
    assert sum(loops) == 6
