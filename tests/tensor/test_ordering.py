"""Sorting, searching, distinct values and interpolation in native code, beside NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.ops.sorting import Searchsorted, Unique

rng = np.random.default_rng(0)
DTYPES = ["float64", "float32", "int64", "uint64", "int8", "bool"]


def samples(dtype, n):
    """Arrays with distinct values, with ties, with near ties, and with the dtype's extremes."""
    few = rng.integers(0, 5, n)
    yield few.astype(dtype)
    if dtype[0] == "f":
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -1.0]
        yield rng.normal(size=n).astype(dtype)
        yield rng.choice(special, n).astype(dtype)
        yield ((few - 2.5) * (1 + rng.integers(0, 3 * n + 1, n) * 2.0**-52)).astype(dtype)
        yield np.arange(n, dtype=dtype)
        yield np.where(few > 1, rng.standard_cauchy(n), rng.choice(special, n)).astype(dtype)
        yield rng.uniform(-1, 1, n).astype(dtype) * np.finfo(dtype).max
        yield (1 + rng.integers(0, n + 1, n) * 2.0**-52).astype(dtype)
    elif dtype != "bool":
        info = np.iinfo(dtype)
        yield rng.integers(info.min, info.max, n, dtype, endpoint=True)
        yield rng.choice(np.array([info.min, info.min + 1, info.max - 1, info.max], dtype), n)
        yield few.astype(dtype) + np.array(info.min, dtype)
        yield np.array(info.max, dtype) - few.astype(dtype)


def compiled(inputs, outputs, *first):
    f = tenfold.function(inputs, outputs)
    f(*first)
    assert not tenfold.explain(f).python_ops
    return f


def open_ended(inputs, outputs):
    """A function whose every length is symbolic from the first call on: a mask hides them."""
    hidden = {x: x[pt.arange(x.shape[0]) < x.shape[0] + 0 * pt.isnan(x).sum()] for x in inputs}
    return tenfold.function(inputs, tenfold.graph_replace(outputs, hidden))


def op_names(f):
    return [node.op.name for node in f.inspect()[0].nodes]


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorting_and_searching(dtype):
    x, y, table = (pt.vector(name, dtype=dtype) for name in ("x", "y", "table"))
    places = [pt.searchsorted(table, x, side) for side in ("left", "right")]
    f = open_ended([x, y, table], [pt.argsort(x), pt.sort(y), *places])
    for n in (300, 0, 1, 2, 7, 64, 65, 3000):
        for value, other in zip(samples(dtype, n), samples(dtype, n // 3)):
            for wanted in (value, np.sort(value), np.sort(value)[::-1]):
                knots = np.sort(other)
                expected = [np.argsort(wanted, kind="stable"), np.sort(wanted)]
                expected += [np.searchsorted(knots, wanted, side) for side in ("left", "right")]
                for found, result in zip(f(wanted, wanted, knots), expected):
                    assert_array_equal(found, result, strict=True)
    assert not tenfold.explain(f).python_ops
    assert {"sort", "argsort", "search_each"} <= set(op_names(f))


@pytest.mark.parametrize(("dtype", "width"), [("float64", 5), ("bool", 5), ("int32", 20)])
def test_batches_along_any_axis(dtype, width):
    x, y = (pt.tensor(dtype=dtype, shape=(width, 70)) for _ in "xy")
    ranks = pt.argsort(pt.argsort(x, 0), 0)
    places = [Searchsorted(side)(pt.sort(y.T), x) for side in ("left", "right")]
    f = tenfold.function([x, y], [pt.argsort(x, 0), ranks, pt.sort(y, 0), *places])
    for value in samples(dtype, 70 * width):
        value = value.reshape(width, 70)
        order, ordered = np.argsort(value, 0, "stable"), np.sort(value, 0)
        expected = [order, np.argsort(order, 0), ordered]
        for side in ("left", "right"):
            columns = [np.searchsorted(*pair, side) for pair in zip(ordered.T, value.T)]
            expected.append(np.transpose(columns))
        for found, result in zip(f(value, value), expected):
            assert_array_equal(found, result, strict=True)
    assert op_names(f).count("argsort") == op_names(f).count("sort") == 1
    steps = {type(step).__name__ for step in f.inspect()[1].steps}
    assert ("RoutineStep" in steps) == (width > 8)
    assert "PythonStep" not in steps


def test_a_sort_and_its_gradient_share_one_order():
    x, weights, value = pt.dvector("x"), rng.normal(size=40), rng.integers(9, size=40) * 1.0
    cost = pt.sort(x) @ weights
    f = compiled([x], [cost, tenfold.grad(cost, x)], value)
    total, slope = f(value)
    assert_allclose(total, np.sort(value) @ weights)
    assert_array_equal(slope[np.argsort(value, kind="stable")], weights)
    assert [name for name in op_names(f) if "sort" in name or name == "position"] == ["argsort"]


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_distinct_values_and_rows(dtype):
    x, y, rows = pt.vector(dtype=dtype), pt.vector(dtype=dtype), pt.matrix(dtype=dtype)
    outputs = [*pt.unique(x, True, True, True), *Unique()(x), pt.unique(y)]
    f = open_ended([x, y, rows], [*outputs, *pt.unique(rows, True, True, True, axis=0)])
    for n in (90, 0, 3):
        for value in samples(dtype, n):
            table = np.where(value == value, value, 0).reshape(-1, 3)
            found = np.unique(value, True, True, True)
            expected = [*found, *found[1:], found[0], *np.unique(table, True, True, True, axis=0)]
            for got, result in zip(f(value, value, table), expected, strict=True):
                assert_array_equal(got.ravel(), result.ravel(), strict=True)
    assert not tenfold.explain(f).python_ops
    assert op_names(f).count("sort") == 1


def test_distinct_values_of_data_are_found_once():
    x, labels = pt.tensor(shape=(50,)), rng.integers(9, size=50) * 7
    _, groups = pt.unique(pt.constant(labels), return_inverse=True)
    value = rng.normal(size=50)
    f = compiled([x], pt.bincount(groups, x), value)
    assert_allclose(f(value), np.bincount(np.unique(labels, return_inverse=True)[1], value))
    assert {type(step).__name__ for step in f.inspect()[1].steps} == {"KernelStep"}


def test_interpolation_at_ties_infinities_and_nan():
    at, xp, fp = pt.dvector("at"), pt.dvector("xp"), pt.dvector("fp")
    f = open_ended([at, xp, fp], [pt.interp(at, xp, fp)])
    points = np.r_[np.arange(-4, 48) / 4, rng.uniform(-1, 12, 50), np.inf, -np.inf, np.nan]
    knots = np.array([0.0, 0, 1, 2, 2, 3, 5, 6, 7, 8, 9, 10, 10])
    odd = np.array([1, 2, -np.inf, 3, 4, np.inf, np.inf, -np.inf, 0, np.nan, 1, 2, 3])
    for x, y in [(knots, rng.normal(size=13)), (knots, odd), (knots[1:3], odd[1:3])]:
        assert_allclose(f(points, x, y)[0], np.interp(points, x, y), 1e-13, 1e-15)
    assert_array_equal(f(points[:-1], [1.0], [3.0])[0], 3)
    assert not tenfold.explain(f).python_ops


@pytest.mark.parametrize("dtype", ["int64", "uint8"])
def test_counts_at_loaded_and_computed_positions(dtype):
    i, x = pt.vector(dtype=dtype), pt.dvector()
    bins, signed = pt.cast(x * 10, "int64"), pt.zeros(90, "int32")[-pt.cast(i, "int64")].inc(2)
    f = tenfold.function([i, x], [pt.bincount(i), pt.bincount(bins), signed])
    for n in (1003, 3):
        labels, values = rng.integers(90, size=n), rng.random(n)
        counts, histogram, doubled = f(labels.astype(dtype), values)
        assert_array_equal(counts, np.bincount(labels))
        assert_array_equal(histogram, np.bincount((values * 10).astype(int)))
        assert_array_equal(doubled, 2 * np.bincount(-labels % 90, minlength=90))
