"""Finding which rows of some arrays are alike, bit for bit. Rows lie along each array's first axis.

A sample tells cheaply when too few are. The full search hashes each row and fills a table, with no
sorting, so its time and memory are in proportion to the data.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import isqrt

import numpy as np

from tenfold import tuning

_ODD = 0x9E3779B97F4A7C15
_SAMPLED_ENTRIES = 32  # of one wide row


def seem_to_repeat(*arrays: np.ndarray) -> bool:
    """False if a sample shows that far from half of the rows repeat an earlier one.

    If half do, a sample of 8 sqrt(n) rows is expected to hold about 32 repeats, or more.
    """
    sample = _sample(len(arrays[0]))
    rows = [array[sample].reshape(len(sample), -1) for array in arrays]
    hashes = np.sort(_hashes([x[:, :: 1 + x.shape[1] // _SAMPLED_ENTRIES] for x in rows]))
    return bool(np.count_nonzero(hashes[1:] == hashes[:-1]) >= 8)


@lru_cache(maxsize=4)
def _sample(count: int) -> np.ndarray:
    """Distinct rows, at random since data are often sorted or periodic, and the same each time."""
    draws = np.sort(np.random.PCG64(0).random_raw(8 * isqrt(count)) % np.uint64(count))
    return draws[np.append(True, draws[1:] != draws[:-1])].astype(np.intp)


def labelled(*arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row a number from zero up, which only equal rows share; and how many are used."""
    twins = _twins(_hashes(arrays))
    for array in arrays:
        for block in blocks(array):
            differ = (_words(array[block]) != _words(array[twins[block]])).any(axis=1)
            strays = block.start + np.flatnonzero(differ)  # their hashes were equal by chance
            twins[strays] = strays
    numbers = np.cumsum(twins == np.arange(len(twins))) - 1
    return numbers[twins], np.array(numbers[-1] + 1)


def rounded_up(count: np.ndarray) -> int:
    """The next number of five significant bits, so that like data share their code."""
    step = 1 << max(int(count).bit_length() - 5, 0)
    return -(-int(count) // step) * step


def grouped(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Labels for exactly `count` groups, and one row of each.

    Spare groups each take a row from another. An empty one would multiply an infinity by zero.
    """
    used, members = int(labels.max()) + 1, np.empty(count, np.int64)
    members[labels] = np.arange(len(labels))
    if used < count:
        members[used:] = np.setdiff1d(np.arange(count), members[:used])[: count - used]
        labels = labels.copy()
        labels[members[used:]] = np.arange(used, count)
    return labels, members


def blocks(array: np.ndarray) -> list[slice]:
    """Runs of rows whose temporary copies stay in cache."""
    step = max(tuning.DATA_BLOCK * len(array) // max(array.size, 1), 1)
    return [slice(start, start + step) for start in range(0, len(array), step)]


def _words(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(rows).reshape(len(rows), -1).view(f"u{min(rows.itemsize, 8)}")


def _hashes(arrays: Sequence[np.ndarray]) -> np.ndarray:
    hashes, source = np.zeros(len(arrays[0]), np.uint64), np.random.PCG64(1)
    for array in arrays:
        factors = source.random_raw(_words(array[:1]).shape[1]) | np.uint64(1)
        for block in blocks(array):
            words = _words(array[block]).astype(np.uint64)
            words ^= words >> np.uint64(32)  # round floats differ only in their high bits
            hashes[block] += words @ factors
    return hashes


def _twins(hashes: np.ndarray) -> np.ndarray:
    """For each row, the one that stands for all with its hash.

    Rows race for the slots of a table. Those that lose to another hash race again, for other slots.
    """
    twins, pending, factor = np.empty(len(hashes), np.intp), np.arange(len(hashes)), 1
    keys = hashes
    while len(pending):
        bits, factor = len(pending).bit_length(), factor * _ODD % 2**64
        slots = (keys * np.uint64(factor) >> np.uint64(64 - bits)).view(np.int64)
        table = np.empty(1 << bits, np.intp)
        table[slots] = pending
        twins[pending] = winners = table[slots]
        lost = hashes[winners] != keys
        pending, keys = pending[lost], keys[lost]
    return twins
