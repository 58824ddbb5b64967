"""Run a measurement in a process of its own, with every contender's cache in a given folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ONE_THREAD = {
    "TENFOLD_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}


class Failure(Exception):
    """A process gave no answer. The message is one line that says why."""


def run_source(source, folder, limit, **settings):
    """Run Python source under extra environment variables. Its last printed line is JSON."""
    environment = os.environ | {
        "TENFOLD_CACHE_DIR": f"{folder}/tenfold",
        "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor",
        "NUMBA_CACHE_DIR": f"{folder}/numba",
        "JAX_COMPILATION_CACHE_DIR": f"{folder}/jax",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        **settings,
    }
    # An installed package has its bytecode cached, and OpenBLAS picks its own best kernels.
    for slowing in ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        environment.pop(slowing, None)
    try:
        run = subprocess.run(
            [sys.executable, "-c", source],
            env=environment,
            capture_output=True,
            text=True,
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"no answer in {limit} s") from None
    if run.returncode:
        said = run.stderr.strip().splitlines() or [f"exit status {run.returncode}"]
        raise Failure(said[-1][:100])
    return json.loads(run.stdout.splitlines()[-1])


def run_function(function, arguments, folder, limit, **settings):
    """Call a function of one of these modules on plain values, and return its JSON-like result."""
    source = (
        f"import json, sys; sys.path.insert(0, {str(HERE)!r})\n"
        f"from {function.__module__} import {function.__name__} as work\n"
        f"print(json.dumps(work(*{arguments!r})))"
    )
    return run_source(source, folder, limit, **settings)
