"""The totals, means and spread of data within groups of rows, under weights that are not negative.

A mean comes in two parts, whose sum is good to twice the working precision. The spread is the
triangular factor from QR of the deviations from it: their products would square the condition
number. So neither a large mean nor collinear columns cost digits.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tenfold import tuning


def totals(labels: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    if count == 1:
        return np.array([weights.sum()])
    return np.bincount(labels, weights, count)


def shares(labels: np.ndarray, weights: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Each row's part of its group's weight."""
    return weights / _spread_over(labels, np.where(total > 0, total, 1))


def means(
    labels: np.ndarray, share: np.ndarray, array: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean, rounded to the array's dtype, and what that rounding left out."""
    high, low = np.zeros((2, count, array[0].size))
    for k, column in enumerate(_columns(array)):
        rough = totals(labels, share * column, count)
        rest = totals(labels, share * (column - _spread_over(labels, rough)), count)
        rest[~np.isfinite(rest)] = 0
        high[:, k] = (rough + rest).astype(array.dtype)
        low[:, k] = (rough - high[:, k]) + rest
    low[~np.isfinite(low)] = 0
    return high.reshape(count, *array.shape[1:]), low.reshape(count, *array.shape[1:])


def has_no_infinity(array: np.ndarray) -> bool:
    return not np.isinf(array).any()


def spreads(labels: np.ndarray, share: np.ndarray, *operands: np.ndarray) -> list[np.ndarray]:
    """For each array, its columns of R, by direction and group, where R.T @ R is the covariance.

    The operands are each array in turn, followed by the two parts of its means.
    """
    arrays, count = operands[::3], len(operands[1])
    ends = np.cumsum([array[0].size for array in arrays])
    deviations, root = np.empty((ends[-1], len(labels))), np.sqrt(share)
    columns = (zip(*map(_columns, operands[k : k + 3])) for k in range(0, len(operands), 3))
    for deviation, (column, high, low) in zip(deviations, (x for xs in columns for x in xs)):
        np.subtract(column, _spread_over(labels, high), out=deviation)
        deviation -= _spread_over(labels, low)
        deviation *= root
        if not np.isfinite(high).all():  # the mean is NaN, and QR would pass that to other columns
            deviation[~np.isfinite(high)[labels]] = 0
    factors = _factors(deviations, labels, count).transpose(1, 0, 2)
    parts = np.split(factors, ends[:-1], axis=2)
    return [x.reshape(ends[-1], count, *array.shape[1:]) for x, array in zip(parts, arrays)]


def _columns(array: np.ndarray) -> Iterator[np.ndarray]:
    for position in np.ndindex(array.shape[1:]):
        yield np.ascontiguousarray(array[(slice(None), *position)], np.float64)


def _spread_over(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values if len(values) == 1 else values[labels]


def _factors(columns: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Each group's R. Blocks of its rows give way to their factors, until it has only one block."""
    width = len(columns)
    order = np.arange(len(labels)) if count == 1 else sorting(labels)
    sizes = np.bincount(labels, minlength=count)
    while True:
        height = max(min(-(-len(order) // count), tuning.DATA_BLOCK // width), 4 * width)
        heights = -(-sizes // height)  # in blocks, the last of which is filled up with zeros
        padding = heights * height - sizes
        rows = np.full((heights.sum(), height), -1)
        places = np.arange(len(order)) + np.repeat(np.cumsum(padding) - padding, sizes)
        rows.reshape(-1)[places] = order
        factors, step = np.empty((len(rows), width, width)), tuning.DATA_BLOCK // (height * width)
        for start in range(0, len(rows), step + 1):
            some = slice(start, start + step + 1)
            stack = np.where(rows[some] < 0, 0, columns[:, rows[some]])
            factors[some] = np.linalg.qr(stack.transpose(1, 2, 0), mode="r")
        if len(factors) == count:
            return factors
        columns, sizes = factors.reshape(-1, width).T, heights * width
        order = np.arange(columns.shape[1])


def sorting(labels: np.ndarray) -> np.ndarray:
    """The stable order of integers. NumPy sorts those of 16 bits in linear time."""
    is_narrow = int(labels.max()) - int(labels.min()) < 1 << 16
    keys = (labels - labels.min()).astype(np.uint16) if is_narrow else labels
    return np.argsort(keys, kind="stable")
