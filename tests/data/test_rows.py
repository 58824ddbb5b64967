"""What the rules on rows find, that the rows then leave the call, and that results are NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import gammaln, log_ndtr

import tenfold
import tenfold.tensor as pt
from tenfold import tuning
from tenfold.data import grouping

N = 2000
numbers = np.random.default_rng(0)
GROUP, OTHER = numbers.integers(6, size=N), numbers.integers(4, size=N)
X, Y = numbers.normal(size=(N, 3)), numbers.normal(size=N)
POSITIVE, COUNTS = numbers.uniform(0.5, 2, N), numbers.integers(5, size=N)
SEEN = numbers.random(N) < 0.9
POINT = np.linspace(0.2, 1, 6)


def compiled(cost, point=POINT):
    """The function of a cost and its gradient, checked against the interpreter of the graph."""
    a = pt.tensor("a", shape=point.shape, dtype=point.dtype)
    outputs = [total := cost(a), tenfold.grad(total, a)]
    f = tenfold.function([a], outputs)
    tolerance = 1e-11 if point.dtype == "float64" else 1e-4
    for result, expected in zip(f(point), tenfold.function([a], outputs, "FAST_COMPILE")(point)):
        assert result.dtype == expected.dtype
        assert_allclose(result, expected, tolerance, tolerance * abs(expected).max())
    return f


def longest_axis(f):
    """Of all that a call computes."""
    nodes = f.inspect()[1].graph.nodes
    return max(n for node in nodes for x in node.outputs for n in (1, *x.type.shape))


def poisson(rate):
    guard = pt.eq(rate, 0) & (COUNTS == 0)
    return pt.switch(guard, 0, COUNTS * pt.log(rate) - rate).sum()


GONE = {
    "distinct rows": (
        lambda a: pt.log1p((a[GROUP] - COUNTS) ** 2).sum(),
        "2,000 rows are 30 distinct ones",
    ),
    "one entry of each row": (
        lambda a: pt.special.log_softmax(a[GROUP, None] * a[:4], axis=1)[np.arange(N), OTHER].sum(),
        "2,000 rows are 24 distinct ones",
    ),
    "linear in the data": (
        lambda a: (a[0] * np.log(POSITIVE) - POSITIVE * pt.exp(a[GROUP])).sum(),
        "2,000 rows are summed beforehand, in 6 groups",
    ),
    "a choice by data": (
        lambda a: pt.switch(SEEN, pt.sin(a[GROUP]), pt.cos(a[GROUP])).sum(),
        "2,000 rows are summed beforehand, in 6 groups",
    ),
    "an exposure": (lambda a: poisson(POSITIVE * pt.exp(a[GROUP])), "12"),
    "an offset": (lambda a: poisson(pt.exp(Y + a[GROUP])), "12"),
    "squares": (
        lambda a: (((Y - X @ a[:3] - a[3]) / a[4]) ** 2).sum(),
        "products over 2,000 rows come from a triangular factor of order 4",
    ),
    "squares by group": (
        lambda a: (((Y - a[GROUP] * X[:, 0]) / pt.exp(a)[GROUP]) ** 2).sum(),
        "products over 2,000 rows come from 6 triangular factors of order 2",
    ),
    "weighted squares": (
        lambda a: (COUNTS * ((Y - X @ a[:3]) / (a[4] * POSITIVE)) ** 2).sum(),
        "a triangular factor of order 4",
    ),
    "weighted precisions": (
        lambda a: (
            pt.log(scale := pt.sign(a[0] * POSITIVE) / pt.sqrt(a[0] * POSITIVE))
            + ((Y - a[GROUP]) / scale) ** 2
        ).sum(),
        "6 triangular factors of order 1",
    ),
    "whitened vectors": (
        lambda a: (pt.linalg.solve_triangular(np.eye(3) + a[:3], (X - a[3:]).T) ** 2).sum(),
        "a triangular factor of order 3",
    ),
    "rows that an index picks": (
        lambda a: ((Y[SEEN] - (a[GROUP] + a[0] * X[:, 0])[SEEN]) ** 2).sum(),
        "of 2,000 rows, those that an index names are computed apart",
    ),
    "entries that are filled in": (
        lambda a: ((Y - a[5] * pt.as_tensor(X[:, 0])[[5, 9, 77]].set(a[:3])) ** 2).sum(),
        "products over 1,997 rows",
    ),
}


@pytest.mark.parametrize("case", GONE)
def test_the_rows_leave_the_call(case):
    cost, finding = GONE[case]
    f = compiled(cost)
    assert any(finding in line for line in tenfold.explain(f).findings)
    assert longest_axis(f) <= N // 8


def test_crossed_indices_with_too_many_cells_come_from_one_factor():
    i, j = numbers.integers(12, size=(2, N))

    def cost(a):
        return ((Y - a[i] - a[12:][j] * X[:, 0] - a[GROUP] - a[3:][OTHER]) ** 2).sum()

    def crossed(a):
        return ((Y - a[:12][i] - a[12:][j] * X[:, 0] - a[:6][GROUP] - a[:4][OTHER]) ** 2).sum()

    f = compiled(crossed, np.linspace(0, 1, 24))
    assert "a triangular factor of order 35" in tenfold.explain(f).findings[0]
    assert longest_axis(f) == 35
    assert not tenfold.explain(compiled(cost, np.linspace(0, 1, 24))).findings  # too many levels


def test_float32_stays_float32():
    x, y = X.astype("float32"), Y.astype("float32")
    f = compiled(lambda a: ((y - x @ a[:3] - a[GROUP]) ** 2).sum(), POINT.astype("float32"))
    assert longest_axis(f) <= 6


def test_a_costly_term_of_one_column_is_summed_apart():
    f = compiled(lambda a: (pt.gammaln(COUNTS + a[0]) - pt.softplus(a[1] * Y)).sum())
    assert tenfold.explain(f).findings == ["2,000 rows are 5 distinct ones"]
    special = [node for node in f.inspect()[0].nodes if "gamma" in node.op.name]
    assert special and all(node.out.type.shape == (5,) for node in special)


def test_censored_rows_are_summed_apart_and_the_rest_through_a_factor():
    def cost(a):
        z = (Y - X @ a[:3]) / a[3]
        return pt.switch(SEEN, -(z**2) / 2, pt.log(pt.erfc(-z / 2**0.5) / 2)).sum()

    f, z = compiled(cost), (Y - X @ POINT[:3]) / POINT[3]
    assert_allclose(f(POINT)[0], np.where(SEEN, -(z**2) / 2, log_ndtr(z)).sum())
    assert longest_axis(f) == np.count_nonzero(~SEEN)


def test_pointwise_results_keep_their_rows_and_order():
    a = pt.tensor("a", shape=(6,))
    each = pt.gammaln(COUNTS + a[GROUP])
    f = tenfold.function([a], [each, each.sum(), each.max(), (each > 1).sum(), (each > 0).all()])
    expected = gammaln(COUNTS + POINT[GROUP])
    wanted = expected, expected.sum(), expected.max(), (expected > 1).sum(), (expected > 0).all()
    for result, value in zip(f(POINT), wanted):
        assert_allclose(result, value, 1e-12, 1e-15)
    assert "a function of 2,000 rows is looked up in a table of 30" in tenfold.explain(f).findings


def test_a_sum_of_whole_numbers_stays_exact_for_a_reader_that_can_tell():
    a, whole = pt.dscalar("a"), numbers.integers(10**6, size=2001) * 1.0
    assert tenfold.function([a], pt.eq((whole - a).sum(), whole.sum() - 2001))(1.0)


@pytest.mark.parametrize("order", ["runs", "scattered"])
def test_rows_are_put_in_an_order_that_suits_their_index(order):
    count, places = tuning.FEWEST_SORTED_ROWS + 3, 13_000 if order == "scattered" else 1200
    index, x = numbers.integers(places, size=count), numbers.normal(size=count)
    index = np.sort(index) if order == "runs" else index
    f = compiled(lambda a: pt.sin(a[index] * x).sum(), np.linspace(0, 1, places))
    assert "in an order that suits their index" in tenfold.explain(f).findings[0]


def test_data_without_structure_is_only_sampled(monkeypatch):
    monkeypatch.setattr(grouping, "_twins", None)
    f = compiled(lambda a: pt.softplus(X @ a[:3] * Y + a[GROUP]).sum())
    assert not tenfold.explain(f).findings


def test_what_may_change_is_never_frozen():
    a, held, given = pt.dscalar("a"), tenfold.shared(COUNTS * 1.0), pt.dvector("given")
    f = tenfold.function([a, given], (pt.sin(a * held) + (given - a) ** 2).sum())
    for x, y in ((COUNTS * 1.0, COUNTS * 2.0), (Y, POSITIVE)):
        held.set_value(x)
        assert_allclose(f(0.5, y), (np.sin(0.5 * x) + (y - 0.5) ** 2).sum())
    assert not tenfold.explain(f).findings


def test_an_index_out_of_range_still_raises():
    a, index = pt.tensor("a", shape=(6,)), np.where(np.arange(N) == 777, 6, GROUP)
    with pytest.raises(IndexError, match="6"):
        tenfold.function([a], (pt.exp(a[index]) * Y).sum())(POINT)


def test_only_equal_rows_share_a_label_even_if_their_hashes_agree(monkeypatch):
    rows = np.array([[0.0, 1], [-0.0, 1], [np.nan, 1], [0.0, 1], [np.nan, 1], [1, 0]])
    labels, count = grouping.labelled(rows)
    assert count == 4 and labels[0] == labels[3] and labels[2] == labels[4]
    monkeypatch.setattr(grouping, "_hashes", lambda arrays: np.zeros(6, np.uint64))
    labels, members = grouping.grouped(grouping.labelled(rows)[0], 6)
    assert_array_equal(rows[members[labels]].view("u8"), rows.view("u8"))
