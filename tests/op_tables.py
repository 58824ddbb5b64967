"""Every public tensor function beside its reference, for any mode to be run over.

    for rows in groups("float64"):
        check_values(rows, "float64", mode)

A new function joins by adding a row to one of the three tables.
"""

import op_tables_arrays
import op_tables_elementwise
import op_tables_shapes
from op_tables_runner import check_batched, check_derivatives, check_values, is_differentiable

__all__ = [
    "ROWS",
    "check_batched",
    "check_derivatives",
    "check_values",
    "differentiable_rows",
    "groups",
    "in_groups",
]

ROWS = op_tables_elementwise.ROWS + op_tables_shapes.ROWS + op_tables_arrays.ROWS


def in_groups(rows, size):
    return [rows[k : k + size] for k in range(0, len(rows), size)]


def groups(dtype, size=8):
    """The rows that take `dtype`, a few at a time, so that one compile serves several."""
    return in_groups([row for row in ROWS if dtype in row.dtypes], size)


def differentiable_rows():
    return [row for row in ROWS if is_differentiable(row)]
