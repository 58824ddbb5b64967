"""Every transcendental op: its native value, and each of its partial derivatives."""

import re

import numpy as np
import pytest
from math_kernels import native, op_named, ulp_errors
from mpmath import mp

import tenfold
import tenfold.tensor as pt
from tenfold.graph.op import Primitive
from tenfold.ir.math import MATH
from tenfold.lower import formulas, series  # noqa: F401  (they define math functions)
from tenfold.ops import special
from tenfold.ops.exponential import log1mexp, sigmoid, softplus

# The references are called directly here, without the interpreter's silencing of NumPy.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")

ANY, UNIT, POSITIVE, SHAPE = (-3, 3), (0.05, 0.95), (0.2, 6), (0.4, 7)
HYPERGEOMETRIC = [(-2, 3), (0.3, 3), (0.5, 4), (-3, 0.8)]
DOMAINS = {
    name: domain
    for names, domain in [
        ("exp exp2 expm1 tanh sigmoid softplus sin cos arctan sinh cosh arcsinh", [ANY]),
        ("erf erfc erfcx j0 j1 i0 i1", [ANY]),
        ("log log2 log10 log1p gamma gammaln digamma tri_gamma", [POSITIVE]),
        ("log1p_unit tan arcsin arccos arctanh erfinv erfcinv", [UNIT]),
        ("log1mexp ndtri_exp", [(-9, -0.1)]),
        ("arccosh", [(1.1, 9)]),
        ("pow", [POSITIVE, ANY]),
        ("poch log_poch digamma_rise", [(16, 40), ANY]),
        ("arctan2 owens_t", [ANY, ANY]),
        ("jv ive_dx kv kve log_kve_dv", [ANY, POSITIVE]),
        ("iv ive log_ive_dv", [(-0.9, 3), POSITIVE]),
        ("gammainc gammaincc gammainc_da", [SHAPE, POSITIVE]),
        ("log_ive log_ive_dx log_kve log_kve_dx", [(-0.9, 45), (0.2, 40)]),
        ("log_gammainc log_gammainc_da log_gammainc_dx", [SHAPE, POSITIVE]),
        ("log_gammaincc log_gammaincc_da log_gammaincc_dx", [SHAPE, POSITIVE]),
        ("log_betainc log_betainc_da log_betainc_db log_betainc_dx", [SHAPE, SHAPE, UNIT]),
        ("log_betaincc log_betaincc_da log_betaincc_db log_betaincc_dx", [SHAPE, SHAPE, UNIT]),
        ("gammaincinv gammainccinv", [SHAPE, UNIT]),
        ("betainc betainc_da betainc_db betaincinv", [SHAPE, SHAPE, UNIT]),
        ("hyp2f1 hyp2f1_da hyp2f1_dc", HYPERGEOMETRIC),
    ]
    for name in names.split()
}
# These have a derivative in their last operand only.
LAST_ONLY = {name for name in DOMAINS if re.search("^jv|ve_dx|_d[abc]$", name)}


def points(name):
    rng = np.random.default_rng(4)
    return [rng.uniform(low, high, 19) for low, high in DOMAINS[name]]


def interpreted(inputs, outputs, values):
    return tenfold.function(inputs, outputs, mode="FAST_COMPILE")(*values)


def test_every_op_has_a_row_and_native_code():
    modules = ("tenfold.ops.special_", "tenfold.ops.trigonometric", "tenfold.ops.exponential")
    ops = {
        name
        for name, op in Primitive.by_name.items()
        if op.__module__.startswith(modules)
        and not any(child.__module__.startswith("tenfold.") for child in op.__subclasses__())
    }
    assert ops == {*DOMAINS, "polygamma"}
    assert ops - {*MATH} == {
        "sigmoid",
        "softplus",
        "log1mexp",
        "log_poch",
        "digamma_rise",
    }


@pytest.mark.parametrize(("dtype", "length"), [("float32", 19), ("float64", 19), ("float64", 1)])
def test_compiled_values_match_numpy_and_scipy(dtype, length):
    inputs, values, outputs, expected = [], [], [], []
    for name in DOMAINS:
        given = [x[:length].astype(dtype) for x in points(name)]
        variables = [pt.vector(dtype=dtype) for _ in given]
        inputs += variables
        values += given
        outputs.append(op_named(name)(*variables))
        expected.append(op_named(name).reference(*[x.astype("float64") for x in given]))
    results = tenfold.function(inputs, outputs)(*values)
    tolerance = 1e-6 if dtype == "float32" else 1e-12
    for name, result, wanted in zip(DOMAINS, results, expected):
        assert result.dtype == dtype
        np.testing.assert_allclose(result, wanted, rtol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", [name for name in DOMAINS if not name.endswith("_dv")])
def test_partials_match_finite_differences(name):
    op, values = op_named(name), points(name)
    inputs = [pt.dvector() for _ in values]
    for k in range(len(values))[-1 if name in LAST_ONLY else 0 :]:
        result = interpreted(inputs, tenfold.grad(op(*inputs).sum(), inputs[k]), values)

        def at(step, k=k):
            return op.reference(*[x + step * (j == k) for j, x in enumerate(values)])

        h = 1e-4
        expected = (8 * (at(h) - at(-h)) - (at(2 * h) - at(-2 * h))) / (12 * h)
        np.testing.assert_allclose(result, expected, rtol=1e-7, atol=1e-9)


def test_a_missing_derivative_is_an_error_and_not_zero():
    v, x = pt.dscalar("v"), pt.dscalar("x")
    with pytest.raises((NotImplementedError, TypeError), match="jv"):
        tenfold.grad(special.jv(v, x), v)


def test_complex_operands_and_fractional_orders_are_refused():
    with pytest.raises(TypeError, match="gammaln takes real operands"):
        special.gammaln(pt.vector(dtype="complex128"))
    with pytest.raises(TypeError, match="integer order"):
        special.polygamma(1.5, pt.dvector())


def test_composed_functions_match_mpmath():
    a, x = pt.dscalar(), pt.dscalar()
    outputs = [f(a, x) for f in (special.iv, special.kv, special.gammal, special.gammau)]
    results = interpreted([a, x], [*outputs, special.kn(2, x)], [1.5, 2.25])
    expected = [
        mp.besseli(1.5, 2.25), mp.besselk(1.5, 2.25), mp.gammainc(1.5, 0, 2.25),
        mp.gammainc(1.5, 2.25), mp.besselk(2, 2.25),
    ]  # fmt: skip
    np.testing.assert_allclose(results, np.array(expected, float), rtol=1e-13)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_expanded_ops_are_within_their_bounds(dtype):
    rng = np.random.default_rng(5)
    parts = [rng.uniform(-end, end, 150) for end in (1e-9, 2, 40, 105, 750)]
    values = np.concatenate([*parts, [0, np.inf, -np.inf, np.nan]]).astype(dtype)
    x = pt.vector(dtype=dtype)
    results = tenfold.function([x], [sigmoid(x), softplus(x), log1mexp(-abs(x))])(values)
    rows = [
        (lambda x: 1 / (1 + mp.exp(-x)), [0.5, 1, 0]),
        (lambda x: mp.log1p(mp.exp(x)), [np.log(2), np.inf, 0]),
        (lambda x: mp.log1p(-mp.exp(-abs(x))), [-np.inf, 0, 0]),
    ]
    for result, (exact, edges) in zip(results, rows):
        assert ulp_errors(result[:-4], exact, [values]).max() <= 4
        np.testing.assert_allclose(result[-4:], [*edges, np.nan], rtol=2 * np.finfo(dtype).eps)


def test_polygamma_matches_mpmath():
    order, x = (a.ravel() for a in np.meshgrid([0, 1, 2, 5, 30], [-7.3, -0.2, 1e-3, 2.5, 45, 1e6]))
    expected = [float(mp.psi(int(n), t)) for n, t in zip(order, x)]
    np.testing.assert_allclose(native("polygamma", [order, x]), expected, rtol=1e-13)
    np.testing.assert_allclose(special.polygamma.reference(order, x), expected, rtol=1e-13)
    edges = [[2, 2, 1, 2, -1, 1.5], [np.inf, 0, -3, np.nan, 1, 1]]
    for result in (native("polygamma", edges), special.polygamma.reference(*edges)):
        np.testing.assert_array_equal(result, [0, -np.inf, np.inf, np.nan, np.nan, np.nan])
    t = pt.dscalar()
    slope = interpreted([t], tenfold.grad(special.polygamma(2, t), t), [2.5])
    np.testing.assert_allclose(slope, float(mp.psi(3, 2.5)), rtol=1e-13)


def lower_gamma(a, x):
    """Up to a constant: the smaller tail keeps its digits."""
    if x < a:
        return mp.gammainc(a, 0, x, regularized=True)
    return -mp.gammainc(a, x, regularized=True)


def lower_beta(a, b, x):
    if x < 0.6:
        return mp.betainc(a, b, 0, x, regularized=True)
    return -mp.betainc(b, a, 0, 1 - x, regularized=True)


GAMMA_POINTS = [(1e-3, 0.5), (0.5, 1e-9), (1, 2), (2, 3), (3, 200), (40, 3), (500.5, 490), (0.1, 9)]
BETA_POINTS = [
    (0.01, 0.02, 0.3), (1, 1, 0.5), (2, 3, 1e-9), (2, 3, 1 - 1e-9), (5, 1, 0.2), (300, 200, 0.59),
    (80, 0.5, 0.1), (0.5, 90, 0.8),
]  # fmt: skip
GAUSS_POINTS = [
    (1, 2, 3, 0.5), (-2, 1.5, 2.5, 0.7), (0, 2, 3, 0.3), (0.5, 1.5, 2.25, 0.99), (1.3, 2, 3.5, -40),
    (1.5, 2.5, -3.5, 0.4), (0.5, 0.7, 4.1, 1), (2, 3, 4, 0), (2, 3, 2, -1),
]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "exact", "orders", "rows"),
    [
        ("gammainc_da", lower_gamma, (1, 0), GAMMA_POINTS),
        ("betainc_da", lower_beta, (1, 0, 0), BETA_POINTS),
        ("betainc_db", lower_beta, (0, 1, 0), BETA_POINTS),
        ("hyp2f1_da", mp.hyp2f1, (1, 0, 0, 0), GAUSS_POINTS),
        ("hyp2f1_dc", mp.hyp2f1, (0, 0, 1, 0), GAUSS_POINTS),
    ],
)
def test_shape_derivatives_match_mpmath_far_into_the_tails(name, exact, orders, rows):
    with mp.workdps(25):
        expected = [float(mp.diff(exact, [mp.mpf(x) for x in row], orders)) for row in rows]
    operands = np.array(rows, float).T
    np.testing.assert_allclose(native(name, operands), expected, rtol=1e-11)
    np.testing.assert_allclose(op_named(name).reference(*operands), expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("name", "zeros", "invalid"),
    [
        ("gammainc_da", [(2, 0), (2, np.inf), (2, 1e300)], [(-1, 1), (1, -1), (np.nan, 1)]),
        ("betainc_da", [(2, 3, 0), (0.5, 0.5, 1)], [(0, 1, 0.5), (1, 1, 2), (1, 1, np.nan)]),
        ("betainc_db", [(2, 3, 0), (0.5, 0.5, 1)], [(1, -1, 0.5), (1, np.nan, 0.5)]),
        ("hyp2f1_da", [(1, 0, 3, 0.5)], [(1, 2, 3, 1.5), (1, 2, -2, 0.5), (1, 2, 3, 1)]),
    ],
)
def test_shape_derivatives_at_and_beyond_the_ends(name, zeros, invalid):
    operands = np.array(zeros + invalid, float).T
    expected = [0] * len(zeros) + [np.nan] * len(invalid)
    np.testing.assert_array_equal(native(name, operands), expected)
    np.testing.assert_array_equal(op_named(name).reference(*operands), expected)


@pytest.mark.parametrize(
    ("name", "point", "expected"),
    [
        ("gammainc", (1, 0), (0, 1)),
        ("gammainc", (3, 0), (0, 0)),
        ("gammaincc", (3, np.inf), (0, 0)),
        ("gammaincinv", (3, 0), (0, np.inf)),
        ("betainc", (1, 4, 0), (0, 0, 4)),
        ("betainc", (4, 1, 1), (0, 0, 4)),
        ("betainc", (2, 2, 1), (0, 0, 0)),
        ("erfcx", (1e9,), (-1e-18 / np.sqrt(np.pi),)),
        ("erfcx", (np.inf,), (0,)),
        ("ndtri_exp", (-1e12,), (1 / np.sqrt(2e12),)),
        ("log1mexp", (0.0,), (-np.inf,)),
        ("log1mexp", (-0.0,), (-np.inf,)),
        ("i1", (0,), (0.5,)),
        ("j1", (0,), (0.5,)),
        ("pow", (0, 2), (0, 0)),
        ("pow", (0, 0), (0, 0)),
    ],
)
def test_gradients_at_the_edges_of_domains(name, point, expected):
    inputs = [pt.dscalar() for _ in point]
    results = interpreted(inputs, tenfold.grad(op_named(name)(*inputs), inputs), point)
    np.testing.assert_allclose(results, expected, rtol=1e-9)
