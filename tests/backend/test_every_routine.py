"""One small program for each kind of native code. It is brief enough to run under emulation."""

import numpy as np
import pytest
import scipy.linalg as sl
from linalg_cases import band, listed, operand
from numpy.testing import assert_allclose
from scipy import sparse, special

import tenfold
import tenfold.sparse as ts
import tenfold.tensor as pt
from tenfold.lower.registry import REGISTRY
from tenfold.plan.data import PythonStep, RoutineStep
from tenfold.tensor import linalg as tl

numbers = np.random.default_rng(0)
VECTOR, TABLE, LARGE = (numbers.normal(size=shape) for shape in (600, (200, 70), (600, 600)))
SQUARE, POSITIVE = operand("D", 9), operand("P", 30)
EDGES = np.resize([np.nan, 1.5, -np.inf, 0.25, np.inf, -3], 37)
SPARSE = sparse.csr_array(LARGE * (LARGE > 2))


def factor_and_pullback(a):
    factor = tl.cholesky((a + a.T) / 2)
    return [factor, tenfold.grad(2 * pt.log(pt.diag(factor)).sum(), a)]


def logistic(table, weights):
    cost = pt.softplus(table @ weights).sum()
    return [cost, tenfold.grad(cost, weights)]


def edges(xp, x):
    small = (x > 0).astype("int8") - 2
    extremes = xp.maximum(x, x[::-1]), xp.minimum(x, 0.3), x.max(), x[1::2].min()
    return [*extremes, (x > 1) * x, small * x, xp.floor(x), xp.exp(x.astype("float32"))]


def draws():
    after, normal = pt.random.shared_rng(seed=1).normal(size=5)
    return [normal, pt.sort(after.permutation(20)[1])]


def spectrum(x):
    return np.fft.rfft(x).view("float64").reshape(1, -1, 2)


# Our program, its reference, and their operands.
PROGRAMS = {
    "edges": (lambda x: edges(pt, x), lambda x: edges(np, x), EDGES),
    "row blocks": (
        logistic,
        lambda x, w: [np.logaddexp(0, x @ w).sum(), special.expit(x @ w) @ x],
        *(TABLE, VECTOR[:70]),
    ),
    "special functions": (
        lambda x: [pt.gammainc(2.5, x), pt.gammaln(x), pt.gammaincinv(x, 0.4)],
        lambda x: [special.gammainc(2.5, x), special.gammaln(x), special.gammaincinv(x, 0.4)],
        0.1 + abs(VECTOR[:21]),
    ),
    "panels": (factor_and_pullback, lambda a: [np.linalg.cholesky(a), sl.inv(a)], POSITIVE),
    "products": (
        lambda a: [a @ a[:, :3], a[:20] @ a[:, :20]],
        lambda a: [a @ a[:, :3], a[:20] @ a[:, :20]],
        LARGE,
    ),
    "LAPACK": (
        lambda a: [tl.solve(a, a[0], assume_a="tridiagonal"), tl.eigvalsh(a), tl.expm(a)],
        lambda a: [sl.solve(band(a), a[0]), sl.eigvalsh(a), sl.expm(a)],
        SQUARE,
    ),
    "eigenvalues": (lambda a: tl.eig(a)[0], lambda a: sl.eig(a)[0], SQUARE),
    "order": (
        lambda x: [pt.argsort(x), pt.searchsorted(pt.sort(x), x), x[x > 0], x.argmax(), x.cumsum()],
        lambda x: [np.argsort(x), np.searchsorted(np.sort(x), x), x[x > 0], x.argmax(), x.cumsum()],
        VECTOR,
    ),
    "Fourier": (
        lambda x: [pt.fft.rfft(x[:, :64]), pt.fft.rfft(x[:, :34])],
        lambda x: [spectrum(x[0, :64]), spectrum(x[0, :34])],
        VECTOR[None],
    ),
    "sparse": (
        lambda x: [ts.dot(SPARSE, x), ts.dot(ts.csr_from_dense(x[None, :9]), x[:9])],
        lambda x: [SPARSE @ x, x[None, :9] @ x[:9]],
        VECTOR,
    ),
    "draws": (draws, lambda: [np.random.default_rng(1).normal(size=5), np.arange(20)]),
}


@pytest.fixture(scope="module")
def results():
    """Each program's values, and the steps that gave them."""
    found = {}
    for name, (program, _, *values) in PROGRAMS.items():
        inputs = [pt.tensor(dtype=x.dtype, shape=x.shape) for x in values]
        f = tenfold.function(inputs, listed(program(*inputs)))
        found[name] = f(*values), f.inspect()[1].steps
    return found


@pytest.mark.parametrize("name", PROGRAMS)
def test_values(name, results):
    (_, reference, *values), (found, steps) = PROGRAMS[name], results[name]
    assert not any(isinstance(step, PythonStep) for step in steps)
    with np.errstate(invalid="ignore"):
        expected = listed(reference(*values))
    for result, right in zip(found, expected, strict=True):
        assert_allclose(result, right, 1e-6 if result.dtype == "float32" else 1e-10, 1e-11)


def test_every_module_of_routines_takes_part(results):
    def modules(routines):
        return {getattr(routine.emit, "func", routine.emit).__module__ for routine in routines}

    steps = [step for _, each in results.values() for step in each if isinstance(step, RoutineStep)]
    known = [entry.routine for entry in REGISTRY.values() if entry.routine]
    assert modules(known) - modules(step.routine for step in steps) == set()
