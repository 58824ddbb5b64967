"""What a second run is spared, and that it never finds what a change has made stale."""

import gc
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymc.exceptions import SamplingError
from scipy import stats

import tenfold
from tenfold.compile import build, cache, pointer
from tenfold.pymc import compiled, sample, stored

SHORT = {"draws": 3, "tune": 5, "chains": 1, "random_seed": 1, "quiet": True}
STATIC = SHORT | {"tune": 1}
both_kinds = pytest.mark.parametrize("run", [SHORT, STATIC], ids=["open", "static"])


@pytest.fixture
def work(monkeypatch):
    """Counts densities that PyMC builds, functions that are compiled, and those that are bound."""
    counts = Counter()

    def count(owner, name, label):
        original = getattr(owner, name)
        counting = lambda *args, **kwargs: counts.update([label]) or original(*args, **kwargs)
        monkeypatch.setattr(owner, name, counting)

    count(compiled, "Density", "built")
    count(build, "planned", "compiled")
    count(pointer, "BoundCode", "bound")
    return counts


def survey(rows):
    rng = np.random.default_rng(rows)
    x, group = rng.normal(size=(rows, 2)), rng.integers(3, size=rows)
    return {"x": x, "group": group, "y": rng.poisson(2.0, size=rows)}


def counts_model(data, shared=True, scale=0.5):
    with pm.Model(coords={"row": range(len(data["y"]))}) as model:
        if shared:
            dims = {"x": ("row", "column"), "group": "row", "y": "row"}
            data = {name: pm.Data(name, value, dims=dims[name]) for name, value in data.items()}
        b = pm.Normal("b", 0, scale, shape=data["x"].shape[1])
        a = pm.Normal("a", 0, scale, shape=3)
        rate = pm.Deterministic("rate", pm.math.exp(data["x"] @ b + a[data["group"]]))
        pm.Poisson("count", rate, observed=data["y"], dims="row" if shared else None)
    return model


def set_data(model, data):
    pm.set_data(data, model=model, coords={"row": range(len(data["y"]))})


def assert_is_of(trace, data, scale=0.5):
    draws, energies = trace.posterior, trace.sample_stats["lp"].values[0]
    for b, a, rate, lp in zip(*(draws[name].values[0] for name in ("b", "a", "rate")), energies):
        assert_allclose(rate, np.exp(data["x"] @ b + a[data["group"]]))
        prior = stats.norm.logpdf([*a, *b], 0, scale).sum()
        assert_allclose(lp, prior + stats.poisson.logpmf(data["y"], rate).sum())


@both_kinds
def test_a_model_is_compiled_once_and_its_twin_needs_no_density(work, run):
    model = counts_model(survey(40))
    first = sample(model=model, **run)
    work.clear()
    assert sample(model=model, **run).posterior.equals(first.posterior)
    assert not work
    assert sample(model=counts_model(survey(40)), **run).posterior.equals(first.posterior)
    assert work == {"bound": 2}
    assert_is_of(first, survey(40))


def test_what_is_kept_goes_with_the_model():
    model = counts_model(survey(40))
    sample(model=model, **SHORT)
    kept = weakref.ref(compiled._kept[model].pointers.density.executable)
    del model
    gc.collect()
    assert kept() is None


def test_short_refits_on_other_lengths_compile_nothing(work):
    model = counts_model(survey(40))
    sample(model=model, **SHORT)
    work.clear()
    for rows in (17, 41, 64, 1001):
        set_data(model, survey(rows))
        assert_is_of(sample(model=model, **SHORT), survey(rows))
        assert_is_of(sample(model=counts_model(survey(rows + 1)), **SHORT), survey(rows + 1))
    assert work.keys() == {"bound"}


def test_neither_do_those_whose_data_are_constants(work):
    sample(model=counts_model(survey(40), shared=False), **SHORT)
    work.clear()
    for rows in (33, 129):
        assert_is_of(sample(model=counts_model(survey(rows), shared=False), **SHORT), survey(rows))
    assert work.keys() == {"built", "bound"}


def test_draws_do_not_depend_on_earlier_runs_or_on_where_they_are_made(monkeypatch, tmp_path):
    model = counts_model(survey(40))
    sample(model=model, **SHORT)
    set_data(model, survey(50))
    refit = sample(model=model, **SHORT)
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path))
    with ThreadPoolExecutor(1) as executor:
        fresh = sample(model=counts_model(survey(50)), executor=executor, **SHORT)
    assert fresh.posterior.equals(refit.posterior)


def test_the_slopes_for_open_rows_are_right():
    with pm.Model() as model:
        y = pm.Data("y", np.zeros(20))
        pm.Normal("obs", pm.Normal("mean") + 0.5 * y[:-1], 1, observed=y[1:], shape=y[1:].shape)
    for rows in (20, 90):
        series = np.random.default_rng(rows).normal(2, 1, rows)
        pm.set_data({"y": series}, model=model)
        draws = sample(model=model, **SHORT | {"tune": 200, "draws": 800}).posterior["mean"]
        assert_allclose(draws.mean(), (series[1:] - series[:-1] / 2).sum() / rows, atol=0.04)
        assert_allclose(draws.std(), rows**-0.5, rtol=0.15)


@both_kinds
def test_data_changed_in_place_are_seen_and_checked_again(run):
    data = survey(40)
    model = counts_model(data)
    sample(model=model, **run)
    held = {name: model[name].get_value(borrow=True) for name in data}
    held["x"][7, 1] = 3.0
    held["group"][5] = -1
    assert_is_of(sample(model=model, **run), held)
    held["y"][3] = -1  # the code so far has assumed that no count is negative
    with pytest.raises(SamplingError, match="the log density of count is -inf"):
        sample(model=model, **run)
    held["y"][3], held["group"][9] = 1, 3
    with pytest.raises(IndexError):
        sample(model=model, **run)


def test_lengths_that_no_longer_fit_are_an_error():
    model = counts_model(survey(40))
    sample(model=model, **SHORT)
    model["y"].set_value(survey(39)["y"].astype(model["y"].dtype))
    with pytest.raises(ValueError, match="39") as caught:
        sample(model=model, **SHORT)
    assert "the data y have the shape (39,)" in "".join(caught.value.__notes__)


def test_another_prior_start_or_choice_of_variables_is_seen():
    sample(model=counts_model(survey(40)), **SHORT)
    model = counts_model(survey(40), scale=0.25)
    assert_is_of(sample(model=model, **SHORT), survey(40), scale=0.25)
    assert list(sample(model=model, var_names=["a"], **SHORT).posterior) == ["a"]
    still = SHORT | {"init": "adapt_diag", "max_treedepth": 0}
    for start in (0.1, 0.2):
        model.set_initval(model["b"], np.full(2, start))
        draws = sample(model=model, initvals={"a": np.full(3, -start)}, **still).posterior
        assert_allclose([draws["b"].mean(), draws["a"].mean()], [start, -start])


def test_data_that_free_variables_read_set_their_shapes_and_starts():
    with pm.Model() as model:
        pm.Normal("z", pm.Data("centre", np.zeros(20)))
    for centre in (np.linspace(1, 2, 20), np.linspace(2, 3, 20), np.linspace(3, 4, 21)):
        pm.set_data({"centre": centre}, model=model)
        trace = sample(model=model, **SHORT)
        expected = stats.norm.logpdf(trace.posterior["z"].values, centre).sum(-1)
        assert_allclose(trace.sample_stats["lp"], expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_free_variable_follows_either_axis_of_a_matrix(axis):
    with pm.Model() as model:
        matrix = pm.Data("matrix", np.zeros((20, 20)))
        pm.Potential("p", matrix.sum() + pm.Normal("z", shape=matrix.shape[axis - 2]).sum())
    for shape in ((20, 20), (21, 21), (21, 18), (22, 18)):
        pm.set_data({"matrix": np.full(shape, 0.5)}, model=model)
        trace = sample(model=model, **SHORT)
        z = trace.posterior["z"].values
        assert z.shape[-1] == shape[axis]
        expected = (stats.norm.logpdf(z) + z).sum(-1) + np.prod(shape) / 2
        assert_allclose(trace.sample_stats["lp"], expected)


def test_a_recorded_length_that_data_decide_follows_them():
    with pm.Model() as model:
        x = pm.Data("x", np.zeros(20))
        pm.Deterministic("picked", pm.Normal("a") * x[x > 0])
    for values in (np.linspace(-1, 1, 20), np.linspace(-1, 3, 20)):
        pm.set_data({"x": values}, model=model)
        draws = sample(model=model, **SHORT).posterior
        assert_allclose(draws["picked"], draws["a"].values[..., None] * values[values > 0])


def test_a_users_function_is_asked_every_time():
    settings = {"scale": 1.0}
    with pm.Model() as model:
        pm.CustomDist("x", logp=lambda x: -(x**2) / settings["scale"])
    for settings["scale"] in (1.0, 5.0):
        trace = sample(model=model, **SHORT)
        assert_allclose(trace.sample_stats["lp"], -(trace.posterior["x"] ** 2) / settings["scale"])


def test_a_change_of_settings_binds_other_code(work):
    model = counts_model(survey(40))
    sample(model=model, **STATIC)
    work.clear()
    with tenfold.config.change_flags(data_rules=False):
        assert_is_of(sample(model=model, **STATIC), survey(40))
    assert work["bound"] == 2


def test_errors_cite_the_lines_of_the_present_model(work):
    source = "pm.Potential('p', pm.Normal('a') * pm.Data('v', [1, 2, 3])[pm.Data('i', index)])"
    for lines, index in ((0, np.arange(20) % 3), (6, np.arange(20) % 4)):
        with pm.Model() as model:
            exec(compile("\n" * lines + source, "model.py", "exec"), {"pm": pm, "index": index})
        if not lines:
            sample(model=model, **SHORT)
    work.clear()
    with pytest.raises(IndexError) as caught:
        sample(model=model, **SHORT)
    assert "model.py, line 7" in "".join([str(caught.value), *caught.value.__notes__])
    assert not work["built"]


def test_what_pymc_folds_from_data_is_kept_but_cannot_be_read(work):
    def model():
        with pm.Model() as made:
            pm.Normal("y", pm.Normal("a") * pm.math.exp(pm.math.constant(x)), observed=x)
        return made

    x = np.random.default_rng(5).normal(size=12)
    first = sample(model=model(), **SHORT)
    work.clear()
    assert_array_equal(sample(model=model(), **SHORT).posterior["a"], first.posterior["a"])
    assert not work["built"]
    held = b"".join(path.read_bytes() for path in cache.folder().iterdir())
    assert not any(value.tobytes() in held for value in (*x, *np.exp(x)))
    assert stored.__name__.encode() not in held
