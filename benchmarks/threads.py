"""Time one thread against two where arithmetic binds, and compare the results bit for bit."""

import hashlib
import os
import tempfile
from functools import partial

import numpy as np
from checks import Finding
from processes import run_function
from timing import seconds_per_call

LEAST_RATIO = 1.7


def programs(pt):
    """Each program with its argument."""
    rng = np.random.default_rng(0)
    vector, roots = rng.normal(size=500_000), rng.normal(size=(2_000, 24, 24))
    return {
        "elementwise": (lambda x: pt.tanh(pt.sin(x)) * pt.exp(-x * x) + pt.log1p(x * x), vector),
        "sum": (lambda x: (pt.gammaln(1 + x * x) + pt.softplus(x)).sum(), vector),
        "rows": (lambda x: pt.logsumexp(pt.sin(x), axis=1), vector.reshape(-1, 100)),
        "batched Cholesky": (pt.linalg.cholesky, roots @ roots.mT + np.eye(24)),
    }


def work():
    """For each program: the time per call, and a digest of the result's bytes."""
    import tenfold
    import tenfold.tensor as pt

    rows = {}
    for name, (program, argument) in programs(pt).items():
        x = pt.tensor(dtype="float64", shape=argument.shape)
        call = partial(tenfold.function([x], program(x), trust_input=True), argument)
        digest = hashlib.sha256(call().tobytes()).hexdigest()
        rows[name] = [*seconds_per_call(call, batch=0.03), digest]
    return rows


def two_threads(limit):
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cores == 1:
        yield Finding("not measured", "this process may use only one core")
        return
    runs = {"1": [], "2": []}
    for count in [*runs] * 2:
        # BLAS gets one thread, so that any gain is Tenfold's.
        settings = {"TENFOLD_NUM_THREADS": count, "OPENBLAS_NUM_THREADS": "1"}
        with tempfile.TemporaryDirectory() as folder:
            runs[count].append(run_function(work, (), folder, limit, **settings))
    for name in runs["1"][0]:
        one, two = (min(run[name][0] for run in repeats) for repeats in runs.values())
        same = len({run[name][1] for repeats in runs.values() for run in repeats}) == 1
        figures = (
            f"one {one * 1e3:.2f} ms, two {two * 1e3:.2f} ms: {one / two:.2f}x; "
            f"at least {LEAST_RATIO}x; {'same bits' if same else 'BITS DIFFER'}"
        )
        yield Finding(name, figures, same and one / two >= LEAST_RATIO)
