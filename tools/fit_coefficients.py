"""Derive the coefficients of the vector math functions, and write them as a Python module.

    python tools/fit_coefficients.py > src/tenfold/ir/math/coefficients.py

Each fit is weighted least squares at Chebyshev nodes, which comes within a small factor of the
minimax error. A rational fit is linearized, and divided by its last denominator until it settles.
The weight turns an error in the fit into a relative error in the function that uses it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from mpmath import mp, mpf

mp.dps = 120
NODES, ROUNDS = 64, 6
Real = Callable[[Any], Any]


class Fit(NamedTuple):
    """`sizes` holds the counts of coefficients above and below the line, for each dtype."""

    name: str
    meaning: str
    target: Real
    weight: Real
    place: Real  # from (0, 1) to the domain
    sizes: dict[str, tuple[int, int]]


def between(low: Any, high: Any) -> Real:
    return lambda u: low + (high - low) * u


def positive(middle: float) -> Real:
    return lambda u: middle * u / (1 - u)


def squared(function: Real) -> Real:
    """A function of x, as one of x * x."""
    return lambda z: function(mp.sqrt(z))


def both(single: tuple[int, int], double: tuple[int, int]) -> dict[str, tuple[int, int]]:
    return {"float32": single, "float64": double}


def double(above: int, below: int = 1) -> dict[str, tuple[int, int]]:
    return {"float64": (above, below)}


def far_bessel(order: int, w: Any) -> Any:
    return mp.besseli(order, 1 / w) * mp.exp(-1 / w) / mp.sqrt(w)


def erfcx(x: Any) -> Any:
    return mp.exp(x * x) * mp.erfc(x)


def erfinv_rest(w: Any) -> Any:
    x = mp.sqrt(-mp.expm1(-w))
    return (mp.erfinv(x) / x - mp.sqrt(mp.pi) / 2) / w


def stirling_remainder(x: Any) -> Any:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


HALF_LOG2 = mp.log(2) / 2 * mpf("1.0001")  # rounding may push a remainder a little past its end
LOG_RANGE = (3 - 2 * mp.sqrt(2)) ** 2 * mpf("1.0001")
ATANH = squared(lambda s: 2 * (mp.atanh(s) - s) / s**3)

# fmt: off
FITS = [
    Fit("EXP", "exp(r) = 1 + r + r^2 P(r), for |r| <= log(2) / 2",
        lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / abs(mp.expm1(r)),
        between(-HALF_LOG2, HALF_LOG2), both((5, 1), (10, 1))),
    Fit("TANH", "tanh(r) = r + r^3 P(r^2), for |r| <= log(2) / 4",
        squared(lambda r: (mp.tanh(r) - r) / r**3), lambda z: z,
        between(0, HALF_LOG2**2 / 4), both((3, 1), (6, 1))),
    Fit("LOG", "2 atanh(s) = 2 s + s^3 P(s^2), for |s| <= 3 - 2 sqrt(2)",
        ATANH, lambda z: z / 2, between(0, LOG_RANGE), both((3, 1), (7, 1))),
    Fit("LOG_UNIT", "2 atanh(s) = 2 s + s^3 P(s^2), for |s| <= 1 / 3",
        ATANH, lambda z: z / 2, between(0, mpf(1) / 9), both((4, 1), (10, 1))),
    Fit("LOG_PRECISE", "2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2), for |s| <= 3 - 2 sqrt(2)",
        lambda z: (ATANH(z) - mpf(2) / 3) / z, lambda z: z * z / 2,
        between(0, LOG_RANGE), {"float64": (7, 1)}),
    Fit("SIN", "sin(r) = r + r^3 P(r^2), for |r| <= 0.8",
        squared(lambda r: (mp.sin(r) - r) / r**3), lambda z: z,
        between(0, mpf("0.64")), both((3, 1), (6, 1))),
    Fit("COS", "cos(r) = 1 + r^2 P(r^2), for |r| <= 0.8",
        squared(lambda r: (mp.cos(r) - 1) / r**2), squared(lambda r: r * r / mp.cos(r)),
        between(0, mpf("0.64")), both((4, 1), (7, 1))),
    Fit("ARCTAN", "arctan(t) = t + t^3 P(t^2), for |t| <= 1 / 2",
        squared(lambda t: (mp.atan(t) - t) / t**3), lambda z: z,
        between(0, mpf(1) / 4), both((5, 1), (12, 1))),
    Fit("ERF", "erf(x) = x + x P(x^2), for |x| <= 1",
        squared(lambda x: mp.erf(x) / x - 1), squared(lambda x: x / mp.erf(x)),
        between(0, mpf(1)), both((7, 1), (12, 1))),
    Fit("ERFCX", "erfcx(x) = P(x) / Q(x), for x >= 0",
        erfcx, lambda x: 1 / erfcx(x), positive(3), both((6, 7), (11, 12))),
    Fit("ERFINV", "erfinv(x) / x = sqrt(pi) / 2 + w P(w) / Q(w), for w = -log(1 - x^2) <= 6.25",
        erfinv_rest, lambda w: w / (1 + w / 4), between(0, mpf("6.25")), both((4, 5), (10, 10))),
    Fit("GAMMALN", "gammaln(1 + t) = t (t - 1) P(t) / Q(t), for 0 <= t <= 7",
        lambda t: mp.loggamma(1 + t) / (t * (t - 1)), lambda t: t * (t - 1) / mp.loggamma(1 + t),
        lambda u: 8**u - 1, both((5, 5), (10, 10))),
    Fit("STIRLING", "Stirling's formula for gammaln(1 / w) lacks w P(w^2), for w <= 1 / 8",
        squared(lambda w: stirling_remainder(1 / w) / w), squared(lambda w: w / 8),
        between(0, mpf(1) / 64), both((2, 1), (5, 1))),
    Fit("DIGAMMA", "digamma(1 + x) = log(x + 1/2) + P(x) / Q(x), for x >= 0",
        lambda x: mp.psi(0, 1 + x) - mp.log(x + 0.5), lambda x: 1,
        positive(2), both((3, 5), (9, 11))),
    Fit("TRI_GAMMA", "1 / tri_gamma(1 + x) = x + 1/2 + P(x) / Q(x), for x >= 0",
        lambda x: 1 / mp.psi(1, 1 + x) - x - 0.5, lambda x: mp.psi(1, 1 + x) ** 2 / mp.psi(1, x),
        positive(3), both((3, 4), (8, 9))),
    Fit("I0", "i0(x) = 1 + x^2 P(x^2), for |x| <= 16",
        squared(lambda x: (mp.besseli(0, x) - 1) / x**2),
        squared(lambda x: x**2 / (mp.besseli(0, x) - 1)), between(0, mpf(256)), double(20)),
    Fit("I1", "i1(x) = x / 2 + x^3 P(x^2), for |x| <= 16",
        squared(lambda x: (mp.besseli(1, x) - x / 2) / x**3),
        squared(lambda x: x**3 / mp.besseli(1, x)), between(0, mpf(256)), double(20)),
    Fit("I0_FAR", "i0e(1 / w) = sqrt(w) P(w), for w <= 1 / 16",
        lambda w: far_bessel(0, w), lambda w: 2.5, between(0, mpf(1) / 16), double(14)),
    Fit("I1_FAR", "i1e(1 / w) - i0e(1 / w) = w sqrt(w) P(w), for w <= 1 / 16",
        lambda w: (far_bessel(1, w) - far_bessel(0, w)) / w, lambda w: 5,
        between(0, mpf(1) / 16), double(16)),
]
# fmt: on


def value(coefficients: list[Any], x: Any) -> Any:
    return mp.fsum(c * x**k for k, c in enumerate(coefficients))


def solve(fit: Fit, above: int, below: int) -> tuple[list[Any], list[Any], Any]:
    """The numerator and denominator, lowest power first, and the largest weighted error."""
    nodes = [fit.place((1 - mp.cospi(mpf(2 * k + 1) / (2 * NODES))) / 2) for k in range(NODES)]
    samples = [(x, fit.target(x), fit.weight(x)) for x in nodes]
    bottom = [mp.binomial(below - 1, k) / mpf(2) ** k for k in range(below)]
    for _ in range(ROUNDS if below > 1 else 1):
        rows, wanted = [], []
        for x, y, weight in samples:
            scale = weight / value(bottom, x)
            row = [x**k for k in range(above)] + [-y * x**k for k in range(1, below)]
            rows.append([scale * entry for entry in row])
            wanted.append(scale * y)
        columns = list(zip(*rows))
        normal = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
        found = list(mp.lu_solve(normal, mp.matrix([mp.fdot(a, wanted) for a in columns])))
        top, bottom = found[:above], [mpf(1)] + found[above:]
    error = max(abs(weight * (value(top, x) / value(bottom, x) - y)) for x, y, weight in samples)
    return top, bottom, error


def table(name: str, rows: dict[str, list[Any]]) -> str:
    lines = [f"{name}: Table = {{"]
    for dtype, row in rows.items():
        numbers = [f"{float(c):.9e}" if dtype == "float32" else repr(float(c)) for c in row]
        lines.append(f'    "{dtype}": (')
        lines += [f"        {', '.join(numbers[k : k + 3])}," for k in range(0, len(row), 3)]
        lines.append("    ),")
    return "\n".join([*lines, "}"])


def debye_polynomials(count: int) -> list[list[Any]]:
    """By the recurrence DLMF 10.41.9."""
    rows = [[mpf(1)]]
    for k in range(count - 1):
        row = [mpf(0)] * (k + 2)
        for j, coefficient in enumerate(rows[-1]):
            power = mpf(k + 2 * j)
            row[j] += coefficient * (power / 2 + 1 / (8 * (power + 1)))
            row[j + 1] -= coefficient * (power / 2 + 5 / (8 * (power + 3)))
        rows.append(row)
    return rows


def gauss_rule(count: int) -> list[list[Any]]:
    """The positive half of the rule with twice as many nodes, by Newton's method."""
    n, rows = 2 * count, []
    for k in range(count):
        x = mp.cospi((k + mpf(0.75)) / (n + mpf(0.5)))
        for _ in range(ROUNDS):
            before, at = mpf(1), x
            for j in range(1, n):
                before, at = at, ((2 * j + 1) * x * at - j * before) / (j + 1)
            slope = n * (before - x * at) / (1 - x * x)
            x -= at / slope
        rows.append([x * x, 2 / ((1 - x * x) * slope**2)])
    return rows


def listing(name: str, meaning: str, rows: list[list[Any]]) -> str:
    lines = [f"\n# {meaning}.", f"{name}: tuple[tuple[float, ...], ...] = ("]
    for row in rows:
        numbers = [f"{float(c)!r}," for c in row]
        parts = [" ".join(numbers[k : k + 3]) for k in range(0, len(row), 3)]
        lines.append("    (" + "\n     ".join(parts) + "),")
    return "\n".join([*lines, ")"])


def main() -> None:
    print('"""Coefficients, lowest power first. Written by tools/fit_coefficients.py."""\n')
    print("Table = dict[str, tuple[float, ...]]\n\n# fmt: off")
    for fit in FITS:
        solved = {dtype: solve(fit, *size) for dtype, size in fit.sizes.items()}
        errors = ", ".join(f"{float(error):.0e}" for _, _, error in solved.values())
        print(f"\n# {fit.meaning}. Error {errors}.")
        print(table(fit.name, {dtype: found[0] for dtype, found in solved.items()}))
        if fit.sizes["float64"][1] > 1:
            print(table(f"{fit.name}_BELOW", {dtype: found[1] for dtype, found in solved.items()}))
    print(listing("DEBYE", "Row k is Debye's U_k(p) / p^k, in p^2", debye_polynomials(14)))
    print(listing("GAUSS", "For an even function on (0, 1): node^2, and weight", gauss_rule(22)))


if __name__ == "__main__":
    main()
