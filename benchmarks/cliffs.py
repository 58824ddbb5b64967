"""Race array programs off the common path against plain NumPy or SciPy, on one thread."""

import statistics
import tempfile

import numpy as np
from cliff_programs import CASES
from processes import ONE_THREAD, Failure, run_function
from timing import seconds_per_call


def work(name):
    ours, theirs, view = CASES[name]()
    results = (view(ours()), view(theirs()))
    for a, b in zip(*(x if isinstance(x, list | tuple) else [x] for x in results), strict=True):
        if np.shape(a) != np.shape(b) or not np.allclose(a, b, rtol=1e-7, atol=1e-8):
            raise AssertionError("the results differ")
    return seconds_per_call(ours, theirs, batch=0.02, rounds=5)


def run(cases, options):
    """Race on each case. Return whether every result agreed with NumPy's."""
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for name in cases:
            try:
                ours, theirs = run_function(work, (name,), folder, options.limit, **ONE_THREAD)
            except Failure as failure:
                print(f"{name:24}{failure}")
                continue
            ratios.append(theirs / ours)
            times = f"Tenfold {ours * 1e6:10.2f} us  NumPy {theirs * 1e6:10.2f} us"
            print(f"{name:24}{times}  {ratios[-1]:6.2f}x")
    mean, worst = (statistics.geometric_mean(ratios), min(ratios)) if ratios else (0, 0)
    print(f"{len(ratios)} of {len(cases)} cases right; call {mean:.2f}x, worst {worst:.2f}x")
    return len(ratios) == len(cases)
