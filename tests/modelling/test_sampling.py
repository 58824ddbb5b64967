"""`tenfold.pymc.sample`, `install`, and chains on executors."""

import os
import signal
import threading
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymc.exceptions import SamplingError
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

import tenfold.pymc
from tenfold.pymc import chains, sample
from tenfold.pymc.linker import TENFOLD

SEEN = np.array([[0.5, 1.5, 1.0], [-2.0, -1.0, -3.0]])
SHORT = {"draws": 40, "tune": 60, "chains": 3, "random_seed": 5, "quiet": True}


def grouped():
    with pm.Model(coords={"group": ["a", "b"]}) as model:
        mean = pm.Normal("mean", 0, pm.Data("width", 1.0), dims="group")
        pm.Gamma("rate", 4, 2)
        pm.Deterministic("positive", (mean > 0).sum())
        pm.Normal("y", mean[:, None], 1, observed=SEEN)
    return model


@pytest.fixture(scope="module")
def local():
    return sample(model=grouped(), **SHORT)


def test_the_posterior_and_the_rest_of_the_trace(capsys):
    extras = {"log_likelihood": True, "include_transformed": True}
    trace = sample(
        model=grouped(), tune=300, random_seed=1, discard_tuned_samples=False, idata_kwargs=extras
    )
    posterior, axes = trace.posterior, ("chain", "draw")
    assert posterior["mean"].dims == (*axes, "group") and list(posterior["group"]) == ["a", "b"]
    assert_allclose(posterior["mean"].mean(axes), SEEN.sum(1) / 4, atol=0.05)
    assert_allclose(posterior["mean"].std(axes), 0.5, atol=0.05)
    assert_allclose([posterior["rate"].mean(), posterior["rate"].std()], [2, 1], atol=0.12)
    assert_allclose(np.exp(posterior["rate_log__"]), posterior["rate"])
    assert posterior["positive"].dtype == "int64"
    assert_array_equal(posterior["positive"], (posterior["mean"] > 0).sum("group"))
    assert_array_equal(trace.observed_data["y"], SEEN)
    assert trace.constant_data["width"] == 1
    assert trace.warmup_posterior["rate"].shape[1] == 300
    assert trace.log_likelihood["y"].shape[1:] == (1000, 2, 3)
    assert not trace.sample_stats["diverging"].any() and not trace.sample_stats["tuning"].any()
    assert {"lp", "energy", "tree_depth", "step_size", "acceptance_rate"} <= set(trace.sample_stats)
    assert "1300/1300" in capsys.readouterr().out


def test_a_chain_depends_on_its_seed_alone(local):
    other = sample(model=grouped(), **SHORT | {"chains": 2, "cores": 1, "var_names": ["rate"]})
    assert list(other.posterior) == ["rate"]
    assert_array_equal(other.posterior["rate"], local.posterior["rate"][:2])
    assert not np.allclose(*other.posterior["rate"])


def test_the_same_model_on_new_data_is_a_cache_hit(tmp_path, monkeypatch):
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path))
    stored = []
    for centre in (-4, 9):
        with pm.Model():
            seen = np.random.default_rng(0).normal(centre, 1, 200)
            pm.Normal("y", pm.Normal("centre", 0, 77), 1, observed=pm.Data("seen", seen))
            assert_allclose(sample(**SHORT).posterior["centre"].mean(), seen.mean(), atol=0.05)
        stored.append({path for path in tmp_path.rglob("*") if path.is_file()})
    assert stored[0] and stored[0] == stored[1]


def test_settings_and_starts_reach_the_sampler():
    with pm.Model():
        pm.NormalMixture("x", [0.5, 0.5], [-50, 50], 1)
        starts = [{"x": -50.0}, {"x": 50.0}, {"x": 50.0}]
        trace = sample(initvals=starts, target_accept=0.9, nuts={"max_treedepth": 2}, **SHORT)
    assert_allclose(trace.posterior["x"].mean("draw"), [-50, 50, 50], atol=3)
    assert trace.sample_stats["tree_depth"].max() <= 2


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"chains": 0}, ValueError, "chains is a whole number"),
        ({"target_accept": 1.5}, ValueError, "between 0 and 1"),
        ({"var_names": ["nope"]}, ValueError, "nope"),
        ({"initvals": [{}]}, ValueError, "1 entries, for 3 chains"),
        ({"executor": "dask"}, TypeError, "get_executor"),
        ({"executor": ThreadPoolExecutor(), "init": "advi"}, ValueError, "the argument init"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        sample(model=grouped(), **SHORT | options)


def test_a_start_that_is_not_finite_names_the_variable():
    with (
        pm.Model(),
        pytest.raises(SamplingError, match=r"failed: the log density of waits is -inf\."),
    ):
        pm.Exponential("waits", pm.HalfNormal("rate"), observed=[1.0, -1.0])
        sample(**SHORT)


def test_discrete_variables_go_to_the_step_methods_on_our_mode(monkeypatch):
    linked, link = [], type(TENFOLD.linker).make_thunk
    spy = lambda self, **options: linked.append(self) or link(self, **options)
    monkeypatch.setattr(type(TENFOLD.linker), "make_thunk", spy)
    with pm.Model():
        pm.Normal("x", pm.Bernoulli("coin", 0.8))
        trace = sample(400, tune=100, chains=1, random_seed=1, quiet=True)
    assert abs(trace.posterior["coin"].mean() - 0.8) < 0.1 and len(linked) >= 2


class Bowl(Op):
    """A log density in Python, whose gradient only PyTensor knows."""

    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [pt.dscalar()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(-2 * (inputs[0] - 3) ** 2)

    def grad(self, inputs, cotangents):
        return [-4 * (inputs[0] - 3) * cotangents[0]]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_op_of_the_users_own():
    with pm.Model():
        pm.Potential("bowl", Bowl()(pm.Flat("x")))
        trace = sample(**SHORT | {"draws": 300})
    assert trace.posterior.attrs["backend"] == "tenfold"
    assert_allclose([trace.posterior["x"].mean(), trace.posterior["x"].std()], [3, 0.5], atol=0.1)


def test_install_sends_plain_sampling_down_the_native_route_and_can_be_undone(local):
    before = pm.sample, pytensor.config.mode
    tenfold.pymc.install()
    tenfold.pymc.install()
    try:
        assert pytensor.config.mode is TENFOLD
        with grouped():
            trace = pm.sample(**SHORT)
    finally:
        tenfold.pymc.uninstall()
    assert (pm.sample, pytensor.config.mode) == before
    assert trace.posterior.attrs["inference_library"] == "nutpie"
    assert_array_equal(trace.posterior["mean"], local.posterior["mean"])


def test_ctrl_c_gives_the_draws_so_far(monkeypatch):
    run, sent = chains.run_chain, threading.Event()

    def interrupt(status):
        if status.draws > 100 and not sent.is_set():
            sent.set()
            signal.raise_signal(signal.SIGINT)  # on a thread not the main one, as Windows does

    monkeypatch.setattr(chains, "run_chain", lambda *a: run(*a[:4], interrupt, a[5]))
    with pytest.warns(UserWarning, match="interrupted"):
        trace = sample(model=grouped(), **SHORT | {"draws": 2_000_000, "cores": 1})
    assert trace.posterior.sizes["chain"] == 1 and 0 < trace.posterior.sizes["draw"] < 2_000_000


class Unreliable(ThreadPoolExecutor):
    """Loses its second task."""

    submitted = 0

    def submit(self, *args):
        self.submitted += 1
        if self.submitted != 2:
            return super().submit(*args)
        lost = Future()
        lost.set_exception(BrokenExecutor("the worker died"))
        return lost


def test_only_a_lost_chain_runs_again(local, monkeypatch):
    run, seeds = chains.run_chain, []
    monkeypatch.setattr(chains, "run_chain", lambda *a: seeds.append(a[2]) or run(*a))
    with Unreliable() as executor, pytest.warns(UserWarning, match="chain 1 will run locally"):
        trace = sample(model=grouped(), executor=executor, **SHORT)
    assert len(seeds) == len(set(seeds)) == 3
    assert_array_equal(trace.posterior["mean"], local.posterior["mean"])


def test_a_dask_cluster_that_loses_its_worker(local):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options, thread = loopback | {"threads_per_worker": 1}, loopback | {"nthreads": 1}
    with (
        distributed.LocalCluster(n_workers=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        (address,) = client.nthreads()
        remote = client.get_executor()

        class Killing(Executor):
            """Kills the worker's process once a chain has finished.

            The next worker is a thread, which spares importing PyMC once more.
            """

            futures = []

            def submit(self, *args):
                if len(self.futures) == 1:
                    self.futures[0].result()
                    cluster.workers[0].close_gracefully()  # its nanny must not restart it
                    os.kill(client.run(os.getpid)[address], signal.SIGKILL)
                    cluster.new_spec = {"cls": distributed.Worker, "options": thread}
                    cluster.scale(2)
                self.futures.append(remote.submit(*args))
                return self.futures[-1]

        trace = sample(model=grouped(), executor=Killing(), **SHORT)
        assert address not in client.nthreads()
    assert [future.exception() for future in Killing.futures] == [None] * 3
    for name in ("mean", "rate"):
        assert_array_equal(trace.posterior[name], local.posterior[name])
