"""Race from a PyMC model to its posterior, against nutpie on Numba.

Each contender draws 4 chains of 1,000 after 1,000 tuning steps, on 2 cores, in a process of its
own: on an empty cache (cold), then on the cache that left (warm). The clock covers compiling and
sampling, not imports or building the model.
"""

import statistics
import tempfile
import time
from importlib import import_module

import numpy as np
from models import build_model
from processes import Failure, run_function

# Models that mix well: two right runs of one that mixes slowly differ by more than the tolerance.
CASES = ("eight_schools", "radon", "garch11")
TOLERANCE = 0.35  # for each mean and standard deviation, in the peer's standard deviations


def work(name, contender):
    import pymc

    import_module("nutpie")  # before the clock starts
    if contender == "tenfold":
        sample, options = import_module("tenfold.pymc").sample, {}
    else:
        sample, options = pymc.sample, {"nuts_sampler": "nutpie"}
    model = build_model(name)
    options |= {"progressbar": False, "compute_convergence_checks": False, "random_seed": 1}
    began = time.perf_counter()
    trace = sample(draws=1000, tune=1000, chains=4, cores=2, model=model, **options)
    seconds = time.perf_counter() - began
    moments = {
        variable: [draws.values.mean((0, 1)).tolist(), draws.values.std((0, 1)).tolist()]
        for variable, draws in trace.posterior.data_vars.items()
    }
    return {"seconds": seconds, "moments": moments}


def departures(found, reference):
    """The variables whose moments disagree with the reference."""

    def close(variable):
        distance = np.abs(np.subtract(found[variable], reference[variable]))
        return np.all(distance <= TOLERANCE * np.array(reference[variable][1]) + 1e-9)

    return [variable for variable in reference if not (variable in found and close(variable))]


def measure(name, contender, limit):
    """Print one row. Return the cold and the warm run, or None where one failed."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            runs = [run_function(work, (name, contender), folder, limit) for _ in range(2)]
    except Failure as failure:
        print(f"{name:24}{contender:10}{failure}")
        return None
    cold, warm = (run["seconds"] for run in runs)
    print(f"{name:24}{contender:10}cold {cold:7.2f} s  warm {warm:7.2f} s")
    return runs


def race(name, limit):
    """The cold and warm ratios on one model, or None where Tenfold has no right posterior."""
    theirs, ours = (measure(name, contender, limit) for contender in ("numba", "tenfold"))
    if not (theirs and ours):
        return None
    reference = theirs[0]["moments"]
    if wrong := {variable for run in ours for variable in departures(run["moments"], reference)}:
        print(f"{name:24}POSTERIOR DIFFERS in {sorted(wrong)}")
        return None
    return [peer["seconds"] / run["seconds"] for peer, run in zip(theirs, ours)]


def run(cases, options):
    """Race on each model. Return whether every posterior agreed with the peer's."""
    ratios = [ratio for name in cases if (ratio := race(name, options.limit))]
    cold, warm = map(statistics.geometric_mean, zip(*ratios)) if ratios else (0, 0)
    print(f"{len(ratios)} of {len(cases)} models right; cold {cold:.2f}x, warm {warm:.2f}x")
    return len(ratios) == len(cases)
