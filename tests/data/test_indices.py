"""Gathers and scatters by an index that is data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plan_counts import op_names

import tenfold
import tenfold.tensor as pt
from tenfold.rewrite.rows.sorting import better_order
from tenfold.tuning import STRETCH

ROWS = 20_000


@pytest.mark.parametrize(("size", "dtype"), [(256, "uint8"), (257, "uint16"), (65_537, "uint32")])
def test_a_long_index_takes_the_fewest_bytes(size, dtype):
    rng, table = np.random.default_rng(size), pt.matrix(shape=(size, 3))
    index = np.r_[-size, size - 1, -1, rng.integers(-size, size, ROWS)]
    values, wanted = rng.normal(size=(size, 3)), np.zeros((size, 3))
    x = pt.vector(shape=index.shape)
    picked = table[index] * x[:, None]
    f = tenfold.function([table, x], [picked, tenfold.grad(picked.sum(), table)])
    weights = rng.normal(size=index.size)
    np.add.at(wanted, index, weights[:, None])
    results = f(values, weights)
    assert_array_equal(results[0], values[index] * weights[:, None])
    assert_allclose(results[1], wanted, atol=1e-12)
    assert {x.dtype for x in f.inspect()[1].graph.inputs if x.dtype[0] in "iu"} == {dtype}


def test_rows_are_ordered_by_stretches_of_both_crossed_indices():
    first, second = np.random.default_rng(2).integers(0, [[9000], [3000]], (2, ROWS))
    order = better_order(first, second, "scattered")
    assert_array_equal(order, np.lexsort((second // STRETCH, first // STRETCH)))


def test_one_number_is_added_by_counts():
    index, a = np.random.default_rng(0).integers(1, 50, ROWS), pt.dscalar()
    unmerged = tenfold.get_mode("FAST_RUN").excluding("merge_rows")
    f = tenfold.function([a], pt.zeros(50)[index].inc(a), mode=unmerged)
    assert_array_equal(f(0.5), np.bincount(index) / 2)
    assert_array_equal(f(np.inf), [0, *[np.inf] * 49])
    assert "scatter" not in op_names(f)


def test_a_mask_crosses_a_gather_only_when_it_hides_a_row():
    rng, b, x = np.random.default_rng(1), pt.vector(shape=(50,)), pt.vector(shape=(ROWS,))
    index = rng.integers(50, size=ROWS)
    cost = pt.switch(x > 0, pt.sqrt(b)[index] * x, 0).sum()
    f = tenfold.function([b, x], tenfold.grad(cost, b))
    point, weights = np.arange(1.0, 51), rng.uniform(1, 2, ROWS)
    wanted = np.bincount(index, weights) / 2 / np.sqrt(point)
    assert_allclose(f(point, weights), wanted, 1e-12)
    point[7], weights[index == 7], wanted[7] = -1, -1, 0
    assert_allclose(f(point, weights), wanted, 1e-12)
    steps = f.inspect()[1].steps
    assert op_names(f).count("scatter") == [step.kind for step in steps].count("branch") == 1
