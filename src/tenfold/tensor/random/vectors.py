"""Distributions of vectors, or over the positions of one."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenfold.graph.lengths import product
from tenfold.graph.nodes import Variable
from tenfold.ops.accumulate import Cumsum
from tenfold.ops.arithmetic import maximum, sqrt
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast
from tenfold.ops.exponential import log
from tenfold.ops.gather import gather
from tenfold.ops.linalg.common import as_column, as_row, diagonal
from tenfold.ops.linalg.spectral import Eigh, Svd
from tenfold.ops.linalg.triangular import cholesky
from tenfold.ops.logic import switch
from tenfold.ops.picking import Earliest, Shuffled
from tenfold.ops.reduce import All, reduce
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.softmax import Softmax
from tenfold.ops.views import broadcast_to, reshape, specify_shape, swap_last
from tenfold.tensor.conversion import as_tensor_variable, one_of
from tenfold.tensor.random.source import Source, batch_lengths, distribution, require, with_keywords

ROUNDING = 1e-5  # by how much a float32 sum may exceed 1, or an eigenvalue's share fall below 0
_WEIGHTS = "that are finite, not negative and not all 0"


def _positive(factor: Variable) -> Variable:
    check = CheckAndRaise(np.linalg.LinAlgError, "the covariance is not positive definite")
    return check(factor, reduce(All, diagonal(factor) > 0))  # type: ignore[no-any-return]


def root_of(cov: Variable, method: str) -> Variable:
    """A matrix whose product with its transpose is `cov`."""
    if one_of("method", method, ("cholesky", "svd", "eigh")) == "cholesky":
        return _positive(cholesky(cov))
    variances, axes = Eigh()(cov) if method == "eigh" else Svd(False, True)(cov)[1::-1]
    allowed = variances >= -ROUNDING * as_column(variances[..., -1])
    variances = require(variances, allowed, "a positive semidefinite covariance")
    return axes * as_row(sqrt(maximum(variances, 0)))  # type: ignore[no-any-return]


@distribution
def multivariate_normal(
    source: Source, mean: Any, cov: Any, size: Any = None, method: str | None = None
) -> Variable:
    """Normal vectors. `method` is "cholesky", or for a singular `cov`, "svd" or "eigh"."""
    mean, cov = source.over(size, mean, cov, ranks=(1, 2))
    return _correlated(source, mean, root_of(cov, method or "cholesky"))


@with_keywords
def factored_normal(source: Source, mean: Any, factor: Any, size: Any = None) -> Variable:
    """The same draws, given the Cholesky factor of the covariance."""
    mean, factor = source.over(size, mean, factor, ranks=(1, 2))
    return _correlated(source, mean, _positive(factor))


def _correlated(source: Source, mean: Variable, root: Variable) -> Variable:
    source.lengths += mean.lengths[-1:]
    white = source.draw("normal", 0.0, 1.0)
    spread = specify_shape(matmul(as_row(white), swap_last(root))[..., 0, :], white.lengths)
    return broadcast_to(mean, white.lengths) + spread


@distribution
def dirichlet(source: Source, alphas: Any, size: Any = None) -> Variable:
    """Vectors that sum to 1, with concentrations `alphas`."""
    (alphas,) = source.over(size, alphas, ranks=(1,))
    total = alphas.sum(-1)
    refused = (alphas < 0).any(-1) | (total <= 0) | (total >= np.inf)  # NaN gives NaN
    alphas = require(alphas, ~refused, f"concentrations {_WEIGHTS}")
    source.lengths += alphas.lengths[-1:]
    # A gamma draw of small shape underflows, so it is made as a logarithm, from one of shape + 1.
    boosted = log(source.draw("gamma", alphas + 1, 1.0))
    logs = boosted - source.draw("exponential", 1.0) / alphas
    return Softmax((logs.ndim - 1,))(logs)  # type: ignore[no-any-return]


def _if_weights(p: Variable, picks: Variable) -> Variable:
    """The picks bear the check, since a checked `p` would be a copy."""
    total = p.sum(-1)
    allowed = (p >= 0).all(-1) & (total > 0) & (total < np.inf)
    return require(picks, allowed, f"probabilities {_WEIGHTS}")


@distribution
def multinomial(source: Source, n: Any, p: Any, size: Any = None) -> Variable:
    """The counts of `n` trials in each category. The last takes what the others leave."""
    p = as_tensor_variable(p)
    if p.dtype == "float32" and p.ndim:
        total = cast(p, "float64").sum(-1, keepdims=True)
        p = p / switch(abs(total - 1) < ROUNDING, total, 1)
    return source.sample(size, "multinomial", n, p)


def _category(source: Source, p: Any, size: Any) -> Variable:
    (p,) = source.over(size, p, ranks=(1,))
    return _if_weights(p, source.draw("categorical", Cumsum(p.ndim - 1)(p)))


@distribution
def categorical(source: Source, p: Any, size: Any = None) -> Variable:
    """A position along the last axis of `p`, with a probability in proportion to it."""
    return _category(source, p, size)


def _population(source: Source, a: Any) -> tuple[Variable, Variable]:
    """`a`, and the number of items that it holds or stands for."""
    a = as_tensor_variable(a)
    source.depend_on(a)
    return a, length_variable(a.lengths[0] if a.ndim else a)


def distinct(source: Source, count: Variable, wanted: Variable, p: Any, size: Any) -> Variable:
    """Rows of `wanted` different numbers below `count`, in the order in which they are drawn."""
    ranks, needs = iota(wanted), "as many possible items as it takes"
    if p is None:  # Fisher and Yates's exchanges, as far as they are wanted
        source.lengths = batch_lengths(size, [count.lengths]) + ranks.lengths
        if wanted is not count:
            count = require(count, wanted <= count, needs)
        return Shuffled()(source.draw("integers", ranks, as_column(count)))  # type: ignore[no-any-return]
    # Each item arrives at the rate of its probability, and the first to come are taken.
    (p,) = source.over(size, p, ranks=(1,))
    source.lengths += p.lengths[-1:]
    picks = Earliest()(source.draw("exponential", 1.0) / abs(p), ranks)
    return require(_if_weights(p, picks), wanted <= (p > 0).sum(-1), needs)


@distribution
def permutation(source: Source, x: Any, size: Any = None) -> Variable:
    """`x` shuffled along its first axis, or the numbers below an integer `x` in a random order."""
    x, count = _population(source, x)
    order = distinct(source, count, count, None, size)
    return gather(x, [order]) if x.ndim else order


@distribution
def choice(
    source: Source, a: Any, size: Any = None, replace: bool = True, p: Any = None
) -> Variable:
    """Items from the first axis of `a`, or numbers below an integer `a`, with probabilities `p`."""
    a, count = _population(source, a)
    p = None if p is None else specify_shape(as_tensor_variable(p), [count])
    if replace or size is None:
        picks = (
            source.sample(size, "integers", 0, count) if p is None else _category(source, p, size)
        )
    else:
        lengths = batch_lengths(size, [])
        wanted = length_variable(product(lengths))
        picks = reshape(distinct(source, count, wanted, p, None), lengths)
    return gather(a, [picks]) if a.ndim else picks
