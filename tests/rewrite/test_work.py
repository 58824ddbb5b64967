"""How much work is left of common programs. `checked` compares their values too."""

import numpy as np
import pytest
from golden import checked, closed, op_counts
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret
from tenfold.graph.traversal import ancestors
from tenfold.ops.reduce import All

N = 300
DATA = np.random.default_rng(0).uniform(1, 2, size=(2, N))


def optimized(cost, x):
    return checked(Graph([x], [cost, tenfold.grad(cost, x)]), "fast_run", expand=True)


def costly(graph):
    counts = op_counts(graph, least=N)
    names = ("exp", "log", "log1p", "log1p_unit", "pow", "sqrt", "true_div", "gammaln")
    return {name: counts[name] for name in names if counts[name]}


def test_normal_density_has_no_division_or_logarithm_for_each_element():
    p = pt.tensor(shape=(3,))
    sigma = pt.exp(p[2])
    z = (DATA[1] - p[0] - p[1] * DATA[0]) / sigma
    assert costly(optimized((-0.5 * z**2 - pt.log(sigma) - 0.9).sum(), p)) == {}


def test_bernoulli_value_and_gradient_share_one_exponential():
    w = pt.dscalar()
    p = 1 / (1 + pt.exp(-w * DATA[0]))
    cost = pt.switch(DATA[1] > 1.5, pt.log(p), pt.log(1 - p)).sum()
    assert costly(optimized(cost, w)) == {"exp": 1, "log1p_unit": 1, "true_div": 1}


def test_shares_of_two_exponentials_are_one_logistic_function():
    p = pt.tensor(shape=(2,))
    mu, alpha = pt.exp(p[0] * DATA[0]), pt.exp(p[1])
    cost = (alpha * pt.log(alpha / (mu + alpha)) + DATA[1] * pt.log(mu / (mu + alpha))).sum()
    assert costly(optimized(cost, p)) == {"exp": 1, "log1p_unit": 1, "true_div": 1}


def test_density_over_variances_takes_no_square_root():
    def density(v):
        return (-0.5 * (DATA[0] / pt.sqrt(v)) ** 2 - pt.log(pt.sqrt(v))).sum()

    p, v = pt.tensor(shape=(2,)), pt.tensor(shape=(N,))
    assert costly(optimized(density(p[0] + p[1] * DATA[1]), p)) == {"log": 1, "true_div": 1}
    assert "sqrt" not in costly(optimized(density(v), v))  # returned quotients stay divisions


def test_exponential_beside_a_softplus_is_not_computed_twice():
    x = pt.tensor(shape=(N,))
    assert costly(optimized((pt.softplus(x) * pt.exp(-x)).sum(), x))["exp"] == 1


def test_no_pass_over_the_data_waits_for_a_guard():
    w = pt.tensor(shape=(2,))
    rate = pt.exp(pt.dot(DATA.T, w))
    terms = pt.switch(DATA[0] > 1.2, pt.log(rate) * DATA[1], 0) - rate
    graph = optimized(pt.switch(pt.all(rate > 0), terms, -np.inf).sum(), w)
    large = [node.out for node in graph.nodes if N in node.out.type.shape]
    assert op_counts(graph)["all"] == 1
    assert not any(isinstance(x.op, All) for x in ancestors(large))


def test_picking_from_short_rows_needs_no_gather_but_keeps_its_check():
    x, j = pt.tensor(shape=(N, 3)), pt.tensor(dtype="int64", shape=(N,))
    cost = pt.log(x[pt.arange(N), j]).sum()
    graph = checked(Graph([x, j], [cost, tenfold.grad(cost, x)]), "fast_run", expand=True)
    assert not {"gather", "scatter"} & set(op_counts(graph))
    with pytest.raises(IndexError):
        interpret(graph, [np.ones((N, 3)), np.full(N, 3)])


@pytest.mark.parametrize("shuffled", [False, True])
def test_rows_given_as_data_are_picked_rightly_in_any_order(shuffled):
    rng = np.random.default_rng(1)
    rows, columns = rng.permutation(N) if shuffled else np.arange(N), rng.integers(3, size=N)
    x, point = pt.tensor(shape=(N, 3)), rng.normal(size=(N, 3))
    picked = pt.exp(x)[rows, columns]
    value, gradient = tenfold.function([x], [picked, tenfold.grad(picked.sum(), x)])(point)
    wanted = np.zeros((N, 3))
    wanted[rows, columns] = np.exp(point)[rows, columns]
    assert_allclose(value, wanted[rows, columns])
    assert_allclose(gradient, wanted)


def test_gradient_of_a_raveled_vector_is_one_join():
    p = pt.tensor(shape=(9,))
    cost = pt.sin(p[0]) + pt.exp(p[1:5]).sum() + (p[5:].reshape((2, 2)) ** 3).sum()
    counts = op_counts(optimized(cost, p))
    assert (counts["join"], counts["set_slice"]) == (1, 0)


def spline(p, n):
    remaining = 1 - pt.cumsum(p[1:])
    slopes = pt.stack([p[0]] + [p[0] * remaining[k] for k in range(n - 1)])
    return (pt.diff(slopes) ** 2).sum()


def neighbours(p, n):
    return sum(pt.sin(p[k]) * p[k + 1] * (k + 2.0) for k in range(n - 1))


def every_third(p, n):
    return pt.prod(pt.stack([pt.exp(p[k] / 9) for k in range(0, n, 3)]))


def filled_in(p, n):
    z = pt.zeros(n)
    for k in range(n):
        z = pt.set_subtensor(z[k], pt.exp(p[k]))
    return (z * pt.cumsum(z)).sum()


def columns(p, n):
    basis = pt.stack([pt.maximum(0, DATA[0] * p[k] - k / n) for k in range(n)], axis=1)
    return pt.tanh(pt.dot(basis, p) / n).sum()


def guarded_spline(p, n):
    return pt.switch(p.sum() > 0, spline(pt.log(p), n), -np.inf)


@pytest.mark.parametrize(
    "program", [spline, guarded_spline, neighbours, every_third, filled_in, columns]
)
def test_python_loops_leave_a_graph_whose_size_does_not_depend_on_their_length(program):
    sizes = []
    for n in (40, 100):
        p = pt.tensor(shape=(n,))
        sizes.append(sum(op_counts(optimized(program(p, n), p)).values()))
    assert sizes[0] == sizes[1] < 50


def test_unrolled_recurrence_is_not_computed_twice():
    p = pt.tensor(shape=(60,))
    states = [p[0]]
    for k in range(1, 60):
        states.append(pt.tanh(0.9 * states[-1] + p[k]))
    assert op_counts(checked(closed(pt.stack(states)), "fast_run"))["tanh"] == 59


def test_deep_chain_needs_no_recursion():
    y = x = pt.dvector()
    for _ in range(1500):
        y = pt.sin(y * 1 + 0)
    assert op_counts(checked(Graph([x], [y]), "fast_run")) == {"sin": 1500}
