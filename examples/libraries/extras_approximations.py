"""pymc-extras: the Laplace and Pathfinder approximations to a logistic regression."""

import numpy as np
import pymc as pm
from pymc_extras import fit_laplace, fit_pathfinder
from scipy.special import expit

import tenfold.pymc


def simulate(rows=500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    return X, rng.random(rows) < expit(X @ [1, -0.5, 0])


def main():
    X, y = simulate()
    with pm.Model():
        weights = pm.Normal("weights", 0, 2, shape=3)
        pm.Bernoulli("y", logit_p=X @ weights, observed=y)
        laplace = fit_laplace(draws=1000, random_seed=1, progressbar=False)
        pathfinder = fit_pathfinder(random_seed=2, progressbar=False)
    return {"Laplace": laplace.posterior["weights"], "Pathfinder": pathfinder.posterior["weights"]}


if __name__ == "__main__":
    tenfold.pymc.install()
    for name, draws in main().items():
        print(name, draws.mean(("chain", "draw")).values.round(2))
