"""The example of each library that is installed, against answers from NumPy and SciPy.

`make test-libraries` installs them all.
"""

import logging
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special, stats

pm = pytest.importorskip("pymc")
pytest.importorskip("nutpie")

from pytensor.link.numba.linker import NumbaLinker  # noqa: E402

import tenfold.pymc  # noqa: E402
from tenfold.compile import binding  # noqa: E402

EXAMPLES = Path(__file__).parents[2] / "examples" / "libraries"
NATIVE = "NUTS[nutpie on Tenfold]"


@pytest.fixture
def run(monkeypatch, caplog):
    """Gives an example's data and results. Numba fails it, and so does an op in Python."""
    caplog.set_level(logging.INFO, "pymc")
    run_python = binding.run_python

    def refuse(*_, **__):
        raise AssertionError("Numba was asked to compile")

    def run(library, name, in_python=None):
        def step(node, words):
            assert in_python and in_python in str(node.op), f"{node.op} runs in Python"
            run_python(node, words)

        pytest.importorskip(library)
        monkeypatch.setattr(NumbaLinker, "accept", refuse)
        monkeypatch.setattr(binding, "run_python", step)
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        with tenfold.pymc.install():
            return names["simulate"](), names["main"]()

    return run


def mean(draws):
    return draws.mean(("chain", "draw")).values.squeeze()


def on_grid(log_density, *values):
    weights = special.softmax(log_density)
    return [(weights * x).sum() for x in values]


def test_bambi(run, caplog):
    data, results = run("bambi", "bambi_groups")
    assert NATIVE in caplog.text
    groups = np.eye(20)[data["group"].to_numpy(int)]
    design = np.hstack([groups, groups * data[["x"]].to_numpy()])
    effects, (squares,), *_ = np.linalg.lstsq(design, data["y"])
    assert_allclose(mean(results["slope"]), effects[20:].mean(), atol=0.04)
    assert_allclose(mean(results["noise"]), np.sqrt(squares / 360), atol=0.01)
    assert_allclose(mean(results["predictions"]), design[:3] @ effects, atol=0.25)


def test_marketing(run, caplog):
    (_, sales), results = run("pymc_marketing", "marketing_mix")
    assert NATIVE in caplog.text
    assert_allclose(mean(results["memory"]), 0.4, atol=0.07)
    assert_allclose(mean(results["scaled sales"]) * sales.max(), sales[[0, 40, 79]], atol=0.5)
    response = lambda radio: -3 * np.tanh(1.5 * radio) - 2 * np.tanh(1.5 * (1 - radio))
    best = optimize.minimize_scalar(response, bounds=(0, 1)).x
    assert_allclose(results["budgets"], [best, 1 - best], atol=0.1)


def test_state_space(run, caplog):
    series, results = run("pymc_extras", "extras_state_space")
    assert NATIVE in caplog.text
    y, sigma = series["y"].to_numpy(), np.linspace(0.3, 0.7, 21)
    densities, grid = [], []
    for ar in np.linspace(0.4, 0.98, 20):
        for ma in np.linspace(-0.1, 0.7, 15):
            lagged = (1 + ar * ma) * (ar + ma) * ar ** np.arange(len(y))
            covariances = np.r_[1 + 2 * ar * ma + ma**2, lagged] / (1 - ar**2)
            cov = linalg.toeplitz(covariances[:-1])
            weights = np.linalg.solve(cov, y)
            spread = np.linalg.slogdet(cov)[1] / 2 + len(y) * np.log(sigma)
            densities.append(-spread - y @ weights / (2 * sigma**2) - sigma**2 / 2)
            grid.append([ar, ma, covariances[:0:-1] @ weights])
    *expected, ahead = on_grid(np.array(densities), sigma, *np.transpose(grid)[..., None])
    found = [mean(results[name]) for name in ("sigma_state", "ar_params", "ma_params")]
    assert_allclose(found, expected, atol=0.02)
    assert_allclose(mean(results["forecast"])[0], ahead, atol=0.07)


def test_marginalization(run, caplog):
    y, results = run("pymc_extras", "extras_marginal")
    assert NATIVE in caplog.text
    share, shift = np.meshgrid(np.linspace(0.02, 0.6, 40), np.linspace(1.5, 5, 40))
    y = y[:, None, None]
    shifted, plain = share * stats.norm.pdf(y, shift), (1 - share) * stats.norm.pdf(y)
    density = np.log(shifted + plain).sum(0) + np.log(share * (1 - share)) - shift**2 / 50
    expected = on_grid(density, share, shift, (shifted / (shifted + plain)).sum(0))
    assert_allclose([mean(draws) for draws in results.values()], expected, rtol=0.025)


def test_pymc_extras_is_asked_what_it_can_marginalize(caplog):
    pytest.importorskip("pymc_extras")
    caplog.set_level(logging.INFO, "pymc")
    with pm.Model():
        on, coupled = pm.Bernoulli("on", 0.5), pm.Bernoulli("coupled", 0.5, shape=2)
        pm.Normal("y", on * pm.Normal("shift"), observed=1.0)
        pm.Normal("z", coupled.sum(), observed=1.0)
        tenfold.pymc.sample(2, tune=2, chains=1, progressbar=False)
    assert "cannot marginalize coupled" in caplog.text
    assert "can marginalize on, and then coupled would still be discrete" in caplog.text


def test_laplace_and_pathfinder(run):
    (X, y), results = run("pymc_extras", "extras_approximations")
    mode = np.zeros(3)
    for _ in range(8):
        p = special.expit(X @ mode)
        precision = X.T * (p * (1 - p)) @ X + np.eye(3) / 4
        mode += np.linalg.solve(precision, X.T @ (y - p) - mode / 4)
    for draws in results.values():
        assert_allclose(mean(draws), mode, atol=0.03)
        spread = np.sqrt(np.diag(np.linalg.inv(precision)))
        assert_allclose(draws.std(("chain", "draw")), spread, rtol=0.15)


def test_bart(run):
    _, results = run("pymc_bart", "bart_curve", in_python="BART")
    assert_allclose(mean(results["noise"]), 0.3, atol=0.04)
    assert_allclose(mean(results["predictions"]), np.sin([1.5, 3, 4.5]), atol=0.2)


def test_causalpy(run, caplog):
    data, results = run("causalpy", "causal_differences")
    assert NATIVE in caplog.text
    cells = data.groupby(["group", "t"])["y"].mean().to_numpy()
    assert_allclose(mean(results["effect"]), cells @ [1, -1, -1, 1], atol=0.015)
    assert_allclose(mean(results["fitted"]), cells, atol=0.03)
