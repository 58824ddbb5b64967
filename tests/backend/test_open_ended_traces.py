"""A loop stays native when only its turns can tell how long the rows of a result are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.scan import until

rows, start = pt.dmatrix("rows"), pt.dvector("start")
DATA = np.array([[1.0, -2, 3], [-4, 5, 6], [7, 8, -9], [-1, 2, 3]])


def positives(array):
    return np.array([row[row > 0] for row in array])


@pytest.mark.parametrize("backwards", [False, True])
def test_rows_that_a_mask_selects(backwards):
    totals, kept = tenfold.scan(
        lambda row, total: (total + row, pt.exp(row[row > 0])),
        rows,
        [start, None],
        go_backwards=backwards,
        return_updates=False,
    )
    f = tenfold.function([rows, start], [totals, kept, kept.sum(0)])
    for data in (DATA, DATA[:1], abs(DATA), -abs(DATA)):
        ordered = data[::-1] if backwards else data
        wanted = np.exp(positives(ordered))
        for found, value in zip(
            f(data, np.ones(3)), [1 + ordered.cumsum(0), wanted, wanted.sum(0)]
        ):
            assert_allclose(found, value, strict=True)
    assert f(DATA[:0], np.ones(3))[1].shape == (0, 0)
    assert tenfold.explain(f).python_ops == []


def test_a_loop_that_stops_early_inside_another():
    def inner(scale):
        step = lambda row: (scale * row[row > 0], until(row[0] > 5))
        return tenfold.scan(step, rows, return_updates=False)

    f = tenfold.function([rows, start], tenfold.scan(inner, start, return_updates=False))
    scales = np.array([1.0, 10, 100])
    assert_allclose(f(DATA, scales), scales[:, None, None] * positives(DATA[:3]), strict=True)


def test_rows_of_different_lengths_are_an_error_that_leaves_the_function_usable():
    f = tenfold.function([rows], tenfold.scan(lambda r: r[r > 0], rows, return_updates=False))
    with pytest.raises(ValueError, match=r"one shape at every step.* 2 becomes 3.*open_ended"):
        f(np.vstack([DATA, [1, 1, 1]]))
    assert_allclose(f(DATA), positives(DATA))
