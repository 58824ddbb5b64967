"""Random programs, with kernels shared among threads however little work they hold."""

import os

import random_programs
from isolation import isolated

from tenfold import tuning
from tenfold.native import pool
from tenfold.native.runtime import runtime

PROGRAMS = int(os.environ.get("THREADED_PROGRAMS", 4))  # that must reach the pool


def run_on_threads(seed):
    """The program's report, and whether it gave the pool a job."""
    state = runtime().state
    state[pool.TASK] = 0
    return random_programs.report(seed), bool(state[pool.TASK])


@isolated(seconds=180 + 5 * PROGRAMS)
def test_programs_on_threads(tmp_path):
    os.environ["TENFOLD_CACHE_DIR"] = tmp_path  # its key knows nothing of the lowered thresholds
    tuning.CHUNK_WORK, tuning.SHARED_WORK = 10, 30
    shared = 0
    for seed in range(70_000, 70_000 + 20 * PROGRAMS):
        report, used_the_pool = run_on_threads(seed)
        assert not report, report
        shared += used_the_pool
        if shared == PROGRAMS:
            break
    assert shared == PROGRAMS
