"""Questions about runs of equal keys in a vector of data. Each costs at most one sort."""

from __future__ import annotations

import numpy as np

from tenfold import tuning
from tenfold.data.sparsity import padded, rounded_up


def _starts(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))


def room_for_runs(keys: np.ndarray) -> int:
    """Their number, rounded up, or 0 if they are short."""
    count = 1 + np.count_nonzero(keys[1:] != keys[:-1])
    return rounded_up(count) if count * tuning.SHORTEST_RUN <= len(keys) else 0


def order_of(keys: np.ndarray) -> str:
    """Whether the keys are in long "runs", are "scattered" but would be, or are too "many"."""
    if room_for_runs(keys):
        return "runs"
    return "scattered" if room_for_runs(np.sort(keys)) else "many"


def order_in_runs(keys: np.ndarray) -> np.ndarray:
    return np.argsort(keys, kind="stable")


def runs_of(index: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of the runs, and a column of their values. Those beyond the last are empty."""
    starts = _starts(index)
    return padded(starts, room + 1, len(index)), padded(index[starts], room, 0)[:, None]


def pattern_keys(matrix: np.ndarray) -> np.ndarray:
    """A hash of where each row has its nonzeros. A collision only costs time."""
    bits = np.packbits(matrix != 0, axis=1)
    weights = np.random.default_rng(0).integers(2**62, size=bits.shape[1])
    return bits @ weights  # type: ignore[no-any-return]
