"""The op tables in the default mode, several rows to a compile."""

import pytest
from op_tables import check_derivatives, check_values, differentiable_rows, groups, in_groups
from op_tables_runner import LENGTHS


def label(rows):
    return f"{rows[0]}..{rows[-1]}" if isinstance(rows, list) else rows


@pytest.mark.parametrize("rows", groups("float64"), ids=label)
def test_float64_at_every_length(rows):
    # The first call compiles for its own lengths, and the later ones for any.
    check_values(rows, "float64", None, [17, *LENGTHS])


# A dtype and a layout each cost a compile, so they share one.
LAYOUTS = {"float32": "strided", "int8": "F", "bool": "C"}


@pytest.mark.parametrize(
    ("dtype", "rows"), [(dtype, rows) for dtype in LAYOUTS for rows in groups(dtype)], ids=label
)
def test_other_dtypes_and_layouts(dtype, rows):
    check_values(rows, dtype, None, [33], [LAYOUTS[dtype]])


@pytest.mark.parametrize("rows", in_groups(differentiable_rows(), 8), ids=label)
def test_first_derivatives(rows):
    check_derivatives(rows, None, order=1, n=9)
