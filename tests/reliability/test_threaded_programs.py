"""Random programs, with kernels shared among threads however little work they hold."""

import functools
import os

import random_programs
from isolation import isolated

from tenfold.lower import chunks, driver, entry, kernel, scope, standalone
from tenfold.native import pool
from tenfold.native.runtime import runtime

PROGRAMS = int(os.environ.get("THREADED_PROGRAMS", 12))
CHUNK_WORK, SHARED_WORK = 10, 30


def share_small_kernels():
    chunks.CHUNK_WORK = CHUNK_WORK
    for module in (driver, entry, kernel, standalone):
        module.SHARED_WORK = SHARED_WORK
    entry.Program = functools.partial(scope.Program, shared_work=SHARED_WORK)


def run_on_threads(seed):
    """The program's report, and whether it gave the pool a job."""
    state = runtime().state
    state[pool.TASK] = 0
    return random_programs.report(seed), bool(state[pool.TASK])


@isolated(seconds=180 + PROGRAMS)
def test_programs_on_threads(tmp_path):
    os.environ["TENFOLD_CACHE_DIR"] = tmp_path  # its key knows nothing of the lowered thresholds
    share_small_kernels()
    reports, shared = zip(*map(run_on_threads, range(70_000, 70_000 + PROGRAMS)))
    assert not any(reports), "\n".join(filter(None, reports))
    assert sum(shared) >= PROGRAMS / 4
