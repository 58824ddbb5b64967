"""pymc-marketing: fit a marketing mix model, predict sales, and share out a budget."""

import numpy as np
import pandas as pd
from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation

import tenfold.pymc


def simulate(weeks=80):
    rng = np.random.default_rng(0)
    spend = rng.uniform(0, 1, (2, weeks)) ** 2
    memory = 0.4 ** np.arange(4)
    felt = np.array([np.convolve(x, memory / memory.sum())[:weeks] for x in spend])
    sales = rng.normal(2 + [3, 2] @ np.tanh(1.5 * felt), 0.2)
    dates = pd.date_range("2024-01-01", periods=weeks, freq="W-MON")
    table = pd.DataFrame({"date": dates, "radio": spend[0], "search": spend[1]})
    return table, pd.Series(sales, name="y")


def main():
    table, sales = simulate()
    model = MMM(
        date_column="date",
        channel_columns=["radio", "search"],
        adstock=GeometricAdstock(l_max=4),
        saturation=LogisticSaturation(),
    )
    trace = model.fit(table, sales, chains=2, random_seed=1, progressbar=False)
    predicted = model.sample_posterior_predictive(
        table, combined=False, random_seed=2, progressbar=False
    )
    optimizer = model.budget_optimizer("2025-07-14", "2025-09-01")
    plan = optimizer.allocate_budget(total_budget=1.0)
    return {
        "memory": trace.posterior["adstock_alpha"],
        "scaled sales": predicted["y"].isel(date=[0, 40, 79]),
        "budgets": plan.budgets,
    }


if __name__ == "__main__":
    tenfold.pymc.install()
    for name, x in main().items():
        print(name, x.mean({"chain", "draw"} & {*x.dims}).values.round(2))
