"""The special functions that JAX lacks, beside SciPy and mpmath."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special as sp

import tenfold
import tenfold.tensor as pt


def on_grid(function, *axes):
    """The results on JAX at every combination of the values, and those combinations."""
    points = [x.ravel().astype(float) for x in np.meshgrid(*axes)]
    inputs = [pt.dvector() for _ in axes]
    return tenfold.function(inputs, function(*inputs), mode="JAX")(*points), points


@pytest.mark.parametrize("name", ["jv", "ive", "kve"])
def test_bessel_functions_in_each_region(name):
    orders = [-20.5, -3, -1.3, 0, 0.5, 2, 29, 40, np.nan]
    result, points = on_grid(getattr(pt, name), orders, [-3, 1e-5, 0.7, 11, 29, 31, 66, 290])
    assert_allclose(result, getattr(sp, name)(*points), 1e-11)


def test_the_inverse_of_betainc():
    result, points = on_grid(pt.betaincinv, [0.1, 200], [0.3, 50], [0, 1e-9, 0.3, 1 - 1e-9, 1, 2])
    assert_allclose(result, sp.betaincinv(*points), 1e-10)


def test_the_log_of_a_tail_that_underflows():
    result, points = on_grid(lambda a, x: pt.log(pt.gammaincc(a, x)), [0.5, 30], [20, 2000])
    exact = lambda a, x: float(mpmath.log(mpmath.gammainc(a, x, regularized=True)))
    assert_allclose(result, [*map(exact, *points)], 1e-11)


def test_the_derivative_of_hyp2f1_in_a_parameter():
    slope = lambda a, z: tenfold.grad(pt.hyp2f1(a, 1.5, 6.0, z).sum(), a)
    result, points = on_grid(slope, [-2, 0.5], [-3, 0.4, 1])
    with mpmath.workdps(30):
        exact = lambda a, z: float(mpmath.diff(lambda a: mpmath.hyp2f1(a, 1.5, 6, z), a))
        assert_allclose(result, [*map(exact, *points)], 1e-11)


def test_jax_differentiates_an_export_in_single_precision(jax):
    x = pt.dscalar()
    f = tenfold.to_jax([x], pt.j0(x))
    assert_allclose(jax.jit(jax.value_and_grad(f))(2.0), [sp.j0(2), -sp.j1(2)], 1e-5)
