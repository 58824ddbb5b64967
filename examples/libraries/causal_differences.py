"""CausalPy: the effect of a treatment, by difference in differences."""

import causalpy as cp
import numpy as np
import pandas as pd

import tenfold.pymc


def simulate(units=40):
    unit, period = np.divmod(np.arange(2 * units), 2)
    group = unit % 2
    y = np.random.default_rng(0).normal(1 + 0.3 * group + period + 0.5 * group * period, 0.2)
    columns = {"unit": unit, "t": period, "group": group, "post_treatment": period == 1, "y": y}
    return pd.DataFrame(columns)


def main():
    options = {"chains": 2, "random_seed": 1, "progressbar": False}
    result = cp.DifferenceInDifferences(
        simulate(),
        formula="y ~ 1 + group * post_treatment",
        time_variable_name="t",
        group_variable_name="group",
        model=cp.pymc_models.LinearRegression(sample_kwargs=options),
    )
    return {
        "effect": result.causal_impact,
        "fitted": result.idata.posterior_predictive["y_hat"][:, :, :4],
    }


if __name__ == "__main__":
    tenfold.pymc.install()
    for name, draws in main().items():
        print(name, draws.mean(("chain", "draw")).values.ravel().round(2))
