"""Samplers for many draws at once, which do their arithmetic in vector code.

Each serves the usual range of its parameters, and leaves the other elements, and those that it
rejects, to NumPy's sampler. So the distribution and the errors are NumPy's, but the stream is not.
That is why this is no rule: only a caller that promises no particular stream may ask for it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tenfold import tuning
from tenfold.graph.nodes import Apply, Constant, Variable, literal
from tenfold.ops.arithmetic import minimum, sqrt
from tenfold.ops.elementwise import cast
from tenfold.ops.exponential import exp, log, log1p
from tenfold.ops.logic import switch
from tenfold.ops.quantiles import CountQuantile
from tenfold.ops.random import Draw, DrawWhere
from tenfold.ops.reduce import Sum, reduce
from tenfold.ops.special_error import erfinv
from tenfold.ops.views import expand_dims

Attempt = tuple[Variable, Variable]  # draws, and where they hold
_LARGEST_SHAPE = 1e8  # of a gamma draw, beyond which its test would cancel
_LEAST_SHAPE = 0.1  # of a gamma draw that divides, so that it does not underflow
_LEAST_CHANCE = 0.01  # of a success, so that a search through the failures is short


class _Stream:
    """The generator of a node, which advances with each draw of that node's lengths."""

    def __init__(self, node: Apply) -> None:
        self.state, self._node = node.inputs[0], node

    def draw(self, op: Draw, *parameters: Variable | float) -> Variable:
        given = [literal(x, "float64") if isinstance(x, float) else x for x in parameters]
        lengths = self._node.op.split(self._node.inputs)[1]
        self.state, draws = op.apply([self.state, *given, *lengths], self._node.origin).outputs
        return draws

    def share(self) -> Variable:
        return self.draw(Draw("uniform"), 0.0, 1.0)

    def normal(self) -> Variable:
        """The quantile at the middle of a share's interval, which is finite and symmetric."""
        return math.sqrt(2) * erfinv(2 * self.share() - (1 - 2.0**-53))

    def count(self, usual: Variable, first: Variable, ratio: Variable, slope: Variable) -> Variable:
        return cast(CountQuantile()(switch(usual, self.share(), -1), first, ratio, slope), "int64")


def _poisson(stream: _Stream, mean: Variable) -> Attempt:
    usual = (mean >= 0) & (mean <= tuning.LARGEST_SEARCHED_MEAN)
    return stream.count(usual, exp(-mean), mean, literal(0, "float64")), usual


def _negative_binomial(stream: _Stream, n: Variable, p: Variable) -> Attempt:
    ratio = n * (1 - p)
    usual = (n > 0) & (p >= _LEAST_CHANCE) & (p <= 1) & (ratio <= tuning.LARGEST_SEARCHED_MEAN * p)
    return stream.count(usual, exp(n * log(p)), ratio, 1 - p), usual


def _binomial(stream: _Stream, n: Variable, p: Variable) -> Attempt:
    """It counts the rarer outcome."""
    rarer, trials = minimum(p, 1 - p), cast(n, "float64")
    usual = (n >= 0) & (rarer >= 0) & (trials * rarer <= tuning.LARGEST_SEARCHED_MEAN)
    odds = rarer / (1 - rarer)
    count = minimum(stream.count(usual, exp(trials * log1p(-rarer)), trials * odds, -odds), n)
    return switch(p > 0.5, n - count, count), usual


def _normal(stream: _Stream, mean: Variable, scale: Variable) -> Attempt:
    return mean + scale * stream.normal(), scale >= 0


def _lognormal(stream: _Stream, mean: Variable, scale: Variable) -> Attempt:
    return exp(mean + scale * stream.normal()), scale >= 0


def _gamma(stream: _Stream, shape: Variable, scale: Variable) -> Attempt:
    """One round of Marsaglia and Tsang's method, which accepts 19 in 20 or more.

    A shape below 1 takes a draw of the next shape, times a root of a uniform draw. What is left of
    the share that accepted it is such a draw.
    """
    small, normal = shape < 1, stream.normal()
    centre = shape + switch(small, 2 / 3, literal(-1 / 3, "float64"))
    root = 1 + normal / sqrt(9 * centre)
    cube = root * root * root
    margin = log(1 - stream.share()) - (0.5 * normal * normal + centre * (1 - cube + 3 * log(root)))
    draws = scale * centre * cube * exp(switch(small & (margin < 0), margin / shape, 0))
    return draws, (shape > 0) & (shape <= _LARGEST_SHAPE) & (scale >= 0) & (root > 0) & (margin < 0)


def _standard_t(stream: _Stream, freedom: Variable) -> Attempt:
    variance, holds = _gamma(stream, freedom / 2, 2 / freedom)
    return stream.normal() / sqrt(variance), holds & (freedom >= 2 * _LEAST_SHAPE)


_SAMPLERS: dict[str, Callable[..., Attempt]] = {
    "poisson": _poisson,
    "negative_binomial": _negative_binomial,
    "binomial": _binomial,
    "normal": _normal,
    "lognormal": _lognormal,
    "gamma": _gamma,
    "standard_t": _standard_t,
}


def in_bulk(calls: int, node: Apply) -> Sequence[Variable] | None:
    """Other outputs of the same distribution, if that many `calls` of the node repay them."""
    if type(node.op) is not Draw:
        return None
    size, method = math.prod(n or 0 for n in node.outputs[1].type.shape), node.op.method
    if size < tuning.NARROWEST_BULK or size * calls < tuning.FEWEST_BULK_DRAWS:
        return None
    stream, parameters = _Stream(node), node.op.split(node.inputs)[0]
    if method == "binomial" and _is_one(parameters[0]):
        return None  # a single trial is as quick as it is
    if method == "categorical":
        draws = _few_categories(stream, *parameters)
    elif method in _SAMPLERS:
        attempt, holds = _SAMPLERS[method](stream, *parameters)
        draws = switch(holds, attempt, stream.draw(DrawWhere(method), *parameters, ~holds))
    else:
        return None
    return None if draws is None else (stream.state, draws)


def _few_categories(stream: _Stream, running: Variable) -> Variable | None:
    """The number of running sums that a share of the last reaches."""
    if not 1 < (running.type.shape[-1] or 0) <= tuning.MOST_COMPARED_CATEGORIES:
        return None
    target = stream.share() * running[..., -1]
    reached = running[..., :-1] <= expand_dims(target, [target.ndim])
    return reduce(Sum, cast(reached, "int64"), [target.ndim])


def _is_one(x: Variable) -> bool:
    return isinstance(x, Constant) and bool((x.data == 1).all())
