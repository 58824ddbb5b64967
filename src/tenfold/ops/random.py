"""Random draws: one op over NumPy's samplers, which maps a generator's state to the next.

The interpreter calls a `Generator`'s method and native code calls the C function beneath it, so
both give NumPy's own stream. Both first check the sampler's domain, outside which C may not stop.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np

from tenfold.graph.generator import pack, random_generator_type, unpack
from tenfold.graph.lengths import Requirement, stretches
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.ops.markers import Anchored
from tenfold.ops.shape import length_variable, sizes
from tenfold.ops.undefined import grad_undefined
from tenfold.ops.views import Broadcast, aligned_to, batch_lengths

_LARGEST_MEAN = 9.2e18  # of a count that must fit in int64
_LARGEST_URN = 10**9
SUM_TOLERANCE = 1e-13
_DTYPES = {"f": "float64", "i": "int64", "b": "bool"}


class Sampler(NamedTuple):
    """A method of `numpy.random.Generator`.

    Attributes:
        kinds: For each parameter and then the draw: "f" for float64, "i" for int64, "b" for bool,
            and the same in capitals for a vector.
        needs: The domain, in words.
        allows: The domain, in operators that serve both NumPy and the loop IR. It sees a vector
            element by element. Where NumPy draws NaN for a parameter of NaN, it lets that in.
    """

    kinds: str
    needs: str = ""
    allows: Callable[..., Any] | None = None

    @property
    def dtypes(self) -> list[str]:
        return [_DTYPES[kind.lower()] for kind in self.kinds]


def _is_probability(p: Any) -> Any:
    return (p >= 0) & (p <= 1)


_SCALED = Sampler("fff", "scale >= 0", lambda loc, scale: ~(scale < 0))
SAMPLERS = {
    "normal": _SCALED,
    "lognormal": _SCALED,
    "laplace": _SCALED,
    "logistic": _SCALED,
    "gumbel": _SCALED,
    "standard_cauchy": Sampler("f"),
    "standard_t": Sampler("ff", "finite df > 0", lambda df: ~((df <= 0) | (df >= inf))),
    "uniform": Sampler("fff", "finite low <= high", lambda a, b: (b - a >= 0) & (b - a < inf)),
    "exponential": Sampler("ff", "scale >= 0", lambda scale: ~(scale < 0)),
    "weibull": Sampler("ff", "shape >= 0", lambda shape: ~(shape < 0)),
    "pareto": Sampler("ff", "b > 0", lambda b: ~(b <= 0)),
    "gamma": Sampler("fff", "shape >= 0 and scale >= 0", lambda a, b: ~((a < 0) | (b < 0))),
    "beta": Sampler("fff", "alpha > 0 and beta > 0", lambda a, b: ~((a <= 0) | (b <= 0))),
    "wald": Sampler("fff", "mean > 0 and scale > 0", lambda a, b: ~((a <= 0) | (b <= 0))),
    "vonmises": Sampler("fff", "kappa >= 0", lambda mu, kappa: ~(kappa < 0)),
    "triangular": Sampler(
        "ffff",
        "left <= mode <= right and left < right",
        lambda a, b, c: ~((a > b) | (b > c) | (a >= c)),
    ),
    "integers": Sampler("iii", "low < high", lambda low, high: low < high),
    "poisson": Sampler("fi", "0 <= lam <= 9.2e18", lambda lam: (lam >= 0) & (lam <= _LARGEST_MEAN)),
    "geometric": Sampler("fi", "0 < p <= 1", lambda p: (p > 0) & (p <= 1)),
    "binomial": Sampler(
        "ifi", "n >= 0 and 0 <= p <= 1", lambda n, p: (n >= 0) & _is_probability(p)
    ),
    "negative_binomial": Sampler(
        "ffi",
        "n > 0, 0 < p <= 1, and draws that int64 can hold",
        lambda n, p: (n > 0) & (p > 0) & (p <= 1) & ((1 - p) / p * (6 * n + 5) <= _LARGEST_MEAN),
    ),
    "hypergeometric": Sampler(
        "iiii",
        "ngood and nbad from 0 to below 1e9, and 0 <= nsample <= ngood + nbad",
        lambda good, bad, n: (
            ((good | bad | n) >= 0)
            & (good < _LARGEST_URN)
            & (bad < _LARGEST_URN)
            & (n <= good + bad)
        ),
    ),
    "multinomial": Sampler(
        "iFI",
        "n >= 0, and probabilities that sum to at most 1",
        lambda n, p: (n >= 0) & _is_probability(p),
    ),
    # Ours alone: the first position at which running sums exceed a uniform share of the last.
    "categorical": Sampler("Fi"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Draw(Primitive):
    """The next state, and independent draws in C order from one of `SAMPLERS`.

    The inputs are the state, the parameters, and the lengths to which those broadcast.
    """

    method: str

    foldable = False
    may_overwrite = {0: [0]}

    @property
    def sampler(self) -> Sampler:
        return SAMPLERS[self.method]

    @property
    def title(self) -> str:
        return self.method

    @property
    def complaint(self) -> str:
        return f"{self.method} needs {self.sampler.needs}"

    def split(self, inputs: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        """The parameters and the lengths."""
        count = len(self.sampler.kinds)
        return inputs[1:count], inputs[count:]

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[: len(self.sampler.kinds)]

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        parameters, lengths = self.split(inputs)
        shape, kinds = tuple(sizes(lengths, needs)), self.sampler.kinds
        for x, kind in zip(parameters, kinds):
            stretches(x.lengths[: x.ndim - kind.isupper()], shape, needs)
            if kind.isupper():
                needs.append(Requirement(1, "<=", x.lengths[-1], "there are no categories"))
        support = parameters[-1].lengths[-1:] if kinds[-1].isupper() else ()
        return (random_generator_type, ()), (self.sampler.dtypes[-1], shape + support)

    def reference(self, *inputs: Any) -> Any:
        parameters, lengths = self.split(inputs)
        generator, shape = unpack(inputs[0]), tuple(map(int, lengths))
        if 0 in shape:
            support = parameters[-1].shape[-1:] if self.sampler.kinds[-1].isupper() else ()
            return inputs[0], np.empty(shape + support)
        if not self._allows(parameters):
            raise ValueError(self.complaint)
        if self.method == "categorical":
            draws = _categories(parameters[0], generator.random(shape))
        else:  # adding 0 clears the sign of -0.0, which NumPy takes for negative
            draws = getattr(generator, self.method)(*(x + 0 for x in parameters), size=shape)
        return pack(generator), draws

    def _allows(self, parameters: Sequence[Any]) -> bool:
        if self.method == "multinomial":
            n, p = parameters
            if (p[..., :-1].sum(-1) > 1 + SUM_TOLERANCE).any():
                return False
            parameters = n[..., None], p
        return self.sampler.allows is None or bool(np.all(self.sampler.allows(*parameters)))

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        parameters = enumerate(self.split(inputs)[0], 1)
        return [None, *(grad_undefined(self, k, x, "It is a random draw.") for k, x in parameters)]

    def batch(self, node: Apply, inputs: Sequence[Variable], depth: int) -> Any:
        """One generator serves the whole batch, so its items are independent."""
        (old, old_lengths), (new, lengths) = self.split(node.inputs), self.split(inputs)
        state, anchors = inputs[0], list[Variable]()
        if type(state.op) is Anchored:  # which is batched if any parameter of the distribution is
            state, *anchors = state.args
            state = state._0 if type(state.op) is Broadcast else state
        if state.ndim > 1 or any(length.ndim for length in lengths):
            return None
        padded = [
            aligned_to(len(old_lengths) + kind.isupper(), was, x)
            for was, x, kind in zip(old, new, self.sampler.kinds)
        ]
        batch = batch_lengths(node, inputs, depth)
        state = Anchored()(state, *anchors) if anchors else state  # for a batch of these batches
        return self(state, *padded, *map(length_variable, batch), *lengths)


def _categories(running: Any, shares: Any) -> Any:
    targets = shares * running[..., -1]
    if running.ndim == 1:
        return np.searchsorted(running[:-1], targets, "right")
    return (running[..., :-1] <= targets[..., None]).sum(-1)


@dataclass(frozen=True, eq=False, repr=False)
class DrawWhere(Draw):
    """Scalar draws where a last parameter holds. Elsewhere it gives 0, and checks nothing."""

    @property
    def sampler(self) -> Sampler:
        plain = SAMPLERS[self.method]
        return plain._replace(kinds=f"{plain.kinds[:-1]}b{plain.kinds[-1]}")

    def reference(self, *inputs: Any) -> Any:
        parameters, lengths = self.split(inputs)
        *given, wanted = (np.broadcast_to(x, tuple(map(int, lengths))) for x in parameters)
        chosen = [x[wanted] for x in given]
        draws = np.zeros(wanted.shape, self.sampler.dtypes[-1])
        state, draws[wanted] = Draw(self.method).reference(inputs[0], *chosen, wanted.sum())
        return state, draws
