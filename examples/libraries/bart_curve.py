"""pymc-bart: fit a curve with a sum of trees, and predict it at new points."""

import numpy as np
import pymc as pm
import pymc_bart as pmb

import tenfold.pymc


def simulate(rows=200):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (rows, 1))
    return X, rng.normal(np.sin(X[:, 0]), 0.3)


def main():
    X, y = simulate()
    with pm.Model():
        inputs = pm.Data("X", X)
        curve = pmb.BART("curve", inputs, y, m=20)
        pm.Normal("y", curve, pm.HalfNormal("noise", 1), observed=y, shape=curve.shape)
        trace = pm.sample(500, tune=500, chains=2, cores=1, random_seed=1, progressbar=False)
        pm.set_data({"X": [[1.5], [3.0], [4.5]]})
        new = pm.sample_posterior_predictive(
            trace, sample_vars=["curve", "y"], predictions=True, random_seed=2, progressbar=False
        )
    return {"noise": trace.posterior["noise"], "predictions": new.predictions["y"]}


if __name__ == "__main__":
    tenfold.pymc.install()
    for name, draws in main().items():
        print(name, draws.mean(("chain", "draw")).values.round(2))
