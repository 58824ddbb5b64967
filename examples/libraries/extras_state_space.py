"""pymc-extras: fit an ARMA(1, 1) series through a Kalman filter, and forecast it."""

import numpy as np
import pandas as pd
import pymc as pm
from pymc_extras.statespace import BayesianSARIMAX
from scipy.signal import lfilter

import tenfold.pymc


def simulate(days=100):
    shocks = np.random.default_rng(0).normal(0, 0.5, days)
    series = lfilter([1, 0.3], [1, -0.7], shocks)
    return pd.DataFrame({"y": series}, index=pd.date_range("2024-01-01", periods=days))


def main():
    series = simulate()
    arma = BayesianSARIMAX(order=(1, 0, 1), verbose=False)
    with pm.Model(coords=arma.coords):
        pm.HalfNormal("sigma_state", 1)
        pm.Uniform("ar_params", -1, 1, dims=arma.param_dims["ar_params"])
        pm.Uniform("ma_params", -1, 1, dims=arma.param_dims["ma_params"])
        arma.build_statespace_graph(series)
        trace = pm.sample(500, tune=500, chains=2, random_seed=1, progressbar=False)
    ahead = arma.forecast(
        trace, start=series.index[-1], periods=3, random_seed=2, progressbar=False, verbose=False
    )
    names = ("ar_params", "ma_params", "sigma_state")
    return {name: trace.posterior[name] for name in names} | {
        "forecast": ahead["forecast_observed"]
    }


if __name__ == "__main__":
    tenfold.pymc.install()
    for name, draws in main().items():
        print(name, draws.mean(("chain", "draw")).values.ravel().round(2))
