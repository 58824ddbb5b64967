"""Time a call, and compare what two calls return."""

import statistics
import time

import numpy as np


def seconds_per_call(*calls, batch=0.05, rounds=9):
    """Each call's median over `rounds` batches of about `batch` seconds.

    The calls take turns, so that a slow spell of the machine falls on all of them.
    """

    def timed(call, repeats):
        began = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - began) / repeats

    counts = [max(1, round(batch / timed(call, 5))) for call in calls]
    turns = [list(map(timed, calls, counts)) for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*turns)]


def agree(ours, theirs):
    """Whether two lists of arrays are equal but for rounding."""

    def close(a, b):
        tolerance = 1e-3 if b.dtype == "float32" else 1e-8
        scale = np.abs(b).max(initial=0)
        return a.shape == b.shape and np.allclose(a, b, rtol=tolerance, atol=tolerance * scale)

    return len(ours) == len(theirs) and all(map(close, ours, theirs))
