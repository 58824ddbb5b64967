"""Loops that stop early, and the solvers that are made of them."""

import numpy as np
from numpy.testing import assert_allclose

import tenfold
import tenfold.tensor as pt

x, a = pt.dscalar("x"), pt.dscalar("a")


def test_a_loop_ends_when_it_is_done_however_many_steps_it_may_take():
    step = lambda y: (2 * y, tenfold.scan.until(2 * y > 100))
    last = tenfold.scan(step, outputs_info=a, n_steps=10**9, return_updates=False)[-1]
    assert tenfold.function([a], last, mode="JAX")(3.0) == 192


def test_a_root_has_two_derivatives_in_an_export(jax):
    root, _ = pt.optimize.root_scalar(x**3 - a, x, method="newton")
    f = tenfold.to_jax([x, a], root)
    both = jax.jit(jax.jacfwd(jax.value_and_grad(f, 1), 1))(1.0, 8.0)
    assert_allclose(both, [1 / 12, -1 / 144], 1e-4)


def test_a_differential_equation_and_its_gradient():
    times = np.array([0.0, 1.0, 2.0])
    path = pt.integrate.odeint(lambda y, t: -a * y, pt.ones(1), times)[:, 0]
    values, slope = tenfold.function([a], [path, tenfold.grad(path[-1], a)], mode="JAX")(0.5)
    assert_allclose([*values, slope], [*np.exp(-0.5 * times), -2 * np.exp(-1)], 1e-6)
