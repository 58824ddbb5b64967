"""A C function with a team of threads of its own."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import tenfold
import tenfold.tensor as pt
from tenfold.compile.pointer import c_function
from tenfold.native import pool
from tenfold.native.runtime import Runtime
from tenfold.tensor import linalg as tl

DENSITY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, *[ctypes.c_void_p] * 4)


def scatters(lib, x, rng):
    first, second = rng.integers(200, size=(2, 200_000))
    return lib.tanh(x[first] - x[second] * rng.normal(size=200_000)).sum()


def design(lib, x, rng):
    return lib.tanh(rng.normal(size=(3000, 200)) / 20 @ x).sum()


def process(lib, x, rng):
    factor = lib.linalg.cholesky(lib.exp(-((x[:, None] - x) ** 2)) + np.eye(200))
    given = rng.normal(size=(200, 100))
    solved = tl.solve_triangular(factor, given, lower=True) if lib is pt else None
    return lib.sin(np.linalg.solve(factor, given) if solved is None else solved).sum()


def products(lib, x, rng):
    wide = lib.sin(x[:, None] * rng.normal(size=70))
    return lib.tanh(wide @ rng.normal(size=(70, 333)) / 9).sum() + lib.cos(wide.T @ wide).sum()


def compiled(cost):
    x = pt.vector(shape=(200,))
    value = cost(pt, x, np.random.default_rng(0))
    return c_function(x, [tenfold.grad(value, x), value])


def called(function, point):
    gradient, value = np.empty_like(point), np.empty(1)
    addresses = (array.ctypes.data for array in (point, gradient, value))
    assert not DENSITY(function.address)(point.size, *addresses, function.data)
    return np.r_[value, gradient]


@pytest.fixture
def teams(monkeypatch):
    """The state of each team that is made."""
    made, team = [], Runtime.team

    @contextmanager
    def noted(self, threads):
        with team(self, threads) as state:
            made.append(state)
            yield state

    monkeypatch.setattr(Runtime, "team", noted)
    with threadpool_limits(1, "blas"):
        yield made


@pytest.mark.parametrize("cost", [scatters, design, process, products])
def test_a_team_changes_no_result(cost, teams):
    function, point = compiled(cost), np.sin(np.arange(200.0))
    plain = lambda x: cost(np, x, np.random.default_rng(0))
    alone, step = called(function, point), 1e-6 * np.cos(np.arange(200.0) ** 2)
    assert_allclose(alone[0], plain(point), 1e-10)
    assert_allclose(2 * alone[1:] @ step, plain(point + step) - plain(point - step), 1e-5)
    assert not function.wakes_blas
    for count in (2, 5):
        with function.on_threads(count) as shared:
            for _ in range(3):
                if cost in (process, products):  # which call BLAS
                    assert_allclose(called(shared, point), alone, 1e-10, 1e-10)
                else:
                    assert_array_equal(called(shared, point), alone)
        assert teams[-1][pool.STARTED] == count - 1
        assert_allclose(called(shared, point), alone, 1e-10, 1e-10)  # now without its workers


def test_teams_work_at_once_on_one_function(teams):
    function, points = compiled(design), np.random.default_rng(1).normal(size=(3, 200))

    def work(point):
        with function.on_threads(2) as shared:
            return [called(shared, point) for _ in range(5)]

    with ThreadPoolExecutor(3) as threads:
        for point, results in zip(points, threads.map(work, points)):
            assert_array_equal(results, [called(function, point)] * 5)
    assert len(teams) == 3


def test_brief_work_gets_no_team(teams):
    function = compiled(lambda lib, x, rng: lib.tanh(x).sum())
    with function.on_threads(4) as shared:
        assert shared is function and not teams


def test_panels_give_the_same_bits_on_any_number_of_threads(teams):
    def cost(lib, x, rng):
        factor = tl.cholesky(pt.exp(-((x[:, None] - x) ** 2)) + np.eye(200))
        return pt.sin(factor * rng.normal(size=(200, 200))).sum()

    function, point = compiled(cost), np.sin(np.arange(200.0))
    with function.on_threads(3) as shared:
        assert_array_equal(called(shared, point), called(function, point))
        assert_array_equal(called(shared, point / 2), called(function, point / 2))
