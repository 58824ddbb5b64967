"""Compile and run one very deep graph under Python's default recursion limit."""

import resource
import sys
import tempfile
import time

import numpy as np
from checks import Finding
from processes import run_function
from timing import agree

OPS = 100_000


def chain(xp, y, ops):
    """Four ops a step, each on the result of the last, with no two steps alike."""
    for factor in np.linspace(1e-5, 2e-5, ops // 4):
        y = y + factor * xp.sin(y + 0.5)
    return y


def work(ops):
    recursion_limit = sys.getrecursionlimit()
    import tenfold
    import tenfold.tensor as pt

    point = np.linspace(0, 1, 8)
    began = time.perf_counter()
    x = pt.vector()
    y = chain(pt, x, ops)
    built = time.perf_counter()
    value = tenfold.function([x], y)(point)
    finished = time.perf_counter()
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return {
        "build": built - began,
        "compile": finished - built,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit,
        "right": agree([value], [chain(np, point, ops)]),
        "limits": [recursion_limit, sys.getrecursionlimit()],
    }


def deep_graph(limit):
    with tempfile.TemporaryDirectory() as folder:
        run = run_function(work, (OPS,), folder, limit)
    figures = "build {build:.1f} s, compile and call {compile:.1f} s, peak {megabytes:.0f} MB"
    before, after = run["limits"]
    yield Finding(f"{OPS:,} ops", figures.format(**run))
    yield Finding("value", "as NumPy's" if run["right"] else "DIFFERS from NumPy's", run["right"])
    yield Finding("recursion limit", f"{before} before, {after} after", before == after)
