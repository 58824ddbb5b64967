"""Roots and minima against SciPy's, on the problems of Moré, Garbow and Hillstrom among others."""

import pickle

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from tenfold.tensor.optimize import minimize, minimize_scalar, root, root_scalar

import tenfold
import tenfold.tensor as pt

CLOSE = {"rtol": 1e-7, "atol": 1e-7}


def with_roots(x, m):
    return [x**3 - 2 * x - 5, m.cos(x) - x, m.arctan(x - 0.2), m.log(x + 1) - 1, 1e-20 * (x - 1)]


def without_roots(x, m):
    return [x**2 + 1, 1 / (x - 0.7), m.exp(-x), m.sqrt(-x - 9)]


@pytest.mark.parametrize("method", ["secant", "newton", "halley", "brentq", "bisect"])
def test_a_scalar_root_is_found_or_is_nan(method):
    x, k = pt.dscalar("x"), pt.lscalar("k")
    equation = pt.stack(with_roots(x, pt) + without_roots(x, pt))[k]
    bracket = (-0.5, 3) if method[0] == "b" else None
    f = tenfold.function([x, k], list(root_scalar(equation, x, method, bracket=bracket)))
    roots, successes = zip(*(f(1.5, k) for k in range(9)))
    expected = [
        scipy.optimize.brentq(lambda x, k: with_roots(x, np)[k], -0.5, 3, k) for k in range(5)
    ]
    assert_allclose(roots, expected + [np.nan] * 4, 1e-9)
    assert_array_equal(successes, [True] * 5 + [False] * 4)
    assert tenfold.explain(f).python_ops == []


def with_minima(x, m):
    return [(x - 2) ** 2, m.cos(x), m.exp(x) - 3 * x, abs(x - 0.3)]


@pytest.mark.parametrize("method", ["brent", "golden", "bounded"])
def test_a_scalar_minimum_is_found_or_is_nan(method):
    x, k = pt.dscalar("x"), pt.lscalar("k")
    objective = pt.stack([*with_minima(x, pt), x, pt.exp(-x)])[k]
    bounds = (-1, 4) if method == "bounded" else None
    f = tenfold.function([x, k], minimize_scalar(objective, x, method, bounds=bounds)[0])
    expected = [
        scipy.optimize.minimize_scalar(lambda x, k: with_minima(x, np)[k], args=(k,)).x
        for k in range(4)
    ]
    assert_allclose([f(0, k) for k in range(6)], [*expected, *(bounds or [np.nan] * 2)], **CLOSE)


def systems(x, m):
    """Rosenbrock's, Powell's badly scaled one, and one with no root."""
    return [
        m.stack([10 * (x[1] - x[0] ** 2), 1 - x[0]]),
        m.stack([1e4 * x[0] * x[1] - 1, m.exp(-x[0]) + m.exp(-x[1]) - 1.0001]),
        x**2 + 1,
    ]


def test_small_systems():
    x, k = pt.dvector("x"), pt.lscalar("k")
    f = tenfold.function([x, k], list(root(pt.stack(systems(x, pt))[k], x)))
    for k, start in enumerate([[-1.2, 1], [0, 1], [1, 2]]):
        expected = scipy.optimize.root(lambda x, k=k: systems(x, np)[k], start)
        solution, success = f(start, k)
        assert success == expected.success == (k < 2)
        assert_allclose(solution, expected.x if success else np.nan, 1e-7)


def tridiagonal(x, a, m):
    padded = m.concatenate([m.zeros(1), x, m.zeros(1)])
    return (a - 2 * x) * x - padded[:-2] - 2 * padded[2:] + 1


def test_broyden_s_tridiagonal_system_and_its_gradient():
    x, a, start = pt.dvector("x"), pt.dscalar("a"), -np.ones(20)
    solution, _ = root(tridiagonal(x, a, pt), x)
    f = tenfold.function([x, a], [solution, tenfold.grad(solution.sum(), a)])
    low, middle, high = (
        scipy.optimize.root(tridiagonal, start, (a, np), tol=1e-13).x for a in (2.9999, 3, 3.0001)
    )
    solution, slope = f(start, 3)
    assert_allclose(solution, middle, 1e-10)
    assert_allclose(slope, (high - low).sum() / 2e-4, 1e-6)
    assert tenfold.explain(f).python_ops == []


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "Newton-CG", "Nelder-Mead"])
def test_rosenbrock_s_valley_and_the_gradient_of_its_minimum(method):
    x, a = pt.dvector("x"), pt.dscalar("a")
    solution, success = minimize(100 * (x[1] - x[0] ** 2) ** 2 + (a - x[0]) ** 2, x, method)
    f = tenfold.function([x, a], [solution[0], solution[1], tenfold.grad(solution[1], a), success])
    assert_allclose(f([-1.2, 1], 1.5), [1.5, 2.25, 3, True], 1e-6)
    assert_array_equal(f([-1.2, 1], np.nan), [np.nan, np.nan, np.nan, False])


@pytest.mark.parametrize("method", ["L-BFGS-B", "Nelder-Mead"])
def test_a_bound_that_holds_takes_the_gradient_away(method):
    x, centre = pt.dvector("x"), pt.dvector("centre")
    objective = lambda x, centre: ((x - centre) ** 2).sum() + (x[0] - x[1]) ** 2
    bounds = [(None, 1), (0, None), (-5, 5)]
    solution, _ = minimize(objective(x, centre), x, method, optimizer_kwargs={"bounds": bounds})
    f = tenfold.function([x, centre], [solution, tenfold.grad(solution.sum(), centre)])
    start, centre = np.zeros(3), np.array([4.0, 2, -1])
    expected = scipy.optimize.minimize(objective, start, (centre,), bounds=bounds, tol=1e-14).x
    assert_allclose(f(start, centre), [expected, [0, 0.5, 1]], atol=1e-6)


def test_the_simplex_finds_the_corner_of_a_sum_of_distances():
    x, points = pt.dvector("x"), np.random.default_rng(0).normal(size=(7, 4))
    medians, _ = minimize(abs(points - x).sum(), x, "Powell")
    assert_allclose(tenfold.function([x], medians)(np.zeros(4)), np.median(points, 0), **CLOSE)


def test_several_unknowns_keep_their_shapes():
    scale, table = pt.dscalar("scale"), pt.dmatrix("table")
    objective = (scale - 2) ** 2 + ((table - scale * np.eye(2, 3)) ** 2).sum()
    solution, _ = minimize(objective, [scale, table])
    found = tenfold.function([scale, table], solution, mode="FAST_COMPILE")(0, np.zeros((2, 3)))
    assert_allclose(found[0], 2, **CLOSE)
    assert_allclose(found[1], 2 * np.eye(2, 3), **CLOSE)


def test_derivatives_of_any_order_are_taken_at_the_solution_and_survive_pickling():
    x, a = pt.dscalar("x"), pt.dscalar("a")
    cube_root, _ = root_scalar(x**3 - a, x, "newton")
    x, a, cube_root = pickle.loads(pickle.dumps((x, a, cube_root)))
    slope = tenfold.grad(cube_root, a)
    forward = tenfold.pushforward(cube_root, a, pt.ones_like(a))
    f = tenfold.function([x, a], [cube_root, slope, forward, tenfold.grad(slope, a)])
    for start in (2.0, 50.0):  # the first takes no step
        assert_allclose(f(start, 8), [2, 1 / 12, 1 / 12, -1 / 144], 1e-12)


def test_too_few_iterations_give_nan():
    x = pt.dscalar("x")
    few = {"optimizer_kwargs": {"maxiter": 2}}
    results = [
        root_scalar(pt.exp(x) - 2, x, "newton", **few),
        root_scalar(pt.exp(x) - 2, x, "brentq", bracket=(0, 9), **few),
        root(pt.exp(x) - 2, x, "lm", **few),
        minimize_scalar(pt.cosh(x - 7), x, **few),
        minimize(pt.cosh(x), x, **few),
    ]
    values = tenfold.function([x], [y for pair in results for y in pair], mode="FAST_COMPILE")(5.0)
    assert_array_equal(values, [np.nan, False] * 5)


def test_an_item_that_fails_spoils_only_itself():
    x, a, b = pt.dscalar("x"), pt.dscalar("a"), pt.dscalar("b")
    many = pt.dvector("many")
    one = root_scalar(b * x**2 - a, x, "newton")
    roots, found = tenfold.graph.vectorize_graph(list(one), {a: many})
    total = pt.switch(found, roots, 0).sum()
    f = tenfold.function([x, many, b], [roots, tenfold.grad(total, b)])
    assert_allclose(np.hstack(f(1, [4, -1, 9] * 7, 1)), [*[2, np.nan, 3] * 7, -17.5])
    assert sum(step.kind == "loop" for step in tenfold.explain(f).walk()) == 1  # in lockstep


def test_float32_stays_float32():
    x = pt.fscalar("x")
    outputs = [root_scalar(x**2 - 2, x)[0], root(x**2 - 2, x)[0], minimize((x**2 - 2) ** 2, x)[0]]
    values = tenfold.function([x], outputs, mode="FAST_COMPILE")(np.float32(1))
    assert {value.dtype.name for value in values} == {"float32"}
    assert_allclose(values, 2**0.5, 1e-4)


X, V = pt.dscalar("x"), pt.tensor("v", shape=(3,))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: root_scalar(X - 1, X, "guess"), "no method 'guess'"),
        (lambda: root_scalar(X - 1, X, "brentq"), "two numbers as `bracket`"),
        (lambda: root_scalar(V.sum(), X), "x, on which .* does not depend"),
        (lambda: root_scalar(V - X, X), "needs a scalar"),
        (lambda: root_scalar(X - 1, X, optimizer_kwargs={"xtoll": 1}), "does not take 'xtoll'"),
        (lambda: root_scalar(X - 1, X, optimizer_kwargs={"xtol": -1}), "xtol must be"),
        (lambda: root_scalar(X - 1, X, optimizer_kwargs={"maxiter": 0}), "at least 1"),
        (lambda: root(V[:2], V), "2 equations for 3 unknowns"),
        (lambda: minimize(X**2, [X, X]), "one variable twice"),
        (lambda: minimize(X**2, 1.0), "symbolic real variable"),
        (lambda: minimize_scalar(X**2, X, bounds=(0, 1)), "method 'bounded'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
