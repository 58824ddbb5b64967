"""The examples run, and their likelihoods agree with SciPy's multivariate normal."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from control_checks import differences
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal


def example(name):
    return runpy.run_path(str(Path(__file__).parent.parent / "examples" / f"{name}.py"))


def assert_cost(function, reference, point, *data):
    value, gradient = function(point, *data)
    assert_allclose(value, reference(point), rtol=1e-9)
    assert_allclose(gradient, differences(reference, [point])[0], rtol=1e-5)


def test_kalman_filter():
    names = example("kalman_filter")
    observations, t = names["simulate"](12), np.arange(12)
    pushes = np.maximum(t[:, None] - t - 1, 0)  # how far each push has moved each position

    def reference(log_sd):
        push, noise = np.exp(2 * log_sd)
        cov = 1 + np.outer(t, t) + push * pushes @ pushes.T + noise * np.eye(12)
        return -multivariate_normal(cov=cov).logpdf(observations[:, 0])

    assert_cost(names["compile_cost"](), reference, np.array([-1.0, -0.3]), observations)
    assert names["main"]() == pytest.approx((0.1, 0.5), rel=0.2)


def test_gaussian_process():
    names = example("gaussian_process")
    x, y = np.random.default_rng(1).normal(size=(2, 10))

    def reference(log_parameters):
        height, width, noise = np.exp(2 * log_parameters)
        cov = height * np.exp(-0.5 * np.subtract.outer(x, x) ** 2 / width) + noise * np.eye(10)
        return -multivariate_normal(cov=cov).logpdf(y)

    assert_cost(names["compile_model"]()[0], reference, np.array([0.2, -0.5, -1.0]), x, y)
    x_new, mean, sd = names["main"]()
    assert (abs(mean - np.sin(x_new)) < 3 * sd).all()
    assert (sd < 0.06).all()


def test_neural_network():
    assert example("neural_network")["main"]() > 0.98
