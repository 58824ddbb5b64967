"""Small programs, one for each way in which compiled code meets the system or a library.

Each raises if its result differs from NumPy's or SciPy's.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal, assert_raises

import tenfold.tensor as pt
from tenfold.compile import cache
from tenfold.compile.function import function
from tenfold.extend import wrap_py
from tenfold.gradient import grad
from tenfold.scan import scan


def _numbers(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape)


def _compare(program: Callable[..., list[Any]], value: Any, *expected: Any) -> None:
    """Compile `program` of one input, and compare its results at that value."""
    x = pt.tensor(dtype=value.dtype.name, shape=(None,) * value.ndim)
    tolerance = 1e-9 if value.dtype == "float64" else 1e-5
    for result, right in zip(function([x], program(x))(value), expected, strict=True):
        assert_allclose(result, right, rtol=tolerance, atol=tolerance)


def _gradient() -> None:
    def program(x: Any) -> list[Any]:
        cost = pt.softplus(x).sum()
        return [cost, grad(cost, x)]

    for x in (_numbers(101), _numbers(101).astype("float32")):
        _compare(program, x, np.logaddexp(0, x).sum(), scipy.special.expit(x))


def _special_functions() -> None:
    x = 0.1 + abs(_numbers(21))
    _compare(
        lambda x: [pt.gammaln(x), pt.gamma(x), x % 0.3, pt.gammaincinv(x, 0.4)],
        *(x, scipy.special.gammaln(x), scipy.special.gamma(x), x % 0.3),
        scipy.special.gammaincinv(x, 0.4),
    )


def _linear_algebra() -> None:
    a = _numbers(40, 40) + 20 * np.eye(40)
    _compare(
        lambda a: [a @ a, pt.linalg.solve(a, a[0]), pt.linalg.cholesky(a @ a.T)],
        *(a, a @ a, np.linalg.solve(a, a[0]), np.linalg.cholesky(a @ a.T)),
    )


def _sorting_and_fourier() -> None:
    x = _numbers(1, 101)
    spectrum = np.fft.rfft(x)
    _compare(
        lambda x: [pt.sort(x), pt.argsort(x), pt.fft.rfft(x)],
        *(x, np.sort(x), np.argsort(x), np.stack([spectrum.real, spectrum.imag], -1)),
    )


def _draws() -> None:
    after, normal = pt.random.shared_rng(seed=1).normal(size=5)
    _, counts = after.poisson(1e10, size=5)  # beyond 32 bits
    results, generator = function([], [normal, counts])(), np.random.default_rng(1)
    assert_allclose(results[0], generator.normal(size=5))
    assert_array_equal(results[1], generator.poisson(1e10, size=5))


def _loop() -> None:
    def program(x: Any) -> list[Any]:
        sums = scan(lambda item, total: total + item, x, pt.zeros(()), return_updates=False)
        return [sums, grad(sums.sum(), x)]

    _compare(program, _numbers(30), _numbers(30).cumsum(), np.arange(30, 0, -1))


def _threads() -> None:
    x = _numbers(400_003)
    _compare(lambda x: [pt.tanh(x), pt.exp(x).sum()], x, np.tanh(x), np.exp(x).sum())


def _python_and_errors() -> None:
    x, i = pt.dvector("x"), pt.lscalar("i")
    repeat = wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])(lambda x: np.repeat(x, 2))
    f = function([x, i], repeat(x + 1)[i])
    assert_array_equal(f([1.0, 2.0], 3), 3.0)
    assert_raises(IndexError, f, [1.0, 2.0], 4)


def _stored_code() -> None:
    x = pt.dvector("x")
    f = function([x], pt.sqrt(x))
    assert_array_equal(f([4.0]), [2.0])
    stored = {path: path.stat().st_mtime_ns for path in cache.folder().iterdir()}
    assert_array_equal(pickle.loads(pickle.dumps(f))([9.0]), [3.0])
    if not stored or stored != {path: path.stat().st_mtime_ns for path in cache.folder().iterdir()}:
        raise RuntimeError("a function was compiled again, though its code should be cached")


TRIALS: dict[str, Callable[[], None]] = {
    "gradient": _gradient,
    "special functions": _special_functions,
    "linear algebra": _linear_algebra,
    "sorting, Fourier": _sorting_and_fourier,
    "random draws": _draws,
    "loops": _loop,
    "threads": _threads,
    "Python, errors": _python_and_errors,
    "pickles, cache": _stored_code,
}
