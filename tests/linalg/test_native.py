"""Factorizations, equations and functions of matrices in native code, beside NumPy and SciPy."""

import mpmath
import numpy as np
import pytest
import scipy.linalg as sl
from linalg_cases import CASES, NATIVE, listed, operand
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.plan.data import KernelStep, PythonStep
from tenfold.tensor import linalg as tl


def steps(f):
    return f.inspect()[1].steps


def native(build, *arrays):
    """The function of these arguments, which has run once, and with no Python."""
    inputs = [pt.tensor(dtype=x.dtype, shape=(None,) * x.ndim) for x in arrays]
    f = tenfold.function(inputs, listed(build(*inputs)), on_unused_input="ignore")
    results = f(*arrays)
    assert [step.node for step in steps(f) if isinstance(step, PythonStep)] == []
    return f, results


def parts(outputs):
    return [part for z in outputs for part in ([z.real, z.imag] if "c" in str(z.dtype) else [z])]


def close(results, expected, tolerance=1e-9, name=""):
    for result, wanted in zip(results, expected, strict=True):
        assert np.shape(result) == np.shape(wanted), name
        assert_allclose(result, wanted, tolerance, tolerance, err_msg=name)


TABLE = {
    name: case
    for name, case in CASES.items()
    if name not in NATIVE and "norm" not in name and name != "schur_complex"
}


@pytest.mark.parametrize(("n", "batch", "dtype"), [(2, (2,), "float32"), (9, (), "float64")])
def test_the_table(n, batch, dtype):
    kinds = sorted({(kind, k) for case in TABLE.values() for k, kind in enumerate(case.kinds)})
    arrays = [operand(kind, n, k, batch).astype(dtype) for kind, k in kinds]
    counts = {}

    def picked(case, values):
        return [values[kinds.index((kind, k))] for k, kind in enumerate(case.kinds)]

    def build(*inputs):
        groups = {name: parts(listed(c.ours(*picked(c, inputs)))) for name, c in TABLE.items()}
        counts.update({name: len(group) for name, group in groups.items()})
        return [x for group in groups.values() for x in group]

    results = iter(native(build, *arrays)[1])
    for name, case in TABLE.items():
        group = [next(results) for _ in range(counts[name])]
        assert {x.dtype.name for x in group} <= {dtype, "int32"}, name
        for index in np.ndindex(batch):
            expected = listed(case.theirs(*(x[index] for x in picked(case, arrays))))
            if name == "eig":  # each vector's sign depends on the build of LAPACK
                values, vectors = (x + 0j for x in expected)
                ours = group[2][index] + 1j * group[3][index]
                expected = [values, vectors * np.sign((ours.conj() * vectors).sum(0).real)]
            tolerance = 1e-9 if dtype == "float64" else 1e-3
            close([x[index] for x in group], parts(expected), tolerance, name)


@pytest.mark.parametrize("shape", [(3, 3), (4, 3), (3, 4), (5, 2), (2, 5)])
def test_tiny_matrices_have_numpys_signs_at_any_scale(shape):
    stack, k = np.random.default_rng(0).normal(size=(70, *shape)), min(shape)
    stack[0], stack[1], stack[2] = 0, np.eye(*shape), -np.triu(stack[2])
    scales = np.resize([1, 1e-305, 1e305, 1e-150, 1], (70, 1, 1))

    def program(m, a):
        square = a[:, :k, :k]
        return [*m.linalg.svd(a), *m.linalg.eigh(square), *m.linalg.qr(a, "complete")]

    u, s, vt, w, v, q, r = native(lambda a: program(pt, a), stack * scales)[1]
    close([u, s / scales[:, 0], vt, w / scales[:, 0], v, q, r / scales], program(np, stack))


def test_tiny_matrices_without_their_bases():
    stack = operand("T", 2, batch=(9,))
    f, results = native(lambda a: [*tl.qr(a, "raw"), tl.qr(a, "r"), *tl.qr(a, "economic")], stack)
    assert {type(step) for step in steps(f)} == {KernelStep}
    for k, a in enumerate(stack):
        raw, r = sl.qr(a, mode="raw")
        expected = *raw, r, *sl.qr(a, mode="r"), *sl.qr(a, mode="economic")
        close([x[k] for x in results], expected)
    results = native(lambda a: [tl.svd(a, compute_uv=False), tl.eigvalsh(a[:, 2:])], stack)[1]
    close(results, [np.linalg.svdvals(stack), np.linalg.eigvalsh(stack[:, 2:])])


def iterative(a):
    return [
        *tl.svd(a), *tl.eigh(a), *parts(tl.eig(a)), *tl.schur(a, sort="iuc"), *tl.qz(a, a.mT),
        tl.pinv(a), tl.expm(a), tl.sqrtm(a), tl.solve_discrete_lyapunov(a / 9, a),
        tl.solve_continuous_lyapunov(a, a), tl.solve_discrete_are(a, a, a, a),
    ]  # fmt: skip


def test_failure_is_nan_in_its_own_item_at_any_lengths():
    a = pt.dtensor3()
    f = tenfold.function([a], iterative(a))
    for count, n in [(4, 3), (5, 7), (4, 1)]:
        stack = operand("P", n, batch=(count,))
        stack[1, -1, 0], stack[2, -1, -1] = np.nan, np.inf
        for result in f(stack):
            assert np.isnan(result[1:3]).all()
            assert np.isfinite(result[::3]).all()
    for shape in [(2, 0, 0), (0, 3, 3)]:
        assert {x.size for x in f(np.ones(shape))} == {0}


def test_rectangles_of_any_lengths():
    a, b = pt.dmatrix(), pt.dmatrix()
    f = tenfold.function([a, b], [*tl.qr(a, pivoting=True), *tl.svd(a), *tl.lstsq(a, b, 1e-9)])
    rng = np.random.default_rng(0)
    for m, n, k in [(9, 7, 2), (6, 40, 1), (0, 3, 2), (3, 0, 1), (1, 1, 0), (70, 30, 3), (5, 1, 1)]:
        x, y = rng.normal(size=(m, n)), rng.normal(size=(m, k))
        factors = sl.qr(x, pivoting=True) if x.size else (np.eye(m), x, np.arange(n))
        close(f(x, y), [*factors, *np.linalg.svd(x), *np.linalg.lstsq(x, y, 1e-9)])
    close(f(x := np.ones((4, 2)), x)[-4:], np.linalg.lstsq(x, x, 1e-9))
    with pytest.raises(np.linalg.LinAlgError, match="not finite"):
        f(np.inf * x, x)


def test_sorted_forms():
    a, b, sorts = operand("M", 7), operand("M", 7, 1), ("lhp", "rhp", "iuc", "ouc")
    build = lambda a, b: [x for s in sorts for x in (*tl.schur(a, sort=s), *tl.qz(a, b, sort=s))]
    circle = {"iuc": lambda x, y: np.hypot(x, y) <= 1, "ouc": lambda x, y: np.hypot(x, y) > 1}
    rows = [(*sl.schur(a, sort=circle.get(s, s))[:2], *sl.ordqz(a, b, s)) for s in sorts]
    expected, inputs = [row[k] for row in rows for k in (0, 1, 2, 3, 6, 7)], pt.dmatrices("a", "b")
    close(native(build, a, b)[1], expected)
    close(tenfold.function(inputs, build(*inputs), mode="FAST_COMPILE")(a, b), expected)


def test_complex_results_leave_native_code():
    a = operand("M", 3, batch=(2,))
    results = native(lambda a: [*tl.eig(a), pt.complex(a.mT, a[0, 0])], a)[1]
    close(results, [*np.linalg.eig(a), a.mT + 1j * a[0, 0]])


def test_pseudo_inverses_of_singular_matrices():
    a = np.outer([1, 2, 3], [1, 2, 3]).astype("float32")
    results = native(lambda a: [tl.pinv(a), tl.pinv(-a, hermitian=True)], a)[1]
    close(results, [a / 196, -a / 196], 1e-6)


@pytest.mark.parametrize("n", [3, 9])
def test_expm_keeps_the_digits_of_each_entry(n):
    stiff = np.diag(-np.geomspace(1e-3, 1e9, n)) + np.eye(n, k=1)
    decayed = np.eye(n, k=1) - 60 * np.eye(n)
    stack = np.stack([stiff, decayed, np.eye(n) + 1e12 * np.eye(n, k=n - 1), 4 * operand("M", n)])
    with mpmath.workdps(40):
        exact = [np.array(mpmath.expm(mpmath.matrix(a)).tolist(), float) for a in stack]
    f, (results,) = native(tl.expm, stack)
    assert_allclose(results, exact, 1e-11)
    assert_array_equal(f(0 * stack)[0][0], np.eye(n))


def test_square_roots_at_the_edges():
    turn, flat = sl.block_diag([[-1, 1e-3], [-1e-3, -1]], 4), np.outer([1, 2, 3], [1, 2, 3])
    stack = np.stack([turn, flat, 0 * flat, np.diag([1, -1, 1]), np.eye(3, k=1)])
    (roots,) = native(tl.sqrtm, stack)[1]
    close(roots[:3], [sl.sqrtm(turn).real, flat / 14**0.5, 0 * flat], 1e-6)
    assert np.isnan(roots[3:]).all()


def test_riccati_in_bad_units_and_without_a_solution():
    a, b, q, r = 3 * operand("S", 3), operand("B", 3), operand("P", 3), operand("P", 2)
    units = np.array([1e-5, 1, 1e6])
    f, (x,) = native(tl.solve_discrete_are, a, b, q, r)
    close([x], [sl.solve_discrete_are(a, b, q, r)])
    (scaled,) = f(a * units / units[:, None], b / units[:, None], q * units * units[:, None], r)
    assert_allclose(scaled, x * units * units[:, None], 1e-9)
    assert_allclose(f(a, b, 1e14 * q, 1e14 * r)[0], 1e14 * x, 1e-9)
    assert np.isnan(f(2 * np.eye(3), 0 * b, q, r)[0]).all()


def test_tridiagonal_factors_on_their_own():
    a, b = operand("M", 6), operand("B", 6)
    factors = native(tl.tridiagonal_lu_factor, a)[1]
    solve = lambda b, *factors: tl.tridiagonal_lu_solve(factors, b, b_ndim=2, transposed=True)
    f, results = native(solve, b, *factors)
    close(results, [sl.solve(np.tril(np.triu(a, -1), 1).T, b)])
    assert np.isfinite(f(b, *factors[:4], np.full(6, 2**30, "int32"))[0]).all()


GRADIENTS = {
    "lyapunov": ("SM", lambda a, q: tl.solve_discrete_lyapunov(a.T, q)),
    "sylvester": ("DPM", lambda a, b, q: tl.solve_sylvester(a, (b + a).T, q)),
    "expm": ("M", tl.expm),
    "qr": ("T", lambda a: tl.qr(a, "economic", pivoting=True)[:2]),
    "lstsq": ("TT", lambda a, b: [*tl.lstsq(a, b), *tl.lstsq(a.T, b[0])]),
    "eig": ("M", lambda a: [abs(w := tl.eig(a)[0]), w[1:].real, w.imag]),
    "tridiagonal": ("GB", lambda a, b: tl.solve(a, b, assume_a="tridiagonal", transposed=True)),
}


@pytest.mark.parametrize(
    ("name", "n"), [("lyapunov", 3), ("sylvester", 3), *((name, 9) for name in GRADIENTS)]
)
def test_gradients_are_native(name, n):
    kinds, program = GRADIENTS[name]
    arrays, rng = [operand(kind, n, k) for k, kind in enumerate(kinds)], np.random.default_rng(0)

    def build(*inputs):
        cost = sum(pt.sin(x + 0.3).sum() for x in listed(program(*inputs)) if x.dtype[0] == "f")
        return [cost, *tenfold.grad(cost, list(inputs))]

    f, (_, *gradients) = native(build, *arrays)
    moves = [1e-6 * rng.normal(size=x.shape) for x in arrays]
    ahead, behind = (f(*(x + s * move for x, move in zip(arrays, moves)))[0] for s in (1, -1))
    assert_allclose(sum(map(np.vdot, gradients, moves)), (ahead - behind) / 2, 1e-5)
    if name == "lyapunov":
        names = [node.op.name for node in f.inspect()[0].nodes]
        assert (names.count("lu"), names.count("schur")) == (1, n > 3)
