"""Masks, sorting, interpolation, convolution and Fourier transforms need no Python on any route."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.distributions.dist_math import SplineWrapper
from pymc_checks import agree
from pytensor.tensor import extra_ops, fft
from pytensor.tensor.interpolate import interpolate1d
from pytensor.tensor.signal import convolve1d, convolve2d
from scipy import signal
from scipy.interpolate import InterpolatedUnivariateSpline

import tenfold
import tenfold.pymc
from tenfold.pymc.density import Density, Start

pytestmark = pytest.mark.filterwarnings("ignore:SplineWrapper should", "ignore:`axes` should")
rng = np.random.default_rng(0)
POINT, WEIGHTS, KNOTS = rng.normal(size=24), rng.normal(size=24), np.linspace(-4, 4, 24)
LOST, LABELS = rng.random(24) < 0.3, rng.integers(5, size=24) * 3
HEIGHTS, FILTER = np.exp(-(KNOTS**2) / 4), rng.normal(size=(13, 1))
x, m, cube = pt.dvector("x"), pt.dmatrix("m"), pt.dtensor3("cube")


def grouped(z):
    _, groups = pt.unique(pm.Data("labels", LABELS), return_inverse=True)
    return extra_ops.bincount(groups, z)


def blurred(convolve, z):
    return convolve(z.reshape((4, 6)), z[:6].reshape((2, 3)), mode="same")


# An array made from the parameters, in PyTensor and in NumPy.
CASES = {
    "mask of data": (lambda z: z[pm.Data("lost", LOST)], lambda z: z[LOST]),
    "mask of parameters": (lambda z: z[z > 0], lambda z: z[z > 0]),
    "sort": (lambda z: pt.sort(z) * WEIGHTS, lambda z: np.sort(z) * WEIGHTS),
    "groups": (grouped, lambda z: np.bincount(LABELS // 3, z)),
    "interp": (lambda z: pt.interp(z[::-1], KNOTS, z), lambda z: np.interp(z[::-1], KNOTS, z)),
    "Interpolated": (
        lambda z: pm.logp(pm.Interpolated.dist(KNOTS, HEIGHTS), z),
        lambda z: np.log(np.interp(z, KNOTS, HEIGHTS) / np.trapezoid(HEIGHTS, KNOTS)),
    ),
    "filter": (
        lambda z: fft.irfft(fft.rfft(z[None]) * FILTER),
        lambda z: np.fft.irfft(np.fft.rfft(z) * FILTER[:, 0]),
    ),
    "convolve1d": (
        lambda z: convolve1d(z, z[:5], "valid"),
        lambda z: np.convolve(z, z[:5], "valid"),
    ),
    "convolve2d": (lambda z: blurred(convolve2d, z), lambda z: blurred(signal.convolve, z)),
}


def through_the_mode(model):
    return model.compile_fn([model.logp(), model.dlogp()], mode="TENFOLD", point_fn=False)


def through_sample(model):
    density = Density(model, Start(model))
    return tenfold.function([density.position], [density.value, density.gradient])


@pytest.mark.parametrize("route", [through_the_mode, through_sample])
@pytest.mark.parametrize("name", CASES)
def test_density_and_gradient(name, route):
    ours, theirs = CASES[name]
    with pm.Model() as model:
        pm.Potential("terms", pt.sin(ours(pm.Flat("z", shape=24))).sum())

    def exact(z):
        return np.sin(theirs(z)).sum()

    f = route(model)
    value, gradient = f(POINT)
    assert_allclose(value, exact(POINT), 1e-10)
    slopes = [(exact(POINT + h) - exact(POINT - h)) / 2e-6 for h in 1e-6 * np.eye(24)]
    assert_allclose(gradient, slopes, 1e-6, 1e-7)
    assert not tenfold.explain(f).python_ops


def with_gradients(outputs, wrt):
    return [*outputs, *pytensor.grad(sum((y**2).sum() for y in outputs), wrt)]


def test_transforms_that_cut_or_extend_their_input():
    spectra = [fft.rfft_op(m, [n]) for n in (4, 9)]
    others = [fft.irfft_op(spectra[1], [n]) for n in (5, 12)]
    round_trip = fft.irfft(fft.rfft(cube, "ortho") ** 2)
    given = {m: POINT.reshape(4, 6), cube: POINT.reshape(2, 3, 4)}
    agree(given, [*spectra, *others, round_trip])


def test_convolutions_of_images():
    outputs = [convolve2d(cube, m, "valid"), convolve2d(m, cube[0], "full")]
    given = {m: WEIGHTS[:4].reshape(2, 2), cube: POINT.reshape(2, 3, 4)}
    agree(given, with_gradients(outputs, [m, cube]))


def test_splines_of_each_degree_within_and_beyond_their_knots():
    kinds = (1, "zeros"), (2, "const"), (3, "extrapolate")
    splines = [InterpolatedUnivariateSpline(KNOTS, WEIGHTS, k=k, ext=ext) for k, ext in kinds]
    outputs = [SplineWrapper(spline)(x) for spline in splines]
    agree({x: [*POINT, -4, 4, KNOTS[5], -4.5, 5]}, with_gradients(outputs, [x]))


def test_interpolation_by_each_method():
    methods = "linear", "nearest", "first", "last", "mean"
    agree({x: 3 * POINT}, [interpolate1d(KNOTS, WEIGHTS, method)(x) for method in methods])


def test_distinct_values_permutations_and_windows():
    order, n = pt.argsort(m, kind="stable"), pt.lscalar("n")
    outputs = [*pt.unique(m, True, True, True), *pt.unique(m, True, True, True, axis=1)]
    outputs += [pt.inverse_permutation(order), pt.permute_row_elements(m[0], order)]
    outputs += [extra_ops.bartlett(k) for k in (n, n - 4, n - 5, n - 7)]
    outputs += [extra_ops.fill_diagonal_offset(m, 7.0, k) for k in (n - 3, n - 6)]
    agree({m: LABELS.reshape(3, 8) % 2, n: 5}, outputs)
