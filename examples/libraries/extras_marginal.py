"""pymc-extras: sum the labels out of a mixture, sample the rest with NUTS, and recover them."""

import numpy as np
import pymc as pm
from pymc_extras.marginal import marginalize, recover

import tenfold.pymc


def simulate(rows=100):
    rng = np.random.default_rng(0)
    return rng.normal(3 * (rng.random(rows) < 0.3), 1)


def mixture(y):
    with pm.Model() as model:
        share, shift = pm.Beta("share", 2, 2), pm.HalfNormal("shift", 5)
        label = pm.Bernoulli("label", share, shape=len(y))
        pm.Normal("y", shift * label, 1, observed=y)
    return model


def main():
    with marginalize(mixture(simulate()), ["label"]):
        trace = pm.sample(chains=2, random_seed=1, progressbar=False)
        trace = recover(trace, random_seed=2)
    posterior = trace.posterior
    count = posterior["label"].sum("label_dim_0")
    return {"share": posterior["share"], "shift": posterior["shift"], "shifted rows": count}


if __name__ == "__main__":
    tenfold.pymc.install()
    for name, draws in main().items():
        print(name, draws.mean().values.round(2))
