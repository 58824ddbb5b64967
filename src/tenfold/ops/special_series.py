"""NumPy references for the derivatives of special functions in their shape parameters.

Each function is a closed-form factor times a series or continued fraction (DLMF 8.7.1, 8.9.2,
15.2.1). That part is differentiated by a complex step: a parameter gains an imaginary
part so small that its square vanishes, and the result's imaginary part is the derivative, with
no cancellation. What has not converged within `MOST_TERMS` is NaN.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

MOST_TERMS = 1_000_000
TOLERANCE = 1e-16
_STEP = 1e-100


def gammainc_slope(a: Any, x: Any) -> Any:
    return np.vectorize(_gammainc_slope, "d")(a, x)


def hyp2f1_slope(a: Any, b: Any, c: Any, z: Any, direction: tuple[int, int]) -> Any:
    """The derivative in a, for the `direction` (1, 0), or in c, for (0, 1)."""
    return np.vectorize(partial(_hyp2f1_slope, *direction), "d")(a, b, c, z)


def _gammainc_slope(a: float, x: float) -> float:
    from scipy import special

    if not (a > 0 and x >= 0):
        return math.nan
    if x == 0 or math.isinf(x) or math.isinf(a):
        return 0.0
    a, x = float(a), float(x)
    s = complex(a, _STEP)
    if x < a + 1:
        total = _series(x / (s + n) for n in range(1, MOST_TERMS))
        return float(special.gammainc(a, x) * (math.log(x) - special.psi(a + 1) + _rate(total)))
    links = ((n * (s - n), x + 2 * n + 1 - s) for n in range(1, MOST_TERMS))
    rate = math.log(x) - special.psi(a) - _fraction_rate(x + 1 - s, links)
    return float(-special.gammaincc(a, x) * rate)


def _hyp2f1_slope(da: int, dc: int, a: float, b: float, c: float, z: float) -> float:
    from scipy import special

    a, b, c, z = float(a), float(b), float(c), float(z)
    if not (math.isfinite(a + b + c + z) and z <= 1) or (c <= 0 and c.is_integer()):
        return math.nan
    if z == 1:  # Gauss's closed form
        rate = special.psi(c - a) - special.psi(c - a - b)
        if dc:
            rate = special.psi(c) - special.psi(c - b) - rate
        return float(special.hyp2f1(a, b, c, z) * rate) if c > a + b else math.nan
    p, r, factor = complex(a, da * _STEP), complex(c, dc * _STEP), 1.0
    if z < 0:  # Pfaff's transformation brings the argument between 0 and 1
        p, z, factor = r - p, z / (z - 1), np.power(1 - z, -b)
    ratios = ((p + n) * (b + n) * z / ((r + n) * (n + 1)) for n in range(MOST_TERMS))
    return float(factor * _series(ratios, least=-min(p.real, b, c)).imag / _STEP)


def _rate(value: complex) -> float:
    """The derivative of the logarithm."""
    return value.imag / _STEP / value.real


def _series(ratios: Iterator[complex], least: float = 0) -> complex:
    """1 + r1 + r1 r2 + ..., of at least `least` terms, before which small ones may grow again."""
    total = term = 1 + 0j
    for count, ratio in enumerate(ratios):
        term *= ratio
        total += term
        moves = abs(term.real) > TOLERANCE * abs(total.real)
        if count > least and not moves and not abs(term.imag) > TOLERANCE * abs(total.imag):
            return total
    return complex(math.nan, math.nan)


def _fraction_rate(first: complex, links: Iterator[tuple[complex, complex]]) -> float:
    """`_rate` of first + a1 / (b1 + a2 / (b2 + ...)), as a sum of the convergents' differences."""
    top, bottom = next(links)
    inverse = 1 / bottom
    change = top * inverse
    total = first + change
    for top, bottom in links:
        earlier, inverse = inverse, 1 / (bottom + top * inverse)
        change *= -top * earlier * inverse
        total += change
        moves = abs(change.real) > TOLERANCE * abs(total.real)
        if not moves and not abs(change.imag) > TOLERANCE * abs(total.imag):
            return _rate(total)
    return math.nan
