"""The special functions that share vector code, at the bounds that docs/accuracy.md states."""

import itertools
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest
from math_kernels import PLAIN_CPU, native, op_named
from mpmath import mp
from numpy.testing import assert_allclose, assert_array_equal

import tenfold
import tenfold.tensor as pt
from tenfold.ir.builder import CodeBuilder
from tenfold.ir.expand import expand_math
from tenfold.ir.math import FAMILIES

COUNT = 8  # points in each region: mpmath is slow
INF, NAN = np.inf, np.nan
MEMBERS = {family.name: family.members for family in FAMILIES}


def op_for(name):
    """The orders 0 and 1 are no ops of their own, and `betaincc` is none at all."""
    if "0e" in name or "1e" in name:
        general = op_named(name.replace("0e", "ve").replace("1e", "ve"))
        return lambda x: general(int("1e" in name), x)
    return op_named(name)


@cache
def compiled(family, arity):
    inputs = [pt.dvector() for _ in range(arity)]
    names = [name for name in MEMBERS[family] if name != "betaincc"]
    function = tenfold.function(inputs, [op_for(name)(*inputs) for name in names])
    return lambda *operands: dict(zip(names, function(*operands)))


def slope(function, point, k):
    step = abs(point[k]) * mp.mpf("1e-20")
    ends = [function(*point[:k], point[k] + side * step, *point[k + 1 :]) for side in (1, -1)]
    return (ends[0] - ends[1]) / (2 * step)


def tails(name, shapes, small, is_upper, point):
    """Every member, from the smaller tail."""
    tail, sign = small(*point), -1 if is_upper else 1
    slopes = {along: slope(small, point, k) for k, along in enumerate(shapes + "x")}
    own, other = (f"{name}c", name) if is_upper else (name, f"{name}c")
    found = {
        own: tail,
        other: 1 - tail,
        f"log_{own}": mp.log(tail),
        f"log_{other}": mp.log1p(-tail),
    }
    for along, change in slopes.items():
        found[f"{name}_d{along}"] = sign * change
        found[f"log_{own}_d{along}"] = change / tail
        found[f"log_{other}_d{along}"] = -change / (1 - tail)
    return found


def exact_gamma(a, x):
    def lower(a, x):
        series = mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        return mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * series

    def upper(a, x):
        return mp.gammainc(a, x, regularized=True)

    is_upper = x > a + 20 + 6 * mp.sqrt(a)
    return tails("gammainc", "a", upper if is_upper else lower, is_upper, (a, x))


def exact_beta(a, b, x):
    def lower(a, b, x):
        kernel = mp.exp(a * mp.log(x) + b * mp.log1p(-x)) / (a * mp.beta(a, b))
        return kernel * mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)

    is_upper = x * (a + b + 2) > a + 1
    small = (lambda a, b, x: lower(b, a, 1 - x)) if is_upper else lower
    return tails("betainc", "ab", small, is_upper, (a, b, x))


def bessel(name, function, point):
    value, in_x = function(*point), slope(function, point, len(point) - 1)
    found = {name: value, f"{name}_dx": in_x, f"log_{name}": mp.log(value)}
    found[f"log_{name}_dx"] = in_x / value
    return found | ({f"log_{name}_dv": slope(function, point, 0) / value} if point[1:] else {})


def exact_low_orders(x):
    found = {f"i{v}": mp.besseli(v, x) for v in (0, 1)}
    for v in (0, 1):
        found |= bessel(f"i{v}e", lambda x, v=v: mp.besseli(v, x) * mp.exp(-x), (x,))
    return found


def exact_any_order(name, function, sign, v, x):
    found = bessel(f"{name}e", lambda v, x: function(v, x) * mp.exp(sign * x), (v, x))
    return found | {name: found[f"{name}e"] * mp.exp(-sign * x)}


def exact_owens_t(h, a):
    end = min(a, 15 / h)
    cuts = [0, *(2**k for k in range(int(mp.log(end, 2)))), end]
    with mp.workdps(20):
        bell = mp.quad(lambda t: mp.exp(-h * h * t * t / 2) / (1 + t * t), cuts)
    return {"owens_t": mp.exp(-h * h / 2) * bell / (2 * mp.pi)}


EXACT = {
    "gamma_tails": exact_gamma,
    "beta_tails": exact_beta,
    "low_orders": exact_low_orders,
    "first_kind": partial(exact_any_order, "iv", mp.besseli, -1),
    "second_kind": partial(exact_any_order, "kv", mp.besselk, 1),
    "owens_t": exact_owens_t,
}


def sample(family, count=COUNT):
    rng = np.random.default_rng(7)

    def even(low, high):
        return rng.uniform(low, high, count)

    def powers(low, high):
        return 10 ** even(low, high)

    a, b = powers(1, 3.3), powers(1, 3.3)
    odds = a / b * np.exp(even(-5, 5) * np.sqrt(1 / a + 1 / b))
    regions = {
        "gamma_tails": [
            (even(0, 9), even(0, 12)),
            (powers(-3, 2), powers(-9, 2.7)),
            (a, a * np.exp(even(-5, 5) / np.sqrt(a))),
            (np.ceil(even(0, 40)), even(0, 50)),
        ],
        "beta_tails": [
            (even(0, 9), even(0, 9), even(0, 1)),
            (powers(-2, 2), powers(-2, 2), 1 / (1 + powers(-8, 8))),
            (a, b, odds / (1 + odds)),
            (np.ceil(even(0, 40)), np.ceil(even(0, 40)), even(0, 1)),
        ],
        "low_orders": [(even(0, 16),), (even(15, 40),), (powers(-12, 2.8),)],
        "first_kind": [(even(-1, 9), even(0, 30)), (even(0, 40), even(0, 40)), (b, powers(-9, 3))],
        "second_kind": [(even(-9, 9), even(0, 9)), (even(0, 40), powers(-9, 2))],
        "owens_t": [(even(0, 9), even(0, 2)), (powers(-3, 1.5), powers(-3, 2))],
    }
    return [np.concatenate(column) for column in zip(*regions[family])]


def allowance(family, name, exact):
    """The bound of docs/accuracy.md on the error of one result."""
    size = abs(exact[name])
    if family == "owens_t":
        return 1e-14 * size
    if family == "low_orders":
        return 1e-13 * max(size, 1e-2 * (name[-6:] == "i1e_dx")) if "_" in name else 4e-15 * size
    if family.endswith("tails"):
        return (1e-11 if name.endswith(("_da", "_db")) else 1e-12) * size
    # These have zeros, near which the error is absolute.
    scale = abs(exact["ive"]) if name == "ive_dx" else name.startswith("log_")
    return 1e-12 * max(size, scale * 0.1)


@pytest.mark.parametrize("family", EXACT)
def test_error_is_within_the_stated_bound(family):
    operands = sample(family)
    results = compiled(family, len(operands))(*operands)
    with mp.workdps(60):
        for k, point in enumerate(zip(*operands)):
            exact = EXACT[family](*map(mp.mpf, point))
            for name, result in results.items():
                if 1e-300 < abs(exact[name]) < 1e300:
                    error = abs(result[k] - exact[name])
                    assert error <= allowance(family, name, exact), (name, point)


def test_every_family_has_a_reference():
    assert set(EXACT) == set(MEMBERS)


@pytest.mark.parametrize("family", EXACT)
def test_a_lane_owes_nothing_to_its_neighbours(family):
    operands = sample(family, 40)
    for x in operands:
        x[:: len(x) // 5] = np.resize([0, NAN, INF, -1, 1e300, 1e-300], len(x[:: len(x) // 5]))
        operands = [np.roll(y, 1) for y in operands]
    function, order = compiled(family, len(operands)), np.argsort(operands[-1])
    shuffled, few = function(*(x[order] for x in operands)), function(*(x[:3] for x in operands))
    for name, result in function(*operands).items():
        assert_array_equal(shuffled[name], result[order], name)
        assert_array_equal(few[name], result[:3], name)


@pytest.mark.parametrize(
    ("family", "name"),
    [
        ("gamma_tails", "log_gammaincc_da"),
        ("beta_tails", "betainc_db"),
        ("low_orders", "i1"),
        ("first_kind", "ive"),
        ("second_kind", "log_kve"),
        ("owens_t", "owens_t"),
    ],
)
def test_any_width_dtype_and_cpu(family, name):
    operands = [x.astype("float32") for x in sample(family)]
    expected = native(name, operands)
    with np.errstate(over="ignore"):
        assert_array_equal(native(name, operands, "float32", 32), expected.astype("float32"))
    assert_allclose(native(name, operands, lanes=1, target=PLAIN_CPU), expected, rtol=1e-11)


SHAPES = [1e-12, 0.5, 1, 3, 2e5]
ORDERS = [0, 1, -1, 2, 0.5, -1.5, 50]


@pytest.mark.parametrize(
    ("family", "columns"),
    [
        ("gamma_tails", [[*SHAPES, -1, NAN], [0, 1e-300, 0.5, 2e5, 1e300, INF, -1, NAN]]),
        ("beta_tails", [[0.5, 1, 3e5, -1, NAN], [1, 3, 3e5], [0, 1e-300, 0.5, 1, 2, NAN]]),
        ("low_orders", [[0, -0.0, 1e-300, -3, -40, INF, -INF, NAN]]),
        ("first_kind", [ORDERS, [1e-20, 3, -3, -40, INF, NAN]]),
        ("first_kind", [[0, 1, -1, 2, 0.5, 50], [0]]),
        ("second_kind", [ORDERS, [0, 1e-20, 3, -3, INF, NAN]]),
        ("owens_t", [[0, -1, INF, NAN], [0, 1, -2, INF, NAN]]),
    ],
)
def test_ends_and_rare_lanes_agree_with_the_reference(family, columns):
    operands = np.array(list(itertools.product(*columns)), float).T
    for name, result in compiled(family, len(columns))(*operands).items():
        node = op_for(name)(*map(pt.constant, operands)).owner
        with np.errstate(all="ignore"):
            expected = node.op.reference(*(x.data for x in node.inputs))
        assert_allclose(result, expected, rtol=1e-9, atol=1e-300, err_msg=name)


def test_the_mean_of_a_huge_shape():
    shape = 1e15  # which no fraction would reach
    assert_allclose(native("gammainc", [shape, shape]), 0.5, rtol=1e-7)
    assert_allclose(native("log_betainc", [shape, shape, 0.5]), np.log(0.5), rtol=1e-7)


def test_a_value_and_its_slopes_are_one_call():
    b = CodeBuilder("f", [("float64", 8)] * 2)
    a, x = b.parameters
    tail = [b.math(f"log_gammaincc{end}", a, x) for end in ("", "_da", "_dx")]
    b.finish(*tail, b.math("ive", 0, x), b.math("ive", 1, x), b.math("ive_dx", 0, x))
    expand_math(b.function)
    callees = [value.setting.name for value in b.function.block.body if value.op == "call"]
    assert callees == ["gamma_tails.float64x8", "low_orders.float64x8"]


def kv_by_recurrence(v, x):
    """mpmath's own loses all its digits at a large order."""
    low = mp.frac(v)
    before, at = mp.besselk(low - 1, x), mp.besselk(low, x)
    for k in range(int(v)):
        before, at = at, before + 2 * (low + k) / x * at
    return at


@pytest.mark.parametrize("mode", ["FAST_RUN", "FAST_COMPILE"])
def test_modified_bessel_functions_are_finite_wherever_their_result_is(mode):
    v, x = pt.dscalars("v", "x")
    plain = [pt.iv(v, x), pt.kv(v, x)]
    outputs = [y for f in plain for y in (f, *tenfold.grad(f, [v, x]))]
    function = tenfold.function([v, x], outputs, mode=mode)
    with mp.workdps(40):
        for point in [(1000.5, 800), (2000.5, 1400), (2.5, 700)]:
            at = [*map(mp.mpf, point)]
            exact = [
                float(y)
                for f in (mp.besseli, kv_by_recurrence)
                for y in (f(*at), slope(f, at, 0), slope(f, at, 1))
            ]
            assert_allclose(function(*point), exact, rtol=2e-12)
    assert_allclose(pt.iv(1000, 800.0).eval(mode=mode), float(mp.besseli(1000, 800)), rtol=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        lambda m, x: m.iv(2.5, x) / m.iv(1.5, x),
        lambda m, x: 3 * m.iv(1, x) / (x * m.iv(0, x)),
        lambda m, x: m.iv(2, x) * m.exp(-x) * x,
        lambda m, x: m.kv(0.5, x) / m.kv(1.5, x),
        lambda m, x: m.kv(0.5, x) * m.iv(0.5, x),
        lambda m, x: m.exp(-abs(x)) / m.kv(0.5, x),
    ],
)
def test_growth_cancels_in_a_product(formula):
    x = pt.dscalar("x")
    y = formula(pt, x)
    function = tenfold.function([x], [y, tenfold.grad(y, x)], mode="FAST_COMPILE")
    exact = partial(formula, SimpleNamespace(iv=mp.besseli, kv=mp.besselk, exp=mp.exp))
    with mp.workdps(40):
        for at in map(mp.mpf, (0.7, 3000)):
            wanted = [float(exact(at)), float(slope(exact, [at], 0))]
            assert_allclose(function(float(at)), wanted, rtol=1e-9)


def test_the_phase_of_jv_is_right_at_any_argument():
    points = itertools.product([0, 1, -3, 2.3, 270], [1.1e4, 3e9, 7e15, 1e22, 1e300, -1e18])
    v, x = np.array([point for point in points if point[1] > 0 or point[0] != 2.3]).T
    with mp.workdps(40):
        exact = np.array([mp.besselj(*map(mp.mpf, point)).real for point in zip(v, x)], float)
    found = [(native("jv", [v, x]), ...), (op_named("jv").reference(v, x), ...)]
    found += [(native(f"j{order}", [x]), v == order) for order in (0, 1)]
    for result, where in found:
        assert (abs(result - exact) * np.sqrt(abs(x)))[where].max() < 1e-14
