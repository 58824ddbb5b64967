"""Random draws with named axes.

A draw has its `extra_dims`, then the dims of its parameters, then any core dim of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from tenfold.graph import serial
from tenfold.graph.named import Named, plain
from tenfold.tensor import random
from tenfold.xtensor.alignment import batched, sizes
from tenfold.xtensor.type import Names, XTensorVariable, as_dims, as_xtensor, labelled

_SCALAR = """
    bernoulli beta betabinom binomial cauchy chisquare exponential gamma gengamma geometric gumbel
    halfcauchy halfnormal hypergeometric integers invgamma laplace logistic lognormal nbinom
    negative_binomial normal pareto poisson rayleigh standard_normal t triangular truncexpon uniform
    vonmises wald weibull
"""
# How many of `core_dims` each parameter has, and how many a draw has.
_RANKS: dict[str, tuple[tuple[int, ...], int]] = dict.fromkeys(_SCALAR.split(), ((), 0)) | {
    "categorical": ((1,), 0),
    "dirichlet": ((1,), 1),
    "multinomial": ((0, 1), 1),
    "multivariate_normal": ((1, 2), 1),
}

__all__ = ["XRandomGeneratorVariable", "rng", "shared_rng"]
__all__ += _RANKS


class XRandomGeneratorVariable(Named):
    """A generator whose methods give named draws: `next_rng, x = rng.normal(mean)`.

    Attributes:
        values: The plain generator.
    """

    def get_value(self, borrow: bool = False) -> Any:
        """For a shared generator, a new `numpy.random.Generator` in its present state."""
        return self.values.get_value(borrow)

    def set_value(self, new_value: Any = None, borrow: bool = False, *, seed: Any = None) -> None:
        """For a shared generator, take the state of `new_value`, or start again from `seed`."""
        self.values.set_value(new_value, borrow, seed=seed)

    def __reduce__(self) -> Any:
        return serial.stored("named_generator", self.values)


serial.RESTORERS["named_generator"] = XRandomGeneratorVariable


def rng(name: str | None = None) -> XRandomGeneratorVariable:
    """An input that takes a `numpy.random.Generator`."""
    return XRandomGeneratorVariable(random.rng(name))


def shared_rng(value: Any = None, **options: Any) -> XRandomGeneratorVariable:
    """A generator that lives between calls. See :py:func:`tenfold.tensor.random.shared_rng`."""
    return XRandomGeneratorVariable(random.shared_rng(value, **options))


def _draw(
    family: str,
    sampler: Callable[..., Any],
    *params: Any,
    core_dims: Names | None = None,
    extra_dims: Mapping[str, Any] | None = None,
    **options: Any,
) -> tuple[XRandomGeneratorVariable, XTensorVariable]:
    ranks, own_rank = _RANKS[family]
    core, extra = as_dims(() if core_dims is None else core_dims), extra_dims or {}
    if len(core) != max(ranks, default=0):
        raise ValueError(f"{family} needs {max(ranks, default=0)} core_dims, not {core}")
    if unknown := options.keys() - {"dtype", "method", "name"}:
        raise TypeError(f"{family} has no keyword {min(unknown)!r}; parameters go by position")
    if ranks and len(params) != len(ranks):
        raise TypeError(f"{family} takes {len(ranks)} parameters, not {len(params)}")
    operands = [as_xtensor(x) for x in params]
    if len(core) == 2 and core[0] not in operands[0].dims:
        core = core[::-1]
    cores: Sequence[Any] = [core[:rank] for rank in ranks] or [()] * len(operands)
    batch, values = batched(operands, cores)
    dims, lengths = as_dims([*extra, *batch, *core[:own_rank]]), sizes(operands)
    size = [*map(plain, extra.values()), *(lengths[dim] for dim in batch)]
    if family == "gamma" and len(values) == 2:  # the plain one takes a rate there
        options["scale"] = values.pop()
    next_rng, draws = sampler(*values, size=size, **options)
    return XRandomGeneratorVariable(next_rng), labelled(draws, dims)


def _publish(family: str) -> None:
    def function(
        *params: Any,
        core_dims: Names | None = None,
        extra_dims: Mapping[str, Any] | None = None,
        rng: Any = None,
        return_next_rng: bool = False,
        **options: Any,
    ) -> Any:
        sampler = partial(getattr(random, family), rng=plain(rng), return_next_rng=True)
        pair = _draw(
            family, sampler, *params, core_dims=core_dims, extra_dims=extra_dims, **options
        )
        return pair if return_next_rng else pair[1]

    def method(self: Named, *params: Any, **options: Any) -> Any:
        return _draw(family, getattr(self.values, family), *params, **options)

    for made in (function, method):
        made.__name__ = made.__qualname__ = family
        made.__doc__ = f"Named draws of :py:obj:`tenfold.tensor.random.{family}`." + (
            " The parameters are the shape and the scale." if family == "gamma" else ""
        )
    globals()[family] = function
    setattr(XRandomGeneratorVariable, family, method)


for _family in _RANKS:
    _publish(_family)
