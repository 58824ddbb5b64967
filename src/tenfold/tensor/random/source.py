"""What all distributions share: the generator that they advance, `size`, and their keywords."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tenfold.graph.generator import RandomGeneratorVariable, random_generator_type
from tenfold.graph.lengths import Lengths, broadcast
from tenfold.graph.nodes import Variable
from tenfold.graph.types import dtype_name
from tenfold.ops.elementwise import cast
from tenfold.ops.logic import eq
from tenfold.ops.markers import Anchored, UndefinedGrad
from tenfold.ops.random import Draw
from tenfold.ops.shape import length_variable
from tenfold.tensor.checks import required
from tenfold.tensor.conversion import as_length, as_tensor_variable, entries
from tenfold.tensor.random.generators import shared_rng

DISTRIBUTIONS: dict[str, Callable[..., Any]] = {}
_KEYWORDS = {"rng": None, "return_next_rng": False, "dtype": None, "name": None}


def as_generator(rng: Any) -> Variable:
    """The generator that a user gave, or a new one with a seed from the operating system."""
    if rng is None:
        return shared_rng(seed=None)
    if not isinstance(rng, Variable) or not random_generator_type.is_super(rng.type):
        came = f"{rng!r} of type {rng.type}" if isinstance(rng, Variable) else type(rng).__name__
        raise TypeError(f"rng is a symbolic generator, as made by shared_rng or rng, not {came}")
    return rng


def batch_lengths(size: Any, shapes: Sequence[Lengths]) -> Lengths:
    """`size` as lengths, or without it what the parameters' batch `shapes` broadcast to."""
    if size is None:
        return broadcast(shapes, [])
    lengths = tuple(map(as_length, entries(size)))
    if (rank := max(map(len, shapes), default=0)) > len(lengths):
        raise ValueError(f"size has {len(lengths)} axes, but a parameter has {rank} batch axes")
    return lengths


class Source:
    """A generator that advances with each draw, and the `lengths` of those draws."""

    def __init__(self, rng: Variable) -> None:
        self.rng = rng
        self.lengths: Lengths = ()
        self._anchors: list[Variable] = []

    def depend_on(self, *parameters: Variable) -> None:
        """Give each item of a batch of these its own draws, although no sampler may read them."""
        self._anchors += [x for x in parameters if not x.fixed]

    def over(self, size: Any, *parameters: Any, ranks: Sequence[int] = ()) -> list[Variable]:
        """Settle `lengths`, and give the parameters in float64. `ranks` counts their core axes."""
        variables = [cast(_parameter(x), "float64") for x in parameters]
        self._settle(size, variables, ranks or [0] * len(variables))
        self.depend_on(*variables)
        return [x if x.fixed else _underivable(x) for x in variables]

    def _settle(self, size: Any, parameters: Sequence[Variable], ranks: Sequence[int]) -> None:
        for x, rank in zip(parameters, ranks):
            if x.ndim < rank:
                raise ValueError(f"the parameter {x!r} needs {rank} axes or more; it has {x.ndim}")
        shapes = [x.lengths[: x.ndim - rank] for x, rank in zip(parameters, ranks)]
        self.lengths = batch_lengths(size, shapes)

    def draw(self, method: str, *parameters: Any) -> Variable:
        """Draws of the settled lengths."""
        op = Draw(method)
        given = [_as_dtype(_parameter(x), to) for x, to in zip(parameters, op.sampler.dtypes)]
        state = Anchored()(self.rng, *self._anchors) if self._anchors else self.rng
        self.rng, draws = op(state, *given, *map(length_variable, self.lengths))
        return draws  # type: ignore[no-any-return]

    def sample(self, size: Any, method: str, *parameters: Any) -> Variable:
        """Draws of a distribution that is one of the samplers."""
        ranks = [int(kind.isupper()) for kind in Draw(method).sampler.kinds]
        variables = [_parameter(x) for x in parameters]
        self._settle(size, variables, ranks)
        return self.draw(method, *variables)


def _parameter(x: Any) -> Variable:
    variable = as_tensor_variable(x, dtype="float64" if isinstance(x, float) else None)
    if variable.dtype[0] == "c":
        raise TypeError(f"the parameter {variable!r} is complex")
    return variable


def _underivable(parameter: Variable) -> Variable:
    """A draw has no derivative in a parameter, even where it is composed as `loc + noise`."""
    result: Variable = UndefinedGrad()(parameter, name=parameter.name)
    return result


def _as_dtype(x: Variable, dtype: str) -> Variable:
    converted = cast(x, dtype)
    if dtype == "int64" and x.dtype[0] == "f":
        return require(converted, eq(converted, x), f"whole numbers in {x!r}")
    return converted


def require(value: Variable, condition: Variable, needs: str) -> Variable:
    """`value`, unless the condition fails anywhere."""
    return required(value, condition, f"a random draw needs {needs}")


def distribution(function: Callable[..., Variable]) -> Callable[..., Any]:
    """Make a function of a `Source` public, and a method of generators."""
    return publish(function.__name__, with_keywords(function))


def with_keywords(function: Callable[..., Variable]) -> Callable[..., Any]:
    """A function of a `Source`, as one that takes `rng` and the other keywords of every draw."""
    own_dtype = function.__name__ in ("choice", "permutation")

    @functools.wraps(function)
    def public(
        *args: Any,
        rng: Any = None,
        return_next_rng: bool = False,
        dtype: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> Any:
        source = Source(as_generator(rng))
        draws = function(source, *args, **kwargs)
        usual = "floatX" if draws.dtype == "float64" and not own_dtype else draws.dtype
        wanted = dtype_name(usual if dtype is None else dtype)
        if (wanted[0] == "f") != (draws.dtype[0] == "f"):
            raise ValueError(f"{function.__name__} cannot give draws of {wanted}")
        draws = cast(draws, wanted)
        draws.name = name
        return (source.rng, draws) if return_next_rng else draws

    parameters = list(inspect.signature(function).parameters.values())[1:]
    for keyword, default in _KEYWORDS.items():
        parameters.append(
            inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=default)
        )
    public.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return public


def publish(name: str, public: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Variable, *args: Any, **kwargs: Any) -> Any:
        if getattr(self.tag, "used", False):
            advice = "the draws will repeat; use the generator that the last draw returned"
            warnings.warn(
                f"the generator {self!r} has already been used, so {advice}", stacklevel=2
            )
        self.tag.used = True
        return public(*args, rng=self, return_next_rng=True, **kwargs)

    method.__name__, method.__doc__ = name, public.__doc__
    setattr(RandomGeneratorVariable, name, method)
    DISTRIBUTIONS[name] = public
    return public
