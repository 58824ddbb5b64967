"""Products of rows that constant indices pick from two matrices, as a factorization has them.

A kernel would take one element of each of several rows at a time, and so load and store lane by
lane. The routines of sparse matrices take a whole row in a vector.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.data import ask, derive
from tenfold.data.sparsity import index_dtype
from tenfold.graph.nodes import Variable, literal
from tenfold.ops.arithmetic import Mul
from tenfold.ops.elementwise import cast
from tenfold.ops.gather import Gather, Position, Scatter
from tenfold.ops.reduce import Sum
from tenfold.ops.sparse import sampled_product, sparse_product
from tenfold.ops.views import transpose
from tenfold.rewrite.data_rules import data_rule
from tenfold.rewrite.patterns import is_real
from tenfold.rewrite.registry import Clients


def _picks_rows(x: Variable) -> bool:
    if type(x.op) is not Gather or len(x.args) != 2 or x.fixed or not is_real(x):
        return False
    shape: Any = x.type.shape
    if not _is_index(x._1) or x.ndim != 2 or None in x._0.type.shape:
        return False
    return bool(
        shape[1] >= tuning.NARROWEST_FACTOR and shape[0] * shape[1] >= tuning.SMALLEST_SPARSE
    )


def _is_index(x: Variable) -> bool:
    return x.fixed and x.ndim == 1 and (x.type.shape[0] or 0) > 1


def _narrow(index: Variable, length: Any) -> Variable:
    return cast(Position()(index, literal(length, "int64")), index_dtype(length))


@data_rule(Sum)
def sampled_rows(value: Variable, clients: Clients) -> Variable | None:
    """sum(a[i] * b[j], 1) is some entries of a @ b.T."""
    x = value._0
    if value.op.axes != (1,) or type(x.op) is not Mul or not all(map(_picks_rows, x.args)):
        return None
    (a, i), (b, j) = (factor.args for factor in x.args)
    return sampled_product(_narrow(i, a.lengths[0]), _narrow(j, b.lengths[0]), a, b)


def is_sorted(index: np.ndarray) -> bool:
    return bool((index[:-1] <= index[1:]).all())


def run_starts(index: np.ndarray, length: int) -> np.ndarray:
    return np.searchsorted(index, np.arange(length + 1))


@data_rule(Scatter)
def scatter_of_scaled_rows(value: Variable, clients: Clients) -> Variable | None:
    """Adding g[:, None] * b[j] at the rows i is a product of b with a sparse matrix."""
    base, terms, *indices = value.args
    if not value.op.add or type(terms.op) is not Mul or len(indices) != 1 or value.ndim != 2:
        return None
    picked, scale = sorted(terms.args, key=_picks_rows, reverse=True)
    n_rows, width = value.type.shape
    if not _picks_rows(picked) or not _is_index(indices[0]) or n_rows is None:
        return None
    if picked.type.shape[1] != width or scale.type.shape != (picked.type.shape[0], 1):
        return None
    (b, j), rows, format = picked.args, _narrow(indices[0], n_rows), "coo"
    if ask(is_sorted, rows):  # then each row's sum stays in registers
        (rows,), format = derive(run_starts, [rows], [("int64", (n_rows + 1,))], n_rows), "csr"
    shape, columns = (n_rows, b.lengths[0]), _narrow(j, b.lengths[0])
    return base + sparse_product(format, transpose(scale, [0]), rows, columns, b, shape)
