"""Graphs that have tripped tensor compilers: right values, from few kernels and copies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plan_counts import counts, op_names
from scipy.special import expit, logsumexp

import tenfold
import tenfold.tensor as pt
from tenfold import function, grad
from tenfold.graph import rewrite_graph
from tenfold.lower.entry import lower

UNFUSED = tenfold.get_mode("FAST_RUN").excluding("fusion")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def assert_slope(cost, point, gradient):
    direction = normal(*point.shape, seed=9)
    slope = (cost(point + 1e-6 * direction) - cost(point - 1e-6 * direction)) / 2e-6
    assert_allclose((gradient * direction).sum(), slope, rtol=1e-6)


def passes_over(f, length):
    return sum(length in step.domain for step in f.inspect()[1].steps if step.kind == "kernel")


def test_a_chain_with_several_outputs_and_a_sum_is_one_kernel():
    def model(xp, x):
        wave = xp.sin(x) * xp.exp(-x * x)
        return [wave + 1, xp.tanh(wave), (wave * x).sum()]

    x, value = pt.dvector("x"), normal(501)
    fused, apart = (function([x], model(pt, x), mode) for mode in (None, UNFUSED))
    for f in (fused, apart):
        for result, expected in zip(f(value), model(np, value)):
            assert_allclose(result, expected, rtol=1e-12)
    assert counts(fused) == (1, 0, 3)
    assert counts(apart).kernels >= 7


@pytest.mark.parametrize("classes", [3, 10, 15])
def test_a_softmax_over_short_rows_is_one_pass(classes):
    x, value = pt.dmatrix("x"), normal(999, classes)
    f = function([x], pt.special.softmax(x, axis=1))
    assert_allclose(f(value), np.exp(value - logsumexp(value, 1, keepdims=True)), rtol=1e-12)
    assert passes_over(f, 999) == 1


@pytest.mark.parametrize("batch", [(), (100,)])
def test_a_long_chain_of_unrolled_solves_is_cut_into_bounded_kernels(batch):
    factor, start = (pt.tensor(shape=(*batch, 4, 4)) for _ in range(2))
    result = start
    for _ in range(200):
        result = pt.linalg.solve_triangular(factor, result, lower=True)
    f = function([factor, start], result)
    matrix, value = np.eye(4) + np.tril(normal(*batch, 4, 4)) / 100, normal(*batch, 4, 4)
    expected = np.linalg.matrix_power(np.linalg.inv(matrix), 200) @ value
    assert_allclose(f(matrix, value), expected, rtol=1e-9, atol=1e-9)
    assert max(len(step.nodes) for step in f.inspect()[1].steps) < 100


def test_a_symbolic_length_is_loaded_once_for_a_chain_of_slices():
    y = x = pt.dvector()
    for _ in range(4):
        y = pt.exp(y[2:]).cumsum()
    entry, _ = lower(function([x], y).inspect()[1], 256)
    assert sum(v.op == "load" and v.dtype == "int64" for v in entry.block.walk()) == 1


def test_a_regression_gets_its_value_and_gradient_in_one_pass():
    X, y, b = pt.dmatrix("X"), pt.dvector("y"), pt.dvector("b")
    loss = (pt.softplus(X @ b) - y * (X @ b)).sum()
    f = function([X, y, b], [loss, grad(loss, b)])
    data, labels, point = normal(999, 5), (normal(999) > 0) * 1.0, normal(5)
    value, gradient = f(data, labels, point)
    assert_allclose(value, (np.logaddexp(0, data @ point) - labels * (data @ point)).sum())
    assert_allclose(gradient, data.T @ (expit(data @ point) - labels))
    assert passes_over(f, 999) == 1
    assert counts(f, 999)[1:] == (0, 0)


def test_a_gather_and_the_scatter_of_its_gradient_share_a_pass():
    groups, observed = np.random.default_rng(0).integers(0, 30, 999), normal(999)

    def cost(effects):
        return ((observed - effects[groups]) ** 2).sum()

    effects, point = pt.dvector("effects"), normal(30)
    total = cost(effects)
    f = function([effects], [total, grad(total, effects)])
    value, gradient = f(point)
    assert_allclose(value, cost(point))
    assert_slope(cost, point, gradient)
    assert passes_over(f, 999) == 1
    assert counts(f, 999)[1:] == (0, 0)


def test_index_arrays_of_two_ranks_are_read_inside_the_reduction():
    table, rows, columns = pt.dmatrix(), pt.lmatrix(), pt.lvector()
    f = function([table, rows, columns], pt.tanh(table[rows, columns]).sum(axis=0))
    numbers = np.random.default_rng(0)
    t, r, c = normal(7, 11), numbers.integers(-7, 7, (40, 40)), numbers.integers(-11, 11, 40)
    assert_allclose(f(t, r, c), np.tanh(t[r, c]).sum(axis=0))
    assert counts(f).kernels <= 3
    assert counts(f, 40 * 40)[1:] == (0, 0)


@pytest.mark.parametrize("level", [0.0, 800.0])
def test_one_log_sum_exp_in_two_shapes(level):
    def cost(p):
        norm = logsumexp(p)
        return ((p - norm) ** 2).sum() + np.logaddexp(0, p[0] - norm)

    p = pt.tensor("p", shape=(3,))
    top = p.max(keepdims=True)
    kept = top + pt.log(pt.exp(p - top).sum(keepdims=True))
    dropped = p.max() + pt.log(pt.exp(p - p.max()).sum())
    total = ((p - kept) ** 2).sum() + pt.softplus(p[0] - dropped)
    f, point = function([p], [total, grad(total, p)]), level + np.array([0.3, -1.0, 1.2])
    value, gradient = f(point)
    assert_allclose(value, cost(point))
    assert_slope(cost, point, gradient)
    assert counts(f) == (1, 0, 2)


def test_two_outputs_over_shifted_views_share_a_kernel():
    def model(xp, x):
        z = xp.exp(x)
        product = xp.sin(z[2:] * z[:-2])
        return [z[2:] - product, z[:-2] + product]

    x, value = pt.dvector("x"), normal(301)
    f = function([x], model(pt, x))
    assert_allclose(f(value), model(np, value), rtol=1e-10)
    assert counts(f).kernels <= 2 and counts(f).copies == 0
    assert op_names(f).count("sin") == 1


@pytest.mark.parametrize("order", [1, -1])
def test_groups_that_feed_each_other_through_sums_form_no_cycle(order):
    def model(xp, m):
        cells, columns = xp.exp(m), xp.cos(m.sum(axis=0))
        return [cells / (2 + columns), cells.sum(axis=0) * columns][::order]

    m, value = pt.dmatrix("m"), normal(50, 37)
    f = function([m], model(pt, m))
    for result, expected in zip(f(value), model(np, value)):
        assert_allclose(result, expected, rtol=1e-11)
    assert counts(f).kernels <= 4
    assert counts(f, value.nbytes)[1:] == (0, 1)


def test_a_softmax_over_a_short_axis_is_one_pass():
    m, value = pt.dmatrix("m"), normal(999, 4)
    f = function([m], [pt.special.softmax(m, axis=1), pt.logsumexp(m, axis=1).sum()])
    shares, total = f(value)
    assert_allclose(shares, np.exp(value - logsumexp(value, axis=1, keepdims=True)))
    assert_allclose(total, logsumexp(value, axis=1).sum())
    assert counts(f) == (1, 0, 2)


def test_views_cost_nothing_until_they_are_returned():
    x, value = pt.dmatrix("x"), normal(40, 50)
    inside = function([x], (x.T[::-1][3:, ::2] * 2).sum())
    assert_allclose(inside(value), 2 * value.T[::-1][3:, ::2].sum())
    assert counts(inside, 9)[1:] == (0, 0)
    returned = function([x], x.T[::-1][3:, ::2])
    assert_array_equal(returned(value), value.T[::-1][3:, ::2])
    assert counts(returned) == (1, 1, 1)


def stacked_spline(n):
    """The compiled cost and gradient of a spline whose slopes are stacked from scalars."""
    basis = np.maximum(0, np.linspace(0, 1, 23)[:, None] - np.linspace(0, 1, n - 1) + 0.1)

    def model(xp, height, shares):
        kinks = xp.diff(xp.stack([height * xp.tanh(share) for share in shares]))
        return ((xp.dot(basis, kinks) - 1) ** 2).sum()

    height, *shares = inputs = pt.scalars(*(f"s{k}" for k in range(n + 1)))
    cost = rewrite_graph(model(pt, height, shares), include=("canonicalize",))
    f, point = function(inputs, [cost, *grad(cost, inputs)]), normal(n + 1)
    value, *gradient = f(*point)
    assert_allclose(value, model(np, point[0], point[1:]))
    assert_slope(lambda p: model(np, p[0], p[1:]), point, np.array(gradient))
    return f


@pytest.mark.parametrize("n", [2, 3, 20, 200, 2000])
def test_stacked_scalars_become_vector_work(n):
    f = stacked_spline(n)
    steps = f.inspect()[1].steps
    assert sum(node.op.name == "tanh" for step in steps for node in step.nodes) <= (
        1 if n > 3 else n
    )
    # Each scalar must still be fetched and its gradient handed back, in kernels of bounded size.
    assert sum(step.kind == "kernel" for step in steps) <= 10 + n // 100
    assert all(step.kind != "python" for step in steps)


def test_the_slices_of_one_vector_stacked_again_need_no_more_kernels_as_they_grow():
    def model(xp, z, n):
        left = 1 - xp.cumsum(xp.exp(z) / xp.exp(z).sum())
        return (xp.diff(xp.stack([z[0] * left[k] for k in range(n)])) ** 2).sum()

    sizes = []
    for n in (30, 300):
        z, point = pt.tensor("z", shape=(n,)), normal(n)
        cost = model(pt, z, n)
        f = function([z], [cost, grad(cost, z)])
        value, gradient = f(point)
        assert_allclose(value, model(np, point, n))
        assert_slope(lambda p, n=n: model(np, p, n), point, gradient)
        sizes.append(len(op_names(f)))
    assert sizes[1] <= sizes[0] + 5
