"""How a Fourier transform of a static length is cut into passes, and the roots that those need."""

from __future__ import annotations

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from tenfold import tuning
from tenfold.graph.lengths import Length
from tenfold.graph.nodes import Constant, constant


def complex_length(kind: str, n: int) -> int:
    """That of the complex transform by which one of this kind is computed."""
    return n // 2 if kind in ("from_real", "to_real") and n % 2 == 0 else n


def radices(m: int) -> tuple[list[int], list[int]] | None:
    """The factors of `m`, in two groups of about equal products. None if one is too large."""
    twos = (m & -m).bit_length() - 1
    count, rest = -(-twos // 3), m >> twos
    factors = [1 << (twos + k) // count for k in range(count)]
    for odd in range(3, tuning.LARGEST_RADIX + 1, 2):
        while rest % odd == 0:
            factors.append(odd)
            rest //= odd
    groups: tuple[list[int], list[int]] = [], []
    for factor in sorted(factors, reverse=True):
        min(groups, key=prod).append(factor)
    return groups if rest == 1 else None


def roots(powers: Any, n: int) -> np.ndarray:
    """`exp(-2j * pi * powers / n)`. Whole quarter turns are taken exactly, so angles stay small."""
    powers = np.asarray(powers)
    quarters = (8 * powers + n) // (2 * n)
    angles = (4 * powers - quarters * n) * (np.pi / (2 * n))
    result: np.ndarray = np.exp(-1j * angles) * np.array([1, -1j, -1, 1j])[quarters % 4]
    return result


def table(kind: str, n: Length, dtype: str) -> Constant:
    """The roots for a transform, or an empty array if NumPy's code is to compute it."""
    if isinstance(n, int) and n <= tuning.LONGEST_OWN_FOURIER:
        return _table(n, complex_length(kind, n), dtype)
    return constant(np.zeros(0, dtype))


@lru_cache(maxsize=16)
def _table(n: int, m: int, dtype: str) -> Constant:
    """The `m` twiddles of all the passes in turn, and then those for halving a real signal.

    Each list has its real parts first, and then its imaginary ones.
    """
    groups = radices(m)
    if groups is None:
        return constant(np.zeros(0, dtype))
    twiddles, done = np.ones(m, complex), 1
    for radix in groups[0] + groups[1]:
        powers = np.outer(np.arange(1, radix), np.arange(done)).ravel()
        twiddles[done - 1 : done * radix - 1] = roots(powers, done * radix)
        done *= radix
    turns = -1j * roots(np.arange(m // 2 + 1), n)
    parts = twiddles.real, twiddles.imag, turns.real, turns.imag
    return constant(np.concatenate(parts).astype(dtype))
