"""The op tables in the default mode, several rows to a compile."""

import pytest
from op_tables import check_derivatives, check_values, differentiable_rows, groups, in_groups
from op_tables_runner import LENGTHS


def label(rows):
    return f"{rows[0]}..{rows[-1]}" if isinstance(rows, list) else rows


@pytest.mark.parametrize("rows", groups("float64"), ids=label)
def test_float64_at_every_length_and_layout(rows):
    # The first call compiles for its own lengths, and the later ones for any.
    check_values(rows, "float64", None, [17, *LENGTHS, 9, 33], ["C"] * 13 + ["F", "strided"])


@pytest.mark.parametrize(
    ("dtype", "rows"),
    [(dtype, rows) for dtype in ("float32", "int64", "int8", "bool") for rows in groups(dtype)],
    ids=label,
)
def test_other_dtypes(dtype, rows):
    check_values(rows, dtype, None, [33])


@pytest.mark.parametrize("rows", in_groups(differentiable_rows(), 8), ids=label)
def test_first_derivatives(rows):
    check_derivatives(rows, None, order=1, n=9)
