"""Differential equations against SciPy's solvers and against solutions in closed form."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from tenfold.tensor.integrate import odeint

import tenfold
import tenfold.tensor as pt
from tenfold.graph.frozen import Graph
from tenfold.iterative.ode import Integrate
from tenfold.iterative.tableaus import DORMAND_PRINCE, KVAERNO
from tenfold.rewrite import optimize


def lotka_volterra(y, t, p, m):
    return [p[0] * y[0] - p[1] * y[0] * y[1], p[3] * y[0] * y[1] - p[2] * y[1]]


def robertson(y, t, p, m):
    slow, fast = p[0] * y[0] - p[2] * y[1] * y[2], p[1] * y[1] ** 2
    return [-slow, slow - fast, fast]


def van_der_pol(y, t, p, m):
    return [y[1], p[0] * (1 - y[0] ** 2) * y[1] - y[0]]


def fisher(y, t, p, m):
    padded = m.concatenate([m.zeros(1), y, m.zeros(1)])
    return p[0] * (padded[2:] - 2 * y + padded[:-2]) + p[1] * y * (1 - y)


PROBLEMS = [
    (lotka_volterra, [30, 4.0], np.arange(8.0), [0.55, 0.028, 0.8, 0.024]),
    (robertson, [1, 0, 0.0], [0, 0.4, 40, 4e4], [0.04, 3e7, 1e4]),
    (van_der_pol, [2, 0.0], [0, 20, 50.0], [100.0]),
    (fisher, np.sin(np.linspace(0.1, 3, 20)), [0, 1, 3.0], [200, 3.0]),
]


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem[0].__name__)
def test_a_standard_problem_and_its_gradient(problem):
    slope, start, times, parameters = problem
    p = pt.tensor("p", shape=(len(parameters),))
    y = odeint(slope, np.array(start), times, (p, pt), mxstep=2000)
    f = tenfold.function([p], [y, tenfold.grad(y[:, 0].sum(), p) @ p])

    def exact(scale):
        arguments = scale * np.array(parameters), np
        return solve_ivp(
            lambda t, y: slope(y, t, *arguments), (0, times[-1]), start, "LSODA", times,
            rtol=1e-12, atol=1e-14,
        ).y.T  # fmt: skip

    solution, change = f(parameters)
    assert_allclose(solution, exact(1), 1e-6, 1e-7)
    assert_allclose(change, (exact(1 + 1e-4) - exact(1 - 1e-4))[:, 0].sum() / 2e-4, 1e-4)
    assert tenfold.explain(f).python_ops == []


@pytest.mark.parametrize(("tableau", "order"), [(DORMAND_PRINCE, 8), (KVAERNO, 5)])
def test_the_coefficients_have_their_order(tableau, order):
    matrix, weights, nodes = tableau.matrix, tableau.weights, tableau.nodes
    for k in range(order):
        assert_allclose(weights @ nodes**k, 1 / (k + 1), 1e-12)
        chain = weights @ np.linalg.matrix_power(matrix, k).sum(1)
        assert_allclose(chain, 1 / np.prod(np.arange(1.0, k + 2)), 1e-10)
    assert_allclose(tableau.errors @ np.vander(nodes, 3), 0, atol=1e-13)


def test_derivatives_in_the_start_the_times_and_a_variable_that_is_read():
    start, times, rate = pt.dscalar("start"), pt.dvector("times"), pt.dscalar("rate")
    y = odeint(lambda t, y: -rate * t * y, start, times, tfirst=True, stiff=False)
    exact = start * pt.exp(-rate * (times**2 - times[0] ** 2) / 2)
    inputs, outputs = [start, times, rate], []
    for solution in (y, exact):
        slopes = tenfold.grad((solution**2).sum(), inputs)
        outputs.append(pt.concatenate([solution, *(x.ravel() for x in slopes)]))
    f = tenfold.function(*pickle.loads(pickle.dumps((inputs, outputs))))
    for given in ([0.5, 1, 1, 2.5], [2, 1.5, -1], [0.3]):  # repeated, falling, and the start alone
        assert_allclose(*f(2, given, 0.7), 1e-6, 1e-9)


def test_forward_mode_and_a_second_derivative_where_the_first_is_zero():
    rate = pt.dscalar("rate")
    y = odeint(lambda y, t: -rate * y, 1.0, [0, 2], stiff=False)[-1]
    curvature = tenfold.grad(tenfold.grad((y - 1) ** 2, rate), rate)
    f = tenfold.function([rate], [tenfold.pushforward(y, rate, pt.ones_like(rate)), curvature])
    assert_allclose([f(0), f(0.5)], [[-2, 8], [-2 / np.e, 16 / np.e**2 - 8 / np.e]], 1e-6)


def test_a_value_and_its_gradient_take_one_solve():
    rate = pt.dscalar("rate")
    cost = (odeint(lambda y, t: -rate * y, 1.0, [0, 1, 2]) ** 2).sum()
    graph = Graph([rate], [cost, tenfold.grad(cost, rate)])
    graph = optimize(graph, tenfold.get_mode("FAST_RUN").selection, expand=False)
    assert sum(type(node.op) is Integrate for node in graph.nodes) == 1


def test_rows_are_nan_from_where_the_solver_fails():
    start = pt.dscalar("start")
    y = odeint(lambda y, t: y**2, start, [0, 0.5, 0.9, 1.5, 2])  # 1 / (1 - t)
    f = tenfold.function([start], [y, tenfold.grad(y[1], start), tenfold.grad(y.sum(), start)])
    assert_allclose(np.hstack(f(1)), [1, 2, 10, np.nan, np.nan, 4, np.nan], 1e-6)
    assert np.isnan(np.hstack(f(np.nan))).all()


def test_the_step_limit_and_the_choice_of_method():
    solve = lambda stiff: odeint(
        lambda y, t: 1e6 * (pt.cos(t) - y), 1.0, [0, 1], mxstep=500, stiff=stiff
    )[-1]
    values = tenfold.function([], [solve(False), solve(True), solve(None)])()
    assert_allclose(values, [np.nan, *[np.cos(1) + 1e-6 * np.sin(1)] * 2], 1e-7)


def test_tolerances_and_the_longest_step_are_honoured():
    solve = lambda slope, **options: odeint(slope, 0.0, [0, 20], stiff=False, **options)[-1]
    wave, pulse = lambda y, t: pt.cos(t), lambda y, t: pt.exp(-(((t - 13.1) / 0.05) ** 2))
    outputs = [solve(wave, rtol=x, atol=x) for x in (1e-3, 1e-13)] + [solve(pulse, hmax=0.1)]
    loose, tight, area = tenfold.function([], outputs)()
    assert abs(tight - np.sin(20)) < 1e-12 < abs(loose - np.sin(20)) < 1e-2
    assert_allclose(area, 0.05 * np.pi**0.5, 1e-6)


def test_a_batch_of_equations_with_a_matrix_of_states():
    rate, rates, start = pt.dscalar("rate"), pt.dvector("rates"), np.arange(6.0).reshape(2, 3)
    one = odeint(lambda y, t, rate: -rate * y, start, [0, 1], [rate], stiff=False)[-1]
    many = tenfold.graph.vectorize_graph(one, {rate: rates})
    y, slopes = tenfold.function([rates], [many, tenfold.grad(many.sum(), rates)])([0.5, 2])
    assert_allclose(y, np.exp([[[-0.5]], [[-2]]]) * start, 1e-7)
    assert_allclose(slopes, -y.sum((1, 2)), 1e-7)


def test_the_interpreter_solves_too_and_keeps_float32():
    y = odeint(lambda y, t: -y, np.float32([1, 2]), [0, 0.1])
    value = tenfold.function([], y, mode="FAST_COMPILE")()
    assert value.dtype == "float32"
    assert_array_equal(value, np.float32(np.exp([[0], [-0.1]]) * [1, 2]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"func": 3}, "needs a function"),
        ({"func": lambda y, t: None}, "returned None"),
        ({"func": lambda y, t: [y[0]] * 3}, r"shape \(3,\), but y0 has the shape \(2,\)"),
        ({"y0": np.zeros(0)}, "at least one element"),
        ({"t": 1.0}, "vector of times"),
        ({"y0": [1j, 2]}, "real numbers"),
        ({"args": 2.0}, "as a tuple"),
        ({"rtol": -1}, "rtol must be finite"),
        ({"atol": [1, 2, 3]}, "atol has 3 entries for 2 states"),
        ({"mxstep": 0}, "at least 1"),
        ({"stiff": "yes"}, "stiff"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        odeint(**{"func": lambda y, t: -y, "y0": [1.0, 2.0], "t": [0, 1]} | arguments)
