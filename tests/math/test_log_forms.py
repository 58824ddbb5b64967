"""The log forms of special functions, natively and in NumPy, against mpmath far into the tails."""

import itertools

import numpy as np
import pytest
from math_kernels import native, op_named
from mpmath import mp

import tenfold
import tenfold.tensor as pt
from tenfold.lower import formulas, series  # noqa: F401  (they define math functions)

INF, NAN = np.inf, np.nan


def check(name, rows, expected, rtol):
    operands = np.array(rows, float).T
    expected = np.array([float(x) for x in expected])
    for result in (native(name, operands, lanes=1), op_named(name).reference(*operands)):
        wrong = ~np.isclose(result, expected, rtol=rtol, atol=1e-300, equal_nan=True)
        assert not wrong.any(), (name, list(zip(operands.T[wrong], result[wrong], expected[wrong])))


def slope(exact, row, k):
    step = abs(mp.mpf(row[k])) * mp.mpf("1e-25")
    ends = [exact(*row[:k], row[k] + side * step, *row[k + 1 :]) for side in (1, -1)]
    return (ends[0] - ends[1]) / (2 * step)


def log_tail(upper, tail, small_is_upper):
    return mp.log(tail) if upper == small_is_upper else mp.log1p(-tail)


GAMMA = [
    *itertools.product([1e-9, 0.3, 2.5, 40.5], [1e-300, 1e-9, 0.7, 3, 30, 600, 5e3, 1e12]),
    (2.5, 1e300), (5000.5, 10), (5000.5, 4600), (5000.5, 5010), (5000.5, 5400), (5000.5, 1e5),
    (1e9 + 0.5, 1e8),
]  # fmt: skip
BETA = [
    *itertools.product([1e-6, 2.5, 300.5], [0.4, 400.25], [1e-300, 1e-9, 0.05, 0.45, 1 - 1e-12]),
    (1e9, 0.5, 0.3), (2.5, 1e12, 1e-12), (2.5, 1e12, 1e-20), (3000.5, 2000.25, 0.2),
]  # fmt: skip


@pytest.mark.parametrize("upper", [False, True])
def test_incomplete_gamma(upper):
    def exact(a, x):
        if x > a + 1:
            return log_tail(upper, mp.gammainc(a, x, regularized=True), True)
        lower = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x)
        return log_tail(upper, lower, False)

    name, rows = "log_gammainc" + "c" * upper, [[mp.mpf(x) for x in row] for row in GAMMA]
    with mp.workdps(60):
        check(name, rows, [exact(*row) for row in rows], 1e-11)
        check(name + "_dx", rows, [slope(exact, row, 1) for row in rows], 1e-11)
        rows = [row for row in rows if row[1] < 1e100]  # beyond, the difference needs more digits
        check(name + "_da", rows, [slope(exact, row, 0) for row in rows], 1e-10)


@pytest.mark.parametrize("upper", [False, True])
def test_incomplete_beta(upper):
    def exact(a, b, x):
        beyond = x * (a + b + 2) > a + 1
        a, b, x = (b, a, 1 - x) if beyond else (a, b, x)
        kernel = mp.exp(a * mp.log(x) + b * mp.log1p(-x)) / (a * mp.beta(a, b))
        return log_tail(upper, kernel * mp.hyp2f1(a + b, 1, a + 1, x), beyond)

    name, rows = "log_betainc" + "c" * upper, [[mp.mpf(x) for x in row] for row in BETA]
    with mp.workdps(60):
        check(name, rows, [exact(*row) for row in rows], 1e-11)
        for k, operand in enumerate("abx"):
            check(f"{name}_d{operand}", rows, [slope(exact, row, k) for row in rows], 1e-8)


@pytest.mark.parametrize(
    ("name", "row", "expected"),
    [
        ("log_gammainc", (2, 0), (-INF, 0, 0)),
        ("log_gammainc", (2, INF), (0, 0, 0)),
        ("log_gammaincc", (2, 0), (0, 0, 0)),
        ("log_gammaincc", (1, 0), (0, 0, -1)),
        ("log_gammaincc", (0.5, 0), (0, 0, -INF)),
        ("log_gammaincc", (2, INF), (-INF, 0, 0)),
        ("log_gammainc", (2, -1), (NAN,) * 3),
        ("log_gammaincc", (-1, 5), (NAN,) * 3),
        ("log_gammaincc", (2, NAN), (NAN,) * 3),
        ("log_betainc", (2, 3, 0), (-INF, 0, 0, 0)),
        ("log_betainc", (4, 1, 1), (0, 0, 0, 4)),
        ("log_betaincc", (1, 4, 0), (0, 0, 0, -4)),
        ("log_betaincc", (2, 3, 1), (-INF, 0, 0, 0)),
        ("log_betainc", (2, 3, 1.5), (NAN,) * 4),
        ("log_betaincc", (-2, 3, 1), (NAN,) * 4),
    ],
)
def test_ends_of_the_incomplete_functions(name, row, expected):
    suffixes = ["", "_da", "_dx"] if len(row) == 2 else ["", "_da", "_db", "_dx"]
    for suffix, wanted in zip(suffixes, expected, strict=True):
        check(name + suffix, [row], [wanted], 1e-14)


ORDERS, ARGUMENTS = (
    [0, 0.3, 1, 2.5, 21.3, 29.9, 250.5],
    [1e-300, 9e-9, 2e-8, 0.6, 22, 31, 3e9, 1e30],
)


@pytest.mark.parametrize("name", ["ive", "kve"])
def test_modified_bessel_functions(name):
    function, sign = (mp.besseli, 1) if name == "ive" else (mp.besselk, -1)
    rows = [
        *itertools.product(ORDERS, ARGUMENTS),
        (-3, 0.5),
        (-0.5, 2),
        (-2.5, 3e9),
        (1e5 + 0.5, 3),
    ]
    with mp.workdps(80):
        rows = [[mp.mpf(x) for x in row] for row in rows]
        values = [function(v, x) * mp.exp(-sign * x) for v, x in rows]
        rates = [v / x + sign * (function(v + 1, x) / function(v, x) - 1) for v, x in rows]
        check(name, rows, values, 1e-12)
        check(f"log_{name}_dx", rows, rates, 1e-12)
    with mp.workdps(400):  # the logarithm may be as small as x
        logarithms = [mp.log(y) if abs(y - 1) > 1e-50 else -x for y, (_, x) in zip(values, rows)]
    check(f"log_{name}", rows, logarithms, 1e-8)


def test_ends_and_signs_of_modified_bessel_functions():
    rows = [(0, 0), (2, 0), (50, 0), (2, INF), (0.5, -40), (2, NAN), (NAN, 50)]
    check("ive", rows, [1, 0, 0, 0, NAN, NAN, NAN], 0)
    check("log_ive", rows, [0, -INF, -INF, -INF, NAN, NAN, NAN], 0)
    check("log_ive_dx", rows, [0, INF, INF, 0, NAN, NAN, NAN], 0)
    check("kve", rows, [INF, INF, INF, 0, NAN, NAN, NAN], 0)
    check("log_kve", rows, [INF, INF, INF, -INF, NAN, NAN, NAN], 0)
    check("log_kve_dx", rows, [-INF, -INF, -INF, 0, NAN, NAN, NAN], 0)
    rows = list(itertools.product([0, 1, 2, -3], [-0.5, -1e12]))
    values = [mp.besseli(v, x) * mp.exp(x) for v, x in rows]
    check("ive", rows, values, 1e-13)
    check("log_ive", rows, [mp.log(y) if y > 0 else NAN for y in values], 1e-13)


def test_jax_runs_the_log_forms_that_rules_make_of_its_functions():
    pytest.importorskip("jax")
    x = pt.dvector("x")
    orders = {"gammainc": [2.5], "gammaincc": [2.5], "betainc": [2.5, 3], "betaincc": [2.5, 3]}
    forms = [op_named(f"log_{name}")(*shapes, x) for name, shapes in orders.items()]
    forms += [op_named(name)(v, x) for name in ("ive", "log_ive") for v in (0, 1)]
    outputs = forms + [tenfold.grad(y.sum(), x) for y in forms if y.op.name != "ive"]
    modes = ("JAX", "FAST_COMPILE")
    np.testing.assert_allclose(*(tenfold.function([x], outputs, mode=m)([0.2, 0.7]) for m in modes))
