"""A Zarr store gets the trace as it is drawn."""

import logging
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import nutpie
import pymc as pm
import pytest
import xarray
from long_fits import QUIET, regression
from numpy.testing import assert_allclose, assert_array_equal

from tenfold.pymc import keeping, sample, sampling, store

BRIEF = QUIET | {"draws": 150, "tune": 60, "chains": 1}


def into(folder):
    folder.mkdir(exist_ok=True)
    return {"zarr_store": nutpie.zarr_store.LocalStore(folder)}


def opened(folder, group="posterior"):
    return xarray.open_zarr(folder, group=group, consolidated=False, chunks=None)


def test_a_large_trace_is_never_in_memory(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "pymc")
    monkeypatch.setattr(keeping, "_WAITING_BYTES", 1 << 22)
    monkeypatch.setattr(store, "_CHUNK_BYTES", 1 << 21)
    monkeypatch.setattr(sampling, "_LOADED_BYTES", 1000)
    monkeypatch.setattr(keeping.trace, "statistics", lambda *_: {})  # their arrays take seconds
    monkeypatch.setattr(sampling, "warn_divergences", lambda _: [])
    grid = np.arange(50_000.0)
    with pm.Model():
        pm.Deterministic("curve", pm.Normal("x") * grid)
        settings = into(tmp_path)
        sample(nuts=settings, **BRIEF | {"draws": 1})
        tracemalloc.start()
        try:
            trace = sample(nuts=settings, **BRIEF | {"compute_convergence_checks": True})
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < trace.posterior["curve"].nbytes / 2
    assert_allclose(trace.posterior["curve"][0, -1], trace.posterior["x"][0, -1].item() * grid)
    assert "stays in zarr_store" in caplog.text and "are not checked" in caplog.text


def test_an_interrupted_store_is_filled_from_the_checkpoint(tmp_path, monkeypatch):
    model, folder, put, seen = regression(), tmp_path / "trace", store.Store.put, []

    def interrupting(self, group, *arguments, **place):
        put(self, group, *arguments, **place)
        if group == "posterior" and not seen:
            seen.append(opened(folder)["rate"].values[0])
            signal.raise_signal(signal.SIGINT)

    options = BRIEF | {"model": model, "checkpoint": tmp_path / "fit", "nuts": into(folder)}
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="interrupted"):
        patch.setattr(keeping, "_WAITING_SECONDS", -1)
        patch.setattr(store.Store, "put", interrupting)
        part = sample(**options | {"draws": 10_000})
    count = part.posterior.sizes["draw"]
    assert_array_equal(seen[0][:40], part.posterior["rate"][0, :40])
    assert np.isnan(seen[0][40:]).all() and count < 10_000

    whole = sample(**options | {"draws": count + 10})
    assert_array_equal(whole.posterior["line"][:, :count], part.posterior["line"])
    assert_array_equal(opened(folder)["line"], whole.posterior["line"])
    assert list(opened(folder)["term"].values) == ["level", "slope"]
    assert np.isfinite(whole.sample_stats["lp"]).all()


def test_chains_from_an_executor_reach_the_store(tmp_path):
    options = BRIEF | {"model": regression(), "chains": 2}
    with ThreadPoolExecutor(1) as executor:
        trace = sample(executor=executor, nuts=into(tmp_path), **options)
    plain = sample(**options)
    for group in ("posterior", "sample_stats", "observed_data"):
        assert trace[group].equals(plain[group])
    assert_array_equal(opened(tmp_path)["line"], plain.posterior["line"])
