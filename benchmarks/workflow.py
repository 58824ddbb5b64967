"""Race a modeller's whole round of work, step by step, against PyMC with nutpie on Numba.

Each contender runs the same script on an empty cache (cold), then on the cache that left (warm).
Times are CPU seconds on one core, without imports. `refit` is three short fits after `set_data` to
other lengths, as in cross-validation. `rebuild` is the same with the model built anew each time.
"""

import contextlib
import statistics
import tempfile
import time
from importlib import import_module

import numpy as np
from processes import ONE_THREAD, Failure, run_function


def survey(rows):
    rng = np.random.default_rng(rows)
    x, group = rng.normal(size=(rows, 4)), rng.integers(20, size=rows)
    return {"x": x, "group": group, "y": rng.poisson(np.exp(0.3 * x[:, 0] + group / 20))}


def counts(pm, x, group, y):
    effect = pm.Normal("effect", shape=20) * pm.HalfNormal("spread")
    mean = pm.math.exp(pm.Normal("a") + x @ pm.Normal("b", shape=4) + effect[group])
    pm.NegativeBinomial("obs", mu=mean, alpha=pm.Gamma("alpha", 5, 1), observed=y, shape=y.shape)


def spending(pm, x, group, y):
    mean = pm.math.exp(pm.Normal("a") + x @ pm.Normal("b", 0, 0.3, shape=4))
    settings = {"psi": pm.Beta("psi", 2, 2), "sigma": pm.HalfNormal("sigma", 2)}
    pm.HurdleGamma("obs", mu=mean, **settings, observed=y.astype(float), shape=y.shape)


def bounded(pm, x, group, y):
    mean = pm.Normal("effect", shape=20)[group] + x @ pm.Normal("b", shape=4)
    scale = pm.HalfNormal("scale", 2)
    pm.TruncatedNormal("obs", mean, scale, lower=-1, observed=y.astype(float), shape=y.shape)


CASES = {model.__name__: model for model in (counts, spending, bounded)}


def work(contender, name):
    import pymc as pm

    for module in ("arviz", "nutpie"):  # before any clock starts
        import_module(module)
    if contender == "tenfold":
        import tenfold.pymc

        tenfold.pymc.install()
    seconds, quiet = {}, {"progressbar": False}
    sampler = {"cores": 1, "compute_convergence_checks": False, "random_seed": 1, **quiet}

    @contextlib.contextmanager
    def step(label):
        began = time.process_time()
        yield
        seconds[label] = time.process_time() - began

    def build(rows):
        with pm.Model() as model:
            CASES[name](pm, **{key: pm.Data(key, value) for key, value in survey(rows).items()})
        return model

    with build(2000):
        with step("prior"):
            pm.sample_prior_predictive(random_seed=1)
        with step("sample"):
            trace = pm.sample(500, tune=500, chains=2, **sampler)
        with step("log_likelihood"):
            pm.compute_log_likelihood(trace, **quiet)
        with step("predictive"):
            pm.sample_posterior_predictive(trace, random_seed=1, **quiet)
        with step("refit"):
            for rows in (201, 202, 203):
                pm.set_data(survey(rows))
                pm.sample(100, tune=100, chains=1, **sampler)
    with step("rebuild"):
        for rows in (204, 205, 206):
            pm.sample(100, tune=100, chains=1, model=build(rows), **sampler)
    return seconds


def measure(contender, name, limit):
    """Print two rows. Return the cold and the warm run's seconds by step, or None if one failed."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            runs = [
                run_function(work, (contender, name), folder, limit, **ONE_THREAD) for _ in range(2)
            ]
    except Failure as failure:
        print(f"{name:10}{contender:9}{failure}")
        return None
    for state, steps in zip(("cold", "warm"), runs):
        figures = "  ".join(f"{step} {seconds:.2f}" for step, seconds in steps.items())
        print(f"{name:10}{contender:9}{state}  {figures}")
    return runs


def run(cases, options):
    """Race on each model. Return whether every round ran."""
    pairs = [[measure(who, name, options.limit) for who in ("tenfold", "numba")] for name in cases]
    done = [pair for pair in pairs if all(pair)]
    cold, warm = (
        [theirs[k][step] / ours[k][step] for ours, theirs in done for step in ours[k]]
        for k in (0, 1)
    )
    means = [statistics.geometric_mean(ratios) if done else 0 for ratios in (cold, warm)]
    figures = (
        f"cold {means[0]:.1f}x, warm {means[1]:.1f}x, worst {min(cold + warm, default=0):.2f}x"
    )
    print(f"{len(done)} of {len(cases)} models ran; {figures}")
    return len(done) == len(cases)
