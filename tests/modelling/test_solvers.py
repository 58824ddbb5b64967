"""PyTensor's roots and minima and `pm.ode` run natively on both routes, and fail as NaN."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc_checks import performed, translated
from pytensor.graph.replace import graph_replace
from pytensor.tensor import optimize
from tail_sweep import ROUTES

import tenfold.pymc
from tenfold.graph.interpreter import interpret

pytestmark = pytest.mark.filterwarnings("ignore:DifferentialEquation should:FutureWarning")

TIMES, SHIFTS = np.array([0.5, 1, 2]), np.linspace(0, 1, 20)


def started(solved, x, start):
    return graph_replace(solved[0], {x: pt.constant(start, dtype="float64")})


def optima(a, b):
    x, v = pt.dscalar("x"), pt.tensor("v", shape=(2,))

    def cube_root(shift, a):
        return started(optimize.root_scalar(x**3 - a - shift, x, method="newton"), x, 1.0)

    roots = pytensor.scan(cube_root, [pt.as_tensor(SHIFTS)], [], [a], return_updates=False)
    system = optimize.root(pt.stack([v[0] ** 2 - b, v[0] * v[1] - a]), v)
    lowest = optimize.minimize(((v - pt.stack([a, b]) ** 2) ** 2).sum(), v)
    scalar = optimize.minimize_scalar(pt.exp(x) - a * x, x)
    vectors = started(system, v, [1.0, 1.0]) + started(lowest, v, [0.0, 0.0])
    return roots.sum() + vectors.sum() + started(scalar, x, 0.0)


def exact_optima(a, b):
    return ((a + SHIFTS) ** (1 / 3)).sum() + b**0.5 + a / b**0.5 + a**2 + b**2 + np.log(a)


def growth(a, b):
    """It is infinite from the time `-1 / (a * b)`."""
    slope = lambda y, t, p: [-p[0] * y[0] ** 2, t * y[0] / y[0]]
    equation = pm.ode.DifferentialEquation(slope, TIMES, n_states=2, n_theta=1)
    return equation(y0=[a, 0.0], theta=[b]).sum()


def exact_growth(a, b):
    return (a / (1 + a * b * TIMES) + TIMES**2 / 2).sum()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("term", "exact"), [(optima, exact_optima), (growth, exact_growth)])
def test_a_density_its_gradient_and_its_failure(term, exact, route):
    with pm.Model() as model:
        raw = pm.Flat("raw", shape=2, initval=np.full(2, 3.0))
        pm.Potential("solved", term(raw[0], raw[1]))
    good, bad = np.array([1.5, 0.7]), np.array([1.5, -0.7])
    (value, slopes), (failed, _) = ROUTES[route](model, [good, bad])
    assert_allclose(value, exact(*good), 1e-7)
    assert_allclose(slopes, [exact(*good + 1e-20j * k).imag * 1e20 for k in np.eye(2)], 1e-6)
    assert np.isnan(failed)


@pytest.mark.parametrize("term", [optima, growth])
def test_nothing_is_left_to_python_in_pytensor_s_own_gradient(term):
    a, b = pt.dscalars("a", "b")
    value = term(a, b)
    assert performed(translated([a, b], [value, *pytensor.grad(value, [a, b])])) == []


def test_an_equation_follows_the_data_that_its_function_reads():
    with pm.Model() as model:
        raw, inflow = pm.Flat("raw", shape=1), pm.Data("inflow", 2.0)
        slope = lambda y, t, p: inflow * p[0] + 0 * y[0]
        equation = pm.ode.DifferentialEquation(slope, [1.0, 3.0], n_states=1, n_theta=1)
        pm.Potential("filled", equation(y0=[0.0], theta=raw).sum())
        density = model.compile_logp(mode="TENFOLD")
        assert_allclose(density({"raw": np.ones(1)}), 8)
        pm.set_data({"inflow": 5.0})
    assert_allclose(density({"raw": np.ones(1)}), 20)
    assert tenfold.explain(density.f.vm.tenfold_function).python_ops == []
    assert tenfold.pymc.explain(model).python_ops == []
    for route in ROUTES.values():
        assert_allclose(np.hstack(route(model, [np.full(1, 2.0)])[0]), [40, 20])


def test_the_sensitivities_have_pymc_s_layout():
    slope = lambda y, t, p: [-p[0] * y[0], p[0] * y[0] - p[1] * y[1]]
    equation = pm.ode.DifferentialEquation(slope, [1.1, 1.2], n_states=2, n_theta=2, t0=1)
    start, rates, values = pt.dvector(), pt.dvector(), [np.array([3, 1.0]), np.array([0.5, 0.2])]
    graph = translated([start, rates], equation(start, rates, return_sens=True))
    for ours, theirs in zip(interpret(graph, values), equation._simulate(*values), strict=True):
        assert_allclose(ours, theirs, atol=1e-6)


def test_an_option_that_we_lack_is_left_to_scipy_and_still_fails_as_nan():
    v, options = pt.dvector("v"), {"options": {"eps": 1e-9}}
    graph = translated([v], [optimize.root(v**2 - v[::-1] - 2, v, optimizer_kwargs=options)[0]])
    assert len(performed(graph)) == 1
    assert_allclose(interpret(graph, [np.full(2, 3.0)])[0], 2)
    graph = translated([v], [optimize.root(v**2 + 2, v, optimizer_kwargs=options)[0]])
    assert np.isnan(interpret(graph, [np.full(2, 3.0)])[0]).all()
