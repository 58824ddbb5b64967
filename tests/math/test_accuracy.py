"""The vector math functions against mpmath, at the bounds that docs/accuracy.md states."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from math_kernels import PLAIN_CPU, native, op_named, ulp_errors
from mpmath import mp

import tenfold
import tenfold.tensor as pt
from tenfold.ir.math import EXPANSIONS, coefficients

DTYPES = pytest.mark.parametrize("dtype", ["float32", "float64"])
CPUS = pytest.mark.parametrize("cpu", [None, PLAIN_CPU], ids=["host", "plain"])
COUNT = 120


def exact_erfcx(x):
    if abs(x) > 1e10:
        return 1 / (x * mp.sqrt(mp.pi)) if x > 0 else mp.inf
    return mp.exp(x * x) * mp.erfc(x)


def saturating(function):
    """mpmath is slow for huge arguments, where these have long since reached their limits."""
    return lambda x: function(max(min(x, 2000), -2000))


# Each function's reference, the intervals to sample, and the signs at which to try all magnitudes.
CASES = {
    "exp": (saturating(mp.exp), [(-2, 2), (-105, 90), (-746, 710), (-746, -707)], [1, -1]),
    "exp2": (saturating(lambda x: mp.power(2, x)), [(-2, 2), (-151, 129), (-1076, 1025)], [1, -1]),
    "expm1": (saturating(mp.expm1), [(-2, 2), (-40, 90), (88, 89), (709, 710)], [1, -1]),
    "tanh": (saturating(mp.tanh), [(-0.6, 0.6), (-21, 21)], [1, -1]),
    "log": (mp.log, [(0.3, 3), (0.9999, 1.0001)], [1]),
    "log2": (lambda x: mp.log(x, 2), [(0.3, 3), (0.9999, 1.0001)], [1]),
    "log10": (mp.log10, [(0.3, 3), (0.9999, 1.0001)], [1]),
    "log1p": (mp.log1p, [(-1, 3), (-1e-5, 1e-5), (-1, -0.999), (1e38, 3.4e38)], [1]),
    "log1p_unit": (mp.log1p, [(0, 1), (0, 1e-5), (0, 1e-40)], []),
    "sin": (mp.sin, [(-7, 7), (-7e4, 7e4), (1e12, 1.2e12)], [1, -1]),
    "cos": (mp.cos, [(-7, 7), (-7e4, 7e4), (1e12, 1.2e12)], [1, -1]),
    "tan": (mp.tan, [(-7, 7), (-7e4, 7e4)], [1, -1]),
    "arcsin": (mp.asin, [(-1, 1), (0.9999, 1), (0, 1e-40)], []),
    "arccos": (mp.acos, [(-1, 1), (0.9999, 1)], []),
    "arctan": (mp.atan, [(-3, 3)], [1, -1]),
    "sinh": (saturating(mp.sinh), [(-3, 3), (87, 90), (709, 711)], [1, -1]),
    "cosh": (saturating(mp.cosh), [(-3, 3), (87, 90), (709, 711)], [1, -1]),
    "arcsinh": (mp.asinh, [(-3, 3)], [1, -1]),
    "arccosh": (mp.acosh, [(1, 3), (1, 1.0001), (1, 2e9), (1e38, 3e38)], []),
    "arctanh": (mp.atanh, [(-1, 1), (0.9999, 1), (0, 1e-40)], []),
    "erf": (saturating(mp.erf), [(-1.2, 1.2), (-6, 6)], [1, -1]),
    "erfc": (saturating(mp.erfc), [(-2, 2), (0, 11), (-7, 28)], [1, -1]),
    "erfcx": (exact_erfcx, [(-2, 4), (-27, 30), (100, 2e4), (1e6, 2e9)], [1, -1]),
    "gammaln": (mp.loggamma, [(0, 8), (7, 20), (0.999, 1.001), (1.999, 2.001)], [1]),
    "digamma": (mp.digamma, [(0, 3), (3, 100)], [1]),
    "tri_gamma": (lambda x: mp.psi(1, x), [(-4, 9)], [1]),
}
# For each inverse: the function that it undoes, its slope, and the intervals to sample.
INVERSES = {
    "erfinv": (mp.erf, lambda y: 2 * mp.exp(-y * y) / mp.sqrt(mp.pi), [(-1, 1), (0.998, 0.99999)]),
    "erfcinv": (
        mp.erfc,
        lambda y: -2 * mp.exp(-y * y) / mp.sqrt(mp.pi),
        [(0, 2), (0, 2e-3), (1e-43, 1e-41)],
    ),
    "ndtri_exp": (
        lambda y: mp.log(mp.ncdf(y)) if y < 0 else mp.log1p(-mp.ncdf(-y)),
        lambda y: mp.npdf(y) / mp.ncdf(y),
        [(-9, 0), (-0.7, -0.69), (-1e-30, 0), (-1e9, 0)],
    ),
}
# Digamma has a zero at 1.46, so below 1 in size its bound is absolute.
FLOORS = {"digamma": 1.0}
EDGES = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, np.inf, -np.inf, np.nan]


def magnitudes(rng, dtype):
    limits = np.finfo(dtype)
    ends = [limits.smallest_subnormal, limits.tiny, limits.max]
    return np.append(2 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp, COUNT), ends)


def at_any_width(name, operands, dtype, cpu):
    """The results on 8 lanes, which must be those on one."""
    result = native(name, operands, dtype, target=cpu)
    np.testing.assert_array_equal(result, native(name, operands, dtype, 1, cpu))
    return result


def test_every_vector_function_has_a_case():
    assert set(EXPANSIONS) == {*CASES, *INVERSES, "pow", "arctan2"}


@CPUS
@DTYPES
@pytest.mark.parametrize("name", CASES)
def test_error_is_within_the_stated_bound(name, dtype, cpu):
    exact, intervals, signs = CASES[name]
    rng = np.random.default_rng(1)
    parts = [rng.uniform(low, high, COUNT) for low, high in intervals]
    x = np.concatenate(parts + [sign * magnitudes(rng, dtype) for sign in signs]).astype(dtype)
    errors = ulp_errors(at_any_width(name, [x], dtype, cpu), exact, [x], FLOORS.get(name, 0))
    assert errors.max() <= op_named(name).max_ulp, x[errors.argmax()]


@CPUS
@DTYPES
@pytest.mark.parametrize("name", [name for name in CASES | INVERSES if name != "log1p_unit"])
def test_edges_agree_with_the_reference(name, dtype, cpu):
    x = np.array(EDGES, dtype)
    with np.errstate(all="ignore"):
        expected = np.asarray(op_named(name).reference(x), dtype)
    result = at_any_width(name, [x], dtype, cpu)
    np.testing.assert_allclose(result, expected, rtol=8 * np.finfo(dtype).eps)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(result[zeros]), np.signbit(expected[zeros]))


@CPUS
@DTYPES
@pytest.mark.parametrize("name", INVERSES)
def test_an_inverse_is_within_its_bound(name, dtype, cpu):
    function, slope, intervals = INVERSES[name]
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.uniform(low, high, 30) for low, high in intervals]).astype(dtype)
    y = at_any_width(name, [x], dtype, cpu)
    errors = ulp_errors(y, lambda x, y: y - (function(y) - x) / slope(y), [x, y])  # Newton's step
    assert errors.max() <= op_named(name).max_ulp, x[errors.argmax()]


@CPUS
@DTYPES
def test_arctan2_in_every_quadrant_and_at_every_pair_of_edges(dtype, cpu):
    rng = np.random.default_rng(2)
    y, x = (np.append(rng.normal(size=COUNT), magnitudes(rng, dtype)).astype(dtype) for _ in "yx")
    errors = ulp_errors(at_any_width("arctan2", [y, x], dtype, cpu), mp.atan2, [y, x])
    assert errors.max() <= op_named("arctan2").max_ulp
    y, x = (axis.ravel().astype(dtype) for axis in np.meshgrid(EDGES, EDGES))
    result, expected = at_any_width("arctan2", [y, x], dtype, cpu), np.arctan2(y, x)
    np.testing.assert_allclose(result, expected, rtol=4 * np.finfo(dtype).eps)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(result[zeros]), np.signbit(expected[zeros]))


@CPUS
@DTYPES
def test_pow_is_within_its_bound_even_near_overflow(dtype, cpu):
    rng = np.random.default_rng(2)
    x = np.concatenate([rng.uniform(0.5, 2, COUNT), magnitudes(rng, dtype)]).astype(dtype)
    y = (rng.uniform(-1.2, 1.1, x.size) * np.log(np.finfo(dtype).max) / np.log(x)).astype(dtype)
    x = np.append(x, rng.uniform(-9, 0, COUNT)).astype(dtype)
    y = np.append(y, rng.integers(-30, 30, COUNT)).astype(dtype)
    errors = ulp_errors(at_any_width("pow", [x, y], dtype, cpu), mp.power, [x, y])
    assert errors.max() <= op_named("pow").max_ulp


@CPUS
@DTYPES
def test_pow_follows_c_at_every_pair_of_edges(dtype, cpu):
    edges = np.array([*EDGES, 0.5, -0.5, 3, -3, 1e30, -1e30], dtype)
    x, y = (axis.ravel() for axis in np.meshgrid(edges, edges))
    with np.errstate(all="ignore"):
        expected = np.power(x, y)
    result = at_any_width("pow", [x, y], dtype, cpu)
    np.testing.assert_allclose(result, expected, rtol=4 * np.finfo(dtype).eps)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(result[numbers]), np.signbit(expected[numbers]))


@CPUS
@DTYPES
def test_results_that_a_float_can_hold_are_exact(dtype, cpu):
    n = np.arange(-140.0, 128)
    np.testing.assert_array_equal(native("exp2", [n], dtype, target=cpu), 2**n)
    np.testing.assert_array_equal(native("log2", [2**n], dtype, target=cpu), n)
    n = np.arange(11.0 if dtype == "float32" else 23.0)
    np.testing.assert_array_equal(native("log10", [10**n], dtype, target=cpu), n)
    base, exponent = np.meshgrid(np.arange(-10, 11), np.arange(8))
    np.testing.assert_array_equal(
        native("pow", [base, exponent], dtype, target=cpu), base**exponent
    )
    for name in ("exp", "cos", "erfc", "erfcx"):
        assert native(name, [[0]], dtype, target=cpu) == 1


@CPUS
@DTYPES
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_circular_functions_keep_their_precision_at_their_zeros(name, dtype, cpu):
    x = (np.round(np.geomspace(1, 1e13, 300)) * (np.pi / 2)).astype(dtype)
    assert ulp_errors(native(name, [x], dtype, target=cpu), CASES[name][0], [x]).max() <= 4


@DTYPES
def test_sine_and_cosine_together_have_the_bits_of_each_alone(dtype):
    rng = np.random.default_rng(4)
    x = np.concatenate([rng.uniform(-99, 99, COUNT), -magnitudes(rng, dtype), EDGES]).astype(dtype)
    v = pt.vector(dtype=dtype)
    for name, result in zip(("sin", "cos"), tenfold.function([v], [pt.sin(v), pt.cos(v)])(x)):
        np.testing.assert_array_equal(result, native(name, [x], dtype))


@CPUS
@DTYPES
def test_negative_arguments_of_gammaln_and_digamma(dtype, cpu):
    rng = np.random.default_rng(3)
    x = np.concatenate([rng.uniform(-9, 9, COUNT), -np.geomspace(1e-9, 900.3, COUNT)])
    x = x.astype(dtype)
    result = at_any_width("gammaln", [x], dtype, cpu)
    assert ulp_errors(result, lambda x: mp.loggamma(x).real, [x], 1).max() <= 8
    # The reflection subtracts two terms, each about as large as this.
    floor = np.log(3 + abs(x))
    assert ulp_errors(at_any_width("digamma", [x], dtype, cpu), mp.digamma, [x], floor).max() <= 8


def test_the_script_reproduces_the_coefficients():
    script = Path(__file__).parents[2] / "tools" / "fit_coefficients.py"
    written = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert written.stdout == Path(coefficients.__file__).read_text()
