"""Questions about where a constant matrix has its zeros, and the layouts that follow from them.

A sparse matrix is described by `values, outer, inner, form`, as it is stored: `outer` indexes its
rows, and `form` holds whether that index is compressed, and the shape. So a product and its
gradient, which reads the transpose, can share one layout. All cost about one sort of the values.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.ops.sparse import as_scipy

LANES = tuning.SLICE_ROWS


def rounded_up(count: Any) -> int:
    """To one of 16 sizes in each octave, so that like data share code."""
    step = 1 << max(int(count).bit_length() - 5, 0)
    return max(-(-int(count) // step) * step, 1)


def index_dtype(largest: int) -> str:
    return "uint16" if largest < 2**16 else "int32" if largest < 2**31 else "int64"


def padded(array: np.ndarray, length: int, value: Any) -> np.ndarray:
    return np.concatenate([array, np.full(length - len(array), value, array.dtype)])


# --- Dense matrices


def _sampled_rows(matrix: np.ndarray) -> np.ndarray:
    count = max(tuning.SPARSITY_SAMPLE // matrix.shape[1], 8)
    return matrix[:: max(len(matrix) // count, 1) | 1]  # odd, for designs that alternate


def hot_entries(matrix: np.ndarray) -> str:
    """ "ones" or "weights" if no row has two nonzeros, and otherwise "several"."""
    if np.count_nonzero(_sampled_rows(matrix), axis=1).max() > 1:
        return "several"
    counts = (matrix != 0).sum(1)
    if counts.max() > 1:
        return "several"
    return "ones" if np.count_nonzero(matrix == 1) == len(matrix) else "weights"


def hot_columns(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and the value of each row's one nonzero."""
    columns = (matrix != 0).argmax(1)
    return columns, matrix[np.arange(len(matrix)), columns]


def _are_full(matrix: np.ndarray) -> np.ndarray:
    """Which columns have so many nonzeros that a dense product serves them better."""
    return np.count_nonzero(matrix, axis=0) * tuning.FULL_COLUMN > len(matrix)  # type: ignore[no-any-return]


def _sparse_part(matrix: np.ndarray, slack: int) -> tuple[int, int] | None:
    """The number of full columns and of the others' nonzeros, if parting them halves the cost."""
    full = _are_full(matrix)
    count, n_full = np.count_nonzero(matrix) - np.count_nonzero(matrix[:, full]), int(full.sum())
    cost = (count + len(matrix)) * tuning.SPARSE_GAIN + 2 * n_full * len(matrix)
    return (n_full, int(count)) if cost <= slack * matrix.size else None


def room_for_nonzeros(matrix: np.ndarray) -> tuple[int, ...]:
    """The full columns, and the other nonzeros rounded up. Empty unless a sparse product pays."""
    found = _sparse_part(_sampled_rows(matrix), 2) and _sparse_part(matrix != 0, 1)
    return (found[0], rounded_up(found[1])) if found else ()


def nonzeros(matrix: np.ndarray, room: int) -> tuple[np.ndarray, ...]:
    """The full columns, and the rest as values, compressed rows and columns, padded to `room`."""
    mask = matrix != 0
    full = np.flatnonzero(_are_full(mask))
    mask[:, full] = False
    rows, columns = np.divmod(np.flatnonzero(mask), matrix.shape[1])
    indptr = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return full, padded(matrix[rows, columns], room, 0), indptr, padded(columns, room, 0)


def zeros_finding(indptr: np.ndarray, sizes: np.ndarray) -> str:
    n_columns, n_full = sizes.tolist()
    beside = f" beside {n_full:,} full columns" if n_full else ""
    return f"a matrix of {len(indptr) - 1:,} by {n_columns:,} has {indptr[-1]:,} nonzeros{beside}"


# --- Sparse matrices


def _csr(stored: tuple[Any, ...], transposed: bool) -> Any:
    """With sorted indices, and neither repeats nor zeros."""
    *arrays, (compressed, n_rows, n_columns) = stored
    matrix = as_scipy("csr" if compressed else "coo", *arrays, (int(n_rows), int(n_columns)))  # type: ignore[call-arg]
    matrix = (matrix.T if transposed else matrix).tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _rows_of(matrix: Any) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def best_layout(*stored: Any) -> tuple[Any, ...]:
    """The name of a layout, and its static sizes. "none" if the indices are at fault."""
    try:
        matrix = _csr(stored, False)
    except (IndexError, ValueError):  # the product stays, and raises if it runs
        return ("none",)
    if not matrix.nnz:
        return ("empty",)
    offsets = matrix.indices - _rows_of(matrix)
    if len(np.unique(offsets[: 64 * tuning.MOST_DIAGONALS])) <= tuning.MOST_DIAGONALS:
        offsets = np.unique(offsets)
        if len(offsets) <= min(tuning.MOST_DIAGONALS, 3 * matrix.nnz / max(matrix.shape)):
            return "diagonals", *offsets.tolist()
    sides = matrix, matrix.T.tocsr()
    for transposed, side in enumerate(sides):
        if runs := _run_sizes(side):
            return "runs", bool(transposed), *runs
    for transposed, side in enumerate(sides):
        if sizes := _grouped_sizes(side):
            return "grouped", bool(transposed), *sizes
    counts = [_pieces(side)[2][::LANES] for side in sides]
    sliced = [(rounded_up(len(widths)), rounded_up(widths.sum())) for widths in counts]
    return "sliced", bool((matrix.data == 1).all()), *sliced


def diagonals(*arguments: Any) -> np.ndarray:
    """Of `*stored, transposed, offsets`: a row for each diagonal, with a place for each row."""
    *stored, transposed, offsets = arguments
    matrix = _csr(tuple(stored), transposed)
    rows, table = _rows_of(matrix), np.zeros((len(offsets), matrix.shape[0]), matrix.dtype)
    table[np.searchsorted(offsets, matrix.indices - rows), rows] = matrix.data
    return table


def _pieces(matrix: Any) -> tuple[np.ndarray, ...]:
    """The row, start and length of each piece of a row, longest first. Long rows are cut."""
    longest, counts = tuning.LONGEST_SLICE, np.diff(matrix.indptr)
    cuts = -(-counts // longest)
    rows = np.repeat(np.arange(len(counts)), cuts)
    skipped = (np.arange(len(rows)) - (np.cumsum(cuts) - cuts)[rows]) * longest
    lengths = np.minimum(counts[rows] - skipped, longest)
    order = np.argsort((longest - lengths).astype("uint16"), kind="stable")
    return rows[order], (matrix.indptr[rows] + skipped)[order], lengths[order]


def sliced(*arguments: Any) -> tuple[np.ndarray, ...]:
    """Of `*stored, transposed, n_slices, n_terms, paired`: the operands of a `SlicedProduct`."""
    *stored, transposed, n_slices, n_terms, paired = arguments
    matrix = _csr(tuple(stored), transposed)
    rows, starts, lengths = _pieces(matrix)
    bounds = np.cumsum([0, *padded(lengths[::LANES], n_slices, 0)])
    piece = np.repeat(np.arange(len(rows)), lengths)
    turn = np.arange(len(piece)) - (np.cumsum(lengths) - lengths)[piece]
    place, source = (bounds[piece // LANES] + turn, piece % LANES), starts[piece] + turn
    columns = np.full((n_terms, LANES), matrix.shape[1])
    values = np.zeros((n_terms, LANES), matrix.dtype)
    columns[place], values[place] = matrix.indices[source], matrix.data[source]
    if paired:
        columns = columns[:, ::2] | columns[:, 1::2] << 16
    rows = padded(rows, n_slices * LANES, matrix.shape[0]).reshape(-1, LANES)
    return bounds, rows, columns, values


def _short_rows(matrix: Any) -> int:
    """The length of the longest row, or 0 unless all rows could be padded to that."""
    count = int(np.diff(matrix.indptr).max())
    suits = count <= tuning.MOST_GROUP_COLUMNS and count * matrix.shape[0] <= 3 * matrix.nnz
    return count if suits else 0


def _table(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's columns and values, padded with a column beyond the last."""
    rows = _rows_of(matrix)
    place = rows, np.arange(matrix.nnz) - matrix.indptr[rows]
    columns = np.full((matrix.shape[0], place[1].max() + 1), matrix.shape[1], matrix.indices.dtype)
    values = np.zeros(columns.shape, matrix.dtype)
    columns[place], values[place] = matrix.indices, matrix.data
    return columns, values


def _run_starts(columns: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], (columns[1:] != columns[:-1]).any(1)]))


def _run_sizes(matrix: Any) -> tuple[int, int] | None:
    """The runs and columns of a `RunProduct`, if its runs would be long."""
    if not (count := _short_rows(matrix)):
        return None
    n_runs = len(_run_starts(_table(matrix)[0]))
    return (rounded_up(n_runs), count) if n_runs * tuning.SHORTEST_RUN <= matrix.shape[0] else None


def in_runs(*arguments: Any) -> tuple[np.ndarray, ...]:
    """Of `*stored, transposed, n_runs`: the operands of a `RunProduct`."""
    *stored, transposed, n_runs = arguments
    columns, values = _table(_csr(tuple(stored), transposed))
    starts = _run_starts(columns)
    bounds = padded(starts, n_runs + 1, len(columns))
    return bounds, columns[padded(starts, n_runs, 0)], np.ascontiguousarray(values.T)


def _groups(matrix: Any) -> tuple[np.ndarray, ...]:
    """The `_table`, and then the rows by groups, and each group's size."""
    columns, values = _table(matrix)
    order = np.lexsort(columns.T)
    return columns, values, order, np.diff(_run_starts(columns[order]), append=len(order))


def _grouped_sizes(matrix: Any) -> tuple[int, int, int] | None:
    """The groups, slices and columns of a `GroupedProduct`, if that would be the quickest."""
    if not (count := _short_rows(matrix)):
        return None
    # Equal rows have equal sums, so these bound the number of groups at little cost.
    weights = np.sqrt(np.arange(2.0, matrix.shape[1] + 2))
    sums = np.bincount(_rows_of(matrix), weights[matrix.indices], matrix.shape[0])
    if len(np.unique(sums)) * LANES > matrix.shape[0]:
        return None
    sizes = _groups(matrix)[3]
    n_slices = int((-(-sizes // LANES)).sum())
    # In cycles, roughly: a lane, a vector and a sum across lanes, against a term and a row.
    cost = n_slices * (LANES + 2 * count) + len(sizes) * 4 * (count + 4)
    is_quicker = cost < matrix.nnz + matrix.shape[0]
    return (rounded_up(len(sizes)), rounded_up(n_slices), count) if is_quicker else None


def grouped(*arguments: Any) -> tuple[np.ndarray, ...]:
    """Of `*stored, transposed, n_groups, n_slices`: the operands of a `GroupedProduct`."""
    *stored, transposed, n_groups, n_slices = arguments
    matrix = _csr(tuple(stored), transposed)
    columns, values, order, sizes = _groups(matrix)
    bounds = np.cumsum([0, *padded(-(-sizes // LANES), n_groups, 0)])
    firsts, group = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    rows = np.full(n_slices * LANES, matrix.shape[0])
    rows[bounds[group] * LANES + np.arange(len(order)) - firsts[group]] = order
    shared = np.full((n_groups, columns.shape[1]), matrix.shape[1])
    shared[: len(sizes)] = columns[order[firsts]]
    rows = rows.reshape(-1, LANES)
    tiles = np.concatenate([values, np.zeros_like(values[:1])])[rows].swapaxes(1, 2)
    return bounds, rows, shared, np.ascontiguousarray(tiles)
