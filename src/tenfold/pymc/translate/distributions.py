"""Draws of the distributions that PyMC and PyTensor have beyond `tenfold.tensor.random`.

Each takes its op's parameters in their order. Those of PyMC use up the generator as their ops do,
so a seed gives the same draws as in Python, but for rounding.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenfold.graph.nodes import Variable
from tenfold.ops.accumulate import Cumprod
from tenfold.ops.arithmetic import floor, maximum, minimum, sqrt, square
from tenfold.ops.core import matmul
from tenfold.ops.elementwise import cast
from tenfold.ops.exponential import log
from tenfold.ops.gather import gather
from tenfold.ops.join import join
from tenfold.ops.linalg.common import as_column
from tenfold.ops.logic import switch
from tenfold.ops.quantiles import TruncatedQuantile
from tenfold.ops.shape import iota, length_variable
from tenfold.ops.sorting import Searchsorted
from tenfold.ops.views import broadcast_to, diagonal_matrix, filled, reshape, swap_last
from tenfold.tensor import broadcast_arrays, moveaxis, random
from tenfold.tensor.random.source import Source, require, with_keywords
from tenfold.tensor.random.vectors import ROUNDING, root_of


def shifted_wald(mean: Variable, scale: Variable, shift: Variable, **options: Any) -> Any:
    generator, draws = random.wald(*broadcast_arrays(mean, scale, shift)[:2], **options)
    return generator, draws + shift


def open_beta(a: Variable, b: Variable, **options: Any) -> Any:
    """PyMC keeps its draws off 0 and 1."""
    generator, draws = random.beta(a, b, **options)
    zero, one = np.array([0, 1], options["dtype"])
    return generator, minimum(maximum(draws, np.nextafter(zero, one)), np.nextafter(one, zero))


def closed_integers(low: Variable, high: Variable, **options: Any) -> Any:
    return random.integers(low, cast(high, "int64") + 1, **options)


def categorical(p: Variable, **options: Any) -> Any:
    """PyTensor draws from shares that sum to 1 although one is negative, so here that counts as 0.

    An ordinal model has such shares in its prior, where no transform keeps the cutpoints in order.
    """
    is_whole = abs(p.sum(-1, keepdims=True) - 1) < ROUNDING
    return random.categorical(switch(is_whole & (p < 0), 0, p), **options)


def _placed(loc: Variable, scale: Variable, draws: Variable) -> Variable:
    return loc + require(scale, ~(scale < 0), "scale >= 0") * draws


@with_keywords
def truncated_normal(source: Source, *parameters: Any, size: Any = None) -> Any:
    """By the inverse CDF, from the nearer tail, so all intervals cost alike."""
    mu, sigma, lower, upper = source.over(size, *parameters)
    a, b = (lower - mu) / sigma, (upper - mu) / sigma
    a = require(a, ~(a >= b), "lower < upper and sigma >= 0")
    sign = switch(a < 0, 1.0, -1.0)
    ends = [sign * a, sign * b]
    share = source.draw("uniform", 0.0, 1.0)
    standard = TruncatedQuantile()(minimum(*ends), maximum(*ends), switch(a < 0, share, 1 - share))
    return minimum(maximum(_placed(mu, sigma, sign * standard), lower), upper)


@with_keywords
def skew_normal(source: Source, *parameters: Any, size: Any = None) -> Any:
    """One of two correlated normal draws, with the sign turned where the other is negative."""
    mu, sigma, alpha = source.over(size, *parameters)
    first, second = source.draw("normal", 0.0, 1.0), source.draw("normal", 0.0, 1.0)
    alpha = minimum(maximum(alpha, -1e100), 1e100)  # whose square is finite
    mixed = (alpha * first + second) / sqrt(1 + square(alpha))
    return _placed(mu, sigma, switch(first < 0, -mixed, mixed))


@with_keywords
def skew_t(source: Source, *parameters: Any, size: Any = None) -> Any:
    """Jones and Faddy's, which is a function of a beta draw."""
    a, b, mu, sigma = source.over(size, *parameters)
    share = source.draw("beta", a, b)
    return _placed(mu, sigma, (share - 0.5) * sqrt((a + b) / (share * (1 - share))))


@with_keywords
def rice(source: Source, b: Any, sigma: Any, size: Any = None) -> Any:
    """The length of two normal draws whose mean lies `b` from the origin."""
    b, sigma = source.over(size, b, sigma)
    mean = require(b, ~(b < 0), "nu >= 0") * math.sqrt(0.5)
    x, y = source.draw("normal", mean, 1.0), source.draw("normal", mean, 1.0)
    return require(sigma, ~(sigma < 0), "scale >= 0") * sqrt(square(x) + square(y))


@with_keywords
def moyal(source: Source, mu: Any, sigma: Any, size: Any = None) -> Any:
    mu, sigma = source.over(size, mu, sigma)
    return _placed(mu, sigma, -log(source.draw("gamma", 0.5, 2.0)))


@with_keywords
def interpolated(source: Source, *tables: Any, size: Any = None) -> Any:
    """By the inverse CDF of a density that is linear between points. There is one set of them."""
    given = source.over(size, *tables, ranks=(1, 1, 1))
    x, pdf, cdf = (reshape(table, table.lengths[-1:]) for table in given)
    share = source.draw("uniform", 0.0, 1.0)
    k = Searchsorted("right")(cdf[1:-1], share)
    rest, height = share - cdf[k], pdf[k]
    slope = (pdf[k + 1] - height) / (x[k + 1] - x[k])
    heights = height + sqrt(maximum(square(height) + 2 * slope * rest, 0))  # at both ends
    return minimum(x[k] + switch(heights > 0, 2 * rest / heights, 0), x[k + 1])


@with_keywords
def matrix_normal(source: Source, *parameters: Any, size: Any = None) -> Any:
    """Given the mean, and factors of the covariances among rows and among columns."""
    mu, rows, columns = source.over(size, *parameters, ranks=(2, 2, 2))
    source.lengths += (rows.lengths[-2], columns.lengths[-2])
    return mu + matmul(rows, matmul(source.draw("normal", 0.0, 1.0), swap_last(columns)))


@with_keywords
def stick_breaking(source: Source, alpha: Any, breaks: Any, size: Any = None) -> Any:
    """Each weight is a share of what the earlier ones have left, and the last is all of that."""
    alpha, _ = source.over(size, alpha, breaks)
    ones = filled((*source.lengths, 1), 1, "float64")
    source.lengths += iota(cast(reshape(breaks, ()), "int64")).lengths
    shares, last = source.draw("beta", 1.0, as_column(alpha)), ones.ndim - 1
    return join([ones, Cumprod(last)(1 - shares)], last) * join([shares, ones], last)


@with_keywords
def wishart(source: Source, nu: Any, scale: Any, size: Any = None) -> Any:
    """By Bartlett's triangular factor. PyMC 5's op rounds the degrees of freedom down."""
    nu, scale = source.over(size, nu, scale, ranks=(0, 2))
    batch, n = source.lengths, scale.lengths[-1]
    nu = require(floor(nu), nu >= length_variable(n), "nu of at least the order of the matrix")
    source.lengths = (*batch, n * (n - 1) // 2)
    below = join([filled((*batch, 1), 0, "float64"), source.draw("normal", 0.0, 1.0)], len(batch))
    row, column = as_column(iota(n)), iota(n)
    places = switch(column < row, 1 + row * (row - 1) // 2 + column, 0)
    below = moveaxis(gather(moveaxis(below, -1, 0), [places]), (0, 1), (-2, -1))
    freedom = broadcast_to(as_column(nu) - column, (*batch, n)).T  # in the order of SciPy's draws
    source.lengths = freedom.lengths
    diagonal = sqrt(source.draw("gamma", freedom / 2, 2.0)).T
    factor = matmul(root_of(scale, "cholesky"), below + diagonal_matrix(diagonal))
    return matmul(factor, swap_last(factor))
