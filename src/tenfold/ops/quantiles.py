"""Quantiles by which a uniform share becomes a draw. Like any draw, they have no derivative."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.ops.elementwise import Floating, Partials


class CountQuantile(Floating):
    """The count at which the running sum of probabilities first exceeds `share`, from 0 on.

    The probability of 0 is `first`, and that of `k + 1` is `(ratio + slope * k) / (k + 1)` times
    that of `k`. The search costs a step for each count, and ends where the terms are negligible.
    """

    arity = 4

    def reference(self, *operands: Any) -> Any:
        rest, term, ratio, slope = np.broadcast_arrays(*operands)
        least, count, k = term * 2.0**-60, np.zeros_like(rest), 0
        while (going := (rest >= term) & (term > least)).any():
            count, rest = count + going, rest - term
            term, k = np.where(going, term * ((ratio + slope * k) * (1 / (k + 1))), 0), k + 1
        return count

    def partials(self, *_: Any) -> Partials:
        return (NotImplemented,) * self.arity


class TruncatedQuantile(Floating):
    """That of the standard normal between `low`, which is not positive, and `high`."""

    arity = 3

    def reference(self, low: Any, high: Any, share: Any) -> Any:
        from scipy.special import log_ndtr, ndtri_exp

        upto = log_ndtr(high)
        gap = log_ndtr(low) - upto
        level = upto + np.log(np.exp(gap) - np.expm1(gap) * share)
        # Where even the logarithm underflows, all the mass lies at the nearer end.
        return np.where(np.isinf(upto), high, ndtri_exp(np.minimum(level, 0)))

    def partials(self, *_: Any) -> Partials:
        return (NotImplemented,) * self.arity
