"""Bambi: a regression whose intercept and slope vary by group, with sparse group effects."""

import bambi as bmb
import numpy as np
import pandas as pd

import tenfold.pymc


def simulate(rows=400, groups=20):
    rng = np.random.default_rng(0)
    group, x = rng.integers(groups, size=rows), rng.normal(size=rows)
    intercepts, slopes = rng.normal(1, 0.5, groups), rng.normal(2, 0.3, groups)
    y = rng.normal(intercepts[group] + slopes[group] * x, 0.7)
    return pd.DataFrame({"y": y, "x": x, "group": pd.Categorical(group)})


def main():
    bmb.config["SPARSE_DOT"] = True
    data = simulate()
    model = bmb.Model("y ~ x + (x | group)", data)
    trace = model.fit(chains=2, random_seed=1, progressbar=False)
    model.predict(trace, kind="response", data=data[:3], random_seed=2)
    return {
        "slope": trace.posterior["x"],
        "noise": trace.posterior["sigma"],
        "spread of slopes": trace.posterior["x|group_sigma"],
        "predictions": trace.posterior_predictive["y"],
    }


if __name__ == "__main__":
    tenfold.pymc.install()
    for name, draws in main().items():
        print(name, draws.mean(("chain", "draw")).values.round(2))
