"""Random programs, with kernels shared among threads however little work they hold."""

import os

import random_programs
from isolation import isolated

from tenfold import tuning
from tenfold.native import pool
from tenfold.native.runtime import runtime

PROGRAMS = int(os.environ.get("THREADED_PROGRAMS", 12))


def run_on_threads(seed):
    """The program's report, and whether it gave the pool a job."""
    state = runtime().state
    state[pool.TASK] = 0
    return random_programs.report(seed), bool(state[pool.TASK])


@isolated(seconds=180 + PROGRAMS)
def test_programs_on_threads(tmp_path):
    os.environ["TENFOLD_CACHE_DIR"] = tmp_path  # its key knows nothing of the lowered thresholds
    tuning.CHUNK_WORK, tuning.SHARED_WORK = 10, 30
    reports, shared = zip(*map(run_on_threads, range(70_000, 70_000 + PROGRAMS)))
    assert not any(reports), "\n".join(filter(None, reports))
    assert sum(shared) >= PROGRAMS / 4
