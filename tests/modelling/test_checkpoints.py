"""A fit goes on from its checkpoint, and from no other's."""

import errno
import json
import multiprocessing
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
import scipy.sparse
from long_fits import DOSES, LONG, PRIOR, QUIET, SEEN, assert_right, regression, sample_until
from numpy.testing import assert_allclose, assert_array_equal

import tenfold.pymc
from tenfold.pymc import checkpoint, keeping, likeness, nuts, sample

BRIEF = QUIET | {"draws": 20, "tune": 60, "chains": 1, "checkpoint_every": 40}
# Written by `sample(model=regression(), checkpoint=..., **BRIEF)` under PyMC 5.28. Never remake it.
STORED = Path(__file__).with_name("checkpoint_format_1")


@pytest.fixture(scope="module")
def model():
    return regression()


@pytest.fixture(scope="module")
def finished(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    sample(model=model, checkpoint=folder, **BRIEF)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "fit")


def contents(folder):
    files = (path for path in folder.rglob("*.*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def saved(folder, chain):
    blocks = checkpoint.Checkpoint(folder).blocks(chain)
    return np.concatenate([np.empty((0, 3)), *(block.positions for block in blocks)])


@contextmanager
def killed_at(moment, files, folder):
    """The block runs while another process samples. A server spares each the import of PyMC."""
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    context.set_forkserver_preload(["tenfold.pymc.sampling"])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=sample_until, args=(moment, files, folder, theirs))
    process.start()
    theirs.close()
    try:
        assert ours.poll(300)
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def test_a_run_that_is_killed_again_and_again_comes_to_the_posterior(model, tmp_path):
    folder, before = tmp_path / "fit", {}
    # Before its first draw, early in the tuning, late in it, and twice after it.
    moments = [
        ("unnamed", 1),
        ("half written", 5),
        ("disk full", 9),
        ("drawing", 8),
        ("unnamed", 6),
    ]
    for k, (moment, files) in enumerate(moments):
        with killed_at(moment, files, folder) as message:
            assert message.startswith(moment)
            if moment == "disk full":
                assert f"{errno.ENOSPC} " in message and "the same call goes on" in message
            else:
                with pytest.raises(RuntimeError, match="another run is using the checkpoint"):
                    sample(model=model, checkpoint=folder, **LONG)
        after = {path: data for path, data in contents(folder).items() if path.parent.name}
        assert before.items() <= after.items() and len(after) >= len(before) + files - 2
        before = after

        copy = shutil.copytree(folder, tmp_path / str(k))
        with tenfold.pymc.install():
            trace = pm.sample(model=model, checkpoint=copy, **LONG)
        assert dict(trace.posterior.sizes) == {"chain": 2, "draw": 1000, "term": 2}
        assert_right(trace.posterior)
        for chain in range(2):
            kept = saved(folder, chain)[400:1400]
            assert_array_equal(trace.posterior["line"][chain, : len(kept)], kept[:, :2])
    assert max(len(saved(folder, chain)) for chain in range(2)) > 400


def test_a_chain_draws_no_more_than_a_block_beyond_what_is_saved(model, monkeypatch, tmp_path):
    run, reports = nuts.run_blocks, []

    def slowly_saved(*chain):
        with closing(run(*chain[:4], reports.append, *chain[5:])) as blocks:
            yield next(blocks)
            block, count = next(blocks), len(reports)
            while len(reports) < count + 2:
                time.sleep(0.02)
            assert reports[-1].draws == 2 * 40
            yield block
            yield from blocks

    monkeypatch.setattr(keeping, "run_blocks", slowly_saved)
    sample(model=model, checkpoint=tmp_path, **BRIEF | {"draws": 100})
    assert reports and len(saved(tmp_path, 0)) == 160


def test_a_checkpoint_changes_no_draw_and_gives_them_back(model, folder, monkeypatch):
    options = QUIET | {"draws": 20, "tune": 60, "chains": 1, "discard_tuned_samples": False}
    plain = sample(model=model, **options)
    monkeypatch.setattr(keeping, "run_blocks", None)
    again = sample(model=model, checkpoint=folder, **options | {"random_seed": None})
    for group in ("posterior", "sample_stats", "warmup_posterior", "warmup_sample_stats"):
        assert again[group].equals(plain[group])
    fewer = sample(model=model, checkpoint=folder, **BRIEF | {"draws": 5, "var_names": ["rate"]})
    assert_array_equal(fewer.posterior["rate"], plain.posterior["rate"][:, :5])
    assert len(saved(folder, 0)) == 80


@pytest.mark.parametrize("adaptation", ["diag", "draw_diag", "low_rank"])
def test_an_extended_run_keeps_its_draws_and_its_tuning(adaptation, model, tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "_STRETCH", 400)
    settings = {"adaptation": adaptation, "store_unconstrained": True}
    options = LONG | {"model": model, "checkpoint": tmp_path, "checkpoint_every": 400}
    first = sample(nuts=settings, **options | {"draws": 300, "chains": 1})
    whole = sample(nuts=settings, **options | {"draws": 1300})
    assert_array_equal(whole.posterior["line"][:1, :300], first.posterior["line"])
    assert_right(whole.posterior.isel(draw=slice(300, None)))
    statistics = whole.sample_stats.isel(chain=0, draw=slice(300, None))
    assert_array_equal(statistics["unconstrained_draw"][:, :2], whole.posterior["line"][0, 300:])
    assert not statistics["tuning"].any() and len(np.unique(statistics["step_size_bar"])) == 1
    assert statistics["acceptance_rate"].mean() > 0.65
    assert_allclose(statistics["n_steps"].mean(), first.sample_stats["n_steps"].mean(), rtol=0.5)
    assert (statistics["n_steps"].mean() < 10) == (adaptation == "low_rank")


def test_ctrl_c_saves_every_draw(model, tmp_path, monkeypatch):
    append = checkpoint.Checkpoint.append

    def interrupting(self, chain, first, block):
        append(self, chain, first, block)
        if first == 80:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(checkpoint.Checkpoint, "append", interrupting)
    threads = threading.active_count()
    with pytest.warns(UserWarning, match="interrupted"):
        trace = sample(model=model, checkpoint=tmp_path, **BRIEF | {"draws": 10**6})
    assert_array_equal(trace.posterior["line"][0], saved(tmp_path, 0)[60:, :2])
    assert trace.posterior.sizes["draw"] >= 60 and threading.active_count() <= threads + 1


def with_another_variable():
    with regression() as model:
        pm.Normal("extra")
    return model


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (lambda: regression(seen=SEEN[::-1]), {}, "other data: the values of response differ"),
        (lambda: regression(doses=DOSES + 1e-12), {}, "an array that response reads differs"),
        (lambda: regression(prior=PRIOR + 1), {}, "the log density differs in line\\."),
        (with_another_variable, {}, "only this model has the variable extra"),
        (regression, {"tune": 70}, "tune was 60, and is now 70"),
        (regression, {"random_seed": 2}, "random_seed was 1, and is now 2"),
        (regression, {"target_accept": 0.9}, "target_accept was 0.8, and is now 0.9"),
        (regression, {"nuts": {"adaptation": "low_rank"}}, "adaptation was its default"),
    ],
)
def test_another_run_is_refused_by_name_and_harms_nothing(build, options, message, folder):
    before = contents(folder)
    with pytest.raises(ValueError, match=message):
        sample(model=build(), checkpoint=folder, **BRIEF | options)
    assert contents(folder) == before


def test_a_function_that_no_key_covers_is_known_by_what_it_does(tmp_path):
    def build(centre):
        with pm.Model() as model:
            pm.CustomDist("x", logp=lambda value: -((value - centre) ** 2))
        return model

    first = sample(model=build(1.0), checkpoint=tmp_path, **BRIEF)
    assert sample(model=build(1.0), checkpoint=tmp_path, **BRIEF).posterior.equals(first.posterior)
    with pytest.raises(ValueError, match="the log density differs in x"):
        sample(model=build(2.0), checkpoint=tmp_path, **BRIEF)


def test_a_difference_that_only_the_draws_meet_is_found(folder):
    with regression() as model:
        rate = model["rate"]
        middle = float(np.exp(np.median(saved(folder, 0)[40:, 2])))
        pm.Potential("cliff", pm.math.switch(rate > middle, -5.0, 0.0))
    with pytest.raises(ValueError, match="the log density differs at its draws"):
        sample(model=model, checkpoint=folder, **BRIEF)


def test_the_same_posterior_from_another_graph_goes_on(folder):
    """As a later PyMC might write it: other ops, other dtypes, another constant."""
    with pm.Model() as model:
        line = pm.Normal("line", np.zeros(2), tau=PRIOR**-2)
        pm.Gamma("rate", mu=1.5, sigma=0.75**0.5)
        mean = pm.Deterministic("mean", np.stack([np.ones(12), DOSES], 1) @ line)
        pm.Normal("response", mean, tau=0.25, observed=SEEN.astype("int32"))
        pm.Potential("constant", pm.math.constant(7.0))
    trace = sample(model=model, checkpoint=folder, **BRIEF)
    line = saved(folder, 0)[60:, :2]
    assert_allclose(trace.posterior["mean"][0], line[:, :1] + line[:, 1:] * DOSES)


def test_format_1_still_opens(model, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "fit")
    trace = sample(model=model, checkpoint=folder, **BRIEF | {"draws": 30})
    assert_allclose(trace.posterior["line"][0, 19], [0.9343622595, 0.5043749656], rtol=1e-9)
    assert trace.posterior.sizes["draw"] == 30 and np.isfinite(trace.sample_stats["lp"]).all()
    assert contents(STORED).items() < contents(folder).items()
    with pytest.raises(ValueError, match="the values of response differ"):
        sample(model=regression(seen=SEEN[::-1]), checkpoint=folder, **BRIEF)
    with pytest.raises(ValueError, match="the log density differs"):
        sample(model=regression(prior=PRIOR + 1), checkpoint=folder, **BRIEF)


def test_data_is_known_by_its_numbers_alone():
    x = np.array([[0.0, 1], [2, 3]])
    same = [x.astype(">i4"), np.asfortranarray(x), np.where(x, x, -0.0), x.tolist()]
    assert {likeness._digest(y) for y in same} == {likeness._digest(x)}
    assert len({likeness._digest(y) for y in (x, x.T, x.ravel())}) == 3
    rows, columns = scipy.sparse.csr_matrix(x), scipy.sparse.csc_array(x)
    assert likeness._digest(rows) == likeness._digest(columns) != likeness._digest(rows.T)


def test_a_later_format_is_refused(model, folder):
    path = folder / "checkpoint.json"
    path.write_bytes(json.dumps(json.loads(path.read_bytes()) | {"format": 2}).encode())
    with pytest.raises(ValueError, match="has format 2, and this Tenfold reads format 1"):
        sample(model=model, checkpoint=folder, **BRIEF)


def test_a_damaged_file_is_named_and_can_be_done_without(model, folder):
    path = folder / "chain-0" / "000000000.npz"
    data = bytearray(path.read_bytes())
    data[500] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"000000000\.npz is damaged.*Delete it"):
        sample(model=model, checkpoint=folder, **BRIEF)
    path.unlink()
    with pytest.warns(UserWarning, match="chain 0 of the checkpoint lacks draw 0"):
        assert sample(model=model, checkpoint=folder, **BRIEF).posterior.sizes["draw"] == 20


def test_a_pickle_in_a_checkpoint_is_not_loaded(model, folder):
    np.savez(folder / "probes.npz", positions=np.array([{}], object))
    with pytest.raises(ValueError, match=r"probes\.npz is damaged"):
        sample(model=model, checkpoint=folder, **BRIEF)


def test_what_cannot_have_a_checkpoint_is_refused(model, tmp_path):
    (tmp_path / "checkpoint.json").write_bytes(b"{}")
    with ThreadPoolExecutor(1) as executor:
        for options, message in [
            ({"checkpoint": True}, "checkpoint is the path of a folder"),
            ({"checkpoint": None}, "checkpoint_every needs a checkpoint"),
            ({"checkpoint_every": 0}, "checkpoint_every is a whole number"),
            ({"checkpoint": tmp_path / "checkpoint.json"}, "is a file"),
            ({"executor": executor}, "cannot have an executor"),
            ({"callback": print}, "checkpoint needs native NUTS.*callback"),
            ({"nuts": {"sampler": "mclmc"}}, "checkpoint needs NUTS"),
            ({}, "checkpoint.json is not Tenfold's"),
        ]:
            with pytest.raises((TypeError, ValueError, OSError), match=message):
                sample(model=model, **BRIEF | {"checkpoint": tmp_path} | options)
    assert contents(tmp_path) == {Path("checkpoint.json"): b"{}"}
